"""Starts the node in private namespaces, and moves the tests into its network for as long as it runs."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.tools import ROOT, kubectl
from tools.node import cgroups, images, packages, rabbitmq, settings
from tools.node.cluster import Cluster, Node

CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def start(contexts: dict[str, Path], logs: Path) -> Iterator[Node]:
    if os.geteuid() or not shutil.which("apt-get") or "memory" not in cgroups.current():
        raise RuntimeError("This node needs root, Debian and cgroup v1. Elsewhere: make e2e NODE=kind")
    # Whatever has to be downloaded comes first: the node's network has no way out.
    programs = packages.fetch()
    rabbitmq_pod = rabbitmq.pod()
    builder = images.Builder(programs)
    builder.prune()
    builder.make_base()
    for tag, context in contexts.items():
        builder.build(tag, context)

    with tempfile.TemporaryDirectory(dir=packages.CACHE) as scratch, cgroups.nested() as groups:
        state = Path(scratch)
        settings.write(state, pause_image=images.PAUSE, cni_plugins=programs.debian / "usr/lib/cni")
        with _init(programs, state, logs, groups) as pid, _network_of(pid):
            sizes = {}
            for tag in (images.PAUSE, images.BASE, *contexts):
                archive = state / "image.tar"
                builder.export(tag, archive)
                socket = f"--address=/proc/{pid}/root/run/containerd/containerd.sock"
                load = [programs.debian / "usr/bin/ctr", socket, "-n", "k8s.io", "images", "import", archive]
                subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
                sizes[tag] = archive.stat().st_size
                archive.unlink()
            cluster = Cluster(state / "kubeconfig")
            cluster.kubectl("wait", "--for=create", f"node/{settings.NAME}", "--timeout=2m")
            cluster.kubectl("wait", "--for=condition=Ready", f"node/{settings.NAME}", "--timeout=2m")

            def kill(container_id: str) -> None:
                task = ["-n", "k8s.io", "tasks", "kill", "--signal=SIGKILL", container_id]
                subprocess.run([programs.debian / "usr/bin/ctr", socket, *task], check=True)

            yield Node(cluster, rabbitmq_pod, kill, sizes)


@contextlib.contextmanager
def _init(programs: packages.Programs, state: Path, logs: Path, groups: list[Path]) -> Iterator[int]:
    def join_groups() -> None:
        for group in groups:
            (group / "cgroup.procs").write_text("0")

    isolate = ["unshare", "--net", "--mount", "--cgroup", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with subprocess.Popen(
        [*isolate, sys.executable, "-m", "tools.node.init", logs, kubectl()],
        cwd=state,
        env={**programs.environment(), "PYTHONPATH": str(ROOT)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=join_groups,
        start_new_session=True,
    ) as init:
        if init.stdout.readline() != "started\n":
            raise RuntimeError(f"The node did not start. Its logs are in {logs}.")
        yield init.pid


@contextlib.contextmanager
def _network_of(pid: int) -> Iterator[None]:
    """Affects this thread, and the threads and processes that it starts."""
    libc = ctypes.CDLL(None, use_errno=True)

    def enter(namespace) -> None:
        if libc.setns(namespace.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "setns")

    with Path("/proc/thread-self/ns/net").open() as home, Path(f"/proc/{pid}/ns/net").open() as node:
        enter(node)
        try:
            yield
        finally:
            enter(home)
