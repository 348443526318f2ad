"""Finalizers: what they wait for, and when they end."""

import itertools

from tests.support import eventually, resource
from tests.support.namespaces import own_namespace
from tests.support.topology import (
    FINALIZER_BOUND,
    bindings,
    fill,
    names,
    put_queue,
    remove,
    texts,
    wait_event,
)


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def test_a_rename_hands_the_object_over(world):
    spec = {"name": "orders", "deletionPolicy": "Delete", "bindings": [{"exchange": "amq.fanout"}]}
    world.settle(queue("old", **spec))
    sent = fill(world, "orders", 3)
    world.apply(queue("a-new-name", deliveryLimit=1, **spec))
    remove(world, "Queue", "old")
    world.wait_ready("Queue", "a-new-name")
    wait_event(world, "old", "HandedOver", "a-new-name")
    assert texts(world, "orders", 3) == sent
    assert [binding["destination"] for binding in bindings(world, "amq.fanout")] == ["orders"]


def test_a_resource_that_never_had_its_object_or_is_paused_deletes_nothing(world):
    gone = {"deletionPolicy": "Delete"}
    put_queue(world, "foreign", "classic")
    world.settle(queue("first", name="shared"), queue("paused", **gone))
    world.apply(queue("foreign", **gone), queue("second", name="shared", deliveryLimit=1, **gone))
    world.patch("Queue", "paused", {"metadata": {"annotations": {"warren.dev/paused": "true"}}})
    for name, reason in (("foreign", "Mismatch"), ("second", "Conflict"), ("paused", "Paused")):
        world.wait_reason("Queue", name, reason)
    remove(world, "Queue", "foreign", "second", "paused")
    assert names(world, "queues") == ["foreign", "paused", "paused.dlq", "shared", "shared.dlq"]


def test_a_queue_that_comes_during_a_pass_and_goes_at_once_leaves_nothing(watched, proxy):
    world = watched
    world.settle(queue("busy", bindings=[{"exchange": "amq.direct", "routingKeys": ["old"]}]))
    # Before it removes the old binding, the pass lists the resources again, and takes on the new Queue.
    proxy.before(lambda _: world.apply(queue("brief", deletionPolicy="Delete")), method="POST", times=1)
    making = proxy.before(lambda _: world.delete("Queue", "brief"), method="PUT", path="/queues/.*/brief", times=1)
    world.apply(queue("busy", bindings=[{"exchange": "amq.direct", "routingKeys": ["new"]}]))
    eventually(lambda: making.hits)
    wait_event(world, "brief", "Deleted")
    assert world.queue("brief") is world.queue("brief.dlq") is None


def test_a_steady_flow_of_edits_does_not_starve_a_deletion(watched, proxy):
    watched.settle(queue("doomed", deletionPolicy="Delete"), queue("busy"))
    limits = itertools.count(100)
    # Each write of the operator's is answered by another edit, so there is always newer work than the deletion.
    proxy.before(lambda _: watched.apply(queue("busy", deliveryLimit=next(limits))), method="PUT")
    watched.apply(queue("busy", deliveryLimit=1))
    eventually(lambda: next(limits) > 110)
    remove(watched, "Queue", "doomed")
    proxy.heal()
    assert watched.queue("doomed") is None


def test_a_deletion_survives_a_broker_that_is_away_for_a_while(watched, proxy):
    watched.settle(queue("jobs", deletionPolicy="Delete"))
    with proxy.reply(503):
        watched.wait_reason("Broker", "default", "Unreachable")
        watched.delete("Queue", "jobs")
        seen = len(proxy.requests)
        eventually(lambda: len(proxy.requests) > seen + 3)
    watched.wait_gone("Queue", "jobs")
    assert names(watched, "queues") == []


def test_a_deletion_that_is_given_up_half_way_does_not_claim_that_the_queue_stays(watched, proxy):
    watched.settle(queue("jobs", deletionPolicy="Delete"))
    proxy.reply(503, method="DELETE", path=r".*jobs\.dlq")
    watched.delete("Queue", "jobs")
    eventually(lambda: names(watched, "queues") == ["jobs.dlq"])
    watched.delete("Secret", "rabbitmq")
    watched.wait_gone("Queue", "jobs", timeout=FINALIZER_BOUND)
    assert "may be left on the broker, in whole or in part" in wait_event(watched, "jobs", "Retained")["message"]


def test_finalizers_end_in_bounded_time_whatever_went_first(memory, make_world, rabbitmq):
    world = make_world(broker=False)
    with memory.tcp_proxy(rabbitmq.management_url) as hanging:
        cases = {}
        for case in ("secret", "broker", "vhost", "rabbitmq"):
            vhost = world.new_vhost()
            url = hanging.url if case == "rabbitmq" else rabbitmq.management_url
            cases[case] = own_namespace(world, defaultVhost=vhost, managementUrl=url), vhost
            world.settle(
                queue("jobs", deletionPolicy="Delete"),
                resource("Binding", "b", exchange="amq.fanout", toQueue="jobs"),
                resource("User", "app", name=f"{vhost}-app"),
                namespace=cases[case][0],
            )
        world.delete("Secret", "rabbitmq", cases["secret"][0])
        world.wait_reason("Broker", "default", "SecretMissing", cases["secret"][0])
        world.delete("Broker", "default", cases["broker"][0])
        world.wait_reason("Queue", "jobs", "BrokerUnavailable", cases["broker"][0])
        world.api.delete("vhosts", cases["vhost"][1])
        hanging.hang()
        world.kube.delete("Namespace", cases["secret"][0])
        kinds = {"Queue": "jobs", "Binding": "b", "User": "app"}
        for namespace, _ in list(cases.values())[1:]:
            for kind, name in kinds.items():
                world.delete(kind, name, namespace)
        for namespace, _ in cases.values():
            for kind, name in kinds.items():
                world.wait_gone(kind, name, namespace, timeout=FINALIZER_BOUND)
    for case in ("secret", "broker", "rabbitmq"):
        namespace, vhost = cases[case]
        assert world.queue("jobs", vhost)
        assert f"Queue {namespace}/jobs: Retained: The queue 'jobs' may be left" in world.operator_log()
    wait_event(world, "jobs", "Retained", "Unreachable", cases["rabbitmq"][0])
