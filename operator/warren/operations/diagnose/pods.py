"""A Worker's pods, and why one is not ready."""

from datetime import datetime

from warren.api.base import Json
from warren.api.resource import Resource
from warren.api.worker import WorkerSpec
from warren.diagnosis.facts import Pod
from warren.diagnosis.workers import SLOW_START_SECONDS
from warren.kube import deployments, workloads
from warren.kube.client import Kube, path

_NORMAL_WAITS = ("ContainerCreating", "PodInitializing")


async def read_pods(kube: Kube, worker: Resource[WorkerSpec], now: float) -> tuple[Pod, ...] | None:
    """None if the workload does not exist, or does not say which pods are its own."""
    selector = await selector_of(kube, worker)
    if selector is None:
        return None
    bodies = kube.items(path("v1", "pods", worker.namespace), labelSelector=selector)
    return tuple([pod async for body in bodies if (pod := pod_of(body, now))])


async def selector_of(kube: Kube, worker: Resource[WorkerSpec]) -> str | None:
    assert worker.spec is not None
    if worker.spec.job_template is not None:
        return f"{deployments.LABEL}={deployments.label_value(worker.name)}"
    address = deployments.address(worker)
    if target := worker.spec.scale_target_ref:
        try:
            plural = await workloads.find_plural(kube, target.api_version, target.kind)
        except workloads.NotScalable:
            plural = None
        if plural is None:
            return None
        address = workloads.Address(target.api_version, plural, worker.namespace, target.name)
    scale = await workloads.read_scale(kube, address)
    return scale.selector if scale else None


def pod_of(body: Json, now: float) -> Pod | None:
    """None for a pod that has ended, or has been told to."""
    metadata, status = body["metadata"], body.get("status") or {}
    if metadata.get("deletionTimestamp") or status.get("phase") in ("Succeeded", "Failed"):
        return None
    conditions = {each["type"]: each for each in status.get("conditions") or ()}
    ready = conditions.get("Ready", {}).get("status") == "True"
    since = conditions.get("Ready", {}).get("lastTransitionTime") or metadata["creationTimestamp"]
    problem = None if ready else _failure(status, conditions.get("PodScheduled", {}))
    if not ready and not problem and now - datetime.fromisoformat(since).timestamp() > SLOW_START_SECONDS:
        state = "is running but not ready" if status.get("phase") == "Running" else "is still Pending"
        problem = f"{state} after more than {SLOW_START_SECONDS} s"
    return Pod(metadata["name"], tuple(each["ip"] for each in status.get("podIPs") or ()), ready, problem)


def _failure(status: Json, scheduled: Json) -> str | None:
    containers = (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ()))
    waits = [(each.get("state") or {}).get("waiting") or {} for each in containers]
    for wait in (*waits, scheduled if scheduled.get("status") == "False" else {}):
        if wait.get("reason") not in (None, *_NORMAL_WAITS):
            return f"is {wait['reason']}" + (f" ({wait['message'][:200].rstrip('.')})" if wait.get("message") else "")
    return None
