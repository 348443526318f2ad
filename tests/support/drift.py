"""A small topology, and ways to damage it behind Warren's back. For real servers and memory."""

from tests.support.topology import policy_of, put_queue
from tests.support.world import resource

TOPOLOGY = [
    resource("Exchange", "x", type="direct", unroutableQueue="lost"),
    resource("Queue", "jobs", deliveryLimit=3, bindings=[{"exchange": "x", "routingKeys": ["a"]}]),
    resource("Binding", "b", exchange="x", toQueue="jobs", routingKeys=["b"]),
]


def edit_policy(world, **changes):
    policy = policy_of(world, "jobs")
    world.api.put("policies", world.vhost, policy["name"], **{**policy, **changes})


def recreate_queue(world):
    world.api.delete("queues", world.vhost, "jobs")
    put_queue(world, "jobs")


def recreate_exchange(world):
    world.api.delete("exchanges", world.vhost, "x")
    world.api.put("exchanges", world.vhost, "x", type="direct", durable=True)
