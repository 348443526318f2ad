"""Shovels and federation upstreams, between two real brokers."""

import json

import pytest

from tests.support import eventually, on_versions, resource, start_rabbitmq
from tests.support.topology import SOAK, assert_at_rest, fill, put_queue, texts, wait_event


@pytest.fixture
def remote(make_world, shared_rabbitmq, rabbitmq_version):
    """A vhost on another RabbitMQ, which Warren does not manage."""
    return make_world(shared_rabbitmq("4.2" if rabbitmq_version == "3.13" else "3.13"), broker=False)


def shovel(name, source, destination, **spec):
    ends = [end if isinstance(end, dict) else {"queue": end} for end in (source, destination)]
    return resource("Shovel", name, source=ends[0], destination=ends[1], reconnectDelay="1s", **spec)


def far(queue, secret="far"):
    return {"queue": queue, "uriSecretRef": {"name": secret}}


def shovels(world):
    return [row["name"] for row in world.api.get("parameters", "shovel", world.vhost)]


def everything_told(world, namespace=None):
    kinds = ("Shovel", "FederationUpstream", "Event")
    return world.operator_log() + json.dumps([world.items(kind, namespace) for kind in kinds])


@on_versions()
def test_shovels_move_messages_between_two_brokers_and_are_repaired(watched, proxy, remote):
    world = watched
    put_queue(remote, "old")
    put_queue(remote, "archive")
    sent = fill(remote, "old", 50)
    world.put_secret("far", uri=f"{remote.uri()}\r\n")
    world.apply(shovel("in", far("old"), "new"))
    world.wait_reason("Shovel", "in", "Waiting", saying="queue 'new' does not exist")
    assert (shovels(world), world.queue("new")) == ([], None)

    world.settle(resource("Queue", "new"), shovel("in", far("old"), "new"))
    eventually(lambda: world.amqp.ready("new") == 50)
    world.settle(shovel("out", "new", far("archive"), deletionPolicy="Delete", prefetch=10))
    assert texts(remote, "archive", 50) == sent
    assert_at_rest(world, proxy)

    world.api.delete("parameters", "shovel", world.vhost, "in")
    wait_event(world, "in", "Repaired", "create shovel 'in'")
    for name in ("out", "in"):
        world.delete("Shovel", name)
        world.wait_gone("Shovel", name)
    sent = fill(remote, "old", 5, "late")
    assert texts(world, "new", 5) == sent  # The retained one goes on, and the deleted one takes nothing.
    assert shovels(world) == ["in"]
    assert remote.rabbitmq.password not in everything_told(world)


@on_versions()
def test_a_wrong_password_is_link_down_and_is_never_told(world, remote):
    put_queue(remote, "jobs")
    world.put_secret("far", uri=remote.uri(password="wrong-s3cret"))
    world.put_secret("broken", uri="amqp://user:broken-s3cret@127.0.0.1:port/")
    world.apply(
        resource("Queue", "jobs"),
        resource("Exchange", "events", type="fanout", extraPolicy={"federation-upstream": "up"}),
        resource("FederationUpstream", "up", uriSecretRef={"name": "far"}, reconnectDelay="1s"),
        shovel("in", far("jobs"), "jobs"),
        shovel("broken", far("jobs", "broken"), "jobs"),
        shovel("misspelt", far("jobs"), "jobs", extra={"dest-add-headers": True}),
    )
    world.wait_reason("Shovel", "in", "LinkDown")
    assert world.condition("Shovel", "in", type="Reconciling")
    world.wait_reason("FederationUpstream", "up", "LinkDown", saying="the login was refused")
    world.wait_reason("Shovel", "broken", "Rejected", saying="Check a URI")
    world.wait_reason("Shovel", "misspelt", "Rejected", saying="dest-add-headers")

    world.put_secret("far", uri=remote.uri())
    world.wait_ready("Shovel", "in")
    world.wait_ready("FederationUpstream", "up")
    sent = fill(remote, "jobs", 3)
    assert texts(world, "jobs", 3) == sent
    assert "s3cret" not in everything_told(world)


@on_versions()
def test_a_federated_exchange_gets_what_is_published_upstream(world, remote):
    remote.api.put("exchanges", remote.vhost, "source", type="topic", durable=True)
    world.put_secret("far", uri=remote.uri())
    upstream = resource("FederationUpstream", "up", uriSecretRef={"name": "far"}, exchange="source", messageTTL="1h")
    world.settle(upstream)
    world.settle(
        resource("Exchange", "orders", type="topic", extraPolicy={"federation-upstream": "up"}),
        resource("Queue", "eu", bindings=[{"exchange": "orders", "routingKeys": ["eu.#"]}]),
    )
    eventually(lambda: remote.api.get("exchanges", remote.vhost, "source", "bindings", "source"))
    remote.amqp.publish("eu.paid", "order", exchange="source")
    assert texts(world, "eu", 1) == ["order"]
    world.wait_ready("FederationUpstream", "up")


