"""For the demo: runs the example worker as often as a Deployment asks, and reads what the workers log."""

import re
import signal
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from warren.sandbox.containers import environment_of
from warren.sandbox.kubeapi import KubeApi, Object
from warren.sandbox.process import Process, clean_environment

_JOB_LINE = re.compile(r"(\S+ \S+) (started|finished|failed|skipped) ([^\s:]+):? ?(.*)")


def example(name: str) -> Path:
    """A file of examples/: the wheel carries those that the demo needs, a checkout has them at its top."""
    here = Path(__file__).resolve()
    packaged = here.parent / "examples" / name
    return packaged if packaged.exists() else here.parents[3] / "examples" / name


@dataclass(frozen=True)
class Report:
    """A line of a worker's log about a job."""

    time: datetime
    worker: str
    event: str
    job: str
    detail: str


def reports(worker: Process) -> list[Report]:
    complete_lines = worker.output().split("\n")[:-1]
    return [
        Report(datetime.fromisoformat(line[1]), worker.name, line[2], line[3], line[4])
        for line in map(_JOB_LINE.fullmatch, complete_lines)
        if line
    ]


class LocalWorkers:
    """Nothing happens between calls of `sync()`. Workers get the environment of the pod's first container."""

    def __init__(self, api: KubeApi, deployment: str, logs: Path, namespace: str = "default") -> None:
        self._api, self._deployment, self._logs, self._namespace = api, deployment, logs, namespace
        self._wanted: list[Process] = []
        self.all: dict[str, Process] = {}

    def sync(self) -> int:
        """Start, replace and stop workers to match the Deployment, and return the count that it asks for."""
        spec = self._api.get("Deployment", self._deployment, self._namespace)["spec"]
        replicas = int(spec["replicas"])
        self._wanted = [worker for worker in self._wanted if worker.running]
        while len(self._wanted) > replicas:
            self._wanted.pop().signal(signal.SIGTERM)
        while len(self._wanted) < replicas:
            self._wanted.append(self._start(spec["template"]["spec"]["containers"][0]))
        return replicas

    @property
    def running(self) -> list[Process]:
        """Includes those that were told to stop and are finishing a job."""
        return [worker for worker in self.all.values() if worker.running]

    def reports(self, event: str | None = None, job: str = "") -> list[Report]:
        """What all workers have logged, oldest first, on jobs whose id starts with `job`."""
        found = (report for worker in self.all.values() for report in reports(worker))
        return sorted(
            (report for report in found if event in (None, report.event) and report.job.startswith(job)),
            key=lambda report: report.time,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.all.values():
            worker.kill()

    def _start(self, container: Object) -> Process:
        name = f"{self._deployment}-{len(self.all) + 1}"
        env = clean_environment() | environment_of(self._api, container, self._namespace, name)
        worker = Process(name, [sys.executable, example("worker.py")], log=self._logs / f"{name}.log", env=env)
        self.all[name] = worker
        worker.start()
        return worker
