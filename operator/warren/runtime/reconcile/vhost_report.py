"""What one pass over a vhost tells its resources: before it writes, and at its end."""

from warren.api.conditions import Event, Reason, Verdict
from warren.api.resource import Ref
from warren.runtime import metrics
from warren.runtime.reconcile.finalizers import Finalizers
from warren.runtime.reporter import Reporter, in_parallel
from warren.topology import drift
from warren.topology.planner import Plan
from warren.topology.verdicts import judge
from warren.topology.wants import Want


class VhostReport:
    def __init__(self, reporter: Reporter, finalizers: Finalizers, broker: Ref) -> None:
        self._reporter = reporter
        self._finalizers = finalizers
        self._broker = broker
        self._losses: dict[Ref, tuple[Want, list[drift.Loss]]] = {}

    async def losses(self, plan: Plan) -> None:
        """What was seen to be lost is not Ready while it is being repaired."""
        self._losses = {w.resource.ref: (w, lost) for w in plan.goal.active if (lost := drift.losses(plan, w))}
        await in_parallel(
            self._reporter.report(
                want.resource, Verdict(Reason.WAITING, f"Warren is repairing {drift.describe(lost)}.")
            )
            for want, lost in self._losses.values()
            if drift.was_ready(want)
        )

    async def verdicts(self, plan: Plan) -> None:
        def news_first(want: Want) -> bool:
            return want.resource.status.get("observedGeneration") == want.resource.generation

        wants = sorted(plan.goal.claims.wants, key=news_first)
        await in_parallel(self._tell(plan, want) for want in wants)

    async def farewells(self, plan: Plan) -> None:
        await in_parallel(
            self._finalizers.release(want.resource, farewell.event)
            for want in plan.goal.claims.leaving
            if (farewell := plan.farewells.get(want.resource.ref)) and farewell.event and not plan.steps
        )

    async def _tell(self, plan: Plan, want: Want) -> None:
        outcome = judge(plan, want)
        events = list(outcome.events)
        if want.resource.ref in self._losses:
            earlier, lost = self._losses[want.resource.ref]
            remaining = drift.losses(plan, earlier)
            if repaired := [loss for loss in lost if loss not in remaining]:
                events.append(Event("Repaired", f"Restored {drift.describe(repaired)}.", warning=True))
            for loss in repaired:
                metrics.drift_repaired(self._broker, loss.kind)
        for event in events:
            await self._reporter.event(want.resource, event)
        await self._reporter.report(want.resource, outcome.verdict, outcome.fields)
