"""What `warren status` shows, as one value that is printed as text or as data."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warren.api.conditions import Reason, ready_condition, recorded_risks
from warren.api.following import followed_queues
from warren.api.kinds import QUEUE, WORKER
from warren.api.resource import Ref, Resource, is_kind
from warren.api.worker import WorkerSpec
from warren.topology.model.parking import REPLACING

PENDING = "Pending"
DELETING = "Deleting"
RETAINED = "Retained"
MISSING = "Missing"
BEING_REPLACED = "Replacing"


class Depth(NamedTuple):
    """None is unknown, never zero."""

    ready: int | None = None
    unacknowledged: int | None = None
    delayed: int | None = None
    consumers: int | None = None

    @property
    def held(self) -> int | None:
        return None if self.ready is None else self.ready + (self.unacknowledged or 0) + (self.delayed or 0)


@dataclass(frozen=True)
class VhostState:
    depths: Mapping[str, Depth]
    """An entry for every queue that exists."""
    retained: Mapping[str, str | None] = field(default_factory=dict)
    """The retained queues, each with its dead-letter queue."""
    retained_objects: Sequence[tuple[str, str]] = ()
    """What is retained of the other kinds: the kind, and the name on the broker."""


class VhostId(NamedTuple):
    broker: Ref
    vhost: str


@dataclass(frozen=True)
class Problem:
    kind: str
    namespace: str
    name: str
    reason: str
    message: str


@dataclass(frozen=True)
class WorkerReplicas:
    namespace: str
    name: str
    replicas: int | None
    desired_replicas: int | None
    ready_replicas: int | None


@dataclass(frozen=True)
class Row:
    namespace: str | None
    name: str | None
    """The name of the Queue resource. A retained queue has none."""
    queue: str
    broker: str
    vhost: str | None
    status: str
    ready: int | None
    unacknowledged: int | None
    delayed: int | None
    consumers: int | None
    dead_letter_queue: str | None
    dead_letters: int | None
    workers: tuple[WorkerReplicas, ...] = ()


@dataclass(frozen=True)
class RetainedObject:
    kind: str
    name: str
    broker: str
    vhost: str


@dataclass(frozen=True)
class Overview:
    problems: tuple[Problem, ...]
    queues: tuple[Row, ...]
    unread: tuple[str, ...]
    """What could not be looked up, and why."""
    retained: tuple[RetainedObject, ...] = ()
    """Retained queues are among the rows instead."""


def problem_of(resource: Resource[Any]) -> Problem | None:
    ready = ready_condition(resource.status)
    if resource.deleted_at is not None:
        return Problem(
            *resource.ref,
            DELETING,
            "It is being deleted. If that takes over 90 s, check its Broker and its finalizers.",
        )
    if replaced := resource.annotations.get(REPLACING):
        namespace, _, name = replaced.partition("/")
        remedy = f"If that command is not running, finish its work: warren replace {name} -n {namespace}"
        return Problem(*resource.ref, BEING_REPLACED, f"warren replace has begun on Queue {name}. {remedy}")
    if ready is None or resource.status.get("observedGeneration") != resource.generation:
        return Problem(*resource.ref, PENDING, "The operator has not seen this version yet. If that lasts, check it.")
    return None if ready["status"] == "True" else Problem(*resource.ref, ready["reason"], ready["message"])


def in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Brokers come first, since their problems cause those of their resources."""
    return tuple(sorted(problems, key=lambda p: (p.kind != "Broker", p.namespace, p.kind, p.name)))


def workers_by_queue(resources: Iterable[Resource[Any]]) -> dict[Ref, list[Resource[WorkerSpec]]]:
    known = {resource.ref: resource for resource in resources}
    workers: defaultdict[Ref, list[Resource[WorkerSpec]]] = defaultdict(list)
    for worker in known.values():
        if is_kind(worker, WORKER):
            for queue in followed_queues(worker, known):
                workers[queue].append(worker)
    return workers


def _replicas(worker: Resource[WorkerSpec]) -> WorkerReplicas:
    counts = map(worker.status.get, ("replicas", "desiredReplicas", "readyReplicas"))
    return WorkerReplicas(worker.namespace, worker.name, *counts)


def _row(
    where: VhostId | None, broker: Ref, state: VhostState | None, queue: str, dead: str | None, **rest: Any
) -> Row:
    depths = state.depths if state else {}
    return Row(
        queue=queue,
        broker=f"{broker.namespace}/{broker.name}",
        vhost=where.vhost if where else None,
        dead_letter_queue=dead,
        dead_letters=depths.get(dead, Depth()).held if dead else None,
        **depths.get(queue, Depth())._asdict(),
        **rest,
    )


def _sort_key(row: Row) -> tuple[object, ...]:
    healthy = row.status in (Reason.READY, RETAINED)
    return healthy, not row.dead_letters, row.status != RETAINED, row.namespace or "", row.name or row.queue


def overview(
    resources: Iterable[Resource[Any]],
    vhosts: Mapping[Ref, VhostId],
    states: Mapping[VhostId, VhostState],
    unread: Sequence[str],
) -> Overview:
    """`vhosts` tells where each Queue's queue is, if that is known and the Queue may use it."""
    resources = list(resources)
    problems = {r.ref: problem for r in resources if (problem := problem_of(r))}
    workers = workers_by_queue(resources)
    rows = []
    for queue in resources:
        if queue.ref.kind != QUEUE.name or queue.broker is None:
            continue
        where = vhosts.get(queue.ref)
        found = states.get(where) if where else None
        if found and queue.object_name not in found.depths and queue.ref not in problems:
            message = f"There is no queue {queue.object_name!r} on the broker. The operator restores it, if it runs."
            problems[queue.ref] = Problem(*queue.ref, MISSING, message)
        rows.append(
            _row(
                where,
                queue.broker,
                found,
                queue.object_name,
                queue.status.get("deadLetterQueue"),
                namespace=queue.namespace,
                name=queue.name,
                status=problems[queue.ref].reason if queue.ref in problems else Reason.READY.value,
                workers=tuple(map(_replicas, workers.get(queue.ref, ()))),
            )
        )
    for where, found in states.items():
        for name, dead in found.retained.items():
            rows.append(_row(where, where.broker, found, name, dead, namespace=None, name=None, status=RETAINED))
    risks = (Problem(*resource.ref, *risk) for resource in resources for risk in recorded_risks(resource.status))
    retained = tuple(
        RetainedObject(kind, name, f"{where.broker.namespace}/{where.broker.name}", where.vhost)
        for where, found in sorted(states.items())
        for kind, name in found.retained_objects
    )
    return Overview(
        in_order([*problems.values(), *risks]),
        tuple(sorted(rows, key=_sort_key)),
        tuple(dict.fromkeys(unread)),
        retained,
    )
