"""Which workload a Worker scales, and which it leaves alone."""

import re

from tests.support import eventually
from tests.support.scaling import (
    annotate,
    fill,
    queues,
    template,
    wait_replicas,
    worker,
    workload,
)
from tests.support.world import custom_kind


def test_an_edit_from_template_to_target_leaves_no_deployment_astray(world):
    queues(world, "jobs")
    fill(world, "jobs", 1)
    world.settle(worker("moved", "jobs"), worker("freed", "jobs"), workload("other", 0))
    world.settle(worker("moved", "jobs", target="other"), worker("freed", "jobs", target="freed"))
    world.wait_gone("Deployment", "moved")
    wait_replicas(world, "other", 1)
    assert "ownerReferences" not in world.get("Deployment", "freed")["metadata"]


def test_a_standby_that_takes_over_has_its_deployments_from_the_watch(memory, world):
    queues(world, "jobs")
    world.settle(worker("jobs"))
    world.operator.stop()
    api = memory.http_proxy(world.plane.url)
    with api.reply(503, path="/leases"):
        memory.operator(api.url, leader_elect=True, lease=f"{world.namespace}/warren")
        eventually(lambda: any(re.search("/deployments.*watch=true", each.path) for each in api.requests))
    fill(world, "jobs", 2)
    wait_replicas(world, "jobs", 2)
    first = next(each for each in api.requests if "/deployments/jobs" in each.path)
    assert first.method == "PATCH"


def test_a_workload_that_is_somebody_elses_is_left_alone_until_they_go(world):
    def autoscaler(api_version, kind, name, **spec):
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}

    def hpa(name):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        return autoscaler("autoscaling/v2", "HorizontalPodAutoscaler", name, scaleTargetRef=target, maxReplicas=9)

    world.plane.install_crds([custom_kind("keda.sh", "ScaledObject", "v1alpha1")])
    queues(world, "jobs", "empty")
    fill(world, "jobs", 3)
    world.settle(
        [workload(name, 1) for name in ("hpa", "keda", "shared", "taken", "late")],
        hpa("hpa"),
        autoscaler("keda.sh/v1alpha1", "ScaledObject", "keda", scaleTargetRef={"name": "keda"}),
        worker("first", "empty", target="shared", minReplicas=1),
        worker("late", "jobs", target="late"),
    )
    rivals = {
        "hpa": (worker("hpa", "jobs", target="hpa"), "HorizontalPodAutoscaler hpa"),
        "keda": (worker("keda", "jobs", target="keda"), "ScaledObject keda"),
        "shared": (worker("second", "jobs", target="shared"), "/first is older"),
        "taken": (worker("taken", "jobs", template=template(image="other")), "does not belong to this Worker"),
    }
    world.apply([manifest for manifest, _ in rivals.values()])
    for name, (manifest, saying) in rivals.items():
        world.wait_reason("Worker", manifest["metadata"]["name"], "Conflict", saying=saying)
        assert world.get("Deployment", name)["metadata"]["generation"] == 1

    wait_replicas(world, "late", 3)
    world.apply(hpa("late"))
    world.patch("Deployment", "late", {"spec": {"replicas": 2}}, subresource="scale")
    world.wait_reason("Worker", "late", "Conflict", saying="HorizontalPodAutoscaler late")
    assert world.replicas("late") == 2

    world.delete("HorizontalPodAutoscaler", "hpa")
    world.delete("ScaledObject", "keda")
    world.delete("Worker", "first")
    world.delete("Deployment", "taken")
    for name in rivals:
        wait_replicas(world, name, 3)


def test_a_renamed_worker_is_not_ready_while_the_old_one_does_not_scale(world):
    queues(world, "jobs")
    world.settle(workload("app", 0), worker("first", "jobs", target="app"))
    world.settle(worker("second", "jobs", target="app"))
    annotate(world, "first", "paused", "true")
    fill(world, "jobs", 3)
    world.wait_reason("Worker", "second", "Waiting", saying="is Paused")
    annotate(world, "first", "paused", None)
    world.wait_ready("Worker", "second")


def test_a_target_whose_conversion_webhook_is_down_is_reported(world, kube_proxy):
    queues(world, "jobs")
    world.settle(workload("app", 0), worker("jobs", target="app"))
    words = "conversion webhook for example.com/v1, Kind=App failed: connection refused"
    with kube_proxy.reply(500, {"message": words}, path="/deployments/app"):
        fill(world, "jobs", 3)
        world.wait_reason("Worker", "jobs", "Rejected", saying="conversion webhook", timeout=300)
    wait_replicas(world, "app", 3)
