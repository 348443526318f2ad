"""Reading Warren's own resources, and writing their status, finalizer and events. A spec is never written."""

import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

from warren import clock
from warren.api.base import API_VERSION, GROUP, Json
from warren.api.conditions import MAX_MESSAGE, Event, timestamp
from warren.api.kinds import Kind
from warren.api.resource import FINALIZER, Resource
from warren.kube.client import FIELD_MANAGER, Kube, path, resource_path
from warren.kube.errors import KubeError


async def list_bodies(kube: Kube, kind: Kind[Any], namespaces: Sequence[str] = ()) -> AsyncIterator[Json]:
    """The resources of a kind in these namespaces, or in all if none is given."""
    for namespace in namespaces or (None,):
        try:
            async for body in kube.items(path(API_VERSION, kind.plural, namespace)):
                yield body
        except KubeError as error:
            if error.status != 404:
                raise
            raise KubeError(404, f"The CRD {kind.plural}.{GROUP} is not installed.") from None


def _same_uid(resource: Resource[Any]) -> Json:
    """A JSON patch test that fails if the resource was replaced by a new one of the same name."""
    return {"op": "test", "path": "/metadata/uid", "value": resource.uid}


async def write_status(kube: Kube, resource: Resource[Any], status: Json) -> Json:
    replace = {"op": "add", "path": "/status", "value": status}
    return await kube.json_patch(resource_path(resource.ref, "status"), [_same_uid(resource), replace])


async def set_finalizer(kube: Kube, resource: Resource[Any], present: bool) -> Json:
    finalizers = [name for name in resource.finalizers if name != FINALIZER] + ([FINALIZER] if present else [])
    # The version makes the write fail rather than drop a finalizer that somebody has just added.
    metadata = {"finalizers": finalizers, "resourceVersion": resource.resource_version}
    return await kube.merge_patch(resource_path(resource.ref), {"metadata": metadata})


async def post_event(kube: Kube, resource: Resource[Any], event: Event) -> None:
    now = timestamp(clock.wall())
    body = {
        "metadata": {"name": f"{resource.name[:200].rstrip('.-')}.{time.time_ns():x}"},
        "involvedObject": {"apiVersion": API_VERSION, **resource.ref._asdict(), "uid": resource.uid},
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "message": event.message[:MAX_MESSAGE],
        "source": {"component": FIELD_MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    await kube.create(path("v1", "events", resource.namespace), body)