@pytest.mark.skipif(not SOAK, reason="Warren waits a minute first: run `make soak`.")
@on_versions()
def test_a_link_that_stays_missing_is_started_again(world, remote):
    remote.api.put("exchanges", remote.vhost, "orders", type="fanout", durable=True)
    world.put_secret("far", uri=remote.uri())
    world.settle(
        resource("Exchange", "orders", type="fanout", extraPolicy={"federation-upstream": "up"}),
        resource("Queue", "all", bindings=[{"exchange": "orders"}]),
        resource("FederationUpstream", "up", uriSecretRef={"name": "far"}),
    )
    eventually(lambda: remote.api.get("exchanges", remote.vhost, "orders", "bindings", "source"))
    # The first half of what RabbitMQ does for a policy write.
    world.rabbitmq.ctl(
        "eval",
        f'Name = rabbit_misc:r(<<"{world.vhost}">>, exchange, <<"orders">>), {{ok, X}} = rabbit_exchange:lookup(Name), '
        "rabbit_federation_exchange_link_sup_sup:stop_child(X), "
        "rabbit_federation_status:remove_exchange_or_queue(Name).",
    )
    world.wait_reason("FederationUpstream", "up", "LinkDown", saying="no link for the exchange 'orders'")
    remote.amqp.publish("any", "order", exchange="orders")
    world.wait_ready("FederationUpstream", "up", timeout=120)
    assert texts(world, "all", 1) == ["order"]


@pytest.mark.skipif(not SOAK, reason="Warren waits a minute first: run `make soak`.")
@on_versions("4.2", "4.3")
def test_a_shovel_that_stays_missing_is_started_again(world):
    world.settle(resource("Queue", "a"), resource("Queue", "b"), shovel("s", "a", "b"))
    # The first half of what RabbitMQ does for a write of the shovel.
    world.rabbitmq.ctl("eval", f'rabbit_shovel_dyn_worker_sup_sup:stop_child({{<<"{world.vhost}">>, <<"s">>}}).')
    world.wait_reason("Shovel", "s", "LinkDown")
    sent = fill(world, "a", 3)
    world.wait_ready("Shovel", "s", timeout=120)
    assert texts(world, "b", 3) == sent


def test_a_tenant_needs_links_for_a_uri_and_a_login_of_its_own(world, remote):
    tenant, ref = world.new_namespace(), {"brokerRef": {"namespace": world.namespace}}
    allow = {"namespaces": [tenant], "vhosts": [world.vhost]}
    world.settle(world.broker(allow=[allow]))
    queues = [resource("Queue", name, **ref) for name in ("a", "b")]
    world.settle(*queues, shovel("local", "a", "b", **ref), namespace=tenant)
    sent = fill(world, "a", 3)
    assert texts(world, "b", 3) == sent

    put_queue(remote, "theirs")
    world.put_secret("far", tenant, uri=f"amqp:///{world.new_vhost()}")
    world.apply(shovel("in", far("theirs"), "b", **ref), namespace=tenant)
    world.wait_reason("Shovel", "in", "NotAllowed", tenant, saying="links: true")
    world.settle(world.broker(allow=[{**allow, "links": True}]))
    world.wait_reason("Shovel", "in", "NotAllowed", tenant, saying="needs a user, a password and a host")
    assert shovels(world) == ["local"]
    world.put_secret("far", tenant, uri=remote.uri() + "?heartbeat=10")
    world.wait_ready("Shovel", "in", tenant)


def test_a_shovel_runs_in_a_vhost_with_any_name_for_a_user_that_cannot_see_it(make_world):
    world = make_world(broker=False)
    vhost = world.new_vhost(f"{world.id}/ü %2F?#")
    username, password = world.new_user(vhosts=[vhost])
    world.put_secret("rabbitmq", username=username, password=password)
    world.settle(
        world.broker(defaultVhost=vhost), resource("Queue", "a"), resource("Queue", "b"), shovel("s", "a", "b")
    )
    amqp = world.connect(vhost)
    amqp.publish("a", "hello")
    eventually(lambda: amqp.ready("b") == 1)


def test_a_missing_plugin_or_feature_is_named_and_harms_nothing_else(make_world):
    with start_rabbitmq("4.2", config=["deprecated_features.permit.transient_nonexcl_queues = false"]) as rabbitmq:
        world = make_world(rabbitmq)
        world.put_secret("far", uri=world.uri())
        world.apply(shovel("s", "a", "b"), resource("FederationUpstream", "up", uriSecretRef={"name": "far"}))
        world.settle(resource("Queue", "a"), resource("Queue", "b"))
        world.wait_reason("Shovel", "s", "Unsupported", saying="rabbitmq_shovel")
        world.wait_reason("FederationUpstream", "up", "Unsupported", saying="rabbitmq_federation")
        world.apply(resource("Queue", "scratch", type="classic", durable=False))
        world.wait_reason("Queue", "scratch", "Unsupported", saying="transient")


def test_a_shovel_into_nothing_is_not_started_and_one_that_runs_keeps_its_destination_from_deletion(world):
    world.settle(resource("Queue", "a"), resource("Exchange", "out", type="fanout"))
    sent = fill(world, "a", 3)
    world.apply(shovel("s", "a", {"exchange": "out"}))
    world.wait_reason("Shovel", "s", "WouldLoseMessages", saying="reach no queue")
    assert world.condition("Shovel", "s", type="AtRisk")["reason"] == "ShovelUnroutable"
    world.settle(resource("Queue", "b", bindings=[{"exchange": "out"}], deletionPolicy="Delete"))
    assert texts(world, "b", 3) == sent
    eventually(lambda: not world.condition("Shovel", "s", type="AtRisk"))

    world.settle(shovel("s", "a", "b"))
    world.delete("Queue", "b")
    wait_event(world, "b", "Retained", "shovel 's'")
    sent = fill(world, "a", 3)
    assert texts(world, "b", 3) == sent
