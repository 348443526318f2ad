"""Any workload, through its scale subresource."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from warren.api.base import Json
from warren.api.worker import grace_period, mapping_at
from warren.kube.client import FIELD_MANAGER, Kube, path
from warren.kube.errors import KubeError


class Workload(NamedTuple):
    """A workload, whichever version of its API names it."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def named(cls, api_version: str, kind: str, namespace: str, name: str) -> Self:
        return cls(api_version.rpartition("/")[0], kind, namespace, name)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Address(NamedTuple):
    api_version: str
    plural: str
    namespace: str
    name: str

    def path(self, *subresource: str) -> str:
        return path(self.api_version, self.plural, self.namespace, self.name, *subresource)


@dataclass(frozen=True, slots=True)
class Scale:
    uid: str
    version: str
    replicas: int
    """The count that it is set to."""
    pods: int
    selector: str | None
    ready: int | None = None
    """The scale subresource does not tell this and the grace period, but the workload itself does."""
    grace_period: int | None = None
    template: str | None = None
    """A digest of its pod template."""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class NotScalable(Exception):
    pass


def scale_of(body: Json) -> Scale:
    """From a Scale or a Deployment. Both omit a count of zero."""
    metadata, status = body["metadata"], body.get("status") or {}
    return Scale(
        uid=metadata.get("uid", ""),
        version=metadata["resourceVersion"],
        replicas=(body.get("spec") or {}).get("replicas") or 0,
        pods=status.get("replicas") or 0,
        selector=status.get("selector") or None,
    )


async def find_plural(kube: Kube, api_version: str, kind: str) -> str | None:
    """The kind's name in URLs, or None if the API server has no such kind. Raises NotScalable."""
    found = await kube.get("/api/v1" if api_version == "v1" else f"/apis/{api_version}")
    kinds = {resource["name"]: resource["kind"] for resource in (found or {}).get("resources") or ()}
    plural = next((name for name, each in kinds.items() if each == kind and "/" not in name), None)
    if plural and f"{plural}/scale" not in kinds:
        raise NotScalable
    return plural


async def read_scale(kube: Kube, address: Address) -> Scale | None:
    body = await kube.get(address.path("scale"))
    return scale_of(body) if body else None


def with_details(scale: Scale, workload: Json, *, built_in: bool = True) -> Scale:
    """The built-in kinds omit a count of zero. Other kinds may not count ready replicas at all."""
    ready = mapping_at(workload, "status").get("readyReplicas", 0 if built_in else None)
    grace = grace_period(mapping_at(workload, "spec", "template", "spec"))
    template = mapping_at(workload, "spec", "template")
    ready = ready if isinstance(ready, int) else None
    return replace(scale, ready=ready, grace_period=grace, template=digest(template) if template else None)


async def read_details(kube: Kube, address: Address, scale: Scale) -> Scale:
    """They stay unknown if Warren may only read the scale subresource."""
    try:
        return with_details(scale, await kube.get(address.path()) or {}, built_in=address.api_version == "apps/v1")
    except KubeError:
        return scale


async def write_scale(kube: Kube, address: Address, seen: Scale, replicas: int) -> Scale:
    """Fails with 409 if the workload has changed since it was seen: an intended increase could then be a decrease."""
    patch = {"metadata": {"resourceVersion": seen.version}, "spec": {"replicas": replicas}}
    written = scale_of(await kube.merge_patch(address.path("scale"), patch))
    if written.replicas != replicas:
        raise KubeError(422, f"it stored {written.replicas} replicas instead of {replicas}")
    return written


async def replicas_writer(kube: Kube, address: Address) -> str | None:
    """The other field manager that last set the count, as far as Warren may see."""
    try:
        body = await kube.get(address.path())
    except KubeError:
        return None
    writers = [
        (entry.get("time") or "", entry.get("manager"))
        for entry in (body["metadata"].get("managedFields") if body else None) or ()
        if entry.get("manager") not in (None, FIELD_MANAGER)
        and "f:replicas" in (entry.get("fieldsV1") or {}).get("f:spec", {})
    ]
    return str(max(writers)[1]) if writers else None
