"""Who has an object: resources, Brokers, clusters and tenants."""

import json

from tests.support import eventually, resource, stays
from tests.support.memory import World
from tests.support.topology import assert_no_writes, bindings, policy_of, remove, wait_passes

TAKE_OVER = {"annotations": {"warren.dev/take-over": "true"}}


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def limit(world, name="orders"):
    return policy_of(world, name)["definition"]["delivery-limit"]


def test_the_older_resource_has_the_object(world):
    world.settle(queue("a", name="orders", deliveryLimit=1))
    world.apply(queue("b", name="orders", deliveryLimit=2, bindings=[{"exchange": "amq.fanout"}]))
    world.wait_reason("Queue", "b", "Conflict", saying=f"Queue {world.namespace}/a")
    assert (limit(world), bindings(world, "amq.fanout")) == (1, [])
    world.delete("Queue", "a")
    world.wait_ready("Queue", "b")
    assert limit(world) == 2


def test_a_paused_resource_is_left_alone(watched, proxy):
    watched.settle(queue("orders", deliveryLimit=1))
    watched.apply(queue("orders", deliveryLimit=2, metadata={"annotations": {"warren.dev/paused": "true"}}))
    watched.wait_reason("Queue", "orders", "Paused")
    wait_passes(proxy, 1)
    watched.api.delete("queues", watched.vhost, "orders")
    assert_no_writes(watched, proxy)
    watched.settle(queue("orders", deliveryLimit=2))
    assert limit(watched) == 2


def test_two_brokers_for_one_rabbitmq_respect_each_others_objects(world):
    second = {"brokerRef": {"name": "second"}}
    route = {"exchange": "x", "toQueue": "orders"}
    world.settle(
        world.broker("second", managementUrl=world.rabbitmq.management_url.replace("127.0.0.1", "localhost")),
        queue("a", name="orders"),
        resource("Exchange", "a", name="x", type="fanout", deletionPolicy="Delete"),
        resource("Binding", "a", **route),
    )
    world.apply(queue("b", name="orders", **second), resource("Exchange", "b", name="x", type="fanout", **second))
    world.settle(queue("its-own", **second), resource("Binding", "b", **route, **second))
    world.wait_reason("Queue", "b", "Conflict", saying=f"{world.namespace}/a")
    world.wait_reason("Exchange", "b", "Conflict", saying=f"{world.namespace}/a")
    for kind in ("Binding", "Exchange"):
        world.delete(kind, "a")
        world.wait_gone(kind, "a")
    world.wait_ready("Exchange", "b")
    assert [binding["destination"] for binding in bindings(world, "x")] == ["orders"]
    assert not [e for e in world.events("b") if e["reason"] == "Repaired"]


def test_two_brokers_with_one_id_share_policies_without_losing_writes(world):
    world.settle(world.broker("twin", id=world.id))
    plain = {"type": "classic", "deadLetter": {"enabled": False}}
    world.settle([queue(f"q{n}", brokerRef={"name": ("default", "twin")[n % 2]}, **plain) for n in range(10)])
    for number in range(10):
        world.wait_ready("Queue", f"q{number}")
    assert len({policy_of(world, f"q{number}")["name"] for number in range(10)}) == 1
    assert "Repaired" not in world.operator_log()


def test_another_cluster_takes_a_queue_only_when_told_to(memory, watched, proxy):
    here, plane = watched, memory.control_plane()
    here.settle(queue("orders", deliveryLimit=1, deletionPolicy="Delete", metadata=TAKE_OVER))
    there = World(plane, here.rabbitmq, memory.operator(plane.url), broker={"defaultVhost": here.vhost})
    there.apply(queue("orders", deliveryLimit=2))
    there.wait_reason("Queue", "orders", "Conflict", saying=here.id)
    assert limit(here) == 1

    there.settle(queue("orders", deliveryLimit=2, metadata=TAKE_OVER))
    here.wait_reason("Queue", "orders", "Conflict", saying=there.id)
    wait_passes(proxy, 2)
    assert_no_writes(here, proxy)
    remove(here, "Queue", "orders")
    assert limit(here) == 2


def test_a_namespace_that_is_not_allowed_can_neither_change_nor_block_anything(world):
    intruder, team, other_vhost = world.new_namespace(), world.new_namespace(labels={"team": "a"}), world.new_vhost()
    allow = [
        {"namespaces": [intruder], "vhosts": [other_vhost]},
        {"namespaceSelector": {"matchLabels": {"team": "a"}}, "vhosts": [world.vhost]},
    ]
    world.settle(world.broker(allow=allow))
    ref = {"brokerRef": {"namespace": world.namespace}}
    attempts = [
        queue("orders", deliveryLimit=0, deletionPolicy="Delete", metadata=TAKE_OVER, **ref),
        resource("Binding", "tap", exchange="amq.fanout", toQueue="orders", **ref),
        resource("User", "spy", consume=["orders"], **ref),
        resource("User", "admin", vhost=other_vhost, tags=["administrator"], **ref),
        resource("Vhost", other_vhost, deletionPolicy="Delete", **ref),
    ]
    world.apply(attempts, namespace=intruder)
    for manifest in attempts:
        world.wait_reason(manifest["kind"], manifest["metadata"]["name"], "NotAllowed", intruder)
    world.settle(resource("User", "squatter", name=f"{team}.app", vhost=other_vhost, **ref), namespace=intruder)

    world.settle(queue("orders", deletionPolicy="Delete", **ref), resource("User", "app", **ref), namespace=team)
    world.wait_reason("User", "squatter", "Conflict", intruder)
    assert (limit(world), bindings(world, "amq.fanout")) == (20, [])
    assert [row["vhost"] for row in world.api.get("users", f"{team}.app", "permissions")] == [world.vhost]
    seen = json.dumps([world.items(kind, intruder) for kind in ("Queue", "User", "Event")])
    assert world.rabbitmq.password not in seen
    assert [secret["metadata"]["name"] for secret in world.items("Secret", intruder)] == ["squatter-rabbitmq"]

    world.delete("Queue", "orders", team)
    world.wait_gone("Queue", "orders", team)
    assert world.queue("orders") is None

    world.settle(queue("later", deletionPolicy="Delete", **ref), namespace=team)
    world.kube.patch("Namespace", team, {"metadata": {"labels": {"team": "b"}}})
    world.wait_reason("Queue", "later", "NotAllowed", team)
    world.delete("Queue", "later", team)
    world.wait_gone("Queue", "later", team)
    stays(lambda: world.queue("later"), 1)


def test_a_broker_or_vhost_that_hangs_delays_no_other(memory, watched, proxy):
    world, slow_vhost = watched, watched.new_vhost()
    with (
        memory.tcp_proxy(world.rabbitmq.management_url) as black_hole,
        proxy.hang(method="PUT", path=slow_vhost) as stuck,
    ):
        black_hole.hang()
        world.apply(world.broker("dead", managementUrl=black_hole.url), queue("a", brokerRef={"name": "dead"}))
        world.apply(queue("b", vhost=slow_vhost))
        eventually(lambda: stuck.hits and black_hole.accepted)
        world.settle(queue("c"), timeout=45)
        assert stuck.hits == 1  # That write has not even timed out yet.
        world.wait_reason("Broker", "dead", "Unreachable", saying="in time")
    world.wait_ready("Queue", "b")
