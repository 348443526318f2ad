"""Other autoscalers, and the workloads that they scale."""

from warren.kube.client import Kube, path
from warren.kube.errors import KubeError
from warren.kube.workloads import Workload

# KEDA comes last, so that a ScaledObject is named rather than the HPA that it keeps.
_AUTOSCALERS = (
    ("autoscaling/v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler"),
    ("keda.sh/v1alpha1", "scaledobjects", "ScaledObject"),
)


async def read_autoscalers(kube: Kube, namespace: str) -> dict[Workload, str]:
    """Each workload that has an autoscaler, and which. A kind that is not installed or not readable shows none."""
    found = {}
    for api_version, plural, kind in _AUTOSCALERS:
        try:
            async for body in kube.items(path(api_version, plural, namespace)):
                target = (body.get("spec") or {}).get("scaleTargetRef") or {}
                workload = Workload.named(
                    target.get("apiVersion") or "apps/v1",
                    target.get("kind") or "Deployment",
                    namespace,
                    target.get("name") or "",
                )
                found[workload] = f"{kind} {body['metadata']['name']}"
        except KubeError as error:
            if error.is_transient:
                raise
    return found
