"""Topologies that are Ready and lose or strand messages: each is AtRisk, and the messages do as the finding says."""

import json
import threading
import time

import pytest

from tests.support import eventually, on_versions, resource, stays
from tests.support.terminal import warren_json
from tests.support.topology import (
    SOAK,
    assert_at_rest,
    fill,
    put_policy,
    put_queue,
    reject_all,
    texts,
    totals,
    wait_event,
)
from warren.api.conditions import recorded_risks
from warren.api.risks import ACCEPT_RISK

NO_DEAD_LETTERS = {"deadLetter": {"enabled": False}}


def risks(world, name, kind="Queue"):
    return dict(recorded_risks(world.status(kind, name)))


def wait_risk(world, name, reason, saying="", kind="Queue", timeout=60):
    __tracebackhide__ = True
    eventually(lambda: saying in risks(world, name, kind)[reason], timeout, explain=lambda: world.status(kind, name))
    assert world.condition(kind, name)["status"] == "True"


def metric(world, name, /, **labels):
    labels = {"namespace": world.namespace, **labels}
    lines = (line for line in world.operator.metrics().splitlines() if line.startswith(name + "{"))
    return [float(line.split()[-1]) for line in lines if all(f'{k}="{v}"' in line for k, v in labels.items())]


def all_messages(world):
    return {name: row["messages"] for name, row in totals(world).items() if row.get("messages")}


def to_queue(name):
    return {"exchange": "", "routingKey": name}


def test_unroutable_dead_letters_show_on_every_surface_until_they_are_accepted_or_routed(watched, proxy):
    world = watched
    scans = resource("Queue", "scans", type="classic", deadLetter={"exchange": "failures"})
    world.settle(resource("Exchange", "failures", type="fanout"), scans)
    wait_risk(world, "scans", "DeadLettersUnroutable", "has none. RabbitMQ drops them")
    assert wait_event(world, "scans", "DeadLettersUnroutable", "'failures'")["type"] == "Warning"
    table = world.plane.kubectl("get", "queues.warren.dev", "-n", world.namespace)
    assert "AT RISK" in table and "DeadLettersUnroutable" in table
    labels = {"kind": "Queue", "name": "scans", "reason": "DeadLettersUnroutable"}
    eventually(lambda: metric(world, "warren_resource_at_risk", **labels) == [1])
    assert_at_rest(world, proxy)

    def accept(reasons):
        world.patch("Queue", "scans", {"metadata": {"annotations": {ACCEPT_RISK: reasons}}})

    accept("QueueExpires, DeadLettersUnroutable")
    eventually(lambda: world.condition("Queue", "scans", type="AtRisk") is None)
    eventually(lambda: metric(world, "warren_resource_at_risk") == [])
    accept("QueueExpires")
    wait_risk(world, "scans", "DeadLettersUnroutable")

    fill(world, "scans", 3, "lost")
    reject_all(world, "scans", 3)
    assert world.amqp.ready("scans") == 0  # A classic queue answers only after it has dealt with the rejections.
    world.settle(resource("Queue", "failed", bindings=[{"exchange": "failures"}]))
    eventually(lambda: risks(world, "scans") == {})
    kept = fill(world, "scans", 3)
    reject_all(world, "scans", 3)
    assert texts(world, "failed", 3) == kept


def test_a_delivery_limit_in_a_retry_loop_is_a_cycle_and_a_rejection_is_not(world):
    def loop(name, wait_type, **limit):
        work = resource("Queue", name, deadLetter=to_queue(f"{name}.wait"), **limit)
        return work, resource("Queue", f"{name}.wait", type=wait_type, messageTTL="100ms", deadLetter=to_queue(name))

    world.settle(*loop("drops", "classic", deliveryLimit=1), *loop("holds", "quorum", deliveryLimit=1))
    world.settle(*loop("sound", "quorum"))
    wait_risk(
        world,
        "drops",
        "DeadLetterCycle",
        "drops them. Send them to a queue that keeps them. For retries with waits, use retry.delays",
    )
    wait_risk(world, "holds", "DeadLetterCycle", "holds them in 'holds.wait'")
    eventually(lambda: risks(world, "sound") == risks(world, "sound.wait") == {})
    for name, requeue in (("drops", True), ("holds", True), ("sound", False)):
        world.amqp.publish(name, "poison")
        consumer = world.amqp.consume(name)
        for _ in range(2):
            consumer.next().reject(requeue=requeue)
        consumer.close()
    eventually(lambda: metric(world, "warren_queue_messages_delayed", queue="holds.wait") == [1])
    eventually(lambda: all_messages(world) == {"holds.wait": 1, "sound": 1})
    eventually(lambda: world.amqp.ready("sound") == 1)  # The totals may be from before its last round.


