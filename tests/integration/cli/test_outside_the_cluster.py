"""The commands from outside the cluster: forwarded ports, missing permissions, completion."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import eventually, resource, start_rabbitmq
from tests.support.kubelet import Kubelet
from tests.support.terminal import bury, take_all, wait_totals, warren, warren_json
from warren.sandbox import free_port
from warren.sandbox.certificates import Authority


def manifest(kind, name, api="v1", labels=None, **rest):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "labels": labels or {}}, **rest}


@contextlib.contextmanager
def behind_a_service(world, management_port, amqp_port):
    """Queue `jobs` is set up, and then the Broker is pointed at a Service, which only a forwarded port reaches."""
    world.settle(resource("Queue", "jobs"))
    bury(world, ["x" * 100_000] * 20)
    with Kubelet(world.plane, {15672: management_port, 5672: amqp_port}) as kubelet:
        world.kube.apply(manifest("Node", world.id))
        node = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
        }
        world.kube.patch("Node", world.id, {"status": node}, None, "status")
        container = {"name": "rabbitmq", "image": "rabbitmq", "ports": [{"name": "web", "containerPort": 15672}]}
        eventually(lambda: world.find("ServiceAccount", "default"))
        for name in ("mq-0", "mq-1"):
            world.apply(
                manifest("Pod", name, labels={"app": "mq"}, spec={"nodeName": world.id, "containers": [container]})
            )
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        world.patch("Pod", "mq-1", {"status": ready}, subresource="status")
        ports = [{"name": "web", "port": 80, "targetPort": "web"}, {"name": "amqp", "port": 5672}]
        world.apply(manifest("Service", "mq", spec={"selector": {"app": "mq"}, "ports": ports}))
        # The operator is outside the cluster too, and is not to look these names up.
        world.operator.stop()
        host = f"mq.{world.namespace}.svc"
        world.apply(world.broker(managementUrl=f"http://{host}", amqpUrl=f"amqp://{host}"))
        yield kubelet
        world.delete("Broker", "default")
        world.kube.delete("Node", world.id)


@pytest.fixture
def kubelet(world):
    with behind_a_service(world, world.rabbitmq.management_port, world.rabbitmq.amqp_port) as kubelet:
        yield kubelet


def test_a_port_is_forwarded_to_a_ready_pod_of_the_service(world, kubelet):
    wait_totals(world, {"jobs.dlq": 20})
    assert warren_json(world, "status")["queues"][0]["deadLetters"] == 20
    assert warren_json(world, "dlq", "replay", "jobs")["messages"] == 20
    assert {message.text for message in take_all(world, "jobs")} == {"x" * 100_000}
    assert set(kubelet.forwarded) == {("mq-1", 15672), ("mq-1", 5672)}

    del kubelet.ports[5672]
    failure = warren(world, "dlq", "list", "jobs", exits=1).stderr
    assert f"Cannot forward port 5672 of pod {world.namespace}/mq-1: connection refused" in failure


def test_a_certificate_is_checked_against_the_services_name(make_world, tmp_path):
    authority, https, amqps = Authority(tmp_path), free_port(), free_port()
    pair = authority.issue("server", ["mq"])
    files = {"cacertfile": authority.certificate, "certfile": pair.certificate, "keyfile": pair.key}
    config = [f"listeners.ssl.default = 127.0.0.1:{amqps}", f"management.ssl.port = {https}"]
    config += [f"{side}.{key} = {file}" for side in ("ssl_options", "management.ssl") for key, file in files.items()]
    with start_rabbitmq(config=[*config, "management.ssl.ip = 127.0.0.1", "ssl_options.verify = verify_none"]) as own:
        world = make_world(own)
        world.put_secret("ca", **{"ca.crt": authority.certificate.read_text()})
        with behind_a_service(world, https, amqps):
            tls = {"caSecretRef": {"name": "ca"}}
            world.apply(world.broker(managementUrl="https://mq:80", amqpUrl="amqps://mq:5672", tls=tls))
            assert warren_json(world, "dlq", "list", "jobs")["count"] == 20
            world.apply(world.broker(managementUrl=f"https://mq.{world.namespace}.svc:80", tls=tls))
            failure = warren(world, "dlq", "list", "jobs", exits=1).stderr
            assert "mismatch" in failure and ".svc:80 (forwarded)" in failure


def wait_allowed(world, account, group, name, verb):
    """The API server learns of an edited Role through a watch."""
    kind, _, part = name.partition("/")
    asked = {"namespace": world.namespace, "group": group, "resource": kind, "subresource": part, "verb": verb}
    review = {"spec": {"user": f"system:serviceaccount:{world.namespace}:{account}", "resourceAttributes": asked}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: world.kube.endpoint.request("POST", path, review)["status"]["allowed"])


def test_each_missing_permission_is_named(world, kubelet):
    rbac = "rbac.authorization.k8s.io"
    world.apply(manifest("ServiceAccount", "dev"))
    subjects = [{"kind": "ServiceAccount", "name": "dev", "namespace": world.namespace}]
    role = {"apiGroup": rbac, "kind": "Role", "name": "dev"}
    world.apply(manifest("RoleBinding", "dev", f"{rbac}/v1", subjects=subjects, roleRef=role))
    token = world.plane.kubectl("create", "token", "dev", "-n", world.namespace).strip()
    env = {"KUBECONFIG": str(world.plane.write_kubeconfig(world.id, token=token))}
    rules = []
    for group, name, verbs, saying in [
        ("warren.dev", "queues", ["get"], "get queues.warren.dev"),
        ("warren.dev", "brokers", ["get"], "get brokers.warren.dev"),
        ("", "secrets", ["get"], "get secrets"),
        ("", "services", ["get"], "get services"),
        ("", "pods", ["list"], "list pods"),
        ("", "pods/portforward", ["get", "create"], "get and create pods/portforward"),
    ]:
        failure = warren(world, "dlq", "list", "jobs", env=env, exits=1).stderr
        assert f"You lack the permission to {saying} in namespace {world.namespace}" in failure
        if name == "secrets":
            login = f"//{world.rabbitmq.username}:{world.rabbitmq.password}@"
            own = {"WARREN_MANAGEMENT_URL": world.rabbitmq.management_url.replace("//", login)}
            listed = warren_json(world, "dlq", "list", "jobs", "--amqp-url", world.rabbitmq.amqp_url, env=env | own)
            assert listed["count"] == 20
        rules.append({"apiGroups": [group], "resources": [name], "verbs": verbs})
        world.apply(manifest("Role", "dev", f"{rbac}/v1", rules=rules))
        wait_allowed(world, "dev", group, name, verbs[0])
    assert warren_json(world, "dlq", "list", "jobs", env=env)["count"] == 20


def test_the_shell_completes_the_names_of_queues(world):
    world.apply(resource("Queue", "jobs"), resource("Queue", "mail"))
    line = f"warren dlq replay -n {world.namespace} j"
    env = {"_WARREN_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": "5"}
    program = Path(sys.executable).with_name("warren")
    assert subprocess.check_output([program], env=world.plane.env | env, text=True).split() == ["jobs"]
