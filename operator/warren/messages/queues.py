"""Reading what the safety checks need to know about a queue and about the RabbitMQ user."""

from typing import NamedTuple

from warren.broker.errors import NotFound, Unreachable
from warren.broker.management import Management
from warren.broker.queues import SETTINGS, QueueReader, is_stopped
from warren.broker.snapshot import read_structure
from warren.messages.safety import QueueSettings
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Entity


class FoundQueue(NamedTuple):
    flow: Flow
    entity: Entity
    settings: QueueSettings


async def read_queue(
    management: Management, vhost: str, queue: str, version: tuple[int, ...], flow: Flow | None = None
) -> FoundQueue | None:
    """None if there is no such queue. Without `flow`, the whole vhost is read for it."""
    try:
        row = await QueueReader(management, vhost).one(queue, SETTINGS)
    except NotFound:
        return None
    if is_stopped(row):
        raise Unreachable(f"Queue {queue!r} is not in service ({row['state']}). Check RabbitMQ's nodes.")
    flow = flow or Flow(await read_structure(management, vhost), version)
    entity = flow.queue(queue)
    return FoundQueue(flow, entity, QueueSettings.of(flow, entity, row.get("delivery_limit"))) if entity else None


async def allowed_user_id(management: Management) -> str | None:
    """The one `user_id` that RabbitMQ accepts from this user, or None if it accepts any."""
    me = await management.get("whoami")
    with management.expecting_fields():
        return None if "impersonator" in me.get("tags", ()) else str(me["name"])
