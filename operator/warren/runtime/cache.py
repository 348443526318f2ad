"""The latest known state of every resource.

Watches, periodic lists and the replies to our own writes all feed it, in no particular order, so it keeps
whichever copy has the highest resource version.
"""

import asyncio
import logging
import math
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from warren import clock
from warren.api.kinds import KINDS, Kind
from warren.api.resource import Ref, Resource, T, parse
from warren.kube.client import Kube
from warren.kube.resources import list_bodies

log = logging.getLogger(__name__)

TOMBSTONE_SECONDS = 300.0

Listener = Callable[[Resource[Any]], None]


def _version(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _ref(body: Mapping[str, Any]) -> Ref:
    return Ref(body["kind"], body["metadata"]["namespace"], body["metadata"]["name"])


def _intent(resource: Resource[Any]) -> tuple[object, ...]:
    return resource.uid, resource.generation, resource.annotations, resource.deleted_at


@dataclass
class _SharedList:
    """Callers that ask at the same time share the first list that began after they asked."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    began_at: float = -math.inf


class Cache:
    def __init__(self, kube: Kube, namespaces: Sequence[str]) -> None:
        self._kube = kube
        self.namespaces = namespaces
        """Empty when the operator is cluster-wide."""
        self._items: dict[str, dict[Ref, Resource[Any]]] = {kind: {} for kind in KINDS}
        self._by_broker: dict[Ref, dict[str | None, dict[Ref, Resource[Any]]]] = {}
        self._lists: weakref.WeakValueDictionary[object, _SharedList] = weakref.WeakValueDictionary()
        self._tombstones: dict[str, float] = {}
        self._listeners: list[Listener] = []

    def subscribe(self, listener: Listener) -> None:
        """Hear of each resource that came or went, or whose spec, annotations or deletion mark changed."""
        self._listeners.append(listener)

    def get(self, kind: Kind[T], namespace: str, name: str) -> Resource[T] | None:
        return self.find(Ref(kind.name, namespace, name))

    def find(self, ref: Ref) -> Resource[Any] | None:
        return self._items[ref.kind].get(ref)

    def latest(self, resource: Resource[T]) -> Resource[T] | None:
        """The newest copy of this very resource, or None if it is gone."""
        found = self.find(resource.ref)
        return found if found and found.uid == resource.uid else None

    def all(self, kind: Kind[T]) -> list[Resource[T]]:
        return list(self._items[kind.name].values())

    def count(self) -> int:
        return sum(map(len, self._items.values()))

    def brokers_named(self) -> list[Ref]:
        return list(self._by_broker)

    def on_broker(self, broker: Ref) -> Mapping[str | None, Mapping[Ref, Resource[Any]]]:
        """The resources that name this Broker, by their `vhost` field."""
        return self._by_broker.get(broker, {})

    def put(self, body: Mapping[str, Any], *, force: bool = False) -> None:
        metadata = body["metadata"]
        if metadata.get("deletionTimestamp") and not metadata.get("finalizers"):
            self.remove(body)  # The reply to the write that took the last finalizer away.
            return
        known = self.find(_ref(body))
        if known and known.resource_version == metadata["resourceVersion"]:
            return
        older = known is not None and _version(metadata["resourceVersion"]) < _version(known.resource_version)
        if (older and not force) or metadata["uid"] in self._tombstones:
            return
        resource = parse(body, earlier=known)
        if known and known.uid != resource.uid:
            self._drop(known)
        self._items[resource.ref.kind][resource.ref] = resource
        if resource.broker:
            self._by_broker.setdefault(resource.broker, {}).setdefault(resource.vhost, {})[resource.ref] = resource
        if known is None or _intent(known) != _intent(resource):
            self._notify(resource)

    def remove(self, body: Mapping[str, Any]) -> None:
        self.forget(_ref(body), body["metadata"]["uid"])

    def forget(self, ref: Ref, uid: str) -> None:
        self._tombstones[uid] = clock.monotonic()
        known = self.find(ref)
        if known and known.uid == uid:
            self._drop(known)

    async def relist(self, kinds: Iterable[Kind[Any]] = KINDS.values(), namespaces: Collection[str] = ()) -> None:
        """Catch up with the API server, in these namespaces or in all. A watch says nothing of how far behind it is."""
        horizon = clock.monotonic() - TOMBSTONE_SECONDS
        self._tombstones = {uid: at for uid, at in self._tombstones.items() if at > horizon}
        watched = [each for each in namespaces if not self.namespaces or each in self.namespaces]
        asked_at = clock.monotonic()
        for kind in kinds:
            for namespace in watched if namespaces else self.namespaces or [""]:
                shared = self._lists.setdefault((kind.name, namespace), _SharedList())
                async with shared.lock:
                    if shared.began_at < asked_at:
                        began_at = clock.monotonic()
                        await self._list(kind, namespace)
                        shared.began_at = began_at

    async def _list(self, kind: Kind[Any], namespace: str) -> None:
        unseen = {ref: each for ref, each in self._items[kind.name].items() if namespace in ("", ref.namespace)}
        async for body in list_bodies(self._kube, kind, [namespace] if namespace else []):
            ref = _ref(body)
            # What has not changed since the list began cannot be newer, even if etcd was restored.
            self.put(body, force=unseen.pop(ref, None) is self.find(ref))
        for resource in unseen.values():
            if self.find(resource.ref) is resource:
                self._drop(resource)

    def _drop(self, resource: Resource[Any]) -> None:
        del self._items[resource.ref.kind][resource.ref]
        if resource.broker:
            vhosts = self._by_broker[resource.broker]
            del vhosts[resource.vhost][resource.ref]
            if not vhosts[resource.vhost]:
                del vhosts[resource.vhost]
            if not vhosts:
                del self._by_broker[resource.broker]
        self._notify(resource)

    def _notify(self, resource: Resource[Any]) -> None:
        for listener in self._listeners:
            listener(resource)
