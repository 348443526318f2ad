"""Jobs under Kubernetes' own Job, TTL and quota controllers. The test ends their pods."""

import pytest

from tests.support import eventually
from tests.support.scaling import events, fill, job_worker, queues
from warren.sandbox import Process


@pytest.fixture
def job_controllers(plane, tmp_path):
    """Other tests play the Job controller themselves, so these run only meanwhile."""
    controllers = "--controllers=job-controller,ttl-after-finished-controller,resourcequota-controller"
    command = [part for part in plane.controller_manager.command if not str(part).startswith("--controllers")]
    process = Process("job-controllers", [*command, controllers], log=tmp_path / "controllers.log")
    process.start()
    yield
    process.kill()


def end_pods(world, name, phase):
    pods = world.items("Pod", labelSelector=f"warren.dev/worker={name}")
    running = [
        pod for pod in pods if pod["status"]["phase"] == "Pending" and "deletionTimestamp" not in pod["metadata"]
    ]
    for pod in running:
        if phase == "Succeeded":
            world.amqp.channel().basic_get(name, auto_ack=True)
        world.patch("Pod", pod["metadata"]["name"], {"status": {"phase": phase}}, subresource="status")


@pytest.mark.usefixtures("job_controllers")
def test_finished_jobs_do_not_fill_a_quota_and_failed_ones_that_vanish_are_backed_off(make_world):
    limited, vanishing = make_world(), make_world()
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "jobs"}}
    limited.apply(quota | {"spec": {"hard": {"count/jobs.batch": "2"}}})
    eventually(lambda: limited.status("ResourceQuota", "jobs").get("used"))
    at_once = job_worker("jobs")
    at_once["spec"]["jobTemplate"]["spec"] |= {"ttlSecondsAfterFinished": 0, "backoffLimit": 0}
    for world, manifest, messages in ((limited, job_worker("jobs", maxReplicas=2), 3), (vanishing, at_once, 1)):
        queues(world, "jobs")
        fill(world, "jobs", messages)
        world.apply(manifest)

    def both_are_done():
        end_pods(limited, "jobs", "Succeeded")
        end_pods(vanishing, "jobs", "Failed")
        return not limited.amqp.ready("jobs") and events(vanishing, "jobs", "JobsFailing")

    eventually(both_are_done, 120, interval=0.5)
