"""Workers follow their queues, and say why they cannot."""

from tests.support import eventually, resource, stays
from tests.support.scaling import (
    DELAY,
    HANDS_OFF,
    annotate,
    events,
    fill,
    queues,
    wait_event,
    wait_replicas,
    worker,
    worker_writes,
)
from warren import clock


def test_up_at_once_and_down_only_when_no_work_is_in_hand(world):
    queues(world, "jobs", "long")
    queues(world, "classic", type="classic")
    world.settle(worker("jobs", messagesPerReplica=3, maxReplicas=4, minReplicas=1), *map(worker, ("long", "classic")))
    assert (world.replicas("jobs"), world.replicas("long")) == (1, 0)

    held = []
    for name in ("long", "classic"):
        fill(world, name, 1)
        wait_replicas(world, name, 1)
        held.append(world.amqp.consume(name).next())

    fill(world, "jobs", 7)
    wait_replicas(world, "jobs", 3)
    wait_event(world, "jobs", "ScaledUp", "to 3: the backlog is 7")
    fill(world, "jobs", 100)
    wait_replicas(world, "jobs", 4)
    wait_event(world, "jobs", "ScaledUp", "maxReplicas allows no more")
    eventually(lambda: world.status("Worker", "jobs")["replicas"] == 4)
    assert world.status("Worker", "jobs")["lastScale"]["reason"] == "MaxReplicas"

    writes = worker_writes(world)
    for _ in range(5):
        fill(world, "jobs", 10)
        stays(lambda: world.replicas("jobs") == 4, 0.3)
    moving = [write for write in worker_writes(world)[len(writes) :] if write.name == "jobs"]
    assert moving == []

    emptied = clock.monotonic()
    world.amqp.drain("jobs")
    assert wait_replicas(world, "jobs", 1) - emptied >= DELAY
    wait_event(world, "jobs", "ScaledDown", "from 4 to 1: the backlog is 0, and minReplicas")
    stays(lambda: [world.replicas(name) for name in ("long", "classic")] == [1, 1], 60)

    settled = clock.monotonic()
    for message in held:
        message.ack()
    assert wait_replicas(world, "long", 0) - settled >= DELAY
    wait_replicas(world, "classic", 0)
    assert len(events(world, "jobs", "ScaledDown")) == 1


def test_queues_have_their_own_weights_and_the_brokers_allow_guards_their_depth(world):
    tenant = world.new_namespace()
    queues(world, "light", "heavy")
    fill(world, "light", 15)
    fill(world, "heavy", 3)
    light = {"name": "light", "namespace": world.namespace}
    heavy = {"name": "heavy", "namespace": world.namespace, "messagesPerReplica": 2}
    own = resource("Queue", "mine", name="heavy", brokerRef={"namespace": world.namespace})
    world.apply(own, namespace=tenant)
    world.wait_reason("Queue", "mine", "NotAllowed", tenant)
    world.apply(worker("mixed", light, heavy, heavy, messagesPerReplica=10), worker("mine"), namespace=tenant)
    for name in ("mixed", "mine"):
        world.wait_reason("Worker", name, "NotAllowed", tenant, saying=tenant)
        assert world.status("Worker", name, tenant).keys() == {"conditions", "observedGeneration"}
    assert world.items("Deployment", tenant) == []

    world.apply(world.broker(allow=[{"namespaces": [tenant], "vhosts": [world.vhost]}]))
    wait_replicas(world, "mixed", 3, namespace=tenant)

    world.apply(world.broker())
    world.wait_reason("Worker", "mixed", "NotAllowed", tenant)
    fill(world, "heavy", 10)
    stays(lambda: world.replicas("mixed", tenant) == 3, 1.5)


def test_annotations_hold_the_count_and_edited_bounds_apply_at_once(world):
    queues(world, "jobs")
    fill(world, "jobs", 3)
    world.settle(worker("jobs", maxReplicas=4, scaleDownDelay="1h"))
    wait_replicas(world, "jobs", 3)

    for count in (0, 5):
        annotate(world, "jobs", "paused-replicas", str(count))
        wait_replicas(world, "jobs", count)
        world.wait_reason("Worker", "jobs", "Ready", saying=f"held at {count}")
    annotate(world, "jobs", "paused-replicas", "-1")
    world.wait_reason("Worker", "jobs", "Invalid", saying="paused-replicas is '-1'")
    assert world.replicas("jobs") == 5
    annotate(world, "jobs", "paused-replicas", None)
    wait_replicas(world, "jobs", 4)

    annotate(world, "jobs", "paused", "true")
    world.wait_reason("Worker", "jobs", "Paused")
    world.patch("Worker", "jobs", {"spec": {"maxReplicas": 2}})
    stays(lambda: world.replicas("jobs") == 4, 1)
    annotate(world, "jobs", "paused", None)
    wait_replicas(world, "jobs", 2)


def test_what_is_missing_or_wrong_is_named_and_costs_no_connection_or_channel(memory, make_world, rabbitmq):
    with memory.tcp_proxy(rabbitmq.amqp_url) as tcp:
        world = make_world(broker={"amqpUrl": tcp.url})
        queues(world, "good")
        queues(world, "stream", type="stream")
        world.amqp.declare("in-disguise", {"x-queue-type": "stream"})
        world.apply(
            resource("Queue", "unmade", metadata=HANDS_OFF),
            resource("Queue", "in-disguise", metadata=HANDS_OFF),
            resource("Queue", "no-vhost", vhost=world.new_vhost(create=False)),
            resource("Queue", "no-broker", brokerRef={"name": "other"}),
        )
        cases = [
            (worker("nothing", minReplicas=1), "Waiting", "/nothing does not exist"),
            (worker("unmade", "unmade", "good"), "Waiting", "'unmade' does not exist in vhost"),
            (worker("no-vhost"), "Waiting", "does not exist"),
            (worker("no-broker"), "BrokerUnavailable", "/other"),
            (worker("stream"), "Invalid", "is a stream"),
            (worker("in-disguise"), "Invalid", "is a stream"),
            (worker("no-target", "good", target="absent"), "Waiting", "Deployment absent does not exist"),
            (worker("no-kind", "good", target={"kind": "Flock", "name": "a"}), "Waiting", "no kind Flock"),
            (worker("no-scale", "good", target={"kind": "DaemonSet", "name": "a"}), "Invalid", "no scale subresource"),
        ]
        world.apply([manifest for manifest, _, _ in cases])
        for manifest, reason, saying in cases:
            world.wait_reason("Worker", manifest["metadata"]["name"], reason, saying=saying)
        assert world.replicas("nothing") == 1

        fill(world, "good", 2)
        wait_replicas(world, "unmade", 2)
        world.amqp.declare("unmade")
        world.wait_ready("Worker", "unmade")
        world.api.delete("queues", world.vhost, "unmade")
        world.wait_reason("Worker", "unmade", "Waiting", saying="'unmade' does not exist")

        def refused_declares():
            return rabbitmq.server.output().count(f"no queue 'unmade' in vhost '{world.vhost}'")

        stays(lambda: (tcp.accepted, world.replicas("unmade")) == (1, 2) and refused_declares() <= 2, 4)
    assert "Traceback" not in world.operator_log()
