"""`warren replace`, under traffic and with kills, judged by the messages that are there afterwards."""

import contextlib
import itertools
import os
import re
import threading
from pathlib import Path

import pytest

from tests.support import HttpProxy, eventually, on_versions, resource
from tests.support.alarms import disk_alarm
from tests.support.cluster import Cluster
from tests.support.half_declared import half_declare
from tests.support.scaling import wait_replicas, worker
from tests.support.terminal import started, take_all, texts, warren, warren_json
from warren.topology.model.parking import parking_name

# `make replace-kills` kills at every step, on every version, with 100,000 messages.
LONG = bool(os.environ.get("WARREN_REPLACE_LONG"))
MESSAGES, KILLS = (100_000, range(1, 8)) if LONG else (2000, (3, 5))
BOUND = [{"exchange": "amq.topic", "routingKeys": ["mail.#"]}]
TIMEOUT = 15
"""For a command that is to give up. It bounds the waits for the operator too, so it cannot be short."""


def mismatch(world, *others, retry=None, **spec):
    """A classic queue that Warren has managed, and whose Queue now asks for a quorum queue."""
    world.settle(resource("Queue", "jobs", type="classic", bindings=BOUND, retry=retry), *others)
    world.apply(resource("Queue", "jobs", bindings=BOUND, retry=retry, **spec))
    world.wait_reason("Queue", "jobs", "Mismatch")


def until(process, text):
    said = []
    assert any(said.append(line) or text in line for line in process.stderr), said


def risk(world):
    return (world.condition("Queue", "jobs", type="AtRisk") or {}).get("reason")


def topology(world):
    names = [each["name"] for kind in ("exchanges", "queues") for each in world.api.get(kind, world.vhost)]
    return sorted(names), sorted(
        (b["source"], b["destination"], b["routing_key"]) for b in world.api.get("bindings", world.vhost)
    )


def wait_topology(world, wanted):
    """A command's exclusive queues can outlast it by a moment."""
    eventually(lambda: topology(world) == wanted, explain=lambda: f"{topology(world)}\nis not\n{wanted}")


@contextlib.contextmanager
def publishing(world, *routes):
    """Gives the confirmed messages, each with its key. A returned or nacked one fails the test."""
    amqp, stop, confirmed, errors = world.connect(), threading.Event(), set(), []

    def publish():
        try:
            for batch, (exchange, key) in enumerate(itertools.cycle(routes)):
                if stop.wait(0.05):
                    return
                bodies = [f"live {batch} {number}" for number in range(10)]
                amqp.publish_many(key, bodies, exchange=exchange)
                confirmed.update((body, key) for body in bodies)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield confirmed
    finally:
        stop.set()
        thread.join()
    assert not errors


