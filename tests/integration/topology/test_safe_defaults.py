"""Defaults that depend on what a queue is used for, judged by what messages do."""

from tests.support.topology import deliveries_until_dead
from tests.support.waiting import eventually
from tests.support.world import resource


def test_max_bytes_bounds_a_new_stream(world):
    world.settle(resource("Queue", "log", type="stream", maxBytes="1Mi"))
    for number in range(100):
        world.amqp.publish("log", str(number).ljust(100_000))

    def kept():
        consumer = world.amqp.consume("log", arguments={"x-stream-offset": "first"})
        oldest = int(consumer.next().text)
        consumer.close()
        return 100 - oldest

    # Ten of them fit. RabbitMQ removes segments in the background, and only when it begins a new one.
    eventually(lambda: 5 <= kept() <= 25, explain=kept)


def test_looking_at_a_declared_dead_letter_queue_uses_no_message_up(world):
    world.settle(resource("Queue", "emails"), resource("Queue", "emails.dlq"))
    assert deliveries_until_dead(world, "emails.dlq", "emails.dlq.dlq", give_up_at=25) == 25


def test_a_message_that_keeps_failing_stays_in_a_hand_built_retry_loop(world):
    work = resource("Queue", "work", deadLetter={"exchange": "", "routingKey": "wait"})
    wait = resource("Queue", "wait", type="classic", messageTTL="1h", deadLetter={"exchange": "", "routingKey": "work"})
    world.settle(work, wait)
    assert deliveries_until_dead(world, "work", "wait", give_up_at=25) == 25
