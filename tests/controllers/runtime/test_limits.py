"""Input over a limit is refused with that limit's name, and harms nothing else."""

from tests.support import resource
from warren import limits


def test_a_queue_that_is_edited_past_a_limit_keeps_its_messages_and_policy(world):
    world.settle(resource("Queue", "jobs", deletionPolicy="Delete"))
    world.amqp.publish("jobs", "kept")
    policies = world.api.get("policies", world.vhost)
    world.patch("Queue", "jobs", {"spec": {"extraPolicy": {"x": "x" * limits.SPEC_BYTES}}})
    world.wait_reason("Queue", "jobs", "Invalid", saying="256 KiB")
    assert (world.amqp.ready("jobs"), world.api.get("policies", world.vhost)) == (1, policies)
    world.patch("Queue", "jobs", {"spec": {"extraPolicy": None}})
    world.wait_ready("Queue", "jobs")


def test_a_broker_s_reply_over_a_limit_is_refused(memory, make_world, rabbitmq):
    with memory.http_proxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url, "resyncInterval": "1s"})
        world.settle(resource("Queue", "jobs"))
        with proxy.reply(200, b"[" + b"{}," * 2**24 + b"{}]", path="/api/overview"):
            world.wait_reason("Broker", "default", "NotRabbitMQ", saying="over the limit of 2 MiB")
        for reply, limit in (b"[" + b"{}," * 2**20 + b"{}]", "1,000,000 values"), (b" " * 48 * 2**20, "32 MiB"):
            with proxy.reply(200, reply, path="/api/bindings"):
                world.wait_reason("Queue", "jobs", "BrokerUnavailable", saying=f"over the limit of {limit}")
        world.wait_ready("Queue", "jobs")


def test_an_application_s_deeply_nested_arguments_do_not_stop_its_vhost(memory, make_world, rabbitmq):
    nested = b"[" * 5000 + b"]" * 5000
    row = b'[{"source": "a", "destination": "b", "destination_type": "queue", "routing_key": "", '
    row += b'"properties_key": "~x", "arguments": {"x": ' + nested + b"}}]"
    with memory.http_proxy(rabbitmq.management_url) as proxy:
        fault = proxy.reply(200, row, method="GET", path="/api/bindings")
        make_world(broker={"managementUrl": proxy.url}).settle(resource("Queue", "jobs", deadLetter={"enabled": False}))
        assert fault.hits
