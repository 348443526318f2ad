"""What a Policy may govern, and whose it is."""

import pytest

from tests.support import eventually, resource
from tests.support.topology import policy_of, put_queue


def marks(world):
    rows = world.api.get("global-parameters")
    return [
        row["value"]["name"]
        for row in rows
        if row["name"].startswith("warren:") and row["value"]["vhost"] == world.vhost
    ]


def test_a_policy_never_takes_a_queue_from_warren(world):
    world.settle(resource("Queue", "jobs"))
    ttl = {"pattern": "jobs", "definition": {"message-ttl": 1}}
    world.settle(resource("Policy", "edited", deletionPolicy="Delete", **ttl))
    world.apply(
        resource("Policy", "tie", priority=100, **ttl),
        resource("Policy", "edited", priority=101, deletionPolicy="Delete", **ttl),
        resource("Policy", "cap", operator=True, pattern="^jobs$", definition={"overflow": "drop-head"}),
    )
    for name in ("tie", "edited", "cap"):
        world.wait_reason("Policy", name, "Conflict", saying="queue 'jobs")
    assert policy_of(world, "jobs")["name"].startswith("warren:")
    assert world.api.find("policies", world.vhost, "tie") is None

    world.delete("Policy", "edited")
    world.wait_gone("Policy", "edited")
    assert world.api.find("policies", world.vhost, "edited") is None


@pytest.mark.parametrize("is_deleted", [False, True], ids=["edited", "deleted"])
def test_a_policy_keeps_at_least_once_for_dead_letters_that_the_counts_do_not_show_yet(
    memory, watched, proxy, is_deleted
):
    keeps = {"dead-letter-exchange": "missing", "dead-letter-strategy": "at-least-once", "overflow": "reject-publish"}
    spec = {"pattern": "^theirs$", "deletionPolicy": "Delete"}
    put_queue(watched, "theirs")
    watched.settle(resource("Policy", "p", definition=keeps, **spec))
    if is_deleted:
        watched.delete("Policy", "p")
    else:
        watched.apply(resource("Policy", "p", definition={"max-length": 9}, **spec))
    memory.time.sleep(4)
    with proxy.rewrite(lambda rows: [{**row, "messages": 3} for row in rows], path="/api/queues/[^/]+$"):
        memory.time.sleep(30)
        assert policy_of(watched, "theirs")["definition"] == keeps
    eventually(lambda: (watched.api.find("policies", watched.vhost, "p") or {}).get("definition") != keeps)


def test_a_retained_policy_stays_its_brokers_until_it_is_taken_over_or_gone(world):
    spec = {"name": "ttl", "pattern": "^tmp", "definition": {"expires": 60000}}
    world.settle(world.broker("other"), resource("Policy", "first", **spec))
    world.delete("Policy", "first")
    world.wait_gone("Policy", "first")
    spec["brokerRef"] = {"name": "other"}
    world.apply(resource("Policy", "second", **spec))
    world.wait_reason("Policy", "second", "Conflict", saying=f"the id '{world.id}'")
    world.apply(resource("Policy", "second", metadata={"annotations": {"warren.dev/take-over": "true"}}, **spec))
    eventually(lambda: world.status("Policy", "second").get("tookOver"))

    world.delete("Policy", "second")
    world.wait_gone("Policy", "second")
    assert marks(world) == ["ttl"]
    world.api.delete("policies", world.vhost, "ttl")
    eventually(lambda: marks(world) == [])
