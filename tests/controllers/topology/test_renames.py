"""A rename finishes under GitOps, where the old resource goes only once the new one is Ready."""

from tests.support import resource
from tests.support.topology import bindings, fill, remove, texts

GONE = {"deletionPolicy": "Delete"}


def test_the_new_name_is_ready_at_once_and_owns_nothing_until_the_old_goes(world):
    vhost = world.new_vhost(create=False)
    specs = {
        "Vhost": {"name": vhost, "description": "shop", **GONE},
        "Exchange": {"name": "events", "type": "topic", "unroutableQueue": "lost", **GONE},
        "Queue": {"name": "orders", "deliveryLimit": 2, "bindings": [{"exchange": "events"}], **GONE},
    }
    for name in ("old", "mistake", "new"):
        world.settle([resource(kind, name, **spec) for kind, spec in specs.items()])
    sent = fill(world, "orders", 2)
    for kind in specs:
        assert "owned" not in world.status(kind, "new")
        remove(world, kind, "mistake")
        remove(world, kind, "old")
        world.eventually(lambda kind=kind: world.status(kind, "new").get("owned"))
    assert [binding["destination"] for binding in bindings(world, "events")] == ["orders"]
    assert texts(world, "orders", 2) == sent and world.api.find("vhosts", vhost)
    remove(world, "Queue", "new")
    assert (world.queue("orders"), world.queue("orders.dlq")) == (None, None)


def test_any_other_second_claim_is_a_conflict(world):
    tenant = world.new_namespace()
    world.settle(world.broker(allow=[{"namespaces": [tenant], "vhosts": ["*"]}]), resource("Queue", "orders"))
    world.apply(resource("Queue", "orders", brokerRef={"namespace": world.namespace}), namespace=tenant)
    world.apply(resource("Queue", "other-route", name="orders", bindings=[{"exchange": "amq.fanout"}]))
    world.settle(resource("Queue", "same", name="orders"))
    world.wait_reason("Queue", "orders", "Conflict", tenant)
    world.wait_reason("Queue", "other-route", "Conflict")
    world.settle(resource("Queue", "orders", deliveryLimit=1))
    world.wait_reason("Queue", "same", "Conflict")
