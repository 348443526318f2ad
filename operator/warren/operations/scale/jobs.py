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
from warren.operations.scale.targets import REFUSAL_SECONDS
from warren.scaling.decision import Decision
from warren.scaling.jobs import Job, JobsState, step, to_delete
from warren.scaling.observation import Observation

LIST_SECONDS = 2.0
IDLE_LIST_SECONDS = 60.0
# After this many, the queues are looked at again and the status is written.
MOST_AT_ONCE = 50


class JobRunner:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._jobs: list[Job] = []
        self._generation = self._checked_generation = 0
        self._listed_at = self._refused_at = -math.inf
        self.state = JobsState()
        self.problem: Verdict | None = None

    @property
    def active(self) -> list[Job]:
        return [job for job in self._jobs if job.ended_at is None]

    async def run(
        self, worker: Resource[WorkerSpec], spec: WorkerSpec, observe: Callable[[], Observation]
    ) -> tuple[Decision, int]:
        """Returns the decision, and how many Jobs were started for it."""
        if worker.generation != self._generation:
            # The edit may be the cure for what the API server refused, or for what made the Jobs fail.
            self._generation, self._listed_at, self._refused_at = worker.generation, -math.inf, -math.inf
            self.state = replace(self.state, failures=0)
        decision, started = self._decide(observe) if self._listed_at > -math.inf else None, 0
        if clock.monotonic() - self._refused_at >= REFUSAL_SECONDS:
            try:
                await self._check_template(worker, spec)
                age = clock.monotonic() - self._listed_at
                due = age >= (LIST_SECONDS if self.active else IDLE_LIST_SECONDS)
                if decision is None or decision.replicas > len(self.active) or due:
                    self._jobs, self._listed_at = await list_jobs(self._kube, worker), clock.monotonic()
                    decision = self._decide(observe)
                    for _ in range(min(MOST_AT_ONCE, decision.replicas - len(self.active))):
                        self._jobs.append(await create_job(self._kube, worker, spec.job_template or {}))
                        started += 1
                    for name in to_delete(self._jobs, spec.job_history or JobHistory.model_construct())[:MOST_AT_ONCE]:
                        await delete_job(self._kube, worker.namespace, name)
                    self.problem = None
            except KubeError as error:
                if error.status in (0, 401, 409, 429):
                    raise
                self.problem, self._refused_at, self._listed_at = _refusal(error), clock.monotonic(), -math.inf
        return decision or self._decide(observe), started

    def _decide(self, observe: Callable[[], Observation]) -> Decision:
        self.state, decision = step(self.state, observe(), self._jobs, clock.monotonic())
        return decision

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
