"""`warren status QUEUE` names why messages are not moving. Each cause is brought about on a real broker."""

import threading

from tests.support import eventually, resource
from tests.support.alarms import disk_alarm
from tests.support.scaling import annotate, template, wait_replicas, worker
from tests.support.terminal import bury, wait_totals, warren, warren_json


def add_pod(world, name, deployment, status):
    """No controller or kubelet runs here, so the test makes the pod and writes its status."""
    labels = world.get("Deployment", deployment)["spec"]["selector"]["matchLabels"]
    world.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    world.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, **template()})
    world.patch("Pod", name, {"status": status}, subresource="status")


def keep_working(world):
    """One consumer requeues for ever, and another works slowly. Returns the function that stops them."""
    amqp, stop = world.connect(), threading.Event()
    looping, capped = amqp.consume("looping"), amqp.consume("capped")
    amqp.publish_many("capped", [b""] * 2000)

    def work():
        while not stop.wait(0.25):
            looping.next().nack()
            capped.next().ack()

    thread = threading.Thread(target=work)
    thread.start()
    return lambda: (stop.set(), thread.join())


def view_with(world, queue, *reasons):
    __tracebackhide__ = True

    def check():
        view = warren_json(world, "status", queue)
        assert [cause["reason"] for cause in view["causes"]] == list(reasons), view
        return view

    return eventually(check, 90, interval=3)


def test_each_cause_is_named(world, request):
    """The causes share one test, so that the others use the time that a hung consumer takes to show."""
    names = ("hung", "alone", "broken", "looping", "paused", "capped")
    world.settle(*(resource("Queue", name) for name in names), resource("Queue", "full", type="classic", maxLength=3))
    for name in (*names, "full"):
        world.amqp.publish_many(name, "abc")
    world.amqp.consume("hung").next()
    world.settle(worker("broken"), worker("paused"), worker("capped", maxReplicas=1))
    annotate(world, "paused", "paused-replicas", "0")
    waiting = {"waiting": {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "worker:1"'}}
    container = {"name": "worker", "image": "worker:1", "imageID": "", "ready": False, "restartCount": 0}
    add_pod(world, "broken-1", "broken", {"containerStatuses": [{**container, "state": waiting}]})
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    add_pod(world, "capped-1", "capped", {**ready, "podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]})
    bury(world, "de", "capped")
    request.addfinalizer(keep_working(world))

    assert "keeps requeueing" in view_with(world, "looping", "RedeliveryLoop")["causes"][0]["message"]
    wait_replicas(world, "paused", 0)

    def shows_the_drain():
        shown = warren(world, "status", "capped").stdout
        assert shown.splitlines()[2].startswith("The backlog is draining")
        consumers = [line.split()[:4] for line in shown.splitlines()]
        assert ["capped-1", "127.0.0.1", world.rabbitmq.username, "1"] in consumers
        assert "Worker capped: 1 of 1 pods ready" in shown and "2 in 'capped.dlq'" in shown
        return True

    def lists_the_problems():
        problems = {(each["name"], each["reason"]) for each in warren_json(world, "status")["problems"]}
        assert problems >= {("looping", "RedeliveryLoop"), ("broken", "PodsNotStarting"), ("full", "QueueFull")}
        assert not {name for name, _ in problems} & {"capped", "paused"}
        return True

    for check in (shows_the_drain, lists_the_problems):
        eventually(check, interval=3)

    assert "add a Worker" in view_with(world, "alone", "NoConsumer")["causes"][0]["message"]
    assert "maxLength of 3" in view_with(world, "full", "QueueFull", "NoConsumer")["causes"][0]["message"]
    assert "broken-1 is ImagePullBackOff" in view_with(world, "broken", "PodsNotStarting")["causes"][0]["message"]
    assert "warren.dev/paused-replicas-" in view_with(world, "paused", "WorkerPaused")["causes"][0]["message"]
    with disk_alarm(world.rabbitmq) as raise_alarm:
        raise_alarm()
        assert "alarm: disk" in view_with(world, "alone", "BrokerAlarm", "NoConsumer")["causes"][0]["message"]
        assert warren_json(world, "status")["problems"][0]["reason"] == "BrokerAlarm"
    assert "hold 1 message" in view_with(world, "hung", "ConsumerHung")["causes"][0]["message"]


def test_a_queue_without_a_stall_says_so_and_a_wrong_name_gets_a_hint(world):
    world.settle(resource("Queue", "jobs"))
    wait_totals(world, {"jobs": 0})
    assert "The queue is empty." in warren(world, "status", "jobs").stdout
    assert "Did you mean 'jobs'?" in warren(world, "status", "jbos", exits=1).stderr
