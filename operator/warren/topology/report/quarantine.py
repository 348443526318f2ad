"""Finding the resources on which the engine fails, so that the others in their vhost can go on without them."""

from collections.abc import Iterator, Sequence
from typing import Any

from warren.api.resource import Resource
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import resolve_claims
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.objects import Snapshot
from warren.topology.model.progress import Progress
from warren.topology.plan.planner import Plan
from warren.topology.report.review import Review
from warren.topology.report.status import outcome_of


def _error_in(resources: Sequence[Resource[Any]], broker: BrokerFacts, snapshot: Snapshot) -> Exception | None:
    try:
        plan, review = Plan(DesiredState(resolve_claims(resources, broker), snapshot), Progress()), Review()
        list(map(str, plan.steps))
        review.update(plan.state)
        for desired in plan.state.claims.staying:
            outcome_of(plan, desired)
            review.risks(desired, 0.0)
    except Exception as error:
        return error
    return None


def failing(
    resources: Sequence[Resource[Any]], broker: BrokerFacts, snapshot: Snapshot
) -> Iterator[tuple[Resource[Any], Exception] | None]:
    """Each resource that fails alone, found by halving. None follows each trial, for the caller to let others run."""
    groups = [] if _error_in([], broker, snapshot) else [resources]
    while groups:
        group = groups.pop()
        error = _error_in(group, broker, snapshot)
        if error and len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        yield (group[0], error) if error and len(group) == 1 else None
