"""What a Ready resource adds to its message: it is on the broker as declared, but does less than its spec suggests."""

from collections.abc import Iterator
from itertools import islice

from warren.topology.claims.desired_state import DesiredState
from warren.topology.kinds.policy import DesiredPolicy
from warren.topology.model.desired import DesiredResource
from warren.topology.policies import streams

# What RabbitMQ gives a quorum queue by default, and the fewest that outlive the loss of a node.
_USUAL_MEMBERS = 3


def _too_few_members(state: DesiredState, desired: DesiredResource) -> Iterator[str]:
    """A quorum queue that was declared while its cluster formed does not grow onto the nodes that joined later."""
    for wanted in desired.objects:
        if found := state.snapshot.entities.get(wanted.key):
            chosen = found.arguments.get("x-quorum-initial-group-size")
            usual = min(state.broker.nodes, _USUAL_MEMBERS, chosen if isinstance(chosen, int) else _USUAL_MEMBERS)
            if 0 < found.members < usual:
                yield (
                    f"The {found.key} has a member on only {found.members} of {state.broker.nodes} nodes, so it "
                    "stops when one of those does. Add members with `rabbitmq-queues grow`."
                )


def _fixed_at_creation(state: DesiredState, desired: DesiredResource) -> Iterator[str]:
    stated = getattr(desired.resource.spec, "extra_policy", None) or {}
    for key in (each.key for each in desired.objects if each.type == "stream"):
        wanted, found = state.entities.get(key), state.snapshot.entities.get(key)
        if wanted and found and (idle := list(streams.without_effect(stated, wanted.definition, found.arguments))):
            yield f"On {key}, {'. '.join(idle)}. To change that, make a stream under a new name."


def _governs_nothing(state: DesiredState, desired: DesiredResource) -> Iterator[str]:
    if isinstance(wanted := desired.objects[0], DesiredPolicy):
        counts = wanted.status(state.snapshot)
        if counts["outranked"] and not counts["governs"]:
            remedy = "Raise its priority"
            if not wanted.operator:
                remedy = "For a Queue or an Exchange, put its keys into that resource. Otherwise raise its priority"
            yield f"It governs nothing: another policy outranks it on all that it matches. {remedy}."


def notes_on(state: DesiredState, desired: DesiredResource) -> list[str]:
    """At most one of each sort, however many objects the resource has."""
    sorts = (_too_few_members, _fixed_at_creation, _governs_nothing)
    return [note for sort in sorts for note in islice(sort(state, desired), 1)]
