"""A node of a cluster may be behind the others."""

from tests.support import resource
from tests.support.topology import policy_of, remove


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def test_catching_up_after_a_restart_undoes_nothing(memory, make_world, rabbitmq):
    with memory.http_proxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        world.settle(queue("first"))
        stale = world.api.get("policies", world.vhost)
        world.settle(queue("retained"))
        remove(world, "Queue", "retained")
        world.operator.kill()
        world.apply(queue("first", deliveryLimit=1))
        # The node serves its old policies until it has taken part in a write.
        behind = proxy.rewrite(lambda _: stale, method="GET", path=f"/api/policies/{world.vhost}")
        proxy.before(lambda _: behind.lift(), method="PUT|POST")
        world.operator.start()
        world.wait_ready("Queue", "first")
        assert [bool(policy_of(world, name)) for name in ("retained", "retained.dlq")] == [True, True]
