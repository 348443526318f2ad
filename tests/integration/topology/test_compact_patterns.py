"""A Broker's `compactPatterns`."""

from tests.support import eventually, on_versions, resource
from tests.support.topology import fill, policy_of, reject_all, texts


@on_versions()
def test_patterns_change_their_form_without_dropping_held_dead_letters(world):
    names, route = [f"shop.region-{number}" for number in range(3)], {"deadLetter": {"exchange": "amq.fanout"}}
    world.settle([resource("Queue", name, **route) for name in names])
    held = [text for name in names for text in fill(world, name, 2, prefix=name)]
    for name in names:
        reject_all(world, name, 2)
    world.delete("Queue", names[0])
    for compact, pattern in (
        (False, r"^(?:shop\.region-0|shop\.region-1|shop\.region-2)\z"),
        (None, r"^(?:shop\.region-(?:0|1|2))\z"),
    ):
        world.settle(world.broker(compactPatterns=compact))
        eventually(lambda p=pattern: [each["pattern"] for each in world.api.get("policies", world.vhost)] == [p])
        assert all(policy_of(world, name) for name in names)
    world.settle(resource("Queue", "catcher", bindings=[{"exchange": "amq.fanout"}]))
    assert texts(world, "catcher", 6) == sorted(held)
