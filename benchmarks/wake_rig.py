"""A sandbox with meters on it, for the scaling benchmarks. Linux only: CPU and memory come from /proc."""

import contextlib
import functools
import http.client
import json
import math
import os
import re
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.compatibility import release
from tests.support import eventually, resource
from tests.support.amqp import Amqp
from warren.api.conditions import ready_condition
from warren.sandbox import ControlPlane, Operator, RabbitMQ
from warren.sandbox.control_plane import OPERATOR_USER

HEADING = "| Work | Warren | Baseline | Ratio | Target | |\n| --- | --- | --- | --- | --- | --- |"
_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "users": [OPERATOR_USER]}],
}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle_cpu(*pids: int, seconds: float) -> list[float]:
    before, start = [cpu_seconds(pid) for pid in pids], time.monotonic()
    time.sleep(seconds)
    return [(cpu_seconds(pid) - used) / (time.monotonic() - start) for pid, used in zip(pids, before, strict=True)]


def peak_mebibytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


class Counts:
    """Each replica count that the API server stores for a Deployment, and when its watch told of it."""

    def __init__(self, plane: ControlPlane) -> None:
        self.seen: dict[str, list[tuple[float, int]]] = defaultdict(list)
        self._connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=plane.api.endpoint.tls)
        where = "/apis/apps/v1/namespaces/default/deployments?watch=true"
        self._connection.request("GET", where, headers={"Authorization": f"Bearer {plane.token}"})
        threading.Thread(target=self._listen, args=(self._connection.getresponse(),), daemon=True).start()

    def _listen(self, lines: http.client.HTTPResponse) -> None:
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            for line in lines:
                now, body = time.monotonic(), json.loads(line)["object"]
                self.seen[body["metadata"]["name"]].append((now, body["spec"]["replicas"]))

    def reached(self, name: str, count: int) -> float:
        def when() -> float | None:
            return next((at for at, replicas in self.seen[name] if replicas >= count), None)

        return eventually(when, 120)


class Rig:
    def __init__(self, plane: ControlPlane, rabbitmq: RabbitMQ, operator: Operator, logs: Path) -> None:
        self.plane, self.rabbitmq, self.operator, self._logs = plane, rabbitmq, operator, logs
        self.amqp = Amqp(rabbitmq.uri())
        self.counts = Counts(plane)
        login = {"username": rabbitmq.username, "password": rabbitmq.password}
        urls = {"managementUrl": rabbitmq.management_url, "amqpUrl": rabbitmq.amqp_url}
        plane.api.apply(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": login},
            resource("Broker", "default", credentialsSecretRef={"name": "login"}, **urls),
        )

    @functools.cached_property
    def broker_pid(self) -> int:
        return int(self.rabbitmq.ctl("eval", "os:getpid().").strip().strip('"'))

    def processor_seconds(self) -> dict[str, float]:
        """So far. Other work on the machine changes these far less than it does the time on the clock."""
        return {
            "operator": cpu_seconds(self.operator.pid),
            "RabbitMQ": cpu_seconds(self.broker_pid),
            "API server": cpu_seconds(self.plane.apiserver.pid),
        }

    @contextlib.contextmanager
    def telling_processor_time(self, work: str) -> Iterator[None]:
        before = self.processor_seconds()
        yield
        used = ", ".join(f"{name} {now - before[name]:.1f} s" for name, now in self.processor_seconds().items())
        print(f"| {work}: processor time | {used} | | | | |", flush=True)

    def wait_ready(self, kind: str) -> None:
        def ready(each: dict[str, Any]) -> bool:
            return (ready_condition(each["status"]) or {}).get("status") == "True"

        eventually(lambda: all(map(ready, self.plane.api.items(kind))), 600, interval=1)

    def kubernetes_requests(self) -> int:
        return (self._logs / "audit.log").read_bytes().count(b"\n")

    def management_requests(self) -> int:
        return sum(log.read_bytes().count(b"\n") for log in self._logs.glob("access.log*"))

    def writes(self) -> int:
        """The operator's writes to Kubernetes, and all writes to the management API."""
        verbs = re.findall(r'"verb":"(?:create|update|patch|delete)"', (self._logs / "audit.log").read_text())
        lines = "".join(log.read_text() for log in self._logs.glob("access.log*"))
        return len(verbs) + len(re.findall(r'"(?:PUT|POST|DELETE) ', lines))

    def probe_bytes(self) -> int:
        """What the broker has received on the operator's AMQP connections."""
        rows = self.rabbitmq.ctl("list_connections", "recv_oct", "client_properties").splitlines()
        return sum(int(row.split()[0]) for row in rows if "warren probe" in row)


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def row(work: str, warren: str, baseline: str, ratio: float, limit: float) -> None:
    verdict = "met" if ratio <= limit else "MISSED"
    print(f"| {work} | {warren} | {baseline} | {ratio:.2f} | at most {limit} | {verdict} |", flush=True)


@contextlib.contextmanager
def rig(*, logging_requests: bool = True, released: bool = False) -> Iterator[Rig]:
    """No controllers run, so that Deployments get no pods and the two cores are left to what is measured.

    With `released`, or WARREN_BENCH_RELEASED=1, the operator is that of the latest release.
    """
    with contextlib.ExitStack() as stack:
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (logs / "policy.json").write_text(json.dumps(_AUDIT))
        audit = [f"--audit-policy-file={logs / 'policy.json'}", f"--audit-log-path={logs / 'audit.log'}"]
        plane = stack.enter_context(ControlPlane(controllers=(), apiserver_args=audit * logging_requests))
        rabbitmq = stack.enter_context(RabbitMQ(config=[f"management.http_log_dir = {logs}"] * logging_requests))
        operator = Operator(plane.operator_kubeconfig)
        if released or os.environ.get("WARREN_BENCH_RELEASED") == "1":
            operator.process.command[0] = release.LATEST.install()
        made = Rig(plane, rabbitmq, stack.enter_context(operator), logs)
        stack.callback(made.amqp.close)
        yield made
