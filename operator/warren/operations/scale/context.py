"""What scaling asks of whoever runs it. The operator answers from its cache and its pollers."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from warren.api.base import Json, Model
from warren.api.conditions import Event, Verdict
from warren.api.kinds import Kind
from warren.api.resource import Ref, Resource
from warren.api.risks import Risk
from warren.api.worker import WorkerSpec
from warren.kube.client import Kube
from warren.operations.brokers import Brokers
from warren.operations.scale.lags import Stream
from warren.operations.scale.queue_stats import Listing
from warren.scaling.observation import QueueId, Sample, VhostId

T = TypeVar("T", bound=Model)


class Resources(Protocol):
    @property
    def namespaces(self) -> Sequence[str]:
        """Those that are watched. Empty means all."""

    def get(self, kind: Kind[T], namespace: str, name: str) -> Resource[T] | None: ...

    def find(self, ref: Ref) -> Resource[Any] | None: ...

    def on_broker(self, broker: Ref) -> Mapping[str | None, Mapping[Ref, Resource[Any]]]: ...


class Readings(Protocol):
    """The latest readings of the queues that Workers follow."""

    def follow(
        self,
        worker: Ref,
        queues: Collection[QueueId],
        probed: Collection[QueueId],
        searched: Collection[VhostId],
        *,
        at_zero: bool,
    ) -> None:
        """Only some of the queues are `probed`. In the `searched` vhosts, the Worker needs the names of all."""

    def follow_streams(self, worker: Ref, streams: Sequence[Stream]) -> dict[QueueId, Sample]:
        """Returns their latest samples."""

    def follow_activity(self, worker: Ref, queues: Collection[QueueId], interval: float | None) -> None:
        """With no interval, the Worker needs no statistics for now."""

    def unfollow(self, worker: Ref) -> None: ...

    def samples(self, queues: Iterable[QueueId]) -> dict[QueueId, Sample]: ...

    def listing(self, vhost: VhostId, now: float) -> Listing: ...


class Reports(Protocol):
    """Takes a Worker's status and events without waiting for their writes."""

    worker: Resource[WorkerSpec]

    def status(self, verdict: Verdict | None, fields: Json, risks: list[Risk] | None = None) -> None: ...

    def event(self, event: Event) -> None: ...

    def event_once(self, event: Event) -> None: ...


@dataclass(frozen=True)
class Context:
    kube: Kube
    cache: Resources
    brokers: Brokers
    readings: Readings
    matching: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a pattern is matched."""
