"""What Warren does to a workload, and what it leaves alone."""

import socket

import pytest

from tests.support import eventually, stays
from tests.support.scaling import (
    annotate,
    events,
    fill,
    queues,
    template,
    wait_event,
    wait_replicas,
    worker,
    workload,
)
from tests.support.world import custom_kind
from warren.kube.pods import DELETION_COST
from warren.sandbox import HttpError, Operator, free_port


def container(world, name):
    return world.get("Deployment", name)["spec"]["template"]["spec"]["containers"][0]


def test_an_owned_deployment_follows_its_template_and_keeps_its_count(world):
    name = "a-name-that-is-too-long-to-be-the-value-of-a-label-" + "x" * 30
    queues(world, "jobs")
    variables = [{"name": "KEPT", "value": "1"}, {"name": "DROPPED", "value": "1"}]
    first = template(env=variables, resources={"requests": {"cpu": "0.5"}})
    world.settle(worker(name, "jobs", template=first, minReplicas=2), worker("idle", "jobs", minReplicas=3))
    assert world.replicas(name) == 2

    # Never scaled so far: the count must outlive the field's change of hands.
    world.settle(worker("idle", "jobs", template=template(image="worker:2"), minReplicas=3))
    assert (container(world, "idle")["image"], world.replicas("idle")) == ("worker:2", 3)
    assert events(world, "idle", "ReplicasOverwritten") == []

    fill(world, "jobs", 3)
    wait_replicas(world, name, 3)
    second = template(image="worker:2", env=variables[:1])
    world.settle(worker(name, "jobs", template=second))
    assert container(world, name).items() >= {"image": "worker:2", "env": variables[:1], "resources": {}}.items()
    assert world.replicas(name) == 3

    world.apply(worker(name, "jobs", template=template(imgae="worker:3")))
    world.wait_reason("Worker", name, "Rejected", saying="imgae")
    fill(world, "jobs", 1)
    wait_replicas(world, name, 4)
    world.settle(worker(name, "jobs", template=second))

    world.plane.kubectl("set", "image", f"deployment/{name}", "worker=by-hand", "-n", world.namespace)
    eventually(lambda: container(world, name)["image"] == "worker:2")
    world.plane.kubectl("rollout", "restart", f"deployment/{name}", "-n", world.namespace)
    stays(lambda: world.get("Deployment", name)["spec"]["template"]["metadata"]["annotations"], 1)
    assert events(world, name, "ReplicasOverwritten") == []

    world.delete("Deployment", name)
    wait_replicas(world, name, 4)
    world.delete("Worker", name)
    world.wait_gone("Deployment", name)


def test_any_kind_with_a_scale_subresource_is_scaled_and_left_as_it_is_on_deletion(world):
    paths = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    world.plane.install_crds([custom_kind("example.test", "Pool", subresources={"scale": paths})])
    pool = {"apiVersion": "example.test/v1", "kind": "Pool", "metadata": {"name": "pool"}, "spec": {}}
    queues(world, "jobs")
    world.apply(pool, worker("pool", "jobs", target={"apiVersion": "example.test/v1", "kind": "Pool", "name": "pool"}))
    world.wait_reason("Worker", "pool", "Rejected", saying="kubectl scale")
    world.plane.kubectl("scale", "pools.example.test/pool", "--replicas=0", "-n", world.namespace)
    world.settle(
        workload("set", 0, "StatefulSet"), worker("set", "jobs", target={"kind": "StatefulSet", "name": "set"})
    )
    fill(world, "jobs", 4)
    eventually(lambda: world.get("Pool", "pool")["spec"] == {"size": 4})
    wait_replicas(world, "set", 4, kind="StatefulSet")

    for count in (3, 2):
        world.patch("Worker", "set", {"spec": {"maxReplicas": count}})
        wait_event(world, "set", "ScaledDown", f"to {count}")
    assert events(world, "set", "BusyPodsNotSpared") == [
        "Scaling down may stop a busy pod: a StatefulSet always stops its highest ordinals."
    ]
    world.delete("Worker", "set")
    stays(lambda: world.get("StatefulSet", "set")["spec"]["replicas"] == 2, 1)


