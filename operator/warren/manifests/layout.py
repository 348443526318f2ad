"""What a set of resources declares, vhost by vhost, for the commands that have no broker to ask."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from warren.api.broker import BrokerSpec
from warren.api.default_vhost import vhost_of
from warren.api.policy_keys import NEWEST
from warren.api.resource import Ref, Resource
from warren.topology.claims.addresses import address_of
from warren.topology.claims.default_limits import lift_default_limits
from warren.topology.flow.graph import Flow
from warren.topology.kinds import IN_A_VHOST, expand
from warren.topology.kinds.links import DesiredLink, Link
from warren.topology.kinds.policy import DesiredPolicy
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredResource
from warren.topology.model.objects import Binding, Entity, Key, Snapshot
from warren.topology.policies.guard import GUARD


@dataclass
class Scope:
    """One vhost of one RabbitMQ."""

    broker: Ref
    vhost: str
    resources: list[DesiredResource] = field(default_factory=list)

    @cached_property
    def objects(self) -> dict[Key, DesiredEntity]:
        """The first resource to declare a name governs it, even where Warren would have made it for another."""
        implied = [wanted for desired in self.resources for wanted in desired.entities if wanted.implied]
        declared = [wanted for desired in self.resources for wanted in desired.entities if not wanted.implied]
        return {wanted.key: wanted for wanted in (*implied, *reversed(declared))}

    @cached_property
    def entities(self) -> dict[Key, Entity]:
        return {key: wanted.entity for key, wanted in self.objects.items()}

    @cached_property
    def bindings(self) -> list[Binding]:
        listed = (b for each in self.resources for b in (*each.bindings, each.fallback_binding, *each.retry_bindings))
        return list(dict.fromkeys(filter(None, listed)))

    @cached_property
    def flow(self) -> Flow:
        rest = Snapshot(policies={GUARD.name: GUARD})
        for each in (each for desired in reversed(self.resources) for each in desired.objects):
            if isinstance(each, DesiredPolicy):
                rest = rest.with_policy(each.key, each.policy)
        objects = (each for desired in reversed(self.resources) for each in desired.objects)
        links = {each.key: Link(each.vhost, each.value) for each in objects if isinstance(each, DesiredLink)}
        entities = ((each.entity, each.definition) for each in self.objects.values())
        return Flow.declared(entities, self.bindings, NEWEST, replace(rest, objects=links))


class Layout:
    def __init__(self, resources: Iterable[Resource[Any]]) -> None:
        self.resources = {resource.ref: resource for resource in resources}
        self.scopes: dict[tuple[object, str], Scope] = {}
        for resource in self.resources.values():
            if resource.broker and resource.ref.kind in IN_A_VHOST:
                place = self.place(resource)
                self.scopes.setdefault(place, Scope(resource.broker, place[1])).resources.append(expand(resource))
        for scope in self.scopes.values():
            scope.resources = lift_default_limits(scope.resources, BrokerFacts())

    def _broker(self, resource: Resource[Any]) -> Resource[BrokerSpec] | None:
        return self.resources.get(resource.broker) if resource.broker else None

    def broker_spec(self, resource: Resource[Any]) -> BrokerSpec | None:
        broker = self._broker(resource)
        return broker.spec if broker else None

    def server(self, resource: Resource[Any]) -> object:
        """Equal for Brokers that are known to name one RabbitMQ."""
        broker = self._broker(resource)
        return address_of(broker) if broker else resource.broker

    def vhost(self, resource: Resource[Any]) -> str:
        return vhost_of(resource, self.broker_spec(resource))

    def place(self, resource: Resource[Any]) -> tuple[object, str]:
        """Its key in `scopes`."""
        return self.server(resource), self.vhost(resource)

    def title(self, scope: Scope) -> str:
        several = any(other.vhost == scope.vhost and other is not scope for other in self.scopes.values())
        return f"vhost {scope.vhost}" + (f" of {scope.broker}" if several else "")
