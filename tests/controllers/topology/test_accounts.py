"""Whose Vhosts and Users are, and when they go."""

from tests.support import resource
from tests.support.topology import wait_event


def test_other_peoples_users_and_secrets_are_not_touched(watched, proxy):
    world = watched
    name, password = world.new_user(tags="")
    world.put_secret("theirs", password=password)
    adopting = {"adopt": True, "passwordSecretRef": {"name": "theirs"}}
    world.apply(
        resource("User", "app", name=name),
        resource("User", "clash", secretName="theirs"),
        resource("User", "itself", name=world.rabbitmq.username, **adopting),
    )
    for resource_name, words in (("app", "adopt: true"), ("clash", "Secret 'theirs'"), ("itself", "another name")):
        world.wait_reason("User", resource_name, "Conflict", saying=words)
        world.delete("User", resource_name)
        world.wait_gone("User", resource_name)
    assert (proxy.writes, world.secret("theirs")) == ([], {"password": password})

    world.settle(resource("User", "app", name=name, tags=["monitoring"], deletionPolicy="Retain", **adopting))
    assert "monitoring" in world.api.get("users", name)["tags"]
    world.delete("User", "app")
    world.wait_gone("User", "app")
    assert world.rabbitmq.logs_in(name, password)


def test_a_vhost_goes_only_when_its_policy_and_its_tenants_allow(world):
    policies = {"named": "Delete", "unnamed": "Delete", "full": "IfIdle", "empty": "IfIdle", "kept": "Retain"}
    vhosts = {case: world.new_vhost(create=False) for case in policies}
    world.settle(
        [resource("Vhost", case, name=vhosts[case], deletionPolicy=policy) for case, policy in policies.items()],
        [resource("Queue", case, vhost=vhosts[case]) for case in ("named", "unnamed", "full")],
    )
    for case in policies:
        world.delete("Vhost", case)
    world.delete("Queue", "unnamed")
    world.delete("Queue", "full")
    for case in policies:
        world.wait_gone("Vhost", case, timeout=90)
    assert [case for case, name in vhosts.items() if world.api.find("vhosts", name)] == ["named", "full", "kept"]
    wait_event(world, "named", "Retained", f"Queue {world.namespace}/named")
