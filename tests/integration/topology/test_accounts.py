"""Vhosts and Users."""

import json

import pytest
from pika.exceptions import AMQPError, ChannelClosedByBroker

from tests.support import eventually, on_versions, resource
from tests.support.topology import assert_at_rest, wait_event


def login(world, secret="app-rabbitmq"):
    return world.connect(uri=world.secret(secret)["uri"])


def refused(action):
    with pytest.raises(ChannelClosedByBroker, match="403") as error:
        action()
    return error.value


def can_log_in(world, uri):
    try:
        return bool(world.connect(uri=uri).channel())
    except AMQPError:
        return False


def bind(client, queue, exchange):
    client.channel().queue_bind(queue, exchange, "key", timeout=60)


@on_versions()
def test_one_apply_gives_an_application_just_what_it_declared(make_world):
    world = make_world(broker=False)
    vhost = world.new_vhost(f"{world.id}/shop", create=False)
    rights = {"consume": ["a.b"], "publish": ["events"]}
    topics = [{"exchange": "events", "write": r"^orders\.", "read": ".*"}]
    world.settle(
        resource("User", "app", topicPermissions=topics, **rights),
        resource("Queue", "a.b", bindings=[{"exchange": "events", "routingKeys": ["#"]}]),
        resource("Queue", "axb"),
        resource("Exchange", "events", type="topic"),
        resource("Vhost", "shop", name=vhost),
        world.broker(defaultVhost=vhost),
    )
    secret = world.secret("app-rabbitmq")
    assert set(secret) == {"type", "host", "port", "username", "password", "vhost", "uri", "management-uri"}
    assert (secret["username"], secret["vhost"]) == (f"{world.namespace}.app", vhost)
    app = login(world)
    app.publish("orders.new", "hello", exchange="events")
    assert [message.text for message in app.drain("a.b")] == ["hello"]
    refused(lambda: app.publish("payments.new", exchange="events"))
    refused(lambda: app.publish("a.b"))
    refused(lambda: app.drain("axb"))
    refused(lambda: app.declare("a.b", {"x-queue-type": "quorum"}))
    refused(lambda: bind(app, "a.b", "events"))

    world.settle(resource("User", "app", declare=True, permissions={"read": "^ax"}, **rights))
    app = login(world)
    app.declare("a.b", {"x-queue-type": "quorum"})
    bind(app, "a.b", "events")
    app.publish("payments.new", exchange="events")
    assert app.drain("axb") == []
    refused(lambda: app.declare("other"))
    assert world.secret("app-rabbitmq") == secret
    assert secret["password"] not in world.operator_log() + json.dumps([world.items("User"), world.items("Event")])


@on_versions()
def test_the_password_follows_its_source_and_drift_is_undone(watched, proxy):
    world = watched
    world.apply(resource("User", "app", passwordSecretRef={"name": "chosen"}))
    world.wait_reason("User", "app", "Waiting", saying="chosen")
    for password in ("p@ss/wörd:1", "second"):
        world.put_secret("chosen", password=password)
        eventually(lambda password=password: world.secret("app-rabbitmq")["password"] == password)
        eventually(lambda: can_log_in(world, world.secret("app-rabbitmq")["uri"]))

    name, uri = f"{world.namespace}.app", world.secret("app-rabbitmq")["uri"]
    world.settle(resource("User", "app"))
    world.api.delete("users", name)
    wait_event(world, "app", "Repaired", "create user")
    eventually(lambda: can_log_in(world, uri))
    world.api.put("permissions", world.vhost, name, configure=".*", write=".*", read=".*")
    eventually(lambda: world.api.get("permissions", world.vhost, name)["read"] == "")
    assert not [write for write in proxy.writes if b"second" in write.body]

    world.delete("User", "app")
    world.wait_gone("User", "app")
    assert not can_log_in(world, uri)
    world.wait_gone("Secret", "app-rabbitmq")


def test_a_renamed_user_resource_hands_its_user_over(world):
    world.put_secret("chosen", password="stays")
    spec = {"name": f"{world.id}-app", "passwordSecretRef": {"name": "chosen"}}
    world.settle(resource("User", "a", **spec))
    connected = login(world, "a-rabbitmq").channel()
    world.apply(resource("User", "b", **spec))
    world.delete("User", "a")
    world.wait_gone("User", "a")
    world.wait_ready("User", "b")
    assert connected.is_open and login(world, "b-rabbitmq").channel()


@on_versions()
def test_a_vhost_is_adopted_and_keeps_what_the_spec_does_not_give(watched, proxy):
    world, name = watched, watched.new_vhost(create=False)
    creator, password = world.new_user("administrator")
    type(world.api)(world.rabbitmq.management_url, creator, password).put(
        "vhosts", name, description="old", tags="a,b", default_queue_type="quorum"
    )
    world.settle(
        resource("Vhost", name, description="new", limits={"maxQueues": 2}), resource("Queue", "a", vhost=name)
    )
    found = world.api.get("vhosts", name)
    assert (found["description"], found["tags"], found["default_queue_type"]) == ("new", ["a", "b"], "quorum")
    world.apply(resource("Queue", "b", vhost=name))
    world.wait_reason("Queue", "b", "Rejected", saying="queue limit")
    world.settle(resource("Vhost", name, defaultQueueType="classic", limits={"maxConnections": 5}))
    world.wait_ready("Queue", "b")
    assert world.api.get("vhost-limits", name)[0]["value"] == {"max-connections": 5}
    assert_at_rest(world, proxy)


