"""What stands against replacing a queue, judged from the vhost as it is and as the operator would leave it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from warren.api import versions
from warren.api.names import is_dead_letter_exchange, is_unroutable_exchange
from warren.api.resource import PAUSED, Resource
from warren.messages import safety
from warren.messages.safety import Hazard, Level, QueueSettings
from warren.topology.claims.ownership import resolve_claims
from warren.topology.flow.graph import Flow
from warren.topology.flow.routing import Route
from warren.topology.flow.settings import Death
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.objects import Entity, Key, Snapshot
from warren.topology.model.parking import ExpiryRoute, Parking, through, via_switch
from warren.topology.model.steps import Bind, Declare, Delete
from warren.topology.policies.effective import Effects
from warren.topology.report.simulate import simulate
from warren.topology.safety.overlay import after

# Other types, such as the consistent-hash exchange, route differently once a binding has been moved.
_ROUTE_BY_BINDING = ("direct", "topic", "fanout", "headers", "x-delayed-message")
_BY_NEW_NAME = "Declare a Queue under a new name, and use warren move."


class Forecast(NamedTuple):
    """The vhost once the queue has been made again, and the operator has done what it can for it."""

    flow: Flow
    obstacle: str | None
    """Why the operator would not give the new queue its traffic back."""


class Backlog(NamedTuple):
    messages: int
    bytes: int | None = None
    """None where RabbitMQ does not tell."""


async def forecast(resource: Resource[Any], facts: BrokerFacts, snapshot: Snapshot, new: Entity) -> Forecast:
    parking = Parking(new)
    emptied = after(snapshot, [Delete(new.key), Delete(parking.unproven.key)])
    # With these, the operator's check sees the links that would feed the new queue.
    diverted = [Bind(via_switch(binding)) for binding in parking.bindings(snapshot)]
    made = after(emptied, [Declare(new), Declare(Entity(parking.switch, "fanout")), *diverted])
    resumed = replace(resource, annotations={k: v for k, v in resource.annotations.items() if k != PAUSED})
    run = await simulate(resolve_claims([resumed], facts), made)
    obstacle = None if run.after.has(through(new.key)) else run.outcomes[resource.ref].verdict.message
    return Forecast(Flow(run.after, facts.version), obstacle)


def expiry_route(queue: str, now: Flow, later: Flow) -> ExpiryRoute | None:
    """The queue's present dead-letter route, or else its new one. None if the queue discards what expires, too."""
    routes = [(flow, route) for flow in (now, later) if (route := flow.dead_letter(queue, Death.EXPIRED)) is not None]
    keeping = [each for each in routes if not each[1].nowhere]
    for flow, route in keeping or [each for each in routes if each[0].settings(queue).holds_dead_letters]:
        settings = flow.settings(queue)
        if _goes_by_name(flow, route, queue) and len(reached := flow.reached(route)) == 1:
            return ExpiryRoute("", reached[0])
        return ExpiryRoute(settings.dead_letter_exchange or "", settings.dead_letter_key)
    return None


def _goes_by_name(flow: Flow, route: Route, queue: str) -> bool:
    """Whether it depends on a header that names the queue in which a message died, as Warren's own routes do."""
    return any(each.source in route.exchanges and queue in each.arguments.values() for each in flow.snapshot.bindings)


def of_emptying(old: QueueSettings) -> Hazard | None:
    """What `warren move` does only with --force is refused. An edit of a Queue that is Mismatch has no effect."""
    cure = "deliveryLimit: -1" if old.delivery_limit == 0 else "deliveryLimit: -1 or a dead-letter queue"
    remedy = f"To be safe, first apply its present type and arguments with {cure}, and wait until it is Ready."
    hazard = safety.check_reading(old, safety.Reading.ALL, consumers=0, remedy=remedy)
    return never(hazard.message) if hazard and hazard.level is Level.FORCE else hazard


def hazards(parking: Parking, now: Flow, later: Forecast, backlog: Backlog) -> Iterator[Hazard | None]:
    yield from _of_the_old_queue(parking, now)
    yield from _of_the_parking_queue(parking, now, later.flow)
    yield from _of_the_new_queue(parking.new.key.name, later, backlog)


