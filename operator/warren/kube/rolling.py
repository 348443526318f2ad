"""Restarts the pods of Workers that read a Secret, as `kubectl rollout restart` would."""

import contextlib
from collections.abc import Iterable

from warren.api.base import GROUP, Json
from warren.api.conditions import Event, EventReason
from warren.api.pod_references import read_by
from warren.api.resource import Resource
from warren.api.worker import WorkerSpec, mapping_at
from warren.kube import deployments, resources
from warren.kube.client import FIELD_MANAGER, Kube, path
from warren.kube.errors import KubeError
from warren.kube.workloads import NotScalable, find_plural

ANNOTATION = f"{GROUP}/secret-changed"
# Under Warren's usual name, the next apply of the Worker's template would take the annotation away, and roll again.
_MANAGER = f"{FIELD_MANAGER}-secrets"


async def roll(kube: Kube, workers: Iterable[Resource[WorkerSpec]], secret: str, change: str) -> None:
    """Doing it again for the same `change` rolls nothing. Raises only for errors that may pass."""
    for worker in workers:
        if worker.spec is None or worker.spec.job_template or worker.deleted_at is not None:
            continue
        try:
            event = await _roll_one(kube, worker, worker.spec, secret, f"{secret}/{change}")
        except NotScalable:
            continue
        except KubeError as error:
            if error.is_transient:
                raise
            event = _restart_needed(secret, f"the API server refused: {error}")
        if event:
            with contextlib.suppress(KubeError):
                await resources.post_event(kube, worker, event)


def _restart_needed(secret: str, why: str) -> Event:
    message = f"Secret {secret!r} has a new login or address. Restart the pods that read it. Warren has not, as {why}."
    return Event(EventReason.RESTART_NEEDED, message, warning=True)


async def _roll_one(kube: Kube, worker: Resource[WorkerSpec], spec: WorkerSpec, secret: str, mark: str) -> Event | None:
    target, where = spec.scale_target_ref, deployments.address(worker).path()
    if target:
        if not (plural := await find_plural(kube, target.api_version, target.kind)):
            return None
        where = path(target.api_version, plural, worker.namespace, target.name)
    live = await kube.get(where)
    if live is None or not (target or deployments.owner_of(live) == worker.uid):
        return None
    if ("Secret", secret) not in read_by(live.get("spec")):
        return None
    if target and (target.api_version, target.kind) != ("apps/v1", "Deployment"):
        return _restart_needed(secret, f"it may only scale {target.kind} {target.name}")
    if worker.paused:
        return _restart_needed(secret, "this Worker is paused")
    if mapping_at(live, "spec", "template", "metadata", "annotations").get(ANNOTATION) == mark:
        return None
    body: Json = {"spec": {"template": {"metadata": {"annotations": {ANNOTATION: mark}}}}}
    await kube.request(
        "PATCH", where, query={"fieldManager": _MANAGER}, body=body, content_type="application/merge-patch+json"
    )
    if live["spec"].get("paused"):
        return _restart_needed(secret, "the Deployment is paused. It rolls when you resume it")
    return Event(EventReason.ROLLED, f"Rolled the Deployment, since Secret {secret!r} has a new login or address.")
