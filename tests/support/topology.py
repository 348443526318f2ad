"""Shorthands for tests of queues, exchanges and policies."""

import asyncio
import os
from itertools import count

from tests.support.amqp import Nacked
from tests.support.waiting import eventually
from tests.support.world import resource
from warren.api.resource import parse
from warren.topology.claims.ownership import resolve_claims
from warren.topology.model.desired import BrokerFacts
from warren.topology.report.simulate import simulate

# `make soak` runs the long forms of the tests that read this.
SOAK = os.environ.get("WARREN_SOAK") == "1"

FINALIZER_BOUND = 90

_clock = count()


def parsed(kind, name, /, *, status=None, metadata=None, **spec):
    """A resource for the pure functions. Each is younger than the last."""
    metadata = {"namespace": "ns", "generation": 1, "creationTimestamp": f"{next(_clock):09}", **(metadata or {})}
    return parse({**resource(kind, name, metadata=metadata, **spec), "status": status})


def claims_of(resources, *, id="id", priority=100, earlier=None, **facts):
    return resolve_claims(resources, BrokerFacts(id, priority, **facts), earlier=earlier)


def simulated(claims, snapshot):
    return asyncio.run(simulate(claims, snapshot))


def fill(world, queue, how_many, prefix="m"):
    bodies = [f"{prefix}{number}" for number in range(how_many)]
    world.amqp.publish_many(queue, bodies)
    return sorted(bodies)


def texts(world, queue, how_many):
    """Wait until the queue has that many messages, and take them."""
    eventually(lambda: world.amqp.ready(queue) >= how_many)
    return sorted(message.text for message in world.amqp.drain(queue))


def refuses_a_message(world, queue):
    """A quorum queue lets a few messages past its limit before it refuses."""
    try:
        world.amqp.publish(queue, "extra")
    except Nacked:
        return True
    return False


def reject_all(world, queue, how_many):
    consumer = world.amqp.consume(queue, prefetch=how_many)
    for _ in range(how_many):
        consumer.next().reject(requeue=False)
    consumer.close()


def deliveries_until_dead(world, queue, dead_letter_queue, give_up_at=30):
    """Publish a message and reject it each time. How often it came, or `give_up_at` if it kept coming."""
    before = world.amqp.ready(dead_letter_queue)
    world.amqp.publish(queue, "poison")
    consumer, deliveries = world.amqp.consume(queue), 0

    def delivered_or_dead():
        return consumer.poll(0.05) or world.amqp.ready(dead_letter_queue) > before

    while (message := eventually(delivered_or_dead, interval=0.01)) is not True:
        deliveries += 1
        if deliveries == give_up_at:
            message.ack()
            break
        message.reject()
    consumer.close()
    return deliveries


def policy_of(world, queue, vhost=None):
    """The policy in effect on a queue, or None. For a moment after a policy is deleted, its queues still name it."""

    def read():
        rows = world.api.get("queues", vhost or world.vhost, disable_stats="true")  # 3.13 shows it only in the list.
        (name,) = (row.get("policy") for row in rows if row["name"] == queue)
        return [world.api.get("policies", vhost or world.vhost, name) if name else None]

    return eventually(read)[0]


def put_policy(world, name, pattern, definition, priority=0, collection="policies"):
    world.api.put(
        collection,
        world.vhost,
        name,
        pattern=pattern,
        definition=definition,
        priority=priority,
        **{"apply-to": "queues"},
    )


def put_queue(world, name, type="quorum", **arguments):
    arguments = {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}
    world.amqp.declare(name, {"x-queue-type": type, **arguments})


def bindings(world, exchange):
    return world.api.get("exchanges", world.vhost, exchange, "bindings", "source")


def unbind(world, binding):
    ends = ("e", binding["source"], binding["destination_type"][0], binding["destination"])
    world.api.delete("bindings", world.vhost, *ends, binding["properties_key"])


def remove(world, kind, *names, namespace=None):
    """Delete the resources, and wait for no longer than a finalizer may last."""
    for name in names:
        world.delete(kind, name, namespace)
    for name in names:
        world.wait_gone(kind, name, namespace, timeout=FINALIZER_BOUND)


def wait_event(world, name, reason, saying="", namespace=None):
    def matching():
        return [e for e in world.events(name, namespace) if e["reason"] == reason and saying in e["message"]]

    return eventually(matching, explain=lambda: [(e["reason"], e["message"]) for e in world.events(name, namespace)])[
        -1
    ]


def wait_passes(proxy, how_many):
    """Wait until the operator has begun that many more passes through this proxy."""

    def begun():
        return sum("/operator-policies/" in request.path for request in proxy.requests)

    before = begun()
    eventually(lambda: begun() >= before + how_many)


def assert_no_writes(world, proxy):
    broker = len(proxy.writes)
    wait_passes(proxy, 1)  # The pass that wrote the last status may still be posting its event.
    kubernetes = len(world.kubernetes_writes())
    wait_passes(proxy, 2)
    assert (proxy.writes[broker:], world.kubernetes_writes()[kubernetes:]) == ([], [])


def totals(world, vhost=None):
    """Each queue's row in the totals list, which is seconds old."""
    rows = world.api.get("queues", vhost or world.vhost, disable_stats="true", enable_queue_totals="true")
    return {row["name"]: row for row in rows}


def _wait_dead_letters_counted(world):
    for queue in world.items("Queue"):
        if dead_letter_queue := queue["status"].get("deadLetterQueue"):
            vhost, name = queue["spec"].get("vhost"), queue["metadata"]["name"]
            client = world.connect(vhost) if vhost else world.amqp

            def is_counted(dlq=dead_letter_queue, vhost=vhost, name=name, client=client):
                counted = totals(world, vhost)[dlq]["messages"], world.status("Queue", name)["deadLetters"]
                assert counted == (client.ready(dlq),) * 2, name
                return True

            eventually(is_counted)


def assert_at_rest(world, proxy):
    """No write comes but those that are due: a new count of dead letters, and the rest of a pass that is running."""
    _wait_dead_letters_counted(world)
    wait_passes(proxy, 1)
    assert_no_writes(world, proxy)


def names(world, collection):
    rows = world.api.get(collection, world.vhost, disable_stats="true")
    return sorted(row["name"] for row in rows if row["name"] and not row["name"].startswith("amq."))
