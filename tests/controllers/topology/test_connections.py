"""Reaching a broker: rotation, redirects, a RabbitmqCluster, and a node that is behind."""

import pytest

from tests.support import resource
from tests.support.world import custom_kind


def test_credentials_never_follow_a_redirect(memory, watched, proxy):
    with memory.http_proxy(watched.rabbitmq.management_url) as elsewhere:
        proxy.reply(307, headers={"Location": f"{elsewhere.url}/api/overview"})
        watched.wait_reason("Broker", "default", "NotRabbitMQ", saying="redirect")
        assert elsewhere.requests == []


def test_a_host_that_hides_the_cluster_id_still_works(proxy, make_world):
    proxy.reply(403, b"Forbidden", path="global-parameters")
    make_world(broker={"managementUrl": proxy.url}).settle(resource("Queue", "jobs"))


def test_a_rotated_password_is_used_without_a_restart(make_world):
    world = make_world(broker=False)
    username, password = world.new_user()
    world.put_secret("rabbitmq", username=username, password=password)
    # With an hour between resyncs, only the 401 can make Warren read the Secret again.
    world.settle(world.broker(resyncInterval="1h"), resource("Queue", "before"))
    world.api.put("users", username, password="rotated", tags="policymaker")
    world.put_secret("rabbitmq", username=username, password="rotated")
    world.settle(resource("Queue", "after"))


def test_a_rabbitmq_cluster_gives_the_address_and_the_credentials(make_world):
    world = make_world(broker=False)
    rabbitmq = world.rabbitmq
    world.plane.install_crds([custom_kind("rabbitmq.com", "RabbitmqCluster", "v1beta1")])
    spec = {"rabbitmqClusterRef": {"name": "mq"}, "defaultVhost": world.vhost, "resyncInterval": "1s"}
    world.apply(resource("Broker", "default", **spec))
    world.wait_reason("Broker", "default", "SecretMissing", saying="RabbitmqCluster")
    named = {"metadata": {"name": "mq"}}
    world.apply({"apiVersion": "rabbitmq.com/v1beta1", "kind": "RabbitmqCluster", **named})
    world.wait_reason("Broker", "default", "SecretMissing", saying="mq-default-user")
    world.put_secret("mq-default-user", username=rabbitmq.username, password=rabbitmq.password)
    ports = [{"name": "amqp", "port": rabbitmq.amqp_port}, {"name": "management", "port": rabbitmq.management_port}]
    world.apply({"apiVersion": "v1", "kind": "Service", "spec": {"ports": ports}, **named})
    world.settle(resource("Queue", "jobs"), resource("User", "app"))
    secret = world.secret("app-rabbitmq")
    assert (secret["host"], secret["port"]) == (f"mq.{world.namespace}.svc", str(rabbitmq.amqp_port))

    # The Cluster Operator makes no default Secret then, though its status goes on naming one.
    backend = {"secretBackend": {"externalSecret": {"name": "own"}}}
    status = {"defaultUser": {"secretReference": {"name": "mq-default-user"}}}
    world.patch("rabbitmq.com/v1beta1/RabbitmqCluster", "mq", {"spec": backend, "status": status})
    world.delete("Secret", "mq-default-user")
    world.wait_reason("Broker", "default", "SecretMissing", saying="/own does not exist")
    conf = f"default_user = {rabbitmq.username}\ndefault_pass = {rabbitmq.password}\n"
    world.put_secret("own", **{"default_user.conf": conf})
    world.wait_ready("Broker", "default")


@pytest.mark.parametrize("write", [("POST", "/bindings/"), ("PUT", "/policies/")], ids=["catching up", "a policy"])
def test_old_policies_after_a_write_cost_no_queue_its_policy(watched, proxy, write):
    world = watched
    world.settle(resource("Queue", "first"))
    old = world.api.get("policies", world.vhost)
    world.settle(resource("Queue", "second"))
    faults = []

    def change_to_a_node_that_is_behind(_):
        faults.append(proxy.before(lambda _: proxy.disconnect(), method="GET", path="/bindings/", times=1))
        faults.append(proxy.rewrite(lambda _: old, method="GET", path="/api/policies/", times=1))

    proxy.requests.clear()
    proxy.before(change_to_a_node_that_is_behind, method=write[0], path=write[1], times=1)
    world.settle(resource("Queue", "third"))
    assert [fault.hits for fault in faults] == [1, 1]
    patterns = [write.json["pattern"] for write in proxy.writes if "/policies/" in write.path]
    assert patterns
    assert all("second" in pattern for pattern in patterns)
