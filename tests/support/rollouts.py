"""Playing the kubelet in a rollout, and reading what a Worker says of it."""

from tests.support.waiting import eventually


def unfinished(world, name):
    """The type and reason of the Worker's conditions Reconciling and Stalled."""
    found = (world.condition("Worker", name, type=each) for each in ("Reconciling", "Stalled"))
    return [(each["type"], each["reason"]) for each in found if each]


def _start_pods(world, name, image):
    """Makes the Worker's pods with this image ready. The others stay as if their image could not be pulled."""
    ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    for pod in world.items("Pod", labelSelector=f"warren.dev/worker={name}"):
        if pod["spec"]["containers"][0]["image"] == image and pod["status"]["phase"] == "Pending":
            world.patch("Pod", pod["metadata"]["name"], ready, subresource="status")


def bring_up(world, name, image):
    def is_up():
        _start_pods(world, name, image)
        return world.condition("Worker", name) and not unfinished(world, name)

    eventually(is_up)


def set_deadline(world, name, seconds):
    world.patch("Deployment", name, {"spec": {"progressDeadlineSeconds": seconds}})
