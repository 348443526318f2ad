"""Which resources of other Brokers a pass has to respect.

Any tenant can write a Broker, and point it at a fake that repeats the real cluster's id, or at the real RabbitMQ with a
user that has no rights. So a resource counts only if it could itself own an object in this very vhost.
"""

from collections.abc import Collection, Iterable
from typing import Any

from warren.api.access import broker_id
from warren.api.conditions import Reason, Verdict, ready_condition
from warren.api.kinds import VHOST
from warren.api.resource import Ref, Resource
from warren.operations.gather import members
from warren.operations.gather.cluster import Cluster
from warren.operations.gather.members import Scope
from warren.topology import kinds
from warren.topology.claims.admission import further_vhosts
from warren.topology.claims.ownership import claimed_keys
from warren.topology.model.objects import Key, Subject


def _has_been_there(resource: Resource[Any]) -> bool:
    contested = (ready_condition(resource.status) or {}).get("reason") == Reason.CONFLICT
    return resource.owned or contested or bool(resource.status.get("bindings"))


class OtherBrokers:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.can_read: dict[Scope, bool | None] = {}
        """Whether RabbitMQ let each scope's last pass read. None if no pass has got an answer yet."""

    def of(self, scope: Scope, marked_ids: Collection[str] = ()) -> list[Scope]:
        """The same scope through other Brokers. `marked_ids` are the Broker ids that have policies in the vhost."""
        brokers = self._cluster.brokers

        def is_genuine(other: Ref) -> bool:
            if other.namespace == scope.broker.namespace or brokers.address(other) == brokers.address(scope.broker):
                return True
            return (spec := brokers.spec(other)) is not None and broker_id(other, spec) in marked_ids

        return [scope._replace(broker=other) for other in brokers.siblings(scope.broker) if is_genuine(other)]

    async def resources(self, scopes: Iterable[Scope]) -> tuple[list[Resource[Any]], dict[Subject, Ref]]:
        """Those that count; and what must not be removed until a first pass has shown whether the others do."""
        counted: list[Resource[Any]] = []
        undecided: dict[Subject, Ref] = {}
        for scope in (each for each in scopes if self.can_read.get(each) is not False):
            pending = scope not in self.can_read and not isinstance(self._cluster.brokers.get(scope.broker), Verdict)
            for resource in (await members.admit(self._cluster, members.in_scope(self._cluster, scope))).allowed:
                if self.can_read.get(scope) or _has_been_there(resource):
                    counted.append(resource)
                elif pending and resource.deleted_at is None:
                    desired = kinds.expand(resource)
                    needs = desired.main.needs if desired.main else ()
                    undecided |= dict.fromkeys((*claimed_keys(desired), *needs, *desired.bindings), resource.ref)
        return counted, undecided

    async def dependents(self, broker: Ref, vhosts: Iterable[str]) -> dict[Subject, Ref]:
        """For each of these vhosts, an allowed resource that names it, through any Broker that can use it."""
        cluster, found = self._cluster, dict[Subject, Ref]()
        for vhost in vhosts:
            naming = []
            for scope in (Scope(broker, vhost), *self.of(Scope(broker, vhost))):
                if scope.broker == broker or self.can_read.get(scope) is not False:
                    naming += members.naming(cluster, scope.broker, vhost, kinds.EXPANSIONS.keys() - {VHOST.name})
                    naming += [r for r in members.on_broker(cluster, scope.broker) if vhost in further_vhosts(r)]
            if allowed := (await members.admit(cluster, naming)).allowed:
                found[Key("vhost", vhost)] = allowed[0].ref
        return found
