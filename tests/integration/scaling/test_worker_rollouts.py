"""What a Worker says of its Deployment's rollouts, and which Deployment it takes for its own."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import eventually, stays
from tests.support.rollouts import bring_up, set_deadline, unfinished
from tests.support.scaling import fill, queues, template, wait_event, wait_replicas, worker
from tests.tools import ROOT
from warren.sandbox import SandboxError


def test_helm_waits_for_a_new_template_and_fails_on_an_image_that_cannot_be_pulled(world):
    def release(image, timeout):
        values = f"--set=image={image},worker.minReplicas=1"
        chart = ROOT / "examples/chart"
        world.plane.helm("upgrade", "--install", "mailer", chart, "-n", world.namespace, values, "--wait", timeout)

    with ThreadPoolExecutor() as pool:
        installing = pool.submit(release, "good", "--timeout=90s")
        eventually(lambda: world.find("Worker", "mailer") and unfinished(world, "mailer"))
        world.wait_ready("User", "mailer")
        stays(lambda: not installing.done(), 2)
        bring_up(world, "mailer", "good")
        installing.result()

    with pytest.raises(SandboxError, match=r"Worker/.*mailer"):
        release("absent", "--timeout=4s")
    eventually(lambda: unfinished(world, "mailer") == [("Reconciling", "RollingOut")])
    set_deadline(world, "mailer", 1)
    eventually(lambda: unfinished(world, "mailer") == [("Stalled", "RolloutFailed")])
    wait_event(world, "mailer", "RolloutFailed")
    assert world.condition("Worker", "mailer")["status"] == "True"

    set_deadline(world, "mailer", 600)
    release("good", "--timeout=60s")  # The failure that the Deployment still shows is not this template's.
    assert unfinished(world, "mailer") == []


def test_neither_a_worker_at_zero_nor_scaling_looks_unfinished(world):
    queues(world, "jobs")
    world.settle(worker("jobs"))
    world.settle(worker("jobs", template=template(image="second")))
    assert unfinished(world, "jobs") == []
    set_deadline(world, "jobs", 1)
    for count in (2, 4):
        fill(world, "jobs", 2)
        stays(lambda: unfinished(world, "jobs") == [], 1.5)
        wait_replicas(world, "jobs", count)
    world.settle(worker("woken-at-once", "jobs"))
    wait_replicas(world, "woken-at-once", 4)
    stays(lambda: unfinished(world, "woken-at-once") == [], 1)


def test_a_restored_worker_takes_its_deployment_back_and_rolls_nothing(world):
    def restored(body):
        kept = {key: body["metadata"][key] for key in ("name", "labels") if key in body["metadata"]}
        return json.dumps({**body, "metadata": kept, "status": {}})

    def pod_template():
        return world.get("Deployment", "jobs")["spec"]["template"]

    variables = [{"name": "KEPT", "value": "1"}, {"name": "DROPPED", "value": "1"}]
    queues(world, "jobs")
    world.settle(worker("jobs", template=template(env=variables)))
    world.plane.kubectl("rollout", "restart", "deployment/jobs", "-n", world.namespace)
    before, backup = pod_template(), [restored(world.get(kind, "jobs")) for kind in ("Deployment", "Worker")]
    world.delete("Worker", "jobs")
    world.wait_gone("Deployment", "jobs")

    for text in backup:
        world.plane.kubectl("create", "-n", world.namespace, "-f", "-", input=text)
    world.wait_ready("Worker", "jobs")
    fill(world, "jobs", 2)
    wait_replicas(world, "jobs", 2)
    assert pod_template() == before

    world.settle(worker("jobs", template=template(env=variables[:1])))
    assert (pod_template()["spec"]["containers"][0]["env"], world.replicas("jobs")) == (variables[:1], 2)
    world.delete("Worker", "jobs")
    world.wait_gone("Deployment", "jobs")
