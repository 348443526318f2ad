"""Which Workers have which keys, readable from either side."""

from collections.abc import Collection, Hashable, Iterable
from typing import Generic, TypeVar

from warren.api.resource import Ref

K = TypeVar("K", bound=Hashable)


class Index(Generic[K]):
    def __init__(self) -> None:
        self._keys: dict[Ref, frozenset[K]] = {}
        self._workers: dict[K, set[Ref]] = {}

    def put(self, worker: Ref, keys: Iterable[K]) -> frozenset[K]:
        """Replace the Worker's keys. Returns those that it gained or lost."""
        before, after = self._keys.pop(worker, frozenset()), frozenset(keys)
        if after:
            self._keys[worker] = after
        for key in after - before:
            self._workers.setdefault(key, set()).add(worker)
        for key in before - after:
            self._workers[key].remove(worker)
            if not self._workers[key]:
                del self._workers[key]
        return before ^ after

    def workers(self, key: K) -> Collection[Ref]:
        return self._workers.get(key, ())

    def __len__(self) -> int:
        """The number of keys that some Worker has."""
        return len(self._workers)
