"""Messages flow again once drift is repaired."""

from tests.support import eventually, on_versions, resource
from tests.support.drift import TOPOLOGY, edit_policy, recreate_exchange, recreate_queue
from tests.support.topology import (
    assert_at_rest,
    bindings,
    fill,
    policy_of,
    reject_all,
    texts,
    unbind,
    wait_passes,
)


def assert_it_works(world):
    for manifest in TOPOLOGY:
        world.wait_ready(manifest["kind"], manifest["metadata"]["name"])
    for key in "abc":
        world.amqp.publish(key, key, exchange="x")
    reject_all(world, "jobs", 2)
    assert (texts(world, "jobs.dlq", 2), texts(world, "lost", 1)) == (["a", "b"], ["c"])
    assert len(bindings(world, "x")) == 2
    assert policy_of(world, "jobs")["definition"]["delivery-limit"] == 3


def delete(collection, name):
    return lambda world: world.api.delete(collection, world.vhost, name)


@on_versions()
def test_a_damaged_topology_carries_messages_again_and_then_causes_no_write(watched, proxy):
    world = watched
    world.settle(
        TOPOLOGY,
        resource("Vhost", world.vhost, description="d", limits={"maxQueues": 1000}),
        resource("User", "app", consume=["jobs"], topicPermissions=[{"exchange": "amq.topic", "write": "^a"}]),
    )
    for damages in (
        [recreate_queue, recreate_exchange, lambda world: edit_policy(world, definition={"delivery-limit": 9})],
        [delete("queues", "jobs"), delete("queues", "jobs.dlq"), delete("exchanges", "warren.dlx.0")],
    ):
        with proxy.hang():
            for damage in damages:
                damage(world)
        wait_passes(proxy, 3)  # One may have begun before, the next sees it all, and the third shows that it has ended.
        assert_it_works(world)
    assert_at_rest(world, proxy)


@on_versions()
def test_dead_letters_held_while_their_route_was_gone_arrive_when_it_is_back(watched, proxy):
    watched.settle(resource("Queue", "jobs"))
    sent = fill(watched, "jobs", 5)
    with proxy.reply(503, method="POST"):
        unbind(watched, bindings(watched, "warren.dlx.0")[0])
        reject_all(watched, "jobs", 5)
        eventually(lambda: watched.condition("Queue", "jobs")["status"] == "False")
    assert texts(watched, "jobs.dlq", 5) == sent
