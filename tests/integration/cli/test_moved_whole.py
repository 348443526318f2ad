"""Moved messages stay whole, whichever protocol published them, and none that waits for a retry is left behind."""

import decimal
import json

import pytest
from proton import Delivery, Message

from tests.support import amqp10, eventually, on_versions, resource
from tests.support.amqp10 import content, rich
from tests.support.terminal import bury, take_all, texts, warren, warren_json

BOUND = [{"exchange": "amq.topic", "routingKeys": ["mail.#"]}]
NESTED = {"timelimit": [None, 3], "origin": {"host": "a"}}
"""Headers that AMQP 1.0 has no room for."""


def ready(world, queue, count):
    eventually(lambda: world.amqp.ready(queue) == count)


def test_a_dead_letter_of_amqp_1_0_comes_back_whole_from_a_replay_and_from_an_export(world):
    world.settle(resource("Queue", "jobs", bindings=BOUND))
    sent = [rich(1), rich(2, {"a": ["value"]}), rich(3, b"x" * 400_000)]
    amqp10.publish(world, sent, exchange="amq.topic", key="mail.e/u")
    amqp10.take(world, "jobs", 3, Delivery.REJECTED)
    ready(world, "jobs.dlq", 3)
    assert "subject: subject 1" in warren(world, "dlq", "show", "jobs", "--id", 1, "--header", "tenant=acme").stdout

    exported = warren(world, "dlq", "export", "jobs").stdout
    first = json.loads(exported.splitlines()[0])
    mended = first | {"body": "mended", "headers": first["headers"] | {"tenant": "other"}}
    warren(world, "publish", "jobs", "-", input=exported + json.dumps(mended))
    assert warren_json(world, "dlq", "replay", "jobs")["messages"] == 3

    expected = rich(1, b"mended")
    expected.properties["tenant"] = "other"
    arrived = amqp10.take(world, "jobs", 7)
    for message in (expected, arrived[3]):
        message.properties = dict(sorted(message.properties.items()))
    assert list(map(content, arrived)) == list(map(content, [*sent, expected, *sent]))
    assert {message.annotations["x-routing-key"] for message in arrived} == {"mail.e/u"}
    assert not any("x-opt-deaths" in message.annotations for message in arrived)
    assert world.amqp.ready("jobs.dlq") == 0


@on_versions("4.2")
def test_a_queue_of_both_protocols_moves_whole_and_in_order(world):
    """Before 4.3, a quorum queue with no limit puts a requeued message at its back."""
    sources = {"limited": {}, "unlimited": {"deliveryLimit": -1}, "classic": {"type": "classic"}}
    world.settle(resource("Queue", "new"), *(resource("Queue", name, **spec) for name, spec in sources.items()))
    for source in sources:
        for number in range(0, 30, 10):
            world.amqp.publish_many(source, map(str, range(number, number + 8)), headers=NESTED, priority=4)
            amqp10.publish(world, [rich(number + 8), rich(number + 9)], queue=source)
        if source == "limited":  # What was returned earlier is ahead of what the command hands back.
            amqp10.give_back(world, source, 20)
            ready(world, source, 30)
        assert warren_json(world, "move", source, "new")["messages"] == 30
        for number in range(0, 30, 10):
            channel = world.amqp.channel()
            got = [channel.basic_get("new", auto_ack=True, timeout=60) for _ in range(8)]
            assert [int(body) for _, _, body in got] == list(range(number, number + 8))
            assert all(NESTED.items() <= properties.headers.items() for _, properties, _ in got)
            assert list(map(content, amqp10.take(world, "new", 2))) == [content(rich(number + n)) for n in (8, 9)]


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param({"arguments": {"x-single-active-consumer": True}}, id="a single active consumer"),
        pytest.param({"retry": {"minDelay": "1s"}}, id="delayed redeliveries"),
    ],
)
@on_versions("4.3")
def test_a_queue_that_gives_no_message_back_at_once_moves_whole(world, spec):
    world.settle(resource("Queue", "old", **spec), resource("Queue", "new", type="classic"))
    unselected = Message(subject="stays", body=b"stays", inferred=True)
    amqp10.publish(world, [rich(1), unselected], queue="old")
    world.amqp.publish_many("old", map(str, range(20)), headers=NESTED | {"tenant": "acme"})
    assert warren_json(world, "move", "old", "new", "--header", "tenant=acme", "--yes")["messages"] == 21
    assert content(amqp10.take(world, "new", 1)[0]) == content(rich(1))
    rest = world.amqp.drain("new")
    assert texts(rest) == list(map(str, range(20))) and all("origin" in message.headers for message in rest)
    ready(world, "old", 1)


@on_versions("4.3")
def test_a_message_of_amqp_1_0_that_waits_its_turn_past_the_consumer_timeout_is_not_copied(world):
    world.settle(resource("Queue", "old", consumerTimeout="1s"), resource("Queue", "new"))
    world.amqp.publish_many("old", "abcd")
    amqp10.publish(world, [rich(1)], queue="old")
    assert warren_json(world, "move", "old", "new", "--rate", 1)["messages"] == 5
    ready(world, "new", 5)
    assert world.amqp.ready("old") == 0


def test_messages_that_trouble_a_conversion_move_whole(world):
    world.settle(resource("Queue", "old"), resource("Queue", "new"))
    world.amqp.publish("old", "before", headers=NESTED)
    world.amqp.publish("old", "decimal", headers={"price": decimal.Decimal("1.5")})
    amqp10.publish(world, [Message(properties={"raw": b"abc"}, body=b"bytes", inferred=True)], queue="old")
    assert warren_json(world, "move", "old", "new")["messages"] == 3
    channel = world.amqp.channel()
    headers = {body: sent.headers for _, sent, body in (channel.basic_get("new", auto_ack=True) for _ in range(2))}
    assert headers[b"decimal"]["price"] == decimal.Decimal("1.5") and headers[b"before"]["origin"] == {"host": "a"}
    assert isinstance(amqp10.take(world, "new", 1)[0].properties["raw"], bytes | memoryview)


