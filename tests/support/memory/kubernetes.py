"""A control plane in memory, with the methods of the sandbox's. It checks no schema, rule or right."""

import functools
import json
from types import SimpleNamespace

import jsonpatch

from tests.support.audit import Write
from tests.support.memory import fields
from tests.support.memory.controller_manager import ControllerManager
from tests.support.memory.http import DirectEndpoint, HttpServer, NotInMemory, Reply
from tests.support.memory.objects import BUILT_IN, NAMESPACE, Kind, Objects, Refusal
from warren.api import crd
from warren.sandbox.kubeapi import KubeApi
from warren.sandbox.ports import LOOPBACK

OPERATOR_TOKEN = "operator"
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_NO_SUCH_PATH = 404, "NotFound", "the server could not find the requested resource"
_definitions = functools.cache(crd.definitions)


class ControlPlane(HttpServer):
    """It is its own audit log too."""

    def __init__(self, network):
        self._loop = network.timeline.servers
        self._kinds = {(kind.api_version, kind.plural): kind for kind in BUILT_IN}
        self._objects = Objects()
        self._writes = []
        self._compacted = 0
        self.apiserver = SimpleNamespace(running=True)
        port = network.free_port()
        network.listen(port, self)
        self.url = f"http://{LOOPBACK}:{port}"
        self.api = KubeApi(DirectEndpoint(self.url, network=network))
        ControllerManager(self._loop, self._objects, self._kinds.values)
        self._objects.create(NAMESPACE, None, {"metadata": {"name": "default"}}, "kube-apiserver")
        self.install_crds(_definitions())

    def install_crds(self, definitions):
        self._kinds |= {(kind.api_version, kind.plural): kind for kind in map(Kind.defined_by, definitions)}

    def compact(self):
        """A watch from any earlier version gets 410 Gone."""
        self._compacted = self._objects.version

    def writes(self):
        return list(self._writes)

    def handle(self, request):
        match request.segments:
            case ["version"]:
                return Reply(200, {"major": "1", "minor": "34"})
            case ["api"]:
                return Reply(200, {"versions": ["v1"]})
            case ["apis"]:
                return Reply(200, {"groups": self._groups()})
            case ["openapi", "v3", "apis", "warren.dev", "v1"]:
                schemas = {f"dev.warren.v1.{kind.name}": kind.schema for kind in self._kinds.values() if kind.schema}
                return Reply(200, {"components": {"schemas": schemas}})
            case ["api", version, *rest]:
                pass
            case ["apis", group, version, *rest]:
                version = f"{group}/{version}"
            case _:
                raise NotInMemory(request)
        namespace = None
        if len(rest) > 2 and rest[0] == "namespaces":
            _, namespace, *rest = rest
        plural, name, subresource = [*rest, None, None, None][:3]
        try:
            if plural is None:
                return Reply(200, {"resources": self._resources(version)})
            if (version, plural) not in self._kinds:
                raise Refusal(*_NO_SUCH_PATH)
            reply = self._act(request, self._kinds[version, plural], namespace, name, subresource)
        except Refusal as refusal:
            reply = Reply(refusal.body["code"], refusal.body)
        if request.method != "GET" and request.headers.get("authorization") == f"Bearer {OPERATOR_TOKEN}":
            name = name or request.json["metadata"].get("name")
            resource = "/".join(filter(None, [plural, subresource]))
            self._writes.append(Write(_VERBS[request.method], resource, namespace, name, reply.status))
        return reply

    def _groups(self):
        groups = []
        for each in sorted({version for version, _ in self._kinds} - {"v1"}):
            name, _, version = each.partition("/")
            only = {"groupVersion": each, "version": version}
            groups.append({"name": name, "versions": [only], "preferredVersion": only})
        return groups

    def _resources(self, version):
        resources = []
        for kind in (kind for kind in self._kinds.values() if kind.api_version == version):
            verbs = ["create", "delete", "get", "list", "patch", "update", "watch"]
            entry = {"singularName": kind.name.lower(), "kind": kind.name, "namespaced": kind.namespaced}
            resources.append({**entry, "name": kind.plural, "verbs": verbs})
            resources += [{**entry, "name": f"{kind.plural}/status"}] if kind.has_status else []
            resources += [{**entry, "name": f"{kind.plural}/scale", "kind": "Scale"}] if kind.replicas else []
        if not resources:
            raise Refusal(*_NO_SUCH_PATH)
        return resources

    def _act(self, request, kind, namespace, name, subresource):
        objects, query = self._objects, request.query
        manager = query.get("fieldManager", "test")
        options = {"strict": query.get("fieldValidation") == "Strict", "dry_run": "dryRun" in query}
        if not {None: True, "status": kind.has_status, "scale": kind.replicas}.get(subresource):
            raise Refusal(*_NO_SUCH_PATH)
        match request.method, name:
            case "GET", None if query.get("watch") == "true":
                return Reply(200, functools.partial(self._watch, kind, namespace, query))
            case "GET", None:
                return Reply(200, self._page(kind, namespace, query))
            case "POST", None:
                return Reply(201, objects.create(kind, namespace, request.json, manager, **options))
            case "DELETE", None:
                return Reply(200, {"items": [objects.delete(kind, body) for body in objects.all(kind, namespace)]})
        is_apply = "apply-patch" in request.headers.get("content-type", "")
        if is_apply and not objects.find(kind, namespace, name):
            return Reply(201, objects.create(kind, namespace, request.json, manager, manifest=request.json, **options))
        old = objects.get(kind, namespace, name)
        view = functools.partial(_scale, kind) if subresource == "scale" else lambda body: body
        if request.method == "GET":
            return Reply(200, view(old))
        if request.method == "DELETE":
            wanted = (request.json if request.body else {}).get("preconditions", {})
            if not wanted.items() <= old["metadata"].items():
                raise Refusal(409, "Conflict", "Operation cannot be fulfilled")
            return Reply(200, objects.delete(kind, old))
        body = fields.applied(old, request.json, manager) if is_apply else _changed(view(old), request)
        if subresource == "scale":
            body = fields.merge_patch(old, {"metadata": {"resourceVersion": body["metadata"]["resourceVersion"]}}) | {
                "spec": fields.merge_patch(old, fields.nested(kind.replicas[0], body["spec"].get("replicas", 0)))[
                    "spec"
                ]
            }
        manifest = request.json if is_apply else None
        return Reply(200, view(objects.update(kind, old, body, manager, subresource, manifest=manifest, **options)))

    def _page(self, kind, namespace, query):
        items = [body for body in self._objects.all(kind, namespace) if _is_selected(body, namespace, query)]
        version, after = json.loads(query.get("continue", "null")) or (self._objects.version, [])
        items = [body for body in items if _position(body) > after]
        page = items[: int(query.get("limit", len(items)))]
        metadata = {"resourceVersion": str(version)}
        if len(page) < len(items):
            metadata["continue"] = json.dumps([version, _position(page[-1])])
        if not kind.schema:
            page = [fields.merge_patch(body, {"apiVersion": None, "kind": None}) for body in page]
        return {"apiVersion": kind.api_version, "kind": f"{kind.name}List", "metadata": metadata, "items": page}

    def _watch(self, kind, namespace, query, connection):
        def send(type, body):
            connection.send_chunk(json.dumps({"type": type, "object": body}).encode() + b"\n")

        def changed(change):
            if change.kind.title == kind.title:
                was = change.old and _is_selected(change.old, namespace, query)
                if not change.is_gone and _is_selected(change.new, namespace, query):
                    send("MODIFIED" if was else "ADDED", change.new)
                elif was:
                    send("DELETED", change.new)

        def end():
            self._objects.listeners.remove(changed)
            connection.send_chunk(b"")

        since = int(query["resourceVersion"])
        if since < self._compacted:
            send("ERROR", Refusal(410, "Expired", "The resourceVersion for the provided watch is too old.").body)
            connection.send_chunk(b"")
            return
        for change in self._objects.history:
            if change.version > since:
                changed(change)
        self._objects.listeners.append(changed)
        self._loop.call_later(float(query.get("timeoutSeconds", 1800)), end)


