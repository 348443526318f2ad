"""Which resources a pass is about, and which of those their Broker allows."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

from warren.api import access, default_vhost
from warren.api.resource import Ref, Resource
from warren.api.syntax import is_namespace
from warren.operations.gather.cluster import Cluster, KnownBrokers
from warren.topology.claims import admission
from warren.topology.claims.admission import Members
from warren.topology.kinds import IN_A_VHOST, ON_THE_SERVER

# For more than this, one list of the whole cluster is quicker.
MOST_NAMESPACES_LISTED = 8


class Scope(NamedTuple):
    """What one pass covers."""

    broker: Ref
    vhost: str | None
    """None for the vhosts and users themselves, and for resources that name no vhost while their Broker is missing."""

    def __str__(self) -> str:
        return f"{self.broker}, {'vhosts and users' if self.vhost is None else f'vhost {self.vhost!r}'}"


def vhost_of(brokers: KnownBrokers, resource: Resource[Any]) -> str | None:
    """None while the resource names no vhost and its Broker is missing."""
    spec = brokers.spec(resource.broker) if resource.broker else None
    return default_vhost.vhost_of(resource, spec) if spec else resource.vhost


def scope_of(cluster: Cluster, resource: Resource[Any]) -> Scope:
    assert resource.broker
    return Scope(resource.broker, None if resource.ref.kind in ON_THE_SERVER else vhost_of(cluster.brokers, resource))


def on_broker(cluster: Cluster, broker: Ref) -> list[Resource[Any]]:
    return [resource for group in cluster.cache.on_broker(broker).values() for resource in group.values()]


def naming(cluster: Cluster, broker: Ref, vhost: str, kinds: Collection[str]) -> list[Resource[Any]]:
    spec, by_field = cluster.brokers.spec(broker), cluster.cache.on_broker(broker)
    fields = (vhost, None) if spec and vhost == spec.default_vhost else (vhost,)
    return [r for each in fields for r in by_field.get(each, {}).values() if r.ref.kind in kinds]


def in_scope(cluster: Cluster, scope: Scope) -> list[Resource[Any]]:
    if scope.vhost is None:
        return [resource for resource in on_broker(cluster, scope.broker) if scope_of(cluster, resource) == scope]
    return naming(cluster, scope.broker, scope.vhost, IN_A_VHOST)


async def admit(cluster: Cluster, resources: Iterable[Resource[Any]]) -> Members:
    brokers = cluster.brokers
    return await admission.admit(resources, partial(vhost_of, brokers), brokers.refusal, brokers.own_vhost_limits)


def namespaces_of(cluster: Cluster, scopes: Iterable[Scope]) -> set[str]:
    """The namespaces from which a resource could be allowed into these scopes. Empty if that may be any."""
    found = set()
    for broker, vhost in scopes:
        spec = cluster.brokers.spec(broker)
        found.add(broker.namespace)
        for entry in (spec.allow if spec else None) or ():
            if vhost and not access.lists_vhost(entry, vhost):
                found.update([vhost] if entry.own_vhost and is_namespace(vhost) else [])
            elif entry.namespace_selector:
                return set()
            else:
                found.update(entry.namespaces or ())
    return found if len(found) <= MOST_NAMESPACES_LISTED else set()
