"""Outages, schedules, federation, Jobs that get nowhere, and neighbours."""

from tests.support import eventually, resource, stays
from tests.support.scaling import (
    ALWAYS,
    events,
    fill,
    following,
    job_worker,
    queues,
    template,
    wait_event,
    wait_replicas,
    worker,
    workload,
)
from warren import clock


def fail_for(world, queue, seconds):
    consumer, until = world.amqp.consume(queue), clock.monotonic() + seconds
    while clock.monotonic() < until:
        consumer.next().reject()
        stays(lambda: True, 0.2)
    consumer.close()


def test_a_pause_on_failures_survives_a_restart_and_ends_with_a_new_template_of_the_target(world):
    queues(world, "jobs")
    fill(world, "jobs", 100)
    world.settle(workload("app", 0), worker("jobs", target="app", minReplicas=1, pauseOnFailures={"retryAfter": "10m"}))
    wait_replicas(world, "app", 10)
    fail_for(world, "jobs", 20)
    wait_replicas(world, "app", 0)
    wait_event(world, "jobs", "MessagesFailing", "100% of deliveries failed")
    assert world.status("Worker", "jobs")["lastScale"]["reason"] == "MessagesFailing"

    world.operator.kill()
    world.operator.start()
    stays(lambda: world.replicas("app") == 0, 60)
    world.patch("Deployment", "app", {"spec": {"template": template(image="worker:2")}})
    wait_replicas(world, "app", 10, timeout=5)


def test_a_pause_on_failures_starts_no_jobs(world):
    queues(world, "jobs")
    fill(world, "jobs", 100)
    world.settle(job_worker("jobs", maxReplicas=2, pauseOnFailures={}))
    fail_for(world, "jobs", 20)
    wait_event(world, "jobs", "MessagesFailing")
    for job in world.items("batch/v1/Job"):
        world.delete("batch/v1/Job", job["metadata"]["name"])
    stays(lambda: not world.items("batch/v1/Job"), 30)
    eventually(lambda: len(world.items("batch/v1/Job")) == 1)
    stays(lambda: len(world.items("batch/v1/Job")) == 1, 10)


def test_the_peak_in_the_status_holds_after_a_restart_and_after_a_pause(world):
    queues(world, "jobs")
    world.settle(worker("jobs", targetWait="10s", maxReplicas=20))
    world.operator.kill()
    learned = {"ratePerReplica": 10, "peakThroughput": {"replicas": 4, "rate": 40}}
    world.patch("Worker", "jobs", {"status": learned}, subresource="status")
    world.operator.start()
    for paused, reason in (("true", "Paused"), (None, "Ready")):
        world.patch("Worker", "jobs", {"metadata": {"annotations": {"warren.dev/paused": paused}}})
        world.wait_reason("Worker", "jobs", reason)
    fill(world, "jobs", 2000)
    world.wait_reason("Worker", "jobs", "Ready", saying="best with 4, at 40 messages a second")
    assert world.replicas("jobs") == 4
    assert world.status("Worker", "jobs")["peakThroughput"] == learned["peakThroughput"]


def test_the_lowest_scheduled_maximum_wins_over_any_minimum(world):
    queues(world, "jobs")
    fill(world, "jobs", 8)
    world.amqp.consume("jobs")
    schedules = [{**ALWAYS, "minReplicas": 6}, {**ALWAYS, "maxReplicas": 3}]
    world.settle(worker("jobs", minReplicas=5, scaleDownDelay="1h", schedules=schedules))
    wait_replicas(world, "jobs", 3)
    world.patch("Worker", "jobs", {"spec": {"schedules": [*schedules, {**ALWAYS, "maxReplicas": 0}]}})
    wait_replicas(world, "jobs", 0, timeout=5)
    world.wait_reason("Worker", "jobs", "Ready", saying="held at 0 by a schedule")


def test_a_federated_queue_keeps_one_replica_and_says_why(world):
    queues(world, "jobs")
    world.api.put("policies", world.vhost, "pull", pattern="^jobs$", definition={"federation-upstream-set": "all"})
    world.settle(worker("jobs", activationThreshold=5))
    wait_event(world, "jobs", "ScaledUp", "(FederatedQueue)")
    stays(lambda: world.replicas("jobs") == 1, 60)


