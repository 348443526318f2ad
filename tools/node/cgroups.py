"""Gives the node control groups below the caller's, whose limits then hold for its pods too."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")


def current() -> dict[str, str]:
    """This process's group in each cgroup v1 hierarchy that has controllers."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {names: path for _, names, path in rows if names and not names.startswith("name=")}


@contextlib.contextmanager
def nested() -> Iterator[list[Path]]:
    with contextlib.ExitStack() as cleanup:
        groups = []
        for controllers, path in current().items():
            group = ROOT / controllers / path.lstrip("/") / f"warren-e2e-{os.getpid()}"
            group.mkdir()
            cleanup.callback(_remove, group)
            if controllers == "cpuset":  # A new cpuset is empty, and admits no process.
                for name in ("cpuset.cpus", "cpuset.mems"):
                    (group / name).write_text((group.parent / name).read_text())
            if "cpu" in controllers.split(","):  # Or its eight daemons and all pods would weigh as one process.
                (group / "cpu.shares").write_text(str(8 * 1024))
            groups.append(group)
        yield groups


def _remove(group: Path) -> None:
    """A group is busy until the kernel has finished with its killed processes."""
    for _ in range(100):
        with contextlib.suppress(OSError):
            for folder, _, _ in os.walk(group, topdown=False):
                Path(folder).rmdir()
            return
        time.sleep(0.1)
    raise RuntimeError(f"{group} is still in use")
