"""The API server's objects, with their versions, generations and finalizers."""

import itertools
import json
import uuid
from typing import NamedTuple

from tests.support.memory import fields
from warren import clock
from warren.api.conditions import timestamp

_SYSTEM_FIELDS = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")


class Refusal(Exception):
    def __init__(self, status, reason, message):
        self.body = {"kind": "Status", "status": "Failure", "code": status, "reason": reason, "message": message}


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str
    namespaced: bool = True
    has_status: bool = False
    replicas: tuple | None = None
    """With a scale subresource, the paths of the wanted and the present count."""
    schema: dict | None = None
    """Only custom kinds have one."""

    @classmethod
    def defined_by(cls, definition):
        spec = definition["spec"]
        (version,) = spec["versions"]
        subresources = version.get("subresources", {})
        scale = subresources.get("scale")
        replicas = scale and tuple(scale[f"{part}ReplicasPath"].split(".")[1:] for part in ("spec", "status"))
        names = f"{spec['group']}/{version['name']}", spec["names"]["kind"], spec["names"]["plural"]
        schema = version["schema"]["openAPIV3Schema"]
        return cls(*names, spec["scope"] == "Namespaced", "status" in subresources, replicas, schema)

    @property
    def title(self):
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}".rstrip(".")


_REPLICAS = ("spec", "replicas"), ("status", "replicas")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
POD = Kind("v1", "Pod", "pods", has_status=True)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", has_status=True, replicas=_REPLICAS)
BUILT_IN = (
    NAMESPACE,
    POD,
    DEPLOYMENT,
    Kind("v1", "ConfigMap", "configmaps"),
    Kind("v1", "Event", "events"),
    Kind("v1", "Secret", "secrets"),
    Kind("v1", "Service", "services"),
    Kind("apps/v1", "StatefulSet", "statefulsets", has_status=True, replicas=_REPLICAS),
    Kind("apps/v1", "DaemonSet", "daemonsets", has_status=True),
    Kind("batch/v1", "Job", "jobs", has_status=True),
    Kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", has_status=True),
    Kind("coordination.k8s.io/v1", "Lease", "leases"),
)


class Change(NamedTuple):
    version: int
    kind: Kind
    old: dict | None
    new: dict
    is_gone: bool = False


def _intent(body):
    return {key: value for key, value in body.items() if key not in ("metadata", "status")}


