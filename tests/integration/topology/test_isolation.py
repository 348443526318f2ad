"""One tenant's resources, Broker or churn stop, slow and take over nothing of another's."""

import itertools
import sys

import pytest

from tests.support import HttpProxy, eventually, resource, stays
from tests.support.topology import bindings, policy_of, remove, wait_event, wait_passes
from warren.sandbox import Operator

GONE = {"deletionPolicy": "Delete"}


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def patched_operator(world, patch, kubeconfig=None):
    """An operator in the shared one's place, which first runs these lines of Python."""
    world.operator.stop()
    operator = Operator(kubeconfig or world.plane.operator_kubeconfig)
    operator.process.command[:3] = [sys.executable, "-c", f"{patch}\nfrom warren.cli.main import main\nmain()"]
    return operator


def tenant_with_broker(world, login, **broker):
    namespace = world.new_namespace()
    world.put_secret("rabbitmq", namespace, username=login[0], password=login[1])
    world.settle(world.broker(**broker), namespace=namespace)
    return namespace


_BUGS = """
from warren.topology.kinds import queue
from warren.runtime.controllers.topology import reconcile

definition, with_totals = queue.queue_definition, reconcile.with_totals

def fails_on_one_queue(name, *more):
    return 1 / 0 if name == "trigger" else definition(name, *more)

def fails_on_the_vhost(snapshot, totals):
    return {}["s3cret"] if "spoiler" in snapshot.policies else with_totals(snapshot, totals)

queue.queue_definition, reconcile.with_totals = fails_on_one_queue, fails_on_the_vhost
"""


def test_a_bug_or_a_failing_secret_stops_only_what_it_concerns(world):
    with HttpProxy.for_apiserver(world.plane) as proxy, patched_operator(world, _BUGS, proxy.kubeconfig) as operator:
        world.settle(resource("User", "leaving"), queue("bystander"))
        proxy.reply(500, path="/secrets/cursed-rabbitmq")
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
        assert "warren_internal_errors_total 0.0" not in operator.metrics()
        assert "Traceback" in operator.process.output()


def test_a_pass_that_outlasts_its_budget_lets_a_deletion_through_and_then_finishes(watched, proxy):
    quick = """
from warren.runtime.controllers.topology import finalizers, reconcile
from warren.topology.plan import planner as plan
reconcile.BUDGET_SECONDS, plan.OVERTAKE_SECONDS, finalizers.DEADLINE = 0.5, 0, 0.5
"""
    world, names = watched, [f"q{number}" for number in range(12)]
    plain = {"type": "classic", "deadLetter": {"enabled": False}}
    with patched_operator(world, quick):
        world.settle(queue("doomed", **GONE), [queue(name, **plain) for name in names])
        slow = proxy.delay(0.6, method="PUT", path="/policies/")
        world.apply([queue(name, maxLength=100 + number, **plain) for number, name in enumerate(names)])
        eventually(lambda: slow.hits >= 3)
        remove(world, "Queue", "doomed")
        assert world.queue("doomed") is None and slow.hits < len(names)
        slow.lift()
        for name in names:
            world.wait_ready("Queue", name)


@pytest.mark.parametrize("fault", ["cut", "hang"])
def test_a_deletion_outlasts_its_deadline_while_calls_fail_or_drag_on_a_broker_that_is_up(watched, proxy, fault):
    with patched_operator(watched, "import warren.runtime.controllers.topology.finalizers as f; f.DEADLINE = 5"):
        watched.settle(queue("doomed", **GONE))
        with getattr(proxy, fault)(method="GET", path="/bindings"):
            watched.delete("Queue", "doomed")
            stays(lambda: watched.find("Queue", "doomed"), 9)
        watched.wait_gone("Queue", "doomed")
        assert watched.queue("doomed") is None


def test_a_broker_with_no_rights_in_the_vhost_inherits_nothing(world):
    manifests = [queue("orders", **GONE), resource("Binding", "b", exchange="amq.fanout", toQueue="other")]
    world.settle(queue("other"), manifests)
    rival = tenant_with_broker(world, world.new_user(vhosts=[]), id="rival")
    world.apply(manifests, namespace=rival)
    world.wait_reason("Queue", "orders", "Waiting", rival)
    remove(world, "Queue", "orders")
    remove(world, "Binding", "b")
    assert (world.queue("orders"), bindings(world, "amq.fanout")) == (None, [])


def test_a_broker_that_only_repeats_the_clusters_id_contests_and_delays_nothing(world, shared_rabbitmq):
    other, real = shared_rabbitmq("4.2"), world.api.get("global-parameters")
    other.api.put("vhosts", world.vhost)
    try:
        with HttpProxy(other.management_url) as fake:
            fake.rewrite(lambda _: real, path="global-parameters")
            login = (other.username, other.password)
            rival = tenant_with_broker(world, login, managementUrl=fake.url, amqpUrl=None)
            world.settle(queue("orders"), namespace=rival)
            with fake.hang(method="PUT") as stuck:
                world.apply(queue("orders", deliveryLimit=1), namespace=rival)
                eventually(lambda: stuck.hits)
                world.settle(queue("orders", **GONE), timeout=45)
                remove(world, "Queue", "orders")
                assert (world.queue("orders"), stuck.hits) == (None, 1)
    finally:
        other.api.delete("vhosts", world.vhost)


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


def test_a_removal_lists_only_the_namespaces_that_may_use_the_vhost(world):
    def keyed(*keys):
        return queue("jobs", bindings=[{"exchange": "amq.direct", "routingKeys": keys}])

    world.operator.stop()
    with HttpProxy.for_apiserver(world.plane) as proxy, Operator(proxy.kubeconfig):
        world.settle(keyed("a", "b"))
        before = len(proxy.requests)
        world.settle(keyed("a"))
        lists = [r.path for r in proxy.requests[before:] if "/queues?" in r.path and "watch" not in r.path]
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
