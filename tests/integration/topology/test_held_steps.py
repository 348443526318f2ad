"""Changes that used to lose messages, judged by what the messages do. `tests/unit` has the table of what is held."""

import pytest

from tests.support import eventually, on_versions, resource
from tests.support.topology import fill, texts, wait_event


def shovel(name, source, destination, **spec):
    ends = [end if isinstance(end, dict) else {"queue": end} for end in (source, destination)]
    return resource("Shovel", name, source=ends[0], destination=ends[1], reconnectDelay="1s", **spec)


def bound(name, exchange, *keys, **spec):
    return resource("Queue", name, bindings=[{"exchange": exchange, "routingKeys": list(keys or [""])}], **spec)


def accept(world, kind, name, reason):
    world.patch(kind, name, {"metadata": {"annotations": {"warren.dev/accept-risk": reason}}})


def test_a_key_and_a_shovel_wait_for_the_queue_that_is_meant_to_get_their_messages(world):
    orders = resource("Exchange", "orders", type="topic")
    world.settle(orders, bound("work", "orders", "placed", "refund"), resource("Queue", "old"))
    backlog = fill(world, "old", 20)
    world.apply(
        bound("refunds", "orders", "refund", "old", deadLetter={"exchange": "failures"}),
        bound("work", "orders", "placed"),
        shovel("carry", "old", {"exchange": "orders"}),
    )
    for kind, name in (("Queue", "work"), ("Shovel", "carry")):
        world.wait_reason(kind, name, "Waiting", saying="refunds declares")
    world.amqp.publish("refund", "meanwhile", exchange="orders")

    world.settle(resource("Exchange", "failures", type="fanout"), bound("failed", "failures"))
    world.wait_ready("Queue", "work")
    world.amqp.publish("refund", "later", exchange="orders")
    assert texts(world, "refunds", 21) == sorted([*backlog, "later"])
    assert texts(world, "work", 1) == ["meanwhile"]


@on_versions("4.2")
def test_what_a_full_queue_refuses_waits_in_the_shovels_source_or_the_shovel_is_held(world):
    queues = resource("Queue", "own", managePolicy=False), resource("Queue", "source")
    world.settle(*queues, resource("Queue", "small", maxLength=5))
    kept, sent = fill(world, "own", 30, "own"), fill(world, "source", 30)
    world.apply(shovel("held", "own", "small"))
    world.settle(shovel("runs", "source", "small", prefetch=3))
    world.wait_reason("Shovel", "held", "WouldLoseMessages", saying="deliveryLimit: -1")
    assert world.condition("Shovel", "held", type="AtRisk")["reason"] == "ShovelDiscards"

    world.settle(resource("Queue", "small"))
    assert texts(world, "small", 60) == sorted([*kept, *sent])


@on_versions()
def test_a_shovel_keeps_the_backlog_of_its_source_exchange_through_an_edit_and_passes_it_on_before_it_goes(world):
    def carry(**spec):
        return shovel("carry", {"exchange": "in"}, "small", deletionPolicy="Delete", **spec)

    world.settle(resource("Exchange", "in", type="fanout"), resource("Queue", "small", maxLength=1), carry(prefetch=1))
    sent = [f"m{number:02}" for number in range(20)]
    for body in sent:
        world.amqp.publish("", body, exchange="in")
    world.settle(carry(prefetch=2))
    world.delete("Shovel", "carry")
    got = set()
    eventually(lambda: got.update(message.text for message in world.amqp.drain("small")) or got == set(sent))
    wait_event(world, "carry", "Deleted")


class Federation:
    """An exchange that is federated from another vhost, with a backlog there: its only queue refuses messages."""

    def __init__(self, world):
        self.world, self.vhost = world, world.new_vhost()
        self.far = world.connect(self.vhost)
        world.put_secret("far", uri=world.uri(self.vhost))

    def exchange(self, name):
        self.world.api.put("exchanges", self.vhost, name, type="fanout", durable=True)
        return resource("Exchange", name, type="fanout", extraPolicy={"federation-upstream": "up"})

    def upstream(self, **spec):
        return resource("FederationUpstream", "up", uriSecretRef={"name": "far"}, reconnectDelay="1s", **spec)

    def build_up(self):
        eventually(lambda: self.world.api.get("exchanges", self.vhost, "one", "bindings", "source"))
        self.sent = {f"m{number}" for number in range(20)}
        for body in self.sent:
            self.far.publish("", body, exchange="one")

    def assert_all_arrive(self):
        self.world.settle(bound("small", "one", type="classic"))
        got = set()
        eventually(lambda: got.update(each.text for each in self.world.amqp.drain("small")) or got == self.sent)


@pytest.fixture
def federation(world):
    return Federation(world)


SMALL = bound("small", "one", type="classic", maxLength=1, overflow="reject-publish")


@on_versions()
def test_a_federation_link_keeps_its_backlog_through_a_neighbour_and_through_its_own_edits(world, federation):
    world.settle(federation.upstream(prefetch=1), federation.exchange("one"), SMALL)
    federation.build_up()
    world.settle(federation.exchange("two"))
    world.settle(federation.upstream(prefetch=2))
    edited = federation.exchange("one")
    edited["spec"]["alternateExchange"] = "amq.fanout"
    world.settle(edited)
    world.apply(federation.upstream(prefetch=2, messageTTL="1h"))
    world.wait_reason("FederationUpstream", "up", "WouldLoseMessages", saying="message-ttl")
    federation.assert_all_arrive()

    accept(world, "FederationUpstream", "up", "LinkRestart")
    world.wait_ready("FederationUpstream", "up")

    def ttls_of_buffers():
        rows = world.api.get("queues", federation.vhost, disable_stats="true")
        return [row["arguments"].get("x-message-ttl") for row in rows if row["name"].startswith("federation:")]

    eventually(lambda: ttls_of_buffers() == [3_600_000] * 2, explain=ttls_of_buffers)


def test_a_link_that_would_drop_its_backlog_is_restarted_by_no_adoption_and_no_namesake(world, federation):
    one, value = federation.exchange("one"), {"uri": world.uri(federation.vhost), "prefetch-count": 1}
    world.api.put("exchanges", world.vhost, "one", type="fanout", durable=True)
    world.settle(SMALL)
    world.api.put("parameters", "federation-upstream", world.vhost, "up", value=value)
    world.api.put("policies", world.vhost, "theirs", pattern="^one$", definition={"federation-upstream": "up"})
    federation.build_up()
    namesake = resource(
        "FederationUpstream", "namesake", name="up", vhost=federation.vhost, uriSecretRef={"name": "far"}
    )
    world.apply(one, namesake)
    world.wait_reason("FederationUpstream", "namesake", "WouldLoseMessages", saying="in another vhost")
    world.wait_reason("Exchange", "one", "WouldLoseMessages", saying="accept-risk: LinkRestart")
    federation.assert_all_arrive()
    accept(world, "Exchange", "one", "LinkRestart")
    world.wait_ready("Exchange", "one")
