"""What one pass tells its resources: before it writes, and at its end."""

from warren import clock
from warren.api.conditions import Event, EventReason, Reason, Verdict
from warren.api.resource import Ref
from warren.runtime import metrics
from warren.runtime.controllers.topology.finalizers import Finalizers
from warren.runtime.status_writer import StatusWriter, in_parallel
from warren.topology.model.desired import DesiredResource
from warren.topology.plan.planner import Plan
from warren.topology.report import drift
from warren.topology.report.review import Review
from warren.topology.report.status import held_risks, outcome_of


class Report:
    def __init__(self, status_writer: StatusWriter, finalizers: Finalizers, broker: Ref) -> None:
        self._status_writer = status_writer
        self._finalizers = finalizers
        self._broker = broker
        self._losses: dict[Ref, tuple[DesiredResource, list[drift.Loss]]] = {}

    async def losses(self, plan: Plan) -> None:
        """What was seen to be lost is not Ready while it is being repaired."""
        self._losses = {d.resource.ref: (d, lost) for d in plan.state.active if (lost := drift.losses(plan, d))}
        await in_parallel(
            self._status_writer.report(
                d.resource, Verdict(Reason.WAITING, f"Warren is repairing {drift.describe(lost)}.")
            )
            for d, lost in self._losses.values()
            if drift.was_ready(d)
        )

    async def statuses(self, plan: Plan, review: Review, unfinished: bool) -> None:
        """Resources that were just edited come first: somebody is waiting for those."""

        def is_unchanged(desired: DesiredResource) -> bool:
            return desired.resource.status.get("observedGeneration") == desired.resource.generation

        await in_parallel(
            self._status(plan, review, each, unfinished) for each in sorted(plan.state.claims.staying, key=is_unchanged)
        )

    async def deletions(self, plan: Plan) -> None:
        await in_parallel(
            self._finalizers.release(desired.resource, deletion.event)
            for desired in plan.state.claims.leaving
            if (deletion := plan.deletions.get(desired.resource.ref)) and deletion.event
            if not plan.steps or deletion.event.reason == EventReason.DELETED
        )

    async def _status(self, plan: Plan, review: Review, desired: DesiredResource, unfinished: bool) -> None:
        outcome, resource = outcome_of(plan, desired), desired.resource
        is_new = resource.status.get("observedGeneration") != resource.generation
        if unfinished and is_new and outcome.verdict.reason is Reason.WAITING and not plan.progress.created:
            return  # Its turn comes with the next pass, and its status claims nothing about this generation.
        for event in (*outcome.events, *self._repairs(plan, review, desired.resource.ref)):
            await self._status_writer.event(desired.resource, event)
        risks = review.risks(desired, clock.monotonic())
        risks = None if risks is None else [*risks, *held_risks(plan, desired)]
        await self._status_writer.report(desired.resource, outcome.verdict, outcome.fields, risks)

    def _repairs(self, plan: Plan, review: Review, ref: Ref) -> list[Event]:
        if ref not in self._losses:
            return []
        desired, lost = self._losses[ref]
        remaining = set(drift.losses(plan, desired))
        repaired = [loss for loss in lost if loss not in remaining]
        for loss in repaired:
            metrics.drift_repaired(self._broker, loss.kind)
        writes = "; ".join(str(write) for each in desired.objects for write in plan.progress.written.get(each.key, ()))
        message = f"Restored {drift.describe(repaired)}." + (f" Warren had to {writes}." if writes else "")
        message += drift.likely_cause(review.flow, repaired)
        return [Event(EventReason.REPAIRED, message, warning=True)] if repaired else []