def test_single_active_consumers_get_only_the_pods_that_can_work(world):
    names = {kind: [f"{kind}{number}" for number in range(4)] for kind in ("all", "own")}
    for name in (*names["all"], *names["own"]):
        world.amqp.declare(name, {"x-queue-type": "quorum", "x-single-active-consumer": True})
        fill(world, name, 50)
    world.settle([following(kind, {"pattern": f"{kind}."}, targetWait="10s") for kind in names])
    for name in (*names["all"], "own0"):
        world.amqp.consume(name)
    wait_replicas(world, "own", 4)
    stays(lambda: world.replicas("all") == 1, 30)
    world.wait_reason("Worker", "all", "Ready", saying="whatever targetWait")


def test_jobs_that_never_start_are_reported_and_replaced_once_the_template_is_corrected(world):
    def images():
        return [job["spec"]["template"]["spec"]["containers"][0]["image"] for job in world.items("batch/v1/Job")]

    queues(world, "jobs")
    fill(world, "jobs", 2)
    manifest = job_worker("jobs")
    world.settle(manifest)
    world.wait_reason("Worker", "jobs", "Waiting", timeout=90, saying="2 of its Jobs have had no ready pod")
    assert images() == ["worker:1"] * 2
    manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["image"] = "worker:2"
    world.apply(manifest)
    eventually(lambda: images() == ["worker:2"] * 2)
    world.wait_ready("Worker", "jobs")


def test_a_queue_that_is_not_allowed_hides_no_queue_from_a_pattern(world):
    tenant, broker = world.new_namespace(), {"name": "default", "namespace": world.namespace}
    world.apply(resource("Queue", "thief", brokerRef=broker, deadLetter={"queue": "orders.eu"}), namespace=tenant)
    world.wait_reason("Queue", "thief", "NotAllowed", tenant)
    world.amqp.declare("orders.eu")
    fill(world, "orders.eu", 2)
    world.settle(following("orders", {"pattern": r"orders\..*"}))
    wait_replicas(world, "orders", 2)


def test_a_pattern_does_not_probe_a_queue_that_expires_and_a_name_does(world, rabbitmq):
    world.amqp.declare("reply.1", {"x-expires": 60_000})
    fill(world, "reply.1", 2)
    world.settle(following("replies", {"pattern": r"reply\..*"}))
    wait_replicas(world, "replies", 2)
    stays(lambda: not rabbitmq.connections, 10)
    world.settle(following("named", {"name": "reply.1"}))
    eventually(lambda: rabbitmq.connections)


def set_ready(world, job, pods):
    world.patch("batch/v1/Job", job, {"status": {"ready": pods}}, subresource="status")


def test_a_long_job_whose_pod_is_ending_is_not_reported_as_never_started(memory, world):
    queues(world, "jobs")
    fill(world, "jobs", 3)
    world.settle(job_worker("jobs", maxReplicas=1))
    job = eventually(lambda: world.items("batch/v1/Job"))[0]["metadata"]["name"]
    set_ready(world, job, 1)
    consumer = world.amqp.consume("jobs")
    message = consumer.next()
    memory.time.sleep(120)
    message.ack()
    consumer.close()
    set_ready(world, job, 0)  # The kubelet says so before it lets the pod be Succeeded.
    stays(lambda: not events(world, "jobs", "Waiting"), 10)


def test_an_edit_does_not_stop_a_working_job_that_is_unready_for_a_moment(memory, world):
    queues(world, "jobs")
    fill(world, "jobs", 1)
    manifest = job_worker("jobs", minReplicas=2)
    world.settle(manifest)
    eventually(lambda: len(world.items("batch/v1/Job")) == 2)
    busy, idle = (job["metadata"]["name"] for job in world.items("batch/v1/Job"))
    set_ready(world, busy, 1)
    set_ready(world, idle, 1)
    memory.time.sleep(10)
    world.amqp.consume("jobs").next()
    manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["image"] = "worker:2"
    world.apply(manifest)
    memory.time.sleep(600)
    set_ready(world, busy, 0)
    stays(lambda: busy in [job["metadata"]["name"] for job in world.items("batch/v1/Job")], 120)
