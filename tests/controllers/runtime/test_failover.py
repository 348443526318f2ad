"""Two operators and one Lease; and what /healthz says."""

import pytest

from tests.support import eventually, resource, stays
from tests.support.memory import World
from warren.kube.errors import KubeError
from warren.runtime.app import RELIST_SECONDS
from warren.sandbox import HttpError


@pytest.fixture
def world(plane, rabbitmq):
    return World(plane, rabbitmq, broker=False)


@pytest.fixture
def contender(memory, world):
    """Starts an operator, with a proxy of its own in front of the API server."""

    def start():
        proxy = memory.http_proxy(world.plane.url)
        return memory.operator(proxy.url, leader_elect=True, lease=f"{world.namespace}/warren"), proxy

    return start


def writes(proxy):
    return [request for request in proxy.writes if "/leases" not in request.path]


def test_a_leader_frozen_past_its_lease_writes_nothing_when_it_thaws(world, contender, proxy):
    first, first_api = contender()
    world.settle(world.broker(managementUrl=proxy.url), resource("Queue", "before"))
    second, second_api = contender()

    first.freeze()
    world.settle(resource("Queue", "meanwhile"))
    assert writes(second_api)

    # There is work for whoever thinks that it leads, and the first cannot find out that it does not.
    second.kill()
    world.api.delete("queues", world.vhost, "before")
    world.apply(resource("Queue", "after"))
    earlier = len(writes(first_api)), len(proxy.writes)
    with first_api.reply(503, path="/leases"):
        first.thaw()
        eventually(lambda: "Not written" in first.output(), explain=first.output)
        stays(lambda: (len(writes(first_api)), len(proxy.writes)) == earlier, 60)

    eventually(lambda: not first.running)
    assert isinstance(first.error, KubeError) and "Another operator has taken the Lease" in str(first.error)
    assert (len(writes(first_api)), len(proxy.writes)) == earlier
    assert world.queue("before") is world.queue("after") is None


def test_a_leader_that_could_not_renew_pauses_and_goes_on(world, contender):
    leader, api = contender()
    world.settle(world.broker(), resource("Queue", "jobs"))

    def repairs_are_refused():
        world.api.delete("queues", world.vhost, "jobs")
        return "Not written" in leader.output()

    with api.reply(503, path="/leases"):
        eventually(repairs_are_refused, interval=1)
        assert leader.endpoint.answers("/healthz")
    eventually(lambda: world.queue("jobs"))
    assert leader.metric("warren_leader") == 1
    assert leader.output().count("Cannot use Lease") == 1


def test_health_fails_for_a_stuck_watch_and_not_for_a_broker_that_is_down(memory, world, kube_proxy, proxy):
    stuck = kube_proxy.hang(path="/queues.*watch=true")
    operator = memory.operator(kube_proxy.url)

    proxy.reply(503)
    world.apply(world.broker(managementUrl=proxy.url))
    world.wait_reason("Broker", "default", "Unreachable")
    stays(lambda: operator.endpoint.answers("/healthz"), 4 * RELIST_SECONDS, interval=10)

    world.apply(resource("Queue", "jobs"))
    eventually(lambda: not operator.endpoint.answers("/healthz"), 10 * RELIST_SECONDS, interval=10)
    with pytest.raises(HttpError, match="watch of the kind Queue"):
        operator.endpoint.request("GET", "/healthz")
    stuck.lift()
    eventually(lambda: operator.endpoint.answers("/healthz"), 2 * RELIST_SECONDS, interval=10)
