"""`dlq show`, `dlq export`, `--id`, `publish` and routing keys, judged by what consumers get."""

import contextlib
import json
import signal
import struct

from tests.support import TcpProxy, eventually, on_versions, resource
from tests.support.terminal import bury, started, take_all, texts, wait_totals, warren, warren_json
from warren.messages.message import Message, RawProperties, raw_properties

BOUND = [{"exchange": "amq.topic", "routingKeys": ["mail.#"]}]


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def temporary_objects(world):
    names = [each["name"] for kind in ("exchanges", "queues") for each in world.api.get(kind, world.vhost)]
    return [name for name in names if name.startswith("warren.send.")]


def reject_all(world, count, dead=None):
    consumer = world.amqp.consume("jobs")
    for _ in range(count):
        consumer.next().reject(requeue=False)
    eventually(lambda: world.amqp.ready("jobs.dlq") == (dead or count))
    consumer.close()


def sized(data):
    return struct.pack(">I", len(data)) + data


@on_versions("3.13", "4.3")
def test_an_unedited_export_comes_back_with_the_same_bytes_and_key_to_its_own_queue_alone(world):
    world.settle(resource("Queue", "jobs", bindings=BOUND), resource("Queue", "audit", bindings=BOUND))
    values = {
        b"a": b"s\x00\x07",
        b"b": b"f" + struct.pack(">f", 0.1),
        b"c": b"S" + sized(b"\xff"),
        b"d": b"l" + struct.pack(">q", 5),
        b"e": b"x" + sized(b"\0\1"),
        b"f": b"T" + struct.pack(">Q", 1_700_000_000),
        b"g": b"A" + sized(b"b\1" + b"F" + sized(b"\1kB\xfe")),
    }
    table = sized(b"".join(b"\1" + key + value for key, value in values.items()))
    raw = b"\xbc\xc0" + b"\3a/b" + table + b"\2" + b"\3" + b"\2\xfe\xff" + b"\2m1" + struct.pack(">Q", 9)
    channel = world.amqp.channel()
    for body in (b"\xff\x00", "přijato".encode()):
        channel.basic_publish("amq.topic", "mail.eu", body, RawProperties(raw))
    consumer = world.amqp.consume("jobs", prefetch=2)
    with raw_properties():
        # RabbitMQ itself widens some types when it dead-letters, so the dead letter is what must come back.
        for _ in range(2):
            consumer.next().reject(requeue=False)
        eventually(lambda: world.amqp.ready("jobs.dlq") == 2)
        consumer.close()
        exported = warren(world, "dlq", "export", "jobs").stdout
        assert "Published 2 messages" in warren(world, "publish", "jobs", "-", input=exported).stdout
        dead, again = (sorted(world.amqp.drain(name), key=lambda m: m.body) for name in ("jobs.dlq", "jobs"))

    def content(delivery):
        message = Message.parse("", "", delivery.properties.raw, delivery.body)
        headers = {key: entry for key, entry in message.headers.entries.items() if not key.startswith("x-")}
        return delivery.method.routing_key, message.body, {**message.fields, "headers": headers}

    assert len(dead) == 2 and list(map(content, again)) == list(map(content, dead))
    assert set(content(again[0])[2]["headers"]) == set("abcdefg")
    assert not [key for key in Message.parse("", "", again[0].properties.raw, b"").headers if "death" in key]
    assert world.amqp.ready("audit") == 2
    eventually(lambda: not temporary_objects(world))
    assert {(line["routingKey"], line["exchange"]) for line in map(json.loads, exported.splitlines())} == {
        ("mail.eu", "amq.topic")
    }


