"""Exchanges and bindings: any order, edits with no gap, and sharing."""

import threading

import pytest

from tests.support import eventually, on_versions, resource
from tests.support.amqp import Returned
from tests.support.topology import bindings, texts


def keys(world, exchange):
    return sorted(binding["routing_key"] for binding in bindings(world, exchange))


def test_resources_may_arrive_in_any_order(make_world):
    world = make_world(broker=False)
    vhost = world.new_vhost(create=False)
    world.apply(resource("Binding", "link", exchange="outer", toExchange="inner"))
    world.wait_reason("Binding", "link", "BrokerUnavailable", saying="does not exist")
    assert world.condition("Binding", "link", type="Reconciling")["status"] == "True"
    world.settle(world.broker(defaultVhost=vhost, resyncInterval="1h"))
    world.wait_reason("Binding", "link", "Waiting", saying=vhost)
    world.settle(resource("Vhost", vhost))
    world.apply(resource("Queue", "jobs", bindings=[{"exchange": "inner"}]))
    world.wait_reason("Queue", "jobs", "Waiting", saying="exchange 'inner'")
    world.settle(resource("Exchange", "inner", type="fanout", internal=True))
    world.wait_reason("Binding", "link", "Waiting", saying="exchange 'outer'")
    world.settle(resource("Exchange", "outer", type="fanout"))
    world.wait_ready("Binding", "link")
    client = world.connect(vhost)
    client.publish("", "through", exchange="outer")
    assert [message.text for message in client.drain("jobs")] == ["through"]


@on_versions()
def test_moving_a_binding_under_traffic_loses_nothing(world):
    world.settle(resource("Exchange", "x", type="fanout"), resource("Queue", "a"), resource("Queue", "b"))
    world.settle(resource("Binding", "route", exchange="x", toQueue="a"))
    sent, returned, stop, publisher = [], [], threading.Event(), world.connect()

    def publish():
        while not stop.is_set():
            try:
                publisher.publish("", body := str(len(sent)), exchange="x")
                sent.append(body)
            except Returned as error:
                returned.append(error)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        for destination in "bab":
            world.settle(resource("Binding", "route", exchange="x", toQueue=destination))
    finally:
        stop.set()
        thread.join()
    assert sent and not returned
    assert {message.text for name in "ab" for message in world.amqp.drain(name)} == set(sent)
    assert [binding["destination"] for binding in bindings(world, "x")] == ["b"]


def test_the_old_binding_stays_until_the_new_one_can_be_made(world):
    world.settle(resource("Queue", "a"), resource("Binding", "route", exchange="amq.fanout", toQueue="a"))
    world.apply(resource("Binding", "route", exchange="amq.fanout", toQueue="typo"))
    world.wait_reason("Binding", "route", "Waiting", saying="queue 'typo'")
    world.amqp.publish("", "kept", exchange="amq.fanout")
    assert texts(world, "a", 1) == ["kept"]


@on_versions()
def test_a_shared_binding_stays_until_the_last_lets_go_and_others_are_left_alone(world):
    awkward = ["null", "undefined", ".", "..", "~", "a/b c+d%", "ž"]
    world.settle(
        resource("Exchange", "x", type="direct"),
        resource("Queue", "q", bindings=[{"exchange": "x", "routingKeys": ["shared"]}]),
        resource("Binding", "b", exchange="x", toQueue="q", routingKeys=["shared", *awkward]),
        resource("Binding", "kept", exchange="x", toQueue="q", routingKeys=["kept"], deletionPolicy="Retain"),
    )
    world.api.post("bindings", world.vhost, "e", "x", "q", "q", routing_key="by-hand")
    world.delete("Binding", "kept")
    world.delete("Binding", "b")
    world.wait_gone("Binding", "b")
    assert keys(world, "x") == ["by-hand", "kept", "shared"]
    world.settle(resource("Queue", "q"))
    assert keys(world, "x") == ["by-hand", "kept"]


@on_versions()
def test_unroutable_messages_follow_each_edit(world):
    world.settle(
        resource("Exchange", "x", type="direct", unroutableQueue="lost"),
        resource("Queue", "second", bindings=[{"exchange": "amq.fanout"}]),
    )
    world.amqp.publish("nowhere", "one", exchange="x")
    world.settle(resource("Exchange", "x", type="direct", alternateExchange="amq.fanout"))
    world.amqp.publish("nowhere", "two", exchange="x")
    world.settle(resource("Exchange", "x", type="direct"))
    with pytest.raises(Returned):
        world.amqp.publish("nowhere", "three", exchange="x")
    assert (texts(world, "lost", 1), texts(world, "second", 1)) == (["one"], ["two"])
    eventually(lambda: not [x for x in world.api.get("exchanges", world.vhost) if "warren.alternate" in x["name"]])
