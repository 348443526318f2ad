"""Whether a Worker's own Deployment has brought its template up.

The Deployment's condition `Progressing` tells: once a template has been available it keeps that reason, however the
count changes. So scaling is never taken for a rollout, and a restart of the operator needs no history.
"""

from collections.abc import Mapping
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict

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


def recorded_rollout(status: Mapping[str, Any]) -> Verdict | None:
    found = (each for each in status.get("conditions") or () if each["reason"] in _REASONS)
    return next((Verdict(Reason(each["reason"]), each["message"]) for each in found), None)
