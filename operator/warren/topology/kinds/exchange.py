"""An Exchange expands to an exchange and, with `unroutableQueue`, to that queue and an alternate exchange before it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from warren.api.exchange import ExchangeSpec
from warren.api.names import is_unroutable_exchange, unroutable_exchange_name
from warren.api.policy_keys import federates
from warren.api.resource import Problem, Resource
from warren.api.risks import ACCEPT_RISK, RiskReason
from warren.topology.kinds.amqp_tables import table_problems
from warren.topology.kinds.federation import upstreams_of
from warren.topology.kinds.queue import fallback_queue
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredResource, Expansion
from warren.topology.model.objects import Binding, Entity, Key, Snapshot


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


@dataclass(frozen=True)
class _EarlierAlternate(DesiredEntity):
    def left_undone(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> str | None:
        if not (self.entity.internal and snapshot.has(self.key)):
            return None
        return (
            f"It keeps the internal {self.key} before its unroutable queue, so a definitions export of RabbitMQ 4.3 "
            "does not restore. Changing that restarts its federation link: wait until the link's queue on the "
            f"upstream is empty, and add {ACCEPT_RISK}: LinkRestart."
        )


def _as_found(desired: DesiredResource, snapshot: Snapshot) -> DesiredResource:
    """A federated exchange keeps the alternate exchange that it has, while a restart would drop its link's buffer."""
    main, binding = desired.main, desired.fallback_binding
    found = snapshot.entities.get(main.key) if main else None
    policy = snapshot.policies.get(found.policy or "") if found else None
    if not (main and binding and policy and federates(policy.definition)):
        return desired
    name = str(policy.definition.get("alternate-exchange"))
    earlier = binding._replace(source=name)
    leads_there = snapshot.has(earlier) or name.partition(":")[2] == binding.destination.name
    if earlier == binding or not (is_unroutable_exchange(name) and leads_there):
        return desired
    keeps_buffers = all(link.keeps_buffer for link in upstreams_of(snapshot, policy.definition).values())
    if keeps_buffers or desired.resource.accepts(RiskReason.LINK_RESTART):
        return desired
    present = snapshot.entities.get(earlier.ends[0])
    entity = Entity(earlier.ends[0], "fanout", internal=bool(present and present.internal))
    objects = (
        replace(main, definition={**main.definition, "alternate-exchange": name}, needs=(*earlier.ends, earlier)),
        _EarlierAlternate(entity, implied=True, goes_with_owner=False),
        desired.objects[-1],
    )
    return replace(desired, objects=objects, fallback_binding=earlier)


def _problems(resource: Resource[ExchangeSpec], spec: ExchangeSpec) -> Iterator[Problem]:
    yield from table_problems(("spec", "arguments"), spec.arguments or {})
    yield from table_problems(("spec", "extraPolicy"), spec.extra_policy or {})
    if "alternate-exchange" in (spec.extra_policy or {}):
        yield Problem(("spec", "extraPolicy", "alternate-exchange"), "has a field of its own: use alternateExchange")
    if spec.alternate_exchange == resource.object_name:
        yield Problem(("spec", "alternateExchange"), "an exchange cannot be its own: name another")


EXPANSION = Expansion(_expand, "exchange", _problems, as_found=_as_found)
