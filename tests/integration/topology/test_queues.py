"""Queues and their edits, judged by what messages do."""

import pytest

from tests.support import NEWEST, eventually, on_versions, resource, stays
from tests.support.amqp import Nacked
from tests.support.topology import (
    assert_at_rest,
    bindings,
    deliveries_until_dead,
    fill,
    policy_of,
    refuses_a_message,
    reject_all,
    texts,
    wait_event,
)


def queue(name="jobs", /, **spec):
    return resource("Queue", name, **spec)


@on_versions()
def test_an_empty_spec_keeps_failed_messages_with_a_policymaker_alone(make_world):
    world = make_world(broker=False)
    username, password = world.new_user("policymaker")
    world.put_secret("rabbitmq", username=username, password=password)
    world.settle(
        world.broker(),
        resource("Exchange", "events", type="topic", unroutableQueue="lost"),
        queue(bindings=[{"exchange": "events", "routingKeys": ["a.#"]}], deletionPolicy="Delete"),
    )
    assert world.queue("jobs")["arguments"] == {"x-queue-type": "quorum"}
    assert deliveries_until_dead(world, "jobs", "jobs.dlq") == 21
    eventually(lambda: world.status("Queue", "jobs")["deadLetters"] == 1)

    for _ in range(25):  # More looks than the 20 that RabbitMQ 4 would allow.
        looking = world.amqp.consume("jobs.dlq")
        looking.next()
        looking.close()
    assert texts(world, "jobs.dlq", 1) == ["poison"]

    world.amqp.publish("a.b", "routed", exchange="events")
    reject_all(world, "jobs", 1)
    eventually(lambda: world.amqp.ready("jobs.dlq"))
    assert [letter.method.routing_key for letter in world.amqp.drain("jobs.dlq")] == ["a.b"]
    world.delete("Queue", "jobs")
    world.wait_gone("Queue", "jobs")
    assert world.queue("jobs") is None


@on_versions()
def test_redeliveries_follow_each_new_limit(watched, proxy):
    for limit, deliveries in ((5, 6), (2, 3), (0, 1), (-1, 30)):
        watched.settle(queue(deliveryLimit=limit))
        assert deliveries_until_dead(watched, "jobs", "jobs.dlq") == deliveries
        watched.amqp.declare("jobs", {"x-queue-type": "quorum"})
    assert sum(write.path.endswith("/jobs") for write in proxy.writes) == 1


@on_versions()
def test_a_failing_message_returns_to_its_own_queue_alone_and_is_never_dropped(world):
    spec = {"deliveryLimit": 2, "bindings": [{"exchange": "all"}]}
    world.apply(resource("Exchange", "all", type="fanout"), queue("other", **spec))
    world.apply(queue(retry={"minDelay": "200ms"}, **spec))
    world.wait_ready("Queue", "other")
    if world.rabbitmq.version == "4.3":
        world.wait_ready("Queue", "jobs")
    else:
        world.wait_reason("Queue", "jobs", "Unsupported", saying="4.3.1")
    for failure in ("reject", "crash"):
        world.amqp.publish("", failure, exchange="all")
        for _ in range(3):
            client = world.connect()
            message = client.consume("jobs").next()
            assert message.text == failure
            if failure == "reject":
                message.channel.basic_cancel(message.method.consumer_tag)
                message.reject()
                message.channel.close()
            client.close()
        assert texts(world, "jobs.dlq", 1) == [failure]
    assert texts(world, "other", 2) == ["crash", "reject"]
    assert world.amqp.ready("other.dlq") == world.amqp.ready("jobs") == 0


