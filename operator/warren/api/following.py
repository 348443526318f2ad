"""Which Queue resources a Worker follows, as far as the resources alone can tell."""

from collections.abc import Iterator, Mapping
from typing import Any

from warren.api.default_vhost import vhost_of
from warren.api.kinds import BROKER, QUEUE
from warren.api.resource import Ref, Resource
from warren.api.worker import NamedQueue, StreamRef, WorkerSpec, compile_pattern


def broker_of(entry: NamedQueue | StreamRef, namespace: str) -> Ref:
    given = entry.broker_ref
    return Ref(BROKER.name, (given and given.namespace) or namespace, given.name if given else "default")


def named_queues(entry: NamedQueue, namespace: str, resources: Mapping[Ref, Resource[Any]]) -> Iterator[Resource[Any]]:
    """The Queues among `resources` that an entry of `queues` names or matches."""
    broker = resources.get(ref := broker_of(entry, namespace))
    spec = broker.spec if broker else None
    pattern = compile_pattern(entry.pattern) if entry.pattern else None
    for queue in resources.values():
        if (queue.ref.kind, queue.broker) != (QUEUE.name, ref) or not queue.spec:
            continue
        if vhost_of(queue, spec) == vhost_of(entry, spec):
            name = queue.object_name
            if name == entry.name or (pattern and queue.spec.type != "stream" and pattern.fullmatch(name)):
                yield queue


def followed_queues(worker: Resource[WorkerSpec], resources: Mapping[Ref, Resource[Any]]) -> list[Ref]:
    """Those of its `queueRefs`, whether they exist or not, and those that its `queues` name or match."""
    if worker.spec is None:
        return []
    referenced = [Ref(QUEUE.name, each.namespace or worker.namespace, each.name) for each in worker.spec.queue_refs]
    named = [queue.ref for entry in worker.spec.queues for queue in named_queues(entry, worker.namespace, resources)]
    return list(dict.fromkeys(referenced + named))
