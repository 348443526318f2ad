"""What the files show to be wrong with a Worker."""

from collections.abc import Iterator

from warren.api import access
from warren.api.default_vhost import vhost_of
from warren.api.following import broker_of, followed_queues, named_queues
from warren.api.resource import Problem, Resource
from warren.api.risks import Risk
from warren.api.units import seconds
from warren.api.worker import WorkerSpec, grace_period
from warren.manifests.layout import Layout
from warren.scaling.risks import consumer_timeout


def problems(layout: Layout, worker: Resource[WorkerSpec], spec: WorkerSpec) -> Iterator[Problem]:
    """A name in `queues` need not be in the files, since applications declare such queues."""
    for index, entry in enumerate(spec.queues):
        path, broker = ("spec", "queues", index), layout.resources.get(broker_of(entry, worker.namespace))
        if any(
            queue.spec and queue.spec.type == "stream"
            for queue in named_queues(entry, worker.namespace, layout.resources)
        ):
            yield Problem(path, f"{entry.name!r} is a stream, which has no backlog to scale on: name it in streams")
        # A namespace's labels are not known offline.
        if broker and broker.spec and not any(each.namespace_selector for each in broker.spec.allow or ()):
            vhost = vhost_of(entry, broker.spec)
            if refusal := access.refusal(broker.ref, broker.spec, worker.namespace, None, vhost):
                yield Problem(path, refusal.message)
    pod = spec.pod_spec
    if spec.scale_target_ref is None and not pod.get("containers"):
        if spec.template is not None:
            yield Problem(("spec", "template"), "a pod template needs spec.containers: add them")
        else:
            yield Problem(("spec", "jobTemplate"), "a Job needs spec.template.spec.containers: add them")
    elif spec.job_template is not None and pod.get("restartPolicy") not in ("Never", "OnFailure"):
        yield Problem(("spec", "jobTemplate"), "a Job's pod needs a restartPolicy: set it to Never or OnFailure")
    containers = pod.get("containers")
    for container in containers if isinstance(containers, list) else ():
        if isinstance(container, dict) and not container.get("image"):
            yield Problem(
                ("spec", "template" if spec.template else "jobTemplate"),
                f"the container {container.get('name')!r} has no image: add it, or, if a kustomize patch has replaced "
                "the container, add Warren's component",
            )


def risks(layout: Layout, worker: Resource[WorkerSpec], spec: WorkerSpec) -> Iterator[Risk]:
    grace = None if spec.scale_target_ref else grace_period(spec.pod_spec)
    for queue in filter(None, map(layout.resources.get, followed_queues(worker, layout.resources))):
        if grace and queue.spec and queue.spec.consumer_timeout and grace > seconds(queue.spec.consumer_timeout):
            yield consumer_timeout(queue.object_name, seconds(queue.spec.consumer_timeout), grace)
