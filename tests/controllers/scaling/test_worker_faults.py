"""Nothing that goes wrong with the broker, the network or the operator lowers a count."""

import pytest

from tests.support import eventually, stays
from tests.support.scaling import (
    DELAY,
    TOTALS_LIST,
    end_job,
    events,
    fill,
    job_worker,
    queues,
    wait_event,
    wait_replicas,
    without_totals,
    worker,
    worker_writes,
    workload,
)
from warren import clock


def test_counts_that_are_missing_are_unknown_and_not_zero(memory, make_world, rabbitmq):
    def spoil(rows):
        spoilt = {
            "uncounted": lambda row: {key: value for key, value in row.items() if not key.startswith("messages")},
            "minority": lambda row: row | {"state": "minority", "messages": 0, "messages_ready": 0},
        }
        return [spoilt.get(row["name"], dict)(row) for row in rows if row["name"] != "leaderless"]

    causes = {"uncounted": "without message counts", "minority": "is minority", "leaderless": "has no leader"}
    with memory.http_proxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        queues(world, *causes, "sound")
        for name in (*causes, "sound"):
            fill(world, name, 2)
            world.settle(worker(name))
            wait_replicas(world, name, 2)

        with proxy.rewrite(spoil, path=TOTALS_LIST):
            for name in (*causes, "sound"):
                world.amqp.drain(name)
            for name, cause in causes.items():
                world.wait_reason("Worker", name, "DepthUnknown", saying=cause)
            wait_replicas(world, "sound", 0)
            stays(lambda: [world.replicas(name) for name in causes] == [2, 2, 2], 3)
            fill(world, "uncounted", 3)
            wait_replicas(world, "uncounted", 3)
        for name in causes:
            world.wait_ready("Worker", name)


def test_through_an_outage_and_restarts_counts_hold_or_rise_to_the_fallback(world, rabbitmq):
    counts = {"busy": 2, "idle": 0, "rises": 3, "above": 2}

    def replicas():
        return {name: world.replicas(name) for name in counts}

    queues(world, "jobs", "empty")
    fill(world, "jobs", 2)
    world.settle(
        worker("busy", "jobs"),
        worker("above", "jobs", fallbackReplicas=1),
        worker("idle", "empty"),
        worker("rises", "empty", fallbackReplicas=3),
    )
    eventually(lambda: replicas() == counts | {"rises": 0})

    rabbitmq.kill()
    world.operator.kill()
    restarted = clock.monotonic()
    world.operator.start()
    for name in counts:
        world.wait_reason("Worker", name, "BrokerUnavailable", saying="Unreachable")
    assert wait_replicas(world, "rises", 3) - restarted >= 30
    wait_event(world, "rises", "ScaledUp", "the backlog is unknown, and fallbackReplicas")
    assert replicas() == counts

    rabbitmq.start()
    wait_replicas(world, "rises", 0, timeout=90)
    for name in counts:
        world.wait_ready("Worker", name)
    assert replicas() == counts | {"rises": 0}
    assert events(world, "busy", "ScaledDown") == events(world, "above", "ScaledDown") == []


def test_a_restart_writes_nothing_and_starts_the_window_afresh(world):
    queues(world, "jobs", "drained")
    fill(world, "jobs", 2)
    fill(world, "drained", 2)
    world.settle(worker("jobs"), worker("drained"), workload("app", 0), worker("app", "jobs", target="app"))
    eventually(lambda: [world.status("Worker", name)["replicas"] for name in ("jobs", "drained", "app")] == [2, 2, 2])

    world.operator.stop()
    world.amqp.drain("drained")
    writes, restarted = worker_writes(world), clock.monotonic()
    world.operator.start()
    assert wait_replicas(world, "drained", 0) - restarted >= DELAY
    assert {write.name for write in worker_writes(world)[len(writes) :]} == {"drained"}


