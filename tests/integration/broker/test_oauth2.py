"""A Broker that logs in with OAuth 2, against RabbitMQ's own plugin. `make oauth2` adds the long run."""

import asyncio
import json
import os
import statistics
import time

import pytest

from tests.support import NEWEST, VERSIONS, HttpProxy, eventually, resource, start_rabbitmq, stays
from tests.support.issuer import CLIENT, EVERYTHING, PLUGIN, Issuer
from tests.support.terminal import warren_json
from warren.api.endpoint import Endpoint, OAuthClient
from warren.api.versions import NATIVE_AMQP_1_0
from warren.broker import tokens
from warren.broker.amqp import Amqp
from warren.messages.amqp10.links import Receiver
from warren.messages.amqp10.session import Address

LONG_SECONDS = float(os.environ.get("WARREN_OAUTH2_SECONDS", 0))
# A token is renewed at half its life, so a machine that stalls for the other half loses its connections.
SHORT_LIFE, LONG_LIFE = 20, 3600
TEMPLATE = {"spec": {"containers": [{"name": "worker", "image": "worker"}]}}


@pytest.fixture(scope="module", params=VERSIONS if LONG_SECONDS else [NEWEST])
def servers(request, tmp_path_factory):
    with Issuer() as issuer:
        config = issuer.rabbitmq_config(tmp_path_factory.mktemp("issuer"))
        with start_rabbitmq(request.param, plugins=[PLUGIN], config=config) as rabbitmq:
            yield issuer, rabbitmq


@pytest.fixture
def issuer(servers):
    servers[0].reply, servers[0].life = None, SHORT_LIFE if LONG_SECONDS else LONG_LIFE
    return servers[0]


@pytest.fixture
def world(make_world, servers):
    world = make_world(servers[1], broker=False)
    world.put_secret("client", **CLIENT)
    return world


def broker(world, issuer, scopes=EVERYTHING, audience="rabbitmq", **more):
    oauth2 = {"tokenUrl": issuer.url, "clientSecretRef": {"name": "client"}, "scopes": scopes}
    parameters = {"audience": audience, "state": world.id}  # Equal clients would share a token between tests.
    return world.broker(credentialsSecretRef=None, oauth2=oauth2 | {"parameters": parameters}, **more)


def worker(queue):
    return resource("Worker", queue, queueRefs=[{"name": queue}], template=TEMPLATE, scaleDownDelay="15s")


def probes(world):
    """Each login of the operator's probe to this vhost, from RabbitMQ's log."""
    lines = world.rabbitmq.server.output().splitlines()
    return [line for line in lines if "warren probe" in line and f"granted access to vhost '{world.vhost}'" in line]


def assert_no_secret_shows(world, issuer):
    kinds = ("Broker", "Queue", "Worker", "Event")
    shown = json.dumps([world.operator_log(), *map(world.items, kinds)], ensure_ascii=False)
    signatures = [token.rpartition(".")[2] for token in issuer.tokens]
    assert not [secret for secret in (*signatures, CLIENT["client-secret"]) if secret in shown]


def test_the_operator_and_the_commands_work_with_a_token(world, issuer):
    world.settle(broker(world, issuer), resource("Queue", "old"), resource("Queue", "new"), worker("new"))
    world.settle(resource("Vhost", world.new_vhost(create=False)), resource("User", "app", consume=["new"]))
    world.amqp.publish("old", "job")

    assert warren_json(world, "move", "old", "new")["messages"] == world.amqp.ready("new") == 1
    assert warren_json(world, "dlq", "replay", "new")["messages"] == 0
    eventually(lambda: world.replicas("new") == 1)
    assert_no_secret_shows(world, issuer)


