"""What a replacement reads from the broker besides its topology: publishers, backlogs, jobs and alarms."""

import asyncio
import contextlib
import math
from typing import NamedTuple

from warren import clock
from warren.broker.depth import read_activity, read_totals
from warren.broker.errors import NotRabbitMQ, Refused
from warren.broker.management import READ_SECONDS
from warren.broker.queues import STATISTICS, QueueReader
from warren.broker.statistics import read_alarms
from warren.messages.safety import Hazard
from warren.operations.replace.checks import by_name
from warren.operations.transfer.queues import BrokerQueue

# RabbitMQ samples a queue every 5 s.
_NEXT_SAMPLE_SECONDS = 6.0
_STATISTICS_SECONDS = 3 * _NEXT_SAMPLE_SECONDS
_POLL_SECONDS = 0.5


async def publishers_by_name(queue: BrokerQueue) -> list[Hazard]:
    """RabbitMQ does not count publishes by queue and exchange together, so these are signs and no proof."""
    management, found = queue.connection.management, []
    with contextlib.suppress(Refused), management.expecting_fields():
        for shovel in await management.rows("parameters", "shovel", queue.vhost):
            value = shovel["value"]
            by_key = value.get("dest-exchange") == "" and value.get("dest-exchange-key") == queue.name
            if by_key or value.get("dest-queue") == queue.name:
                found.append(by_name(f"The shovel {shovel['name']!r} publishes to {queue.name!r} by its name."))
    with contextlib.suppress(Refused), management.expecting_fields():
        default = (await management.get("exchanges", queue.vhost, "amq.default")).get("message_stats") or {}
        if default.get("publish_in_details", {}).get("rate") and await count_published(queue):
            found.append(by_name(f"Somebody is publishing to queues by name in this vhost, perhaps to {queue.name!r}."))
    return found


async def count_published(queue: BrokerQueue) -> int:
    """All that was ever published to it, up to 5 s ago. 0 where RabbitMQ keeps no statistics."""
    row = await QueueReader(queue.connection.management, queue.vhost).one(queue.name, STATISTICS)
    with queue.connection.management.expecting_fields():
        return int((row.get("message_stats") or {}).get("publish", 0))


async def ready_bytes(queue: BrokerQueue) -> int | None:
    """None where RabbitMQ keeps no statistics. Where they stay behind, it goes by their average size.

    The statistics collect a queue's count and its size apart, so the size can be one sample older than the count.
    """
    management, deadline = queue.connection.management, clock.monotonic() + _STATISTICS_SECONDS
    counted_since = math.inf
    while ready := (await queue.count()).ready:
        row, now = await QueueReader(management, queue.vhost).one(queue.name, STATISTICS), clock.monotonic()
        with management.expecting_fields():
            sampled, size = row.get("messages_ready"), row.get("message_bytes_ready")
            counted_since = min(counted_since, now) if sampled == ready and size is not None else math.inf
            if now > min(deadline, counted_since + _NEXT_SAMPLE_SECONDS):
                return int(size) * ready // int(sampled) if sampled and size is not None else None
        await asyncio.sleep(_POLL_SECONDS)
    return 0


class Jobs(NamedTuple):
    held: int
    finished: int
    """Since the broker started. 0 where RabbitMQ keeps no statistics."""


async def jobs(queue: BrokerQueue) -> Jobs:
    management = queue.connection.management
    totals = (await read_totals(management, queue.vhost)).get(queue.name)
    if not totals or not totals.unacknowledged:
        return Jobs(0, 0)
    counters = (await read_activity(management, queue.vhost, queue.name, READ_SECONDS)).counters
    return Jobs(totals.unacknowledged, counters.acknowledged if counters else 0)


async def alarm(queue: BrokerQueue) -> str | None:
    """A sentence about the alarms that block publishers, if there are any."""
    try:
        alarms = await read_alarms(queue.connection.management)
    except (Refused, NotRabbitMQ):  # A hosted broker may keep this path closed.
        return None
    return f"RabbitMQ blocks publishers, because of an alarm: {', '.join(alarms)}." if alarms else None
