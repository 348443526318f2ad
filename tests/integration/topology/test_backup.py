"""A definitions export restores with no operator, also after an upgrade from exchanges that were internal."""

import contextlib
import itertools
import threading
from collections import Counter

from tests.support import World, eventually, on_versions, resource, start_rabbitmq
from tests.support.earlier_routes import left_by_0_1, put_on_broker
from tests.support.topology import SOAK, bindings, fill, parsed, reject_all, texts, unbind

RETRY = {"retry": {"delays": ["100ms", "200ms"]}}
QUEUES = {"quorum": RETRY, "classic": {"type": "classic", **RETRY}, "plain": {}, "retained": RETRY}


def topology(make, queues=QUEUES):
    made = [make("Exchange", "orders", type="direct", unroutableQueue="unroutable")]
    for name, spec in queues.items():
        made.append(make("Queue", name, bindings=[{"exchange": "orders", "routingKeys": [name]}], **spec))
    return made


def attempts_of(name):
    return 3 if "retry" in QUEUES[name] else 1


def exchanges(world):
    rows = world.api.get("exchanges", world.vhost, disable_stats="true")
    return {row["name"]: row for row in rows if row["name"].startswith("warren.")}


@contextlib.contextmanager
def restored(world):
    """The whole broker's export, in a new vhost. `make soak` takes a new broker, which is slow to start."""
    export = world.api.get("definitions")
    parts = ("policies", "queues", "exchanges", "bindings")
    with contextlib.ExitStack() as stack:
        rabbitmq = stack.enter_context(start_rabbitmq(world.rabbitmq.version)) if SOAK else world.rabbitmq
        copy = stack.enter_context(World(world.plane, rabbitmq, broker=False))
        ours = {p: [{**each, "vhost": copy.vhost} for each in export[p] if each["vhost"] == world.vhost] for p in parts}
        copy.api.post("definitions", **ours)
        yield copy


def assert_routing_retries_and_dead_letters_work(world):
    world.amqp.publish("unknown", "lost", exchange="orders")
    assert texts(world, "unroutable", 1) == ["lost"]
    for name in QUEUES:
        world.amqp.publish(name, name, exchange="orders")
        for _ in range(attempts_of(name)):
            reject_all(world, name, 1)
        assert texts(world, f"{name}.dlq", 1) == [name]


@on_versions()
def test_an_export_restores_with_no_operator(world, operator):
    world.settle(topology(resource))
    operator.stop()
    with restored(world) as copy:
        assert_routing_retries_and_dead_letters_work(copy)


def test_no_other_policy_federates_warrens_exchanges(world):
    world.api.put("parameters", "federation-upstream", world.vhost, "far", value={"uri": world.uri(world.new_vhost())})
    keys = {"pattern": "^(warren|news)", "priority": 1000, "definition": {"federation-upstream-set": "all"}}
    world.api.put("policies", world.vhost, "federate", **keys, **{"apply-to": "exchanges"})
    world.settle(*topology(resource, {"quorum": RETRY}))
    world.api.put("exchanges", world.vhost, "news", type="fanout")
    links = eventually(lambda: world.api.get("federation-links", world.vhost))
    assert [link["exchange"] for link in links] == ["news"]
    assert {row["policy"] for row in exchanges(world).values()} == {"warren:exchanges"}


class FailingTraffic(threading.Thread):
    """Publishes to one queue until it is told to finish, and rejects every delivery."""

    def __init__(self, world, queue):
        super().__init__(daemon=True)
        self.amqp, self.queue, self.finish = world.connect(), queue, threading.Event()
        self.sent, self.attempts = [], Counter()

    def run(self):
        consumer = self.amqp.consume(self.queue, prefetch=50)
        for number in itertools.count():
            if not self.finish.is_set():
                for key in (self.queue, "unknown"):
                    self.amqp.publish(key, f"{self.queue}{number}", exchange="orders")
                self.sent.append(f"{self.queue}{number}")
            elif self.amqp.ready(f"{self.queue}.dlq") >= len(self.sent):
                break
            while message := consumer.poll(0.02):
                self.attempts[message.text] += 1
                message.reject(requeue=False)
        consumer.close()


@on_versions(*[] if SOAK else ["4.3"])
def test_internal_exchanges_are_replaced_under_traffic_and_each_retry_keeps_its_count(make_world, operator):
    world = make_world(broker={"id": "old"})
    operator.stop()
    version = (*map(int, world.rabbitmq.version.split(".")), 99)
    put_on_broker(world, left_by_0_1(topology(parsed, {**QUEUES, "held": {}}), "old", version=version))
    unbind(world, *(each for each in bindings(world, "warren.dlx") if each["destination"] == "held.dlq"))
    held = fill(world, "held", 5)
    reject_all(world, "held", 5)
    traffic = [FailingTraffic(world, name) for name in QUEUES]
    for each in traffic:
        each.start()
    eventually(lambda: all(world.amqp.ready(f"{name}.dlq") for name in QUEUES))

    operator.start()
    world.settle(
        [each for each in topology(resource, {**QUEUES, "held": {}}) if each["metadata"]["name"] != "retained"]
    )
    eventually(lambda: not any(row["internal"] for row in exchanges(world).values()), explain=lambda: exchanges(world))
    for each in traffic:
        each.finish.set()
    for each in traffic:
        each.join(60)
        assert each.attempts == dict.fromkeys(each.sent, attempts_of(each.queue)), each.queue
        assert texts(world, f"{each.queue}.dlq", len(each.sent)) == sorted(each.sent)
    sent = sorted(body for each in traffic for body in each.sent)
    assert texts(world, "unroutable", len(sent)) == sent
    assert texts(world, "held.dlq", 5) == held

    operator.stop()
    with restored(world) as copy:
        assert_routing_retries_and_dead_letters_work(copy)