@on_versions()
def test_every_field_changes_on_a_queue_with_messages_and_a_consumer(watched, proxy):
    world = watched
    world.settle(queue())
    sent = fill(world, "jobs", 10)
    consumer = world.amqp.consume("jobs")
    held = consumer.next()
    spec = {}
    for edit, key, value in (
        ({"deliveryLimit": 7}, "delivery-limit", 7),
        ({"maxBytes": "10G"}, "max-length-bytes", 10_000_000_000),
        ({"consumerTimeout": "1h30m"}, "consumer-timeout", 5_400_000),
        ({"messageTTL": "7d", "deadLetter": {"queue": "failed"}}, "message-ttl", 604_800_000),
        ({"extraPolicy": {"queue-leader-locator": "balanced"}}, "queue-leader-locator", "balanced"),
        ({"maxLength": 3}, "max-length", 3),
    ):
        spec |= edit
        world.settle(queue(**spec))
        assert policy_of(world, "jobs")["definition"][key] == value
    eventually(lambda: refuses_a_message(world, "jobs"))
    assert world.amqp.consumers("jobs") == 1
    held.channel.basic_cancel(held.method.consumer_tag)
    held.reject(requeue=False)
    assert texts(world, "failed", 1) == [held.text]
    assert [text for text in texts(world, "jobs", 9) if text in sent] == [text for text in sent if text != held.text]
    assert world.queue("jobs.dlq") and world.amqp.ready("jobs.dlq") == 0
    assert sum(write.path.endswith("/jobs") for write in proxy.writes) == 1
    assert len(world.api.get("policies", world.vhost)) == 3


@on_versions()
def test_a_new_limit_on_a_classic_queue_keeps_its_backlog_and_says_that_a_restart_would_not(world):
    world.settle(queue(type="classic", overflow="drop-head", deadLetter={"enabled": False}))
    sent = fill(world, "jobs", 20)
    world.settle(queue(type="classic", maxLength=5, deadLetter={"enabled": False}))
    with pytest.raises(Nacked):
        world.amqp.publish("jobs")

    def risk():
        return (world.condition("Queue", "jobs", type="AtRisk") or {}).get("message", "")

    eventually(lambda: "It holds more than max-length 5" in risk())
    world.settle(queue(type="classic", maxBytes=5, deadLetter={"enabled": False}))
    eventually(lambda: "It holds more than max-length-bytes 5" in risk())
    assert texts(world, "jobs", 20) == sent
    eventually(lambda: not risk())


@on_versions()
def test_streams_and_shared_dead_letter_queues(world):
    shared = {"deadLetter": {"queue": "failed"}}
    world.settle(
        queue("failed", type="classic", deadLetter={"enabled": False}),
        queue("log", type="stream", maxAge="7d", maxBytes="1Gi"),
        queue("plain-log", type="stream"),
        queue("a", type="classic", messageTTL="50ms", **shared),
        queue("b", **shared),
        queue("own", deadLetter={"exchange": "", "routingKey": "failed"}),
    )
    assert policy_of(world, "log")["definition"] == {
        "max-age": "604800s",
        "max-length-bytes": 2**30,
        "stream-max-segment-size-bytes": 50_000_000,
    }
    assert policy_of(world, "plain-log") is None
    assert world.queue("failed")["type"] == "classic"
    for name in ("a", "b", "own"):
        world.amqp.publish(name, name)
    reject_all(world, "b", 1)
    reject_all(world, "own", 1)
    assert texts(world, "failed", 3) == ["a", "b", "own"]
    assert not [name for name in ("log", "a", "b", "own", "failed") if world.queue(f"{name}.dlq")]


@on_versions()
def test_held_dead_letters_outlive_edits_and_put_off_the_one_that_would_drop_them(world):
    route = {"exchange": "nowhere"}
    world.settle(resource("Exchange", "nowhere", type="fanout"), queue(deadLetter=route), queue("catcher"))
    sent = fill(world, "jobs", 5)
    reject_all(world, "jobs", 5)
    world.settle(queue(deadLetter=route, deliveryLimit=3))
    world.apply(queue(deadLetter={**route, "strategy": "at-most-once"}))
    world.wait_reason("Queue", "jobs", "Waiting", saying="holds dead letters")

    world.settle(resource("Binding", "way-out", exchange="nowhere", toQueue="catcher"))
    assert texts(world, "catcher", 5) == sent
    world.wait_ready("Queue", "jobs")
    assert policy_of(world, "jobs")["definition"]["dead-letter-strategy"] == "at-most-once"


def test_a_policy_never_points_at_a_route_that_is_missing(world):
    world.settle(queue())
    world.apply(queue(deadLetter={"exchange": "later"}))
    world.wait_reason("Queue", "jobs", "Waiting", saying="exchange 'later'")
    fill(world, "jobs", 1)
    reject_all(world, "jobs", 1)
    assert texts(world, "jobs.dlq", 1) == ["m0"]
    world.settle(resource("Exchange", "later", type="fanout"))
    world.wait_ready("Queue", "jobs")
    assert bindings(world, "warren.dlx.0") == []


