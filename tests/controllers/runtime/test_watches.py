"""Whatever ends or stalls a watch, the operator hears of changes long before it lists again."""

import pytest

from tests.support import eventually, resource
from tests.support.memory import World
from warren.api.base import API_VERSION
from warren.api.kinds import KINDS
from warren.runtime import watches


@pytest.fixture
def world(plane, rabbitmq):
    return World(plane, rabbitmq, broker=False)


def assert_is_heard_of(world, *manifests):
    for each in world.apply(manifests):
        world.wait_reason(each["kind"], each["metadata"]["name"], "BrokerUnavailable", timeout=10)


@pytest.mark.parametrize("status", [400, 401])
def test_the_watches_start_again_when_one_fails_while_others_wait_for_an_answer(memory, world, kube_proxy, status):
    held = kube_proxy.hang(path=rf"{API_VERSION}/(?!queues)\w+\?watch=true", times=len(KINDS) - 1)
    refusal = kube_proxy.reply(status, path="/queues.*watch=true", times=1)
    kube_proxy.delay(1, path=r"/queues\?limit")
    memory.operator(kube_proxy.url)
    eventually(lambda: held.hits == held.times)
    assert not refusal.hits
    eventually(lambda: refusal.hits)
    assert_is_heard_of(world, resource("Queue", "orders"), resource("Exchange", "events", type="topic"))


def test_a_kind_that_the_api_server_did_not_offer_at_first_is_watched_later(memory, world, kube_proxy):
    missing = kube_proxy.reply(404, path=f"^/apis/{API_VERSION}$", times=1)
    operator = memory.operator(kube_proxy.url)
    eventually(lambda: "Nothing watches" in operator.output(), timeout=watches.LOST_SECONDS + 5)
    assert missing.hits == 1
    assert_is_heard_of(world, resource("Queue", "orders"))
