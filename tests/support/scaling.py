"""Manifests and waits that the tests of Workers share."""

from tests.support.waiting import TIMEOUT, eventually
from tests.support.world import resource
from warren import clock
from warren.api.conditions import timestamp

DELAY = 15
"""The shortest scaleDownDelay, in seconds."""
TOTALS_LIST = "enable_queue_totals=true&columns="
ALWAYS = {"start": "* * * * *", "end": "0 0 29 2 *"}
"""A schedule that starts anew each minute."""
HANDS_OFF = {"annotations": {"warren.dev/paused": "true"}}
"""Metadata for a Queue whose queue the test makes and removes by itself."""


def template(**container):
    return {"spec": {"containers": [{"name": "worker", "image": "worker:1", **container}]}}


def worker(name, *queues, target=None, **spec):
    """A Worker with one replica a message. `target` is a name or a scaleTargetRef; without it there is a template."""
    runs = {"template": template()}
    if target:
        runs = {"scaleTargetRef": {"name": target} if isinstance(target, str) else target}
    references = [{"name": queue} if isinstance(queue, str) else queue for queue in queues or [name]]
    defaults = {"messagesPerReplica": 1, "scaleDownDelay": f"{DELAY}s", **runs}
    return resource("Worker", name, queueRefs=references, **{**defaults, **spec})


def following(name, *entries, **spec):
    """A Worker that names its queues as RabbitMQ knows them."""
    manifest = worker(name, **spec)
    manifest["spec"]["queues"] = list(entries)
    del manifest["spec"]["queueRefs"]
    return manifest


def job_worker(name, *queues, **spec):
    pod = {"spec": {**template()["spec"], "restartPolicy": "Never"}}
    manifest = worker(name, *queues, **{"jobTemplate": {"spec": {"template": pod}}, **spec})
    del manifest["spec"]["template"]
    return manifest


def end_job(world, name, outcome):
    """Do what the Job controller does."""
    now = timestamp(clock.wall())
    kinds = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}[outcome], outcome
    status = {"startTime": now, "conditions": [{"type": k, "status": "True", "lastTransitionTime": now} for k in kinds]}
    status |= {"completionTime": now, "succeeded": 1} if outcome == "Complete" else {"failed": 1}
    world.patch("batch/v1/Job", name, {"status": status}, subresource="status")


def workload(name, replicas, kind="Deployment"):
    labels = {"app": name}
    pods = {"metadata": {"labels": labels}, **template()}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pods}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def queues(world, *names, type="quorum"):
    """Plain queues that exist when this returns, and Queues that name them."""
    for name in names:
        world.amqp.declare(name, {"x-queue-type": type})
    world.apply([resource("Queue", name, managePolicy=False, type=type) for name in names])


def fill(world, queue, count, amqp=None):
    (amqp or world.amqp).publish_many(queue, [b"job"] * count)


def wait_replicas(world, name, count, *, kind="Deployment", namespace=None, timeout=TIMEOUT):
    """Returns the time at which the count was seen."""
    __tracebackhide__ = True

    def check():
        assert world.get(kind, name, namespace)["spec"]["replicas"] == count
        return True

    eventually(check, timeout, explain=lambda: world.operator_log()[-3000:])
    return clock.monotonic()


def events(world, name, reason):
    """The messages of a Worker's events with this reason."""
    found = [event for event in world.events(name) if event["involvedObject"]["kind"] == "Worker"]
    return [event["message"] for event in found if event["reason"] == reason]


def wait_event(world, name, reason, saying=""):
    __tracebackhide__ = True
    return eventually(
        lambda: next((message for message in events(world, name, reason) if saying in message), None),
        explain=lambda: str([(event["reason"], event["message"]) for event in world.events(name)]),
    )


def annotate(world, name, key, value):
    world.patch("Worker", name, {"metadata": {"annotations": {f"warren.dev/{key}": value}}})


def worker_writes(world):
    """The operator's writes, but for those about other kinds of Warren's."""
    scaling = ("workers", "deployments", "pods", "statefulsets")
    return [write for write in world.kubernetes_writes() if write.resource.startswith(scaling)]


def without_totals(proxy):
    """From now on the totals list claims that every queue is empty, so that only the probe can wake a Worker."""
    zero = {"messages": 0, "messages_ready": 0, "messages_unacknowledged": 0}
    return proxy.rewrite(lambda rows: [row | zero for row in rows], path=TOTALS_LIST)
