"""What deleting a resource does to the broker."""

from tests.support import eventually, on_versions, resource
from tests.support.namespaces import own_namespace
from tests.support.topology import (
    bindings,
    fill,
    names,
    policy_of,
    reject_all,
    remove,
    texts,
    wait_event,
)


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def test_by_default_nothing_goes_with_the_resource_or_its_namespace(make_world):
    world = make_world(broker=False)
    manifests = [resource("Exchange", "x", type="fanout"), queue("jobs", bindings=[{"exchange": "x"}])]
    first = own_namespace(world)
    world.settle(manifests, namespace=first)
    assert "finalizers" not in world.get("Queue", "jobs", first)["metadata"]
    sent = fill(world, "jobs", 4)
    dead = world.amqp.consume("jobs").next()
    dead.channel.basic_cancel(dead.method.consumer_tag)
    dead.reject(requeue=False)
    world.kube.delete("Namespace", first)
    world.wait_gone("Queue", "jobs", first)

    world.amqp.publish("", "z", exchange="x")
    assert policy_of(world, "jobs")
    world.settle(manifests, namespace=own_namespace(world))
    assert texts(world, "jobs.dlq", 1) + texts(world, "jobs", 4) == [*sent, "z"]


@on_versions()
def test_delete_takes_the_object_and_its_own_dead_letter_queue_only(world):
    gone = {"deletionPolicy": "Delete"}
    world.settle(
        queue("a", bindings=[{"exchange": "x"}], **gone),
        queue("b", deadLetter={"queue": "b.dlq"}, **gone),
        queue("changed-its-mind", **gone),
        resource("Exchange", "x", type="fanout", unroutableQueue="lost", **gone),
    )
    world.settle(queue("changed-its-mind"))
    fill(world, "a", 3)
    remove(world, "Queue", "a", "b", "changed-its-mind")
    remove(world, "Exchange", "x")
    assert names(world, "queues") == ["b.dlq", "changed-its-mind", "changed-its-mind.dlq", "lost"]
    eventually(lambda: names(world, "exchanges") == ["warren.dlx.0"])
    assert [binding["destination"] for binding in bindings(world, "warren.dlx.0")] == ["changed-its-mind.dlq"]
    assert len(names(world, "policies")) == 3


def test_what_others_dead_letter_to_stays(world):
    gone = {"deletionPolicy": "Delete"}
    world.settle(
        queue("a", **gone),
        queue("shares", deadLetter={"queue": "a.dlq"}),
        queue("target", **gone),
        queue("retained", deadLetter={"queue": "target"}),
        resource("Exchange", "x", type="fanout", **gone),
        queue("routes", deadLetter={"exchange": "x"}),
    )
    remove(world, "Queue", "retained")
    remove(world, "Queue", "a", "target")
    remove(world, "Exchange", "x")
    assert "x" in names(world, "exchanges") and world.queue("a") is None
    for source, target in (("shares", "a.dlq"), ("retained", "target")):
        fill(world, source, 1)
        reject_all(world, source, 1)
        assert texts(world, target, 1) == ["m0"]


@on_versions()
def test_if_idle_takes_only_what_nobody_uses(world):
    idle = {"deletionPolicy": "IfIdle"}
    busy = ["ready", "unacked", "consumed", "dead", "held"]
    world.settle(
        [resource("Exchange", name, type="fanout", **idle) for name in ("bound", "unbound", "freed", "void")],
        [queue(name, bindings=[{"exchange": "bound"}], **idle) for name in busy[:-1]],
        queue("held", deadLetter={"exchange": "void"}, **idle),
        queue("idle", bindings=[{"exchange": "freed"}], **idle),
        queue("idle-classic", type="classic", **idle),
    )
    for name in ("ready", "unacked", "dead", "held"):
        fill(world, name, 1)
    assert world.amqp.channel().basic_get("unacked", timeout=60)[0]
    world.amqp.consume("consumed")
    reject_all(world, "dead", 1)
    reject_all(world, "held", 1)
    for name in (queues := [*busy, "idle", "idle-classic"]):
        world.delete("Queue", name)
    remove(world, "Exchange", "bound", "unbound", "freed")
    remove(world, "Queue", *queues)
    assert names(world, "queues") == sorted([*busy, *(f"{name}.dlq" for name in busy[:-1])])
    assert names(world, "exchanges") == ["bound", "void", "warren.dlx.0"]
    assert len(bindings(world, "bound")) == 4
    assert wait_event(world, "dead", "Retained", "'dead.dlq'")["type"] == "Warning"


def test_a_message_at_the_last_moment_of_if_idle_keeps_the_queue_and_all_its_bindings(watched, proxy):
    world = watched
    world.settle(queue("jobs", deletionPolicy="IfIdle", bindings=[{"exchange": "amq.direct", "routingKeys": ["ours"]}]))
    world.api.post("bindings", world.vhost, "e", "amq.fanout", "q", "jobs")
    proxy.before(lambda _: world.amqp.publish("", "late", exchange="amq.fanout"), method="DELETE", times=1)
    remove(world, "Queue", "jobs")
    wait_event(world, "jobs", "Retained", "last moment")
    world.amqp.publish("ours", "ours", exchange="amq.direct")
    world.amqp.publish("", "theirs", exchange="amq.fanout")
    assert texts(world, "jobs", 3) == ["late", "ours", "theirs"]
