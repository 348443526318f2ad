"""Quorum queues that are deleted while a member does not answer, and whose names come back."""

import contextlib
import os

import pytest

from tests.support import HttpProxy, eventually, resource
from tests.support.cluster import Cluster
from tests.support.terminal import take_all, texts

JOBS = resource("Queue", "jobs", deletionPolicy="Delete", bindings=[{"exchange": "amq.direct", "routingKeys": ["k"]}])
SILENT = {"Raft State": "nodedown", "Term": "", "Last Log Index": ""}


def marks(world):
    return [each["name"] for each in world.api.get("exchanges", world.vhost) if each["name"].endswith(".unproven")]


def as_on_a_cluster(queues):
    return [{**queue, "members": ["a", "b", "c"]} for queue in queues]


def test_a_queue_that_is_applied_again_is_not_bound_until_its_members_have_fresh_logs(make_world, rabbitmq):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world = make_world(broker={"managementUrl": proxy.url})
        proxy.rewrite(as_on_a_cluster, method="GET", path=r"/queues/[^/]*\?")
        with proxy.rewrite(lambda members: [*members, SILENT], path="/status"):
            world.settle(JOBS)  # A new name is not held up.
            world.delete("Queue", "jobs")
            world.wait_gone("Queue", "jobs")
            world.operator.stop()
            world.operator.start()
            world.apply(JOBS)
            world.wait_reason("Queue", "jobs", "Waiting", saying="Bring all its nodes back")
            assert not [each for each in world.api.get("bindings", world.vhost) if each["source"]]
            old_log = proxy.rewrite(lambda members: [{**each, "Term": 13} for each in members], path="/jobs/status")
            proxy.before(lambda _: old_log.lift(), method="DELETE", path="/queues/.*/jobs$")
        world.wait_ready("Queue", "jobs")
        methods = [each.method for each in proxy.writes if each.path == f"/api/queues/{world.vhost}/jobs"]
        assert methods == ["PUT", "DELETE", "PUT", "DELETE", "PUT"]
        eventually(lambda: not marks(world))


@pytest.mark.skipif(not os.environ.get("WARREN_REPLACE_LONG"), reason="It starts three nodes: make replace-kills")
@pytest.mark.parametrize("by_hand", [False, True], ids=["deleted by Warren", "deleted by hand"])
def test_a_member_that_misses_the_deletion_of_a_queue_costs_no_message(make_world, by_hand):
    with contextlib.ExitStack() as stack:
        cluster = Cluster(stack)
        world = make_world(cluster.nodes[0])
        stack.callback(world.close)
        world.settle(JOBS)
        world.amqp.publish_many("k", map(str, range(300)), exchange="amq.direct")
        take_all(world, "jobs")
        links = cluster.links_of(cluster.nodes[2])
        for link in links:
            link.refuse()
        if by_hand:
            world.api.delete("queues", world.vhost, "jobs")
        else:
            world.delete("Queue", "jobs")
            world.wait_gone("Queue", "jobs")
            world.apply(JOBS)
        world.wait_reason("Queue", "jobs", "Waiting", saying="has the name of a deleted queue")
        for link in links:
            link.heal()
        world.wait_ready("Queue", "jobs", timeout=240)
        sent = [f"new {number}" for number in range(300)]
        world.amqp.publish_many("k", sent, exchange="amq.direct")
        assert texts(take_all(world, "jobs")) == sent
        eventually(lambda: not marks(world))
