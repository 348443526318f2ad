"""Random resources, drift, kills and traffic on a real broker, held to a ledger of messages.

Every message has a home queue and must turn up in the end, unless something that was asked for, or the drift
itself, could have removed it. The exchange `void` has no binding until the end, so queues that dead-letter to
it hold their dead letters throughout, and any moment without the right policy shows as a loss.
"""

import contextlib
import random
import threading
from dataclasses import dataclass

import pytest
from pika.exceptions import ChannelClosedByBroker

from tests.support import eventually, resource
from tests.support.amqp import Nacked, Returned
from tests.support.topology import SOAK, assert_at_rest, bindings, policy_of, put_queue, totals, unbind, wait_passes

QUEUES = {"q0": "quorum", "q1": "quorum", "q2": "quorum", "c0": "classic"}
SEEDS, STEPS = (range(6), 300) if SOAK else (range(1), 120)


@dataclass
class Entry:
    home: str
    rejected: bool = False
    settled: bool = False
    """Acknowledged, or excused."""


class Run:
    def __init__(self, world, proxy, seed):
        self.world, self.proxy, self.random = world, proxy, random.Random(seed)
        self.ledger = {}
        self.declared = {}  # By the queue's name: its resource's name, and its spec.
        self.idling = {}  # By the queue's name: the resources whose IfIdle deletion may still be under way.
        self.unsafe = set(QUEUES)  # Queues that may have no working dead-letter route just now.
        self.has_binding = set()
        self.names = iter(range(10**6))
        self.killed = threading.Event()
        self.killing, self.may_kill = threading.Lock(), True
        self.kills = 0
        self.history = []

    def step(self):
        actions = {
            self.declare: 14,
            self.rename: 2,
            self.delete: 1,
            self.toggle_binding: 3,
            self.drift: 2,
            self.kill_in_a_pass: 2,
            self.publish: 5,
            self.reject: 14,
            self.acknowledge: 2,
            self.settle: 2,
        }
        (action,) = self.random.choices(list(actions), list(actions.values()))
        name = self.random.choice(list(QUEUES))
        self.history.append((action.__name__, name, action(name)))
        self.revive()

    def revive(self):
        if self.killed.is_set():
            self.killed.clear()
            self.world.operator.start()
        return True

    def excuse(self, home, *, only_rejected=False):
        for entry in self.ledger.values():
            entry.settled |= entry.home == home and (entry.rejected or not only_rejected)

    def declare(self, name):
        pick, quorum = self.random.choice, QUEUES[name] == "quorum"
        routes = [{}, {}, {"queue": "shared"}, {"enabled": False}, *[{"exchange": "void"}] * 4 * quorum]
        spec = {
            "name": name,
            "type": QUEUES[name],
            "deadLetter": pick(routes),
            "deletionPolicy": pick(["Retain", "Retain", "Delete", "IfIdle"]),
            **pick([{}, {"maxLength": pick([4, 1000])}]),
            **pick([{}, {"bindings": [{"exchange": "x", "routingKeys": [name]}]}]),
            **({"deliveryLimit": pick([1, 5, -1])} if quorum else {}),
        }
        if spec["deadLetter"] == {"enabled": False}:
            self.unsafe.add(name)
        resource_name = self.declared[name][0] if name in self.declared else f"r{next(self.names)}"
        self.declared[name] = (resource_name, spec)
        self.world.apply(resource("Queue", resource_name, **spec))
        return spec

    def rename(self, name):
        if name in self.declared:
            old, spec = self.declared[name]
            self.declared[name] = (f"r{next(self.names)}", spec)
            self.world.apply(resource("Queue", self.declared[name][0], **spec))
            self.world.delete("Queue", old)
            self.wait_gone(old)

    def delete(self, name):
        if name in self.declared:
            resource_name, spec = self.declared.pop(name)
            self.world.delete("Queue", resource_name)
            if spec["deletionPolicy"] == "IfIdle":
                self.idling.setdefault(name, []).append(resource_name)
                return
            self.wait_gone(resource_name)
            if spec["deletionPolicy"] == "Delete":
                self.excuse(name)

    def wait_gone(self, resource_name):
        eventually(lambda: self.revive() and not self.world.find("Queue", resource_name), 150)

    def toggle_binding(self, name):
        self.has_binding ^= {name}
        if name in self.has_binding:
            self.world.apply(resource("Binding", name, exchange="x", toQueue=name, routingKeys=[name]))
        else:
            self.world.delete("Binding", name)
            eventually(lambda: self.revive() and not self.world.find("Binding", name), 150)

    def drift(self, name):
        # Drift of a policy excuses every dead letter so far, so it comes early, and leaves the rest to be checked.
        early = ["policy", "edit"] * 2 * (len(self.history) < STEPS / 3)
        world, what = self.world, self.random.choice(["queue", "dlq", "route", "exchange", *early])
        if what == "queue":
            world.api.delete("queues", world.vhost, name)
            self.excuse(name)
            self.unsafe.add(name)
        elif what == "exchange":
            world.api.delete("exchanges", world.vhost, "x")
        elif what in ("dlq", "route"):
            self.unsafe |= {name} if QUEUES[name] == "classic" else set()
            if what == "dlq":
                world.api.delete("queues", world.vhost, f"{name}.dlq")
                self.excuse(name, only_rejected=True)
            for binding in world.api.get("bindings", world.vhost):
                if binding["arguments"].get("x-last-death-queue") == name:
                    unbind(world, binding)
        elif policies := [p for p in world.api.get("policies", world.vhost) if "delivery-limit" in p["definition"]]:
            policy = self.random.choice(policies)
            if what == "edit":
                policy["definition"]["max-length-bytes"] = 10**9
                world.api.put("policies", world.vhost, policy["name"], **policy)
            else:
                world.api.delete("policies", world.vhost, policy["name"])
            # The operator may have moved queues in or out since the policy was read.
            for member in QUEUES:
                self.excuse(member, only_rejected=True)
                self.unsafe.add(member)
        return what

    def kill_in_a_pass(self, name):
        countdown = iter(range(self.random.randrange(4), -1, -1))

        def at_a_write(_):
            with self.killing:
                is_due = next(countdown, None) == 0 and self.may_kill
                if is_due and not self.killed.is_set() and self.world.operator.running:
                    self.world.operator.kill()
                    self.kills += 1
                    self.killed.set()

        self.proxy.heal()
        self.proxy.before(at_a_write, method="PUT|POST|DELETE")
        return self.declare(name)

    def publish(self, name):
        exchange = self.random.choice(["", "x"])
        for _ in range(3):
            body = f"{name}-{next(self.names)}"
            leaving = any(self.world.find("Queue", each) for each in self.idling.get(name, ()))
            with contextlib.suppress(Returned, Nacked, ChannelClosedByBroker):
                self.world.amqp.publish(name, body, exchange=exchange)
                self.ledger[body] = Entry(name, settled=leaving and not exchange)

    def take(self, name, *, acknowledge):
        channel = self.world.amqp.channel()
        with contextlib.suppress(ChannelClosedByBroker):
            method, _, body = channel.basic_get(name, timeout=60)
            if method:
                entry = self.ledger.setdefault(body.decode(), Entry(name, settled=True))
                entry.rejected = not acknowledge
                entry.settled |= acknowledge or name in self.unsafe
                if acknowledge:
                    channel.basic_ack(method.delivery_tag)
                else:
                    channel.basic_reject(method.delivery_tag, requeue=False)
                channel.queue_declare(name, passive=True, timeout=60)
            channel.close()

    def reject(self, name):
        if self.random.random() < 0.8:  # The others race with whatever the operator is doing.
            self.settle(name)
        self.publish(name)
        for _ in range(2):
            self.take(name, acknowledge=False)

    def acknowledge(self, name):
        self.take(name, acknowledge=True)

    def settle(self, name):
        if name in self.declared:
            resource_name, spec = self.declared[name]
            eventually(lambda: self.revive() and self.world.condition("Queue", resource_name))
            definition = (self.world.queue(name) or {}).get("effective_policy_definition") or {}
            routed = QUEUES[name] == "quorum" or self.route_of(name)
            ready = self.world.condition("Queue", resource_name)["status"] == "True"
            if ready and routed and "dead-letter-exchange" in definition and spec["deadLetter"] != {"enabled": False}:
                self.unsafe.discard(name)

    def route_of(self, name):
        rows = self.world.api.get("bindings", self.world.vhost)
        return [row["destination"] for row in rows if row["arguments"].get("x-last-death-queue") == name]

    def finish(self):
        """End the faults, open `void`, and wait until nothing is left to do."""
        world = self.world
        self.proxy.heal()
        with self.killing:  # The proxy may have caught a write just before, and nothing revives the operator later.
            self.may_kill = False
        wait = {"timeout": 150}
        eventually(lambda: self.revive() and world.operator.running)
        world.settle(resource("Queue", "swept", bindings=[{"exchange": "void"}]), **wait)
        for resource_name in (each for names in self.idling.values() for each in names):
            self.wait_gone(resource_name)
        wait_passes(self.proxy, 2)
        for resource_name, _ in self.declared.values():
            world.wait_ready("Queue", resource_name, **wait)

    def check_that_ready_is_true(self):
        world = self.world
        bound = {(row["destination"], row["routing_key"]) for row in bindings(world, "x")}
        for name, (_, spec) in self.declared.items():
            definition, route = policy_of(world, name)["definition"], spec["deadLetter"]
            limit = spec.get("deliveryLimit")
            assert world.queue(name)["type"] == spec["type"]
            assert definition.get("max-length") == spec.get("maxLength")
            assert definition.get("delivery-limit") == (2**31 - 1 if limit == -1 else limit)
            if "exchange" in route or "enabled" in route:
                assert (definition.get("dead-letter-exchange"), self.route_of(name)) == (route.get("exchange"), [])
            else:
                assert definition["dead-letter-exchange"] == "warren.dlx.0"
                assert self.route_of(name) == [route.get("queue", f"{name}.dlq")]
            assert (name, name) in bound or "bindings" not in spec
        for name in self.has_binding:
            assert (world.condition("Binding", name)["status"] == "True") == ((name, name) in bound)

    def check_that_a_pass_writes_nothing(self):
        def holding():
            rows = (row for name, row in totals(self.world).items() if name in self.declared)
            return [row for row in rows if row["messages"] > row["messages_ready"] + row["messages_unacknowledged"]]

        # Warren writes a policy to release held dead letters, and RabbitMQ sends some again only after 180 s.
        eventually(lambda: not holding(), 240, explain=holding)
        assert_at_rest(self.world, self.proxy)

    def check_the_ledger(self):
        world = self.world
        world.operator.stop()
        # Retained queues have no resource to mend a route that drift took, or to make them let go of what they hold.
        put_queue(world, "last-resort")
        world.api.post("bindings", world.vhost, "e", "warren.dlx.0", "q", "last-resort")
        for policy in world.api.get("policies", world.vhost):
            world.api.put("policies", world.vhost, policy["name"], **{**policy, "pattern": f"(?:){policy['pattern']}"})
        missing = {body for body, entry in self.ledger.items() if not entry.settled}
        checked, dead = len(missing), sum(self.ledger[body].rejected for body in missing)

        def all_found():
            for queue in world.api.get("queues", world.vhost, disable_stats="true"):
                missing.difference_update(message.text for message in world.amqp.drain(queue["name"]))
            return not missing

        eventually(all_found, 30, explain=lambda: f"Lost {sorted(missing)} in:\n" + "\n".join(map(str, self.history)))
        return checked, dead


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_no_message_is_lost_and_ready_is_true(watched, proxy, seed):
    watched.settle(resource("Exchange", "x", type="direct"), resource("Exchange", "void", type="fanout"))
    run = Run(watched, proxy, seed)
    for name in QUEUES:
        run.declare(name)
        run.settle(name)
    for _ in range(STEPS):
        run.step()
    run.finish()
    run.check_that_ready_is_true()
    run.check_that_a_pass_writes_nothing()
    checked, dead = run.check_the_ledger()
    print(f"{checked} of {len(run.ledger)} messages had to be found, {dead} of them dead letters; {run.kills} kills")
    assert dead and run.kills
