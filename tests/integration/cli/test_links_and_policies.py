"""The commands on Policies, Shovels, upstreams and super streams."""

import yaml

from tests.support import resource
from tests.support.terminal import warren, warren_json

PASSWORD = "s3cret-in-uri"


def test_plan_shows_a_conflict_a_discard_and_a_risk_and_no_password(world):
    world.settle(resource("Queue", "jobs"), resource("Exchange", "nowhere", type="fanout"))
    world.amqp.declare("theirs")
    uri = f"amqp://app:{PASSWORD}@127.0.0.1:{world.rabbitmq.amqp_port}/"
    text = yaml.safe_dump_all(
        [
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "far"}, "stringData": {"uri": uri}},
            resource("Policy", "all", pattern=".*", priority=100, definition={"max-length": 1}),
            resource("Policy", "ttl", pattern="^theirs$", definition={"message-ttl": 1}),
            resource("Shovel", "drain", source={"queue": "jobs"}, destination={"exchange": "nowhere"}),
            resource("FederationUpstream", "up", uriSecretRef={"name": "far"}),
            resource("SuperStream", "clicks", partitions=1),
        ]
    )
    planned = warren_json(world, "plan", "-", input=text)
    assert [(each["name"], each["reason"]) for each in planned["problems"]] == [
        ("all", "Conflict"),
        ("drain", "WouldLoseMessages"),
    ]
    steps = [each["step"] for each in planned["steps"]]
    assert {"create federation upstream 'up'", "create stream queue 'clicks-0'"} <= set(steps)
    assert "On queue 'theirs'" in str(planned["warnings"]) and "ShovelUnroutable" in str(planned)
    assert PASSWORD not in str(planned)
    assert world.api.get("parameters", "shovel", world.vhost) == []


def test_status_lists_what_is_retained_and_nothing_that_was_made_by_hand(world):
    world.api.put("policies", world.vhost, "by-hand", pattern="^x$", definition={"max-length": 1})
    world.amqp.declare("a")
    world.amqp.declare("b")
    world.put_secret("far", uri=world.uri())
    made = [
        resource("FederationUpstream", "up", uriSecretRef={"name": "far"}),
        resource("Policy", "ttl", pattern="^y$", definition={"message-ttl": 1}),
        resource("Shovel", "drain", source={"queue": "a"}, destination={"queue": "b"}),
        resource("SuperStream", "clicks", maxAge="1d"),
    ]
    world.settle(*made, resource("SuperStream", "declared", maxAge="1d"))
    gone = [(each["kind"], each["metadata"]["name"]) for each in made]
    for kind, name in gone:
        world.delete(kind, name)
        world.wait_gone(kind, name)
    view = warren_json(world, "status")
    assert ([(each["kind"], each["name"]) for each in view["retained"]], view["queues"]) == (gone, [])
    assert f"Shovel 'drain' in vhost '{world.vhost}'" in warren(world, "status").stdout
