"""Streams whose end cannot be read."""

from pika import spec

from tests.support import eventually
from tests.support.memory.amqp import AmqpConnection
from tests.support.scaling import wait_event, wait_replicas, worker


def test_a_stream_with_no_replica_on_the_connected_node_still_wakes_its_worker(
    memory, make_world, rabbitmq, monkeypatch
):
    reply_to, refused = AmqpConnection._reply_to, []

    def without_replica(connection, channel, method):
        if isinstance(method, spec.Basic.Qos):
            return spec.Basic.QosOk()
        if isinstance(method, spec.Basic.Consume):
            refused.append(connection)
            text = "PRECONDITION_FAILED - stream queue 'events' does not have a running replica on the local node"
            return spec.Channel.Close(406, text, 60, 20)
        return reply_to(connection, channel, method)

    monkeypatch.setattr(AmqpConnection, "_reply_to", without_replica)
    with memory.http_proxy(rabbitmq.management_url) as proxy, proxy.reply(200, {"offsets": {}}, path="/tracking"):
        world = make_world(broker={"managementUrl": proxy.url})
        world.amqp.declare("events", {"x-queue-type": "stream"})
        world.amqp.publish_many("events", [b"event"] * 100)
        manifest = worker("events", streams=[{"name": "events", "consumer": "app"}])
        del manifest["spec"]["queueRefs"]
        world.apply(manifest)
        wait_replicas(world, "events", 1, timeout=120)
        wait_event(world, "events", "ProbeFailed", "taken to be behind")
        eventually(lambda: len(set(refused)) > 1, 90)
