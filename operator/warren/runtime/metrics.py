"""Prometheus metrics.

Series are built at each scrape, from a diagnosis of the resources and the last readings. So a resource that
is gone leaves none behind, and a count that is unknown is absent, never zero. A standby has none of them.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from prometheus_client import REGISTRY, Gauge, Histogram, Metric, disable_created_metrics
from prometheus_client import Counter as CounterMetric
from prometheus_client.registry import Collector

from warren import clock
from warren.api.conditions import Reason, ready_condition, recorded_risks
from warren.api.kinds import BROKER, QUEUE, WORKER
from warren.api.resource import Ref, Resource
from warren.diagnosis import paging
from warren.diagnosis.facts import Facts, FirstSeen
from warren.diagnosis.model import diagnose
from warren.diagnosis.report import Diagnosis, QueueRow, State, WorkerRow
from warren.topology.report.retained import MARKED_KINDS

# These start at zero, or `increase()` would miss the first of each.
_ERROR_REASONS = (Reason.UNREACHABLE, Reason.UNAUTHORIZED, Reason.TLS_FAILED, Reason.NOT_RABBITMQ, Reason.REJECTED)
_OBJECTS = ("queue", "exchange", "binding", "policy", "vhost", "user")
_OF_RESOURCE = ("kind", "namespace", "name", "reason")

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

Rows = Iterable[tuple[Sequence[str], float | None]]


class Scaling(Protocol):
    def at_ceiling(self, worker: Ref) -> bool: ...
    def backlog(self, worker: Ref) -> int | None: ...
    def estimated_wait(self, worker: Ref) -> float | None: ...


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
def leading(facts: Callable[[], Facts], scaling: Scaling) -> Iterator[None]:
    collector = _Resources(facts, scaling)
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
    def __init__(self, facts: Callable[[], Facts], scaling: Scaling) -> None:
        self._facts = facts
        self._scaling = scaling
        self._first_seen = FirstSeen()

    def describe(self) -> Iterable[Metric]:
        """Or registering would build every series once, only to learn the names."""
        return ()

    def collect(self) -> Iterable[Metric]:
        facts = self._facts()
        found = diagnose(facts, self._first_seen, clock.wall())
        return [
            *_queues(found),
            *_retained(facts, found),
            *_workers(found, self._scaling),
            *_problems(found),
            *_conditions(facts.resources.values()),
            *_brokers(facts),
        ]


def _queues(found: Diagnosis) -> Iterator[Metric]:
    # A resource that claims another's object does not report that one's counts.
    queues = [
        ((q.namespace, q.name), q) for q in found.queues if q.namespace and q.name and q.status != Reason.CONFLICT
    ]

    def family(name: str, description: str, value: Callable[[QueueRow], float | None]) -> Metric:
        rows = ((labels, value(queue)) for labels, queue in queues)
        return _family(f"queue_{name}", description, ("namespace", "queue"), rows)

    yield family("messages_ready", "Messages that wait for a consumer.", lambda q: q.ready)
    yield family("messages_unacknowledged", "Messages that a consumer holds.", lambda q: q.unacknowledged)
    yield family("messages_delayed", "Messages that wait for a retry, and held dead letters.", lambda q: q.delayed)
    yield family("consumers", "Consumers of the queue.", lambda q: q.consumers)
    yield family(
        "dead_letters",
        "Messages in its dead-letter queue. Queues that share one each report all of it.",
        lambda q: q.dead_letters,
    )
    yield family(
        "backlog_standing_seconds",
        "Time since its backlog was last seen to shrink or to be zero. It stands in for the age of the oldest "
        "message, which quorum queues do not report. A new leader starts it at 0.",
        lambda q: q.standing_seconds,
    )
    yield family("failure_ratio", "The share of the last 30 s of deliveries that failed.", lambda q: q.failure_ratio)
    unroutable = (
        ((e.namespace, e.name), e.unroutable_messages) for e in found.exchanges if e.status != Reason.CONFLICT
    )
    description = "Messages in its unroutableQueue."
    yield _family("exchange_unroutable_messages", description, ("namespace", "exchange"), unroutable)


def _retained(facts: Facts, found: Diagnosis) -> Iterator[Metric]:
    labels = ("namespace", "broker", "vhost")
    vhosts = {(at.broker.namespace, at.broker.name, at.name): reading.layout for at, reading in facts.vhosts.items()}
    messages: Counter[Sequence[str]] = Counter(dict.fromkeys(vhosts, 0))
    for row in found.queues:
        if row.status == State.RETAINED:
            counts = row.ready, row.unacknowledged, row.delayed, row.dead_letters
            messages[*row.broker.split("/"), row.vhost or ""] += sum(filter(None, counts))
    queues = ((where, len(layout.retained_queues)) for where, layout in vhosts.items())
    yield _family("retained_queues", "Queues whose resource is gone.", labels, queues)
    yield _family(
        "retained_messages", "Messages and dead letters of queues whose resource is gone.", labels, messages.items()
    )
    others = (
        ((*where, kind.name), sum(each == kind.name for each, _ in layout.retained_objects))
        for where, layout in vhosts.items()
        for kind in MARKED_KINDS
    )
    description = "Policies, shovels, upstreams and super streams whose resource is gone."
    yield _family("retained_objects", description, (*labels, "kind"), others)


def _workers(found: Diagnosis, scaling: Scaling) -> Iterator[Metric]:
    workers = [(Ref(WORKER.name, row.namespace, row.name), row) for row in found.workers]

    def family(name: str, description: str, value: Callable[[Ref, WorkerRow], float | None]) -> Metric:
        rows = (((ref.namespace, ref.name), value(ref, row)) for ref, row in workers)
        return _family(f"worker_{name}", description, ("namespace", "worker"), rows)

    def backlog(ref: Ref, row: WorkerRow) -> int | None:
        """The scaler's is fresher and includes lag, but it reads nothing for a Worker that it leaves alone."""
        return row.backlog if (scaled := scaling.backlog(ref)) is None else scaled

    yield family("desired_replicas", "Replicas that Warren wants.", lambda _, row: row.desired_replicas)
    yield family("replicas", "Replicas that the workload has.", lambda _, row: row.replicas)
    yield family("paused", "1 while an annotation pauses it.", lambda _, row: row.paused)
    yield family("backlog", "Messages of all its queues, and its lag on streams.", backlog)
    yield family("at_ceiling", "1 while it needs more than maxReplicas.", lambda ref, _: scaling.at_ceiling(ref))
    description = (
        "How long its messages wait for a consumer. Without targetWait or ratePerReplica, it is absent while "
        "there is a backlog."
    )
    yield family("estimated_wait_seconds", description, lambda ref, _: scaling.estimated_wait(ref))


