"""Where `warren replace` keeps a queue's messages while it makes the queue again, and the steps there and back.

    exchanges ──(the queue's bindings)──▶ switch ──▶ the queue
                                            │ if not bound to the queue
                                            ▼
                                          feed ──▶ parking queue

`switch` is a fanout whose alternate exchange is `feed`, so one unbind or bind moves all traffic. RabbitMQ delivers a
message to a queue once even if two routes lead there, so a binding is moved by making the new one first.

The bindings to `switch` are the only record of the queue's own. Each function gives the next steps from what the broker
has, which is why a run that was killed anywhere can be finished by another.
"""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from warren.api.policy_keys import UNLIMITED
from warren.api.risks import Risk, RiskReason
from warren.topology.model.objects import Binding, Entity, Key, Snapshot
from warren.topology.model.steps import Bind, Declare, Delete, Step, Unbind

REPLACING = "warren.dev/replacing"
"""The annotation on each resource that the command has paused. Its value is the Queue's NAMESPACE/NAME."""
PREFIX = "warren.replace."
_SWITCH = ".switch"
UNPROVEN = ".unproven"


@functools.lru_cache(maxsize=16384)
def parking_name(queue: str) -> str:
    readable = queue.encode()[:100].decode(errors="ignore")
    return f"{PREFIX}{readable}.{hashlib.sha256(queue.encode()).hexdigest()[:8]}"


def through(queue: Key) -> Binding:
    """With this binding, what the switch gets goes to the queue. Without it, to the parking queue."""
    return Binding(parking_name(queue.name) + _SWITCH, queue)


def via_switch(binding: Binding) -> Binding:
    """Where a binding of a queue stands while that queue is replaced."""
    return binding._replace(destination=through(binding.destination).ends[0])


def mark_for(queue: Key) -> Entity:
    """It stands from just before a queue is deleted until the next one of that name is known to be sound."""
    return Entity(Key("exchange", parking_name(queue.name) + UNPROVEN), "fanout")


def diverted_queues(snapshot: Snapshot) -> set[Key]:
    """The queues that exist, and whose traffic goes to a parking queue."""
    if not any(key.name.endswith(_SWITCH) for key in snapshot.entities):
        return set()
    ways = (through(key) for key in snapshot.entities if key.kind == "queue")
    return {way.destination for way in ways if snapshot.has(way.ends[0]) and not snapshot.has(way)}


def unfinished(snapshot: Snapshot, queue: Key) -> Risk | None:
    """The finding on a queue whose parking queue or switch exists, whether or not the queue itself does."""
    parked, way = Key("queue", parking_name(queue.name)), through(queue)
    if not (snapshot.has(parked) or snapshot.has(way.ends[0])):
        return None
    new = " New messages go there too." if snapshot.has(way.ends[0]) and not snapshot.has(way) else ""
    return Risk(
        RiskReason.MESSAGES_PARKED,
        f"`warren replace` has not finished, so messages may wait in {parked.name!r}, where nothing consumes them."
        f"{new} Unless the command is still running, run it again on this Queue.",
    )


class ExpiryRoute(NamedTuple):
    """Where the parking queue sends a message whose own `expiration` passes there."""

    exchange: str
    key: str | None = None


@dataclass(frozen=True)
class Parking:
    new: Entity
    """The queue as the spec has it."""
    expiry_route: ExpiryRoute | None = None

    def _key(self, kind: str, suffix: str = "") -> Key:
        return Key(kind, parking_name(self.new.key.name) + suffix)

    @property
    def queue(self) -> Entity:
        arguments: dict[str, object] = {"x-delivery-limit": UNLIMITED, "x-overflow": "reject-publish"}
        if route := self.expiry_route:
            parts = {"exchange": route.exchange, "routing-key": route.key, "strategy": "at-least-once"}
            arguments |= {f"x-dead-letter-{part}": value for part, value in parts.items() if value is not None}
        return Entity(self._key("queue"), "quorum", arguments)

    @property
    def trial(self) -> Key:
        """A queue like the new one, which shows that RabbitMQ accepts it before the old one is deleted."""
        return self._key("queue", ".trial")

    @property
    def unproven(self) -> Entity:
        return mark_for(self.new.key)

    @property
    def lock(self) -> str:
        return self._key("queue", ".lock").name

    @property
    def switch(self) -> Key:
        return self._key("exchange", _SWITCH)

    @property
    def _feed(self) -> Key:
        return self._key("exchange", ".feed")

    @property
    def _through(self) -> Binding:
        return through(self.new.key)

    @property
    def inflow(self) -> Binding:
        """Until this exists, the parking queue has had no message."""
        return Binding(self._feed.name, self.queue.key)

    def bindings(self, snapshot: Snapshot) -> list[Binding]:
        """The queue's own bindings, wherever they are now."""
        ours = (b for b in snapshot.bindings if b.destination in (self.new.key, self.switch) and b != self._through)
        return list(dict.fromkeys(binding._replace(destination=self.new.key) for binding in ours))

    def divert(self, snapshot: Snapshot) -> Sequence[Step]:
        """Towards the state in which all that exchanges route to the queue goes to the parking queue."""
        # They are not internal, because RabbitMQ 4.3 would leave them out of a backup, with the queue's bindings.
        feed = Entity(self._feed, "fanout")
        switch = Entity(self.switch, "fanout", {"alternate-exchange": self._feed.name})
        if missing := [Declare(each) for each in (self.queue, feed, switch) if not snapshot.has(each.key)]:
            return missing
        if not snapshot.has(self.inflow):
            return [Bind(self.inflow)]
        if steps := self._move_bindings(snapshot, self.new.key, self.switch):
            return steps
        return [Unbind(self._through, snapshot.bindings[self._through])] if snapshot.has(self._through) else []

    def mark(self, snapshot: Snapshot) -> Sequence[Step]:
        return [] if snapshot.has(self.unproven.key) else [Declare(self.unproven)]

    def declare(self, snapshot: Snapshot) -> Sequence[Step]:
        return [] if snapshot.has(self.new.key) else [Declare(self.new)]

    def restore(self, snapshot: Snapshot) -> Sequence[Step]:
        """Towards the state in which the queue has its bindings back. Only for a queue that has its policy."""
        return self._move_bindings(snapshot, self.switch, self.new.key)

    def remove(self, snapshot: Snapshot) -> Sequence[Step]:
        """Only for a parking queue that is empty, once `restore` has no steps left."""
        ours = (self.unproven.key, self.switch, self._feed, self.trial, self.queue.key)
        return [Delete(key) for key in ours if snapshot.has(key)]

    def _move_bindings(self, snapshot: Snapshot, start: Key, end: Key) -> Sequence[Step]:
        old = [each for each in snapshot.bindings if each.destination == start and each != self._through]
        if old and not snapshot.has(self._through):
            return [Bind(self._through)]
        if missing := [new for each in old if not snapshot.has(new := each._replace(destination=end))]:
            return [Bind(each) for each in missing]
        return [Unbind(each, snapshot.bindings[each]) for each in old]