def _position(body):
    return [body["metadata"].get("namespace", ""), body["metadata"]["name"]]


def _is_selected(body, namespace, query):
    return (
        namespace in (None, body["metadata"].get("namespace"))
        and fields.selects(query.get("labelSelector"), body["metadata"].get("labels", {}).get)
        and fields.selects(query.get("fieldSelector"), lambda path: fields.at(body, path.split(".")))
    )


def _changed(body, request):
    if request.method == "PUT":
        return request.json
    if "json-patch" not in request.headers["content-type"]:
        return fields.merge_patch(body, request.json)
    try:
        return jsonpatch.apply_patch(body, request.json)
    except jsonpatch.JsonPatchException:
        raise Refusal(422, "Invalid", "the server rejected our request due to an error in our request") from None


def _scale(kind, body):
    wanted, present = (fields.at(body, path) for path in kind.replicas)
    if wanted is None:
        raise Refusal(500, "InternalError", f'the spec replicas field ".{".".join(kind.replicas[0])}" does not exist')
    labels = fields.at(body, ("spec", "selector", "matchLabels")) or {}
    selector = {"selector": ",".join(f"{key}={value}" for key, value in sorted(labels.items()))} if labels else {}
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {key: body["metadata"][key] for key in ("name", "namespace", "uid", "resourceVersion")},
        "spec": {"replicas": wanted} if wanted else {},
        "status": {"replicas": present or 0, **selector},
    }
