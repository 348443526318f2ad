"""Whether the settings of a resource's queues and exchanges are in effect, and what stands in their way."""

from collections.abc import Iterator

from warren.api.conditions import Reason, Verdict
from warren.api.names import is_last_dead_letter_exchange
from warren.topology.claims.desired_state import DesiredState
from warren.topology.kinds.wait_queues import RetryObject
from warren.topology.model.desired import DesiredEntity, DesiredResource
from warren.topology.model.objects import Entity
from warren.topology.plan.planner import Plan
from warren.topology.policies.effective import describe, lost_keys, same
from warren.topology.policies.matching import Postponed


def _reaches_by_argument(plan: Plan, found: Entity, queue: str) -> bool:
    """A binding is the best evidence that there can be for a plugin's exchange."""
    route = plan.state.flow.dead_letter(found.key.name)
    return route is not None and (queue in route.queues or (bool(route.unknown) and queue in route.maybe))


def _overridden(plan: Plan, desired: DesiredResource, wanted: DesiredEntity, found: Entity) -> Verdict | None:
    state = plan.state
    policy = state.effects.policy(found)
    for key, expected in wanted.held_to.items():
        value, source = state.effects.value(found, key, policy.definition if policy else {})
        if same(key, value, expected):
            continue
        if is_last_dead_letter_exchange(expected) and _reaches_by_argument(plan, found, desired.fallback_queue or ""):
            continue
        if source == "policy":
            assert policy
            source = f"policy {policy.name!r} (priority {policy.priority}, Warren's is {state.broker.priority})"
            remedy = "Narrow that policy, lower its priority, or raise the Broker's policyPriority"
        elif source.startswith("argument"):
            remedy = "An argument cannot change: state it in arguments or match it in the spec, or use a new name"
        else:
            remedy = "Match it in the spec, or have the broker's administrator change that policy"
        if isinstance(wanted, RetryObject):
            remedy = "Have that policy leave out warren.wait.*"
        elif wanted.implied:
            remedy += "; or declare this queue as a Queue of its own"
        asked = describe(key, expected).rpartition(" is ")[2]
        message = f"On {found.key}, {describe(key, value)}, not {asked}, because of {source}. {remedy}."
        return Verdict(Reason.OVERRIDDEN, message)
    return None


def policy_faults(plan: Plan, desired: DesiredResource) -> Iterator[Verdict]:
    state = plan.state
    for wanted in state.managed_entities(desired):
        key, settings, found = wanted.key, state.settings(wanted), state.snapshot.entities.get(wanted.key)
        if found is None:
            continue
        if key in state.snapshot.unstarted:
            yield Verdict(
                Reason.WAITING,
                f"RabbitMQ has not started the {key}, so it takes no message. If it has never run, its declare was "
                "cut short: delete it on the broker, and Warren makes it again. Otherwise check RabbitMQ's log.",
            )
        elif not found.running:
            yield Verdict(Reason.WAITING, f"The {key} is not running. Check the RabbitMQ nodes that host it.")
        elif key in plan.transitions.deferred:
            yield plan.transitions.deferred[key]
        elif {(s.broker_id, s.settings) for s in state.shared_policies.of(key)} != (
            {(state.broker.id, settings)} if settings else set()
        ):
            yield Verdict(Reason.WAITING, f"The policy of {key} is not in place yet.")
        elif plan.missed_its_policy(key):
            yield Verdict(
                Reason.REJECTED,
                f"RabbitMQ has stored the policy of {key} but does not apply it. "
                f"Check extraPolicy for keys that a {found.type} {key.kind} lacks.",
            )
        elif verdict := _overridden(plan, desired, wanted, found):
            yield verdict
        elif wanted.definition and (match := state.effects.in_doubt(found, operator=True)):
            yield Verdict(
                Reason.WAITING if isinstance(match.doubt, Postponed) else Reason.UNSUPPORTED,
                f"Warren cannot tell whether operator policy {match.policy.name!r} overrides the settings of {key}: "
                f"its pattern {match.doubt}. Have the broker's administrator simplify it.",
            )


def hidden_policy(state: DesiredState, desired: DesiredResource) -> tuple[str | None, str]:
    """The name of somebody else's policy that Warren's hides or ties with, and a sentence about it."""
    for wanted in state.managed_entities(desired):
        if (hidden := state.hides(wanted)) and state.shared_policies.ours(wanted.key):
            other, lost = hidden
            tie = other.priority == state.broker.priority
            relation = "has the same priority as, so that either may win over," if tie else "hides"
            return other.name, (
                f"Warren's policy on {wanted.key} {relation} policy {other.name!r}, and with it "
                f"{', '.join(lost)}. Put the keys that it should keep into the spec."
            )
    return None, next(_doubts(state, desired), "")


def _doubts(state: DesiredState, desired: DesiredResource) -> Iterator[str]:
    for wanted in state.managed_entities(desired):
        match = state.effects.in_doubt(wanted.entity, operator=False) if wanted.definition else None
        # RabbitMQ itself shows whether a policy of higher priority matches.
        below = match and match.policy.priority <= state.broker.priority
        if match and below and lost_keys(match.policy, wanted.definition, wanted.key.kind):
            yield (
                f"Warren cannot tell whether its policy on {wanted.key} hides policy {match.policy.name!r}, "
                f"whose pattern {match.doubt}."
            )
