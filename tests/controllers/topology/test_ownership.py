"""Warren deletes what a resource made or adopted, all of it, and nothing else."""

import pytest

from tests.support import eventually, resource
from tests.support.topology import bindings, fill, put_queue, remove, texts, wait_event, wait_passes

GONE = {"deletionPolicy": "Delete"}


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def keys(world, exchange):
    return sorted(binding["routing_key"] for binding in bindings(world, exchange))


def test_a_retained_dead_letter_queue_outlives_the_queue_that_is_deleted_with_it(world):
    world.settle(queue("made-first", **GONE))
    declared = [queue(f"{name}.dlq", deadLetter={"enabled": False}) for name in ("made-first", "together")]
    world.settle(queue("together", **GONE), declared)
    for name in ("made-first", "together"):
        fill(world, f"{name}.dlq", 2)
    remove(world, "Queue", "made-first.dlq", "together.dlq", "made-first", "together")
    for name in ("made-first", "together"):
        assert (world.queue(name), texts(world, f"{name}.dlq", 2)) == (None, ["m0", "m1"])


def test_a_dead_letter_queue_goes_only_if_warren_made_it(world):
    types = ("classic", "quorum")
    for each in types:
        put_queue(world, f"{each}.dlq", each)
        fill(world, f"{each}.dlq", 1)
    world.settle(queue("again"), queue("classic", **GONE), queue("quorum"))
    remove(world, "Queue", "again")
    world.settle(queue("again", **GONE), queue("quorum", **GONE))
    remove(world, "Queue", "again", *types)
    assert [world.queue(name) for name in ("again", "again.dlq", *types)] == [None] * 4
    assert [texts(world, f"{each}.dlq", 1) for each in types] == [["m0"]] * 2


@pytest.mark.parametrize("change", ["RabbitMQ", "vhost"])
def test_a_record_from_elsewhere_deletes_nothing(memory, make_world, world, change):
    there = make_world(memory.rabbitmq() if change == "RabbitMQ" else world.rabbitmq, broker=False)
    vhost = there.new_vhost(world.vhost) if change == "RabbitMQ" else there.vhost
    client = there.connect(vhost)
    client.declare("jobs", {"x-queue-type": "classic"})
    client.publish_many("jobs", map(str, range(10)))
    there.api.post("bindings", vhost, "e", "amq.direct", "q", "jobs", routing_key="old")
    route = {"exchange": "amq.direct", "toQueue": "jobs"}
    world.settle(queue("jobs", **GONE), queue("fresh", **GONE), resource("Binding", "b", routingKeys=["old"], **route))

    world.delete("Broker", "default")
    world.wait_reason("Binding", "b", "BrokerUnavailable")
    world.apply(resource("Binding", "b", routingKeys=["new"], **route))
    world.put_secret("rabbitmq", username=there.rabbitmq.username, password=there.rabbitmq.password)
    world.settle(there.broker(defaultVhost=vhost, id=world.id))
    world.wait_reason("Queue", "jobs", "Mismatch")
    world.wait_ready("Binding", "b")
    wait_event(world, "fresh", "Relocated", "another RabbitMQ or vhost")
    assert "owned" not in world.status("Queue", "jobs")
    remove(world, "Queue", "jobs", "fresh")
    remove(world, "Binding", "b")
    kept = there.api.get("bindings", vhost, "e", "amq.direct", "q", "jobs")
    assert [binding["routing_key"] for binding in kept] == ["old"]
    assert (client.ready("jobs"), there.queue("fresh", vhost)) == (10, None)