def test_the_probe_survives_a_new_password_a_cut_a_black_hole_and_a_dead_management_api(memory, make_world, rabbitmq):
    with (
        memory.http_proxy(rabbitmq.management_url) as http,
        memory.tcp_proxy(rabbitmq.amqp_url) as tcp,
        without_totals(http) as lie,
    ):
        world = make_world(broker=False)
        user, password = world.new_user()
        world.put_secret("rabbitmq", username=user, password=password)
        world.apply(world.broker(managementUrl=http.url, amqpUrl=tcp.url))
        queues(world, "jobs")
        world.settle(worker("jobs", scaleDownDelay="1h"))

        def wakes(count):
            fill(world, "jobs", 1)
            wait_replicas(world, "jobs", count)

        wakes(1)
        world.api.put("users", user, password="the-new-one", tags="policymaker")
        tcp.cut()
        world.wait_reason("Worker", "jobs", "BrokerUnavailable", saying="Unauthorized")
        assert world.replicas("jobs") == 1
        world.put_secret("rabbitmq", username=user, password="the-new-one")
        wakes(2)
        tcp.cut()
        wakes(3)
        tcp.drop_silently()
        wakes(4)

        lie.lift()
        with http.reply(503):
            world.wait_reason("Worker", "jobs", "BrokerUnavailable")
            wakes(5)
    assert [text for text in (password, "the-new-one", "Traceback") if text in world.operator_log()] == []


def test_a_scale_write_that_fails_or_whose_reply_is_lost_is_made_good(world, kube_proxy):
    proxy = kube_proxy
    queues(world, "jobs")
    world.settle(worker("jobs"))
    scale = {"method": "PATCH", "path": f"{world.namespace}/deployments/jobs/scale"}
    faults = (lambda: proxy.reply(503, times=2, **scale), lambda: proxy.cut(times=1, **scale))
    for count, start in enumerate(faults, 1):
        fault = start()
        fill(world, "jobs", 1)
        eventually(lambda count=count: world.status("Worker", "jobs")["desiredReplicas"] == count)
        assert (world.replicas("jobs"), fault.hits) == (count, fault.times)

    with proxy.reply(403, {"message": "denied by a policy"}, **scale):
        fill(world, "jobs", 1)
        world.wait_reason("Worker", "jobs", "Rejected", saying="denied by a policy")
    world.settle(worker("jobs", maxReplicas=9))
    assert world.replicas("jobs") == 3
    assert events(world, "jobs", "ReplicasOverwritten") == []
    assert "Traceback" not in world.operator_log()


def test_jobs_that_end_while_the_broker_is_cut_off_are_not_started_again(memory, make_world, rabbitmq):
    with memory.http_proxy(rabbitmq.management_url) as http, memory.tcp_proxy(rabbitmq.amqp_url) as tcp:
        world = make_world(broker={"managementUrl": http.url, "amqpUrl": tcp.url})

        def jobs():
            return [job["metadata"]["name"] for job in world.items("batch/v1/Job")]

        queues(world, "batch")
        with without_totals(http):  # So that it is the probe that sees the messages.
            world.settle(job_worker("batch"))
            fill(world, "batch", 2)
            eventually(lambda: len(jobs()) == 2)
            tcp.hang()
            http.hang()
        consumer = world.amqp.consume("batch")
        for name in jobs():
            consumer.next().ack()
            end_job(world, name, "Complete")
        stays(lambda: len(jobs()) == 2, 60)


@pytest.mark.parametrize("method", ["GET", "PATCH"])
def test_a_target_that_keeps_failing_is_reported_and_a_short_failure_is_not(memory, world, kube_proxy, method):
    queues(world, "jobs")
    world.settle(workload("app", 0), worker("jobs", target="app"))
    with kube_proxy.reply(503, {"message": "no backend"}, method=method, path="/deployments/app/scale"):
        memory.time.sleep(2)
        fill(world, "jobs", 3)
        memory.time.sleep(5)
        assert world.condition("Worker", "jobs")["status"] == "True"
        world.wait_reason("Worker", "jobs", "Waiting", saying="no backend", timeout=300)
    wait_replicas(world, "app", 3)
    world.wait_ready("Worker", "jobs")
