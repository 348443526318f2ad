"""What the diagnosis is given. None is unknown, never zero."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from warren.api.names import is_unroutable_exchange, is_wait_queue
from warren.api.resource import Ref, Resource
from warren.diagnosis.history import History, Sample
from warren.scaling.observation import QueueId, VhostId
from warren.topology.flow.graph import Flow
from warren.topology.model.desired import DesiredResource
from warren.topology.model.objects import Key
from warren.topology.policies.shared import dead_letter_source
from warren.topology.report.retained import retained_objects, retained_queues


class Depth(NamedTuple):
    ready: int | None = None
    unacknowledged: int | None = None
    delayed: int | None = None
    consumers: int | None = None
    ready_bytes: int | None = None
    stored: int | None = None
    """What a stream holds, which is no backlog."""

    @property
    def held(self) -> int | None:
        return None if self.ready is None else self.ready + (self.unacknowledged or 0) + (self.delayed or 0)


@dataclass(frozen=True)
class Layout:
    """What a vhost holds, apart from its counts."""

    flow: Flow
    retained_queues: Sequence[str] = ()
    retained_objects: Sequence[tuple[str, str]] = ()
    """What is retained of the other kinds: the kind, and the name on the broker."""

    @classmethod
    def of(cls, flow: Flow, broker_id: str, resources: Collection[DesiredResource]) -> "Layout":
        found = flow.snapshot, broker_id, resources
        return cls(flow, retained_queues(*found), retained_objects(*found))

    @cached_property
    def dead_letter_queues(self) -> Mapping[Key, str]:
        """By the queue whose dead letters each takes."""
        routes = ((dead_letter_source(each), each.destination) for each in self.flow.snapshot.bindings)
        return {source: target.name for source, target in routes if source and target.kind == "queue"}

    @cached_property
    def holding_queues(self) -> frozenset[str]:
        """Those that keep dead letters or unroutable messages, and so need no consumer."""
        bindings = self.flow.snapshot.bindings
        unroutable = (each.destination.name for each in bindings if is_unroutable_exchange(each.source))
        return frozenset((*self.dead_letter_queues.values(), *unroutable))

    @cached_property
    def work_queues(self) -> frozenset[str]:
        """Those that a Worker's pattern can match."""
        entities = self.flow.snapshot.entities
        names = (key.name for key, entity in entities.items() if key.kind == "queue" and entity.type != "stream")
        return frozenset(name for name in names if not is_wait_queue(name)) - self.holding_queues


@dataclass(frozen=True)
class VhostReading:
    layout: Layout
    depths: Mapping[str, Depth]
    histories: Mapping[str, History] = field(default_factory=dict)

    def depth(self, queue: str | None) -> Depth:
        return self.depths.get(queue or "", _UNKNOWN)

    def history(self, queue: str) -> History:
        return self.histories.get(queue, _NO_HISTORY)


_UNKNOWN, _NO_HISTORY = Depth(), History()


def histories_after(
    earlier: Mapping[str, History], depths: Mapping[str, Depth], samples: Mapping[str, Iterable[Sample]]
) -> dict[str, History]:
    """A queue that gave no sample this time keeps its history, and one that is gone loses it."""
    return {
        name: earlier.get(name, _NO_HISTORY).after(samples.get(name, ()), bool(depth.consumers))
        for name, depth in depths.items()
    }


@dataclass(frozen=True)
class Pod:
    name: str
    addresses: tuple[str, ...]
    ready: bool
    problem: str | None
    """Why it does not start. None for a pod that is ready, or has only just been created."""


@dataclass(frozen=True)
class Facts:
    resources: Mapping[Ref, Resource[Any]]
    vhosts: Mapping[VhostId, VhostReading] = field(default_factory=dict)
    alarms: Mapping[Ref, Sequence[str]] = field(default_factory=dict)
    """By Broker."""
    pods: Mapping[Ref, Sequence[Pod]] = field(default_factory=dict)
    """By Worker, for those whose pods were read."""
    unread: Sequence[str] = ()

    def depth(self, queue: QueueId) -> Depth:
        return self.vhosts[queue.vhost].depth(queue.name) if queue.vhost in self.vhosts else _UNKNOWN


class FirstSeen:
    """When each finding was first made, for those that no reading dates. One that a round misses starts afresh."""

    def __init__(self) -> None:
        self._earlier: dict[object, float] = {}
        self._present: dict[object, float] = {}

    def at(self, finding: object, now: float) -> float | None:
        """None in the round that first makes it, which cannot tell how old it is."""
        self._present[finding] = self._earlier.get(finding, now)
        return self._earlier.get(finding)

    def end_round(self) -> None:
        self._earlier, self._present = self._present, {}