def test_a_webhook_that_is_down_shows_in_the_status(world):
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments/scale"], "operations": ["UPDATE"]}
    hook = {
        "name": "down.example.test",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"},
        "rules": [rule],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    world.apply({**kind, "metadata": {"name": world.id}, "webhooks": [hook]})
    queues(world, "jobs")
    world.settle(worker("jobs"))

    def is_in_effect():
        try:
            world.patch("Deployment", "jobs", {"spec": {"replicas": 0}}, subresource="scale")
        except HttpError as error:
            return hook["name"] in error.message
        return False

    eventually(is_in_effect)
    fill(world, "jobs", 2)
    world.wait_reason("Worker", "jobs", "Rejected", saying="down.example.test")
    world.delete(kind["kind"], world.id)


def test_a_pipeline_that_resets_replicas_is_corrected_and_named(world):
    queues(world, "jobs")
    fill(world, "jobs", 3)
    (pinned,) = world.apply(workload("app", 1), manager="pipeline")
    world.settle(worker("app", "jobs", target="app"), worker("owned", "jobs"))
    for _ in range(3):
        wait_replicas(world, "app", 3)
        world.apply(workload("app", 1), manager="pipeline")
    wait_replicas(world, "app", 3)
    wait_event(world, "app", "ReplicasOverwritten", "'pipeline' set Deployment app to 1")
    assert len(events(world, "app", "ReplicasOverwritten")) == 1
    after = world.get("Deployment", "app")
    assert after["spec"] == {**pinned["spec"], "replicas": 3}
    assert not {"labels", "ownerReferences"} & after["metadata"].keys()

    wait_replicas(world, "owned", 3)
    world.plane.kubectl("scale", "deployment/owned", "--replicas=1", "-n", world.namespace)
    wait_replicas(world, "owned", 3)
    wait_event(world, "owned", "ReplicasOverwritten", "'kubectl' set Deployment owned to 1")


@pytest.fixture
def consume_from(monkeypatch):
    """`consume_from(address, amqp, queue)` consumes over a new connection from that loopback address."""

    def consume(address, amqp, queue):
        class Bound(socket.socket):
            def connect(self, peer):
                self.bind((address, 0))
                super().connect(peer)

        with monkeypatch.context() as patch:
            patch.setattr(socket, "socket", Bound)
            return amqp.consume(queue)

    return consume


def run_pods(world, name, count, network):
    """Stand in for the kubelet, which gives each pod an address. Returns the pods' names by address."""
    eventually(lambda: len(pod_names(world, name)) == count)
    addresses = {f"{network}.{n + 2}": pod for n, pod in enumerate(sorted(pod_names(world, name)))}
    for address, pod in addresses.items():
        world.patch("Pod", pod, {"status": {"podIP": address, "podIPs": [{"ip": address}]}}, subresource="status")
    return addresses


def pod_names(world, name):
    return {pod["metadata"]["name"] for pod in world.items("Pod", labelSelector=f"warren.dev/worker={name}")}


def test_the_busy_pod_is_the_one_that_stays(world, consume_from):
    queues(world, "jobs")
    # Each warning has a Worker of its own, since one that scales down twice in a second marks its pods only once.
    world.settle(worker("jobs", minReplicas=5), [worker(name, "jobs", minReplicas=2) for name in ("proxied", "unseen")])
    pods = run_pods(world, "jobs", 5, "127.0.1")
    run_pods(world, "proxied", 2, "127.0.2")
    run_pods(world, "unseen", 2, "127.0.3")
    fill(world, "jobs", 1)
    busy = "127.0.1.4"
    consume_from(busy, world.connect(), "jobs").next()
    for address in pods.keys() - {busy}:
        consume_from(address, world.connect(), "jobs")
    eventually(
        lambda: any(row.get("messages_unacknowledged") for row in world.api.get("vhosts", world.vhost, "channels"))
    )

    for name in ("jobs", "proxied"):
        annotate(world, name, "paused-replicas", "1")
    eventually(lambda: pod_names(world, "jobs") == {pods[busy]})
    assert world.get("Pod", pods[busy])["metadata"]["annotations"][DELETION_COST] == "1"
    assert events(world, "jobs", "BusyPodsNotSpared") == []
    wait_replicas(world, "proxied", 1)
    wait_event(world, "proxied", "BusyPodsNotSpared", "A proxy")

    user, password = world.new_user("policymaker")
    world.put_secret("rabbitmq", username=user, password=password)
    eventually(lambda: any(row["user"] == user for row in world.api.get("vhosts", world.vhost, "connections")))
    annotate(world, "unseen", "paused-replicas", "1")
    wait_replicas(world, "unseen", 1)
    wait_event(world, "unseen", "BusyPodsNotSpared", "monitoring tag")


def test_with_the_least_rights_in_one_namespace_it_scales_and_names_what_it_lacks(world):
    def rule(group, resources, verbs):
        return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}

    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "warren"}}
    world.operator.stop()
    world.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "warren"}},
        {
            **rbac,
            "kind": "Role",
            "rules": [
                rule("warren.dev", "*", "get list watch patch"),
                rule("", "secrets", "get"),
                rule("", "events", "create"),
                rule("apps", "deployments", "get list watch create patch"),
                rule("apps", "deployments/scale", "get patch"),
            ],
        },
        {
            **rbac,
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "warren"},
            "subjects": [{"kind": "ServiceAccount", "name": "warren", "namespace": world.namespace}],
        },
    )
    token = world.plane.kubectl("create", "token", "warren", "-n", world.namespace).strip()
    with Operator(world.plane.write_kubeconfig(world.id, token=token), "--namespace", world.namespace):
        queues(world, "jobs")
        fill(world, "jobs", 3)
        world.apply(
            workload("set", 1, "StatefulSet"),
            worker("jobs"),
            worker("set", "jobs", target={"kind": "StatefulSet", "name": "set"}),
            worker("afar", {"name": "jobs", "namespace": "default"}),
        )
        wait_replicas(world, "jobs", 3)
        world.wait_reason("Worker", "set", "Rejected", saying="rbac.scaleTargets")
        world.wait_reason("Worker", "afar", "Waiting", saying="does not watch")
        world.patch("Worker", "jobs", {"spec": {"maxReplicas": 2}})
        wait_replicas(world, "jobs", 2)
        wait_event(world, "jobs", "BusyPodsNotSpared", "rbac.patchPods=true")