@pytest.mark.timeout(1800 if LONG else 900)
@on_versions(*(() if LONG else ("4.3",)))
def test_a_queue_changes_its_type_under_traffic_and_kills_and_keeps_every_message_and_binding(world):
    mismatch(
        world,
        resource("Binding", "extra", exchange="amq.direct", toQueue="jobs", routingKeys=["urgent"]),
        retry={"delays": ["15s"]},
    )
    world.api.post("bindings", world.vhost, "e", "amq.fanout", "q", "jobs", routing_key="")
    world.apply(worker("mailer", "jobs", minReplicas=1, maxReplicas=1))
    wait_replicas(world, "mailer", 1)
    world.amqp.publish("mail.retried", "retried", exchange="amq.topic")
    consumer = world.amqp.consume("jobs")
    consumer.next().reject(requeue=False)
    consumer.close()
    backlog = [str(number) for number in range(MESSAGES)]
    world.amqp.publish_many("mail.old", backlog, exchange="amq.topic")
    before = topology(world)
    said = warren(world, "replace", "jobs", "--dry-run").stdout
    assert "'jobs' is classic, and becomes quorum" in said and ", 3 bindings and " in said
    assert topology(world) == before

    with publishing(world, ("amq.topic", "mail.new"), ("amq.direct", "urgent"), ("amq.fanout", "any")) as confirmed:
        for step in KILLS:
            with started(world, "replace", "jobs", "--yes") as process:
                until(process, f"[{step}/7]")
                if LONG:
                    print(step, re.search("VmHWM.*", Path(f"/proc/{process.pid}/status").read_text())[0])
            if step == 3:
                assert "Replacing" in [each["reason"] for each in warren_json(world, "status")["problems"]]
            eventually(lambda: not any(queue["exclusive"] for queue in world.api.get("queues", world.vhost)))
        assert "Replaced 'jobs'" in warren(world, "replace", "jobs", "--yes").stdout

    assert world.queue("jobs")["type"] == "quorum"
    wait_topology(world, before)
    arrived = [(message.text, message.method.routing_key) for message in take_all(world, "jobs")]
    print(f"{len(set(arrived)):,} messages arrived, with {len(arrived) - len(set(arrived)):,} copies")
    assert confirmed and set(arrived) == confirmed | {("retried", "mail.retried")} | {
        (body, "mail.old") for body in backlog
    }
    assert len(arrived) - len(set(arrived)) <= 2000
    world.wait_ready("Queue", "jobs")
    world.wait_ready("Binding", "extra")
    wait_replicas(world, "mailer", 1)
    for kind, name in (("Queue", "jobs"), ("Binding", "extra"), ("Worker", "mailer")):
        assert not world.get(kind, name)["metadata"].get("annotations")
    assert "nothing to replace" in warren(world, "replace", "jobs").stdout


def test_a_queue_whose_consumer_holds_a_message_is_not_deleted_and_all_is_undone(world):
    mismatch(world)
    world.amqp.publish_many("mail.old", "abc", exchange="amq.topic")
    consumer, before = world.amqp.consume("jobs"), topology(world)
    consumer.next()
    refusal = warren(world, "replace", "jobs", "--yes", "--timeout", TIMEOUT, exits=1).stderr
    assert "consumers hold messages" in refusal and "was not replaced" in refusal
    consumer.close()
    eventually(lambda: world.amqp.ready("jobs") == 3)
    assert world.queue("jobs")["type"] == "classic"
    wait_topology(world, before)
    world.wait_reason("Queue", "jobs", "Mismatch")


def test_messages_that_expire_while_they_are_parked_go_where_they_would_have_gone(world):
    delay = {
        "deadLetter": {"exchange": "", "routingKey": "due"},
        "bindings": [{"exchange": "amq.direct", "routingKeys": ["delay"]}],
    }
    mismatch(world, resource("Queue", "due"), resource("Queue", "delay", type="classic", **delay))
    world.apply(resource("Queue", "delay", **delay))
    with (
        started(world, "replace", "delay", "--yes") as first,
        started(world, "replace", "jobs", "--yes") as second,
    ):
        for process, exchange, key in ((first, "amq.direct", "delay"), (second, "amq.topic", "mail.late")):
            until(process, "[3/7]")
            world.amqp.publish_many(key, "abc", exchange=exchange, expiration="100")
        assert (first.wait(120), second.wait(120)) == (0, 0)
    eventually(lambda: world.amqp.ready("due") == world.amqp.ready("jobs.dlq") == 3)
    assert texts(take_all(world, "due")) == list("abc")
    warren(world, "dlq", "replay", "jobs", "--keep-key", "--yes")
    assert [(each.text, each.method.routing_key) for each in take_all(world, "jobs")] == [
        (body, "mail.late") for body in "abc"
    ]