@on_versions()
def test_exactly_the_named_object_is_touched(world):
    names = ["a/b", "a+b", "a b", "50%", "a%2Fb", "a#b", "a.b", "přijato", "a|b", "a\\b", "(a", "a?", "." * 251]
    for vhost in ("/", world.new_vhost(f"{world.id}/b")):
        prefix = world.id if vhost == "/" else ""
        wanted = {f"{prefix}q{i}": (prefix + name)[:251] for i, name in enumerate(names)}
        bystanders = [prefix + name for name in ("axb", "a", "b", "aab", "a.bc")]
        client = world.connect(vhost)
        for name in bystanders:
            client.declare(name, {"x-queue-type": "classic"})
        spec = {"vhost": vhost, "type": "classic", "deletionPolicy": "Delete", "deadLetter": {"queue": f"{prefix}d"}}
        world.settle([queue(key, name=name, **spec) for key, name in wanted.items()])
        assert all(policy_of(world, name, vhost) for name in wanted.values())
        assert not any(policy_of(world, name, vhost) for name in bystanders)
        for key in wanted:
            world.delete("Queue", key)
        for key in wanted:
            world.wait_gone("Queue", key)
        left = [row["name"] for row in world.api.get("queues", vhost, disable_stats="true")]
        assert sorted(name for name in left if name.startswith(prefix)) == sorted([*bystanders, f"{prefix}d"])
        for name in (*bystanders, f"{prefix}d"):
            world.api.delete("queues", vhost, name)


@on_versions()
def test_values_keep_their_types(watched, proxy):
    world = watched
    values = {"a": 5000, "b": 10_000_000_000, "c": True, "d": "5000", "e": "", "f": [1, "x"], "g": {"h": 1.5}}
    arguments = {"x-single-active-consumer": True, "x-max-length-bytes": 10_000_000_000, "x-note": "5000"}
    world.settle(
        resource("Exchange", "h", type="headers", arguments=values),
        queue(maxLength=5000, arguments=arguments, bindings=[{"exchange": "h", "arguments": values}]),
        resource("Binding", "one", exchange="h", toQueue="jobs", arguments={"n": 1}),
        resource("Binding", "true", exchange="h", toQueue="jobs", arguments={"n": True}),
    )
    found = sorted(repr(dict(sorted(binding["arguments"].items()))) for binding in bindings(world, "h"))
    assert found == sorted(map(repr, (values, {"n": 1}, {"n": True})))
    assert repr(policy_of(world, "jobs")["definition"]["max-length"]) == "5000"
    world.amqp.declare("jobs", {"x-queue-type": "quorum", **arguments})
    assert_at_rest(world, proxy)


@on_versions("3.13", NEWEST)
def test_what_cannot_work_fails_alone(world):
    world.settle(queue(), queue("neighbour"))
    before = policy_of(world, "jobs")["name"]
    world.apply(
        queue(extraPolicy={"no-such-key": 1}),
        queue("argument", arguments={"x-max-length": "many"}),
        queue("skipped", extraPolicy={"queue-mode": "lazy"}),
        queue("twice", extraPolicy={"max-length": 1}),
        queue("ping", deadLetter={"queue": "pong"}),
        queue("pong", deadLetter={"queue": "ping"}),
        resource("Exchange", "plugin", type="x-not-installed"),
        resource("Binding", "match", exchange="amq.headers", toQueue="neighbour", arguments={"x-match": "some"}),
    )
    world.settle(queue("neighbour", deliveryLimit=1), queue("newcomer"))
    for kind, name, reason, words in (
        ("Queue", "jobs", "Rejected", '[{<<"no-such-key">>,1}] are not recognised'),
        ("Queue", "argument", "Rejected", "x-max-length"),
        ("Queue", "skipped", "Invalid", "skip the whole policy"),
        ("Queue", "twice", "Invalid", "use maxLength"),
        ("Queue", "ping", "Invalid", "cycle"),
        ("Exchange", "plugin", "Rejected", "unknown exchange type"),
        ("Binding", "match", "Rejected", "Invalid x-match"),
    ):
        world.wait_reason(kind, name, reason, saying=words)
        assert world.condition(kind, name, type="Stalled")["status"] == "True"
    assert wait_event(world, "jobs", "Rejected")["type"] == "Warning"
    stays(lambda: policy_of(world, "jobs")["name"] == before, 1)
    assert world.queue("skipped") is None
