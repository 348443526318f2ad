"""Memory is flat without the garbage collector's help, which a quiet operator gets only once in hours."""

import pytest

from tests.support import resource, stays
from tests.support.garbage import cycles
from tests.support.scaling import worker


def warrens(found):
    return {name: count for name, count in found.items() if name.startswith("warren.")}


def test_passes_and_edits_leave_nothing_of_warrens_in_a_cycle(world):
    def apply(number):
        bindings = [{"exchange": "events", "routingKeys": [f"key-{number}"]}]
        world.settle(
            resource("Exchange", "events", type="topic"),
            resource("Queue", "jobs", deliveryLimit=number, bindings=bindings),
            resource("Queue", f"slow-{number}", retry={"delays": ["1s"]}, deadLetter={"queue": "failed"}),
            resource("Queue", "own", deadLetter={"exchange": "events"}),
            worker("jobs", maxReplicas=number),
        )

    apply(1)
    with cycles() as found:
        apply(2)
    assert warrens(found) == {}


@pytest.mark.parametrize("server", ["Kubernetes", "the management API", "AMQP"])
def test_an_outage_leaves_nothing_of_warrens_in_a_cycle(memory, make_world, rabbitmq, kube_proxy, proxy, server):
    urls = {"Kubernetes": kube_proxy.url, "the management API": proxy.url, "AMQP": rabbitmq.amqp_url}
    link = memory.tcp_proxy(urls[server])
    fields = {"the management API": {"managementUrl": link.url}, "AMQP": {"amqpUrl": link.url}}
    world = make_world(broker=fields.get(server))
    world.settle(resource("Queue", "jobs"), worker("jobs"))
    stays(lambda: world.operator.running, 2)
    with cycles() as found:
        link.refuse()
        stays(lambda: world.operator.running, 12, interval=1)
        link.heal()
        stays(lambda: world.operator.running, 12, interval=1)
    assert warrens(found) == {}
