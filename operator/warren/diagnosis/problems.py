"""What the resources say is wrong with them, and which problems are only the consequence of another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from warren.api.conditions import Reason, ready_condition, recorded_risks, timestamp
from warren.api.kinds import BROKER, WORKER
from warren.api.resource import Ref, Resource
from warren.api.risks import AT_RISK, RiskReason
from warren.diagnosis.report import FAILING, CauseReason, Problem, State
from warren.topology.model.parking import REPLACING

_UNAVAILABLE = {Reason.BROKER_UNAVAILABLE, Reason.DEPTH_UNKNOWN}
_BROKER_DOWN = set(Reason)
_QUEUE_UNUSABLE = {*Reason, CauseReason.QUEUE_DOWN, State.MISSING}
# A reason, and the reasons that explain it when the same resource has them.
_BY_ITSELF: Mapping[str, Collection[str]] = {
    Reason.WAITING: {CauseReason.QUEUE_DOWN},
    RiskReason.ENDLESS_REDELIVERY: FAILING,
    RiskReason.OVER_LENGTH_LIMIT: {CauseReason.QUEUE_FULL},
    CauseReason.PODS_NOT_STARTING: set(Reason) - {Reason.ROLLOUT_FAILED},
    Reason.ROLLOUT_FAILED: {CauseReason.PODS_NOT_STARTING},
}
# The same, when its Broker or, for a Worker, one of its Queues has them.
_BY_ITS_BROKER: Mapping[str, Collection[str]] = {
    **dict.fromkeys(_UNAVAILABLE, _BROKER_DOWN),
    Reason.LINK_DOWN: {CauseReason.BROKER_ALARM},
    CauseReason.CONSUMER_HUNG: {CauseReason.BROKER_ALARM},
}
_BY_ITS_QUEUE: Mapping[str, Collection[str]] = dict.fromkeys((*_UNAVAILABLE, Reason.WAITING), _QUEUE_UNUSABLE)


def problem_of(resource: Resource[Any]) -> Problem | None:
    """Why it is not as it should be. A Worker that somebody paused is as it should be."""
    ready = ready_condition(resource.status)
    if resource.deleted_at is not None:
        message = "It is being deleted. If that takes over 90 s, check its Broker and its finalizers."
        return Problem(*resource.ref, State.DELETING, message, timestamp(resource.deleted_at))
    if replaced := resource.annotations.get(REPLACING):
        namespace, _, name = replaced.partition("/")
        remedy = f"If that command is not running, finish its work: warren replace {name} -n {namespace}"
        return Problem(*resource.ref, State.REPLACING, f"warren replace has begun on Queue {name}. {remedy}")
    if ready is None or resource.status.get("observedGeneration") != resource.generation:
        message = "The operator has not seen this version yet. If that lasts, check it."
        return Problem(*resource.ref, State.PENDING, message)
    if ready["status"] == "True":
        stalled = _condition(resource, "Stalled")  # A Worker whose rollout has failed still scales.
        return _of_condition(resource, stalled) if stalled else None
    is_paused_worker = resource.ref.kind == WORKER.name and ready["reason"] == Reason.PAUSED
    return None if is_paused_worker else _of_condition(resource, ready)


def _condition(resource: Resource[Any], name: str) -> Mapping[str, Any] | None:
    conditions = resource.status.get("conditions") or ()
    return next((each for each in conditions if (each["type"], each["status"]) == (name, "True")), None)


def _of_condition(resource: Resource[Any], condition: Mapping[str, Any]) -> Problem:
    return Problem(*resource.ref, condition["reason"], condition["message"], condition.get("lastTransitionTime"))


def risks_of(resource: Resource[Any]) -> Iterator[Problem]:
    if condition := _condition(resource, AT_RISK):
        for risk in recorded_risks(resource.status):
            yield Problem(*resource.ref, *risk, condition.get("lastTransitionTime"))


def in_order(problems: Iterable[Problem], needs: Mapping[Ref, Collection[Ref]]) -> tuple[Problem, ...]:
    """Marks those that follow from another, and puts them last. `needs` has each resource's Brokers and Queues."""
    problems = list(problems)
    reasons: defaultdict[Ref, set[str]] = defaultdict(set)
    for problem in problems:
        reasons[problem.ref].add(problem.reason)

    def marked(problem: Problem) -> Problem:
        suspects = [(ref, _BY_ITS_BROKER if ref.kind == BROKER.name else _BY_ITS_QUEUE) for ref in needs[problem.ref]]
        for ref, table in (*sorted(suspects), (problem.ref, _BY_ITSELF)):
            if not problem.follows_from and not reasons[ref].isdisjoint(table.get(problem.reason, ())):
                return replace(problem, follows_from=str(ref))
        return problem

    def rank(problem: Problem) -> tuple[object, ...]:
        stops_messages = isinstance(problem.reason, CauseReason)
        return (bool(problem.follows_from), problem.kind != BROKER.name, not stops_messages, problem.ref)

    return tuple(sorted(map(marked, problems), key=rank))
