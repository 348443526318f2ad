"""`warren drain` from RabbitMQ 3.13 to the newest. `make drain-kills` is the long form."""

import pytest

from tests.support import NEWEST, eventually, on_versions, resource
from tests.support.moving import point_at
from tests.support.terminal import started, texts, wait_totals, warren, warren_json

DRAIN = ("drain", "--from", "old", "--to", "default")
BOUND = [{"exchange": "shop", "routingKeys": ["order.#"]}]
NESTED = {"origin": {"host": "a"}, "tries": [1, None]}
WAIT_QUEUE = "warren.wait.orders.1.1h"
ORDERS = 300


def risk(world):
    return (world.condition("Broker", "default", type="AtRisk") or {}).get("message", "")


@pytest.mark.slow
@pytest.mark.timeout(900)
@on_versions("3.13")
def test_a_killed_drain_loses_nothing_and_each_message_keeps_its_place(world, shared_rabbitmq):
    world.settle(
        resource("Exchange", "shop", type="topic", unroutableQueue="unrouted"),
        resource("Queue", "orders", bindings=BOUND, retry={"delays": ["1h"]}),
        resource("Queue", "mail"),
        resource("Queue", "log", type="stream"),
    )
    old = world.amqp
    old.declare("stray")
    for key in ("stray", "log", "mail"):
        old.publish(key, key)
    old.publish("nowhere", "unroutable", exchange="shop")
    old.publish("order.retry", "retry", exchange="shop")
    channel = old.channel()
    for queue in ("mail", "orders"):
        channel.basic_reject(channel.basic_get(queue)[0].delivery_tag, requeue=False)
    old.publish_many("order.eu", map(str, range(ORDERS)), exchange="shop", headers=NESTED, message_id="id", priority=3)
    wait_totals(world, {"orders": ORDERS, WAIT_QUEUE: 1, "mail": 0, "mail.dlq": 1, "unrouted": 1, "stray": 1})

    rabbitmq = shared_rabbitmq(NEWEST)
    new = point_at(world, rabbitmq)
    eventually(lambda: f"{ORDERS} in 'orders'" in risk(world), explain=lambda: risk(world))
    assert "the same RabbitMQ" in warren(world, "drain", "--from", "default", "--to", "default", exits=1).stderr
    rabbitmq.api.put("users", user := world.new_user()[0], password="both", tags="policymaker")
    world.api.put("users", user, password="both", tags="policymaker")
    rabbitmq.api.put("permissions", world.vhost, user, configure=".*", write=".*", read=".*")
    world.put_secret("both", username=user, password="both")
    world.apply(world.broker("half", amqpUrl=rabbitmq.amqp_url, credentialsSecretRef={"name": "both"}))
    assert "Check the amqpUrl" in warren(world, "drain", "--from", "half", "--to", "default", exits=1).stderr
    assert warren_json(world, *DRAIN, "--dry-run")["messages"] == ORDERS + 3 and not new.ready("orders")

    with started(world, *DRAIN, "--rate", 5) as process:
        eventually(lambda: new.ready("orders") or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
    old.publish("order.late", "late", exchange="shop")
    result = warren_json(world, *DRAIN)
    assert result["complete"] and [each["queue"] for each in result["left"]] == ["log", "stray"]
    eventually(lambda: not risk(world))

    assert (texts(new.drain(WAIT_QUEUE)), texts(new.drain("unrouted"))) == (["retry"], ["unroutable"])
    orders = {message.text: message for message in new.drain("orders")}
    assert orders.pop("late").method.routing_key == "order.late" and set(orders) == set(map(str, range(ORDERS)))
    for message in orders.values():
        assert NESTED.items() <= message.headers.items() and message.method.routing_key == "order.eu"
        assert (message.properties.message_id, message.properties.priority) == ("id", 3)
    assert warren_json(world, "dlq", "replay", "mail", "--reason", "rejected")["messages"] == 1
    assert texts(new.drain("mail")) == ["mail"]
    rabbitmq.api.delete("users", user)
    rabbitmq.api.delete("vhosts", world.vhost)
