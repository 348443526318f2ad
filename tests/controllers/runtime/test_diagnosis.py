"""The operator's metrics and `warren status` tell the same, from calls whose number does not depend on the queues."""

import re

import pytest

from tests.support import eventually, resource
from tests.support.scaling import annotate, fill, following, worker
from warren import clock
from warren.diagnosis.history import RATE_SECONDS
from warren.kube.client import Kube
from warren.operations.connection import GivenUrls
from warren.operations.diagnose.observer import Observer
from warren.operations.session import Session


def series(world, name):
    """The labels of each series but for its namespace, with its value."""
    lines = re.findall(rf"^warren_{name}{{(.*)}} (\S+)$", world.operator.metrics(), re.MULTILINE)
    return {" ".join(re.findall(r'\b(?!namespace)\w+="(.*?)"', labels)): float(value) for labels, value in lines}


def expect(world, name, expected):
    __tracebackhide__ = True
    eventually(lambda: series(world, name) == expected, 300, interval=5, explain=lambda: str(series(world, name)))


@pytest.fixture
def status(memory, world):
    async def run():
        async with await Kube.connect(memory.context(world.plane.url)) as kube:
            session = Session(kube, world.namespace, GivenUrls())
            async with session.stack:
                return await Observer(session, exact=False).everything()

    return lambda: memory.run(run())


def test_a_stuck_worker_that_follows_by_name_shows_in_a_vhost_with_no_resources(world):
    world.amqp.declare("legacy", {"x-queue-type": "quorum"})
    world.settle(following("app", {"name": "legacy"}, maxReplicas=1))
    fill(world, "legacy", 5)
    consumer = world.amqp.consume("legacy")
    expect(world, "worker_problem", {"ConsumerHung app": 1})
    assert series(world, "worker_backlog") == {"app": 5}
    assert series(world, "resource_explained") == {"Worker app Backlog": 1}
    for _ in range(5):
        consumer.next().ack()
    expect(world, "worker_problem", {})


def test_failures_give_a_ratio_and_a_problem_that_end_with_them(memory, world):
    world.settle(resource("Queue", "jobs"))
    consumer = world.amqp.consume("jobs")

    def work(requeues):
        for _ in range(50):
            fill(world, "jobs", 1)
            for _ in range(requeues):
                consumer.next().reject()
            consumer.next().ack()
            memory.time.sleep(1)

    assert series(world, "queue_failure_ratio") == {}
    work(requeues=3)
    assert series(world, "queue_failure_ratio") == {"jobs": pytest.approx(0.75, abs=0.02)}
    assert series(world, "queue_problem") == {"MessagesFailing jobs": 1}
    work(requeues=0)
    assert (series(world, "queue_failure_ratio"), series(world, "queue_problem")) == ({"jobs": 0}, {})


def test_unroutable_and_retained_messages_are_counted(world, status):
    world.settle(resource("Exchange", "orders", type="topic", unroutableQueue="lost"), resource("Queue", "old"))
    world.delete("Queue", "old")
    fill(world, "lost", 500)
    fill(world, "old", 7)
    expect(world, "exchange_unroutable_messages", {"orders": 500})
    expect(world, "retained_messages", {f"default {world.vhost}": 7})
    found = status()
    assert [(each.reason, each.name) for each in found.problems] == [("UnroutableMessages", "orders")]
    assert [(row.status, row.ready) for row in found.queues] == [("Retained", 7)]


def test_a_paused_worker_keeps_its_backlog_and_has_no_problem(memory, world):
    world.settle(resource("Queue", "jobs"), worker("jobs"))
    annotate(world, "jobs", "paused", "true")
    world.wait_reason("Worker", "jobs", "Paused")
    fill(world, "jobs", 9)
    memory.time.sleep(90)
    assert series(world, "worker_paused") == {"jobs": 1} and series(world, "worker_backlog") == {"jobs": 9}
    assert series(world, "queue_problem") == series(world, "worker_problem") == {}


def test_only_the_resources_of_a_broker_that_is_down_are_explained_by_it(proxy, watched):
    watched.settle(resource("Queue", "jobs"))
    watched.apply(resource("Queue", "astray", brokerRef={"name": "misspelt"}))
    proxy.reply(503)
    expect(watched, "resource_explained", {"Queue jobs BrokerUnavailable": 1})
    assert "Queue astray BrokerUnavailable" in series(watched, "resource_not_ready")
    assert series(watched, "queue_messages_ready") == {}


def test_queues_that_share_a_dead_letter_queue_page_once(world):
    world.settle(*(resource("Queue", name, deadLetter={"queue": "dead"}) for name in "ab"))
    fill(world, "dead", 2)
    expect(world, "queue_dead_letters", {"a": 2, "b": 2})
    assert series(world, "resource_explained") == {"Queue b DeadLetters": 1}


def test_status_makes_as_many_calls_for_many_queues_as_for_one(proxy, world, status):
    def calls(*names):
        world.operator.start()
        world.settle(world.broker(managementUrl=proxy.url), *(resource("Queue", name) for name in names))
        world.operator.stop()
        for name in names:
            fill(world, name, 3)
        before = len(proxy.requests)
        assert not status().unread
        return len(proxy.requests) - before

    assert calls("one") == calls(*(f"q{number}" for number in range(20))) > 0


def test_a_new_vhost_is_read_at_once_and_the_others_no_sooner_than_usual(proxy, world):
    def readings(vhost):
        return sum(f"/queues/{vhost}?" in each.path and "message_stats" in each.path for each in proxy.requests)

    world.settle(world.broker(managementUrl=proxy.url, resyncInterval="30s"), resource("Queue", "first"))
    expect(world, "queue_messages_ready", {"first": 0})
    before, started = readings(world.vhost), clock.monotonic()
    for number in range(8):
        vhost = world.new_vhost()
        world.settle(resource("Queue", f"q{number}", vhost=vhost))
        eventually(lambda vhost=vhost: readings(vhost), 3)
    assert readings(world.vhost) - before <= 1 + (clock.monotonic() - started) // RATE_SECONDS
    assert len(series(world, "queue_messages_ready")) == 9
