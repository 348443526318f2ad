"""What `retry.delays` adds to a Queue, and how those objects are known again on a broker.

With `delays: [10s, 1m]`, the queue `emails` of group 0 dead-letters into `warren.retry.0.10s-1m`:

    warren.retry.0.10s-1m          rejected, back from wait 1  →  warren.wait.emails.2.1m
      │ otherwise                  rejected, back from wait 2  →  warren.dlx.0
    warren.retry.0.10s-1m.first    rejected                    →  warren.wait.emails.1.10s
      │ otherwise
    warren.dlx.0                                               →  emails.dlq

Each wait queue expires into an exchange of its own, `warren.return.emails.N`, which is bound to `emails` alone.
RabbitMQ stamps that exchange on the message when it is rejected again, and so counts the attempts.

The two headers exchanges are named after the delays. So a group's queues with equal delays share a policy, and an edit
takes effect in one policy write: no message ever meets both the old bindings and the new, or neither.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from warren.api import names, versions
from warren.api.base import Json
from warren.api.conditions import Reason, Verdict
from warren.api.policy_keys import POLICY_KEYS, is_federation_key
from warren.api.units import milliseconds
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredResource
from warren.topology.model.objects import Binding, Entity, Key, Snapshot, Subject
from warren.topology.policies.definition import KEEPS_EVERYTHING
from warren.topology.policies.shared import SOURCE_HEADER

# An argument that RabbitMQ ignores. It marks an object as Warren's even after the Queue's status is lost.
MARK = "x-warren-retries"
_SHARED = ""


@dataclass(frozen=True)
class RetryObject(DesiredEntity):
    """A wait queue or one of the exchanges around it. One that Warren did not make is never adopted."""

    way_back: tuple[Subject, ...] = ()

    @property
    def route(self) -> tuple[Subject, ...]:
        return self.way_back

    @property
    def held_to(self) -> Json:
        """Another policy can beat a wait queue's arguments. `expires` and length limits are findings of their own."""
        if self.key.kind != "queue":
            return {}
        given = {name.removeprefix("x-"): value for name, value in self.entity.arguments.items() if name != MARK}
        ruled_out = ("dead-letter-routing-key", *filter(is_federation_key, POLICY_KEYS))
        return {**given, **dict.fromkeys(ruled_out), **super().held_to}

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        found = snapshot.entities.get(self.key)
        if found is None or not found.type:
            return None
        if found.type == self.entity.type and self.entity.arguments.items() <= found.arguments.items():
            return None
        return Verdict(
            Reason.CONFLICT,
            f"retry.delays needs the {self.key}, but one that Warren did not make has that name. "
            "Delete that one, or remove retry.delays.",
        )


def _exchange(name: str, exchange_type: str, mark: str, alternate: str | None = None) -> RetryObject:
    arguments = {MARK: mark, **({"alternate-exchange": alternate} if alternate else {})}
    entity = Entity(Key("exchange", name), exchange_type, arguments)
    return RetryObject(entity, implied=True, goes_with_owner=False)


def retry_exchanges(head: names.DeadLetterExchange) -> list[RetryObject]:
    """The two that come before the group's dead-letter exchange."""
    return [_exchange(each.name, "headers", _SHARED, alternate.name) for each, alternate in pairwise(head.chain)]


def way_back(queue: str, exchange: str) -> tuple[RetryObject, Binding]:
    """A return exchange, and its binding to the queue."""
    return _exchange(exchange, "fanout", queue), Binding.of(exchange, Key("queue", queue), "", None)


def _wait_queue(queue: str, position: int, delay: int, back: Binding) -> RetryObject:
    # Arguments, because each has another dead-letter exchange, and so could share its policy with no other.
    arguments = {
        MARK: queue,
        "x-message-ttl": delay,
        "x-dead-letter-exchange": back.source,
        "x-dead-letter-strategy": "at-least-once",
        "x-overflow": "reject-publish",
    }
    entity = Entity(Key("queue", names.wait_queue_name(queue, position, delay)), "quorum", arguments)
    # The policy keeps other people's policies off it: an `expires` would delete a queue that nobody consumes.
    return RetryObject(entity, KEEPS_EVERYTHING, implied=True, way_back=(back.ends[0], back))