def test_dead_letters_that_nobody_asked_to_discard(world):
    put_policy(world, "house-rules", "^(refunds|rest)", {"message-ttl": 1000}, collection="operator-policies")
    put_queue(world, "argued.dlq", "classic", message_ttl=1000)
    world.amqp.declare("fleeting.dlq", {"x-queue-type": "classic"}, auto_delete=True)
    world.wait_ready("Broker", "default")
    planned = warren_json(world, "plan", "-", "--strict", input=json.dumps(resource("Queue", "refunds")), exits=1)
    assert any("DeadLettersDiscarded" in warning and "'house-rules'" in warning for warning in planned["warnings"])
    world.settle(
        resource("Queue", "asked.dlq", messageTTL="1s", **NO_DEAD_LETTERS),
        *(resource("Queue", name) for name in ("refunds", "argued", "fleeting", "asked")),
        resource("Exchange", "orders", type="direct", unroutableQueue="rest"),
    )
    wait_risk(world, "refunds", "DeadLettersDiscarded", "operator policy 'house-rules'")
    wait_risk(world, "argued", "DeadLettersDiscarded", "argument x-message-ttl")
    wait_risk(world, "fleeting", "DeadLettersDiscarded", "auto-delete")
    wait_risk(world, "orders", "DeadLettersDiscarded", "'rest'", kind="Exchange")
    assert risks(world, "asked") == risks(world, "asked.dlq") == {}
    fill(world, "argued", 5)
    holder = world.amqp.consume("argued.dlq", prefetch=5)  # A message does not expire in a consumer's hands.
    reject_all(world, "argued", 5)
    for _ in range(5):
        holder.next()
    holder.close()
    eventually(lambda: world.amqp.consumers("argued.dlq") == world.amqp.ready("argued.dlq") == 0)


def test_a_limit_on_the_dead_letter_queue_is_passed_by(world):
    world.settle(
        resource("Queue", "scans", type="classic"), resource("Queue", "scans.dlq", maxLength=10, **NO_DEAD_LETTERS)
    )
    wait_risk(world, "scans", "DeadLetterLimit", "enter it all the same")
    fill(world, "scans", 100)
    reject_all(world, "scans", 100)
    eventually(lambda: world.amqp.ready("scans.dlq") == 100)


def test_held_dead_letters_are_released_when_somebody_else_opens_their_way(world):
    world.settle(
        resource("Exchange", "failures", type="fanout"), resource("Queue", "scans", deadLetter={"exchange": "failures"})
    )
    sent = fill(world, "scans", 3)
    reject_all(world, "scans", 3)
    eventually(lambda: metric(world, "warren_queue_messages_delayed", queue="scans") == [3])
    stays(lambda: "pile up" in risks(world, "scans")["DeadLettersUnroutable"], 5)
    put_queue(world, "failed")
    world.api.post("bindings", world.vhost, "e", "failures", "q", "failed")
    assert texts(world, "failed", 3) == sent  # RabbitMQ alone takes up to 180 s.


@pytest.mark.skipif(not SOAK, reason="It waits for RabbitMQ's own timer of 3 minutes; `make soak` runs it.")
@pytest.mark.timeout(600)
def test_dead_letters_that_a_full_queue_refused_are_reported_and_then_released(world):
    world.settle(resource("Queue", "scans"), resource("Queue", "scans.dlq", maxLength=10, **NO_DEAD_LETTERS))
    wait_risk(world, "scans", "DeadLetterLimit", "pile up")
    fill(world, "scans", 200)
    reject_all(world, "scans", 200)
    refused_at = time.monotonic()
    wait_risk(world, "scans", "DeadLettersHeld", timeout=100)
    assert time.monotonic() - refused_at > 55
    world.settle(resource("Queue", "scans.dlq", **NO_DEAD_LETTERS))
    # RabbitMQ alone needs two rounds of its timer.
    eventually(lambda: world.amqp.ready("scans.dlq") == 200, 230 - (time.monotonic() - refused_at))
    eventually(lambda: risks(world, "scans") == {})


@pytest.mark.skipif(not SOAK, reason="It waits for RabbitMQ's own timer of 3 minutes; `make soak` runs it.")
@pytest.mark.timeout(700)
def test_a_retry_that_its_full_queue_refuses_is_reported_and_comes_back(world):
    world.settle(resource("Queue", "jobs", type="classic", maxLength=1, retry={"delays": ["5s"]}))
    world.amqp.publish("jobs", "failed")
    consumer = world.amqp.consume("jobs")
    consumer.next().reject(requeue=False)
    consumer.close()
    world.amqp.publish("jobs", "fills the queue")
    wait_risk(world, "jobs", "DeadLettersHeld", "wait queue", timeout=120)
    assert texts(world, "jobs", 1) == ["fills the queue"]
    assert world.amqp.consume("jobs").next(timeout=400).text == "failed"
    eventually(lambda: risks(world, "jobs") == {})


def test_the_repair_of_a_queue_that_expired_names_the_cause(world):
    world.settle(resource("Queue", "reports", extraPolicy={"expires": 4000}))
    wait_event(world, "reports", "QueueExpires", "no consumer for 4 s")
    assert "expires" in wait_event(world, "reports", "Repaired", "queue 'reports'")["message"]


@on_versions("4.3")
def test_a_nack_loop_is_endless_and_rejections_are_not(world):
    world.settle(*(resource("Queue", name, deliveryLimit=2) for name in ("nacks", "rejects")))
    stop = threading.Event()

    def fail_all():
        amqp = world.connect()
        nacking, rejecting = amqp.consume("nacks"), amqp.consume("rejects")
        amqp.publish("nacks", "poison")
        while not stop.wait(0.02):
            nacking.next().nack()
            if message := rejecting.poll():
                message.reject()
            else:
                amqp.publish_many("rejects", ["poison"] * 3)
        nacking.next().ack()

    consumers = threading.Thread(target=fail_all)
    consumers.start()
    try:
        wait_risk(world, "nacks", "EndlessRedelivery", "basic.reject")
        stays(lambda: risks(world, "rejects") == {}, 5)
    finally:
        stop.set()
        consumers.join()
    assert world.amqp.ready("nacks.dlq") == 0 < world.amqp.ready("rejects.dlq")
    eventually(lambda: risks(world, "nacks") == {})
    assert "EndlessRedelivery" not in [event["reason"] for event in world.events("rejects")]
