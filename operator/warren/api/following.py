"""Which Queue resources a Worker follows, as far as the resources alone can tell."""

import functools
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from warren import limits
from warren.api.default_vhost import vhost_of
from warren.api.kinds import BROKER, QUEUE
from warren.api.resource import Ref, Resource
from warren.api.worker import NamedQueue, StreamRef, WorkerSpec, compile_pattern


def broker_of(entry: NamedQueue | StreamRef, namespace: str) -> Ref:
    given = entry.broker_ref
    return Ref(BROKER.name, (given and given.namespace) or namespace, given.name if given else "default")


@functools.lru_cache(maxsize=4096)
def matcher(pattern: str, broker: Ref, vhost: str | None) -> Callable[[frozenset[str]], frozenset[str]]:
    """It remembers two answers: for the vhost's declared queues, and for those on the broker."""
    return functools.lru_cache(maxsize=2)(functools.partial(_matching, pattern))


def _matching(pattern: str, names: frozenset[str]) -> frozenset[str]:
    """A pattern that takes too long matches nothing, as in the scaler, which then calls its Worker Invalid."""
    fullmatch, matched, left = compile_pattern(pattern).fullmatch, set(), limits.SLOW_PATTERN_SECONDS
    for name in names:
        started = time.thread_time()
        if fullmatch(name.encode(errors="replace").decode()):
            matched.add(name)
        # The answer is remembered, so one pause of the garbage collector must not decide it.
        if (left := left - min(time.thread_time() - started, limits.SLOW_PATTERN_SECONDS / 2)) < 0:
            return frozenset()
    return frozenset(matched)


def named_queues(entry: NamedQueue, namespace: str, resources: Mapping[Ref, Resource[Any]]) -> Iterator[Resource[Any]]:
    """The Queues among `resources` that an entry of `queues` names or matches."""
    broker = resources.get(ref := broker_of(entry, namespace))
    spec = broker.spec if broker else None
    vhost = vhost_of(entry, spec)
    queues = [
        each
        for each in resources.values()
        if (each.ref.kind, each.broker) == (QUEUE.name, ref) and vhost_of(each, spec) == vhost
        if each.spec and (entry.name or each.spec.type != "stream")
    ]
    declared = frozenset(each.object_name for each in queues)
    names = matcher(entry.pattern, ref, vhost)(declared) if entry.pattern else {entry.name}
    return (each for each in queues if each.object_name in names)


def followed_queues(worker: Resource[WorkerSpec], resources: Mapping[Ref, Resource[Any]]) -> list[Ref]:
    """Those of its `queueRefs`, whether they exist or not, and those that its `queues` name or match."""
    if worker.spec is None:
        return []
    referenced = [Ref(QUEUE.name, each.namespace or worker.namespace, each.name) for each in worker.spec.queue_refs]
    named = [queue.ref for entry in worker.spec.queues for queue in named_queues(entry, worker.namespace, resources)]
    return list(dict.fromkeys(referenced + named))
