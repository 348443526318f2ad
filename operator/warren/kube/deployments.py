"""The Deployment that a Worker with a template owns.

It is made with a plain create, the only write that cannot land on somebody else's object. Later writes carry
the resource version at which it was seen to be the Worker's, and never `replicas`.
"""

from dataclasses import dataclass, replace
from typing import Any

from warren.api.base import API_VERSION, GROUP, Json
from warren.api.conditions import Verdict
from warren.api.kinds import WORKER
from warren.api.resource import Resource
from warren.api.worker import WorkerSpec, mapping_at
from warren.kube.client import FIELD_MANAGER, Kube, path
from warren.kube.errors import KubeError
from warren.kube.rollouts import failed_at, has_status, rollout_of
from warren.kube.workloads import Address, Scale, digest, scale_of, with_details

LABEL = f"{GROUP}/worker"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_LONGEST_LABEL = 63


@dataclass(frozen=True, slots=True)
class Deployment:
    """The parts of a Deployment that the operator keeps in memory."""

    scale: Scale
    owner: str | None
    """The uid of its controller."""
    content: str
    """A digest of what Warren writes, as the API server has it."""
    left_by_worker: bool
    has_status: bool
    rollout: Verdict | None
    failed_at: str | None


def address(worker: Resource[Any]) -> Address:
    return Address("apps/v1", "deployments", worker.namespace, worker.name)


def label_value(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 17]}-{digest(name)}"


def owner_of(body: Json) -> str | None:
    return next((each["uid"] for each in body["metadata"].get("ownerReferences") or () if each.get("controller")), None)


def left_by_worker(body: Json) -> bool:
    """Whether Warren made it for a Worker of its name, and nobody else has it. A restore gives that a new uid."""
    metadata = body["metadata"]
    own = {LABEL: label_value(metadata["name"])}
    controllers = {
        (each["apiVersion"], each["kind"], each["name"])
        for each in metadata.get("ownerReferences") or ()
        if each.get("controller")
    }
    return (
        controllers <= {(API_VERSION, WORKER.name, metadata["name"])}
        and "deletionTimestamp" not in metadata
        and {**own, _MANAGED_BY: FIELD_MANAGER}.items() <= mapping_at(metadata, "labels").items()
        and body["spec"]["selector"] == {"matchLabels": own}
    )


def summary(body: Json) -> Deployment:
    metadata = body["metadata"]
    return Deployment(
        scale=replace(with_details(scale_of(body), body), selector=f"{LABEL}={label_value(metadata['name'])}"),
        owner=owner_of(body),
        content=digest([(metadata.get("labels") or {}).get(LABEL), body["spec"]["template"]]),
        left_by_worker=left_by_worker(body),
        has_status=has_status(body),
        rollout=rollout_of(body),
        failed_at=failed_at(body),
    )


def _with(mapping: object, key: str, value: object) -> object:
    """What is not a mapping is passed on as it is, for the API server to refuse in its own words."""
    return {**(mapping or {}), key: value} if mapping is None or isinstance(mapping, dict) else mapping


def labelled(template: Json, worker: Resource[Any]) -> Json:
    """A pod or Job template with the Worker's label added."""
    metadata = template.get("metadata")
    labels = _with(metadata.get("labels") if isinstance(metadata, dict) else None, LABEL, label_value(worker.name))
    return {**template, "metadata": _with(metadata, "labels", labels)}


def owned_metadata(worker: Resource[Any]) -> Json:
    owner = {"apiVersion": API_VERSION, "kind": worker.ref.kind, "name": worker.name, "uid": worker.uid}
    return {
        "namespace": worker.namespace,
        "labels": {LABEL: label_value(worker.name), _MANAGED_BY: FIELD_MANAGER},
        "ownerReferences": [{**owner, "controller": True, "blockOwnerDeletion": True}],
    }


def manifest(worker: Resource[WorkerSpec], template: Json) -> Json:
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": worker.name, **owned_metadata(worker)},
        "spec": {
            "selector": {"matchLabels": {LABEL: label_value(worker.name)}},
            "template": labelled(template, worker),
        },
    }


