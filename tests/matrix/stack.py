"""What all rows share: a control plane, a RabbitMQ, and the operator and command of the commit under test."""

import contextlib
import re
import subprocess
import sys
import threading

import kubernetes
import yaml

from tests.tools import ROOT
from warren.sandbox import ControlPlane, Operator, RabbitMQ
from warren.sandbox.rabbitmq import LINK_PLUGINS

# RabbitMQ would offer a refused dead letter again only after three minutes. No row kills it, so it need not fsync.
_ADVANCED_CONFIG = """[
    {rabbit, [{dead_letter_worker_publisher_confirm_timeout, 2000}]},
    {ra, [{wal_sync_method, none}]}
].
"""
# When the declaration of a quorum queue times out, its dead-letter worker crashes in a loop and takes the supervisor of
# all such workers along. Then no row can pass. So only a few make queues at a time.
_MAKING_QUEUES_AT_ONCE = 3
_SUPERVISOR_DIED = re.compile(r"rabbit_fifo_dlx_sup(\}\n.*\n.*reason: (\{\{badmatch|reached_max)|,\n.*\{start_child)")
_SECONDS_BETWEEN_RESTARTS = 20


def checkout(commit):
    """The files of a commit, or with None the work tree. They run with this environment's libraries."""
    if commit is None:
        return ROOT
    digest = subprocess.check_output(["git", "rev-parse", "--short", commit], cwd=ROOT, text=True).strip()
    directory = ROOT / "build/matrix" / digest
    if not directory.exists():
        archive = subprocess.check_output(["git", "archive", digest, "operator", "crds"], cwd=ROOT)
        directory.mkdir(parents=True)
        subprocess.run(["tar", "-x"], cwd=directory, input=archive, check=True)
    return directory


def definitions(directory=ROOT):
    return [yaml.safe_load(path.read_text()) for path in sorted(directory.glob("crds/*.yaml"))]


class Stack(contextlib.ExitStack):
    """`resources` has each of Warren's resources as last watched, by namespace and "Kind/name"."""

    def __init__(self, version, commit=None):
        super().__init__()
        self._version, self._source = version, checkout(commit)
        self._env = {"PYTHONPATH": str(self._source / "operator")}
        self.resources, self.restarts = {}, 0
        self.making_queues = threading.Semaphore(_MAKING_QUEUES_AT_ONCE)
        self.stopped, self._wanted = threading.Event(), threading.Event()
        self._next_restart = threading.Event(), threading.Event()

    def __enter__(self):
        with contextlib.ExitStack() as starting:
            self.rabbitmq = RabbitMQ(self._version, plugins=LINK_PLUGINS, config=["log.console.level = warning"])
            (self.rabbitmq.directory / "advanced.config").write_text(_ADVANCED_CONFIG)
            starting.enter_context(self.rabbitmq)
            self.plane = starting.enter_context(ControlPlane(crds=False, controllers=["namespace-controller"]))
            crds = definitions(self._source)
            self.plane.install_crds(crds)
            self.operator = starting.enter_context(Operator(self.plane.operator_kubeconfig, env=self._env))
            self.push(starting.pop_all())
        for crd in crds:
            threading.Thread(target=self._watch, args=[crd["spec"]["names"]], daemon=True).start()
        self._restarter = threading.Thread(target=self._restart_when_wanted)
        self._restarter.start()
        self.callback(self._restarter.join)
        self.callback(self.stopped.set)
        return self

    def has_stopped_dead_lettering(self):
        return bool(_SUPERVISOR_DIED.search(self.rabbitmq.server.output()))

    def warren(self, *args):
        command = [sys.executable, "-m", "warren", *args]
        return subprocess.run(command, env=self.plane.env | self._env, capture_output=True, text=True, check=False)

    def restart_operator(self, *, until_back):
        """Rows share a restart. So it comes between the steps of those that ask, and amid the steps of the others."""
        killed, back = self._next_restart
        self._wanted.set()
        while not (back if until_back else killed).wait(1):
            assert self._restarter.is_alive(), "The operator was not restarted."

    def _restart_when_wanted(self):
        while not self.stopped.wait(_SECONDS_BETWEEN_RESTARTS if self.restarts else 1):
            if self.has_stopped_dead_lettering():
                self.stopped.set()
            elif self._wanted.is_set():
                killed, back = self._next_restart
                self.operator.kill()
                killed.set()
                self.operator.start()
                self._wanted.clear()
                self._next_restart = threading.Event(), threading.Event()
                self.restarts += 1
                back.set()

    def _watch(self, names):
        api = kubernetes.client.CustomObjectsApi(kubernetes.config.new_client_from_config(str(self.plane.kubeconfig)))
        try:
            for event in kubernetes.watch.Watch().stream(
                api.list_cluster_custom_object, "warren.dev", "v1", names["plural"]
            ):
                metadata = event["raw_object"]["metadata"]
                key = metadata["namespace"], f"{names['kind']}/{metadata['name']}"
                if event["type"] == "DELETED":
                    self.resources.pop(key, None)
                else:
                    self.resources[key] = event["raw_object"]
        except Exception:
            if not self.stopped.is_set():
                raise
