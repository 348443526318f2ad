"""A renamed User's Secret changes hands."""

import pytest

from tests.support import resource


@pytest.mark.parametrize("secret", [None, "login"], ids=["a Secret of its own", "the same Secret"])
def test_a_renamed_user_keeps_its_password_when_the_old_one_is_deleted_in_the_foreground(world, secret):
    spec = {"name": f"{world.id}-app", **({"secretName": secret} if secret else {})}
    world.settle(resource("User", "old", **spec))
    before = world.secret(secret or "old-rabbitmq")
    world.settle(resource("User", "new", **spec))
    assert world.secret(secret or "new-rabbitmq") == before
    world.plane.kubectl("delete", "wuser", "old", "-n", world.namespace, "--cascade=foreground")
    world.eventually(lambda: world.status("User", "new").get("owned"))
    assert world.secret(secret or "new-rabbitmq") == before and world.connect(uri=before["uri"]).channel()
    world.plane.kubectl("delete", "wuser", "new", "-n", world.namespace, "--cascade=foreground")
    for name in {secret or "old-rabbitmq", secret or "new-rabbitmq"}:
        world.wait_gone("Secret", name)
