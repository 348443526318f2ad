"""Plays one row in a namespace and a vhost of its own. It knows only what a user knows: manifests, status, messages."""

import contextlib
import json
import random
import re
import string
import time
from dataclasses import dataclass, field

from tests.matrix.ledger import Ledger
from tests.matrix.rows import Row, Step, kind_of, name_of
from tests.matrix.slow_link import SlowLink
from tests.matrix.traffic import Traffic
from tests.support import World, eventually, resource
from warren.sandbox import HttpError

STEP_TIMEOUT = 100
_DWELL = 1.5  # How long traffic meets the result of each step.
_LET_WAIT = 4  # How long an edit may wait for messages to move before they are let through.
_PATIENCE = 25  # A message is lost when nothing has come for so long. It is well above any retry's delay.
_DEAD_LETTERS_LET_IN = 2


@dataclass
class Result:
    row: Row
    ledger: Ledger
    faults: list[str] = field(default_factory=list)
    held: int = 0
    namespace: str = ""
    seconds: float = 0


def play(stack, row, seed):
    """The seed decides before which step the operator is killed, and whether that step waits until it is back."""
    result, began = Result(row, Ledger(row.discards)), time.monotonic()
    try:
        with contextlib.ExitStack() as cleanup:
            with stack.making_queues:
                trial = _Trial(stack, result, cleanup)
                trial.start()
            trial.play(random.Random(f"{seed} {row.name}"))
    except Exception as error:
        result.faults.append(f"The row did not finish: {error!r}")
    result.seconds = time.monotonic() - began
    return result


def prepare_far(world, far, port):
    """Fills the vhost at the other end of the links, and the Secrets that lead there through the proxy at `port`."""
    api, uri = world.api, world.uri(far).replace(f":{world.rabbitmq.amqp_port}/", f":{port}/")
    world.put_secret("far", uri=uri)
    world.put_secret("far-too", address=f"{uri}?heartbeat=30", uri=f"{uri}?heartbeat=40")
    for name in ("orders", "relay", "inbox"):
        api.put("exchanges", far, name, type="topic", durable=True)
    for name in ("inbox", "work", "archive"):
        api.put("queues", far, name, durable=True)
    api.post("bindings", far, "e", "inbox", "q", "inbox", routing_key="#")
    api.post("bindings", far, "e", "orders", "e", "relay", routing_key="#")


