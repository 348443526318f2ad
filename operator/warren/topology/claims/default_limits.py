"""The Queues that get no default delivery limit, because of what other resources in their vhost do with them.

A limit is there to take a message that always fails away from its consumers. Where a message is returned for another
reason, or has nowhere to end, a limit would lose it. The operator, `plan` and `validate` all ask here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from warren.api.names import DEAD_LETTER_SUFFIX
from warren.api.queue import QueueSpec
from warren.api.shovel import ShovelSpec
from warren.api.values import NEWEST
from warren.topology import kinds
from warren.topology.flow.cycles import find_cycle
from warren.topology.flow.graph import Flow
from warren.topology.flow.settings import Death
from warren.topology.kinds import dead_letter_groups
from warren.topology.kinds.shovel import local_key
from warren.topology.model.desired import BrokerFacts, DesiredEntity, DesiredResource


def _dead_letter_queues(vhost: Iterable[DesiredResource]) -> Iterator[str]:
    """Each look at a dead letter returns it. A queue that `deadLetter.queue` names otherwise may be a work queue."""
    for desired in vhost:
        resource = desired.resource
        if resource.ref.kind == "Queue":
            name = resource.object_name + DEAD_LETTER_SUFFIX
            # A Queue whose spec cannot be read keeps the route that it had.
            if name == (desired.fallback_queue if resource.spec else resource.status.get("deadLetterQueue")):
                yield name


def _shovel_sources(vhost: Iterable[DesiredResource]) -> Iterator[str]:
    """A shovel returns at once what its destination refuses, and before RabbitMQ 4.3 each return counts."""
    for desired in vhost:
        spec = desired.resource.spec
        if isinstance(spec, ShovelSpec) and (source := local_key(spec.source)) and source.kind == "queue":
            yield source.name


def _leaves_limit_open(spec: object) -> bool:
    if not isinstance(spec, QueueSpec) or spec.type != "quorum" or not spec.manage_policy:
        return False
    return spec.delivery_limit is None and "x-delivery-limit" not in (spec.arguments or {})


def _retry_loops(vhost: Sequence[DesiredResource]) -> Iterator[str]:
    """RabbitMQ drops or strands a dead letter that comes back with no rejection, and reaching a limit is none."""
    queues = {each.main.key.name: each for each in vhost if each.main and each.main.key.kind == "queue"}
    if not any(map(_has_own_route, queues.values())):
        return  # A loop of Warren's own routes is Invalid.
    # Most queues end in a dead-letter queue that Warren makes, and so are on no loop.
    onward = {name: each for name, each in queues.items() if _has_own_route(each) or each.fallback_queue in queues}
    exchanges = (each for desired in vhost for each in desired.entities if each.key.kind == "exchange")
    mains = ((each.on_its_own or each.objects)[0] for each in onward.values())
    entities = [(each.entity, each.definition) for each in (*exchanges, *mains) if isinstance(each, DesiredEntity)]
    bindings = [binding for each in vhost for binding in each.bindings]
    bindings += [each.fallback_binding for each in onward.values() if each.fallback_binding]
    flow = Flow.declared(entities, bindings, NEWEST)

    def deaths(name: str, start: str) -> Iterable[Death]:
        if name == start:
            return [Death.DELIVERY_LIMIT]
        return [death for death in flow.settings(name).exits if death is not Death.REJECTED]

    for name, desired in onward.items():
        if _leaves_limit_open(desired.resource.spec) and find_cycle(flow, name, partial(deaths, start=name)):
            yield name


def _has_own_route(queue: DesiredResource) -> bool:
    main = queue.main
    if main is None:
        return False
    by_policy = "dead-letter-exchange" in main.definition and queue.fallback_binding is None
    return by_policy or "x-dead-letter-exchange" in main.entity.arguments


def lift_default_limits(
    resources: Sequence[DesiredResource], broker: BrokerFacts, others: Sequence[DesiredResource] = ()
) -> list[DesiredResource]:
    """The resources of one vhost, each with the limit that suits it among the rest and among the `others` there."""
    # A resource that loses its name to another has no say. The owner keeps it, and otherwise the oldest gets it.
    ranked = sorted((*resources, *others), key=lambda each: (not each.resource.owned, each.resource.age))
    vhost = list({each.main.key if each.main else each.resource.ref: each for each in reversed(ranked)}.values())
    unlimited = {*_dead_letter_queues(vhost), *_shovel_sources(vhost), *_retry_loops(vhost)}

    def suited(desired: DesiredResource) -> DesiredResource:
        resource, spec = desired.resource, desired.resource.spec
        if not (spec and resource.object_name in unlimited and _leaves_limit_open(spec)):
            return replace(desired, objects=desired.on_its_own, on_its_own=None) if desired.on_its_own else desired
        if desired.on_its_own:
            return desired
        stated = replace(resource, spec=spec.model_copy(update={"delivery_limit": -1}))
        in_group = broker._replace(dead_letter_group=dead_letter_groups.group_in(desired))
        return replace(desired, objects=kinds.expand(stated, in_group).objects, on_its_own=desired.objects)

    return list(map(suited, resources))
