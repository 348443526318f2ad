"""The operators of a run.

Two replicas share a Lease, and are killed and frozen. They run the released commit until `upgrade`. A leak would not
show in processes that keep being replaced, so a third operator, with namespaces of its own, lives through all the other
faults and is measured.
"""

import contextlib
import re
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility import release
from tests.support import TcpProxy
from tests.support.processes import sockets
from tools.chaos import promises
from tools.chaos.run import DISTURBANCES
from warren.sandbox import Operator, SandboxError


class Operators:
    def __init__(self, stack, run, plane, *, replicated, steady):
        self._run, self._plane, self._steady_namespaces = run, plane, steady
        self.apiserver_links = {}
        self.samples = []

        def start(python, name, namespaces, *args):
            link = stack.enter_context(TcpProxy(plane.url))
            kubeconfig = plane.write_kubeconfig(
                name, token=plane.operator_token, server=link.url, namespace=namespaces[0]
            )
            operator = Operator(kubeconfig, *(f"--namespace={each}" for each in namespaces), *args)
            operator.process.command[0] = python
            stack.enter_context(operator)
            self.apiserver_links[operator] = link
            return operator

        self.replicas = [start(release.LATEST.install(), f"replica-{n}", replicated, "--leader-elect") for n in (1, 2)]
        self.steady = start(sys.executable, "steady", steady)
        self.by_name = {"replica-1": self.replicas[0], "replica-2": self.replicas[1], "steady": self.steady}
        self.held_down = set()
        self._released_logs = {}

    def watch(self):
        self._run.repeat(self._restart, every=1, until=self._run.over)
        self._run.repeat(self._sample, every=3, until=self._run.faults_over)

    def leader(self):
        """The replica that says it leads; while none does, the first."""
        for replica in self.replicas:
            with contextlib.suppress(*DISTURBANCES):
                if _gauge(replica, "warren_leader"):
                    return replica
        return self.replicas[0]

    def upgrade(self):
        """One replica after the other, as a rolling update does. Once a new one has led, the old one never does."""
        for replica in self.replicas:
            self.held_down.add(replica)
            replica.process.command[0] = sys.executable
            replica.stop()
            self._released_logs[replica] = replica.process.output()
            replica.process.start()
            self.held_down.discard(replica)
            with contextlib.suppress(SandboxError):  # Another fault may keep it from getting ready.
                replica.start()

    def judge(self, passwords):
        for course, flat in promises.courses(self.samples):
            self._run.log(course)
            if not flat:
                self._run.violate(promises.FLAT, course)
        for name, operator in self.by_name.items():
            log = operator.process.output().removeprefix(self._released_logs.get(operator, ""))
            for fault in promises.faults_in_log(log, passwords):
                self._run.violate(promises.NO_CRASH, f"{fault} in {name}.log")

    def _restart(self):
        """As the kubelet would."""
        for operator in self.by_name.values():
            if not operator.running and operator not in self.held_down:
                if operator is self.steady:
                    self._run.violate(promises.FLAT, f"it exited:\n{operator.process.tail()}")
                self._run.count("restarts of an operator")
                operator.process.start()

    def _sample(self):
        """A deletion has a task while it waits, and faults can keep a dozen waiting. Those are no leak."""
        queues = (each for namespace in self._steady_namespaces for each in self._plane.api.items("Queue", namespace))
        deletions = sum("deletionTimestamp" in each["metadata"] for each in queues)
        status = Path(f"/proc/{self.steady.pid}/status").read_text()
        self.samples.append(
            {
                "MiB": round(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024, 1),
                "tasks": _gauge(self.steady, "warren_tasks") - deletions,
                "sockets": len(sockets(self.steady.pid)),
            }
        )


def _gauge(operator, name):
    families = text_string_to_metric_families(operator.metrics())
    return next(family for family in families if family.name == name).samples[0].value
