"""Where a vhost loses, strands or copies messages: the flow model's findings, and what manifests would rule out."""

from collections.abc import Iterator, Mapping

from warren.api.names import is_wait_queue, is_warrens_exchange
from warren.api.risks import RiskReason
from warren.audit import reasons
from warren.audit.inventory import Backlog
from warren.audit.reasons import Fault
from warren.topology.flow.findings import Findings
from warren.topology.flow.graph import Flow
from warren.topology.flow.losses import Intent
from warren.topology.flow.settings import Death
from warren.topology.flow.shovels import Shovel
from warren.topology.model.objects import Entity, Key
from warren.topology.policies.effective import Effects
from warren.topology.policies.shared import is_warrens
from warren.wording import counted

_OF_THE_MODEL = {reason.name: reason for reason in reasons.REASONS}


def is_temporary(queue: Entity) -> bool:
    """Whether it is meant to go with its consumers, or is the buffer of a federation link."""
    is_plugins = "x-internal-purpose" in queue.arguments
    return queue.exclusive or queue.auto_delete or is_plugins or queue.key.name.startswith("amq.")


def message_faults(flow: Flow) -> Iterator[Fault]:
    entities = flow.snapshot.entities
    # Each queue reports on its own dead letters, as if it had a resource that asks for no loss.
    findings = Findings(flow, Intent({key: Entity(key, each.type) for key, each in entities.items()}))
    effects = Effects(flow.snapshot, flow.version)
    for entity in (each for each in entities.values() if each.type):
        if entity.key.kind == "exchange":
            yield from _of_exchange(flow, findings, entity)
        elif not is_temporary(entity):
            modelled = list(_of_the_model(findings, entity.key))
            yield from modelled
            yield from _of_queue(flow, effects, entity, has_cycle=any(_is_cycle(each) for each in modelled))
    for key, shovel in flow.shovels.items():
        if _has_its_ends(flow, shovel):
            yield from _of_the_model(findings, key)


def _is_cycle(fault: Fault) -> bool:
    return fault.reason in (reasons.DEAD_LETTER_CYCLE, reasons.DEAD_LETTER_COPY_DROPPED)


def _of_the_model(findings: Findings, key: Key) -> Iterator[Fault]:
    for finding in findings.all_of(key):
        # A retry waits until its own queue has room, and the remedy would make that queue discard jobs.
        if finding.reason is RiskReason.DEAD_LETTER_LIMIT and is_wait_queue(key.name):
            continue
        is_copy = finding.reason is RiskReason.DEAD_LETTER_CYCLE and finding.only_a_copy
        yield Fault(reasons.DEAD_LETTER_COPY_DROPPED if is_copy else _OF_THE_MODEL[finding.reason], key, finding.effect)


def _has_its_ends(flow: Flow, shovel: Shovel) -> bool:
    """A shovel that misses one declares it or fails, and loses nothing either way."""
    return all(flow.snapshot.has(end) for end in (shovel.source, shovel.destination) if end and end.name)


def _of_exchange(flow: Flow, findings: Findings, exchange: Entity) -> Iterator[Fault]:
    key, name = exchange.key, exchange.key.name
    if not name or is_warrens_exchange(name):
        return
    has_use_for_alternate = not flow.router.takes_everything(exchange)
    for fault in _of_the_model(findings, key):
        if fault.reason is reasons.DEAD_LETTERS_UNROUTABLE:
            continue  # An audit has a reason of its own for this.
        if has_use_for_alternate or fault.reason is not reasons.DEAD_LETTERS_DISCARDED:
            yield fault
    route, alternate = flow.unroutable(exchange), flow.alternate(exchange)
    if route and route.nowhere and has_use_for_alternate:
        why = "leads to no queue" if flow.router.exchange(alternate or "") else "does not exist"
        yield Fault(
            reasons.ALTERNATE_UNROUTABLE,
            key,
            f"Its alternate exchange {alternate!r} {why}. So RabbitMQ drops a message that matches no binding, unless "
            "it is mandatory.",
        )
    elif not (name.startswith("amq.") or flow.router.bindings_of(name)) and flow.router.follow(name, None, {}).nowhere:
        yield Fault(reasons.EXCHANGE_UNBOUND, key, "It has no binding, so what is published to it reaches no queue.")


def _of_queue(flow: Flow, effects: Effects, queue: Entity, *, has_cycle: bool) -> Iterator[Fault]:
    key, settings = queue.key, flow.settings(queue.key.name)
    if not queue.durable:
        yield Fault(
            reasons.TRANSIENT_QUEUE, key, "It is not durable, so it goes with its messages when its node stops."
        )
    route = flow.dead_letter(key.name)
    if route is None:
        for death, setting in settings.exits.items():
            if setting is None or is_warrens(setting.policy or ""):
                continue
            if death is Death.DELIVERY_LIMIT:
                message = f"It has {setting} and no dead-letter exchange, so it drops a message that keeps failing."
                yield Fault(reasons.DELIVERY_LIMIT_DROPS, key, message)
            else:
                message = f"It has {setting} and no dead-letter exchange, so it discards what passes that limit."
                yield Fault(reasons.LIMIT_DISCARDS, key, message)
        return
    if key.name in route.queues and not has_cycle:
        yield Fault(reasons.DEAD_LETTERS_RETURN, key, "Its dead letters come back to it, so a rejected message loops.")
    asks_to_hold = queue.type == "quorum" and effects.now(queue, "dead-letter-strategy") == "at-least-once"
    if asks_to_hold and not settings.holds_dead_letters:
        message = (
            f"It has dead-letter-strategy at-least-once, which RabbitMQ ignores with overflow {settings.overflow}."
        )
        yield Fault(reasons.AT_LEAST_ONCE_IGNORED, key, message)


def backlog_faults(flow: Flow, backlogs: Mapping[str, Backlog]) -> Iterator[Fault]:
    """Streams keep what has been read, and a queue that passes on what expires needs no consumer."""
    for name, backlog in backlogs.items():
        key, settings = Key("queue", name), flow.settings(name)
        is_a_delay = settings.message_ttl and settings.dead_letter_exchange is not None
        if not backlog.ready or backlog.consumers or not settings.consumable or is_a_delay:
            continue
        count = counted(backlog.ready, "message")
        if _gets_dead_letters(flow, key):
            yield Fault(reasons.DEAD_LETTERS_UNREAD, key, f"It gets dead letters, holds {count}, and has no consumer.")
        else:
            yield Fault(reasons.NOT_CONSUMED, key, f"It holds {count}, and has no consumer.")


def _gets_dead_letters(flow: Flow, queue: Key) -> bool:
    """Those that come back from a queue with a TTL are retries."""
    return any(each.kind == "queue" and not flow.settings(each.name).message_ttl for each in flow.senders(queue))
