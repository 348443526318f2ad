"""The Queues that get no default delivery limit, because of what other resources in their vhost do with them.

A limit is there to take a message that always fails away from its consumers. Where a message is returned for another
reason, a limit would count that against it. The operator, `plan` and `validate` all ask here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from warren.api.names import DEAD_LETTER_SUFFIX
from warren.api.queue import QueueSpec
from warren.api.shovel import ShovelSpec
from warren.topology import kinds
from warren.topology.kinds.shovel import local_key
from warren.topology.model.desired import BrokerFacts, DesiredResource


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


def lift_default_limits(
    resources: Sequence[DesiredResource], broker: BrokerFacts, others: Sequence[DesiredResource] = ()
) -> list[DesiredResource]:
    """The resources of one vhost, each with the limit that suits it among the rest and among the `others` there."""
    vhost = [*resources, *others]
    unlimited = {*_dead_letter_queues(vhost), *_shovel_sources(vhost)}

    def suited(desired: DesiredResource) -> DesiredResource:
        resource = desired.resource
        lifted = resource.object_name in unlimited and _leaves_limit_open(resource.spec)
        if lifted == desired.limit_lifted or resource.spec is None:
            return desired
        if lifted:
            resource = replace(resource, spec=resource.spec.model_copy(update={"delivery_limit": -1}))
        return replace(desired, objects=kinds.expand(resource, broker).objects, limit_lifted=lifted)

    return list(map(suited, resources))
