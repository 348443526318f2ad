"""Starts and trims the Jobs of a Worker with a `jobTemplate`.

Jobs are listed, not watched: the right to see them is optional, and only a fresh list rules out a double start.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from warren import clock
from warren.api.conditions import Reason, Verdict
from warren.api.resource import Resource
from warren.api.worker import JobHistory, WorkerSpec
from warren.kube import deployments
from warren.kube.client import Kube
from warren.kube.errors import KubeError
from warren.kube.jobs import create_job, delete_job, list_jobs
from warren.kube.workloads import digest
from warren.operations.scale.targets import REFUSAL_SECONDS
from warren.scaling.breaker import Breaker
from warren.scaling.decision import Decision
from warren.scaling.jobs import REPLACEABLE_AFTER, STUCK_AFTER, Job, JobsState, step, to_delete
from warren.scaling.observation import Observation
from warren.scaling.recommendation import Measurements

LIST_SECONDS = 2.0
IDLE_LIST_SECONDS = 60.0
# After this many, the queues are looked at again and the status is written.
MOST_AT_ONCE = 50


class JobRunner:
    def __init__(self, kube: Kube, breaker: Breaker) -> None:
        self._kube = kube
        self._jobs: list[Job] = []
        self._generation = self._checked_generation = 0
        self._listed_at = self._retry_at = -math.inf
        self._first_template: str | None = None
        """Stands in for the template of Jobs that an earlier release made, which do not name theirs."""
        self._refusal: Verdict | None = None
        self._stuck = 0
        self.template: str | None = None
        self.state = JobsState(measured=Measurements(breaker=breaker))

    @property
    def active(self) -> list[Job]:
        return [job for job in self._jobs if job.ended_at is None]

    @property
    def problem(self) -> Verdict | None:
        if self._refusal or not self._stuck:
            return self._refusal
        return Verdict(
            Reason.WAITING,
            f"{self._stuck} of its Jobs have had no ready pod for over a minute, while messages wait for them. Check "
            "their pods' events. If you correct jobTemplate, Warren replaces them.",
        )

    async def run(
        self, worker: Resource[WorkerSpec], spec: WorkerSpec, observe: Callable[[], Observation]
    ) -> tuple[Decision, int]:
        """Returns the decision, and how many Jobs were started for it."""
        if worker.generation != self._generation:
            # The edit may be the cure for what the API server refused, or for what made the Jobs fail.
            self._generation, self._listed_at, self._retry_at = worker.generation, -math.inf, -math.inf
            self.state, self.template = replace(self.state, failures=0, unjudged=()), digest(spec.job_template)
            self._first_template = self._first_template or self.template
        decision, started = self._decide(observe) if self._listed_at > -math.inf else None, 0
        due = clock.monotonic() - self._listed_at >= (LIST_SECONDS if self.active else IDLE_LIST_SECONDS)
        if clock.monotonic() >= self._retry_at and (decision is None or decision.replicas > len(self.active) or due):
            try:
                self._jobs, self._listed_at = await list_jobs(self._kube, worker), clock.monotonic()
                decision = self._decide(observe)
                # Finished Jobs count against a quota too, so they go first.
                await self._delete(worker, to_delete(self._jobs, spec.job_history or JobHistory.model_construct()))
                await self._check_template(worker, spec)
                await self._delete(worker, self._outdated(observe()))
                for _ in range(min(MOST_AT_ONCE, decision.replicas - len(self.active))):
                    self._jobs.append(await create_job(self._kube, worker, spec.job_template or {}))
                    started += 1
                self._refusal = None
            except KubeError as error:
                if error.status in (0, 401, 409, 429):
                    raise
                await self._refused(worker, error, wanted=bool(decision and decision.replicas > len(self.active)))
        decision = decision or self._decide(observe)
        stuck = self.active and decision.backlog
        self._stuck = (
            len(self.state.never_started(self._jobs, observe(), STUCK_AFTER, clock.monotonic())) if stuck else 0
        )
        return decision, started

    def _decide(self, observe: Callable[[], Observation]) -> Decision:
        self.state, decision = step(self.state, observe(), self._jobs, clock.monotonic())
        return decision

    def _outdated(self, seen: Observation) -> list[str]:
        """The Jobs of an earlier template that never started, and would cover their messages for good."""
        unstarted = self.state.never_started(self._jobs, seen, REPLACEABLE_AFTER, clock.monotonic())
        return [job.name for job in unstarted if (job.template or self._first_template) != self.template]

    async def _delete(self, worker: Resource[WorkerSpec], names: list[str]) -> None:
        for name in names[:MOST_AT_ONCE]:
            await delete_job(self._kube, worker.namespace, name)
            self._jobs = [job for job in self._jobs if job.name != name]
            self.state = self.state.without(name)

    async def _refused(self, worker: Resource[WorkerSpec], error: KubeError, *, wanted: bool) -> None:
        over_quota = error.status == 403 and "exceeded quota" in str(error)
        self._refusal, self._listed_at = _refusal(error), -math.inf
        self._retry_at = clock.monotonic() + (LIST_SECONDS if over_quota else REFUSAL_SECONDS)
        if over_quota and (wanted or self._checked_generation != worker.generation):
            # Messages matter more than the history.
            await self._delete(worker, to_delete(self._jobs, JobHistory(succeeded=0, failed=0)))

    async def _check_template(self, worker: Resource[WorkerSpec], spec: WorkerSpec) -> None:
        """A dry run, so that a bad template shows before the first message arrives."""
        if self._checked_generation != worker.generation:
            await create_job(self._kube, worker, spec.job_template or {}, dry_run=True)
            await deployments.release(self._kube, worker, keep=False)
            self._checked_generation = worker.generation


def _refusal(error: KubeError) -> Verdict:
    lacks_right = error.status == 403 and 'resource "jobs"' in str(error)
    remedy = " Set the chart's value rbac.jobs=true." if lacks_right else ""
    return Verdict(Reason.REJECTED, f"The API server refused a request for this Worker's Jobs: {error}.{remedy}")
