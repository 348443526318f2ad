"""Scenes of the matrix, each in a namespace and a vhost of its own, under the edits that the matrix has for it.

The matrix makes one edit at a time and waits for it. Here the edits of different resources add up, and none is awaited.
"""

import itertools
import json
import string

from tests.matrix.edits import EDITS
from tests.matrix.ledger import flow_of
from tests.matrix.rows import kind_of, name_of, patched
from tests.matrix.scenes import SCENES
from tests.matrix.slow_link import SlowLink
from tests.matrix.trial import prepare_far
from tests.support import World, resource
from tools.chaos.ledger import Ledger
from tools.chaos.tenant import HELD, statuses
from warren.api.names import is_plumbing

# By the operator that serves them. A link whose backlog is in a temporary queue loses it when a node fails, and so does
# a federated exchange that the released operator made.
PLAYED = {"replicated": ("retrying", "shovelled"), "steady": ("federated", "federated-queue")}
_BROKER = "Broker/default"


def edits_of(scene):
    """Those that keep every message, even when a node fails, and that need no command."""
    return [
        edit
        for edit in EDITS
        if scene.name in edit.scenes
        and edit.target in scene.resources.keys() - {_BROKER}
        and not (edit.discards or edit.replaces or "at-most-once" in json.dumps(edit.patches))
    ]


class Scene:
    """Until the faults are over, its link passes fewer messages than are published, and so has a backlog."""

    def __init__(self, name, stack, run, plane, cluster, broker):
        self.name, self._run, self._scene = name, run, SCENES[name]
        self._random, self._edits = run.random(f"edits of {name}"), edits_of(self._scene)
        self._resources = {key: spec for key, spec in self._scene.resources.items() if key != _BROKER}
        for edit in self._edits:
            self._resources |= edit.beside
        self.world = World(plane, cluster.nodes[0], broker=broker)
        self.ledger = Ledger(run, name, self.world, cluster)
        self._far = self.world.new_vhost(create=self._scene.linked)
        if self._scene.linked:
            self._link = stack.enter_context(SlowLink(cluster.amqp.port))
            prepare_far(self.world, self._far, self._link.port)

    def declare(self):
        self.world.settle(self._manifests(self._resources), timeout=180)

    def start(self):
        self._publishers = [self._run.spawn(self._publish, flow) for flow in self._scene.flows]
        self._run.spawn(self._consume)

    def edit(self):
        if not self._run.upgraded.is_set():
            return
        edit = self._random.choice(self._edits)
        spec = patched(self._resources[edit.target], self._random.choice([*edit.patches, {}]))
        self.world.apply(self._manifests({edit.target: spec}))
        self._run.count("edits from the matrix")
        self._run.log(f"{self.name}: {edit.target} is now {json.dumps(spec)}")

    def calm_down(self):
        self.world.apply(self._manifests(self._resources))
        if self._scene.linked:
            self._link.open = True

    def faults_in_status(self):
        """There may be no safe way back from an edit, and then it is right that the write is held."""
        for kind, name, conditions in statuses(self.world):
            ready = conditions.get("Ready", {})
            if ready.get("status") != "True" and ready.get("reason") != HELD:
                yield f"{self.name}: {kind} {name} says: {ready}"

    def stop_publishing(self):
        for publisher in self._publishers:
            publisher.join()

    def collect(self):
        """A message that stays in one of Warren's own queues, or in front of the link, has not arrived."""
        queues = self.world.api.get("queues", self.world.vhost, disable_stats="true")
        self.ledger.collect([each["name"] for each in queues if not is_plumbing(each["name"])])
        if self._scene.linked:
            self.ledger.collect(["archive"], self._far)

    def _manifests(self, resources):
        filled = json.loads(string.Template(json.dumps(resources)).safe_substitute(vhost=self.world.vhost))
        return [resource(kind_of(key), name_of(key), **spec) for key, spec in filled.items()]

    def _publish(self, flow):
        numbers = itertools.count()
        while not self._run.faults_over.is_set():
            with self.ledger.session(self._far if flow.far else None) as amqp:
                while not self._run.faults_over.wait(0.25):
                    self.ledger.publish(amqp, flow.key, f"{flow.name} {next(numbers)}", flow.exchange)

    def _consume(self):
        failing = {flow.name for flow in self._scene.flows if flow.fails}
        while not self._run.over.is_set():
            with self.ledger.session() as amqp:
                consumer = amqp.consume(self._scene.consumed, prefetch=5)
                while message := consumer.poll(5):
                    self._run.faults_over.wait(0.1)
                    if flow_of(message.text) in failing:
                        message.reject(requeue=False)
                    else:
                        self.ledger.acknowledge(message)
