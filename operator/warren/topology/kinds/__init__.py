"""One module for each kind that stands for objects on a broker. It is named after the kind, and has an `EXPANSION`."""

from collections.abc import Container, Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

from warren.api.common import OnBroker
from warren.api.kinds import KINDS
from warren.api.policy import PolicySpec
from warren.api.resource import Problem, Resource
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredObject, DesiredResource, Expansion
from warren.topology.model.objects import OPERATOR_POLICY, Key, ObjectType
from warren.topology.policies.dialect import no_delivery_limit, routed_by_name, with_no_limit_as

EXPANSIONS: dict[str, Expansion] = {
    name: import_module(f"{__name__}.{name.lower()}").EXPANSION
    for name, kind in KINDS.items()
    if issubclass(kind.spec, OnBroker)
}
IN_A_VHOST = tuple(name for name, expansion in EXPANSIONS.items() if not expansion.on_server)
ON_THE_SERVER = tuple(name for name, expansion in EXPANSIONS.items() if expansion.on_server)
_NO_BROKER = BrokerFacts()


def expand(resource: Resource[Any], broker: BrokerFacts = _NO_BROKER) -> DesiredResource:
    """A resource whose spec could not be read expands to nothing."""
    expansion = EXPANSIONS.get(resource.ref.kind)
    if expansion is None or resource.spec is None:
        return DesiredResource(resource)
    desired = expansion.expand(resource, resource.spec, broker)
    return replace(desired, objects=tuple(_in_dialect(each, desired, broker) for each in desired.objects))


def _in_dialect(wanted: DesiredObject, desired: DesiredResource, broker: BrokerFacts) -> DesiredObject:
    if not isinstance(wanted, DesiredEntity):
        return wanted
    definition = with_no_limit_as(wanted.definition, no_delivery_limit(broker.version, broker.mixed_versions))
    if not broker.message_containers:
        definition = routed_by_name(definition, desired.fallback_queue)
    if definition is wanted.definition:
        return wanted
    return replace(wanted, definition=definition, unset=(*wanted.unset, *(wanted.definition.keys() - definition)))


def claimed_key(resource: Resource[Any]) -> Key | None:
    """The object that has the resource's name. The claim stands even while the spec has problems."""
    expansion = EXPANSIONS.get(resource.ref.kind)
    if expansion is None or expansion.claims is None:
        return None
    is_operator_policy = isinstance(resource.spec, PolicySpec) and resource.spec.operator
    return Key(OPERATOR_POLICY if is_operator_policy else expansion.claims, resource.object_name)


def problems(resource: Resource[Any]) -> tuple[Problem, ...]:
    """All that makes a resource `Invalid` by itself."""
    expansion = EXPANSIONS.get(resource.ref.kind)
    if expansion is None or resource.spec is None:
        return resource.problems
    return tuple(expansion.problems(resource, resource.spec))


def types_read_for(resources: Iterable[Resource[Any]]) -> list[ObjectType]:
    kinds = sorted({resource.ref.kind for resource in resources})
    return list(dict.fromkeys(each for kind in kinds for each in EXPANSIONS[kind].reads))


def types_read_in_a_vhost(marked: Container[str]) -> list[ObjectType]:
    """Whatever resources there are. `marked` names the types of which Warren has marked an object."""
    types = (each for expansion in EXPANSIONS.values() for each in expansion.reads)
    return [each for each in types if each.moves_messages or each.name in marked]