@on_versions("3.13", "4.3")
def test_a_subscriber_binds_its_queue_and_cannot_publish(world):
    world.settle(resource("Exchange", "events", type="fanout"), resource("Queue", "inbox"))
    world.settle(resource("User", "app", consume=["inbox"], subscribe=["events"]))
    app = login(world)
    bind(app, "inbox", "events")
    world.amqp.publish("", "hello", exchange="events")
    assert [message.text for message in app.drain("inbox")] == ["hello"]
    refused(lambda: app.publish("", exchange="events"))
    refused(lambda: app.channel().exchange_declare("events", "fanout", durable=True))

    world.settle(resource("User", "app", consume=["inbox"], subscribe=["events"], declare=True))
    app = login(world)
    app.channel().exchange_declare("events", "fanout", durable=True)
    refused(lambda: app.publish("", exchange="events"))


def test_a_second_vhost_is_granted_only_through_other_vhosts_and_the_allow_list(world):
    tenant, audit = world.new_namespace(), world.new_vhost()
    ref, name = {"namespace": world.namespace}, f"{tenant}.app"
    world.settle(world.broker(allow=[{"namespaces": [tenant], "vhosts": [world.vhost]}]))
    world.settle(resource("User", "app", brokerRef=ref), namespace=tenant)
    password = world.secret("app-rabbitmq", tenant)["password"]
    world.api.put("permissions", audit, name, configure=".*", write=".*", read=".*")
    eventually(lambda: not can_log_in(world, world.uri(audit, name, password)))

    others = [{"vhost": audit, "publish": ["amq.fanout"]}]
    world.apply(resource("User", "app", brokerRef=ref, otherVhosts=others), namespace=tenant)
    world.wait_reason("User", "app", "NotAllowed", tenant, saying=audit)
    assert not can_log_in(world, world.uri(audit, name, password))
    world.settle(world.broker(allow=[{"namespaces": [tenant], "vhosts": [world.vhost, audit]}]))
    world.wait_ready("User", "app", tenant)
    there = world.connect(audit, name, password)
    there.publish("", exchange="amq.fanout", mandatory=False)
    refused(lambda: there.publish("", exchange="amq.topic"))

    world.settle(resource("User", "app", brokerRef=ref), namespace=tenant)
    assert not can_log_in(world, world.uri(audit, name, password))


@on_versions("3.13", "4.3")
def test_limits_tags_and_tracing_are_left_alone_unless_given(world):
    def vhost():
        found = world.api.get("vhosts", world.vhost)
        return found["tags"], found["tracing"]

    world.settle(
        resource("User", "app", limits={"maxConnections": 1, "maxChannels": 5}),
        resource("Vhost", world.vhost, tags=["team a", "eu"], tracing=True),
    )
    uri = world.secret("app-rabbitmq")["uri"]
    assert can_log_in(world, uri)
    # RabbitMQ counts a connection some time after it has opened.
    eventually(lambda: world.api.get("connections", "username", f"{world.namespace}.app"))
    assert not can_log_in(world, uri)
    world.settle(
        resource("User", "app", limits={"maxConnections": -1}), resource("Vhost", world.vhost, description="x")
    )
    assert can_log_in(world, uri)
    assert world.api.get("user-limits", f"{world.namespace}.app")[0]["value"] == {"max-channels": 5}
    assert vhost() == (["eu", "team a"], True)
    world.settle(resource("Vhost", world.vhost, tags=[], tracing=False))
    assert vhost() == ([], False)


def test_a_user_of_many_queues_gets_a_shorter_pattern_or_is_told_the_limit(world):
    alike = [f"billing.invoices.region-{number:02}.priority" for number in range(40)]
    world.amqp.declare(alike[7], {"x-queue-type": "quorum"})
    world.amqp.declare(f"{alike[7]}x", {"x-queue-type": "quorum"})
    world.settle(resource("User", "app", consume=alike))
    uri = world.secret("app-rabbitmq")["uri"]
    world.connect(uri=uri).consume(alike[7]).close()
    with pytest.raises(AMQPError, match="ACCESS_REFUSED"):
        world.connect(uri=uri).consume(f"{alike[7]}x")

    world.apply(resource("User", "app", consume=[f"{number}{'-unlike' * 5}" for number in range(40)]))
    if world.rabbitmq.version == "4.3":
        world.wait_reason("User", "app", "Rejected", saying="RabbitMQ's limit is 1,024")
    else:
        world.wait_ready("User", "app")
