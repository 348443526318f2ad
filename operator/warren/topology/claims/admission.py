"""Which resources their Broker lets in. The operator and `warren plan` differ only in how they read its allow list."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from warren.api.common import OnBroker
from warren.api.conditions import Reason, Verdict
from warren.api.kinds import VHOST
from warren.api.resource import Ref, Resource
from warren.api.vhost import Limits
from warren.topology.kinds import EXPANSIONS


def only_for_brokers_namespace(resource: Resource[Any]) -> Verdict | None:
    """What reaches beyond one vhost is refused in any namespace but the Broker's own."""
    assert resource.broker
    namespace = resource.broker.namespace
    if resource.namespace == namespace or not (found := EXPANSIONS[resource.ref.kind].not_for_tenants(resource)):
        return None
    what, remedy = found
    return Verdict(Reason.NOT_ALLOWED, f"{what} only allowed in the Broker's namespace, {namespace!r}. {remedy}.")


def further_vhosts(resource: Resource[Any]) -> list[str]:
    return resource.spec.further_vhosts if isinstance(resource.spec, OnBroker) else []


def has_uri(resource: Resource[Any]) -> bool:
    return isinstance(resource.spec, OnBroker) and resource.spec.has_uri


def no_own_vhost(vhost: Resource[Any]) -> Verdict:
    return Verdict(
        Reason.NOT_ALLOWED,
        f"{vhost.broker} does not allow namespace {vhost.namespace!r} a vhost of its own. Ask its owner to set "
        "ownVhost: true for it in the allow list, or move the Vhost to the Broker's namespace.",
    )


class Members(NamedTuple):
    allowed: list[Resource[Any]]
    refused: list[tuple[Resource[Any], Verdict]]
    own_vhosts: dict[str, Limits]
    """The caps of each namespace that has a Vhost among the allowed."""


async def admit(
    resources: Iterable[Resource[Any]],
    vhost_of: Callable[[Resource[Any]], str | None],
    refusal: Callable[[Ref, str, str, bool], Awaitable[Verdict | None]],
    own_vhost_limits: Callable[[Ref, str], Awaitable[Limits | None]],
) -> Members:
    """`refusal` is asked once for each Broker, namespace and vhost, since it may have to read a namespace's labels."""
    members, asked = Members([], [], {}), {}

    async def verdict_on(resource: Resource[Any], broker: Ref) -> Verdict | None:
        namespace, vhost = resource.namespace, vhost_of(resource)
        if resource.ref.kind == VHOST.name:
            if vhost is None or resource.object_name != namespace or namespace == broker.namespace:
                return None
            if limits := await own_vhost_limits(broker, namespace):
                members.own_vhosts[namespace] = limits
            return None if limits else no_own_vhost(resource)
        for each in (vhost, *further_vhosts(resource)) if vhost else ():
            use = (broker, namespace, each, has_uri(resource))
            if use not in asked:
                asked[use] = await refusal(*use)
            # What a resource made in its namespace's own vhost goes with it, even if the Vhost went first.
            leaving = resource.deleted_at is not None and each == namespace and "ownership" in resource.status
            if asked[use] and not (leaving and await own_vhost_limits(broker, namespace)):
                return asked[use]
        return None

    for resource in resources:
        assert resource.broker
        if verdict := await verdict_on(resource, resource.broker) or only_for_brokers_namespace(resource):
            members.refused.append((resource, verdict))
        else:
            members.allowed.append(resource)
    return members
