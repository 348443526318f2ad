"""What the tests need of a cluster with real pods, whichever kind of node provides it."""

import base64
import contextlib
import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests import tools
from warren.sandbox import Process, free_port
from warren.sandbox.kubeapi import KubeApi
from warren.sandbox.process import clean_environment
from warren.sandbox.web import Endpoint


class Cluster:
    """`kubeconfig` is in a private folder, where the clients keep their caches too."""

    def __init__(self, kubeconfig: Path) -> None:
        self._folder = kubeconfig.parent
        self.env = clean_environment() | {
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(self._folder / "kubectl"),
            **{f"HELM_{kind}_HOME": str(self._folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
        }
        config = json.loads(self.kubectl("config", "view", "--flatten", "--minify", "--output=json"))
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        tls = ssl.create_default_context(cadata=_decode(cluster["certificate-authority-data"]))
        identity = self._folder / "admin.pem"
        identity.write_text(_decode(user["client-certificate-data"]) + _decode(user["client-key-data"]))
        tls.load_cert_chain(identity)
        self.api = KubeApi(Endpoint(cluster["server"], tls=tls))

    def kubectl(self, *args, input=""):
        return tools.run(tools.kubectl(), *args, env=self.env, input=input)

    def helm(self, *args):
        return tools.run(tools.helm(), *args, env=self.env, input="")

    def pods(self, namespace, selector=""):
        """Those that run and have not been told to stop."""
        return [
            pod
            for pod in self.api.items("Pod", namespace, labelSelector=selector)
            if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        ]

    def log(self, pod):
        path = self.api.path("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])
        return self.api.endpoint.request("GET", f"{path}/log", query={"timestamps": "true"}) or ""

    @contextlib.contextmanager
    def forward(self, namespace, target, remote_port):
        """A port on loopback that leads to a pod or Service."""
        port = free_port()
        command = [tools.kubectl(), "-n", namespace, "port-forward", target, f"{port}:{remote_port}"]
        with Process("port-forward", command, log=self._folder / f"{port}.log", env=self.env) as process:
            process.wait_until(lambda: "Forwarding" in process.output())
            yield port


@dataclass(frozen=True)
class Node:
    cluster: Cluster
    rabbitmq_pod: dict
    """The spec of a pod whose first container runs RabbitMQ with its management plugin."""
    kill_container: Callable[[str], None]
    image_bytes: dict[str, int]

    def kill(self, pod):
        """SIGKILL, with none of the warning that deleting a pod gives."""
        self.kill_container(pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2])


def _decode(data):
    return base64.b64decode(data).decode()
