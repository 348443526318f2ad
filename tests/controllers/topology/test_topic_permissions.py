"""A User's topic permissions, under both of its logins."""

import re

from tests.support import eventually, resource
from tests.support.rotation import SECRET, rotate


def test_a_rotation_keeps_the_keys_that_username_stood_for(world):
    own = {"exchange": "amq.topic", "write": "^{username}-", "read": "^{username}-"}
    world.settle(resource("User", "app", publish=["amq.topic"], topicPermissions=[own]))
    first = world.secret(SECRET)["username"]
    rotate(world, "1")
    eventually(lambda: world.secret(SECRET)["username"] != first)
    second = world.secret(SECRET)["username"]

    granted = {row["user"]: row for row in world.api.get("topic-permissions")}
    assert granted[first].items() >= own.items()
    for right in ("write", "read"):
        pattern = granted[second][right].replace("{username}", re.escape(second))
        assert [bool(re.search(pattern, f"{name}-1")) for name in (first, second, "other")] == [True, True, False]
