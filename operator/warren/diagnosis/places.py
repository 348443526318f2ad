"""Where on a broker the objects of each resource are, and which queues each Worker follows."""

from collections.abc import Iterator, Mapping
from typing import Any

from warren.api.conditions import Reason, ready_condition
from warren.api.default_vhost import vhost_of
from warren.api.following import broker_of, matcher
from warren.api.resource import Ref, Resource
from warren.api.worker import NamedQueue, StreamRef, WorkerSpec
from warren.diagnosis.facts import VhostReading
from warren.scaling.observation import QueueId, VhostId

Resources = Mapping[Ref, Resource[Any]]


def _reason(resource: Resource[Any]) -> str | None:
    return (ready_condition(resource.status) or {}).get("reason")


def place_of(resource: Resource[Any], resources: Resources) -> VhostId | None:
    """None if its Broker is not known, or does not let it use the vhost."""
    broker = resources.get(resource.broker) if resource.broker else None
    if broker is None or broker.spec is None or _reason(resource) == Reason.NOT_ALLOWED:
        return None
    return VhostId(broker.ref, vhost_of(resource, broker.spec))


def named_brokers(worker: Resource[WorkerSpec]) -> set[Ref]:
    """Those of its `queues` and its `streams`."""
    entries: list[NamedQueue | StreamRef] = [*worker.spec.queues, *worker.spec.streams] if worker.spec else []
    return {broker_of(entry, worker.namespace) for entry in entries}


def named_entries(worker: Resource[WorkerSpec], resources: Resources) -> Iterator[tuple[VhostId, NamedQueue]]:
    """Each entry of its `queues` with its vhost, once the operator has accepted its vhosts and patterns."""
    is_seen = worker.status.get("observedGeneration") == worker.generation
    if worker.spec and is_seen and _reason(worker) not in (Reason.NOT_ALLOWED, Reason.INVALID):
        for entry in worker.spec.queues:
            broker = resources.get(broker_of(entry, worker.namespace))
            if broker and broker.spec:
                yield VhostId(broker.ref, vhost_of(entry, broker.spec)), entry


def named_queues(
    worker: Resource[WorkerSpec], resources: Resources, vhosts: Mapping[VhostId, VhostReading]
) -> Iterator[QueueId]:
    """Those that its `queues` name, and those on the broker that they match."""
    for where, entry in named_entries(worker, resources):
        if entry.name:
            yield QueueId(where, entry.name)
        elif entry.pattern and where in vhosts:
            names = matcher(entry.pattern, where.broker, where.name)(vhosts[where].layout.work_queues)
            yield from (QueueId(where, name) for name in sorted(names))
