"""`warren dlq` and `warren move`, judged by where the messages end up."""

import contextlib
import json
import os
import signal
import struct
import threading
from collections import Counter

import pika
import pytest

from tests.support import NEWEST, TcpProxy, eventually, on_versions, resource
from tests.support.alarms import disk_alarm
from tests.support.terminal import bury, death, in_terminal, started, take_all, texts, warren, warren_json
from warren.messages.message import Message, RawProperties, raw_properties
from warren.messages.source import WINDOW

# `make replay-kills` raises it to 100,000.
MESSAGES = int(os.environ.get("WARREN_REPLAY_MESSAGES", "12000"))


def numbers(count, start=0):
    return [str(number) for number in range(start, start + count)]


def holds(world, **counts):
    __tracebackhide__ = True
    wanted = {name.replace("_", "."): count for name, count in counts.items()}

    def check():
        assert {name: world.amqp.ready(name) for name in wanted} == wanted
        return True

    eventually(check)


@on_versions()
def test_real_dead_letters_are_listed_and_replayed_to_their_own_queue_alone(world):
    bound = [{"exchange": "amq.topic", "routingKeys": ["mail.#"]}]
    world.settle(resource("Queue", "jobs", deliveryLimit=2, bindings=bound), resource("Queue", "audit", bindings=bound))
    author, password = world.new_user()
    properties = {"message_id": "m1", "content_type": "text/plain", "correlation_id": "c", "user_id": author}
    world.connect(username=author, password=password).publish(
        "mail.eu", "hi \x1b[2J", exchange="amq.topic", headers={"tenant": "acme", "CC": ["audit"]}, **properties
    )
    consumer = world.amqp.consume("jobs")
    for _ in range(3):
        consumer.next().reject()
    consumer.close()
    world.amqp.publish("jobs", b"\xff\x00", message_id="m2", expiration="0")
    holds(world, jobs_dlq=2, audit=1)

    shown = warren(world, "dlq", "list", "jobs").stdout
    assert "2 dead letters" in shown and "1 delivery_limit" in shown and "1 expired" in shown
    assert r"hi \x1b[2J" in shown and "\x1b" not in shown and "not text" in shown
    first, second = sorted(warren_json(world, "dlq", "list", "jobs")["messages"], key=lambda letter: letter["id"])
    assert (first["reason"], first["attempts"], first["routingKey"]) == ("delivery_limit", 3, "mail.eu")
    assert first["died"] and second["reason"] == "expired"

    done = warren(world, "dlq", "replay", "jobs", "--reason", "delivery_limit")
    assert "Replayed 1 message" in done.stdout and "user_id" in done.stderr
    holds(world, jobs=1, jobs_dlq=1, audit=1)
    consumer = world.amqp.consume("jobs")
    again = consumer.next()
    assert (again.text, again.properties.message_id, again.properties.correlation_id) == ("hi \x1b[2J", "m1", "c")
    assert not again.headers.get("x-delivery-count") and not {"x-death", "x-acquired-count", "CC"} & set(again.headers)
    kept = {"tenant": "acme", "x-warren-user-id": author, "x-warren-cc": ["audit"], "x-warren-routing-key": "mail.eu"}
    assert {key: again.headers[key] for key in kept} == kept
    again.reject(requeue=False)
    holds(world, jobs=0, jobs_dlq=2, audit=1)


