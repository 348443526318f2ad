"""The kinds Policy and SuperStream."""

import pytest

from tests.support import eventually, on_versions, resource
from tests.support.topology import assert_at_rest, fill, policy_of, put_queue, refuses_a_message, wait_event
from warren.sandbox import HttpError


def counts(world, name):
    status = world.status("Policy", name)
    return status.get("governs"), status.get("outranked")


def marks(world):
    rows = world.api.get("global-parameters")
    return [
        row["value"]["name"]
        for row in rows
        if row["name"].startswith("warren:") and row["value"]["vhost"] == world.vhost
    ]


@on_versions()
def test_a_policy_limits_an_applications_queue_without_dropping_its_backlog(watched, proxy):
    world = watched
    put_queue(world, "app.replies", "classic")
    fill(world, "app.replies", 20)
    limit = {"max-length": 5, "overflow": "reject-publish"}
    world.settle(
        resource("Queue", "app.jobs", deadLetter={"enabled": False}),
        resource("Policy", "app", pattern=r"^app\.", definition=limit, deletionPolicy="Delete"),
    )
    eventually(lambda: refuses_a_message(world, "app.replies"))
    assert {f"m{number}" for number in range(20)} <= {message.text for message in world.amqp.drain("app.replies")}
    eventually(lambda: counts(world, "app") == (1, 1))
    assert_at_rest(world, proxy)

    world.api.delete("policies", world.vhost, "app")
    wait_event(world, "app", "Repaired", "Restored policy 'app'")
    world.delete("Policy", "app")
    world.wait_gone("Policy", "app")
    assert (policy_of(world, "app.replies"), marks(world)) == (None, [])


def test_an_operator_policy_and_a_high_priority_are_for_the_brokers_namespace(world):
    tenant, ref = world.new_namespace(), {"brokerRef": {"namespace": world.namespace}}
    world.settle(world.broker(allow=[{"namespaces": [tenant], "vhosts": [world.vhost]}]))
    put_queue(world, "theirs", "classic", overflow="reject-publish")
    cap = {"pattern": "^theirs$", "definition": {"max-length": 1}}
    world.apply(
        resource("Policy", "cap", operator=True, **cap, **ref),
        resource("Policy", "high", priority=100, **cap, **ref),
        namespace=tenant,
    )
    world.wait_reason("Policy", "cap", "NotAllowed", tenant, saying="An operator policy")
    world.wait_reason("Policy", "high", "NotAllowed", tenant, saying="policyPriority, 100")

    world.settle(
        resource("Policy", "cap", operator=True, **cap),
        resource("Policy", "namesake", name="cap", pattern="^theirs$", definition={"max-length": 1000}),
    )
    eventually(lambda: refuses_a_message(world, "theirs"))
    assert (counts(world, "cap"), counts(world, "namesake"), world.amqp.ready("theirs")) == ((1, 0), (1, 0), 1)


@on_versions("3.13", "4.3")
def test_a_super_stream_partitions_by_key_and_only_grows(world):
    world.settle(resource("SuperStream", "invoices", maxAge="7d", deletionPolicy="Delete"))
    world.amqp.publish("1", "kept", exchange="invoices")
    world.settle(resource("SuperStream", "invoices", partitions=4, maxBytes="1Gi", deletionPolicy="Delete"))
    world.amqp.publish("3", "new", exchange="invoices")
    for partition, text in (("invoices-1", "kept"), ("invoices-3", "new")):
        assert world.amqp.consume(partition, arguments={"x-stream-offset": "first"}).next().text == text
    assert policy_of(world, "invoices-0")["definition"] == {
        "max-length-bytes": 2**30,
        "stream-max-segment-size-bytes": 50_000_000,
    }

    world.settle(resource("SuperStream", "regions", routingKeys=["eu"]))
    world.settle(resource("SuperStream", "regions", routingKeys=["eu", "us"]))
    for name, spec in (("invoices", {}), ("regions", {"routingKeys": ["us", "eu"]}), ("regions", {"partitions": 5})):
        with pytest.raises(HttpError, match="may only"):
            world.apply(resource("SuperStream", name, **spec))
    for name in ("regions", "invoices"):
        world.delete("SuperStream", name)
        world.wait_gone("SuperStream", name)
    assert sorted(row["name"] for row in world.api.get("queues", world.vhost)) == ["regions-eu", "regions-us"]

    world.apply(resource("SuperStream", "regions", routingKeys=["eu"]))
    world.wait_reason("SuperStream", "regions", "Mismatch", saying="'regions-us'")
