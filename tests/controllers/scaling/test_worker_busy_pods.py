"""While jobs are long, the count falls only if Kubernetes would stop the idle pods."""

import pytest

from tests.support import eventually, stays
from tests.support.scaling import DELAY, fill, queues, wait_replicas, worker


def names(world):
    return sorted(pod["metadata"]["name"] for pod in world.items("Pod"))


def set_ready(world, pod, status):
    world.patch("Pod", pod, {"status": {"conditions": [{"type": "Ready", "status": status}]}}, subresource="status")


@pytest.fixture
def pods(world):
    """Three ready pods, of which the first is in the middle of a long job."""
    queues(world, "jobs")
    world.settle(worker("jobs", minReplicas=3))
    eventually(lambda: len(names(world)) == 3)
    for number, pod in enumerate(names(world)):
        world.patch("Pod", pod, {"status": {"podIPs": [{"ip": f"10.0.0.{number}"}]}}, subresource="status")
        set_ready(world, pod, "True")
    fill(world, "jobs", 1)
    world.amqp.consume("jobs", address="10.0.0.0").next()
    return names(world)


def allow_fewer_and_see_all_stay(world, pods):
    world.apply(worker("jobs", minReplicas=1))
    stays(lambda: names(world) == pods, 3 * DELAY, interval=1)


def test_the_count_waits_while_a_busy_pod_is_not_ready(world, pods):
    set_ready(world, pods[0], "False")
    allow_fewer_and_see_all_stay(world, pods)
    set_ready(world, pods[0], "True")
    wait_replicas(world, "jobs", 1)
    eventually(lambda: names(world) == pods[:1])


def test_the_count_waits_while_a_rollout_has_pods_of_two_templates(world, pods):
    world.patch("Pod", pods[2], {"status": {"podIPs": None}}, subresource="status")
    world.patch("Pod", pods[2], {"metadata": {"labels": {"pod-template-hash": "new"}}})
    allow_fewer_and_see_all_stay(world, pods)
    world.patch("Pod", pods[2], {"metadata": {"labels": {"pod-template-hash": None}}})
    wait_replicas(world, "jobs", 1)
    eventually(lambda: names(world) == pods[:1])
