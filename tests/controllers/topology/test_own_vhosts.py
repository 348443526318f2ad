"""A vhost for each preview namespace, and what goes when the namespace does."""

from tests.support import eventually, resource
from tests.support.namespaces import allow_previews, preview
from tests.support.topology import FINALIZER_BOUND, remove, wait_event, wait_passes

GONE = {"deletionPolicy": "Delete"}


def test_a_vhost_that_the_namespace_did_not_create_is_neither_used_nor_deleted(watched, proxy):
    world = watched
    allow_previews(world, managementUrl=proxy.url, resyncInterval="1s")
    world.settle(resource("Queue", "keeps-passes-coming"))
    namespace, ref = preview(world)
    world.new_vhost(namespace)
    written = len(proxy.writes)
    inside = {"vhost": namespace, **ref}
    world.apply(resource("Queue", "jobs", **inside), resource("User", "app", **inside), namespace=namespace)
    world.wait_reason("Queue", "jobs", "Waiting", namespace, saying="once a Vhost")
    world.apply(resource("Vhost", namespace, **ref, **GONE), namespace=namespace)
    world.wait_reason("Vhost", namespace, "Conflict", namespace)
    for kind, name in (("Queue", "jobs"), ("User", "app")):
        world.wait_reason(kind, name, "NotAllowed", namespace)
    remove(world, "Vhost", namespace, namespace=namespace)
    wait_passes(proxy, 1)
    assert proxy.writes[written:] == []


def test_a_queue_goes_even_if_the_retained_vhost_resource_went_first(world):
    allow_previews(world)
    namespace, ref = preview(world)
    manifests = [resource("Vhost", namespace, **ref), resource("Queue", "jobs", vhost=namespace, **ref, **GONE)]
    world.settle(manifests, namespace=namespace)
    remove(world, "Vhost", namespace, namespace=namespace)
    remove(world, "Queue", "jobs", namespace=namespace)
    assert world.api.get("queues", namespace) == []


def test_a_namespace_with_its_own_broker_removes_what_it_asked_to(make_world):
    world = make_world(broker=False)
    namespace, vhost = world.new_namespace(), world.new_vhost(create=False)
    world.put_secret("rabbitmq", namespace, username=world.rabbitmq.username, password=world.rabbitmq.password)
    world.settle(
        world.broker(defaultVhost=vhost, resyncInterval="1s"),
        resource("Vhost", vhost, **GONE),
        resource("Queue", "jobs", **GONE),
        resource("User", "app"),
        namespace=namespace,
    )
    world.kube.delete("Namespace", namespace)
    for kind, name in (("Queue", "jobs"), ("User", "app"), ("Vhost", vhost)):
        world.wait_gone(kind, name, namespace, timeout=FINALIZER_BOUND)
    assert (world.api.find("vhosts", vhost), world.api.find("users", f"{namespace}.app")) == (None, None)
    assert "writeSecrets" not in world.operator_log()


def test_resources_that_are_deleted_together_with_their_broker_are_cleaned_up(world):
    world.settle(resource("Queue", "jobs", **GONE))
    for kind, name in (("Secret", "rabbitmq"), ("Broker", "default"), ("Queue", "jobs")):
        world.delete(kind, name)
    wait_event(world, "jobs", "Deleted")
    eventually(lambda: world.api.get("queues", world.vhost) == [])
