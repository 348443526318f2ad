"""A SuperStream expands to what `rabbitmq-streams add_super_stream` makes: an exchange, streams, and their bindings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from warren.api.conditions import Reason, Verdict
from warren.api.names import MAX_NAME_BYTES, byte_length
from warren.api.policy_keys import AGE, BYTES
from warren.api.resource import Problem, Resource
from warren.api.super_stream import SuperStreamSpec
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredResource, Expansion
from warren.topology.model.marks import mark_for
from warren.topology.model.objects import Binding, Entity, Key, Snapshot
from warren.topology.policies.streams import with_segment_size

ORDER = "x-stream-partition-order"


@dataclass(frozen=True)
class _DesiredExchange(DesiredEntity):
    partitions: tuple[Binding, ...] = ()

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        # Clients do not look at x-super-stream, and the Topology Operator leaves it out.
        if verdict := DesiredEntity(replace(self.entity, arguments={})).objection(snapshot):
            return verdict
        wanted = set(self.partitions)
        for binding in snapshot.bindings:
            if binding.source == self.key.name and binding not in wanted and ORDER in binding.arguments:
                return Verdict(
                    Reason.MISMATCH,
                    f"The super stream {self.key.name!r} has the partition {binding.destination.name!r} with the key "
                    f"{binding.routing_key!r} at position {binding.arguments[ORDER]}, and the spec does not. "
                    "Make partitions or routingKeys match, in the same order.",
                )
        return None


def _expand(resource: Resource[SuperStreamSpec], spec: SuperStreamSpec, broker: BrokerFacts) -> DesiredResource:
    name, definition = resource.object_name, {}
    if spec.max_age is not None:
        definition["max-age"] = AGE.to_policy(spec.max_age)
    if spec.max_bytes is not None:
        definition["max-length-bytes"] = BYTES.to_policy(spec.max_bytes)
    definition = with_segment_size(definition, {})
    bindings = tuple(
        Binding.of(name, Key("queue", f"{name}-{key}"), key, {ORDER: order}) for order, key in enumerate(spec.keys)
    )
    exchange = _DesiredExchange(Entity(Key("exchange", name), "direct", {"x-super-stream": True}), partitions=bindings)
    streams = (DesiredEntity(Entity(binding.destination, "stream"), definition) for binding in bindings)
    return DesiredResource(resource, (exchange, *streams, mark_for(exchange.key, resource, broker)), bindings)


def _problems(resource: Resource[SuperStreamSpec], spec: SuperStreamSpec) -> Iterator[Problem]:
    name = resource.object_name
    if name.startswith("amq."):
        yield Problem(("spec", "name"), "is reserved (amq.* by RabbitMQ): choose another name")
    if byte_length(name) + 1 + max(map(byte_length, spec.keys)) > MAX_NAME_BYTES:
        yield Problem(
            ("spec", "name"), f"a stream's name, <name>-<key>, would be over {MAX_NAME_BYTES} bytes: shorten it"
        )
    if len(set(spec.keys)) < len(spec.keys):
        yield Problem(("spec", "routingKeys"), "a key is listed twice: remove one")


EXPANSION = Expansion(_expand, "exchange", _problems)