class _Trial:
    def __init__(self, stack, result, cleanup):
        self.stack, self.result, self.cleanup = stack, result, cleanup
        self.row, self.scene = result.row, result.row.scene
        self.world = World(stack.plane, stack.rabbitmq, broker=False)
        self.link = cleanup.enter_context(SlowLink(stack.rabbitmq.amqp_port))
        self.declared, self.applied, self.letting_through = {}, {}, None
        self.specs = [*self.row.start.items(), *(each for step in self.row.steps for each in step.resources.items())]
        self.uses_far = bool(re.search(r'"\$?far', json.dumps(self.specs)))
        self.far = self.world.new_vhost(create=self.uses_far)
        result.namespace = self.world.namespace
        cleanup.callback(self._leave)

    def start(self):
        self._prepare()
        self._declare(self.row.start)
        self._await(Step("start", self.row.start))

    def play(self, chance):
        restart_before = chance.randrange(len(self.row.steps))
        traffic = Traffic(self.scene, self.result.ledger, self.world.uri(), self.uses_far and self.world.uri(self.far))
        self.cleanup.enter_context(traffic)
        self._let_through(False)
        self._await_messages_in_every_place(traffic)
        for index, step in enumerate(self.row.steps):
            if index == restart_before:
                traffic.slow_down()
                self.stack.restart_operator(until_back=chance.random() < 0.7)
                time.sleep(chance.uniform(0, 2))  # Many rows have waited for this restart.
            try:
                self._take(step, traffic)
            except AssertionError as error:
                self.result.faults.append(f"Step {index + 1}, {step.name!r}: {error}")
                break
        assert not self.stack.stopped.is_set(), "The run has ended."
        self._let_through(True)
        traffic.collect(self._users_queues(), _PATIENCE)
        self.result.faults += self.result.ledger.faults(len(self.row.steps))
        if self.result.ledger.lost():
            self.result.faults += self._leftovers()

    def _take(self, step, traffic):
        if step.quiet:
            traffic.pause()
        makes_queues = any(kind_of(key) == "Queue" for key in step.resources.keys() - self.declared)
        with self.stack.making_queues if makes_queues else contextlib.nullcontext():
            traffic.begin(step.name)
            self._declare(step.resources)
            if makes_queues or step.replace:
                self._await(Step("have a status", step.resources, unready=True, lingers=True))
        if step.replace:
            self._replace(step)
        self._await(step)
        self._let_through(False)
        traffic.publishing = not step.quiet or step is self.row.steps[-1]
        time.sleep(_DWELL * (2 if step.unready else 1))

    def _leave(self):
        """Ends what would go on costing time. The vhosts stay: deleting them holds up the queues of other rows."""
        world = self.world
        for key in self.applied:  # The Broker comes first, so the operator deletes nothing.
            with contextlib.suppress(HttpError):
                world.delete(kind_of(key), name_of(key))
                world.patch(kind_of(key), name_of(key), {"metadata": {"finalizers": None}})
        for component in ("shovel", "federation-upstream"):
            for link in world.api.get("parameters", component, world.vhost):
                with contextlib.suppress(HttpError):  # RabbitMQ 3.13 answers 500 if a link restarts at that moment.
                    world.api.delete("parameters", component, world.vhost, link["name"])

    # Setting the scene

    def _prepare(self):
        world, api, rabbitmq = self.world, self.world.api, self.stack.rabbitmq
        world.put_secret("rabbitmq-too", **{"user": rabbitmq.username, "pass": rabbitmq.password})
        for name in self.scene.application_queues:
            api.put("queues", world.vhost, name, durable=True, arguments={"x-queue-type": "quorum"})
        if self.uses_far:
            prepare_far(world, self.far, self.link.port)

    def _let_through(self, wanted):
        """Opens or closes what keeps messages held, upstream and behind a shovel."""
        if wanted == self.letting_through:
            return
        self.letting_through = self.link.open = wanted
        path = "operator-policies", self.world.vhost, "full"
        if not self.scene.holds:
            return
        # RabbitMQ 3.13 goes on refusing a blocked sender when the limit is removed, but not when it is raised.
        definition = {"max-length": 10**6 if wanted else _DEAD_LETTERS_LET_IN, "overflow": "reject-publish"}
        pattern = f"^{re.escape(self.scene.dead)}$"
        self.world.api.put(*path, pattern=pattern, definition=definition, **{"apply-to": "queues"})
        if wanted:
            self.world.api.delete(*path)

    def _await_messages_in_every_place(self, traffic):
        scene = self.scene
        if not self.row.start.keys() >= scene.resources.keys():  # The scene itself is yet to come.
            return

        def filled():
            if self.stack.stopped.is_set():
                return True
            assert len(traffic.routed) == len(scene.flows), "a flow has no route"
            assert not scene.linked or self.link.withheld, "nothing waits for the link"
            dead = traffic.depth(scene.dead) if scene.dead else None
            assert dead != 0, "there is no dead letter"
            assert not scene.holds or traffic.rejected > dead + 2, "no dead letter is held"
            return True

        eventually(filled, STEP_TIMEOUT, interval=0.5)

    # Changing it

    def _declare(self, resources):
        world, rabbitmq = self.world, self.stack.rabbitmq
        values = {"management": rabbitmq.management_url, "amqp": rabbitmq.amqp_url, "far": self.far}
        values |= {"vhost": world.vhost, "namespace": world.namespace}
        for key, spec in resources.items():
            if self.declared.get(key) != spec:
                filled = json.loads(string.Template(json.dumps(spec)).safe_substitute(values))
                if kind_of(key) == "Broker":
                    filled |= {"defaultVhost": world.vhost, "id": world.id}
                [stored] = world.apply(resource(kind_of(key), name_of(key), **filled))
                self.applied[key] = stored["metadata"]
        for key in self.declared:
            if key not in resources:
                world.delete(kind_of(key), name_of(key))
        self.declared = resources

    def _replace(self, step):
        # Held dead letters stay in the old queue, so the command may have to wait for them too.
        self._let_through(self.scene.holds)
        options = "--yes", "-n", self.world.namespace, "--timeout", str(STEP_TIMEOUT)
        done = self.stack.warren("replace", step.replace, *options)
        said = " ".join(done.stderr.split())[-500:]
        refused = step.may_hold and self._ready(f"Queue/{step.replace}")["reason"] == "Mismatch"  # It never began.
        assert done.returncode == 0 or refused, f"warren replace exited with {done.returncode}: {said}"

    # Judging it

    def _ready(self, key):
        """The Ready condition, or None while the status is about an earlier spec."""
        found, applied = self.stack.resources.get((self.world.namespace, key)), self.applied[key]
        status = found.get("status", {}) if found and found["metadata"]["uid"] == applied["uid"] else {}
        if status.get("observedGeneration", 0) < applied["generation"]:
            return None
        return next((each for each in status.get("conditions", []) if each["type"] == "Ready"), None)

    def _await(self, step):
        deadline, waiting_since = time.monotonic() + STEP_TIMEOUT, None
        while not self.stack.stopped.wait(0.2):
            conditions = {key: self._ready(key) for key in self.declared}
            unready = {key: ready for key, ready in conditions.items() if ready and ready["status"] != "True"}
            held = any(ready["reason"] == "WouldLoseMessages" for ready in unready.values())
            silent = [key for key, ready in conditions.items() if not ready]
            deleted = () if step.lingers else self.applied.keys() - conditions
            leaving = [key for key in deleted if (self.world.namespace, key) in self.stack.resources]
            if not silent and not leaving and (not unready or step.unready or (held and step.may_hold)):
                self.result.held += held
                return
            now = time.monotonic()
            waiting_since = (waiting_since or now) if unready or leaving else None
            if waiting_since and now - waiting_since > _LET_WAIT:
                self._let_through(True)
            if now > deadline or (held and now - waiting_since > _PATIENCE):
                states = [f"{key} is {ready['reason']}: {ready.get('message')}" for key, ready in unready.items()]
                states += [f"{key} has no status." for key in silent] + [f"{key} is not gone." for key in leaving]
                raise AssertionError(" ".join(states))

    def _users_queues(self):
        """Where a user would look for messages. One that is left in any other queue counts as lost."""
        names = set(self.scene.application_queues)
        for key, spec in self.specs:
            name = spec.get("name", name_of(key))
            if kind_of(key) == "Queue":
                names |= {name, f"{name}.dlq", spec.get("deadLetter", {}).get("queue")}
            elif kind_of(key) == "SuperStream":
                names |= {f"{name}-{part}" for part in spec.get("routingKeys", range(spec.get("partitions", 3)))}
            names.add(spec.get("unroutableQueue"))
        queues = self.world.api.get("queues", self.world.vhost, disable_stats="true")
        here = [(False, queue["name"], queue["type"] == "stream") for queue in queues if queue["name"] in names]
        return [*here, (True, "archive", False)] if self.uses_far else here

    def _leftovers(self):
        return [
            f"The queue {queue['name']!r} still has {queue['messages']}."
            for vhost in ([self.world.vhost, self.far] if self.uses_far else [self.world.vhost])
            for queue in self.world.api.get("queues", vhost, disable_stats="true", enable_queue_totals="true")
            if queue.get("messages")
        ]