async def read(kube: Kube, worker: Resource[Any]) -> Deployment | None:
    body = await kube.get(address(worker).path())
    return summary(body) if body else None


async def create(kube: Kube, worker: Resource[WorkerSpec], template: Json, replicas: int) -> Deployment:
    body = manifest(worker, template)
    body["spec"]["replicas"] = replicas
    collection = path("apps/v1", "deployments", worker.namespace)
    return summary(await kube.request("POST", collection, query={"fieldValidation": "Strict"}, body=body))


async def take_back(kube: Kube, worker: Resource[WorkerSpec]) -> Deployment | None:
    """Make the Worker the owner of a Deployment that was restored from a backup. Its pods go on running."""
    where = address(worker).path()
    live = await kube.get(where)
    if live and left_by_worker(live):
        metadata = live["metadata"]
        others = [each for each in metadata.get("ownerReferences") or () if not each.get("controller")]
        patch = {
            "resourceVersion": metadata["resourceVersion"],
            "ownerReferences": [*others, *owned_metadata(worker)["ownerReferences"]],
            "managedFields": [_as_ours(entry) for entry in metadata.get("managedFields") or ()],
        }
        live = await kube.merge_patch(where, {"metadata": patch})
    return summary(live) if live else None


def _as_ours(entry: Json) -> Json:
    """Whoever restored the pod template manages it, so what a later template drops would stay. This hands it over.

    The pods' annotations are left out, since taking away that of a restart would roll the Deployment.
    """
    spec = mapping_at(entry, "fieldsV1", "f:spec")
    if entry.get("manager") == FIELD_MANAGER or "f:selector" not in spec:
        return entry
    pod = {"f:spec": mapping_at(spec, "f:template", "f:spec")}
    pod["f:metadata"] = {"f:labels": mapping_at(spec, "f:template", "f:metadata", "f:labels")}
    return {**entry, "manager": FIELD_MANAGER, "operation": "Update", "fieldsV1": {"f:spec": {"f:template": pod}}}


async def update(kube: Kube, worker: Resource[WorkerSpec], template: Json) -> Deployment:
    where = address(worker).path()
    live = await kube.request("GET", where)
    if owner_of(live) != worker.uid:
        raise KubeError(409, "The Deployment now has another owner.")
    if entries := _as_applied(live["metadata"].get("managedFields") or []):
        version = live["metadata"]["resourceVersion"]
        live = await kube.merge_patch(where, {"metadata": {"resourceVersion": version, "managedFields": entries}})
    body = manifest(worker, template)
    body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
    return summary(await kube.apply(where, body))


def _as_applied(entries: list[Json]) -> list[Json] | None:
    """The managed fields with the create recast as an apply, or None if that has been done.

    An apply removes only what an earlier apply set, so a variable dropped from the first template would stay.
    """
    ours = [entry for entry in entries if entry.get("manager") == FIELD_MANAGER and not entry.get("subresource")]
    if len(ours) != 1 or ours[0]["operation"] == "Apply":
        return None
    fields = ours[0]["fieldsV1"]
    spec = {name: value for name, value in fields.get("f:spec", {}).items() if name != "f:replicas"}
    applied = {**ours[0], "operation": "Apply", "fieldsV1": {**fields, "f:spec": spec}}
    return [applied if entry is ours[0] else entry for entry in entries]


async def release(kube: Kube, worker: Resource[Any], *, keep: bool) -> None:
    """Delete the Worker's Deployment if it has one, or with `keep` make it outlive the Worker."""
    where = address(worker).path()
    live = await kube.get(where)
    if live is None or owner_of(live) != worker.uid:
        return
    seen = {"resourceVersion": live["metadata"]["resourceVersion"]}
    if keep:
        others = [each for each in live["metadata"]["ownerReferences"] if each["uid"] != worker.uid]
        await kube.merge_patch(where, {"metadata": {**seen, "ownerReferences": others}})
    else:
        await kube.request("DELETE", where, body={"preconditions": seen})
