"""What stands against replacing a queue, and the signs of what `warren replace` cannot protect."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from warren.api.names import DEAD_LETTER_EXCHANGE, UNROUTABLE_PREFIX
from warren.broker.errors import Refused
from warren.broker.queues import STATISTICS, QueueReader
from warren.messages import safety
from warren.messages.safety import Hazard, Level, QueueSettings
from warren.operations.transfer.queues import BrokerQueue
from warren.topology.flow.graph import Flow
from warren.topology.model.desired import DesiredEntity
from warren.topology.model.objects import Key
from warren.topology.model.parking import Parking
from warren.topology.policies.effective import Effects

# Other types, such as the consistent-hash exchange, route differently once a binding has been moved.
_ROUTE_BY_BINDING = ("direct", "topic", "fanout", "headers", "x-delayed-message")


def of_topology(flow: Flow, parking: Parking, desired: DesiredEntity, messages: int) -> Iterator[Hazard | None]:
    snapshot, name = flow.snapshot, desired.key.name
    for source in sorted({binding.source for binding in parking.bindings(snapshot)}):
        exchange = snapshot.entities.get(Key("exchange", source))
        if source == DEAD_LETTER_EXCHANGE or source.startswith(UNROUTABLE_PREFIX):
            yield _impossible(f"{name!r} collects dead or unroutable messages, and the operator keeps that route.")
        elif exchange and exchange.type not in _ROUTE_BY_BINDING:
            yield _impossible(
                f"{name!r} is bound to the {exchange.type} exchange {source!r}, whose routes would change."
            )

    foreign = Effects(snapshot, flow.version).foreign(parking.queue)
    future = {parking.queue.key: replace(parking.queue, policy=foreign.name if foreign else None)}
    parked = Flow(replace(snapshot, entities=future), flow.version).settings(parking.queue.key.name)
    limits = parked.length_limits if parked.overflow != "reject-publish" else ()
    if harmful := [setting for setting in (parked.message_ttl, parked.expires, *limits) if setting]:
        message = f"Messages would wait in {parking.queue.key.name!r}, where {harmful[0]} could discard them."
        yield Hazard(Level.NEVER, f"{message} Have that policy leave out warren.replace.* first.")

    declared = Flow.declared([(desired.entity, desired.definition)], [], flow.version)
    new = QueueSettings.of(declared, desired.entity)
    if new.max_length is not None and messages > new.max_length:
        message = f"{name!r} holds {messages:,} messages, and the new queue would take {new.max_length:,}."
        yield Hazard(Level.NEVER, f"{message} Raise maxLength, or wait until the queue is shorter.")
    if too_small := safety.check_size_limit(new):
        yield Hazard(Level.NEVER, too_small.message)
    yield safety.check_expiry(declared, desired.entity, None)

    for key in sorted(flow.senders(desired.key)):
        if key.kind == "queue" and key != parking.queue.key and flow.settings(key.name).dead_letter_exchange == "":
            yield _by_name(f"The {key} dead-letters to {name!r} by its name.")


async def of_publishers(queue: BrokerQueue) -> list[Hazard]:
    """RabbitMQ does not count publishes by queue and exchange together, so these are signs and no proof."""
    management, found = queue.connection.management, []
    with contextlib.suppress(Refused), management.expecting_fields():
        for shovel in await management.rows("parameters", "shovel", queue.vhost):
            value = shovel["value"]
            by_key = value.get("dest-exchange") == "" and value.get("dest-exchange-key") == queue.name
            if by_key or value.get("dest-queue") == queue.name:
                found.append(_by_name(f"The shovel {shovel['name']!r} publishes to {queue.name!r} by its name."))
    with contextlib.suppress(Refused), management.expecting_fields():
        default = (await management.get("exchanges", queue.vhost, "amq.default")).get("message_stats") or {}
        if default.get("publish_in_details", {}).get("rate") and await count_published(queue):
            found.append(
                _by_name(f"Somebody is publishing to queues by name in this vhost, perhaps to {queue.name!r}.")
            )
    return found


async def count_published(queue: BrokerQueue) -> int:
    """All that was ever published to it, up to 5 s ago. 0 where RabbitMQ keeps no statistics."""
    row = await QueueReader(queue.connection.management, queue.vhost).one(queue.name, STATISTICS)
    with queue.connection.management.expecting_fields():
        return int((row.get("message_stats") or {}).get("publish", 0))


def _impossible(cause: str) -> Hazard:
    return Hazard(Level.NEVER, f"{cause} Declare a Queue under a new name, and use warren move.")


def _by_name(sign: str) -> Hazard:
    return Hazard(Level.ASK, f"{sign} What arrives that way while the queue is deleted is lost: stop it first.")
