"""A pass against a copy of the snapshot: what the operator would write, and how it would end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from warren.api.names import is_wait_queue
from warren.api.resource import Ref
from warren.api.risks import ACCEPT_RISK, Risk, unaccepted
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import Claims
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Snapshot
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Step
from warren.topology.plan.converge import Secrets, converge
from warren.topology.plan.planner import Plan
from warren.topology.policies.discards import new_discards
from warren.topology.report.last_queues import left_without_a_queue
from warren.topology.report.review import Review
from warren.topology.report.status import Outcome, held_risks, outcome_of
from warren.topology.safety import overlay


@dataclass(frozen=True)
class Simulation:
    steps: tuple[Step, ...]
    outcomes: dict[Ref, Outcome]
    warnings: tuple[str, ...]
    after: Snapshot
    risks: dict[Ref, tuple[Risk, ...]]
    """The findings that it would leave, apart from those that are accepted."""


class _SimulatedBroker:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    async def prepare(self, plan: Plan) -> Plan:
        return plan

    async def apply(self, plan: Plan, steps: Sequence[Step]) -> Plan:
        for step in steps:
            self.steps.append(step)
            plan.progress.succeed(step)
        return plan.again(overlay.after(plan.snapshot, steps))


def _risks(plan: Plan) -> dict[Ref, tuple[Risk, ...]]:
    review = Review()
    review.update(plan.state)
    return {
        each.resource.ref: unaccepted(
            (*(review.risks(each, 0) or ()), *held_risks(plan, each)), each.resource.annotations.get(ACCEPT_RISK, "")
        )
        for each in plan.state.claims.staying
    }


async def simulate(claims: Claims, snapshot: Snapshot, secrets: Secrets | None = None) -> Simulation:
    """Assumes that RabbitMQ accepts every step, and skips the waits that end by themselves."""
    drained = (key for key in snapshot.entities if is_wait_queue(key.name) and snapshot.messages.get(key.name) == 0)
    progress = Progress(
        deferred_for=dict.fromkeys((*snapshot.entities, *snapshot.bindings, *snapshot.objects), math.inf),
        idle_for=dict.fromkeys(drained, math.inf),
    )
    broker = _SimulatedBroker()
    plan = await converge(Plan(DesiredState(claims, snapshot), progress), broker, secrets)
    outcomes = {desired.resource.ref: outcome_of(plan, desired) for desired in plan.state.claims.staying}
    hiding = (event.message for outcome in outcomes.values() for event in outcome.events)
    recorded = [binding for each in (*claims.staying, *claims.leaving) for binding in each.record.bindings]
    unrouted = left_without_a_queue(recorded, Flow(snapshot, claims.broker.version), plan.flow)
    warnings = (*new_discards(snapshot, plan.snapshot, claims.broker.version), *unrouted, *hiding)
    return Simulation(tuple(broker.steps), outcomes, warnings, plan.snapshot, _risks(plan))
