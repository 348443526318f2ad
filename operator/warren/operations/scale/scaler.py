"""Scales one Worker: gathers an observation, runs the pure step, performs its actions and reports the result."""

import asyncio
import math
from dataclasses import dataclass, field, replace

from warren import clock
from warren.api.base import Json
from warren.api.conditions import Event, EventReason, Reason, Verdict, invalid, recorded_risks
from warren.api.resource import PAUSED, Ref, Resource
from warren.api.risks import Risk, RiskReason
from warren.api.worker import WorkerSpec, grace_period
from warren.kube.deployments import Deployment
from warren.kube.errors import LASTING_SECONDS, KubeError
from warren.kube.workloads import Scale, replicas_writer
from warren.operations.scale.conflicts import Conflicts, workload_of
from warren.operations.scale.context import Context, Reports
from warren.operations.scale.jobs import JobRunner
from warren.operations.scale.queues import Queues, Resolver
from warren.operations.scale.scale_down import check_queues, mark_busy_pods
from warren.operations.scale.targets import OwnDeployment, ScaleTarget, Target
from warren.scaling import events, status
from warren.scaling.causes import Cause
from warren.scaling.decision import SHORT_GAP, Decision
from warren.scaling.observation import Observation, Settings
from warren.scaling.risks import Subscriptions, left_behind
from warren.scaling.spec import settings_of
from warren.scaling.step import COUNTDOWN_SECONDS, IDLE_SECONDS, CheckQueues, SetReplicas, State, step

OVERWRITE_EVENT_GAP = 300.0
MARKS_MAX_AGE = 1.0
JOBS_ACTIVITY_SECONDS = 1.0
# A run takes time for each queue, and each queue causes runs. So a Worker with many leaves the processor to others.
MANY_QUEUES = 128
PAUSE_PER_QUEUE = 0.0005


def _until_schedules(seconds: float, spec: WorkerSpec) -> float:
    """Schedules begin and end on the minute."""
    return min(seconds, 60 - clock.wall() % 60) if spec.schedules else seconds


@dataclass(frozen=True)
class Shared:
    """What the scalers of all Workers have in common."""

    context: Context
    conflicts: Conflicts
    slots: asyncio.Semaphore
    watched: dict[Ref, Deployment] = field(default_factory=dict)
    """The latest watch event of each Worker's Deployment, until its scaler takes it."""


