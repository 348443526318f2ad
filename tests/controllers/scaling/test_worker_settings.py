"""Queues by name and pattern, rates, long jobs and Jobs."""

import pytest

from tests.support import eventually, resource, stays
from tests.support.scaling import (
    ALWAYS,
    DELAY,
    TOTALS_LIST,
    end_job,
    events,
    fill,
    following,
    job_worker,
    queues,
    wait_event,
    wait_replicas,
    worker,
    workload,
)


def test_queues_by_name_and_by_pattern(memory, make_world, rabbitmq):
    with memory.http_proxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        world.settle(resource("Queue", "managed", name="orders.eu", deadLetter={"queue": "orders.failed"}))
        depths = {"orders.us": 3, "orders.us.dlq": 9, "warren.wait.orders.us": 9, "my-orders.us": 9, "a+b": 4}
        for name in depths:
            world.amqp.declare(name)
        world.amqp.declare("orders.log", {"x-queue-type": "stream"})
        world.amqp.declare("ordered", {"x-single-active-consumer": True, "x-queue-type": "quorum"})
        for name, depth in {**depths, "orders.eu": 2, "orders.failed": 9, "orders.log": 9, "ordered": 9}.items():
            fill(world, name, depth)
        orders = {"pattern": r"(warren\.wait\.)?orders\..*"}
        expected = [
            (following("sum", orders, {"name": "orders.us"}), 5),
            (following("max", orders, combine="max"), 3),
            (following("literal", {"name": "a+b", "messagesPerReplica": 2}), 2),
            (following("single", {"name": "ordered"}), 1),
            (following("threshold", orders, activationThreshold=5), 0),
            (following("limited", orders, scaleUpLimit=2), 2),
            (following("scheduled", {"pattern": "none"}, schedules=[{**ALWAYS, "minReplicas": 4}]), 4),
        ]
        world.settle([manifest for manifest, _ in expected])
        for manifest, count in expected:
            wait_replicas(world, manifest["metadata"]["name"], count)
        assert world.replicas("threshold") == 0
        world.wait_reason("Worker", "scheduled", "Ready", saying="No queue matches")

        world.amqp.declare("orders.new")
        fill(world, "orders.new", 1)
        wait_replicas(world, "sum", 6)
        wait_replicas(world, "threshold", 6)
        with proxy.rewrite(lambda rows: [row for row in rows if row["name"] != "orders.new"], path=TOTALS_LIST):
            world.wait_reason("Worker", "sum", "DepthUnknown", saying="'orders.new' has no leader")
        world.api.delete("queues", world.vhost, "orders.new")
        world.wait_ready("Worker", "sum")

        tenant, broker = world.new_namespace(), {"brokerRef": {"namespace": world.namespace}}
        entries = {"name": {"name": "a+b"}, "pattern": orders}
        world.apply([following(name, entry | broker) for name, entry in entries.items()], namespace=tenant)
        for name in entries:
            world.wait_reason("Worker", name, "NotAllowed", tenant)


def test_long_jobs_hold_the_count_while_short_ones_scale_down_and_teach_a_rate(world):
    names = ("long", "short", "learning")
    queues(world, *names)
    fill(world, "long", 1)
    held = world.amqp.consume("long").next()
    for name in names[1:]:  # Ten jobs a second, with always one in hand and one waiting.
        fill(world, name, 2)
        world.amqp.consume(name, seconds_each=0.1)
        world.amqp.publish_steadily(name, per_second=10)
    world.settle(
        [workload(name, 4) for name in names],
        [worker(name, target=name, messagesPerReplica=5) for name in names[:2]],
        worker("learning", target="learning", targetWait="30s"),
    )
    wait_replicas(world, "short", 1)
    world.wait_reason("Worker", "long", "Ready", saying="long jobs")
    assert world.replicas("long") == 4

    eventually(lambda: world.status("Worker", "learning")["lastScale"]["toReplicas"] <= 2)
    status = world.status("Worker", "learning")
    assert status["ratePerReplica"] > 0
    assert status["lastScale"]["arrivalRate"] == pytest.approx(10, rel=0.5)
    assert status["readyReplicas"] == 0
    wait_event(world, "learning", "ScaledDown", "messages arrive a second")
    assert events(world, "long", "ScaledDown") == []
    held.ack()
    wait_replicas(world, "long", 0, timeout=4 * DELAY)


def test_without_the_quorum_status_endpoint_going_to_zero_is_not_silent(memory, make_world, rabbitmq):
    """RabbitMQ 3.13.0 to 3.13.6 lack it."""
    with (
        memory.http_proxy(rabbitmq.management_url) as proxy,
        proxy.reply(404, {"error": "Not Found"}, path="/queues/quorum/"),
    ):
        world = make_world(broker={"managementUrl": proxy.url})
        queues(world, "jobs")
        world.amqp.consume("jobs")
        world.settle(workload("jobs", 1), worker("jobs", target="jobs"))
        wait_event(world, "jobs", "ZeroCheckLimited", "3.13.7")
        wait_replicas(world, "jobs", 0)


def test_a_renamed_worker_is_ready_and_takes_over_when_the_old_one_goes(world):
    queues(world, "jobs")
    world.settle(workload("app", 0), worker("a-old", "jobs", target="app"))
    world.settle(worker("b-new", "jobs", target="app"))
    fill(world, "jobs", 1)
    wait_event(world, "a-old", "ScaledUp")
    assert "desiredReplicas" not in world.status("Worker", "b-new")
    world.delete("Worker", "a-old")
    fill(world, "jobs", 1)
    wait_event(world, "b-new", "ScaledUp", "from 1 to 2")


def test_each_message_gets_one_job_even_across_a_restart(world):
    def jobs(worker="jobs"):
        found = world.items("batch/v1/Job", labelSelector=f"warren.dev/worker={worker}")
        return {job["metadata"]["name"] for job in found}

    queues(world, "jobs", "poison")
    world.settle(job_worker("jobs", maxReplicas=3, jobHistory={"succeeded": 1}), job_worker("poison"))

    fill(world, "jobs", 2)
    first = eventually(lambda: len(found := jobs()) == 2 and found)
    world.operator.kill()
    world.operator.start()
    fill(world, "poison", 1)
    failed = set()
    for _ in range(2):
        (name,) = eventually(lambda: jobs("poison") - failed)
        failed.add(name)
        end_job(world, name, "Failed")
    wait_event(world, "poison", "JobsFailing")
    assert (jobs(), jobs("poison")) == (first, failed)

    fill(world, "jobs", 2)
    started = eventually(lambda: len(found := jobs()) == 3 and found)
    for name in started:
        world.amqp.take("jobs")
        end_job(world, name, "Complete")
    eventually(lambda: len(jobs() & started) == 1 and len(jobs() - started) == 1)
    stays(lambda: len(jobs()) == 2, 3)
    assert world.status("Worker", "jobs")["replicas"] == 1
    assert world.items("Deployment") == []
