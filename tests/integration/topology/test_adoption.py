"""Queues and exchanges that were there before Warren."""

from tests.support import eventually, on_versions, resource
from tests.support.topology import (
    assert_at_rest,
    deliveries_until_dead,
    fill,
    policy_of,
    put_policy,
    put_queue,
    refuses_a_message,
    reject_all,
    texts,
)


def queue(name="orders", /, **spec):
    return resource("Queue", name, **spec)


@on_versions()
def test_a_queue_is_taken_with_its_messages_and_never_redeclared(watched, proxy):
    put_queue(watched, "orders", max_length=1000)
    put_queue(watched, "orders.dlq", "classic")
    sent = fill(watched, "orders", 5)
    watched.settle(queue(deliveryLimit=1))
    assert texts(watched, "orders", 5) == sent
    assert deliveries_until_dead(watched, "orders", "orders.dlq") == 2
    assert not [write for write in proxy.writes if write.path.startswith("/api/queues")]


@on_versions()
def test_an_overriding_argument_and_an_impossible_edit_are_reported(world):
    put_queue(world, "old", message_ttl=600_000)
    spec = {"messageTTL": "10m", "deadLetter": {"enabled": True}}
    world.settle(queue("new", **spec), queue("old", **spec))
    sent = {name: fill(world, name, 3) for name in ("new", "old")}

    spec["messageTTL"] = "1h"
    world.settle(queue("new", **spec))
    assert policy_of(world, "new")["definition"]["message-ttl"] == 3_600_000
    world.apply(queue("old", **spec))
    world.wait_reason("Queue", "old", "Overridden", saying="is 600000, not 3600000, because of argument x-message-ttl")

    for name in sent:
        world.apply(queue(name, type="classic", **spec))
        world.wait_reason("Queue", name, "Mismatch", saying="is quorum on the broker")
        assert policy_of(world, name)
        assert texts(world, name, 3) == sent[name]


@on_versions()
def test_an_argument_that_does_what_the_spec_asks_is_no_fault(world):
    put_queue(world, "orders", dead_letter_exchange="", dead_letter_routing_key="orders.dlq")
    put_queue(world, "astray", dead_letter_exchange="amq.fanout")
    world.settle(queue())
    fill(world, "orders", 1)
    reject_all(world, "orders", 1)
    assert texts(world, "orders.dlq", 1) == ["m0"]

    world.apply(queue("astray"))
    world.wait_reason("Queue", "astray", "Overridden", saying='"amq.fanout"')
    world.settle(queue("astray", arguments={"x-dead-letter-exchange": "amq.fanout"}))
    unlimited = {"3.13": None, "4.2": -1, "4.3": 2**31 - 1}[world.rabbitmq.version]
    assert policy_of(world, "astray")["definition"].get("delivery-limit") == unlimited
    assert "deadLetterQueue" not in world.status("Queue", "astray")


@on_versions()
def test_status_follows_the_policy_in_effect(watched, proxy):
    world = watched
    world.settle(queue(type="classic", deadLetter={"enabled": False}))
    ours = policy_of(world, "orders")["name"]

    put_policy(world, "catch-all", ".*", {"max-length": 9}, priority=0)
    world.wait_reason("Queue", "orders", "Ready", saying="hides policy 'catch-all', and with it max-length")

    put_policy(world, "catch-all", ".*", {"max-length": 9}, priority=100)
    winner = policy_of(world, "orders")["name"]
    reason, words = ("Ready", "the same priority") if winner == ours else ("Overridden", "priority 100")
    world.wait_reason("Queue", "orders", reason, saying=words)
    assert world.status("Queue", "orders")["policy"] == winner

    put_policy(world, "catch-all", ".*", {"max-length": 9}, priority=200)
    world.wait_reason("Queue", "orders", "Overridden", saying="policy 'catch-all' (priority 200")
    assert_at_rest(world, proxy)
    assert world.status("Queue", "orders")["policy"] == "catch-all"

    world.settle(world.broker(managementUrl=proxy.url, policyPriority=300))
    world.wait_ready("Queue", "orders")
    assert not [write for write in proxy.writes if "catch-all" in write.path]


@on_versions()
def test_an_operator_policy_is_reported_only_where_it_wins(world):
    put_policy(world, "ceiling", "^orders$", {"max-length": 2}, collection="operator-policies")
    world.apply(queue(maxLength=100))
    world.wait_reason("Queue", "orders", "Overridden", saying="is 2, not 100, because of operator policy 'ceiling'")
    assert eventually(lambda: refuses_a_message(world, "orders"))
    assert world.amqp.ready("orders") < 100
    world.settle(queue(maxLength=1))


@on_versions()
def test_adopting_a_full_classic_queue_with_a_limit_drops_nothing(world):
    put_queue(world, "orders", "classic")
    sent = fill(world, "orders", 20)
    world.settle(queue(type="classic", maxLength=5))
    assert texts(world, "orders", 20) == sent


def test_an_exchange_is_adopted_under_a_policy_whose_keys_only_queues_have(world):
    definition = {"max-length": 8_000_000, "overflow": "reject-publish", "queue-version": 2}
    world.api.put("policies", world.vhost, "provider-default", pattern=".*", definition=definition)
    world.api.put("exchanges", world.vhost, "events", type="topic", durable=True)
    world.settle(resource("Exchange", "events", type="topic", alternateExchange="amq.fanout"))
    assert "hides" not in world.condition("Exchange", "events")["message"]


def test_a_pattern_that_backtracks_holds_nothing_up(world):
    put_policy(world, "slow", "^(a|aa)+$", {"max-length": 1})
    world.settle(queue(name="a" * 80 + "b"), queue("other"))
    assert policy_of(world, "a" * 80 + "b")["name"].startswith("warren:")


@on_versions("3.13", "4.2")
def test_transient_and_auto_delete_objects_are_adopted_and_made_as_an_application_declares_them(world):
    fleeting, channel = {"durable": False, "autoDelete": True}, world.amqp.channel()
    channel.queue_declare("theirs", durable=False, auto_delete=True)
    world.amqp.publish("theirs", "kept")
    world.apply(resource("Queue", "theirs", type="classic", durable=False))
    world.wait_reason("Queue", "theirs", "Mismatch", saying="Set autoDelete to true")
    world.settle(
        resource("Queue", "theirs", type="classic", **fleeting),
        resource("Queue", "made", type="classic", **fleeting),
        resource("Exchange", "made", type="fanout", **fleeting),
    )
    channel.queue_declare("made", durable=False, auto_delete=True)
    channel.exchange_declare("made", "fanout", durable=False, auto_delete=True)
    assert [message.text for message in world.amqp.drain("theirs")] == ["kept"]
