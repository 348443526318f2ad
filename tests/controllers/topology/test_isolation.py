"""One tenant's resources, Broker or churn stop, slow and take over nothing of another's."""

import itertools

import pytest

from tests.support import eventually, resource, stays
from tests.support.topology import bindings, policy_of, remove, wait_event, wait_passes
from warren.runtime.controllers.topology import finalizers, reconcile
from warren.topology.kinds import queue as queue_kind

GONE = {"deletionPolicy": "Delete"}


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def tenant_with_broker(world, login, **broker):
    namespace = world.new_namespace()
    world.put_secret("rabbitmq", namespace, username=login[0], password=login[1])
    world.settle(world.broker(**broker), namespace=namespace)
    return namespace


@pytest.fixture
def bugs(monkeypatch):
    definition, with_totals = queue_kind.queue_definition, reconcile.with_totals

    def fails_on_one_queue(name, *more, **named):
        return 1 / 0 if name == "trigger" else definition(name, *more, **named)

    def fails_on_the_vhost(snapshot, totals):
        return {}["s3cret"] if "spoiler" in snapshot.policies else with_totals(snapshot, totals)

    monkeypatch.setattr(queue_kind, "queue_definition", fails_on_one_queue)
    monkeypatch.setattr(reconcile, "with_totals", fails_on_the_vhost)


def test_a_bug_or_a_failing_secret_stops_only_what_it_concerns(bugs, world, kube_proxy):
    errors = world.operator.metric("warren_internal_errors_total")
    world.settle(resource("User", "leaving"), queue("bystander"))
    kube_proxy.reply(500, path="/secrets/cursed-rabbitmq")
    world.apply(resource("User", "cursed"), queue("trigger"))
    world.wait_reason("User", "cursed", "Waiting", saying="cursed-rabbitmq")
    world.settle(resource("User", "new"))
    remove(world, "User", "leaving")
    assert world.api.find("users", f"{world.namespace}.leaving") is None

    world.wait_reason("Queue", "trigger", "InternalError", saying="ZeroDivisionError")
    world.api.delete("queues", world.vhost, "bystander")
    wait_event(world, "bystander", "Repaired")

    world.api.put("policies", world.vhost, "spoiler", pattern="^none$", definition={"max-length": 1})
    assert "s3cret" not in world.wait_reason("Queue", "bystander", "InternalError", saying="KeyError")["message"]
    world.api.delete("policies", world.vhost, "spoiler")
    world.wait_ready("Queue", "bystander")
    assert world.operator.metric("warren_internal_errors_total") > errors
    assert "Traceback" in world.operator_log()


def test_a_pass_that_outlasts_its_budget_lets_a_deletion_through_and_then_finishes(watched, proxy):
    world, names = watched, [f"q{number}" for number in range(24)]
    plain = {"type": "classic", "deadLetter": {"enabled": False}}
    world.settle(queue("doomed", **GONE), [queue(name, **plain) for name in names])
    slow = proxy.delay(8, method="PUT", path="/policies/")
    world.apply([queue(name, maxLength=100 + number, **plain) for number, name in enumerate(names)])
    eventually(lambda: slow.hits >= 3)
    remove(world, "Queue", "doomed")
    assert world.queue("doomed") is None and slow.hits < len(names)
    slow.lift()
    for name in names:
        world.wait_ready("Queue", name)


@pytest.mark.parametrize("fault", ["cut", "hang"])
def test_a_deletion_outlasts_its_deadline_while_calls_fail_or_drag_on_a_broker_that_is_up(make_world, proxy, fault):
    world = make_world(broker={"managementUrl": proxy.url, "resyncInterval": "10s"})
    world.settle(queue("doomed", **GONE))
    with getattr(proxy, fault)(method="GET", path="/bindings"):
        world.delete("Queue", "doomed")
        stays(lambda: world.find("Queue", "doomed"), 1.8 * finalizers.DEADLINE)
    world.wait_gone("Queue", "doomed")
    assert world.queue("doomed") is None


