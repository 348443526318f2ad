"""Queues and exchanges that were there before Warren."""

from tests.support import resource
from tests.support.topology import (
    policy_of,
    put_policy,
    put_queue,
    wait_event,
)


def queue(name="orders", /, **spec):
    return resource("Queue", name, **spec)


def test_a_mismatch_writes_nothing_and_ends_when_the_spec_matches(watched, proxy):
    world = watched
    put_queue(world, "orders", "classic", max_priority=5)
    world.api.put("exchanges", world.vhost, "x", type="topic", durable=True)
    world.api.put("exchanges", world.vhost, "fleeting", type="topic", durable=True, auto_delete=True)
    world.apply(
        queue(type="classic", arguments={"x-max-priority": 10}, deletionPolicy="Delete"),
        resource("Exchange", "x", type="topic", internal=True),
        resource("Exchange", "fleeting", type="topic", deletionPolicy="Delete"),
    )
    world.wait_reason("Queue", "orders", "Mismatch", saying="x-max-priority 5, not 10")
    world.wait_reason("Exchange", "x", "Mismatch", saying="Set internal to false")
    world.wait_reason("Exchange", "fleeting", "Mismatch", saying="auto-delete")
    world.delete("Exchange", "fleeting")
    world.wait_gone("Exchange", "fleeting")
    assert proxy.writes == []
    world.settle(queue(type="classic", arguments={"x-max-priority": 5}), resource("Exchange", "x", type="topic"))


def test_adoption_that_would_hide_a_key_needs_consent(watched, proxy):
    world = watched
    put_policy(world, "theirs", "^orders$", {"max-length": 1000})
    put_queue(world, "orders")
    world.apply(queue())
    world.wait_reason(
        "Queue", "orders", "Conflict", saying="policy 'theirs', and adopting it would hide max-length=1000"
    )
    assert proxy.writes == []

    world.settle(queue(managePolicy=False))
    assert world.status("Queue", "orders")["policy"] == "theirs"
    assert proxy.writes == []

    world.settle(queue(overridePolicies=True))
    assert wait_event(world, "orders", "PolicyHidden", "'theirs', and with it max-length")["type"] == "Warning"
    world.settle(queue(maxLength=1000))
    assert "hiddenPolicy" not in world.status("Queue", "orders")

    world.settle(queue(managePolicy=False))
    assert policy_of(world, "orders")["name"] == "theirs"
