"""A cluster from kind, with the images built by Docker."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.tools import run
from tools.node.cluster import Cluster, Node

RABBITMQ_POD = {"containers": [{"name": "rabbitmq", "image": "rabbitmq:4.3-management"}]}


@contextlib.contextmanager
def start(contexts: dict[str, Path], logs: Path) -> Iterator[Node]:
    if not (shutil.which("kind") and shutil.which("docker")):
        raise RuntimeError("NODE=kind needs kind and docker on the PATH.")
    for tag, context in contexts.items():
        run("docker", "build", "--tag", tag, context)
    sizes = {tag: int(run("docker", "image", "inspect", "--format={{.Size}}", tag)) for tag in contexts}
    name = f"warren-e2e-{os.getpid()}"

    def kill(container_id: str) -> None:
        task = ["-n", "k8s.io", "tasks", "kill", "--signal=SIGKILL", container_id]
        run("docker", "exec", f"{name}-control-plane", "ctr", *task)

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        kubeconfig = Path(folder, "kubeconfig")
        this = [f"--name={name}", f"--kubeconfig={kubeconfig}"]
        run("kind", "create", "cluster", *this, "--wait=5m")
        cleanup.callback(run, "kind", "delete", "cluster", *this)
        cleanup.callback(run, "kind", "export", "logs", f"--name={name}", logs)
        run("kind", "load", "docker-image", f"--name={name}", *contexts)
        yield Node(Cluster(kubeconfig), RABBITMQ_POD, kill, sizes)