def test_one_dead_letter_is_found_mended_sent_back_and_dropped(world, tmp_path):
    world.settle(resource("Queue", "jobs", bindings=BOUND))
    world.amqp.publish("mail.eu", '{"to": ""}\n\x1b[2J', exchange="amq.topic", message_id="m1", headers={"n": 2**40})
    world.amqp.publish("mail.us", "without an id", exchange="amq.topic")
    world.amqp.publish("jobs", "third", message_id="m3")
    reject_all(world, 3)

    assert warren(world, "dlq", "list", "jobs", "--limit", 1).stdout.startswith("Showing 1 of the 3 messages in")
    shown = warren(world, "dlq", "show", "jobs", "--id", "m1").stdout
    for text in ("Routing key: mail.eu", "message_id: m1", f"n: {2**40} (int64)", "rejected", r"\x1b[2J"):
        assert text in shown
    assert "No dead letter" in warren(world, "dlq", "show", "jobs", "--id", "m9", exits=1).stderr

    (digest,) = (m["selector"] for m in warren_json(world, "dlq", "list", "jobs")["messages"] if m["id"] is None)
    line = json.loads(warren(world, "dlq", "export", "jobs", "--id", digest).stdout)
    file = tmp_path / "mended.jsonl"
    file.write_bytes(lines({**line, "body": "mended"}, {"body": "new"}).replace("\n", "\r\n").encode("utf-16"))
    warren(world, "publish", "jobs", file)
    assert warren_json(world, "dlq", "drop", "jobs", "--id", digest, "--yes")["messages"] == 1
    assert "routing key" not in warren(world, "dlq", "replay", "jobs", "--id", "m3", "--no-keep-key").stderr
    assert "now the queue's name" in warren(world, "dlq", "replay", "jobs", "--id", "m1", "--no-keep-key").stderr
    arrived = world.amqp.consume("jobs", prefetch=4)
    messages = [arrived.next() for _ in range(4)]
    assert [(m.text[:6], m.method.routing_key, m.properties.delivery_mode) for m in messages] == [
        ("mended", "mail.us", 2),
        ("new", "jobs", 2),
        ("third", "jobs", 2),
        ('{"to":', "jobs", 2),
    ]

    messages[-1].reject(requeue=False)  # Its key was replaced once, and the original still comes back.
    eventually(lambda: world.amqp.ready("jobs.dlq") == 1)
    assert not warren(world, "dlq", "replay", "jobs", "--keep-key").stderr
    assert arrived.next().method.routing_key == "mail.eu"


def test_a_move_that_keeps_keys_and_is_killed_loses_nothing_and_the_next_one_tidies_up(world):
    world.settle(resource("Queue", "old", bindings=BOUND), resource("Queue", "jobs"))
    world.amqp.publish_many("mail.eu", map(str, range(500)), exchange="amq.topic")
    with started(world, "move", "old", "jobs", "--rate", 5):
        eventually(lambda: world.amqp.ready("jobs"))
        in_use = temporary_objects(world)
        warren(world, "publish", "jobs", "-", input=lines({"body": "0", "routingKey": "mail.eu"}))
        eventually(lambda: temporary_objects(world) == in_use)
    eventually(lambda: len(temporary_objects(world)) == 1 and not world.amqp.consumers("old"))
    warren(world, "move", "old", "jobs")
    moved = take_all(world, "jobs")
    assert set(texts(moved)) == set(map(str, range(500))) and {m.method.routing_key for m in moved} == {"mail.eu"}
    eventually(lambda: not temporary_objects(world))


def test_publish_sends_nothing_from_a_bad_file_and_says_where_to_go_on_after_a_full_queue(world):
    world.settle(resource("Queue", "jobs", type="classic", maxLength=5))
    good = lines(*({"body": str(number)} for number in range(8)))
    refusal = warren(world, "publish", "jobs", "-", input=good + '{"bdy": "x"}\n', exits=1).stderr
    assert "<stdin>:9: unknown field 'bdy': did you mean 'body'?" in refusal and not world.amqp.ready("jobs")
    full = warren(world, "publish", "jobs", "-", input=good, exits=1).stderr
    assert "'jobs' is full" in full and "--from-line 6" in full
    first = texts(world.amqp.drain("jobs"))
    warren(world, "publish", "jobs", "-", "--from-line", 6, input=good)
    assert first + texts(world.amqp.drain("jobs")) == list("01234567")


@contextlib.contextmanager
def max_message_size(world, size):
    def set_to(value):
        world.rabbitmq.ctl(
            "eval",
            f"application:set_env(rabbit, max_message_size, {value}), persistent_term:put(max_message_size, {value}).",
        )

    set_to(size)
    try:
        yield
    finally:
        set_to(2**24)