class Objects:
    """A stored object is never changed in place."""

    def __init__(self):
        self.version = 1
        self.history = []
        self.listeners = []
        self._stored = {}
        self._suffixes = itertools.count(0x10000)

    def all(self, kind, namespace=None):
        found = self._stored.get(kind.title, {})
        return [body for (within, _), body in sorted(found.items()) if namespace in (None, within)]

    def find(self, kind, namespace, name):
        return self._stored.get(kind.title, {}).get((namespace or "", name))

    def get(self, kind, namespace, name):
        if body := self.find(kind, namespace, name):
            return body
        raise Refusal(404, "NotFound", f'{kind.title} "{name}" not found')

    def create(self, kind, namespace, body, manager, *, manifest=None, strict=False, dry_run=False):
        metadata = body["metadata"]
        name = metadata.get("name") or f"{metadata['generateName']}{next(self._suffixes):x}"
        if kind.namespaced and self.get(NAMESPACE, None, namespace)["metadata"].get("deletionTimestamp"):
            raise Refusal(403, "Forbidden", f"unable to create new content in namespace {namespace}")
        if self.find(kind, namespace, name):
            raise Refusal(409, "AlreadyExists", f'{kind.title} "{name}" already exists')
        system = {"name": name, "uid": str(uuid.uuid4()), "creationTimestamp": timestamp(clock.wall())}
        system |= {"namespace": namespace} if kind.namespaced else {}
        system |= {"generation": 1} if kind.has_status or kind.schema else {}
        system |= {"labels": {"kubernetes.io/metadata.name": name}} if kind == NAMESPACE else {}
        body = fields.merge_patch(body, {"apiVersion": kind.api_version, "kind": kind.name, "metadata": system})
        new = self._completed(kind, fields.merge_patch(body, {"status": None}) if kind.has_status else body, strict)
        self._note_manager(None, new, manager, manifest, None)
        return new if dry_run else self._store(kind, None, new)

    def update(self, kind, old, body, manager, subresource=None, *, manifest=None, strict=False, dry_run=False):
        known = old["metadata"]
        if body["metadata"].get("resourceVersion") not in (None, known["resourceVersion"]):
            raise Refusal(
                409,
                "Conflict",
                f'Operation cannot be fulfilled on {kind.title} "{known["name"]}": the object has been modified; '
                "please apply your changes to the latest version and try again",
            )
        if subresource == "status":
            body = old | {"status": body.get("status")}
        elif kind.has_status:
            body = body | {"status": old.get("status")}
        system = {key: known.get(key) for key in _SYSTEM_FIELDS}
        new = self._completed(kind, body | {"metadata": fields.merge_patch(body["metadata"], system)}, strict)
        metadata = new["metadata"]
        if known.get("deletionTimestamp") and set(metadata.get("finalizers", ())) - set(known.get("finalizers", ())):
            raise Refusal(422, "Invalid", "no new finalizers can be added if the object is being deleted")
        if "generation" in known and _intent(new) != _intent(old):
            metadata["generation"] += 1
        metadata.setdefault("managedFields", known["managedFields"])
        self._note_manager(old, new, manager, manifest, subresource)
        if dry_run or new == old:
            return new
        return self._store(kind, old, new, is_gone="deletionTimestamp" in metadata and "finalizers" not in metadata)

    def delete(self, kind, old):
        metadata = old["metadata"]
        if not metadata.get("finalizers") and kind != NAMESPACE:
            return self.remove(kind, old)
        if "deletionTimestamp" in metadata:
            return old
        mark = {"deletionTimestamp": timestamp(clock.wall())}
        mark |= {"generation": metadata["generation"] + 1} if "generation" in metadata else {}
        return self._store(kind, old, fields.merge_patch(old, {"metadata": mark}))

    def remove(self, kind, old):
        return self._store(kind, old, old, is_gone=True)

    def _completed(self, kind, body, strict):
        body = {key: value for key, value in json.loads(json.dumps(body)).items() if value is not None}
        body["metadata"] = {key: value for key, value in body["metadata"].items() if value not in (None, [], {})}
        if kind.schema:
            unknown, envelope = [], {key: body.pop(key) for key in ("apiVersion", "kind", "metadata")}
            body = envelope | fields.conformed(kind.schema, body, unknown)
            if strict and unknown:
                raise Refusal(422, "Invalid", f'strict decoding error: unknown field "{unknown[0]}"')
        elif kind.replicas:
            defaults = {"replicas": 1, "template": {"spec": {"terminationGracePeriodSeconds": 30}}}
            body["spec"] = fields.merge_patch(defaults, body["spec"])
        return body

    def _note_manager(self, old, new, manager, manifest, subresource):
        writer = manager, "Apply" if manifest else "Update", subresource
        new["metadata"]["managedFields"] = fields.managed_fields(old, new, writer, manifest, timestamp(clock.wall()))

    def _store(self, kind, old, new, is_gone=False):
        self.version += 1
        new = new | {"metadata": new["metadata"] | {"resourceVersion": str(self.version)}}
        stored = self._stored.setdefault(kind.title, {})
        key = new["metadata"].get("namespace", ""), new["metadata"]["name"]
        if is_gone:
            del stored[key]
        else:
            stored[key] = new
        self.history.append(Change(self.version, kind, old, new, is_gone))
        for listener in list(self.listeners):
            listener(self.history[-1])
        return new