def test_a_worker_finishes_its_jobs_and_traffic_stays_parked_until_the_policy_is_in_effect(world):
    dropped = {"exchange": "amq.direct", "routingKeys": ["dropped"]}
    world.settle(resource("Queue", "jobs", type="classic", bindings=[*BOUND, dropped]), resource("Queue", "other"))
    mailer = worker("mailer", "jobs", "other", minReplicas=1, maxReplicas=1)
    world.apply(resource("Queue", "jobs", bindings=BOUND), mailer)
    wait_replicas(world, "mailer", 1)
    world.amqp.publish_many("mail.old", "ab", exchange="amq.topic")
    world.amqp.publish("other")
    job, other_job = world.amqp.consume("jobs").next(), world.amqp.consume("other").next()
    with started(world, "replace", "jobs", "--yes") as process:
        until(process, "[3/7]")
        eventually(lambda: world.amqp.ready(parking_name("jobs")) == 1)
        assert world.replicas("mailer") == 1
        job.ack()
        until(process, "1 job from 'other'")
        assert world.replicas("mailer") == 1
        other_job.ack()
        wait_replicas(world, "mailer", 0)
        eventually(lambda: not world.status("Worker", "mailer").get("desiredReplicas"))  # The command waits for this.
        world.operator.stop()
        until(process, "[5/7]")
        eventually(lambda: "warren.dev/paused" not in world.get("Queue", "jobs")["metadata"]["annotations"])
        world.amqp.publish("mail.new", "c", exchange="amq.topic")
        assert (world.amqp.ready("jobs"), world.amqp.ready(parking_name("jobs"))) == (0, 2)
        consumer = world.amqp.consume("jobs")
        world.operator.start()
        for _ in "bc":
            consumer.next().reject(requeue=False)
        assert process.wait(120) == 0
    eventually(lambda: world.amqp.ready("jobs.dlq") >= 2)
    assert sorted(texts(take_all(world, "jobs.dlq"))) == list("bc")
    wait_replicas(world, "mailer", 1)
    eventually(lambda: ("amq.direct", "jobs", "dropped") not in topology(world)[1])
    assert "Repaired" not in [event["reason"] for event in world.events("jobs")]


def test_parked_messages_are_reported_and_not_copied_after_the_queue_is_deleted_and_applied_again(world):
    mismatch(world)
    world.amqp.publish_many("mail.old", ["held", *"abc"], exchange="amq.topic")
    channel = world.amqp.channel()
    held = channel.basic_get("jobs", timeout=60)[0]  # It keeps the command at this step until the kill.
    with started(world, "replace", "jobs", "--yes") as process:
        until(process, "[3/7]")
        eventually(lambda: world.amqp.ready(parking_name("jobs")) == 3)
    channel.basic_ack(held.delivery_tag)
    world.delete("Queue", "jobs")
    world.wait_gone("Queue", "jobs")
    world.settle(resource("Queue", "jobs", type="classic", bindings=BOUND))
    eventually(lambda: risk(world) == "MessagesParked")
    world.amqp.publish("mail.new", "d", exchange="amq.topic")
    assert world.amqp.ready(parking_name("jobs")) == 3
    warren(world, "replace", "jobs", "--yes")
    assert set(texts(take_all(world, "jobs"))) == set("abcd")
    eventually(lambda: risk(world) is None)


def test_it_does_not_begin_under_an_alarm_and_a_later_one_leaves_the_workers_running(make_world, rabbitmq):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world, backlog = make_world(broker={"managementUrl": proxy.url}), [str(number) for number in range(2000)]
        mismatch(world, resource("Queue", "other", type="classic"))
        world.apply(resource("Queue", "other"), worker("mailer", "jobs", minReplicas=1, maxReplicas=1))
        wait_replicas(world, "mailer", 1)
        world.amqp.publish_many("mail.old", backlog, exchange="amq.topic")
        with disk_alarm(rabbitmq) as raise_alarm:
            # Only the transfer reads the bindings of its target, just before it publishes.
            parking = r"/warren\.replace\.jobs\.\w+/bindings"
            proxy.before(lambda _: raise_alarm(), path=parking, times=1)
            said = warren(world, "replace", "jobs", "--yes", "--timeout", TIMEOUT, exits=1).stderr
            assert f"It has lasted for over {TIMEOUT} s" in said and "[4/7]" not in said
            assert world.replicas("mailer") == 1 and ("amq.topic", "jobs", "mail.#") in topology(world)[1]
            said = warren(world, "replace", "other", "--yes", exits=1).stderr
            assert "alarm: disk" in said and "[1/7]" not in said
        warren(world, "replace", "jobs", "--yes")
        assert set(texts(take_all(world, "jobs"))) == set(backlog)