def test_a_broker_with_no_rights_in_the_vhost_inherits_nothing(world):
    manifests = [queue("orders", **GONE), resource("Binding", "b", exchange="amq.fanout", toQueue="other")]
    world.settle(queue("other"), manifests)
    rival = tenant_with_broker(world, world.new_user(vhosts=[]), id="rival")
    world.apply(manifests, namespace=rival)
    world.wait_reason("Queue", "orders", "Waiting", rival)
    remove(world, "Queue", "orders")
    remove(world, "Binding", "b")
    assert (world.queue("orders"), bindings(world, "amq.fanout")) == (None, [])


def test_a_broker_that_only_repeats_the_clusters_id_contests_and_delays_nothing(memory, world):
    other, real = memory.rabbitmq(), world.api.get("global-parameters")
    other.api.put("vhosts", world.vhost)
    fake = memory.http_proxy(other.management_url)
    fake.rewrite(lambda _: real, path="global-parameters")
    rival = tenant_with_broker(world, (other.username, other.password), managementUrl=fake.url, amqpUrl=None)
    world.settle(queue("orders"), namespace=rival)
    stuck = fake.hang(method="PUT")
    world.apply(queue("orders", deliveryLimit=1), namespace=rival)
    eventually(lambda: stuck.hits)
    world.settle(queue("orders", **GONE), timeout=45)
    remove(world, "Queue", "orders")
    assert (world.queue("orders"), stuck.hits) == (None, 1)


def test_a_namespace_that_never_stops_churning_holds_up_no_edit(world):
    world.settle(queue("jobs"))
    noisy, numbers = world.new_namespace(), itertools.count()

    def churn_once_and_look():
        name = f"q{next(numbers)}"
        world.apply(queue(name, brokerRef={"namespace": world.namespace}), namespace=noisy)
        world.delete("Queue", name, noisy)
        return policy_of(world, "jobs")["definition"]["delivery-limit"] == limit

    limit = 20
    churn_once_and_look()
    limit = 1
    world.apply(queue("jobs", deliveryLimit=limit))
    eventually(churn_once_and_look, timeout=20)  # A burst that keeps arriving is otherwise held for 30 s.


def test_a_removal_lists_only_the_namespaces_that_may_use_the_vhost(world, kube_proxy):
    def keyed(*keys):
        return queue("jobs", bindings=[{"exchange": "amq.direct", "routingKeys": keys}])

    world.settle(keyed("a", "b"))
    before = len(kube_proxy.requests)
    world.settle(keyed("a"))
    lists = [r.path for r in kube_proxy.requests[before:] if "/queues?" in r.path and "watch" not in r.path]
    assert lists and all(f"/namespaces/{world.namespace}/" in path for path in lists)


def test_ready_ends_with_the_brokers_check_while_a_write_still_hangs(watched, proxy):
    watched.settle(queue("jobs"))
    with proxy.hang(method="PUT") as write:
        watched.apply(queue("new"))
        eventually(lambda: write.hits)
        with proxy.hang(method="GET"):
            watched.wait_reason("Queue", "jobs", "BrokerUnavailable", timeout=45)
            assert write.hits == 1  # The pass has not even given up on that write yet.
    watched.wait_ready("Queue", "jobs")


def test_thousands_of_bindings_of_one_queue_are_repaired(watched, proxy):
    keys = [[f"{group}.{number}" for number in range(256)] for group in range(4)]
    watched.settle(queue("wide", type="classic", bindings=[{"exchange": "amq.direct", "routingKeys": k} for k in keys]))
    watched.api.delete("queues", watched.vhost, "wide")
    wait_event(watched, "wide", "Repaired")
    wait_passes(proxy, 1)
    assert len(bindings(watched, "amq.direct")) == 1024
