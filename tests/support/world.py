"""A test's own corner of the shared stack: a namespace, a vhost, and a Broker `default` that joins them."""

import asyncio
import base64
import contextlib
import dataclasses
import secrets
from urllib.parse import quote

import yaml

from tests.support.amqp import Amqp
from tests.support.waiting import TIMEOUT, eventually, stays
from warren.api.kinds import KINDS
from warren.sandbox import HttpError, SandboxError
from warren.sandbox.management import Management


def resource(kind, name, /, *, metadata=None, **spec):
    """A manifest of one of Warren's kinds: `resource("Queue", "jobs", deliveryLimit=3)`."""
    return {
        "apiVersion": "warren.dev/v1",
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
        "spec": spec,
    }


def custom_kind(group, kind, version="v1", **more):
    """The CRD of somebody else's kind, which takes any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema, **more}],
        },
    }


class World:
    """Methods that name an object take `namespace=`, which is the world's own unless given.

    `broker` overrides fields of the Broker's spec (None removes one); `broker=False` makes no Broker.
    """

    def __init__(self, plane, rabbitmq, operator=None, *, audit=None, broker=None):
        self.plane, self.rabbitmq, self.operator = plane, rabbitmq, operator
        self.kube, self.api = plane.api, rabbitmq.api
        self._audit = audit
        self._log_start = len(operator.process.output()) if operator else 0
        self._namespaces, self._vhosts, self._users, self._connections = [], [], [], []
        self.id = f"t{secrets.token_hex(4)}"
        self.namespace = self.new_namespace(self.id)
        self.vhost = self.new_vhost(self.id)
        self.amqp = self.connect()
        self.put_secret("rabbitmq", username=rabbitmq.username, password=rabbitmq.password)
        if broker is not False:
            self.apply(self.broker(**(broker or {})))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    # Kubernetes

    def broker(self, name="default", /, **overrides):
        """The manifest of a Broker for this world's RabbitMQ and vhost."""
        spec = {
            "managementUrl": self.rabbitmq.management_url,
            "amqpUrl": self.rabbitmq.amqp_url,
            "credentialsSecretRef": {"name": "rabbitmq"},
            "defaultVhost": self.vhost,
            "resyncInterval": "2s",
            "id": self.id if name == "default" else f"{self.id}.{name}",
            **overrides,
        }
        return resource("Broker", name, **{field: value for field, value in spec.items() if value is not None})

    def apply(self, *manifests, namespace=None, **options):
        """Server-side apply of YAML text, dicts or lists of dicts. A refusal raises HttpError."""
        return self.kube.apply(*manifests, namespace=namespace or self.namespace, **options)

    def get(self, kind, name, namespace=None):
        return self.kube.get(kind, name, namespace or self.namespace)

    def find(self, kind, name, namespace=None):
        return self.kube.find(kind, name, namespace or self.namespace)

    def items(self, kind, namespace=None, **query):
        return self.kube.items(kind, namespace or self.namespace, **query)

    def status(self, kind, name, namespace=None):
        return self.get(kind, name, namespace).get("status", {})

    def patch(self, kind, name, patch, namespace=None, subresource=""):
        return self.kube.patch(kind, name, patch, namespace or self.namespace, subresource)

    def delete(self, kind, name, namespace=None):
        """Ask for deletion; `wait_gone` waits for the finalizers."""
        self.kube.delete(kind, name, namespace or self.namespace)

    def events(self, name, namespace=None):
        return self.items("Event", namespace, fieldSelector=f"involvedObject.name={name}")

    def put_secret(self, name, /, namespace=None, **values):
        data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
        self.apply(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data},
            namespace=namespace,
        )

    def secret(self, name, namespace=None):
        data = self.get("Secret", name, namespace).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def replicas(self, name, namespace=None):
        return self.get("Deployment", name, namespace)["spec"]["replicas"]

    def new_namespace(self, name=None, labels=None):
        name = name or f"{self.id}-{len(self._namespaces)}"
        self.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}})
        self._namespaces.append(name)
        return name

    def compact(self):
        """Has the API server forget its history, so that a watch from any earlier version gets 410 Gone."""
        revision = self.kube.endpoint.request("GET", "/api/v1/namespaces", query={"limit": 1})["metadata"][
            "resourceVersion"
        ]
        self.plane.etcd_api.request("POST", "/v3/kv/compaction", {"revision": revision, "physical": True})

    def kubernetes_writes(self):
        """What the operator has written in this world's namespaces so far."""
        return [write for write in self._audit.writes() if write.namespace in self._namespaces]

    # Waiting

    def condition(self, kind, name, namespace=None, type="Ready"):
        """The condition, or None while the status is about an older generation."""
        found = self.get(kind, name, namespace)
        status = found.get("status", {})
        if status.get("observedGeneration") != found["metadata"]["generation"]:
            return None
        return next((each for each in status.get("conditions", []) if each["type"] == type), None)

    def wait_ready(self, kind, name, namespace=None, timeout=TIMEOUT):
        __tracebackhide__ = True
        return self._wait_condition(kind, name, namespace, timeout, "Ready", lambda ready: ready["status"] == "True")

    def wait_reason(self, kind, name, reason, namespace=None, timeout=TIMEOUT, *, saying=""):
        """Wait for Ready to have this reason, and a message that contains `saying`."""
        __tracebackhide__ = True

        def matches(ready):
            return ready.get("reason") == reason and saying in ready.get("message", "")

        return self._wait_condition(kind, name, namespace, timeout, f"{reason} {saying}".strip(), matches)

    def wait_gone(self, kind, name, namespace=None, timeout=TIMEOUT):
        __tracebackhide__ = True
        eventually(
            lambda: self.find(kind, name, namespace) is None,
            timeout,
            explain=lambda: self._explain(kind, name, namespace, "gone"),
        )

    def settle(self, *manifests, namespace=None, timeout=TIMEOUT):
        """Apply, and wait until each of Warren's resources among them is Ready."""
        __tracebackhide__ = True
        for each in self.apply(*manifests, namespace=namespace):
            if each["apiVersion"].startswith("warren.dev/"):
                self.wait_ready(each["kind"], each["metadata"]["name"], each["metadata"]["namespace"], timeout)

    eventually = staticmethod(eventually)
    run = staticmethod(asyncio.run)
    stays = staticmethod(stays)

    def operator_log(self):
        """What the operator has logged since this world began."""
        return self.operator.process.output()[self._log_start :] if self.operator else ""

    def _wait_condition(self, kind, name, namespace, timeout, wanted, matches):
        __tracebackhide__ = True

        def check():
            ready = self.condition(kind, name, namespace)
            return ready if ready and matches(ready) else None

        return eventually(check, timeout, explain=lambda: self._explain(kind, name, namespace, wanted))

    def _explain(self, kind, name, namespace, wanted):
        found = self.find(kind, name, namespace)
        state = found and {"generation": found["metadata"].get("generation"), "status": found.get("status")}
        log = "\n".join(self.operator_log().splitlines()[-25:])
        return f"{kind} {name} should be {wanted}, but is:\n{yaml.safe_dump(state)}\nOperator log:\n{log}"

    # RabbitMQ

    def new_vhost(self, name=None, *, create=True):
        """A vhost that is deleted with the world. With `create=False`, just such a name."""
        name = name or f"{self.id}-{len(self._vhosts)}"
        self._vhosts.append(name)
        if create:
            self.api.put("vhosts", name)
            self.api.put("permissions", name, self.rabbitmq.username, configure=".*", write=".*", read=".*")
        return name

    def new_user(self, tags="policymaker", vhosts=None):
        """Name and password of a broker user with all permissions on `vhosts`, by default the world's."""
        name, password = f"{self.id}-user{len(self._users)}", secrets.token_hex(8)
        self._users.append(name)
        self.api.put("users", name, password=password, tags=tags)
        for vhost in [self.vhost] if vhosts is None else vhosts:
            self.api.put("permissions", vhost, name, configure=".*", write=".*", read=".*")
        return name, password

    def api_as(self, username, password):
        """Like `world.api`, for another user."""
        api = Management(self.rabbitmq.management_url, username, password)
        api.endpoint = dataclasses.replace(self.api.endpoint, authorization=api.endpoint.authorization)
        return api

    def uri(self, vhost=None, username=None, password=None):
        username = quote(username or self.rabbitmq.username, safe="")
        password = quote(password or self.rabbitmq.password, safe="")
        address = self.rabbitmq.amqp_url.replace("//", f"//{username}:{password}@")
        return f"{address}/{quote(vhost or self.vhost, safe='')}"

    def connect(self, vhost=None, username=None, password=None, *, uri=None):
        """Another AMQP client like `world.amqp`, closed with the world."""
        self._connections.append(self.amqp_client(uri or self.uri(vhost, username, password)))
        return self._connections[-1]

    def amqp_client(self, uri):
        return Amqp(uri)

    def queue(self, name, vhost=None):
        """The queue as the broker has it now, or None."""
        return self.api.find("queues", vhost or self.vhost, name, disable_stats="true")

    def close(self):
        for connection in self._connections:
            connection.close()
        if not self.plane.apiserver.running:
            self.plane.start_apiserver()
        for namespace in self._namespaces:
            self._empty(namespace)
        if self.rabbitmq.server.running:
            for vhost in self._vhosts:
                self.api.delete("vhosts", vhost)
            for user in self.api.get("users"):
                if user["name"].startswith(self.id):
                    self.api.delete("users", user["name"])

    def _empty(self, namespace):
        # The namespace itself stays: deleting one costs the API server a hundred requests.
        for kind in reversed(KINDS):
            with contextlib.suppress(SandboxError):  # No such kind on a control plane without the CRDs.
                eventually(lambda kind=kind: self._remove_all(f"warren.dev/v1/{kind}", namespace))
        self.kube.delete("Deployment", None, namespace)

    def _remove_all(self, kind, namespace):
        if not self.kube.items(kind, namespace):
            return True
        self.kube.delete(kind, None, namespace)
        for each in self.kube.items(kind, namespace):
            with contextlib.suppress(HttpError):
                self.kube.patch(kind, each["metadata"]["name"], {"metadata": {"finalizers": None}}, namespace)
        return not self.kube.items(kind, namespace)
