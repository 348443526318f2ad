"""Prometheus metrics.

Series are built at each scrape, from the store and from the last reading of each vhost. So a resource that
is gone leaves none behind, and a count that is unknown is absent, never zero. A standby has none of them.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from prometheus_client import REGISTRY, Gauge, Histogram, Metric, disable_created_metrics
from prometheus_client import Counter as CounterMetric
from prometheus_client.registry import Collector

from warren.api.conditions import Reason, ready_condition, recorded_risks
from warren.api.kinds import BROKER, KINDS, WORKER
from warren.api.resource import Ref, Resource
from warren.api.worker import WorkerSpec
from warren.runtime.cache import Cache
from warren.runtime.readings import QueueReading, VhostReading
from warren.topology.report.retained import MARKED_KINDS

# These start at zero, or `increase()` would miss the first of each.
_ERROR_REASONS = (Reason.UNREACHABLE, Reason.UNAUTHORIZED, Reason.TLS_FAILED, Reason.NOT_RABBITMQ, Reason.REJECTED)
_OBJECTS = ("queue", "exchange", "binding", "policy", "vhost", "user")

disable_created_metrics()  # type: ignore[no-untyped-call]
_LEADER = Gauge("warren_leader", "1 on the operator that leads, 0 on a standby.")
Gauge("warren_tasks", "Tasks in the operator's event loop.").set_function(lambda: len(asyncio.all_tasks()))
_INTERNAL_ERRORS = CounterMetric("warren_internal_errors", "Unexpected errors, each of which is in the log.")
_PASSES = Histogram(
    "warren_pass_duration_seconds",
    "Time of one pass.",
    ["loop"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300),
)

Readings = Mapping[tuple[Ref, str], VhostReading]
Rows = Iterable[tuple[Sequence[str], float | None]]


class Scaling(Protocol):
    def at_ceiling(self, worker: Ref) -> bool: ...
    def estimated_wait(self, worker: Ref) -> float | None: ...


@dataclass(frozen=True, slots=True)
class Standing:
    """A backlog, when it was last seen to shrink or to begin, and when it was last read."""

    backlog: int
    since: float
    until: float

    @classmethod
    def after(cls, earlier: "Standing | None", backlog: int, now: float) -> "Standing":
        if earlier and 0 < earlier.backlog <= backlog:
            return cls(backlog, earlier.since, now)
        return cls(backlog, now, now)

    @property
    def seconds(self) -> float:
        return self.until - self.since


_errors: Counter[tuple[Ref, str]] = Counter()
_repairs: Counter[tuple[Ref, str]] = Counter()


def broker_error(broker: Ref, reason: str) -> None:
    _errors[broker, reason] += 1


def drift_repaired(broker: Ref, what: str) -> None:
    """`what` is queue, exchange, binding, policy, vhost or user."""
    _repairs[broker, what] += 1


def internal_error() -> None:
    _INTERNAL_ERRORS.inc()


def pass_took(loop: str, seconds: float) -> None:
    _PASSES.labels(loop).observe(seconds)


@contextlib.contextmanager
def leading(cache: Cache, readings: Readings, scaling: Scaling) -> Iterator[None]:
    collector = _Resources(cache, readings, scaling)
    REGISTRY.register(collector)
    _LEADER.set(1)
    try:
        yield
    finally:
        _LEADER.set(0)
        REGISTRY.unregister(collector)


def _family(name: str, description: str, labels: Sequence[str], rows: Rows) -> Metric:
    full = f"warren_{name}"
    family = Metric(full.removesuffix("_total"), description, "counter" if name.endswith("_total") else "gauge")
    for values, number in rows:
        if number is not None:
            family.add_sample(full, dict(zip(labels, values, strict=True)), number)
    return family


class _Resources(Collector):
    def __init__(self, cache: Cache, readings: Readings, scaling: Scaling) -> None:
        self._cache = cache
        self._readings = readings
        self._scaling = scaling
        self._standing: dict[Ref, Standing] = {}

    def describe(self) -> Iterable[Metric]:
        """Or registering would build every series once, only to learn the names."""
        return ()

    def collect(self) -> Iterable[Metric]:
        return [*self._queues(), *self._workers(), *self._conditions(), *self._brokers()]

    def _queues(self) -> Iterator[Metric]:
        readings = {key: reading for key, reading in self._readings.items() if _is_up(self._cache.find(key[0]))}
        queues: dict[Ref, QueueReading] = {}
        for reading in readings.values():
            for queue in reading.queues:
                queues[queue.resource] = queue
                if (backlog := _backlog(queue)) is not None:
                    earlier = self._standing.get(queue.resource)
                    self._standing[queue.resource] = Standing.after(earlier, backlog, reading.at)
        # A gap in the readings does not reset how long a backlog has stood. The end of its Queue does.
        self._standing = {ref: standing for ref, standing in self._standing.items() if self._cache.find(ref)}

        def family(name: str, description: str, value: Callable[[QueueReading], float | None]) -> Metric:
            rows = (((ref.namespace, ref.name), value(q)) for ref, q in queues.items() if self._cache.find(ref))
            return _family(f"queue_{name}", description, ("namespace", "queue"), rows)

        def stood(queue: QueueReading) -> float | None:
            return None if _backlog(queue) is None else self._standing[queue.resource].seconds

        yield family("messages_ready", "Messages that wait for a consumer.", lambda q: q.ready)
        yield family("messages_unacknowledged", "Messages that a consumer holds.", lambda q: q.unacknowledged)
        yield family("messages_delayed", "Messages that wait for a retry, and held dead letters.", lambda q: q.delayed)
        yield family("consumers", "Consumers of the queue.", lambda q: q.consumers)
        yield family("dead_letters", "Messages in its dead-letter queue.", lambda q: q.dead_letters)
        yield family("backlog_standing_seconds", "Time for which its backlog has not shrunk.", stood)
        retained = (((b.namespace, b.name, vhost), len(reading.retained)) for (b, vhost), reading in readings.items())
        yield _family("retained_queues", "Queues whose resource is gone.", ("namespace", "broker", "vhost"), retained)
        others = (
            ((b.namespace, b.name, vhost, kind.name), sum(each == kind.name for each, _ in reading.retained_objects))
            for (b, vhost), reading in readings.items()
            for kind in MARKED_KINDS
        )
        description = "Policies, shovels, upstreams and super streams whose resource is gone."
        yield _family("retained_objects", description, ("namespace", "broker", "vhost", "kind"), others)

    def _workers(self) -> Iterator[Metric]:
        def family(name: str, description: str, value: Callable[[Resource[WorkerSpec]], float | None]) -> Metric:
            rows = (((worker.namespace, worker.name), value(worker)) for worker in self._cache.all(WORKER))
            return _family(f"worker_{name}", description, ("namespace", "worker"), rows)

        yield family("desired_replicas", "Replicas that Warren wants.", lambda w: w.status.get("desiredReplicas"))
        yield family("replicas", "Replicas that the workload has.", lambda w: w.status.get("replicas"))
        yield family("at_ceiling", "1 while it needs more than maxReplicas.", lambda w: self._scaling.at_ceiling(w.ref))
        yield family(
            "estimated_wait_seconds",
            "How long its messages wait for a consumer.",
            lambda w: self._scaling.estimated_wait(w.ref),
        )

    def _conditions(self) -> Iterator[Metric]:
        reasons: Counter[tuple[str, str, str]] = Counter()
        stalled, at_risk = [], []
        for kind in KINDS.values():
            for resource in self._cache.all(kind):
                reason = (ready_condition(resource.status) or {}).get("reason", "New")
                reasons[kind.name, resource.namespace, reason] += 1
                if any(condition["type"] == "Stalled" for condition in resource.status.get("conditions") or ()):
                    stalled.append(((*resource.ref, reason), 1))
                at_risk += [((*resource.ref, risk.reason.value), 1) for risk in recorded_risks(resource.status)]
        yield _family(
            "resources", "Resources by the reason of Ready.", ("kind", "namespace", "reason"), reasons.items()
        )
        yield _family(
            "resource_stalled", "1 for each Stalled resource.", ("kind", "namespace", "name", "reason"), stalled
        )
        yield _family(
            "resource_at_risk", "1 for each finding of AtRisk.", ("kind", "namespace", "name", "reason"), at_risk
        )

    def _brokers(self) -> Iterator[Metric]:
        brokers = {broker.ref: broker for broker in self._cache.all(BROKER)}

        def counted(counts: Mapping[tuple[Ref, str], int], known: Sequence[str]) -> Rows:
            every = {(ref, label): 0 for ref in brokers for label in known} | dict(counts)
            return (((ref.namespace, ref.name, str(label)), n) for (ref, label), n in every.items() if ref in brokers)

        labels = ("namespace", "broker")
        up = (((ref.namespace, ref.name), int(_is_up(broker))) for ref, broker in brokers.items())
        yield _family("broker_up", "1 while the Broker is Ready.", labels, up)
        errors, repairs = counted(_errors, _ERROR_REASONS), counted(_repairs, _OBJECTS)
        yield _family("broker_errors_total", "Failed calls to RabbitMQ.", (*labels, "reason"), errors)
        yield _family("drift_repairs_total", "Objects that were restored on the broker.", (*labels, "object"), repairs)


def _is_up(broker: Resource[Any] | None) -> bool:
    return broker is not None and (ready_condition(broker.status) or {}).get("status") == "True"


def _backlog(queue: QueueReading) -> int | None:
    return None if queue.ready is None or queue.unacknowledged is None else queue.ready + queue.unacknowledged
