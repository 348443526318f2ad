"""The Jobs of a Worker with a `jobTemplate`."""

from datetime import datetime

from warren import clock
from warren.api.base import Json
from warren.api.resource import Resource
from warren.api.worker import WorkerSpec
from warren.kube.client import Kube, path
from warren.kube.deployments import LABEL, label_value, labelled, owned_metadata, owner_of
from warren.kube.errors import KubeError
from warren.kube.workloads import digest
from warren.scaling.jobs import Job

# A Job's name becomes a label on its pods, and the API server appends five characters to this.
_LONGEST_PREFIX = 57
TEMPLATE = "warren.dev/template-digest"


def _monotonic(timestamp: str) -> float:
    return clock.monotonic() - max(0.0, clock.wall() - datetime.fromisoformat(timestamp).timestamp())


def _job(body: Json) -> Job:
    metadata, status = body["metadata"], body.get("status") or {}
    job = Job(metadata["name"], _monotonic(metadata["creationTimestamp"]), ready=bool(status.get("ready")))
    job = job._replace(template=(metadata.get("annotations") or {}).get(TEMPLATE))
    for condition in status.get("conditions") or ():
        if condition["type"] in ("Complete", "Failed") and condition["status"] == "True":
            ended = condition.get("lastTransitionTime") or metadata["creationTimestamp"]
            return job._replace(ended_at=_monotonic(ended), failed=condition["type"] == "Failed")
    return job


async def list_jobs(kube: Kube, worker: Resource[WorkerSpec]) -> list[Job]:
    """This is a consistent read, so it has every Job that was created before it, by any replica of the operator."""
    bodies = kube.items(path("batch/v1", "jobs", worker.namespace), labelSelector=f"{LABEL}={label_value(worker.name)}")
    return [_job(body) async for body in bodies if owner_of(body) == worker.uid]


async def create_job(kube: Kube, worker: Resource[WorkerSpec], template: Json, *, dry_run: bool = False) -> Job:
    """What is malformed in the template is passed on as it is, for the API server to refuse in its own words."""
    body, ours = labelled(template, worker), owned_metadata(worker)
    if isinstance(body["metadata"], dict):
        kept = {key: body["metadata"][key] for key in ("labels", "annotations") if key in body["metadata"]}
        if isinstance(annotations := kept.get("annotations") or {}, dict):
            kept["annotations"] = {**annotations, TEMPLATE: digest(template)}
        prefix = worker.name[:_LONGEST_PREFIX].rstrip(".")
        body["metadata"] = {**ours, **kept, "generateName": f"{prefix}-"}
    if isinstance(spec := body.get("spec"), dict) and isinstance(spec.get("template"), dict):
        body["spec"] = {**spec, "template": labelled(spec["template"], worker)}
    query = {"fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})}
    body |= {"apiVersion": "batch/v1", "kind": "Job"}
    return _job(await kube.request("POST", path("batch/v1", "jobs", worker.namespace), query=query, body=body))


async def delete_job(kube: Kube, namespace: str, name: str) -> None:
    try:
        # Without a policy, the API server leaves a Job's pods behind.
        await kube.request(
            "DELETE", path("batch/v1", "jobs", namespace, name), body={"propagationPolicy": "Background"}
        )
    except KubeError as error:
        if error.status != 404:
            raise