def _problems(found: Diagnosis) -> Iterator[Metric]:
    causes = sorted(paging.lasting_causes(found))
    for kind in (QUEUE, WORKER):
        noun = kind.name.lower()
        rows = (((ref.namespace, ref.name, str(cause)), 1) for ref, cause in causes if ref.kind == kind.name)
        yield _family(f"{noun}_problem", "1 for each cause that needs somebody.", ("namespace", noun, "cause"), rows)
    explained = (((*ref, str(reason)), 1) for ref, reason in sorted(paging.explained(found)))
    yield _family(
        "resource_explained",
        "1 for each symptom whose cause has an alert. The reason Backlog stands for a Worker's backlog, and "
        "DeadLetters for a Queue's dead letters.",
        _OF_RESOURCE,
        explained,
    )


def _conditions(resources: Iterable[Resource[Any]]) -> Iterator[Metric]:
    reasons: Counter[tuple[str, str, str]] = Counter()
    not_ready, stalled, at_risk = [], [], []
    for resource in resources:
        reason = (ready_condition(resource.status) or {}).get("reason", "New")
        reasons[resource.ref.kind, resource.namespace, reason] += 1
        if not _is_ready(resource):
            not_ready.append(((*resource.ref, reason), 1))
        conditions = resource.status.get("conditions") or ()
        stalled += [((*resource.ref, each["reason"]), 1) for each in conditions if each["type"] == "Stalled"]
        at_risk += [((*resource.ref, risk.reason.value), 1) for risk in recorded_risks(resource.status)]
    yield _family(
        "resources",
        "Resources by the reason of Ready, which is New before they have one.",
        ("kind", "namespace", "reason"),
        reasons.items(),
    )
    yield _family("resource_not_ready", "1 for each resource that is not Ready.", _OF_RESOURCE, not_ready)
    yield _family("resource_stalled", "1 for each Stalled resource.", _OF_RESOURCE, stalled)
    yield _family("resource_at_risk", "1 for each finding of AtRisk.", _OF_RESOURCE, at_risk)


def _brokers(facts: Facts) -> Iterator[Metric]:
    brokers = {ref: each for ref, each in facts.resources.items() if ref.kind == BROKER.name}

    def counted(counts: Mapping[tuple[Ref, str], int], known: Sequence[str]) -> Rows:
        every = {(ref, label): 0 for ref in brokers for label in known} | dict(counts)
        return (((ref.namespace, ref.name, str(label)), n) for (ref, label), n in every.items() if ref in brokers)

    labels = ("namespace", "broker")
    up = (((ref.namespace, ref.name), int(_is_ready(broker))) for ref, broker in brokers.items())
    yield _family("broker_up", "1 while the Broker is Ready.", labels, up)
    alarms = (((ref.namespace, ref.name), len(found)) for ref, found in facts.alarms.items())
    yield _family("broker_alarms", "Memory and disk alarms on its RabbitMQ.", labels, alarms)
    errors, repairs = counted(_errors, _ERROR_REASONS), counted(_repairs, _OBJECTS)
    yield _family("broker_errors_total", "Failed calls to RabbitMQ.", (*labels, "reason"), errors)
    yield _family("drift_repairs_total", "Objects that were restored on the broker.", (*labels, "object"), repairs)


def _is_ready(resource: Resource[Any]) -> bool:
    return (ready_condition(resource.status) or {}).get("status") == "True"
