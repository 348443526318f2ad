"""Process 1 of the node. It ends when its standard input closes, and the kernel ends the rest with it."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from tools.node import cgroups, settings

# The kubelet sets these at start, and no namespace covers them.
MACHINE_WIDE = [
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def mount_private_views(logs: Path) -> None:
    run("umount", "--lazy", "/sys")
    run("mount", "-t", "sysfs", "none", "/sys")
    for folder in (cgroups.ROOT, "/run"):
        run("mount", "-t", "tmpfs", "none", folder)
    for controllers in cgroups.current():
        run("mount", "--mkdir", "-t", "cgroup", "-o", controllers, "none", cgroups.ROOT / controllers)
    for name in MACHINE_WIDE:
        real, decoy = Path("/proc/sys", name), Path("/run", name.replace("/", "."))
        decoy.write_text(real.read_text())
        run("mount", "--bind", decoy, real)
    Path("lib").mkdir()
    run("mount", "--bind", "lib", "/var/lib")
    run("mount", "--bind", logs, "/var/log")
    run("mount", "--make-rshared", "/")


def make_network() -> None:
    # The bridge leads nowhere. Service addresses need a route before kube-proxy's rules can rewrite them.
    for step in (
        "link set lo up",
        "link add nowhere up type bridge",
        f"address add {settings.ADDRESS}/32 dev nowhere",
        "route add default dev nowhere",
    ):
        run("ip", *step.split())
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def start(commands: list[str]) -> None:
    for command in map(str.split, commands):
        with Path(f"/var/log/{command[0]}.log").open("w") as log:
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def main(logs: Path, kubectl: str) -> None:
    if os.getpid() != 1:
        sys.exit("This rearranges mounts and routes, so it runs only in namespaces of its own.")
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    mount_private_views(logs)
    make_network()
    start(settings.FIRST)
    ready = [kubectl, "--kubeconfig=kubeconfig", "--cache-dir=/run/kubectl", "get", "--raw=/readyz"]
    deadline = time.monotonic() + 180
    while subprocess.run(ready, capture_output=True).returncode:
        if time.monotonic() > deadline:
            sys.exit("The API server did not become ready.")
        time.sleep(0.5)
    start(settings.THEN)
    print("started", flush=True)
    while True:
        os.wait()  # Orphans are handed to process 1.


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
