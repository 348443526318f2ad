"""An Exchange expands to an exchange and, with `unroutableQueue`, to that queue and an alternate exchange before it."""

from collections.abc import Iterator

from warren.api.exchange import ExchangeSpec
from warren.api.names import unroutable_exchange_name
from warren.api.resource import Problem, Resource
from warren.topology.kinds.amqp_tables import table_problems
from warren.topology.kinds.queue import fallback_queue
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredResource, Expansion
from warren.topology.model.objects import Binding, Entity, Key


def unroutable_route(broker_id: str, queue: str) -> tuple[DesiredEntity, Binding]:
    """The alternate exchange before an unroutable queue, and its binding."""
    entity = Entity(Key("exchange", unroutable_exchange_name(broker_id, queue)), "fanout")
    return DesiredEntity(entity, implied=True, goes_with_owner=False), Binding(entity.key.name, Key("queue", queue))


def _expand(resource: Resource[ExchangeSpec], spec: ExchangeSpec, broker: BrokerFacts) -> DesiredResource:
    entity = Entity(
        Key("exchange", resource.object_name),
        spec.type,
        spec.arguments or {},
        spec.internal,
        durable=spec.durable is not False,
        auto_delete=bool(spec.auto_delete),
    )
    definition = dict(spec.extra_policy or {})
    if spec.unroutable_queue:
        alternate, binding = unroutable_route(broker.id, spec.unroutable_queue)
        queue = fallback_queue(spec.unroutable_queue, goes_with_owner=False)
        definition["alternate-exchange"] = alternate.key.name
        main = DesiredEntity(entity, definition, needs=(*binding.ends, binding))
        return DesiredResource(resource, (main, alternate, queue), fallback_binding=binding)
    if spec.alternate_exchange:
        definition["alternate-exchange"] = spec.alternate_exchange
    needs = (Key("exchange", spec.alternate_exchange),) if spec.alternate_exchange else ()
    return DesiredResource(resource, (DesiredEntity(entity, definition, needs=needs),))


def _problems(resource: Resource[ExchangeSpec], spec: ExchangeSpec) -> Iterator[Problem]:
    yield from table_problems(("spec", "arguments"), spec.arguments or {})
    yield from table_problems(("spec", "extraPolicy"), spec.extra_policy or {})
    if "alternate-exchange" in (spec.extra_policy or {}):
        yield Problem(("spec", "extraPolicy", "alternate-exchange"), "has a field of its own: use alternateExchange")
    if spec.alternate_exchange == resource.object_name:
        yield Problem(("spec", "alternateExchange"), "an exchange cannot be its own: name another")


EXPANSION = Expansion(_expand, "exchange", _problems)
