"""What is changed behind Warren's back comes back, and nothing else is written."""

import itertools

import pytest

from tests.support import eventually, resource, stays
from tests.support.drift import TOPOLOGY, edit_policy, recreate_exchange, recreate_queue
from tests.support.topology import (
    assert_no_writes,
    bindings,
    policy_of,
    put_policy,
    put_queue,
    unbind,
    wait_event,
    wait_passes,
)


def assert_it_is_whole(world):
    for manifest in TOPOLOGY:
        world.wait_ready(manifest["kind"], manifest["metadata"]["name"])
    assert sorted((each["routing_key"], each["destination"]) for each in bindings(world, "x")) == [
        ("a", "jobs"),
        ("b", "jobs"),
    ]
    definition = policy_of(world, "jobs")["definition"]
    assert definition["delivery-limit"] == 3
    assert [each["destination"] for each in bindings(world, definition["dead-letter-exchange"])] == ["jobs.dlq"]
    policy = world.api.get("policies", world.vhost, world.api.get("exchanges", world.vhost, "x")["policy"])
    assert [each["destination"] for each in bindings(world, policy["definition"]["alternate-exchange"])] == ["lost"]


def test_each_kind_of_drift_is_repaired_by_the_next_pass(watched, proxy):
    world = watched
    put_queue(world, "bystander")
    put_policy(world, "theirs", "^bystander$", {"max-length": 5})
    world.settle(TOPOLOGY)
    for damage, name, words in (
        (lambda: world.api.delete("queues", world.vhost, "jobs"), "jobs", "queue 'jobs'"),
        (lambda: world.api.delete("queues", world.vhost, "jobs.dlq"), "jobs", "queue 'jobs.dlq'"),
        (lambda: world.api.delete("exchanges", world.vhost, "warren.dlx.0"), "jobs", "exchange 'warren.dlx.0'"),
        (lambda: world.api.delete("exchanges", world.vhost, "x"), "x", "exchange 'x'"),
        (lambda: recreate_queue(world), "b", "binding from 'x'"),
        (lambda: recreate_exchange(world), "b", "binding from 'x'"),
        (lambda: world.api.delete("policies", world.vhost, policy_of(world, "jobs")["name"]), "jobs", "policy"),
        (lambda: edit_policy(world, definition={"delivery-limit": 9}), "jobs", "policy"),
        (lambda: edit_policy(world, pattern="s$", priority=-1), "jobs", "policy"),
    ):
        world.kube.delete("Event", None, world.namespace)
        damage()
        wait_passes(proxy, 2)  # The first sees it, and the second shows that the first has ended.
        assert_it_is_whole(world)
        wait_event(world, name, "Repaired", words)
    assert len(world.api.get("policies", world.vhost)) == 5
    assert not [
        write for write in proxy.writes if "bystander" in write.path + write.body.decode() or "theirs" in write.path
    ]


def test_a_retained_queue_gets_its_hand_edited_policy_back_and_hosted_keys_are_ignored(watched, proxy):
    world = watched
    world.settle(resource("Queue", "jobs"), resource("Queue", "retained"))
    world.delete("Queue", "retained")
    definition = policy_of(world, "jobs")["definition"]
    edit_policy(world, definition={**definition, "max-length": 1000})
    eventually(lambda: policy_of(world, "retained")["definition"] == definition)
    wait_passes(proxy, 2)
    edit_policy(world, definition={**definition, "queue-version": 2})
    assert_no_writes(world, proxy)


def test_an_empty_broker_is_filled_again_and_nothing_is_ready_meanwhile(world, rabbitmq):
    world.settle(resource("Vhost", world.vhost), resource("User", "app", consume=["jobs"]), TOPOLOGY)
    rabbitmq.kill()
    world.wait_reason("Broker", "default", "Unreachable")
    world.wait_reason("Queue", "jobs", "BrokerUnavailable")
    rabbitmq.reset()
    world.wait_ready("Queue", "jobs")
    assert world.queue("jobs")
    assert_it_is_whole(world)
    world.wait_ready("User", "app")
    assert world.connect(uri=world.secret("app-rabbitmq")["uri"]).drain("jobs") == []
    wait_event(world, "jobs", "Repaired", "queue 'jobs'")


def test_drift_is_repaired_long_before_the_resync_with_no_more_rights(make_world, proxy):
    world = make_world(broker=False)
    name, password = world.new_user("policymaker")
    world.put_secret("rabbitmq", username=name, password=password)
    world.settle(world.broker(managementUrl=proxy.url, resyncInterval="1h"), TOPOLOGY)

    def wait_glances():
        def glances():
            return sum(request.path == "/api/policies" and request.status == 200 for request in proxy.requests)

        before = glances()
        eventually(lambda: glances() >= before + 2)

    for damage, owner, words in (
        (lambda: world.api.delete("queues", world.vhost, "jobs.dlq"), "jobs", "queue 'jobs.dlq'"),
        (lambda: world.api.delete("exchanges", world.vhost, "x"), "x", "exchange 'x'"),
        (lambda: edit_policy(world, definition={"delivery-limit": 9}), "jobs", "policy of queue 'jobs'"),
        (lambda: world.api.delete("policies", world.vhost, policy_of(world, "lost")["name"]), "x", "policy"),
    ):
        wait_glances()
        world.kube.delete("Event", None, world.namespace)
        damage()
        wait_event(world, owner, "Repaired", words)
    assert_it_is_whole(world)
    wait_glances()
    written = len(proxy.writes)
    wait_glances()
    assert proxy.writes[written:] == []


