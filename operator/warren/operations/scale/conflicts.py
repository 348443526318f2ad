"""Finds whatever else scales a Worker's workload: an older Worker, an HPA or a ScaledObject.

Autoscalers are listed per namespace that has Workers, not watched: a cluster may hold thousands that are unrelated
to Warren, and KEDA's kind can be installed at any time.
"""

import asyncio
import math
from dataclasses import dataclass, field

from warren import clock
from warren.api.conditions import Reason, Verdict, ready_condition
from warren.api.resource import Ref, Resource
from warren.api.worker import WorkerSpec
from warren.kube.autoscalers import read_autoscalers
from warren.kube.errors import KubeError
from warren.kube.workloads import Workload
from warren.operations.scale.context import Context
from warren.operations.scale.index import Index

LIST_SECONDS = 10.0
NAMESPACES_PER_SECOND = 2


def workload_of(worker: Resource[WorkerSpec]) -> Workload:
    if target := worker.spec and worker.spec.scale_target_ref:
        return Workload.named(target.api_version, target.kind, worker.namespace, target.name)
    if worker.spec and worker.spec.job_template is not None:
        return Workload("batch", "Job", worker.namespace, worker.name)
    return Workload("apps", "Deployment", worker.namespace, worker.name)


@dataclass
class _Listing:
    autoscalers: dict[Workload, str] | None = None
    asked_at: float = -math.inf
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Conflicts:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._claims: Index[Workload] = Index()
        self._namespaces: Index[str] = Index()
        self._listings: dict[str, _Listing] = {}

    def update(self, ref: Ref, worker: Resource[WorkerSpec] | None) -> list[Ref]:
        """Record a new, edited or deleted Worker. Returns the Workers that name its old or new workload."""
        changed = self._claims.put(ref, [workload_of(worker)] if worker and worker.spec else ())
        self._namespaces.put(ref, [ref.namespace] if worker else ())
        if not self._namespaces.workers(ref.namespace):
            self._listings.pop(ref.namespace, None)
        return [other for workload in changed for other in self._claims.workers(workload)]

    async def find(self, worker: Resource[WorkerSpec], *, as_of: float) -> Verdict | None:
        """Autoscalers that existed at `as_of` are certain to be found, newer ones within seconds."""
        workload = workload_of(worker)
        claimants = filter(None, map(self._context.cache.find, self._claims.workers(workload)))
        oldest = min(claimants, key=lambda claimant: claimant.age, default=worker)
        if oldest.ref != worker.ref and oldest.spec == worker.spec:
            if (ready := ready_condition(oldest.status)) and ready["status"] != "True":
                return Verdict(
                    Reason.WAITING,
                    f"{oldest.ref} has {workload} with the same spec, and is {ready['reason']}. Read its status, or "
                    "delete it to let this one take over.",
                )
            # A rename under Helm or Argo CD deletes the old Worker only once the new one is Ready.
            return Verdict(
                Reason.READY, f"{oldest.ref} scales {workload} with the same spec. This one takes over when it goes."
            )
        if oldest.ref != worker.ref:
            return Verdict(
                Reason.CONFLICT,
                f"{oldest.ref} is older and scales {workload}. Merge their queueRefs into one, and delete the other.",
            )
        if autoscaler := (await self._autoscalers(worker.namespace, as_of)).get(workload):
            return Verdict(
                Reason.CONFLICT, f"{autoscaler} already scales {workload}. Delete it to let Warren take over."
            )
        return None

    async def _autoscalers(self, namespace: str, as_of: float) -> dict[Workload, str]:
        listing = self._listings.get(namespace) or self._listings.setdefault(namespace, _Listing())
        as_of = max(as_of, clock.monotonic() - max(LIST_SECONDS, len(self._listings) / NAMESPACES_PER_SECOND))
        async with listing.lock:
            if listing.autoscalers is None or listing.asked_at < as_of:
                listing.asked_at = clock.monotonic()
                try:
                    listing.autoscalers = await read_autoscalers(self._context.kube, namespace)
                except KubeError:
                    if listing.autoscalers is None:
                        raise
            return listing.autoscalers
