"""A pass against a copy of the snapshot: what the operator would write, and how it would end."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from warren.api.conditions import Reason, Verdict
from warren.api.names import is_wait_queue
from warren.api.resource import Ref, Resource
from warren.api.risks import ACCEPT_RISK, Risk, unaccepted
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import Claims
from warren.topology.kinds.links import UPSTREAM
from warren.topology.model.objects import Snapshot, Subject
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Declare, Step
from warren.topology.plan.converge import Secrets, converge
from warren.topology.plan.planner import Plan
from warren.topology.policies.discards import new_discards
from warren.topology.report.last_queues import left_without_a_queue
from warren.topology.report.review import Review
from warren.topology.report.status import Outcome, held_risks, outcome_of
from warren.topology.safety import overlay


class Caution(NamedTuple):
    about: Ref | None
    text: str


@dataclass(frozen=True)
class Simulation:
    steps: tuple[Step, ...]
    outcomes: dict[Ref, Outcome]
    warnings: tuple[Caution, ...]
    before: Snapshot
    after: Snapshot
    risks: dict[Ref, tuple[Risk, ...]]
    """The findings that it would leave, apart from those that are accepted."""
    resources: Mapping[Subject, Ref]
    """The resource on whose behalf each object and binding is written."""
    existing: Set[Ref]
    """The resources whose own object is on the broker beforehand."""


class _SimulatedBroker:
    def __init__(self, max_queues: int | None) -> None:
        self.steps: list[Step] = []
        self._max_queues = math.inf if max_queues is None or max_queues < 0 else max_queues

    async def prepare(self, plan: Plan) -> Plan:
        return plan

    async def apply(self, plan: Plan, steps: Sequence[Step]) -> Plan:
        queues, made = sum(key.kind == "queue" for key in plan.snapshot.entities), []
        for step in steps:
            is_queue = isinstance(step, Declare) and step.entity.key.kind == "queue"
            if is_queue and queues >= self._max_queues:
                plan.progress.fail(step, self._over_limit(step))
                continue
            queues += is_queue
            made.append(step)
            plan.progress.succeed(step)
        self.steps += made
        after = overlay.after(plan.snapshot, made)
        # RabbitMQ would start links for what is now federated.
        links = {key: replace(link, serving=None) for key, link in after.objects.items() if key.kind == UPSTREAM}
        return plan.again(replace(after, objects={**after.objects, **links}))

    def _over_limit(self, step: Step) -> Verdict:
        return Verdict(
            Reason.REJECTED,
            f"RabbitMQ would refuse to {step}, because the vhost's maxQueues is {self._max_queues}. Dead-letter queues "
            "and wait queues count too. Raise that limit, or declare fewer queues.",
        )


def _risks(plan: Plan, workers: Iterable[Resource[Any]]) -> dict[Ref, tuple[Risk, ...]]:
    review = Review()
    review.update(plan.state, workers)
    return {
        each.resource.ref: unaccepted(
            (*(review.risks(each, 0) or ()), *held_risks(plan, each)), each.resource.annotations.get(ACCEPT_RISK, "")
        )
        for each in plan.state.claims.staying
    }


def _resources(state: DesiredState) -> dict[Subject, Ref]:
    """An object that several queues need goes to the oldest, and one that a resource declares to that."""
    acting = (*state.active, *state.claims.leaving)
    needed = ((d, (*d.subjects, *d.retry_bindings, *filter(None, [d.fallback_binding]))) for d in reversed(acting))
    found = {subject: desired.resource.ref for desired, subjects in needed for subject in subjects}
    return found | {key: holder.ref for key, holder in state.claims.holders.items()}


async def simulate(
    claims: Claims,
    snapshot: Snapshot,
    secrets: Secrets | None = None,
    workers: Iterable[Resource[Any]] = (),
    max_queues: int | None = None,
) -> Simulation:
    """Assumes that RabbitMQ accepts every step within `max_queues`, and skips the waits that end by themselves."""
    drained = (key for key in snapshot.entities if is_wait_queue(key.name) and snapshot.messages.get(key.name) == 0)
    declared = (each.key for desired in (*claims.staying, *claims.leaving) for each in desired.objects)
    progress = Progress(
        deferred_for=dict.fromkeys((*snapshot.entities, *snapshot.bindings, *snapshot.objects, *declared), math.inf),
        idle_for=dict.fromkeys(drained, math.inf),
    )
    broker, version = _SimulatedBroker(max_queues), claims.broker.version
    before = DesiredState(claims, snapshot)
    plan = await converge(Plan(before, progress), broker, secrets)
    staying, resources = plan.state.claims.staying, _resources(plan.state)
    outcomes = {desired.resource.ref: outcome_of(plan, desired) for desired in staying}
    recorded = [binding for each in (*staying, *claims.leaving) for binding in each.record.bindings]
    losses: tuple[tuple[Subject, str], ...] = (
        *new_discards(snapshot, plan.snapshot, version),
        *left_without_a_queue(recorded, before.flow, plan.state.flow),
    )
    warnings = (
        *(Caution(resources.get(subject), text) for subject, text in losses),
        *(
            Caution(ref, event.message)
            for ref, outcome in outcomes.items()
            for event in outcome.events
            if event.warning
        ),
    )
    existing = {each.resource.ref for each in staying if each.objects and snapshot.has(each.objects[0].key)}
    risks = _risks(plan, workers)
    return Simulation(tuple(broker.steps), outcomes, warnings, snapshot, plan.snapshot, risks, resources, existing)
