"""A quorum queue that was made while its cluster formed."""

import secrets

import pytest

from tests.support import eventually, resource, start_rabbitmq

ON_PURPOSE = {"arguments": {"x-quorum-initial-group-size": 1}, "deadLetter": {"enabled": False}}


@pytest.mark.slow
def test_too_few_members_are_reported_until_the_queue_has_grown(make_world):
    cookie = secrets.token_hex(16)
    first, second = (start_rabbitmq(node=name, cookie=cookie) for name in ("first", "second"))
    # The nodes find each other through one port mapper.
    second.server.env["ERL_EPMD_PORT"] = str(first.epmd_port)
    with first:
        world = make_world(first)
        world.settle(resource("Queue", "early"), resource("Queue", "single", **ON_PURPOSE))
        assert "member" not in world.condition("Queue", "early")["message"]
        second.config += [
            "cluster_formation.peer_discovery_backend = classic_config",
            f"cluster_formation.classic_config.nodes.1 = {first.node}",
            f"cluster_formation.classic_config.nodes.2 = {second.node}",
        ]
        second.api = first.api
        with second:
            world.wait_reason("Queue", "early", "Ready", saying="queue 'early' has a member on only 1 of 2 nodes")
            assert "member" not in world.condition("Queue", "single")["message"]
            first.ctl("grow", second.node, "all", program="rabbitmq-queues")
            eventually(lambda: "member" not in world.condition("Queue", "early")["message"])