def test_another_queue_under_the_same_name_is_not_deleted_but_a_mismatched_own_one_is(watched, proxy):
    world = watched
    world.settle(queue("replaced", **GONE), queue("edited", **GONE))
    with proxy.reply(503):
        world.wait_reason("Broker", "default", "Unreachable")
        world.api.delete("queues", world.vhost, "replaced")
        put_queue(world, "replaced", "classic")
        fill(world, "replaced", 1)
    world.apply(queue("edited", type="classic", **GONE))
    for name in ("replaced", "edited"):
        world.wait_reason("Queue", name, "Mismatch")
    remove(world, "Queue", "replaced", "edited")
    assert (texts(world, "replaced", 1), world.queue("edited"), world.queue("edited.dlq")) == (["m0"], None, None)
    wait_event(world, "replaced", "Retained", "did not make or adopt")


@pytest.mark.parametrize("path", ["/policies/", r"/queues/.*/brief\.dlq", "/queues/.*/brief$"])
def test_a_queue_that_is_deleted_while_it_is_being_made_goes(watched, proxy, path):
    watched.wait_ready("Broker", "default")
    deletion = proxy.before(lambda _: watched.delete("Queue", "brief"), method="PUT", path=path, times=1)
    watched.apply(queue("brief", **GONE))
    watched.wait_gone("Queue", "brief")
    assert deletion.hits and "brief' is gone" in wait_event(watched, "brief", "Deleted")["message"]
    assert (watched.api.get("queues", watched.vhost), watched.api.get("policies", watched.vhost)) == ([], [])


@pytest.mark.parametrize("policy", ["Retain", "Delete"])
def test_a_rename_that_changes_a_routing_key_leaves_no_binding_behind(world, policy):
    def named(name, key):
        route = {"exchange": "amq.direct", "routingKeys": [key]}
        return queue(name, name="orders", deletionPolicy=policy, bindings=[route])

    world.settle(named("old", "a"))
    world.api.post("bindings", world.vhost, "e", "amq.direct", "q", "orders", routing_key="by-hand")
    world.apply(named("new", "b"))
    remove(world, "Queue", "old")
    world.wait_ready("Queue", "new")
    assert keys(world, "amq.direct") == ["b", "by-hand"]


def test_a_binding_that_lands_after_its_write_failed_is_removed(watched, proxy):
    def route(key):
        return resource("Binding", "b", exchange="amq.direct", toQueue="q", routingKeys=[key])

    watched.settle(queue("q"))
    with proxy.reply(504, method="POST", path="amq.direct") as timeout:
        watched.apply(route("late"))
        eventually(lambda: timeout.hits)
        watched.apply(route("wanted"))
        eventually(lambda: any(b"wanted" in write.body for write in proxy.writes))
    watched.wait_ready("Binding", "b")
    wait_passes(proxy, 2)
    watched.api.post("bindings", watched.vhost, "e", "amq.direct", "q", "q", routing_key="late")
    eventually(lambda: keys(watched, "amq.direct") == ["wanted"])


def test_of_two_brokers_that_declare_one_vhost_the_older_has_it(world):
    name = world.new_vhost(create=False)
    world.settle(world.broker("second"))
    second = {"brokerRef": {"name": "second"}}
    world.apply(
        resource("Vhost", "a", name=name, description="a"), resource("Vhost", "b", name=name, description="b", **second)
    )
    world.wait_reason("Vhost", "b", "Conflict", saying=f"{world.namespace}/a")
    eventually(lambda: world.api.get("vhosts", name)["description"] == "a")
    world.wait_ready("Vhost", "a")


def test_a_deletion_that_a_proxy_only_claims_is_not_reported_as_done(watched, proxy):
    watched.settle(resource("User", "app"))
    proxy.reply(200, b"<html>Please log in</html>", method="DELETE")
    remove(watched, "User", "app")
    wait_event(watched, "app", "Retained", "does not show it")
    assert watched.api.find("users", f"{watched.namespace}.app")


def test_a_new_secret_name_keeps_the_password(world):
    world.settle(resource("User", "app"))
    before = world.secret("app-rabbitmq")
    world.settle(resource("User", "app", secretName="renamed"))
    assert world.secret("renamed") == before and world.rabbitmq.logs_in(before["username"], before["password"])
