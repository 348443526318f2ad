"""`retry.delays`, judged by when and where a failing message turns up."""

import contextlib
import threading
import time
from collections import Counter
from itertools import pairwise

import pytest
from pika.exceptions import AMQPError

from tests.support import VERSIONS, eventually, on_versions, resource, start_rabbitmq
from tests.support.terminal import take_all, warren
from tests.support.topology import (
    SOAK,
    assert_at_rest,
    bindings,
    fill,
    put_policy,
    put_queue,
    reject_all,
    texts,
    totals,
    unbind,
)

BOUND = [{"exchange": "amq.topic", "routingKeys": ["mail.#"]}]


def queue(name, *delays, **spec):
    return resource("Queue", name, **({"retry": {"delays": list(delays)}} if delays else {}), **spec)


def made_for_retries(world):
    rows = [row for kind in ("queues", "exchanges") for row in world.api.get(kind, world.vhost, disable_stats="true")]
    return {row["name"] for row in rows if row["name"].startswith("warren.")} - {"warren.dlx.0"}


def fail_each_time(world, name, attempts):
    """The deliveries of one message, each with a time after it came and before it was rejected."""
    consumer, seen = world.connect().consume(name), []
    for attempt in range(attempts):
        message = consumer.next()
        seen.append((time.monotonic(), message))
        (message.nack if attempt % 2 else message.reject)(requeue=False)
    consumer.close()
    return seen


def test_each_version_gives_the_waits_and_then_one_dead_letter(make_world, shared_rabbitmq):
    worlds, seconds = [make_world(shared_rabbitmq(version)) for version in VERSIONS], (1, 2, 4)
    delays = [f"{each}s" for each in seconds]
    for world in worlds:
        world.settle(
            # The delivery count carries across retries on 4.3, and must not cut them short.
            queue("quorum", *delays, deliveryLimit=1, bindings=BOUND),
            queue("classic", *delays, type="classic", bindings=BOUND),
            queue("sibling", *delays, bindings=BOUND),
        )
    seen = {(world, name): [] for world in worlds for name in ("quorum", "classic")}
    failing = [threading.Thread(target=lambda k=key: seen[k].extend(fail_each_time(*k, 4))) for key in seen]
    for world in worlds:
        world.amqp.publish("mail.eu", "hello", exchange="amq.topic", headers={"CC": ["sibling"]})
    for thread in failing:
        thread.start()
    for thread in failing:
        thread.join()

    for (world, name), deliveries in seen.items():
        for delay, ((earlier, _), (later, message)) in zip(seconds, pairwise(deliveries), strict=True):
            # A busy machine adds to a wait, so it is the wait queue that shows that Warren asked for no longer one.
            assert later - earlier > delay - 0.1, (world.rabbitmq.version, name)
            assert world.queue(message.headers["x-last-death-queue"])["arguments"]["x-message-ttl"] == delay * 1000
        assert {message.method.routing_key for _, message in deliveries} == {"mail.eu"}
        assert texts(world, f"{name}.dlq", 1) == ["hello"]
        assert [world.amqp.ready(each) for each in (name, "sibling", "sibling.dlq")] == [0, 1, 0]


@on_versions()
def test_only_a_rejection_is_retried_and_a_replay_starts_afresh(world):
    long = "é" * 125
    world.settle(
        queue("jobs", "100ms", "100ms", deliveryLimit=1),
        resource("Queue", "long", name=long, retry={"delays": ["100ms"]}, deadLetter={"queue": "dead"}),
    )
    world.amqp.publish(long, "long")
    fail_each_time(world, long, 2)
    assert texts(world, "dead", 1) == ["long"]

    world.amqp.publish("jobs", "expired", expiration="0")
    assert texts(world, "jobs.dlq", 1) == ["expired"]
    world.amqp.publish("jobs", "requeued")
    consumer = world.amqp.consume("jobs")
    for _ in range(2):
        consumer.next().reject(requeue=True)
    assert texts(world, "jobs.dlq", 1) == ["requeued"]
    consumer.close()

    world.amqp.publish("jobs", "rejected")
    fail_each_time(world, "jobs", 3)
    eventually(lambda: world.amqp.ready("jobs.dlq") == 1)
    warren(world, "dlq", "replay", "jobs", "--yes")
    fail_each_time(world, "jobs", 3)
    assert texts(world, "jobs.dlq", 1) == ["rejected"]