class Scaler:
    def __init__(self, shared: Shared, reporter: Reports) -> None:
        self._shared = shared
        self.reporter = reporter
        self.target: Target | None = None
        self.decision: Decision | None = None
        self._jobs: JobRunner | None = None
        self._resolver = Resolver(shared.context, reporter.worker.namespace)
        self._rate = status.ReportedRate(reporter.worker.status.get("ratePerReplica"))
        breaker = status.recorded_pause(reporter.worker.status, clock.wall(), clock.monotonic())
        self._state = State.starting(self._rate.value, status.recorded_peak(reporter.worker.status), breaker)
        self._last_scale: Json = {}
        self._conflicts_as_of = clock.monotonic()
        self._known_at = clock.monotonic()
        self._overwrite_reported_at = self._marked_at = -math.inf
        self._failing_since = math.inf
        self._busy_pods: int | None = None
        recorded = {risk.reason: risk for risk in recorded_risks(reporter.worker.status)}
        self._subscriptions = Subscriptions(recorded.get(RiskReason.AUTO_ACK))

    async def run(self, worker: Resource[WorkerSpec], workers: int) -> float:
        """Returns the seconds until the next run, unless something changes. `workers` counts all Workers."""
        started = clock.monotonic()
        try:
            delay = await self._run(worker, workers)
        except KubeError as error:
            self._failing_since = min(self._failing_since, started)
            if clock.monotonic() - self._failing_since >= LASTING_SECONDS:
                message = f"Warren cannot scale {workload_of(worker)}, since the API server keeps failing: {error}"
                self.reporter.status(Verdict(Reason.WAITING, message), self._last_scale)
            raise
        self._failing_since = math.inf
        return delay

    async def _run(self, worker: Resource[WorkerSpec], workers: int) -> float:
        self.reporter.worker, spec = worker, worker.spec
        if spec is None:
            return self._leave_alone(invalid(worker))
        if worker.paused:
            return self._leave_alone(Verdict(Reason.PAUSED, f"The annotation {PAUSED} is set. Remove it to go on."))
        settings = settings_of(spec, worker.annotations, clock.wall())
        if isinstance(settings, Verdict):
            return self._leave_alone(settings)
        queues = await self._resolver.resolve(spec)
        if refusal := next((problem for problem in queues.problems if problem.stalled), None):
            return self._leave_alone(refusal)
        if (count := len(queues.messages_per_replica)) > MANY_QUEUES:
            await asyncio.sleep(count * PAUSE_PER_QUEUE)
        if spec.job_template is not None:
            return _until_schedules(await self._run_jobs(worker, spec, settings, queues), spec)
        target, conflicts = self._target(worker, spec), self._shared.conflicts
        if conflict := await conflicts.find(worker, as_of=self._conflicts_as_of):
            return self._leave_alone(conflict)
        await target.sync(worker, spec, workers)
        if target.scale is None:
            assert target.problem is not None
            return min(self._leave_alone(target.problem), target.read_interval(workers))
        if target.overwritten:  # This is how a new autoscaler shows itself, and Warren must not fight it.
            self._conflicts_as_of = clock.monotonic()
            if conflict := await conflicts.find(worker, as_of=self._conflicts_as_of):
                return self._leave_alone(conflict)
            await self._report_overwrite(target)
        next_run_in = min(await self._scale(target, target.scale, settings, queues), target.read_interval(workers))
        return _until_schedules(next_run_in, spec)

    async def _scale(self, target: Target, scale: Scale, settings: Settings, queues: Queues) -> float:
        seen, (decision, next_step_in) = await self._decide(
            self._observe(settings, scale.replicas, queues, scale.template), target
        )
        if await target.scale_to(decision.replicas, self.reporter.worker.generation):
            self._report_scaling(str(target.workload), scale.replicas, decision)
        scale = target.scale or scale
        learned = self._state.measured.learned_rate if settings.target_wait else None
        self._rate = self._rate.after(learned, clock.monotonic())
        fields = {
            "replicas": scale.pods,
            "readyReplicas": scale.ready,
            "ratePerReplica": self._rate.value,
            "peakThroughput": decision.peak._asdict() if decision.peak and settings.target_wait else None,
            "templateDigest": target.template_digest,
        }
        self._report(seen, decision, str(target.workload), [target.problem, target.refused, *queues.problems], fields)
        return next_step_in

    async def _run_jobs(
        self, worker: Resource[WorkerSpec], spec: WorkerSpec, settings: Settings, queues: Queues
    ) -> float:
        self.target, self._jobs = None, self._jobs or JobRunner(self._shared.context.kube, self._state.measured.breaker)
        jobs, name = self._jobs, "the number of Jobs"

        def observe() -> Observation:
            # Each message needs a Job of its own, so the queues are always probed as often as for a Worker at zero.
            return self._observe(settings, 0, queues, jobs.template, jobs=bool(jobs.active or jobs.state.ended_at))

        decision, started = await jobs.run(worker, spec, observe)
        if started:
            self._report_scaling(name, len(jobs.active) - started, replace(decision, replicas=len(jobs.active)))
        elif decision.failure_share and self._last_scale.get("lastScale", {}).get("reason") != Cause.FAILING:
            self._last_scale = {
                "lastScale": status.last_scale(
                    len(jobs.active), replace(decision, replicas=0, cause=Cause.FAILING), clock.wall()
                )
            }
        fields = {
            "replicas": len(jobs.active),
            "readyReplicas": sum(job.ready for job in jobs.active),
            "ratePerReplica": None,
            "peakThroughput": None,
            "templateDigest": None,
        }
        self._report(observe(), decision, name, [jobs.problem, *queues.problems], fields)
        return COUNTDOWN_SECONDS if jobs.active or decision.backlog != 0 else IDLE_SECONDS

    def _leave_alone(self, verdict: Verdict) -> float:
        """Stop scaling. When it resumes, it starts from the count that it then finds."""
        self._shared.context.readings.unfollow(self.reporter.worker.ref)
        self._state, self.decision, self._known_at = self._learned(), None, math.inf
        if self.target:
            self.target.last_set = None
            if verdict is not self.target.problem:
                self.target.invalidate()
        self.reporter.status(
            verdict, dict.fromkeys(("desiredReplicas", "replicas", "readyReplicas")) | self._last_scale
        )
        return IDLE_SECONDS

    def _learned(self) -> State:
        return State.starting(self._rate.value, self._state.measured.peak, self._state.measured.breaker)

    def _target(self, worker: Resource[WorkerSpec], spec: WorkerSpec) -> Target:
        ref, kube, slots = spec.scale_target_ref, self._shared.context.kube, self._shared.slots
        if self.target is None or ref != (self.target.ref if isinstance(self.target, ScaleTarget) else None):
            if self.target or self._jobs:
                self._conflicts_as_of, self._rate, self._state = clock.monotonic(), status.ReportedRate(None), State()
            if ref:
                self.target = ScaleTarget(kube, ref, workload_of(worker), slots)
            else:
                self.target = OwnDeployment(kube, worker, workload_of(worker), slots, self._shared.watched)
            self.decision, self._jobs = None, None
        return self.target

    def _observe(
        self, settings: Settings, current: int, queues: Queues, template: str | None, *, jobs: bool = False
    ) -> Observation:
        """`jobs` says that Jobs run or have just ended, whose progress shows only in the queues' statistics."""
        readings, worker, shares = self._shared.context.readings, self.reporter.worker.ref, queues.messages_per_replica
        readings.follow(worker, shares, queues.probed, queues.searched, at_zero=current == 0)
        lags = readings.follow_streams(worker, queues.streams)
        samples, all_shares = readings.samples(shares) | lags, shares | dict.fromkeys(lags, queues.stream_share)
        seen = Observation(settings, current, samples, all_shares, unresolved=queues.unresolved, template=template)
        readings.follow_activity(worker, shares, JOBS_ACTIVITY_SECONDS if jobs else seen.activity_interval)
        return seen

    async def _decide(self, seen: Observation, target: Target) -> tuple[Observation, SetReplicas]:
        """Repeat the step, with the latest samples, until it has all that it asks for."""
        while True:
            self._state, action = step(self._state, seen, clock.monotonic())
            if isinstance(action, SetReplicas):
                return seen, action
            if isinstance(action, CheckQueues):
                due = {queue: seen.samples[queue] for queue in action.queues}
                seen = replace(seen, checks=await check_queues(self._shared.context, due, self.reporter.event_once))
            else:
                seen = replace(seen, pods_marked=True, busy_pods=await self._mark_busy_pods(seen, target))
            fresh = self._shared.context.readings.samples(queue for queue in seen.samples if not queue.consumer)
            seen = replace(seen, samples={**seen.samples, **fresh})

    async def _mark_busy_pods(self, seen: Observation, target: Target) -> int | None:
        assert target.scale is not None
        if not target.may_write(self.reporter.worker.generation):
            return None
        if clock.monotonic() - self._marked_at >= MARKS_MAX_AGE:  # Otherwise this is the same write, tried again.
            found = await mark_busy_pods(self._shared.context, target.workload, target.scale.selector, seen.samples)
            self._marked_at, self._busy_pods = clock.monotonic(), None if isinstance(found, str) else found
            if isinstance(found, str):
                self.reporter.event_once(
                    Event(EventReason.BUSY_PODS_NOT_SPARED, f"Scaling down may stop a busy pod: {found}")
                )
        return self._busy_pods

    async def _report_overwrite(self, target: Target) -> None:
        assert target.last_set and target.scale and target.address
        if clock.monotonic() - self._overwrite_reported_at >= OVERWRITE_EVENT_GAP:
            self._overwrite_reported_at = clock.monotonic()
            writer = await replicas_writer(self._shared.context.kube, target.address)
            found, expected = target.scale.replicas, target.last_set.replicas
            self.reporter.event(events.overwritten(str(target.workload), writer, found, expected))

    def _report_scaling(self, workload: str, before: int, decision: Decision) -> None:
        self.reporter.event(events.scaled(workload, before, decision))
        self._last_scale = {"lastScale": status.last_scale(before, decision, clock.wall())}

    def _report(
        self, seen: Observation, decision: Decision, workload: str, problems: list[Verdict | None], fields: Json
    ) -> None:
        now, warnings = clock.monotonic(), events.warnings(seen, decision)
        self.decision, self._known_at = decision, min(now, self._known_at) if decision.backlog is None else now
        self._subscriptions = self._subscriptions.after(seen.samples)
        for warning in warnings:
            self.reporter.event_once(warning)
        short_gap = now - self._known_at < SHORT_GAP
        verdict = next(filter(None, problems), None) or status.verdict(workload, seen, decision, warnings, short_gap)
        if verdict and self.target and (rollout := self.target.rollout):
            verdict = replace(verdict, unfinished=rollout)
            if rollout.stalled:
                self.reporter.event_once(Event(rollout.reason, rollout.message, warning=True))
        if verdict or self._last_scale:
            fields = {"desiredReplicas": decision.replicas, **fields, **self._last_scale}
            self.reporter.status(verdict, fields, self._risks(seen))

    def _risks(self, seen: Observation) -> list[Risk] | None:
        """None keeps those on record."""
        own = self._subscriptions.risks(seen.samples, self._grace_period())
        brokers = map(self._shared.context.cache.find, sorted({queue.vhost.broker for queue in seen.samples}))
        moved = [left_behind(each.ref) for each in brokers if each and each.status.get("leftBehind")]
        if own is None:
            return [*recorded_risks(self.reporter.worker.status), *moved] if moved else None
        return own + moved

    def _grace_period(self) -> int | None:
        if self.target and self.target.scale:
            return self.target.scale.grace_period
        return grace_period(spec.pod_spec) if (spec := self.reporter.worker.spec) else None
