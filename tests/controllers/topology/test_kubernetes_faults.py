"""The operator outlives trouble with the API server."""

import gc
import sys

import pytest

from tests.support import eventually, resource, stays
from tests.support.topology import policy_of
from warren.runtime import app, watches

OUTAGE_SECONDS = 180


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


@pytest.fixture
def link(memory, kube_proxy):
    return memory.tcp_proxy(kube_proxy.url)


def test_a_watch_that_died_silently_is_replaced(world, link):
    world.settle(queue("jobs"))
    world.settle(queue("jobs", deliveryLimit=1))
    link.drop_silently()
    world.settle(queue("jobs", deliveryLimit=2), timeout=150)
    assert policy_of(world, "jobs")["definition"]["delivery-limit"] == 2


def test_what_changed_or_vanished_during_a_410_is_found(world, link):
    world.settle(queue("a", name="orders"))
    world.apply(queue("b", name="orders", deliveryLimit=1))
    world.wait_reason("Queue", "b", "Conflict")
    link.refuse()
    world.delete("Queue", "a")
    world.apply(queue("c"))
    world.compact()
    link.heal()
    world.wait_ready("Queue", "c", timeout=150)
    world.wait_ready("Queue", "b", timeout=150)


def test_many_resources_are_listed_less_often_but_within_a_minute_of_a_410(world, kube_proxy, link, monkeypatch):
    monkeypatch.setattr(app, "LISTED_PER_SECOND", 0.001)
    world.settle(queue("a", name="orders"))
    world.apply(queue("b", name="orders", deliveryLimit=1))
    stays(lambda: world.operator.running, 70)
    kube_proxy.requests.clear()
    stays(lambda: not [each for each in kube_proxy.requests if "/queues?limit" in each.path], 130, interval=10)
    link.refuse()
    world.delete("Queue", "a")
    world.apply(queue("c"))
    world.compact()
    link.heal()
    world.wait_ready("Queue", "b", timeout=70)


def test_errors_and_throttling_heal_and_drift_is_repaired_meanwhile(world, kube_proxy):
    world.settle(queue("jobs"))
    for status in (500, 429):
        with kube_proxy.reply(status, headers={"Retry-After": "1"}):
            kube_proxy.disconnect()
            world.apply(queue(f"during-{status}"))
            world.api.delete("queues", world.vhost, "jobs")
            eventually(lambda: world.queue("jobs"))
            stays(lambda: world.operator.running, OUTAGE_SECONDS)
        world.wait_ready("Queue", f"during-{status}", timeout=120)
        world.wait_ready("Queue", "jobs")


def test_a_resource_stored_under_a_laxer_schema_is_invalid_and_harms_nothing(world):
    world.settle(queue("jobs", deletionPolicy="Delete"))
    world.apply(queue("jobs", deletionPolicy="Delete", consumerTimeout="soon"))
    world.wait_reason("Queue", "jobs", "Invalid", saying="spec.consumerTimeout: must be a duration")
    world.settle(queue("other"))
    world.delete("Queue", "jobs")
    world.wait_gone("Queue", "jobs")
    assert policy_of(world, "jobs")


def test_a_secret_that_keeps_failing_after_a_restart_is_reported(memory, world, kube_proxy):
    world.settle(resource("Queue", "jobs"))
    world.operator.stop()
    with kube_proxy.reply(500, {"message": "failed to decrypt DEK"}, path="/secrets/"):
        world.operator.start()
        memory.time.sleep(5)
        assert world.condition("Queue", "jobs")["status"] == "True"
        world.wait_reason("Broker", "default", "Waiting", saying="decrypt", timeout=300)
        world.wait_reason("Queue", "jobs", "BrokerUnavailable")
    world.wait_ready("Queue", "jobs")


def test_a_collection_of_garbage_while_the_watches_end_cuts_no_task_short(world, kube_proxy, monkeypatch):
    """asyncio holds a task only weakly, and one of Kopf's waits for an event that nothing else refers to."""
    cancel, ends, ignored = watches._cancel_other_tasks, [], []

    async def collect_first():
        gc.collect()
        ends.append(await cancel())

    monkeypatch.setattr(watches, "_cancel_other_tasks", collect_first)
    world.operator.stop()
    world.operator.start()
    gc.collect()  # What earlier tests have left.
    monkeypatch.setattr(sys, "unraisablehook", lambda each: ignored.append(each.exc_value))
    with kube_proxy.reply(401, path="/queues.*watch=true"):
        eventually(lambda: ends)
    assert not [each for each in ignored if "GeneratorExit" in str(each)]
