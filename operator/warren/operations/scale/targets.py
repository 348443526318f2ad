"""A Worker's workload as last read: its own Deployment, or the target of its scaleTargetRef."""

import asyncio
import math
import random
from abc import ABC, abstractmethod
from dataclasses import replace

from warren import clock
from warren.api.conditions import Reason, Verdict
from warren.api.resource import Ref, Resource
from warren.api.worker import ScaleTargetRef, WorkerSpec
from warren.kube import deployments, rollouts, workloads
from warren.kube.client import Kube
from warren.kube.deployments import Deployment
from warren.kube.errors import NO_REPLICAS_FIELD, KubeError
from warren.kube.workloads import Address, NotScalable, Scale, Workload

# A watch covers the Deployments that Warren owns, so they are read only in case it misses something.
OWNED_READ_SECONDS = 60.0
OWNED_READS_PER_SECOND = 2
TARGET_READ_SECONDS = 2.0
TARGET_READS_PER_SECOND = 20
REFUSAL_SECONDS = 10.0
# If another controller keeps overwriting the count, Warren restores it no more often than this.
RESTORE_GAP = 1.0


def _is_newer(version: str, than: str) -> bool:
    return not (version.isdecimal() and than.isdecimal()) or int(version) > int(than)


def _retry_due(refused_generation: int, refused_at: float, generation: int) -> bool:
    return generation != refused_generation or clock.monotonic() - refused_at >= REFUSAL_SECONDS


class Target(ABC):
    """`slots` limits the requests that are not urgent, so that a thousand new Workers do not crowd out a wake."""

    def __init__(self, kube: Kube, workload: Workload, slots: asyncio.Semaphore) -> None:
        self._kube = kube
        self._slots = slots
        self._read_at = self._restored_at = -math.inf
        self._refused_at = (0, -math.inf)
        self.workload = workload
        self.address: Address | None = None
        self.scale: Scale | None = None
        """None while there is nothing to scale."""
        self.last_set: Scale | None = None
        """The workload when its count was last what Warren wanted."""
        self.problem: Verdict | None = None
        self.refused: Verdict | None = None
        self.template_digest: str | None = None
        self.rollout: Verdict | None = None
        """Why its template is not up. Only the Worker's own Deployment tells."""

    @abstractmethod
    def read_interval(self, workers: int) -> float:
        """Seconds between two reads, when there are this many Workers in all."""

    @abstractmethod
    async def _read(self, worker: Resource[WorkerSpec]) -> None: ...

    @abstractmethod
    async def _reconcile(self, worker: Resource[WorkerSpec], spec: WorkerSpec) -> None: ...

    def invalidate(self) -> None:
        """Have the next `sync` read the workload again."""
        self._read_at = -math.inf

    async def sync(self, worker: Resource[WorkerSpec], spec: WorkerSpec, workers: int) -> None:
        """Bring `scale` and `problem` up to date. Raises KubeError only for what may pass by itself."""
        if clock.monotonic() - self._read_at >= self.read_interval(workers):
            try:
                if self.scale is None:
                    async with self._slots:
                        await self._read(worker)
                else:
                    await self._read(worker)
            except KubeError as error:
                if error.is_transient:
                    raise
                self.scale, self.problem = None, self.refusal(error)
            # Workloads that were first read together, as at a start, must not all fall due together.
            head_start = random.uniform(0, self.read_interval(workers) / 2) if self._read_at == -math.inf else 0.0
            self._read_at = clock.monotonic() - head_start
        await self._reconcile(worker, spec)

    @property
    def overwritten(self) -> bool:
        scale, last = self.scale, self.last_set
        return bool(scale and last and scale.uid == last.uid and scale.replicas != last.replicas)

    def may_write(self, generation: int) -> bool:
        return self.refused is None or _retry_due(*self._refused_at, generation)

    async def scale_to(self, replicas: int, generation: int) -> bool:
        """Returns whether a new count was set, as opposed to kept or restored."""
        assert self.address and self.scale
        if self.scale.replicas == replicas:
            self.last_set, self.refused = self.scale, None
            return False
        if not self.may_write(generation):
            return False
        if restoring := self.overwritten and self.last_set and self.last_set.replicas == replicas:
            await asyncio.sleep(max(0.0, self._restored_at + RESTORE_GAP - clock.monotonic()))
            self._restored_at = clock.monotonic()
        try:
            written = await workloads.write_scale(self._kube, self.address, self.scale, replicas)
        except KubeError as error:
            self.invalidate()
            if error.status == 409:
                self._restored_at = -math.inf
            else:
                self.last_set = None  # The write may have landed, and must not be taken for somebody else's.
            if error.is_transient or error.status == 404:
                raise
            self.refused, self._refused_at = self.refusal(error), (generation, clock.monotonic())
            return False
        self.scale = self.last_set = replace(self.scale, version=written.version, replicas=replicas, pods=written.pods)
        self.refused = None
        return not restoring

    def refusal(self, error: KubeError) -> Verdict:
        remedy = ""
        if error.status == 403 and (self.workload.group, self.workload.kind) != ("apps", "Deployment"):
            remedy = " Add the kind to the chart's value rbac.scaleTargets."
        elif NO_REPLICAS_FIELD in str(error):
            remedy = " Its kind has no default count, so set one once, with kubectl scale."
        return Verdict(Reason.REJECTED, f"The API server refused a request for {self.workload}: {error}.{remedy}")