def _on_rejection(exchange: str, queue: str, came_through: str | None, to: Key) -> Binding:
    match = {"x-match": "all-with-x", SOURCE_HEADER: queue, "x-last-death-reason": "rejected"}
    return Binding.of(exchange, to, "", {**match, "x-last-death-exchange": came_through} if came_through else match)


def _lacks(broker: BrokerFacts) -> str | None:
    if not versions.DEAD_LETTERS_MAY_RETURN.include(broker.version):
        return "RabbitMQ 3.13.3 or newer"
    return None if broker.message_containers else "the feature flag message_containers"


def with_retries(plain: DesiredResource, group: int, delays: Sequence[str], broker: BrokerFacts) -> DesiredResource:
    """`plain` is the Queue with just its dead-letter route, which stays as the end of the chain."""
    if lacking := _lacks(broker):
        reason = f"retry.delays needs {lacking}, so a rejected message is a dead letter at once"
        return replace(plain, unsupported="; ".join(filter(None, (plain.unsupported, reason))))
    main, waits = plain.entities[0], [milliseconds(delay) for delay in delays]
    queue, head = main.key.name, names.DeadLetterExchange.of(group, waits)
    retry, first, last = (each.name for each in head.chain)
    objects = retry_exchanges(head)
    onward, returns, came_through = [], [], None
    for position, delay in enumerate(waits, 1):
        exchange, back = way_back(queue, names.return_exchange_name(queue, position))
        wait_queue = _wait_queue(queue, position, delay, back)
        objects += [exchange, wait_queue]
        onward.append(_on_rejection(retry if came_through else first, queue, came_through, wait_queue.key))
        returns.append(back)
        came_through = back.source
    onward.append(_on_rejection(retry, queue, came_through, Key("exchange", last)))
    main = replace(
        main,
        definition={**main.definition, "dead-letter-exchange": retry},
        needs=(*main.needs, *(each.key for each in objects), *onward),
    )
    return replace(plain, objects=(main, *plain.objects[1:], *objects), retry_bindings=(*onward, *returns))


def served_queue(entity: Entity) -> Key | None:
    """The queue that a wait queue or a return exchange belongs to. None for any other object."""
    mark = entity.arguments.get(MARK)
    is_named_so = names.is_wait_queue if entity.key.kind == "queue" else names.is_return_exchange
    return Key("queue", mark) if mark and isinstance(mark, str) and is_named_so(entity.key.name) else None


def return_exchange(wait_queue: Entity) -> str:
    return str(wait_queue.arguments.get("x-dead-letter-exchange"))


def is_foreign_retry_exchange(entity: Entity) -> bool:
    """Whether somebody else made an exchange with the name of one that queues with equal delays share."""
    found = names.DeadLetterExchange.named(entity.key.name)
    return bool(found and found.delays) and entity.arguments.get(MARK) != _SHARED


@functools.lru_cache(maxsize=16384)
def retried_queue(binding: Binding) -> Key | None:
    """The queue whose rejected messages a binding takes to their next wait, or to their end."""
    if names.is_last_dead_letter_exchange(binding.source) or not names.is_dead_letter_exchange(binding.source):
        return None
    source = binding.arguments.get(SOURCE_HEADER)
    return Key("queue", source) if isinstance(source, str) else None


def by_queue(snapshot: Snapshot) -> dict[Key, list[Entity]]:
    """The wait queues on a broker, those of earlier delays too, by the queue that they belong to."""
    found = defaultdict(list)
    for key, entity in snapshot.entities.items():
        if key.kind == "queue" and (served := served_queue(entity)):
            found[served].append(entity)
    return dict(found)


def delayed(snapshot: Snapshot) -> dict[str, int]:
    """For each queue, the messages that it has set aside or that are in its wait queues, if all counts are known."""
    counts = dict(snapshot.set_aside)
    for queue, found in by_queue(snapshot).items():
        own = counts.pop(queue.name, None)
        if own is not None and all(each.key.name in snapshot.messages for each in found):
            counts[queue.name] = own + sum(snapshot.messages[each.key.name] for each in found)
    return counts
