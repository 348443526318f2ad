"""Whether a Worker's own Deployment has brought its template up.

A rollout begins when the template changes, and the Deployment's condition `Progressing` tells how it ends. That keeps
its reason once a template has been available, however the count changes.
"""

from collections.abc import Mapping
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict, ready_condition

_REASONS = (Reason.ROLLING_OUT, Reason.ROLLOUT_FAILED)


def has_status(deployment: Json) -> bool:
    """Whether its status is about its present spec. Until then, it tells nothing of a rollout."""
    return bool((deployment.get("status") or {}).get("observedGeneration", 0) >= deployment["metadata"]["generation"])


def rolling_out(name: str) -> Verdict:
    return Verdict(Reason.ROLLING_OUT, f"Deployment {name} is rolling out the template.")


def _conditions(deployment: Json) -> dict[str, Json]:
    return {each["type"]: each for each in (deployment.get("status") or {}).get("conditions") or ()}


def failed_at(deployment: Json) -> str | None:
    """When it passed its progress deadline. That stays in its status for a moment after the template has changed."""
    progressing = _conditions(deployment).get("Progressing", {})
    return progressing.get("lastUpdateTime") if progressing.get("reason") == "ProgressDeadlineExceeded" else None


def rollout_of(deployment: Json) -> Verdict | None:
    """None if there is nothing to wait for."""
    name, status = deployment["metadata"]["name"], deployment.get("status") or {}
    if not deployment["spec"].get("replicas"):
        return None
    if failed_at(deployment):
        refusal = _conditions(deployment).get("ReplicaFailure")
        cause = (
            f"Its pods are refused: {refusal.get('message', '').rstrip('.')}."
            if refusal
            else "See why its pods are not ready with `warren status`."
        )
        return Verdict(
            Reason.ROLLOUT_FAILED,
            f"Deployment {name} did not bring the template up within its progress deadline. {cause} "
            "Correct that, or go back to the earlier template.",
        )
    reason = _conditions(deployment).get("Progressing", {}).get("reason")
    done = reason in ("NewReplicaSetAvailable", None) and status.get("updatedReplicas", 0) >= status.get("replicas", 0)
    return None if done else rolling_out(name)


def recorded_rollout(name: str, status: Mapping[str, Any]) -> Verdict | None:
    """From a Worker's status. One that is not Ready may hide a rollout, and then only the Deployment can tell."""
    for each in status.get("conditions") or ():
        if each["reason"] in _REASONS:
            return Verdict(Reason(each["reason"]), each["message"])
    return None if (ready_condition(status) or {}).get("status") == "True" else rolling_out(name)
