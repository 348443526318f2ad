"""A workload's pods: their addresses, and the annotation that tells a ReplicaSet which to stop first."""

from dataclasses import dataclass

from warren.kube.client import Kube, path
from warren.kube.errors import KubeError

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    addresses: tuple[str, ...]
    cost: str
    is_unready: bool
    template: str | None
    """Differs between the ReplicaSets of a Deployment."""


async def list_pods(kube: Kube, namespace: str, selector: str) -> list[Pod]:
    """Those that have neither ended nor been told to."""
    found = []
    async for body in kube.items(path("v1", "pods", namespace), labelSelector=selector):
        metadata, status = body["metadata"], body.get("status") or {}
        if metadata.get("deletionTimestamp") or status.get("phase") in ("Succeeded", "Failed"):
            continue
        addresses = tuple(each["ip"] for each in status.get("podIPs") or ())
        cost = (metadata.get("annotations") or {}).get(DELETION_COST, "0")
        is_unready = any(
            each["type"] == "Ready" and each["status"] != "True" for each in status.get("conditions") or ()
        )
        template = (metadata.get("labels") or {}).get("pod-template-hash")
        found.append(Pod(metadata["name"], addresses, cost, is_unready, template))
    return found


async def set_deletion_cost(kube: Kube, namespace: str, pod: str, cost: int) -> None:
    try:
        await kube.merge_patch(
            path("v1", "pods", namespace, pod), {"metadata": {"annotations": {DELETION_COST: str(cost)}}}
        )
    except KubeError as error:
        if error.status != 404:
            raise
