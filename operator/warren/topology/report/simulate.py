"""A pass against a copy of the snapshot: what the operator would write, and how it would end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from warren.api.names import is_wait_queue
from warren.api.resource import Ref
from warren.api.risks import ACCEPT_RISK, Risk, unaccepted
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import Claims
from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Entity, Snapshot
from warren.topology.model.progress import Progress
from warren.topology.model.steps import (
    Bind,
    Declare,
    Delete,
    DeleteIfIdle,
    DeletePolicy,
    PutPolicy,
    Step,
    Unbind,
    Write,
)
from warren.topology.plan.converge import Secrets, converge
from warren.topology.plan.planner import Plan
from warren.topology.policies.discards import new_discards
from warren.topology.policies.effective import Effects
from warren.topology.policies.shared import SharedPolicies
from warren.topology.report.review import Review
from warren.topology.report.status import Outcome, outcome_of


@dataclass(frozen=True)
class Simulation:
    steps: tuple[Step, ...]
    outcomes: dict[Ref, Outcome]
    warnings: tuple[str, ...]
    after: Snapshot
    risks: dict[Ref, tuple[Risk, ...]]
    """The findings that it would leave, apart from those that are accepted."""


def _with_policies_attached(snapshot: Snapshot) -> Snapshot:
    shared_policies, effects = SharedPolicies(snapshot, ""), Effects(snapshot)

    def attach(entity: Entity) -> Entity:
        listed = [s.policy for s in shared_policies.of(entity.key) if s.policy.apply_to == entity.apply_to]
        candidates = [*listed, *filter(None, [effects.foreign(entity)])]
        return replace(entity, policy=max(candidates, key=lambda p: p.priority).name if candidates else None)

    return replace(snapshot, entities={key: attach(entity) for key, entity in snapshot.entities.items()})


def after(snapshot: Snapshot, steps: Sequence[Step]) -> Snapshot:
    """The snapshot once RabbitMQ has taken these steps."""
    for step in steps:
        if isinstance(step, Write) and step.key.kind in (POLICY, OPERATOR_POLICY):
            detached = {key: replace(entity, policy=None) for key, entity in snapshot.entities.items()}
            snapshot = replace(snapshot.with_policy(step.key, step.result), entities=detached)
    entities, bindings = dict(snapshot.entities), dict(snapshot.bindings)
    policies, objects = dict(snapshot.policies), dict(snapshot.objects)
    for step in steps:
        match step:
            case Declare(entity):
                entities[entity.key] = entity
            case Delete() | DeleteIfIdle():
                entities = {key: entity for key, entity in entities.items() if key not in step.subjects}
                bindings = {b: key for b, key in bindings.items() if all(end in entities for end in b.ends)}
            case Bind(binding):
                bindings[binding] = ""
            case Unbind(binding):
                bindings.pop(binding, None)
            case PutPolicy(policy):
                policies[policy.name] = policy
            case DeletePolicy(name):
                del policies[name]
            case Write(key) if key.kind in (POLICY, OPERATOR_POLICY):
                pass
            case Write(key, result=None):
                del objects[key]
            case Write(key, result=result):
                objects[key] = result
    changed = replace(snapshot, entities=entities, bindings=bindings, policies=policies, objects=objects)
    return _with_policies_attached(changed)


class _SimulatedBroker:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    async def prepare(self, plan: Plan) -> Plan:
        return plan

    async def apply(self, plan: Plan, steps: Sequence[Step]) -> Plan:
        for step in steps:
            self.steps.append(step)
            plan.progress.succeed(step)
        return plan.again(after(plan.snapshot, steps))


def _risks(plan: Plan) -> dict[Ref, tuple[Risk, ...]]:
    review = Review()
    review.update(plan.state)
    return {
        each.resource.ref: unaccepted(review.risks(each, 0) or (), each.resource.annotations.get(ACCEPT_RISK, ""))
        for each in plan.state.claims.staying
    }


async def simulate(claims: Claims, snapshot: Snapshot, secrets: Secrets | None = None) -> Simulation:
    """Assumes that RabbitMQ accepts every step, and skips the waits that end by themselves."""
    drained = (key for key in snapshot.entities if is_wait_queue(key.name) and snapshot.messages.get(key.name) == 0)
    progress = Progress(
        deferred_for=dict.fromkeys(snapshot.entities, math.inf), idle_for=dict.fromkeys(drained, math.inf)
    )
    broker = _SimulatedBroker()
    plan = await converge(Plan(DesiredState(claims, snapshot), progress), broker, secrets)
    outcomes = {desired.resource.ref: outcome_of(plan, desired) for desired in claims.staying}
    hiding = (event.message for outcome in outcomes.values() for event in outcome.events)
    warnings = (*new_discards(snapshot, plan.snapshot, claims.broker.version), *hiding)
    return Simulation(tuple(broker.steps), outcomes, warnings, plan.snapshot, _risks(plan))