class OwnDeployment(Target):
    """Watch events wait in `watched` until the next `sync`, because one may be older than a pending reply."""

    def __init__(
        self,
        kube: Kube,
        worker: Resource[WorkerSpec],
        workload: Workload,
        slots: asyncio.Semaphore,
        watched: dict[Ref, Deployment],
    ) -> None:
        super().__init__(kube, workload, slots)
        self.address = deployments.address(worker)
        self.template_digest = worker.status.get("templateDigest")
        self.rollout = rollouts.recorded_rollout(worker.name, worker.status)
        self._earlier_failure: str | None = None
        """When the template before this one failed."""
        self._deployment: Deployment | None = None
        self._missing = False
        self._watched = watched
        self._template_refused = (0, -math.inf)
        """The generation whose template the API server refused, and when."""

    def read_interval(self, workers: int) -> float:
        return max(OWNED_READ_SECONDS, workers / OWNED_READS_PER_SECOND) if self.scale else REFUSAL_SECONDS

    async def _read(self, worker: Resource[WorkerSpec]) -> None:
        self._missing, watched = False, self._watched.pop(worker.ref, None)
        # At a start the watch brings every Deployment, which saves a request for each.
        usable = self._deployment is None and watched and watched.owner == worker.uid
        found = watched if usable else await deployments.read(self._kube, worker)
        if found and found.owner != worker.uid and found.left_by_worker:
            found = await deployments.take_back(self._kube, worker)
        self._see(worker, found)

    def _see(self, worker: Resource[WorkerSpec], deployment: Deployment | None) -> None:
        self._deployment, self._missing = deployment, deployment is None
        self.scale = deployment.scale if deployment and deployment.owner == worker.uid else None
        if deployment and self.rollout and self._tells_rollout(deployment):
            self.rollout = deployment.rollout
        if deployment and not self.scale:
            self.problem = Verdict(
                Reason.CONFLICT,
                f"{self.workload} exists and does not belong to this Worker. Rename the Worker, delete the "
                "Deployment, or scale it as it is with scaleTargetRef instead of template.",
            )

    def _tells_rollout(self, deployment: Deployment) -> bool:
        outdated = not deployment.has_status or (deployment.failed_at and deployment.failed_at == self._earlier_failure)
        return not (outdated and deployment.scale.replicas)

    async def _reconcile(self, worker: Resource[WorkerSpec], spec: WorkerSpec) -> None:
        watched = self._watched.pop(worker.ref, None)
        if watched and (self.scale is None or _is_newer(watched.scale.version, self.scale.version)):
            self._see(worker, watched)
            if watched.owner != worker.uid and watched.left_by_worker:
                await self._read(worker)
        if self.scale and self._digest(spec) == self.template_digest:
            self.problem = None
        elif (self.scale or self._missing) and _retry_due(*self._template_refused, worker.generation):
            await self._write(worker, spec)

    def _digest(self, spec: WorkerSpec) -> str:
        """Changes with an edit of the Worker's template, and with one of the Deployment's."""
        return workloads.digest([spec.template, self._deployment and self._deployment.content])

    async def _write(self, worker: Resource[WorkerSpec], spec: WorkerSpec) -> None:
        assert spec.template is not None
        try:
            async with self._slots:
                if self._missing:
                    written = await deployments.create(self._kube, worker, spec.template, spec.min_replicas)
                else:
                    written = await deployments.update(self._kube, worker, spec.template)
        except KubeError as error:
            if error.status == 409 or (error.status == 404 and not self._missing):
                self.invalidate()
                raise KubeError(409, str(error)) from None
            if error.status in (0, 401, 429):
                raise
            # Whatever keeps a template from being applied, the Deployment that is there goes on being scaled.
            self._template_refused = (worker.generation, clock.monotonic())
            self.problem = Verdict(Reason.REJECTED, f"The API server refused the template: {error}")
        else:
            # Every change of the template comes by here, a restart's too, and scaling never does.
            self.rollout = rollouts.rolling_out(worker.name)
            if not written.has_status:
                self._earlier_failure = written.failed_at
            self._see(worker, written)
            self.problem, self.template_digest = None, self._digest(spec)


