"""A renamed User's Secret changes hands."""

import pytest

from tests.support import resource
from tests.support.topology import remove


@pytest.mark.parametrize("secret", [None, "login"], ids=["a Secret of its own", "the same Secret"])
def test_a_renamed_user_keeps_its_password(world, secret):
    spec = {"name": f"{world.id}-app", **({"secretName": secret} if secret else {})}
    world.settle(resource("User", "old", **spec))
    before = world.secret(secret or "old-rabbitmq")
    world.settle(resource("User", "new", **spec))
    assert world.secret(secret or "new-rabbitmq") == before
    remove(world, "User", "old")
    world.eventually(lambda: world.status("User", "new").get("owned"))
    owners = world.get("Secret", secret or "new-rabbitmq")["metadata"]["ownerReferences"]
    assert [owner["name"] for owner in owners] == ["new"]
    assert world.secret(secret or "new-rabbitmq") == before and world.connect(uri=before["uri"]).channel()
