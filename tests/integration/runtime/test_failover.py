"""Two operator processes and one Lease."""

import contextlib

import pytest

from tests.support import HttpProxy, eventually, resource
from warren.kube.lease import NOBODY
from warren.sandbox import Operator


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def world(bare_world, operator):
    operator.stop()
    return bare_world


@pytest.fixture
def contender(world, plane, stack):
    """Starts an operator, with a proxy of its own in front of the API server."""

    def start():
        proxy = stack.enter_context(HttpProxy.for_apiserver(plane))
        args = ["--leader-elect", f"--lease={world.namespace}/warren", f"--namespace={world.namespace}"]
        return stack.enter_context(Operator(proxy.kubeconfig, *args)), proxy

    return start


def leads(operator):
    return "\nwarren_leader 1.0\n" in operator.metrics()


def test_a_standby_is_idle_until_the_leader_hands_over(world, contender):
    first, _ = contender()
    eventually(lambda: leads(first))
    second, second_api = contender()
    world.settle(world.broker(), resource("Queue", "before"))
    assert second_api.writes == []
    assert not leads(second) and "warren_resources" not in second.metrics()

    second_api.hang(path="/leases")
    first.stop()
    assert first.process.exit_code == 0
    # Given up, so that nobody has to wait for it to run out.
    assert world.get("Lease", "warren")["spec"]["holderIdentity"] == NOBODY
    second_api.heal()
    world.settle(resource("Queue", "after"))
    assert leads(second)
    assert world.get("Lease", "warren")["spec"]["leaseTransitions"] == 1