@on_versions("3.13", "4.3")
def test_messages_that_wait_outlast_an_edit_and_a_removal_of_delays(watched, proxy):
    world = watched
    world.settle(queue("edited"), queue("removed", "12s"), queue("kept", "12s"))
    world.settle(queue("edited", "100ms", "12s"))
    waiting = {name: fill(world, name, 20) for name in ("edited", "removed")}
    reject_all(world, "edited", 20)
    reject_all(world, "edited", 20)
    reject_all(world, "removed", 20)
    # Any that are back already, on a busy machine, must fare the same.
    eventually(lambda: world.amqp.ready("edited") + world.amqp.ready("warren.wait.edited.2.12s") == 20)

    world.settle(queue("edited", "200ms", "200ms", "200ms"), queue("removed"))
    # Even an old wait queue gets its way back repaired.
    world.api.delete("exchanges", world.vhost, "warren.return.removed.1")
    for name, bodies in waiting.items():
        eventually(lambda name=name: world.amqp.ready(name) == 20)
        # They have had two of the three retries that `edited` now gives.
        for _ in range(2 if name == "edited" else 1):
            reject_all(world, name, 20)
        assert texts(world, f"{name}.dlq", 20) == bodies

    left = {"warren.retry.0.12s", "warren.retry.0.12s.first", "warren.wait.kept.1.12s", "warren.return.kept.1"}
    left |= {f"warren.retry.0.200ms-200ms-200ms{end}" for end in ("", ".first")}
    left |= {name for n in (1, 2, 3) for name in (f"warren.wait.edited.{n}.200ms", f"warren.return.edited.{n}")}
    eventually(lambda: made_for_retries(world) == left, explain=lambda: made_for_retries(world) ^ left)
    assert [each["arguments"]["x-last-death-queue"] for each in bindings(world, "warren.retry.0.12s.first")] == ["kept"]
    assert_at_rest(world, proxy)


def test_a_waiting_message_keeps_no_replica_running_and_wakes_one_when_it_returns(world, operator):
    template = {"spec": {"containers": [{"name": "worker", "image": "example.com/worker:1"}]}}
    worker = resource("Worker", "worker", queueRefs=[{"name": "jobs"}], scaleDownDelay="15s", template=template)
    world.settle(queue("jobs", "1h"), worker)
    fill(world, "jobs", 1)
    eventually(lambda: world.replicas("worker") == 1)
    reject_all(world, "jobs", 1)
    delayed = f'warren_queue_messages_delayed{{namespace="{world.namespace}",queue="jobs"}} 1.0'
    eventually(lambda: delayed in operator.metrics())
    eventually(lambda: world.replicas("worker") == 0)
    assert world.amqp.ready("warren.wait.jobs.1.1h") == 1
    reject_all(world, "warren.wait.jobs.1.1h", 1)  # It leaves by the same way as at the end of its wait.
    eventually(lambda: world.replicas("worker") == 1)
    assert (world.condition("Queue", "jobs", type="AtRisk") or {}).get("status") != "True"


def test_drift_is_repaired_and_other_policies_stay_off_a_wait_queue(world):
    put_policy(world, "tidy", "^warren", {"expires": 1000, "overflow": "drop-head"})
    world.settle(queue("jobs", "2s"))
    bodies = fill(world, "jobs", 5)
    reject_all(world, "jobs", 5)
    unbind(world, *bindings(world, "warren.return.jobs.1"))
    world.api.delete("exchanges", world.vhost, "warren.retry.0.2s.first")
    assert texts(world, "jobs", 5) == bodies
    eventually(lambda: bindings(world, "warren.retry.0.2s.first"))


@pytest.mark.skipif(not SOAK, reason="The finding takes over half a minute: run `make soak`.")
@on_versions("4.2")
def test_retries_that_wait_behind_another_priority_are_a_finding(world):
    world.settle(queue("jobs", "3s"))
    consumer = world.amqp.consume("jobs", prefetch=100)

    def fail_once(count, priority):
        world.amqp.publish_many("jobs", ["new"] * count, priority=priority)
        while message := consumer.poll(0.5):
            message.ack() if "x-death" in message.headers else message.reject(requeue=False)

    def is_at_risk():
        fail_once(1, priority=9)
        return "come back late" in (world.condition("Queue", "jobs", type="AtRisk") or {}).get("message", "")

    fail_once(1, priority=9)
    fail_once(200, priority=0)
    eventually(is_at_risk, 120)


