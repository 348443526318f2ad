"""A Binding expands to one binding for each of its routing keys."""

from collections.abc import Iterator

from warren.api.binding import BindingSpec
from warren.api.resource import Problem, Resource
from warren.topology.kinds.amqp_tables import table_problems
from warren.topology.model.desired import BrokerFacts, DesiredResource, Expansion
from warren.topology.model.objects import Binding, Key


def _expand(resource: Resource[BindingSpec], spec: BindingSpec, broker: BrokerFacts) -> DesiredResource:
    to = Key("queue", spec.to_queue) if spec.to_queue else Key("exchange", spec.to_exchange or "")
    bindings = (Binding.of(spec.exchange, to, key, spec.arguments) for key in spec.routing_keys)
    return DesiredResource(resource, bindings=tuple(dict.fromkeys(bindings)))


def _problems(resource: Resource[BindingSpec], spec: BindingSpec) -> Iterator[Problem]:
    return table_problems(("spec", "arguments"), spec.arguments or {})


EXPANSION = Expansion(_expand, problems=_problems)
