"""The loop that brings a broker to the desired state: plan, write, read back, and plan again until nothing is left.

The operator runs it against RabbitMQ, and `warren plan` against a simulation, so the two cannot disagree.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Protocol

from warren.api.conditions import Reason, Verdict
from warren.topology.model.desired import DesiredObject, DesiredResource
from warren.topology.model.objects import Snapshot
from warren.topology.model.steps import Step, Unbind, summary
from warren.topology.plan.planner import Plan, rerouted_by

# On a cluster a write may take a moment to show on another node, so a step gets a second try.
TRIES_PER_STEP = 2


class Secrets(Protocol):
    async def load(
        self, desired: DesiredResource, wanted: DesiredObject, snapshot: Snapshot, in_effect: Mapping[str, str] | None
    ) -> Mapping[str, str] | Verdict:
        """The values that the object needs from Secrets, or why it cannot have them.

        In a follow-up, `in_effect` are the earlier values of this pass, which the broker has been seen to hold.
        """


class Broker(Protocol):
    async def prepare(self, plan: Plan) -> Plan | None:
        """Do what must come before the plan's steps. Return the plan to carry out, or None to stop here."""

    async def apply(self, plan: Plan, steps: Sequence[Step]) -> Plan:
        """Run the steps, note each result in the plan's progress, and plan again on what is read back."""


async def _with_secrets(plan: Plan, secrets: Secrets | None) -> Plan:
    """Oldest first, and only for objects that can be written now: loading may create a User's Secret."""
    progress, loaded = plan.progress, False
    for desired in plan.state.active:
        for wanted in desired.objects:
            if secrets is None or wanted.secret_refs is None or not plan.has_needs_of(wanted):
                continue
            if wanted.key not in progress.secrets and wanted.key not in progress.failed:
                loaded = True
                await _load(plan, desired, wanted, secrets, None)
            values = None if wanted.key in progress.failed else progress.secrets[wanted.key]
            if values and wanted.needs_follow_up(values) and not plan.pending_writes(wanted):
                loaded = True
                await _load(plan, desired, wanted, secrets, values)
    for desired in plan.state.claims.successors:
        if secrets and desired.resource.ref not in progress.successors:
            await _load_for_successor(plan, desired, secrets)
    return Plan(plan.state, progress) if loaded else plan


async def _load(
    plan: Plan, desired: DesiredResource, wanted: DesiredObject, secrets: Secrets, in_effect: Mapping[str, str] | None
) -> None:
    values = await secrets.load(desired, wanted, plan.snapshot, in_effect)
    if isinstance(values, Verdict):
        plan.progress.failed[wanted.key] = values
    elif fault := wanted.secret_fault(values):
        plan.progress.failed[wanted.key] = fault
    else:
        plan.progress.secrets[wanted.key] = values


async def _load_for_successor(plan: Plan, desired: DesiredResource, secrets: Secrets) -> None:
    """A renamed User gets its Secret before the old one goes, so that its pods can start."""
    for wanted in (each for each in desired.objects if each.secret_refs is not None):
        if not any(wanted.writes(plan.snapshot, plan.progress.secrets.get(wanted.key, {}))):
            values = await secrets.load(desired, wanted, plan.snapshot, None)
            in_effect = not isinstance(values, Verdict) and not any(wanted.writes(plan.snapshot, values))
            plan.progress.successors[desired.resource.ref] = in_effect


def _had_no_effect(step: Step) -> Verdict:
    remedy = "Check for another writer."
    if isinstance(step, Unbind) and step.properties_key.partition("~")[0] == "undefined":
        remedy = (
            "A definitions file made this binding with no routing_key, and RabbitMQ removes such a binding only with "
            "its queue or its exchange. Declare it again, or replace one of those."
        )
    return Verdict(Reason.REJECTED, f"RabbitMQ agreed to {summary(step)}, but does not show it. {remedy}")


async def converge(plan: Plan, broker: Broker, secrets: Secrets | None) -> Plan:
    """Returns the last plan, from which each resource's status follows."""
    tries: Counter[str] = Counter()
    while (plan := await _with_secrets(plan, secrets)).steps and (prepared := await broker.prepare(plan)):
        if (plan := await _with_secrets(prepared, secrets)) is not prepared:
            continue  # Preparing brought in an object whose Secret had not been read.
        progress = plan.progress
        for step in plan.steps:
            tries[str(step)] += 1
            if tries[str(step)] > TRIES_PER_STEP:
                if not step.subjects:
                    return plan
                progress.fail(step, _had_no_effect(step))
        steps = [step for step in plan.steps if progress.allows(step)]
        for step in steps:
            progress.begin(step, plan.snapshot)
        progress.rerouted.update(rerouted_by(plan, steps))
        plan = await broker.apply(plan, steps)
    return plan