def test_a_deleted_policy_is_back_after_one_reading_and_waits_for_no_status(make_world, proxy, kube_proxy):
    world = make_world(broker={"managementUrl": proxy.url, "resyncInterval": "1h"})
    world.settle(resource("Queue", "jobs"))
    stays(lambda: world.queue("jobs").get("policy"), 5)
    proxy.requests.clear()
    with kube_proxy.hang(method="PATCH"):
        world.api.delete("policies", world.vhost, policy_of(world, "jobs")["name"])
        eventually(lambda: world.queue("jobs").get("policy"), timeout=1.5)
        until_written = itertools.takewhile(lambda request: request.method != "PUT", proxy.requests)
        assert sum(request.path.startswith("/api/exchanges/") for request in until_written) == 1
    wait_event(world, "jobs", "Repaired", "policy of queue 'jobs'")
    world.wait_ready("Queue", "jobs")


def test_a_loss_is_not_ready_until_it_is_repaired(watched, proxy):
    watched.settle(resource("Queue", "jobs"))
    with proxy.hang(method="PUT", path="/queues/"):
        watched.api.delete("queues", watched.vhost, "jobs")
        watched.wait_reason("Queue", "jobs", "Waiting", saying="repairing queue 'jobs'")
    watched.wait_ready("Queue", "jobs")


@pytest.mark.parametrize(("status", "words"), [(500, "noproc"), (400, "Could not add binding due to timeout")])
def test_a_write_that_falters_is_waited_out_and_holds_up_no_other(watched, proxy, status, words):
    body = {"error": "failed", "reason": words}
    watched.settle(resource("Queue", "doomed", deletionPolicy="Delete"))
    with proxy.reply(status, body, method="POST|DELETE", path="/(stuck|doomed)($|/)"):
        watched.delete("Queue", "doomed")
        watched.apply(resource("Queue", "stuck", bindings=[{"exchange": "amq.fanout"}]))
        watched.wait_reason("Queue", "stuck", "Waiting", saying=words)
        watched.settle(resource("Queue", "other"))
    watched.wait_ready("Queue", "stuck")
    watched.wait_gone("Queue", "doomed")
    assert watched.queue("doomed") is None


@pytest.mark.parametrize("collection", ["queues", "bindings", "policies"])
def test_a_failed_read_plans_nothing(watched, proxy, collection):
    watched.settle(TOPOLOGY)
    written = len(proxy.writes)
    for spoil in (proxy.reply(500, path=f"/{collection}/"), None):
        with spoil or proxy.rewrite(lambda rows: [{} for _ in rows], path=f"/api/{collection}/"):
            watched.wait_reason("Queue", "jobs", "BrokerUnavailable")
        watched.wait_ready("Queue", "jobs")
    assert len(proxy.writes) == written


def test_a_settled_topology_causes_no_write_even_after_a_restart(make_world, proxy):
    world = make_world(broker={"managementUrl": proxy.url, "resyncInterval": "20s"})
    put_policy(world, "catch-all", "^c1$", {"max-length": 5})
    plain = {"type": "classic", "deadLetter": {"enabled": False}}
    world.settle(
        TOPOLOGY,
        resource("Vhost", world.vhost, description="d", limits={"maxQueues": 1000}),
        resource("User", "app", consume=["jobs"], topicPermissions=[{"exchange": "amq.topic", "write": "^a"}]),
        [resource("Queue", f"c{number}", **plain) for number in range(100)],
        [resource("Binding", f"b{n}", exchange="x", toQueue=f"c{n // 2}", routingKeys=[str(n)]) for n in range(195)],
    )
    eventually(lambda: "deadLetters" in world.status("Queue", "jobs"))
    wait_passes(proxy, 2)
    before = len(proxy.writes), world.kubernetes_writes(), world.items("Queue")
    world.operator.kill()
    world.operator.start()
    stays(lambda: len(proxy.writes) == before[0], 300, interval=10)
    wait_passes(proxy, 1)
    assert (len(proxy.writes), world.kubernetes_writes(), world.items("Queue")) == before


def test_a_repair_that_fails_while_its_status_is_being_written_is_tried_again(watched, proxy, kube_proxy):
    watched.settle(resource("Queue", "jobs"))
    (route,) = bindings(watched, "warren.dlx.0")
    with kube_proxy.delay(2, method="PATCH"), proxy.reply(503, method="POST") as refusing:
        unbind(watched, route)
        eventually(lambda: refusing.hits)
    eventually(lambda: bindings(watched, "warren.dlx.0"))
    watched.wait_ready("Queue", "jobs")
