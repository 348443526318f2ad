"""`--run-workers`: a local process for each replica or Job of each Worker, from the first container of its pod."""

import itertools
import math
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from warren import clock
from warren.api.conditions import timestamp
from warren.api.worker import grace_period
from warren.kube.deployments import LABEL
from warren.sandbox.command import Command
from warren.sandbox.containers import command_of, environment_of
from warren.sandbox.errors import HttpError, SandboxError
from warren.sandbox.kubeapi import KubeApi, Object

_SYNC_SECONDS = 0.5
_RESTART_SECONDS = 1.0


class _Slot(NamedTuple):
    """One replica of a workload, or one Job."""

    namespace: str
    kind: str
    name: str
    number: int = 0

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


@dataclass
class _Pod:
    template: Object
    command: Command
    kill_at: float = math.inf


class Kubelet:
    """Nothing happens between calls of `sync()`. A container's variables are added to `env`."""

    def __init__(self, api: KubeApi, env: Mapping[str, str], say: Callable[[str], None]) -> None:
        self._api, self._env, self._say = api, env, say
        self._pods: dict[_Slot, _Pod] = {}
        self._stopping: list[_Pod] = []
        self._not_before: dict[_Slot, float] = {}
        self._failures: Counter[_Slot] = Counter()
        self._said: set[str] = set()
        self._numbers = itertools.count(1)
        self._synced_at = -math.inf

    def sync(self) -> None:
        if (now := time.monotonic()) - self._synced_at < _SYNC_SECONDS:
            return
        self._synced_at, wanted = now, dict(self._wanted())
        for slot, pod in list(self._pods.items()):
            if slot not in wanted or wanted[slot]["template"] != pod.template:
                pod.command.signal(signal.SIGTERM)
                pod.kill_at = now + (grace_period(pod.template["spec"]) or 0)
                self._stopping.append(self._pods.pop(slot))
            elif (code := pod.command.wait()) is not None:
                self._pods.pop(slot).command.close()
                self._ended(slot, wanted.pop(slot), code)
        for pod in list(self._stopping):
            if now > pod.kill_at or pod.command.wait() is not None:
                pod.command.close()
                self._stopping.remove(pod)
        for slot, spec in wanted.items():
            if slot not in self._pods and now >= self._not_before.get(slot, now):
                self._start(slot, spec["template"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pod in (*self._pods.values(), *self._stopping):
            pod.command.close()

    def _wanted(self) -> Iterator[tuple[_Slot, Object]]:
        """Each with the spec of its workload or Job."""
        for worker in self._api.items("Worker", None):
            namespace, target = worker["metadata"]["namespace"], worker["spec"].get("scaleTargetRef") or {}
            slot = _Slot(namespace, target.get("kind", "Deployment"), target.get("name", worker["metadata"]["name"]))
            if slot.kind not in ("Deployment", "StatefulSet"):
                self._say_once(f"{slot} is not run: the sandbox runs only Deployments, StatefulSets and Jobs.")
            elif workload := self._api.find(slot.kind, slot.name, namespace):
                spec = workload["spec"]
                yield from ((slot._replace(number=number), spec) for number in range(spec["replicas"]))
        for job in self._api.items("Job", None, labelSelector=LABEL):
            if not job["status"].get("conditions"):
                yield _Slot(job["metadata"]["namespace"], "Job", job["metadata"]["name"]), job["spec"]

    def _start(self, slot: _Slot, template: Object) -> None:
        container = template["spec"]["containers"][0]
        try:
            variables = environment_of(self._api, container, slot.namespace, f"{slot.name}-{next(self._numbers)}")
            arguments = command_of(container, variables)
        except SandboxError as error:
            self._say_once(f"{slot} cannot start. {error}.")
            return
        self._pods[slot] = _Pod(template, Command(arguments, {**self._env, **variables}, foreground=False))
        if slot.kind == "Job" and not self._failures[slot]:
            self._set_status(slot, startTime=timestamp(clock.wall()), active=1, ready=1)

    def _ended(self, slot: _Slot, spec: Object, code: int) -> None:
        self._failures[slot] += bool(code)
        if slot.kind != "Job" or (code and self._failures[slot] <= spec["backoffLimit"]):
            self._say(f"A process of {slot} exited with code {code}, and is started again.")
            self._not_before[slot] = time.monotonic() + _RESTART_SECONDS
            return
        now = timestamp(clock.wall())
        types = ("FailureTarget", "Failed") if code else ("SuccessCriteriaMet", "Complete")
        conditions = [{"type": each, "status": "True", "lastTransitionTime": now} for each in types]
        success = {} if code else {"succeeded": 1, "completionTime": now}
        self._set_status(slot, active=0, ready=0, failed=self._failures.pop(slot), conditions=conditions, **success)

    def _set_status(self, job: _Slot, **status: object) -> None:
        """The sandbox runs no Job controller."""
        try:
            self._api.patch("Job", job.name, {"status": status}, job.namespace, "status")
        except HttpError as error:
            if error.status != 404:
                raise

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._say(line)