class ScaleTarget(Target):
    """A workload that Warren only scales, and polls. A watch would need more rights, and bring all of its kind."""

    def __init__(self, kube: Kube, ref: ScaleTargetRef, workload: Workload, slots: asyncio.Semaphore) -> None:
        super().__init__(kube, workload, slots)
        self.ref = ref
        self._checked_for_own = False

    def read_interval(self, workers: int) -> float:
        return max(TARGET_READ_SECONDS, workers / TARGET_READS_PER_SECOND)

    async def _read(self, worker: Resource[WorkerSpec]) -> None:
        kind = f"{self.ref.kind} in {self.ref.api_version}"
        if self.address is None:
            try:
                plural = await workloads.find_plural(self._kube, self.ref.api_version, self.ref.kind)
            except NotScalable:
                self.problem = Verdict(Reason.INVALID, f"{kind} has no scale subresource. Name a kind that has.")
                return
            if plural is None:
                message = f"The cluster has no kind {kind}. Install it, or correct scaleTargetRef."
                self.problem = Verdict(Reason.WAITING, message)
                return
            self.address = Address(self.ref.api_version, plural, worker.namespace, self.ref.name)
        scale = await workloads.read_scale(self._kube, self.address)
        if scale is None or self.scale is None or scale.version != self.scale.version:
            self.scale = scale and await workloads.read_details(self._kube, self.address, scale)
        missing = Verdict(Reason.WAITING, f"{self.workload} does not exist. Create it, or correct scaleTargetRef.")
        self.problem = None if self.scale else missing

    async def _reconcile(self, worker: Resource[WorkerSpec], spec: WorkerSpec) -> None:
        """Release the Deployment of an earlier template, once there is a workload to take its place."""
        if self.scale and not self._checked_for_own:
            try:
                await deployments.release(self._kube, worker, keep=self.address == deployments.address(worker))
            except KubeError as error:
                if error.is_transient:
                    raise
                message = f"Deployment {worker.name}, of this Worker's earlier template, cannot be given up: {error}"
                self.problem = Verdict(Reason.REJECTED, message)
            else:
                self._checked_for_own = True