def test_many_routing_keys_and_a_full_target_lose_no_message_of_amqp_1_0(world):
    world.settle(resource("Queue", "old", bindings=BOUND), resource("Queue", "new", type="classic", maxLength=110))
    with amqp10.connected(world) as connection:
        for number in range(120):
            connection.create_sender(f"/exchanges/amq.topic/mail.{number}").send(rich(number))
    assert "'new' is full" in warren(world, "move", "old", "new", exits=1).stderr
    keys = [message.annotations["x-routing-key"] for message in amqp10.take(world, "new", 110)]
    assert keys == [f"mail.{number}" for number in range(110)]
    assert [message.subject for message in amqp10.take(world, "old", 10)] == [f"subject {n}" for n in range(110, 120)]


@on_versions("4.2")
def test_a_message_on_its_last_attempt_is_neither_lost_nor_altered_without_force(world):
    bare = {"deadLetter": {"enabled": False}}
    queues = [resource("Queue", name, deliveryLimit=limit, **bare) for name, limit in (("bare", 1), ("none", 0))]
    world.settle(*queues, resource("Queue", "routed", deliveryLimit=1), resource("Queue", "new"))
    for queue in ("routed", "bare"):
        world.amqp.publish_many(queue, ["tried", "fresh"], headers=NESTED)
        channel = world.amqp.channel()
        channel.basic_reject(channel.basic_get(queue)[0].delivery_tag)
        ready(world, queue, 2)
    assert "1 message had no attempt left" in warren(world, "move", "routed", "new", exits=1).stderr
    ready(world, "routed.dlq", 1)
    warren(world, "move", "routed.dlq", "new")
    moved = world.amqp.drain("new")
    assert texts(moved) == ["fresh", "tried"] and all(NESTED.items() <= each.headers.items() for each in moved)

    assert "keeps no dead letters" in warren(world, "move", "bare", "new", "--yes", exits=1).stderr
    assert "1 message had no attempt left" in warren(world, "move", "bare", "new", "--force").stderr
    assert texts(world.amqp.drain("new")) == ["tried", "fresh"]
    world.amqp.publish("none", "stays")
    assert "delivery limit of 0" in warren(world, "move", "none", "new", "--yes", exits=1).stderr
    assert world.amqp.ready("none") == 1


@on_versions("3.13")
def test_a_move_to_a_rabbitmq_without_amqp_1_0_leaves_such_messages_and_says_so(make_world, shared_rabbitmq):
    older, newer = make_world(), make_world(shared_rabbitmq("newest"))
    newer.put_secret("older", username=older.rabbitmq.username, password=older.rabbitmq.password)
    broker = older.broker("older", credentialsSecretRef={"name": "older"}, defaultVhost=older.new_vhost())
    newer.settle(broker, resource("Queue", "old"), resource("Queue", "new", brokerRef={"name": "older"}))
    amqp10.publish(newer, [rich(1)], queue="old")
    newer.amqp.publish("old", "plain")
    done = warren(newer, "move", "old", "new", exits=1)
    assert "Moved 1 message" in done.stdout and "1 message that only AMQP 1.0 keeps whole" in done.stderr
    assert content(amqp10.take(newer, "old", 1)[0]) == content(rich(1))
    assert texts(older.connect(broker["spec"]["defaultVhost"]).drain("new")) == ["plain"]


@pytest.mark.parametrize("lacking", ["configure", "write"])
def test_a_login_that_cannot_keep_keys_moves_nothing_and_is_told_the_grant(world, lacking):
    world.settle(resource("Queue", "jobs"))
    bury(world, ["its key is the queue's name"])
    user, password = world.new_user()
    rights = dict.fromkeys(("configure", "write", "read"), ".*") | {lacking: r"^(jobs.*|amq\.default)$"}
    world.api.put("permissions", world.vhost, user, **rights)
    login = {"WARREN_MANAGEMENT_URL": world.rabbitmq.management_url.replace("//", f"//{user}:{password}@")}
    refusal = warren(world, "dlq", "replay", "jobs", env=login, exits=1).stderr
    assert r"^warren\.send\..*" in refusal and "--no-keep-key" in refusal and world.amqp.ready("jobs.dlq") == 1
    assert not [each for each in world.api.get("exchanges", world.vhost) if each["name"].startswith("warren.send.")]
    assert warren_json(world, "dlq", "replay", "jobs", "--no-keep-key", env=login)["messages"] == 1


@pytest.mark.parametrize(
    "retry",
    [pytest.param({"delays": ["1h"]}, id="in a wait queue"), pytest.param({"minDelay": "4s"}, id="in the queue")],
)
@on_versions("4.3")
def test_a_move_leaves_no_waiting_retry_behind(world, retry):
    world.settle(resource("Queue", "old", bindings=BOUND, retry=retry), resource("Queue", "new"))
    world.amqp.publish_many("mail.eu", map(str, range(20)), exchange="amq.topic")
    channel = world.amqp.channel()
    for _ in range(5):
        channel.basic_reject(channel.basic_get("old")[0].delivery_tag, requeue="minDelay" in retry)
    if "delays" in retry:
        ready(world, "warren.wait.old.1.1h", 5)
    assert warren_json(world, "move", "old", "new")["complete"]
    moved = take_all(world, "new")
    assert sorted(map(int, texts(moved))) == list(range(20)) and {m.method.routing_key for m in moved} == {"mail.eu"}
