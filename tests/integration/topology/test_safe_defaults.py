"""Defaults that depend on what a queue is used for, judged by what messages do."""

from tests.support.topology import deliveries_until_dead
from tests.support.waiting import eventually
from tests.support.world import resource


def test_max_bytes_bounds_a_new_stream(world):
    world.settle(resource("Queue", "log", type="stream", maxBytes="1Mi"))
    for _ in range(50):
        world.amqp.publish("log", "x" * 100_000)
    eventually(lambda: 5 <= world.amqp.ready("log") <= 13, explain=lambda: world.amqp.ready("log"))


def test_looking_at_a_declared_dead_letter_queue_uses_no_message_up(world):
    world.settle(resource("Queue", "emails"), resource("Queue", "emails.dlq"))
    assert deliveries_until_dead(world, "emails.dlq", "emails.dlq.dlq", give_up_at=25) == 25


def test_a_message_that_keeps_failing_stays_in_a_hand_built_retry_loop(world):
    work = resource("Queue", "work", deadLetter={"exchange": "", "routingKey": "wait"})
    wait = resource("Queue", "wait", type="classic", messageTTL="1h", deadLetter={"exchange": "", "routingKey": "work"})
    world.settle(work, wait)
    assert deliveries_until_dead(world, "work", "wait", give_up_at=25) == 25