def test_connections_of_both_protocols_outlive_their_tokens(world, issuer, monkeypatch):
    # The client renews early, so that a busy machine has most of the token's life to get the next one to RabbitMQ.
    life_of = tokens.life_of
    monkeypatch.setattr(tokens, "life_of", lambda *args: life_of(*args) / 5)
    client = OAuthClient(issuer.url, *CLIENT.values(), tuple(EVERYTHING), (("audience", "rabbitmq"),))
    endpoint = Endpoint(world.rabbitmq.management_url, world.rabbitmq.amqp_url, "", "", oauth2=client)
    version = tuple(map(int, world.rabbitmq.version.split(".")))
    world.amqp.declare("jobs", {"x-queue-type": "quorum"})
    world.amqp.publish_many("jobs", ["first", "second"])

    async def outlive():
        issuer.life = SHORT_LIFE
        async with await Amqp.connect(endpoint, world.vhost) as amqp:
            receiver = None
            if NATIVE_AMQP_1_0.include(version):
                receiver = await Receiver(Address(endpoint, world.vhost, version), "jobs", print).open("test")
                assert len(await receiver.take(1)) == 1
            issuer.life = LONG_LIFE
            await asyncio.wait([amqp.closed], timeout=SHORT_LIFE + 2)
            assert (await amqp.count("jobs")).ready > 0
            if receiver:
                assert len(await receiver.take(1)) == 1
                await receiver.close()

    world.run(outlive())


def test_an_issuer_that_is_down_is_a_clear_reason_and_changes_nothing(world, issuer):
    issuer.life = 6
    world.settle(broker(world, issuer), resource("Queue", "jobs", deletionPolicy="Delete"), worker("jobs"))
    world.amqp.publish("jobs", "waiting")
    eventually(lambda: world.replicas("jobs") == 1)

    issuer.reply = 503, b"PRIVATE"
    ready = world.wait_reason("Broker", "default", "TokenUnavailable", saying=f"{issuer.url} answered HTTP 503")
    world.apply(resource("Queue", "later"))
    world.wait_reason("Queue", "later", "BrokerUnavailable", saying="TokenUnavailable")
    stays(lambda: world.replicas("jobs") == 1 and world.amqp.ready("jobs") == 1, 2)
    assert "PRIVATE" not in ready["message"] + world.operator_log()

    issuer.reply, issuer.life = None, LONG_LIFE
    world.wait_ready("Queue", "later")
    world.wait_ready("Worker", "jobs")


def test_a_token_that_rabbitmq_refuses_is_explained(world, issuer):
    world.apply(broker(world, issuer, audience="another"))
    world.wait_reason("Broker", "default", "Unauthorized", saying="audience")
    world.apply(broker(world, issuer, scopes=["rabbitmq.tag:management"]))
    world.wait_reason("Broker", "default", "Unauthorized", saying="lacks the scope tag:policymaker")


def seconds_to_wake(world):
    eventually(lambda: world.replicas("jobs") == 0)
    started = time.monotonic()
    world.amqp.publish("jobs", "wake")
    eventually(lambda: world.replicas("jobs") == 1)
    took = time.monotonic() - started
    world.amqp.drain("jobs")
    return took


@pytest.mark.skipif(not LONG_SECONDS, reason="takes minutes: make oauth2")
def test_no_pass_fails_over_many_tokens(world, make_world, issuer):
    with HttpProxy(world.rabbitmq.management_url) as proxy:
        password = make_world(world.rabbitmq)
        world.settle(broker(world, issuer, managementUrl=proxy.url))
        wakes = {world: [], password: []}
        for each in wakes:
            each.settle(resource("Queue", "jobs"), worker("jobs"))
        ends, first = time.monotonic() + LONG_SECONDS, len(issuer.tokens)
        while time.monotonic() < ends:
            for each, times in wakes.items():
                times.append(seconds_to_wake(each))
            world.settle(resource("Queue", "edited", maxLength=len(wakes[world])))

        medians = " s with tokens, ".join(f"{statistics.median(times):.2f}" for times in wakes.values())
        print(f"RabbitMQ {world.rabbitmq.version}: {len(issuer.tokens) - first} tokens, {len(proxy.requests)} requests")
        print(f"Median of {len(wakes[world])} wakes: {medians} s with a password")
        assert [request for request in proxy.requests if request.status == 401] == []
        warnings = {event["reason"] for event in world.items("Event") if event["type"] == "Warning"}
        assert not warnings & {"TokenUnavailable", "Unauthorized", "BrokerUnavailable", "DepthUnknown", "ProbeFailed"}
        assert len(probes(world)) == 1
        assert_no_secret_shows(world, issuer)