def _of_the_old_queue(parking: Parking, now: Flow) -> Iterator[Hazard]:
    name = parking.new.key.name
    if not versions.SHOWS_QUEUE_MEMBERS.include(now.version):
        has, needs = (".".join(map(str, each)) for each in (now.version, versions.SHOWS_QUEUE_MEMBERS.since))
        cause = f"This is RabbitMQ {has}, and only {needs} or newer shows whether a new quorum queue is sound."
        yield never(f"{cause} Upgrade it, or declare a Queue under a new name, and use warren move.")
    for source in sorted({binding.source for binding in parking.bindings(now.snapshot)}):
        exchange = now.snapshot.entities.get(Key("exchange", source))
        if is_dead_letter_exchange(source) or is_unroutable_exchange(source):
            cause = f"{name!r} collects dead or unroutable messages, and the operator keeps that route."
            yield never(f"{cause} {_BY_NEW_NAME}")
        elif exchange and exchange.type not in _ROUTE_BY_BINDING:
            cause = f"{name!r} is bound to the {exchange.type} exchange {source!r}, whose routes would change."
            yield never(f"{cause} {_BY_NEW_NAME}")
    for key in sorted(now.senders(parking.new.key)):
        if key.kind == "queue" and key != parking.queue.key and now.settings(key.name).dead_letter_exchange == "":
            yield by_name(f"The {key} dead-letters to {name!r} by its name.")


def _of_the_parking_queue(parking: Parking, now: Flow, later: Flow) -> Iterator[Hazard]:
    name, queue, wanted = parking.new.key.name, parking.queue, parking.expiry_route
    foreign = Effects(now.snapshot, now.version).foreign(queue)
    future = {queue.key: replace(queue, policy=foreign.name if foreign else None)}
    parked = Flow(replace(now.snapshot, entities=future), now.version).settings(queue.key.name)
    limits = parked.length_limits if parked.overflow != "reject-publish" else ()
    harm = [f"{setting} could discard them" for setting in (parked.message_ttl, parked.expires, *limits) if setting]
    if wanted and parked.dead_letter_key != wanted.key:
        harm.append(f"a policy gives those that expire the routing key {parked.dead_letter_key!r}")
    if harm:
        cause = f"Messages would wait in {queue.key.name!r}, where {harm[0]}."
        yield never(f"{cause} Have that policy leave out warren.replace.* first.")
    for flow in (now, later):
        route = flow.dead_letter(name, Death.EXPIRED)
        is_shared = wanted and wanted.exchange == flow.settings(name).dead_letter_exchange
        if route is not None and is_shared and _goes_by_name(flow, route, name):
            cause = f"The dead letters of {name!r} are routed by its name, which a parked message would not have."
            yield never(f"{cause} {_BY_NEW_NAME}")


def _of_the_new_queue(name: str, later: Forecast, backlog: Backlog) -> Iterator[Hazard | None]:
    if later.obstacle or not (queue := later.flow.queue(name)):
        yield never(f"The operator could not put the new {name!r} into service. {later.obstacle}")
        return
    new = QueueSettings.of(later.flow, queue)
    if too_small := safety.check_size_limit(new):
        yield never(too_small.message)
    if new.max_length is not None and backlog.messages > new.max_length:
        cause = f"{name!r} holds {backlog.messages:,} messages, and the new queue would take {new.max_length:,}."
        yield never(f"{cause} Raise maxLength, or wait until the queue is shorter.")
    if new.max_bytes is not None and backlog.bytes is None:
        cause = f"RabbitMQ does not tell how many bytes {name!r} holds, so they may not fit into the new queue."
        yield never(f"{cause} Leave out maxBytes until it is replaced, or wait until the queue is empty.")
    elif new.max_bytes is not None and backlog.bytes and backlog.bytes > new.max_bytes:
        cause = f"{name!r} holds {backlog.bytes:,} bytes, and the new queue would take {new.max_bytes:,}."
        yield never(f"{cause} Raise maxBytes, or wait until the queue is shorter.")
    yield safety.check_expiry(later.flow, queue, None)
    yield safety.check_dead_letter_route(later.flow, queue, None)


def never(message: str) -> Hazard:
    return Hazard(Level.NEVER, message)


def by_name(sign: str) -> Hazard:
    return Hazard(Level.ASK, f"{sign} What arrives that way while the queue is deleted is lost: stop it first.")
