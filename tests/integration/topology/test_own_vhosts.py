"""A vhost for each preview namespace, and what goes when the namespace does."""

import yaml

from tests.support import resource
from tests.support.namespaces import allow_previews, preview
from tests.support.terminal import warren_json
from tests.support.topology import FINALIZER_BOUND

GONE = {"deletionPolicy": "Delete"}


def limits(world, vhost):
    return world.api.get("vhost-limits", vhost)[0]["value"]


def test_a_namespace_makes_and_uses_its_own_vhost_within_the_caps_and_takes_it_along(world):
    allow_previews(world, resyncInterval="1h")
    namespace, ref = preview(world)
    manifests = [
        resource("Queue", "jobs", vhost=namespace, **ref),
        resource("User", "app", vhost=namespace, consume=["jobs"], **ref),
        resource("Vhost", namespace, limits={"maxQueues": 3, "maxConnections": 500}, **ref, **GONE),
    ]
    planned = warren_json(world, "plan", "-", "-n", namespace, "--strict", input=yaml.safe_dump_all(manifests))
    assert "create quorum queue 'jobs'" in [each["step"] for each in planned["steps"]]
    world.settle(manifests, namespace=namespace)
    assert world.connect(uri=world.secret("app-rabbitmq", namespace)["uri"]).drain("jobs") == []
    assert limits(world, namespace) == {"max-queues": 3, "max-connections": 5}

    world.patch("Vhost", namespace, {"status": {"owned": None, "ownership": None}}, namespace, "status")
    world.settle(resource("Vhost", namespace, tags=["x"], limits={"maxQueues": -1}, **ref, **GONE), namespace=namespace)
    assert limits(world, namespace) == {"max-queues": 10, "max-connections": 5}

    world.apply(resource("Queue", "elsewhere", **ref), resource("Vhost", "second", **ref), namespace=namespace)
    for kind, name in (("Queue", "elsewhere"), ("Vhost", "second")):
        world.wait_reason(kind, name, "NotAllowed", namespace)
    world.kube.delete("Namespace", namespace)
    world.wait_gone("Vhost", namespace, namespace, timeout=FINALIZER_BOUND)
    assert (world.api.find("vhosts", namespace), world.api.find("users", f"{namespace}.app")) == (None, None)
