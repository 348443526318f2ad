"""Ways in which RabbitMQ would lose or strand messages if Warren did the obvious thing."""

import pytest

from tests.support import eventually, on_versions, resource, start_rabbitmq
from tests.support.topology import bindings, fill, policy_of, reject_all, remove, texts, wait_passes

UNROUTED = {"deadLetter": {"enabled": False}}


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


@pytest.fixture(scope="module")
def upgraded_in_place():
    """RabbitMQ 3.13 with `message_containers` off, as an upgrade from 3.12 leaves it."""
    rabbitmq = start_rabbitmq("3.13", plugins=["rabbitmq_consistent_hash_exchange"])
    rabbitmq.server.env["RABBITMQ_FEATURE_FLAGS"] = "quorum_queue,stream_queue"
    with rabbitmq:
        yield rabbitmq


def test_a_new_weight_keeps_the_queue_on_a_consistent_hash_ring(make_world, upgraded_in_place):
    world = make_world(upgraded_in_place)

    def weighted(name, weight):
        return resource("Binding", name, exchange="ring", toQueue="slice", routingKeys=[weight])

    def delivered():
        for number in range(20):
            world.amqp.publish(str(number), "x", exchange="ring")
        return len(texts(world, "slice", 20)), [binding["routing_key"] for binding in bindings(world, "ring")]

    world.settle(resource("Exchange", "ring", type="x-consistent-hash"), queue("slice"), weighted("old", "1"))
    world.settle(weighted("old", "3"))
    assert delivered() == (20, ["3"])
    world.settle(weighted("new", "5"))
    remove(world, "Binding", "old")
    assert delivered() == (20, ["5"])


def test_dead_letters_arrive_without_message_containers_and_after_it_is_enabled(make_world, upgraded_in_place):
    world, types = make_world(upgraded_in_place), ("classic", "quorum")
    flags = {flag["name"]: flag["state"] for flag in world.api.get("feature-flags")}
    assert flags["message_containers"] == "disabled"

    def assert_dead_letters_arrive():
        for name in types:
            sent = fill(world, name, 5)
            reject_all(world, name, 5)
            assert texts(world, f"{name}.dlq", 5) == sent

    world.settle([queue(name, type=name) for name in types])
    assert_dead_letters_arrive()
    world.api.put("feature-flags", "message_containers", "enable")
    for name in types:
        eventually(lambda name=name: policy_of(world, name)["definition"]["dead-letter-exchange"] == "warren.dlx.0")
    assert_dead_letters_arrive()


@on_versions("3.13", "4.2")
def test_with_no_delivery_limit_a_failing_message_blocks_no_other_and_is_kept(world):
    world.settle(queue("jobs", **UNROUTED))
    world.amqp.publish("jobs", "poison")
    sent, done, failures = fill(world, "jobs", 20), [], 0
    consumer = world.amqp.consume("jobs")
    while failures < 30:
        message = consumer.next()
        if message.text == "poison":
            failures += 1
            message.reject()
        else:
            done.append(message.text)
            message.ack()
    assert (sorted(done), consumer.next().text) == (sent, "poison")


def test_a_queue_that_the_list_leaves_out_keeps_its_policy_and_its_route(watched, proxy):
    world = watched
    world.settle(queue("retained"), queue("declared"))
    remove(world, "Queue", "retained")
    written = len(proxy.writes)

    def without_leaderless(rows):
        return [row for row in rows if row["name"] not in ("retained", "declared")]

    with proxy.rewrite(without_leaderless, path=rf"/api/queues/{world.vhost}\?"):
        world.wait_reason("Queue", "declared", "Waiting", saying="not running")
        wait_passes(proxy, 2)
    assert proxy.writes[written:] == []
    fill(world, "retained", 1)
    reject_all(world, "retained", 1)
    assert texts(world, "retained.dlq", 1) == ["m0"]
