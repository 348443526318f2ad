"""Which resources a pass is about, and which of those their Broker allows."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from warren.api import access
from warren.api.conditions import Verdict
from warren.api.resource import Ref, Resource
from warren.api.syntax import is_namespace
from warren.runtime.controllers.context import Context
from warren.runtime.status_writer import in_parallel
from warren.topology.claims import admission
from warren.topology.claims.admission import Members
from warren.topology.claims.ownership import own_fault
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


def scope_of(context: Context, resource: Resource[Any]) -> Scope:
    assert resource.broker
    return Scope(resource.broker, None if resource.ref.kind in ON_THE_SERVER else context.brokers.vhost_of(resource))


def on_broker(context: Context, broker: Ref) -> list[Resource[Any]]:
    return [resource for group in context.cache.on_broker(broker).values() for resource in group.values()]


def naming(context: Context, broker: Ref, vhost: str, kinds: Collection[str]) -> list[Resource[Any]]:
    spec, by_field = context.brokers.spec(broker), context.cache.on_broker(broker)
    fields = (vhost, None) if spec and vhost == spec.default_vhost else (vhost,)
    return [r for each in fields for r in by_field.get(each, {}).values() if r.ref.kind in kinds]


def in_scope(context: Context, scope: Scope) -> list[Resource[Any]]:
    if scope.vhost is None:
        return [resource for resource in on_broker(context, scope.broker) if scope_of(context, resource) == scope]
    return naming(context, scope.broker, scope.vhost, IN_A_VHOST)


async def admit(context: Context, resources: Iterable[Resource[Any]]) -> Members:
    brokers = context.brokers
    return await admission.admit(resources, brokers.vhost_of, brokers.refusal, brokers.own_vhost_limits)


def namespaces_of(context: Context, scopes: Iterable[Scope]) -> set[str]:
    """The namespaces from which a resource could be allowed into these scopes. Empty if that may be any."""
    found = set()
    for broker, vhost in scopes:
        spec = context.brokers.spec(broker)
        found.add(broker.namespace)
        for entry in (spec.allow if spec else None) or ():
            if vhost and not access.lists_vhost(entry, vhost):
                found.update([vhost] if entry.own_vhost and is_namespace(vhost) else [])
            elif entry.namespace_selector:
                return set()
            else:
                found.update(entry.namespaces or ())
    return found if len(found) <= MOST_NAMESPACES_LISTED else set()


async def report_all(context: Context, resources: Iterable[Resource[Any]], verdict: Verdict) -> None:
    """One verdict for all, when the broker cannot be read."""
    await in_parallel(
        context.status_writer.report(resource, own_fault(resource) or verdict)
        for resource in resources
        if resource.deleted_at is None
    )