def test_an_object_that_warren_did_not_make_is_never_adopted(world):
    name = "warren.wait.jobs.1.1s"
    put_queue(world, name, message_ttl=1000)
    world.settle(queue("jobs"))
    world.apply(queue("jobs", "1s"))
    world.wait_reason("Queue", "jobs", "Conflict", saying=name)
    bodies = fill(world, "jobs", 1)
    reject_all(world, "jobs", 1)
    assert texts(world, "jobs.dlq", 1) == bodies

    world.api.delete("queues", world.vhost, name)
    world.wait_ready("Queue", "jobs")


def test_wait_queues_follow_their_queues_deletion_policy(world):
    policies = {"deleted": "Delete", "busy": "IfIdle", "idle": "IfIdle", "retained": "Retain"}
    # The second resource finds the wait queues with no record of them.
    world.settle(*(queue(name, "1h") for name in policies))
    for name in policies:
        if name != "idle":
            fill(world, name, 1)
            reject_all(world, name, 1)
        world.delete("Queue", name)
        world.wait_gone("Queue", name)
    world.settle(*(queue(name, "2h", deletionPolicy=policy) for name, policy in policies.items()))
    for name in policies:
        world.delete("Queue", name)
    for name in ("deleted", "idle", "retained"):
        world.wait_gone("Queue", name)

    eventually(lambda: not [name for name in made_for_retries(world) if ".deleted." in name or ".idle." in name])
    assert world.find("Queue", "busy") and world.queue("busy") and not world.queue("idle")
    assert [world.amqp.ready(f"warren.wait.{name}.1.1h") for name in ("busy", "retained")] == [1, 1]


@pytest.mark.timeout(900)
@on_versions(*VERSIONS if SOAK else ["4.3"])
def test_no_failing_message_is_lost_when_the_operator_and_the_broker_are_killed(make_world, rabbitmq_version, operator):
    rabbitmq = start_rabbitmq(rabbitmq_version)
    # A wait queue that starts before its queue is refused once, and RabbitMQ would take minutes to try again.
    resend = "[{rabbit, [{dead_letter_worker_publisher_confirm_timeout, 5000}]}]."
    (rabbitmq.directory / "advanced.config").write_text(resend)
    with rabbitmq:
        world = make_world(rabbitmq)
        world.settle(queue("jobs", "1s", "2s"))
        bodies, attempts = fill(world, "jobs", 10_000 if SOAK else 2000), Counter()

        dead = set()

        def whereabouts():
            """Tells a message that is held somewhere from one that is lost."""
            depths = {name: row.get("messages") for name, row in totals(world).items()}
            return f"{len(dead)} of {len(bodies)} are dead; {depths}"

        def fail_until(done):
            consumer = world.connect().consume("jobs", prefetch=200)
            deadline = time.monotonic() + 240
            while message := consumer.poll(0.2) or not done():
                assert time.monotonic() < deadline, whereabouts()
                if message is not True:
                    attempts[message.text] += 1
                    message.reject(requeue=False)
                    if attempts.total() % 200 == 0 and done():
                        break
            with contextlib.suppress(AMQPError):
                consumer.close()

        fail_until(lambda: attempts.total() >= 0.4 * len(bodies))
        world.apply(queue("jobs", "2s", "1s"))
        fail_until(lambda: world.queue("warren.wait.jobs.1.2s"))
        operator.kill()
        fail_until(lambda: attempts.total() >= 1.2 * len(bodies))
        operator.start()
        fail_until(lambda: attempts.total() >= 1.8 * len(bodies))
        rabbitmq.kill()
        rabbitmq.start()

        def all_are_dead():
            dead.update(message.text for message in take_all(world, "jobs.dlq"))
            return len(dead) == len(bodies)

        fail_until(all_are_dead)
        assert sorted(dead) == bodies and min(attempts.values()) >= 3