def test_a_publisher_by_name_is_warned_of_and_loses_nothing(world):
    mismatch(world)
    with publishing(world, ("", "jobs")) as confirmed:
        eventually(lambda: "by name" in warren(world, "replace", "jobs", "--dry-run").stderr, interval=2)
        assert "by the queue's name" in warren(world, "replace", "jobs", "--yes", exits=1).stderr
    assert {(message.text, message.method.routing_key) for message in take_all(world, "jobs")} == confirmed


def test_right_after_the_edit_it_waits_for_the_operator(world):
    world.settle(resource("Queue", "jobs", type="classic"))
    world.operator.stop()
    world.apply(resource("Queue", "jobs"))
    assert "is not seen by the operator" in warren(world, "replace", "jobs", "--timeout", 1, exits=1).stderr
    with started(world, "replace", "jobs", "--dry-run") as process:
        world.operator.start()
        assert "becomes quorum" in process.stdout.read()


def test_a_queue_that_the_list_leaves_out_is_not_taken_for_replaced(make_world, rabbitmq):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        mismatch(world)
        with proxy.rewrite(lambda rows: [row for row in rows if row["name"] != "jobs"], path=r"/queues/[^/]*\?"):
            assert "does not say what type" in warren(world, "replace", "jobs", "--yes", exits=1).stderr


def test_messages_stay_parked_until_the_new_queue_is_known_to_have_a_log_of_its_own(make_world, rabbitmq):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        mismatch(world)
        world.amqp.publish_many("mail.old", "abc", exchange="amq.topic")
        before, status = topology(world), {"path": "/jobs/status"}
        with proxy.rewrite(lambda rows: [*rows, {"Raft State": "nodedown", "Term": ""}], **status):
            said = warren(world, "replace", "jobs", "--yes", "--timeout", TIMEOUT, exits=1).stderr
            assert "Not all members of 'jobs' answer" in said and "unfinished" in said
        world.amqp.publish("mail.new", "d", exchange="amq.topic")
        assert world.amqp.ready("jobs") == 0

        old_log = proxy.rewrite(lambda rows: [{**row, "Term": 13} for row in rows], **status)
        proxy.before(lambda _: old_log.lift(), method="DELETE", path="/queues/[^/]*/jobs$", times=1)
        assert "made once more" in warren(world, "replace", "jobs", "--yes").stderr
        assert sorted(message.text for message in take_all(world, "jobs")) == list("abcd")
        wait_topology(world, before)


@pytest.mark.skipif(not LONG, reason="It starts three nodes; `make replace-kills` runs it.")
def test_a_member_that_misses_the_deletion_costs_no_message(make_world):
    with contextlib.ExitStack() as stack:
        cluster = Cluster(stack)
        proxy = stack.enter_context(HttpProxy(cluster.nodes[0].management_url))
        world = make_world(cluster.nodes[0])  # The operator asks the members too, which must not heal the links.
        stack.callback(world.close)
        world.settle(resource("Queue", "jobs", bindings=BOUND))
        world.apply(resource("Queue", "jobs", bindings=BOUND, arguments={"x-quorum-initial-group-size": 4}))
        world.wait_reason("Queue", "jobs", "Mismatch")
        links = cluster.links_of(cluster.nodes[2])

        def cut_off_until_the_declare_is_done(_):
            for link in links:
                link.refuse()
            proxy.before(lambda _: [link.heal() for link in links], path="/jobs/status|switch/q/jobs", times=1)

        proxy.before(cut_off_until_the_declare_is_done, method="DELETE", path="/queues/[^/]*/jobs$", times=1)
        with publishing(world, ("amq.topic", "mail.new")) as confirmed:
            eventually(lambda: len(confirmed) > 300)
            said = warren(world, "replace", "jobs", "--yes", "--management-url", proxy.url).stderr
        arrived = {(message.text, message.method.routing_key) for message in take_all(world, "jobs")}
        assert len(confirmed - arrived) == 0
        assert "made once more" in said