def test_a_replay_that_is_killed_three_times_loses_nothing_and_copies_nothing_unselected(world):
    world.settle(resource("Queue", "jobs"))
    others = []
    for start in range(0, MESSAGES, MESSAGES // 10):
        others += [f"other {start + n}" for n in range(50)]
        bury(world, others[-50:], reason="expired")
        bury(world, numbers(MESSAGES // 10, start))
    replay = ("dlq", "replay", "jobs", "--reason", "rejected")
    for kill in (1, 2, 3):
        goal = world.amqp.ready("jobs") + MESSAGES // 8
        # The rate leaves this test time to kill it on a busy machine.
        with started(world, *replay, "--rate", MESSAGES // 20) as process:
            eventually(
                lambda goal=goal, process=process: world.amqp.ready("jobs") >= goal or process.poll() is not None,
                200,
                interval=0.1,
            )
            assert process.poll() is None, f"It ended before kill {kill}: {process.communicate()}"
        eventually(lambda: world.amqp.ready("jobs") + world.amqp.ready("jobs.dlq") >= MESSAGES + len(others))
        eventually(lambda: world.amqp.consumers("jobs.dlq") == 0)
    warren(world, *replay)

    arrived = Counter(texts(take_all(world, "jobs")))
    print(f"{len(arrived):,} of {MESSAGES:,} arrived, with {arrived.total() - len(arrived):,} copies")
    assert set(arrived) == set(numbers(MESSAGES))
    assert arrived.total() - MESSAGES <= 3 * 2 * WINDOW
    assert sorted(texts(take_all(world, "jobs.dlq"))) == sorted(others)


def test_selection_reaches_past_the_prefetch(world):
    """`make replay-kills` takes it past 65,535, which is the largest prefetch."""
    world.settle(resource("Queue", "jobs"))
    bury(world, [b""] * MESSAGES, tenant="other")
    bury(world, ["wanted"], tenant="acme")
    assert warren_json(world, "dlq", "replay", "jobs", "--header", "tenant=acme")["messages"] == 1
    assert texts(world.amqp.drain("jobs")) == ["wanted"]
    holds(world, jobs_dlq=MESSAGES)


def test_a_replay_of_the_first_dead_letter_does_not_read_all_the_others(world):
    world.settle(resource("Queue", "jobs"))
    world.amqp.publish_many("jobs", numbers(50), expiration="0")
    holds(world, jobs_dlq=50)
    warren(world, "dlq", "replay", "jobs", "--limit", "1")
    holds(world, jobs=1, jobs_dlq=49)
    assert not any(message.method.redelivered for message in world.amqp.drain("jobs.dlq"))


def test_a_replay_ends_when_its_messages_fail_again_at_once(world):
    world.settle(resource("Queue", "jobs"))
    bury(world, numbers(300))
    seen, lock, channel = [], threading.Lock(), world.connect().channel()

    def fail(channel, method, _, body):
        with lock:
            seen.append(body.decode())
        channel.basic_reject(method.delivery_tag, requeue=False)

    channel.basic_consume("jobs", fail)
    assert warren_json(world, "dlq", "replay", "jobs", "--rate", 500)["messages"] == 300
    holds(world, jobs=0, jobs_dlq=300)
    assert seen == numbers(300)
    assert {letter["replays"] for letter in warren_json(world, "dlq", "list", "jobs")["messages"]} == {1}


def test_a_shared_dead_letter_queue_gives_each_queue_its_own(world):
    world.settle(*(resource("Queue", name, deadLetter={"queue": "failed"}) for name in ("jobs", "mail")))
    for name in ("mail", "jobs", "mail"):
        world.amqp.publish(name, name, expiration="0")
    world.amqp.publish("failed", "of nobody")
    holds(world, failed=4)
    assert "3 messages that did not die in 'jobs'" in warren(world, "dlq", "replay", "jobs").stderr
    warren(world, "dlq", "drop", "mail", "--yes", "--limit", 1)
    assert texts(world.amqp.drain("jobs")) == ["jobs"]
    assert sorted(texts(world.amqp.drain("failed"))) == ["mail", "of nobody"]


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param({}, id="it refuses"),
        pytest.param({"overflow": "drop-head", "deadLetter": {"enabled": True}}, id="it would drop its oldest"),
        pytest.param({"type": "classic", "overflow": "reject-publish-dlx"}, id="it would dead-letter a copy"),
    ],
)
def test_a_full_target_stops_the_replay_and_the_rest_stay(world, spec):
    world.settle(resource("Queue", "jobs", maxLength=10, **spec))
    world.amqp.publish("jobs", "0")
    bury(world, numbers(2999, 1))
    assert "'jobs' is full" in warren(world, "dlq", "replay", "jobs", exits=1).stderr
    arrived, left = texts(take_all(world, "jobs")), texts(take_all(world, "jobs.dlq"))
    assert arrived[:10] == numbers(10) and left
    assert sorted(arrived + left) == sorted(numbers(3000))


def test_a_target_that_is_deleted_midway_keeps_the_rest_in_the_source(world):
    world.settle(resource("Queue", "jobs"))
    world.amqp.declare("plain")
    world.amqp.publish_many("jobs", numbers(1500))
    with started(world, "move", "jobs", "plain", "--rate", 20) as process:
        eventually(lambda: world.amqp.ready("plain"))
        world.api.delete("queues", world.vhost, "plain")
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1 and "still in 'jobs'" in errors
    assert "deleted" in errors and "full" not in errors
    eventually(lambda: world.amqp.ready("jobs") > 750)


@on_versions("3.13", NEWEST)
def test_looking_never_destroys(world):
    last = resource("Queue", "last", deliveryLimit=1, deadLetter={"enabled": False})
    world.settle(last, resource("Queue", "jobs", deadLetter={"queue": "last"}))
    bury(world, numbers(3), into="last")
    for args in (["list"], ["replay", "--dry-run"], ["replay", "--yes", "--limit", 1]):
        refusal = warren(world, "dlq", *args, "jobs", exits=1).stderr
        assert "delivery limit of 1" in refusal and "deliveryLimit: -1" in refusal
    assert not any(message.method.redelivered for message in world.amqp.drain("last"))
    bury(world, numbers(3), into="last")
    assert "3 dead letters" in warren(world, "dlq", "list", "jobs", "--force").stdout


def test_drop_counts_and_asks_first(world):
    world.settle(resource("Queue", "jobs"))
    bury(world, numbers(3), reason="expired")
    bury(world, ["keep"])
    drop = ("dlq", "drop", "jobs", "--reason", "expired")
    assert "Would drop 3 messages" in warren(world, *drop, "--dry-run").stdout
    assert "--yes" in warren(world, *drop, exits=1).stderr
    assert "Drop 3 messages" in warren(world, *drop, input="n\n", exits=1).stderr
    holds(world, jobs_dlq=4)
    with started(world, *drop) as process:
        assert process.stderr.read(6) == "Drop 3"
        bury(world, ["came after the question"], reason="expired")
        assert "Dropped 3 messages" in process.communicate("y\n")[0]
    assert texts(world.amqp.drain("jobs.dlq")) == ["keep", "came after the question"]


def test_ctrl_c_copies_nothing_and_a_terminal_shows_progress(world):
    world.settle(resource("Queue", "jobs"))
    bury(world, numbers(3000))
    with in_terminal(world, "dlq", "replay", "jobs", "--rate", 50) as (process, shows):
        shows("/3000")
        eventually(lambda: world.amqp.ready("jobs"))
        process.send_signal(signal.SIGINT)
        shows("Replayed")
        assert process.wait(60) == 130
    assert sorted(texts(take_all(world, "jobs") + take_all(world, "jobs.dlq"))) == sorted(numbers(3000))


def test_a_broken_connection_loses_nothing(world):
    world.settle(resource("Queue", "jobs"))
    bury(world, numbers(3000))
    with (
        TcpProxy(world.rabbitmq.amqp_url) as proxy,
        started(world, "dlq", "replay", "jobs", "--rate", 50, "--amqp-url", proxy.url) as process,
    ):
        eventually(lambda: world.amqp.ready("jobs"))
        proxy.cut()
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1 and "broke off" in errors and "Traceback" not in errors
    eventually(lambda: world.amqp.ready("jobs") + world.amqp.ready("jobs.dlq") >= 3000)
    assert set(texts(take_all(world, "jobs") + take_all(world, "jobs.dlq"))) == set(numbers(3000))


def test_an_alarm_is_waited_out(world):
    world.settle(resource("Queue", "jobs"))
    bury(world, numbers(50))
    with contextlib.ExitStack() as running:
        with disk_alarm(world.rabbitmq) as raise_alarm:
            raise_alarm()
            process = running.enter_context(started(world, "dlq", "replay", "jobs"))
            assert "blocks publishers" in process.stderr.readline()
        assert process.wait(60) == 0
    assert texts(take_all(world, "jobs")) == numbers(50)
    holds(world, jobs_dlq=0)


def test_move_keeps_the_order_across_types_and_vhosts(world):
    elsewhere = world.new_vhost()
    world.settle(resource("Queue", "old", type="classic", name="a/b %2F"), resource("Queue", "new", vhost=elsewhere))
    world.amqp.publish_many("a/b %2F", numbers(2500))
    assert "Would move 2,500 messages" in warren(world, "move", "old", "new", "--dry-run").stdout
    assert warren_json(world, "move", "old", "new")["remaining"] == 0
    world.amqp = world.connect(elsewhere)
    assert texts(take_all(world, "new")) == numbers(2500)


def test_move_changes_no_byte_of_the_properties(world):
    world.settle(resource("Queue", "new", type="classic"))
    world.amqp.declare("unmanaged")
    nested = b"V"
    for _ in range(40):  # Deeper than pika decodes. It would discard such a message.
        nested = b"A" + struct.pack(">I", len(nested)) + nested
    values = {b"a": b"s\x00\x07", b"b": b"f" + struct.pack(">f", 0.1), b"c": b"S\0\0\0\1\xff", b"d": nested}
    table = b"".join(b"\1" + key + value for key, value in values.items())
    raw = b"\x30\x80" + struct.pack(">I", len(table)) + table + b"\2" + b"\2\xfe\xff"
    channel = world.amqp.channel()
    channel.basic_publish("", "unmanaged", b"x" * 300_000, RawProperties(raw))
    holds(world, unmanaged=1)
    warren(world, "move", "unmanaged", "new")
    with raw_properties():
        (moved,) = world.amqp.drain("new")
    assert moved.body == b"x" * 300_000
    assert Message.parse("", "", moved.properties.raw, b"").fields == Message.parse("", "", raw, b"").fields


def test_bodies_of_any_length_move_and_headers_that_outgrow_a_frame_hold_up_nothing(world):
    world.settle(resource("Queue", "jobs"))
    payload = pika.spec.FRAME_MAX_SIZE - 8
    bodies = [os.urandom(length) for length in (0, 1, payload, payload + 1, 2 * payload)]
    world.amqp.publish("jobs.dlq", "too much", headers={"trace": "x" * (payload - 40)})
    bury(world, bodies)
    done = warren(world, "dlq", "replay", "jobs", "-o", "json", exits=1)
    assert "1 message whose headers do not fit" in done.stderr and not json.loads(done.stdout)["complete"]
    assert [message.body for message in world.amqp.drain("jobs")] == bodies
    assert texts(world.amqp.drain("jobs.dlq")) == ["too much"]


def test_mistakes_are_named_and_touch_nothing(world):
    world.settle(resource("Queue", "jobs"), resource("Queue", "log", type="stream"))
    world.amqp.declare("fleeting", auto_delete=True)
    world.amqp.publish("fleeting", "1", headers=death("jobs"))
    for args, saying in [
        (["dlq", "list", "jobs.dlq"], "Did you mean 'jobs'?"),
        (["dlq", "replay", "log"], "has no dead-letter queue"),
        (["move", "jobs", "jobs"], "two different queues"),
        (["move", "jobs", "jbos"], "no queue 'jbos'"),
        (["move", "log", "jobs"], "is a stream"),
        (["dlq", "list", "jobs", "--from", "fleeting", "--force"], "auto-delete"),
    ]:
        assert saying in warren(world, *args, exits=1).stderr
    holds(world, fleeting=1)
