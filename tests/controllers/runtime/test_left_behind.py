"""A Broker that is pointed at another RabbitMQ says what stayed on the earlier one, and so do its Workers."""

import pytest

from tests.support import eventually, resource, stays
from warren.api.left_behind import DRAINED, drained_mark

POD = {"spec": {"containers": [{"name": "app", "image": "app"}]}}


@pytest.fixture
def world(make_world):
    world = make_world(broker={"resyncInterval": "30s"})
    world.settle(resource("Queue", "jobs"), resource("Worker", "work", queueRefs=[{"name": "jobs"}], template=POD))
    return world


@pytest.fixture
def newer(memory, make_world, world):
    newer = make_world(memory.rabbitmq(), broker=False)
    newer.new_vhost(world.vhost)
    return newer


def point(world, at):
    world.put_secret(at.id, username=at.rabbitmq.username, password=at.rabbitmq.password)
    address = {"managementUrl": at.rabbitmq.management_url, "amqpUrl": at.rabbitmq.amqp_url}
    world.patch("Broker", "default", {"spec": address | {"credentialsSecretRef": {"name": at.id}}})


def risk(world, kind="Broker", name="default"):
    condition = world.condition(kind, name, type="AtRisk")
    return condition["message"] if condition else ""


def annotate(world, key, value):
    world.patch("Broker", "default", {"metadata": {"annotations": {key: value}}})


def test_it_gives_the_counts_survives_a_restart_and_goes_with_the_drain(world, newer, operator):
    world.amqp.publish_many("jobs", ["job"] * 1160)
    world.amqp.publish("jobs.dlq", "dead")
    world.amqp.declare("undeclared")
    world.amqp.publish("undeclared", "not ours")
    stays(lambda: not risk(world), 6)  # RabbitMQ counts them meanwhile, but no resync is due.
    point(world, newer)
    eventually(lambda: "1,161 messages: 1,160 in 'jobs'" in risk(world))
    eventually(lambda: "MessagesLeftBehind" in risk(world, "Worker", "work"))
    before = risk(world)
    operator.kill()
    operator.start()
    stays(lambda: risk(world) == before and risk(world, "Worker", "work"), 70)

    mark = drained_mark(*world.status("Broker", "default")["leftBehind"])
    annotate(world, DRAINED, mark)
    eventually(lambda: not risk(world) and not risk(world, "Worker", "work"))
    point(world, world)
    world.wait_ready("Broker", "default")
    stays(lambda: not risk(world), 35)
    point(world, newer)
    eventually(lambda: "1,161 messages" in risk(world))


def test_an_earlier_rabbitmq_that_is_gone_is_known_by_its_last_reading(world, newer):
    world.amqp.publish_many("jobs", ["job"] * 3)
    stays(lambda: not risk(world), 40)
    world.rabbitmq.kill()
    world.wait_reason("Broker", "default", "Unreachable")
    point(world, newer)
    eventually(lambda: "3 in 'jobs'" in risk(world))
    annotate(world, "warren.dev/accept-risk", "MessagesLeftBehind")
    eventually(lambda: not risk(world))
    annotate(world, "warren.dev/accept-risk", None)
    stays(lambda: not risk(world), 35)


def test_a_move_while_the_operator_is_down_is_not_taken_for_a_clean_one(world, newer, operator):
    operator.kill()
    point(world, newer)
    operator.start()
    eventually(lambda: "no reading of the earlier one" in risk(world))
    stays(lambda: risk(world), 35)
    point(world, world)
    world.wait_ready("Broker", "default")
    assert not risk(world)


def test_empty_queues_leave_nothing_behind(world, newer):
    point(world, newer)
    eventually(lambda: newer.queue("jobs", world.vhost))
    stays(lambda: not risk(world) and not risk(world, "Worker", "work"), 35)
