"""The cluster as gathering sees it, with the files laid over its resources."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

from warren.api import access
from warren.api.broker import BrokerSpec
from warren.api.conditions import Verdict
from warren.api.kinds import BROKER, VHOST, Kind
from warren.api.resource import Ref, Resource, T, is_kind
from warren.api.vhost import Limits
from warren.operations.connection import BrokerConnection
from warren.operations.errors import Failure
from warren.operations.gather import allow_list, members
from warren.operations.gather.members import Scope
from warren.operations.session import Session
from warren.topology.claims.addresses import address_of


class PlannedCluster:
    """It is its own `cache` and `brokers`."""

    def __init__(self, session: Session, resources: Mapping[Ref, Resource[Any]]) -> None:
        self._session = session
        self.resources: dict[Ref, Resource[Any]] = {}
        self._by_broker: defaultdict[Ref, dict[str | None, dict[Ref, Resource[Any]]]] = defaultdict(dict)
        self._connections: dict[Ref, BrokerConnection | None] = {}
        for resource in resources.values():
            self.put(resource)

    @property
    def cache(self) -> Self:
        return self

    @property
    def brokers(self) -> Self:
        return self

    def put(self, resource: Resource[Any]) -> None:
        self.resources[resource.ref] = resource
        if resource.broker:
            self._by_broker[resource.broker].setdefault(resource.vhost, {})[resource.ref] = resource

    def find(self, ref: Ref) -> Resource[Any] | None:
        return self.resources.get(ref)

    def all(self, kind: Kind[T]) -> list[Resource[T]]:
        return [each for each in self.resources.values() if is_kind(each, kind)]

    def forget(self, ref: Ref) -> None:
        resource = self.resources.pop(ref)
        if resource.broker:
            del self._by_broker[resource.broker][resource.vhost][ref]

    async def connect(self, broker: Ref) -> BrokerConnection:
        connection = await self._session.connect(self.resources.get(broker) or await self._session.broker(broker))
        self._connections[broker] = connection
        return connection

    async def connect_beside(self, scope: Scope) -> None:
        """To each other Broker that may have a say in this scope, to learn whether it is the same RabbitMQ."""
        leaving = any(r.ref.kind == VHOST.name and r.deleted_at is not None for r in members.in_scope(self, scope))
        for other in self._by_broker.keys() & self.resources.keys() - self._connections.keys():
            if leaving or members.in_scope(self, scope._replace(broker=other)):
                self._connections[other] = None
                with contextlib.suppress(Failure):
                    await self.connect(other)

    def on_broker(self, broker: Ref) -> Mapping[str | None, Mapping[Ref, Resource[Any]]]:
        return self._by_broker.get(broker, {})

    def spec(self, broker: Ref) -> BrokerSpec | None:
        return found.spec if (found := self.resources.get(broker)) and broker.kind == BROKER.name else None

    def get(self, broker: Ref) -> BrokerConnection | None:
        return self._connections.get(broker)

    def address(self, broker: Ref) -> object:
        return address_of(self.resources[broker])

    def siblings(self, broker: Ref) -> list[Ref]:
        """Of a Broker whose login this user may not read, only the address tells."""

        def is_same(other: Ref) -> bool:
            ours, theirs = self.get(broker), self.get(other)
            if ours and theirs:
                return ours.identity.cluster == theirs.identity.cluster
            return self.address(other) == self.address(broker)

        return [other for other in self._connections if other != broker and is_same(other)]

    async def refusal(self, broker: Ref, namespace: str, vhost: str, links: bool = False) -> Verdict | None:
        spec, on_server = self.spec(broker), self.on_broker(broker).get(None, {}).values()
        if spec is None:
            return None
        return await allow_list.refusal(broker, spec, namespace, vhost, links, on_server, self._session.labels)

    async def own_vhost_limits(self, broker: Ref, namespace: str) -> Limits | None:
        spec = self.spec(broker)
        return access.own_vhost_limits(spec, namespace, await self._session.labels(spec, namespace)) if spec else None