def test_a_body_that_rabbitmq_refuses_stays_and_holds_up_nothing(world):
    world.settle(resource("Queue", "jobs"))
    bury(world, ["1", "x" * 60_000, "2", "y" * 9000, "z" * 70_000, "3"])
    with max_message_size(world, 50_000):
        done = warren(world, "dlq", "replay", "jobs", exits=1)
        assert "2 messages whose body is larger" in done.stderr
        assert [text[0] for text in texts(world.amqp.drain("jobs"))] == list("12y3")
        given = lines({"body": "4"}, {"body": "x" * 60_000, "routingKey": "k"}, {"body": "5", "routingKey": "k"})
        assert "Skipped line 2" in warren(world, "publish", "jobs", "-", input=given, exits=1).stderr
    assert texts(world.amqp.drain("jobs")) == list("45")
    assert sorted(text[0] for text in texts(world.amqp.drain("jobs.dlq"))) == list("xz")


def test_a_move_into_a_queue_that_would_discard_the_messages_asks_first(world):
    fleeting = resource("Queue", "fleeting", messageTTL="1s", deadLetter={"enabled": False})
    world.settle(resource("Queue", "jobs"), fleeting)
    world.amqp.publish_many("jobs", "abc")
    question = warren(world, "move", "jobs", "fleeting", input="n\n", exits=1).stderr
    assert "discards a message that has waited 1s" in question and "Go on?" in question
    assert world.amqp.ready("jobs") == 3


def test_an_export_that_is_cut_short_leaves_every_message_and_charges_no_attempt(world):
    world.settle(resource("Queue", "jobs"))
    bury(world, ["x" * 1000] * 2000)
    with started(world, "dlq", "export", "jobs") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(60) == 1 and not process.stderr.read()
    with open("/dev/full", "w") as full, started(world, "dlq", "export", "jobs", stdout=full) as process:  # noqa: PTH123
        assert process.wait(60) == 1 and "No space left" in process.stderr.read().splitlines()[0]
    left = take_all(world, "jobs.dlq")
    assert len(left) == 2000 and not any(message.headers.get("x-delivery-count") for message in left)


def test_ctrl_c_during_a_publish_names_the_line_that_completes_it(world, tmp_path):
    world.settle(resource("Queue", "jobs", type="classic"))
    file = tmp_path / "many.jsonl"
    file.write_text(lines(*({"body": str(number)} for number in range(30_000))))
    with (
        TcpProxy(world.rabbitmq.amqp_url) as proxy,  # If this process stalls, the command cannot finish meanwhile.
        started(world, "publish", "jobs", file, "-o", "json", "--amqp-url", proxy.url) as process,
    ):
        eventually(lambda: world.amqp.ready("jobs"), interval=0.01)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130 and not result["complete"]
    assert world.amqp.ready("jobs") == result["messages"] == result["nextLine"] - 1


@on_versions("3.13", "4.3")
def test_a_replayed_dead_letter_starts_its_retries_afresh_and_status_shows_those_that_wait(world):
    retried = resource("Queue", "jobs", bindings=BOUND, retry={"delays": ["100ms", "200ms"]})
    world.settle(retried, resource("Queue", "slow", retry={"delays": ["1h"]}))
    world.amqp.publish("slow", "later")
    world.amqp.consume("slow").next().reject(requeue=False)
    world.amqp.publish("mail.eu", "job", exchange="amq.topic")
    reject_all(world, 3, dead=1)
    (listed,) = warren_json(world, "dlq", "list", "jobs")["messages"]
    assert (listed["attempts"], listed["routingKey"]) == (3, "mail.eu")
    warren(world, "dlq", "replay", "jobs")
    reject_all(world, 3, dead=1)
    again = json.loads(warren(world, "dlq", "export", "jobs").stdout)
    assert (again["exchange"], again["routingKey"]) == ("amq.topic", "mail.eu")
    wait_totals(world, {"slow": 0, "warren.wait.slow.1.1h": 1})
    eventually(lambda: "Retries:      1 waiting" in warren(world, "status", "slow").stdout, interval=2)
