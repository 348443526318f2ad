"""A Queue expands to a queue with its policy keys, its bindings, and the route to its dead-letter queue."""

from collections.abc import Iterator

from warren.api.names import DeadLetterExchange
from warren.api.policy_keys import policy_key
from warren.api.queue import DeadLetter, QueueSpec
from warren.api.resource import Problem, Resource
from warren.topology.kinds import wait_queues
from warren.topology.kinds.amqp_tables import table_problems
from warren.topology.kinds.dead_letter_groups import recorded_group
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredResource, Expansion
from warren.topology.model.objects import Binding, Entity, Key, Subject
from warren.topology.policies.definition import KEEPS_EVERYTHING, dead_letter_queue, queue_definition, stated_keys
from warren.topology.policies.shared import dead_letter_binding


def dead_letter_exchange(name: str) -> DesiredEntity:
    """It is not internal, since RabbitMQ 4.3 would leave it out of an export and then refuse that file's bindings."""
    return DesiredEntity(Entity(Key("exchange", name), "headers"), implied=True, goes_with_owner=False)


def fallback_queue(name: str, *, goes_with_owner: bool) -> DesiredEntity:
    """A queue for dead or unroutable messages, in which looking at a message never uses it up."""
    entity = Entity(Key("queue", name), "quorum")
    return DesiredEntity(entity, KEEPS_EVERYTHING, implied=True, goes_with_owner=goes_with_owner)


def _own_route(route: DeadLetter) -> tuple[Subject, ...]:
    if route.exchange:
        return (Key("exchange", route.exchange),)
    return (Key("queue", route.routing_key),) if route.routing_key else ()


def _ruled_out(route: DeadLetter, entity: Entity) -> tuple[str, ...]:
    keys = ["dead-letter-exchange"] if route.enabled is False else []
    if route.exchange is not None and route.routing_key is None:
        keys.append("dead-letter-routing-key")
    return tuple(key for key in keys if f"x-{key}" not in entity.arguments)


def _expand(resource: Resource[QueueSpec], spec: QueueSpec, broker: BrokerFacts) -> DesiredResource:
    key, route = Key("queue", resource.object_name), spec.dead_letter or DeadLetter()
    entity = Entity(
        key, spec.type, spec.arguments or {}, durable=spec.durable is not False, auto_delete=bool(spec.auto_delete)
    )
    group = (recorded_group(resource) or 0) if broker.dead_letter_group is None else broker.dead_letter_group
    definition, unsupported = queue_definition(key.name, spec, broker.version, group)
    listed = (Binding.of(b.exchange, key, rk, b.arguments) for b in spec.bindings or () for rk in b.routing_keys)
    bindings = tuple(dict.fromkeys(listed))
    if name := dead_letter_queue(key.name, spec):
        binding = dead_letter_binding(DeadLetterExchange(group).name, key.name, name)
        main = DesiredEntity(entity, definition, needs=(*binding.ends, binding))
        objects = (
            main,
            dead_letter_exchange(binding.source),
            fallback_queue(name, goes_with_owner=route.queue is None),
        )
        plain = DesiredResource(resource, objects, bindings, binding, unsupported)
        delays = spec.retry and spec.retry.delays
        return wait_queues.with_retries(plain, group, delays, broker) if delays else plain
    main = DesiredEntity(entity, definition, _ruled_out(route, entity), needs=_own_route(route))
    return DesiredResource(resource, (main,), bindings, unsupported=unsupported)


def _problems(resource: Resource[QueueSpec], spec: QueueSpec) -> Iterator[Problem]:
    yield from table_problems(("spec", "arguments"), spec.arguments or {})
    yield from table_problems(("spec", "extraPolicy"), spec.extra_policy or {})
    for key in map(policy_key, spec.extra_policy or ()):
        path = ("spec", "extraPolicy", key.name)
        if key.field_only or key.name in stated_keys(spec):
            yield Problem(path, f"has a field of its own: use {key.field}")
        elif key.skips_policy_on(spec.type):
            yield Problem(
                path, f"{spec.type} queues lack this key, and RabbitMQ would skip the whole policy: remove it"
            )
    for name, value in (spec.arguments or {}).items():
        if not name.startswith("x-"):
            yield Problem(("spec", "arguments", name), f"a queue's arguments start with x-: did you mean x-{name}?")
        elif name == "x-queue-type" and value != spec.type:
            yield Problem(("spec", "arguments", name), f"contradicts type {spec.type}: remove it, and set type")
        elif name.startswith("x-dead-letter-") and spec.retry and spec.retry.delays:
            yield Problem(("spec", "arguments", name), "would bypass the wait queues of retry.delays: remove either")
    for index, binding in enumerate(spec.bindings or ()):
        yield from table_problems(("spec", "bindings", index, "arguments"), binding.arguments or {})


EXPANSION = Expansion(_expand, "queue", _problems)
