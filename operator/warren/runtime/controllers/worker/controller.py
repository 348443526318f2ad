"""The Worker controller. It runs a Worker's scaler whenever its queues, its workload or its spec change."""

import asyncio
import logging
from typing import Any

from warren import clock
from warren.api.base import Json
from warren.api.kinds import QUEUE, WORKER
from warren.api.resource import Ref, Resource
from warren.kube.deployments import LABEL, summary
from warren.kube.errors import KubeError
from warren.operations.scale.conflicts import Conflicts
from warren.operations.scale.context import Context as ScalingContext
from warren.operations.scale.index import Index
from warren.operations.scale.queues import queue_ref
from warren.operations.scale.scaler import Scaler, Shared
from warren.operations.scale.targets import OwnDeployment
from warren.runtime import metrics
from warren.runtime.controllers.context import Context
from warren.runtime.controllers.worker.monitor import QueueMonitor
from warren.runtime.controllers.worker.reporter import Reporter
from warren.runtime.status_writer import CONCURRENT_WRITES
from warren.runtime.watches import Watch
from warren.runtime.workqueue import WorkQueue
from warren.scaling.causes import Cause

log = logging.getLogger(__name__)

BACKGROUND_REQUESTS = 4
# A workload's controller writes its status all the time, so a write that is overtaken is nothing unusual.
ATTEMPTS = 5


def _worker_of(deployment: Json) -> Ref:
    return Ref(WORKER.name, deployment["metadata"]["namespace"], deployment["metadata"]["name"])


class WorkerController:
    def __init__(self, context: Context) -> None:
        self._cache = context.cache
        self._queue: WorkQueue[Ref] = WorkQueue("scaling of", self._step)
        slots = asyncio.Semaphore(CONCURRENT_WRITES)
        self._reports: WorkQueue[Reporter] = WorkQueue("status of", lambda due: due.flush(context.status_writer, slots))
        self._monitor = QueueMonitor(context.brokers, self._queue.add)
        scaling = ScalingContext(context.kube, context.cache, context.brokers, self._monitor)
        self._shared = Shared(scaling, Conflicts(scaling), asyncio.Semaphore(BACKGROUND_REQUESTS))
        self._scalers: dict[Ref, Scaler] = {}
        self._readers: Index[Ref] = Index()
        # The label keeps the cluster's other Deployments out of this process.
        self.watches = [Watch("apps/v1", "deployments", self._deployment_changed, self._deployment_deleted, LABEL)]

    def at_ceiling(self, worker: Ref) -> bool:
        """Whether the Worker's backlog calls for more than its maxReplicas."""
        scaler = self._scalers.get(worker)
        return bool(scaler and scaler.decision and scaler.decision.cause is Cause.MAXIMUM)

    def backlog(self, worker: Ref) -> int | None:
        """The messages of all its queues, and its lag on streams."""
        scaler = self._scalers.get(worker)
        return scaler.decision.backlog if scaler and scaler.decision else None

    def estimated_wait(self, worker: Ref) -> float | None:
        """How long the Worker's messages wait for a consumer, if its rates are known or it has no backlog."""
        decision = scaler.decision if (scaler := self._scalers.get(worker)) else None
        if decision is None or decision.backlog is None:
            return None
        if decision.rates:
            return decision.rates.wait
        return None if decision.backlog else 0.0

    def longest_run(self) -> float:
        return max(part.longest_run() for part in (self._queue, self._monitor, self._reports))

    async def run(self) -> None:
        self._cache.subscribe(self._resource_changed)
        for worker in self._cache.all(WORKER):
            self._resource_changed(worker)
        async with asyncio.TaskGroup() as tasks:
            for part in (self._queue, self._monitor, self._reports):
                tasks.create_task(part.run())

    def _resource_changed(self, resource: Resource[Any]) -> None:
        ref = resource.ref
        if ref.kind == QUEUE.name:
            for reader in self._readers.workers(ref):
                self._queue.add(reader)
        elif ref.kind == WORKER.name:
            worker = self._cache.get(WORKER, ref.namespace, ref.name)
            references = worker.spec.queue_refs if worker and worker.spec else ()
            self._readers.put(ref, (queue_ref(ref.namespace, reference) for reference in references))
            for each in (ref, *self._shared.conflicts.update(ref, worker)):
                self._queue.add(each)

    def _deployment_changed(self, body: Json) -> None:
        self._shared.watched[_worker_of(body)] = summary(body)
        self._wake_owner(_worker_of(body))

    def _deployment_deleted(self, body: Json) -> None:
        self._shared.watched.pop(_worker_of(body), None)
        if target := self._wake_owner(_worker_of(body)):
            target.invalidate()

    def _wake_owner(self, ref: Ref) -> OwnDeployment | None:
        scaler = self._scalers.get(ref)
        if scaler is None or not isinstance(scaler.target, OwnDeployment):
            return None
        self._queue.add(ref)
        return scaler.target

    async def _step(self, ref: Ref) -> float | None:
        for _ in range(ATTEMPTS - 1):
            try:
                return await self._attempt(ref)
            except KubeError as error:
                if error.status not in (404, 409):
                    raise
                log.debug("%s: %s", ref, error)
        return await self._attempt(ref)

    async def _attempt(self, ref: Ref) -> float | None:
        worker = self._cache.get(WORKER, ref.namespace, ref.name)
        if worker is None or worker.deleted_at is not None:
            self._scalers.pop(ref, None)
            self._monitor.unfollow(ref)
            return None
        if ref not in self._scalers or self._scalers[ref].reporter.worker.uid != worker.uid:
            self._scalers[ref] = Scaler(self._shared, Reporter(worker, self._reports))
        started = clock.monotonic()
        delay = await self._scalers[ref].run(worker, len(self._scalers))
        metrics.pass_took("scaling", clock.monotonic() - started)
        return delay
