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

from warren.api.policy_keys import UNLIMITED
from warren.api.risks import Risk, RiskReason
from warren.topology.model.objects import Binding, Entity, Key, Snapshot
from warren.topology.model.steps import Bind, Declare, Delete, Step, Unbind

REPLACING = "warren.dev/replacing"
"""The annotation on each resource that the command has paused. Its value is the Queue's NAMESPACE/NAME."""
_SWITCH = ".switch"


@functools.lru_cache(maxsize=16384)
def parking_name(queue: str) -> str:
    readable = queue.encode()[:100].decode(errors="ignore")
    return f"warren.replace.{readable}.{hashlib.sha256(queue.encode()).hexdigest()[:8]}"


def through(queue: Key) -> Binding:
    """With this binding, what the switch gets goes to the queue. Without it, to the parking queue."""
    return Binding(parking_name(queue.name) + _SWITCH, queue)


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


@dataclass(frozen=True)
class Parking:
    new: Entity
    """The queue as the spec has it."""
    dead_letter_queue: str | None = None

    def _key(self, kind: str, suffix: str = "") -> Key:
        return Key(kind, parking_name(self.new.key.name) + suffix)

    @property
    def queue(self) -> Entity:
        arguments: dict[str, object] = {"x-delivery-limit": UNLIMITED, "x-overflow": "reject-publish"}
        if self.dead_letter_queue:  # A message with an expiration of its own may expire here.
            route = {"exchange": "", "routing-key": self.dead_letter_queue, "strategy": "at-least-once"}
            arguments |= {f"x-dead-letter-{part}": value for part, value in route.items()}
        return Entity(self._key("queue"), "quorum", arguments)

    @property
    def trial(self) -> Key:
        """A queue like the new one, which shows that RabbitMQ accepts it before the old one is deleted."""
        return self._key("queue", ".trial")

    @property
    def unproven(self) -> Entity:
        """A mark that stands from just before the old queue is deleted until the new one is known to be sound."""
        return Entity(self._key("exchange", ".unproven"), "fanout", internal=True)

    @property
    def lock(self) -> str:
        return self._key("queue", ".lock").name

    @property
    def switch(self) -> Key:
        return self._key("exchange", ".switch")

    @property
    def _feed(self) -> Key:
        return self._key("exchange", ".feed")

    @property
    def _through(self) -> Binding:
        return Binding(self.switch.name, self.new.key)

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
        feed = Entity(self._feed, "fanout", internal=True)
        switch = Entity(self.switch, "fanout", {"alternate-exchange": self._feed.name}, internal=True)
        if missing := [Declare(each) for each in (self.queue, feed, switch) if not snapshot.has(each.key)]:
            return missing
        if not snapshot.has(self.inflow):
            return [Bind(self.inflow)]
        if steps := self._move_bindings(snapshot, self.new.key, self.switch):
            return steps
        return [Unbind(self._through, snapshot.bindings[self._through])] if snapshot.has(self._through) else []

    def restore(self, snapshot: Snapshot) -> Sequence[Step]:
        """Towards the state in which the queue exists, and has its bindings back."""
        if not snapshot.has(self.new.key):
            return [Declare(self.new)]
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