def test_what_would_lose_messages_is_refused_before_anything_is_touched(world):
    mismatch(world, maxLength=2)
    world.amqp.publish_many("mail.old", "abc", exchange="amq.topic")
    before = topology(world)
    assert "Raise maxLength" in warren(world, "replace", "jobs", "--yes", exits=1).stderr
    world.apply(resource("Queue", "jobs", bindings=BOUND, maxBytes=2))
    assert "bytes, and the new queue would take 2." in warren(world, "replace", "jobs", "--yes", exits=1).stderr
    world.apply(resource("Queue", "jobs", bindings=BOUND))
    world.wait_reason("Queue", "jobs", "Mismatch")
    world.api.put("policies", world.vhost, "ttl", pattern="^warren", definition={"message-ttl": 1000})
    assert "message-ttl 1000 (policy 'ttl')" in warren(world, "replace", "jobs", "--yes", exits=1).stderr
    assert topology(world) == before and world.amqp.ready("jobs") == 3


@on_versions("4.2")
def test_a_queue_that_could_lose_a_message_on_its_last_attempt_is_refused_with_the_remedy(world):
    world.settle(resource("Queue", "jobs", deliveryLimit=1, deadLetter={"enabled": False}))
    world.amqp.publish_many("jobs", ["tried", "fresh"])
    channel = world.amqp.channel()
    channel.basic_reject(channel.basic_get("jobs", timeout=60)[0].delivery_tag)
    eventually(lambda: world.amqp.ready("jobs") == 2)
    world.apply(resource("Queue", "jobs", type="classic"))
    world.wait_reason("Queue", "jobs", "Mismatch")
    refusal = warren(world, "replace", "jobs", "--yes", exits=1).stderr
    assert "present type" in refusal and "--force" not in refusal


def test_a_parking_queue_that_has_seen_an_election_is_made_again(make_world, rabbitmq):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        mismatch(world)
        world.amqp.publish_many("mail.old", "abc", exchange="amq.topic")
        parked = parking_name("jobs")
        elected = proxy.rewrite(lambda rows: [{**row, "Term": 2} for row in rows], path=f"/{parked}/status")
        proxy.before(lambda _: elected.lift(), method="DELETE", path=f"/{parked}$", times=1)
        assert "Replaced 'jobs'" in warren(world, "replace", "jobs", "--yes").stdout
        path = f"/api/queues/{world.vhost}/{parked}"
        assert [each.method for each in proxy.writes if each.path == path] == ["PUT", "DELETE"] * 2
        assert sorted(message.text for message in take_all(world, "jobs")) == list("abc")


def test_queues_that_a_killed_run_left_half_made_are_made_again(make_world, rabbitmq):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        mismatch(world)
        world.amqp.publish_many("mail.old", "abc", exchange="amq.topic")
        for name in (parking_name("jobs"), "jobs"):
            # The run ends at this declare, since `half_declare` can take longer than a request may wait.
            with proxy.reply(503, method="PUT", path=f"/queues/.*/{name}$"):
                assert "unfinished" in warren(world, "replace", "jobs", "--yes", exits=1).stderr
            declare = next(each for each in reversed(proxy.writes) if each.status == 503)
            half_declare(world, name, declare.json["arguments"])
        assert "Replaced 'jobs'" in warren(world, "replace", "jobs", "--yes").stdout
        assert sorted(message.text for message in take_all(world, "jobs")) == list("abc")
