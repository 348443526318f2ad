"""Warren installed by its chart, and the work-queue example running on it."""

import json
import re
import sys
from dataclasses import dataclass
from datetime import datetime

from tests import tools
from tests.e2e import messaging
from tests.support import eventually, resource
from tests.support.amqp import Amqp
from warren.kube.lease import Record

TIMEOUT = 120


def name_of(pod):
    return pod["metadata"]["name"]


@dataclass(frozen=True, order=True)
class Line:
    time: float
    pod: str
    text: str


class Install:
    """The application has a namespace and a vhost, both named `name`."""

    def __init__(self, node, rabbitmq, name, *, scoped, rbac=None):
        self.node, self.cluster, self.api, self.rabbitmq = node, node.cluster, node.cluster.api, rabbitmq
        self.name = name
        self.amqp = Amqp(rabbitmq.uri(name))
        self._lines = set()
        broker = {
            "managementUrl": f"http://{messaging.HOST}:15672",
            "amqpUrl": f"amqp://{messaging.HOST}:5672",
            "credentialsSecretRef": {"name": "rabbitmq"},
            "defaultVhost": name,
        }
        self._values = {
            "image": {"tag": "dev"},
            "watchNamespaces": [name] if scoped else [],
            "rbac": {"writeSecrets": True, "patchPods": True, **(rbac or {})},
            "defaultBroker": {"enabled": True, "namespace": name, "spec": broker},
        }

    def start(self):
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        login = {"username": messaging.USERNAME, "password": messaging.PASSWORD}
        self.api.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "warren", "labels": restricted}},
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}},
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "rabbitmq"}, "stringData": login},
            namespace=self.name,
        )
        self.helm("install")
        example = (tools.ROOT / "examples/work-queue.yaml").read_text()
        self.api.apply(resource("Vhost", self.name), example, namespace=self.name)
        self.wait_ready()

    def helm(self, verb, *args):
        values = [f"--set-json={key}={json.dumps(value)}" for key, value in self._values.items()]
        self.cluster.helm(verb, "warren", tools.CHART, "--namespace=warren", "--wait", *values, *args)

    def cli(self, *args):
        command = [sys.executable, "-m", "warren", *args, "-n", self.name, "-o", "json"]
        return json.loads(tools.run(*command, env=self.cluster.env, input=""))

    def edit(self, kind, name, **spec):
        self.api.patch(kind, name, {"spec": spec}, self.name)

    def wait_ready(self):
        self.cluster.kubectl("wait", "warren", "--all", "-n", self.name, "--for=condition=Ready", "--timeout=2m")

    # The operator

    def operators(self):
        return self.cluster.pods("warren")

    def holder(self):
        return Record(self.api.get("Lease", "warren", "warren")).holder

    def leader(self):
        """Its pod, once a standby is ready too."""

        def settled():
            pods = {name_of(pod): pod for pod in self.operators() if pod["status"]["containerStatuses"][0]["ready"]}
            return len(pods) == 2 and pods[(self.holder() or "").partition("_")[0]]

        return eventually(settled, TIMEOUT)

    def operator_complaints(self):
        log = "".join(map(self.cluster.log, self.operators()))
        return re.findall(r"(?im)^.*(?:forbidden|traceback|\berror\b).*$", log)

    # The application

    def publish(self, message_id, **job):
        self.amqp.publish("emails", json.dumps(job), message_id=message_id)

    def workers(self):
        return self.cluster.pods(self.name)

    def wait_workers(self, count):
        def reached():
            replicas = self.api.get("Deployment", "mailer", self.name)["spec"]["replicas"]
            return replicas == len(self.workers()) == self.amqp.consumers("emails") == count

        eventually(reached, TIMEOUT, explain=lambda: self.cluster.kubectl("events", "-n", self.name))
        return self.workers()

    def lines(self, pattern):
        """What workers have logged, oldest first. A pod's log goes with the pod, so each call keeps what it read."""
        for pod in self.workers():
            for line in self.cluster.log(pod).splitlines():
                stamp, _, text = line.partition(" ")
                if stamp[:1].isdigit():
                    self._lines.add(Line(datetime.fromisoformat(stamp).timestamp(), name_of(pod), text))
        return sorted(line for line in self._lines if re.search(pattern, line.text))

    def wait_lines(self, pattern, count=1):
        def enough():
            found = self.lines(pattern)
            return found if len(found) >= count else None

        return eventually(enough, TIMEOUT, interval=0.4, explain=lambda: "\n".join(map(str, self.lines(""))))
