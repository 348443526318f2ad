"""Streams, AMQP 1.0, federation and failures, as the real RabbitMQ counts them."""

import asyncio
import time
from urllib.parse import quote

import pytest
import rstream

from tests.support import eventually, on_versions, resource, start_rabbitmq, stays
from tests.support.scaling import fill, following, wait_event, wait_replicas, worker
from warren.api.endpoint import Endpoint
from warren.broker.depth import read_activity
from warren.broker.management import Management
from warren.sandbox.ports import LOOPBACK, free_port
from warren.scaling.rates import Reading, between


@pytest.fixture(scope="module")
def stream_port():
    return free_port()


@pytest.fixture(scope="module")
def with_streams(stream_port):
    config = [
        f"stream.listeners.tcp.1 = {LOOPBACK}:{stream_port}",
        f"stream.advertised_host = {LOOPBACK}",
        f"stream.advertised_port = {stream_port}",
    ]
    with start_rabbitmq(plugins=["rabbitmq_stream_management"], config=config) as rabbitmq:
        yield rabbitmq


def lagging(name, *streams, **spec):
    manifest = worker(name, streams=list(streams), **spec)
    del manifest["spec"]["queueRefs"]
    return manifest


def test_streams_are_scaled_on_the_lag_of_a_stored_offset(make_world, with_streams, stream_port):
    world = make_world(with_streams)
    login = {"vhost": world.vhost, "username": with_streams.username, "password": with_streams.password}

    async def publish(stream, count, *, compressed=False):
        confirmed, messages = asyncio.Queue(), [rstream.AMQPMessage(body=b"event") for _ in range(count)]
        async with rstream.Producer(LOOPBACK, stream_port, **login) as producer:
            if compressed:
                await producer.send_sub_entry(
                    stream, messages, rstream.CompressionType.Gzip, on_publish_confirm=confirmed.put_nowait
                )
            else:
                await producer.send_batch(stream, messages, on_publish_confirm=confirmed.put_nowait)
            for _ in range(1 if compressed else count):
                await confirmed.get()

    async def store(stream, *offsets):
        async with rstream.Consumer(LOOPBACK, stream_port, **login) as consumer:
            for offset in offsets:
                await consumer.store_offset(stream, "app", offset)
                assert await consumer.query_offset(stream, "app") <= offset

    world.settle(
        [resource("Queue", name, type="stream") for name in ("events", "zipped")],
        resource("SuperStream", "orders", partitions=3),
        resource("Queue", "plain"),
    )
    for stream in ("events", "orders-0", "orders-2"):
        asyncio.run(publish(stream, 10))
    asyncio.run(publish("zipped", 10, compressed=True))
    world.apply(
        lagging("events", {"name": "events", "consumer": "app"}),
        lagging("orders", {"superStream": "orders", "consumer": "app"}),
        *(lagging(name, {"name": name, "consumer": "app"}) for name in ("zipped", "plain", "missing")),
    )
    wait_replicas(world, "events", 1)
    wait_replicas(world, "orders", 2)
    wait_event(world, "zipped", "ProbeFailed", "taken to be behind")
    world.wait_reason("Worker", "plain", "Invalid", saying="no stream")
    world.wait_reason("Worker", "missing", "Waiting", saying="does not exist")

    for stream, offsets in {"events": (3, 6, 9), "orders-0": (9,), "orders-2": (8,)}.items():
        asyncio.run(store(stream, *offsets))
    wait_replicas(world, "events", 0)
    wait_replicas(world, "orders", 1)
    asyncio.run(publish("events", 1))
    wait_replicas(world, "events", 1)


@on_versions("3.13", "4.3")
def test_federation_and_a_missing_stream_plugin_are_noticed(world):
    world.amqp.declare("pulls")
    world.api.put("policies", world.vhost, "pull", pattern="^pulls$", definition={"federation-upstream-set": "all"})
    world.apply(following("pulls", {"name": "pulls"}), lagging("events", {"name": "events", "consumer": "app"}))
    wait_event(world, "pulls", "ScaledUp", "(FederatedQueue)")
    world.wait_reason("Worker", "events", "Unsupported", saying="rabbitmq_stream_management")


def test_failures_through_retries_requeues_and_crashes_pause_a_worker_and_one_poison_message_does_not(world):
    def crash(name):
        consumer = world.amqp.consume(name)
        consumer.poll(0.2)
        consumer.close()

    def reject(name):
        if message := consumers[name].poll(0.05):
            message.reject(requeue=name != "retries")

    specs = {"retries": {"retry": {"delays": ["1s", "1m"]}}, "requeues": {}, "crashes": {}, "poison": {}}
    world.settle([resource("Queue", name, **{"deliveryLimit": 1000} | spec) for name, spec in specs.items()])
    for name in specs:
        fill(world, name, 1 if name == "poison" else 1000)
    world.settle([worker(name, maxReplicas=1, pauseOnFailures={"retryAfter": "10m"}) for name in specs])
    consumers = {name: world.amqp.consume(name) for name in specs if name != "crashes"}

    def paused():
        for name in specs:
            (crash if name == "crashes" else reject)(name)
        return {name for name in specs if world.status("Worker", name)["lastScale"]["reason"] == "MessagesFailing"}

    eventually(lambda: paused() == {"retries", "requeues", "crashes"}, 180)
    stays(lambda: "poison" not in paused(), 6)
    assert [world.replicas(name) for name in specs] == [0, 0, 0, 1]


def test_the_rate_of_a_consumer_over_amqp_1_0_is_known_although_rabbitmq_does_not_count_it(world, rabbitmq):
    """A shovel is the consumer."""
    for name in ("jobs", "done"):
        world.amqp.declare(name, {"x-queue-type": "quorum"})
    address = rabbitmq.uri().rpartition("/")[0]
    source = {"src-protocol": "amqp10", "src-uri": f"{address}?hostname=vhost:{quote(world.vhost)}"}
    shovel = {**source, "src-address": "/queues/jobs", "dest-uri": world.uri(), "dest-queue": "done"}
    world.api.put("parameters", "shovel", world.vhost, "consumer", value=shovel | {"dest-predeclared": True})
    eventually(lambda: world.amqp.consumers("jobs"))

    async def read():
        endpoint = Endpoint(rabbitmq.management_url, None, rabbitmq.username, rabbitmq.password)
        async with Management(endpoint) as management:
            activity = await read_activity(management, world.vhost, "jobs", 10)
        return Reading(time.monotonic(), activity.counters, 0, 0, activity.uncounted_consumers)

    before = asyncio.run(read())
    fill(world, "jobs", 20)
    eventually(lambda: world.amqp.ready("done") == 20)

    def has_all_publishes(reading):
        return reading.counters and reading.counters.published == 20 and reading.uncounted_consumers and reading

    after = eventually(lambda: has_all_publishes(asyncio.run(read())))
    flow = between(before, after)
    assert (after.counters.acknowledged, flow.acknowledged, flow.failure_share) == (0, 20, None)
