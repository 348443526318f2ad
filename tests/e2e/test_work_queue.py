"""The life of one install, with real pods, under the chart's own RBAC. The tests follow on from each other."""

import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.install import TIMEOUT, Install, name_of
from tests.support import eventually, stays


@pytest.fixture(scope="module", params=["cluster-wide", "namespaced"])
def app(request, node, rabbitmq):
    install = Install(node, rabbitmq, request.param, scoped=request.param == "namespaced")
    install.start()
    yield install
    install.amqp.close()


@pytest.fixture
def measured(app, figures):
    return lambda what, seconds: figures.update({f"{what} ({app.name})": f"{seconds:.1f} s"})


def test_jobs_wake_two_pods_which_share_them(app, measured):
    app.wait_workers(0)
    published = time.time()
    for number in range(6):
        app.publish(f"job-{number}", seconds=4)
    app.wait_workers(2)
    finished = app.wait_lines("finished job-", 6)
    assert len({line.pod for line in finished}) == 2
    measured("From a publish to a new pod consuming it", app.lines("started job-")[0].time - published)


def test_the_job_of_a_killed_pod_is_redelivered(app):
    app.publish("interrupted", seconds=8)
    [first] = app.wait_lines("started interrupted")
    app.node.kill(app.api.get("Pod", first.pod, app.name))
    app.wait_lines("started interrupted redelivered=True x-delivery-count=1")
    app.wait_lines("finished interrupted")


def test_the_command_line_reaches_a_broker_inside_the_cluster(app):
    app.publish("hopeless", fail=True)
    eventually(lambda: app.amqp.ready("emails.dlq") == 1, TIMEOUT)
    [dead] = app.cli("dlq", "list", "emails")["messages"]
    assert (dead["id"], dead["reason"]) == ("hopeless", "delivery_limit")
    eventually(lambda: [(q["name"], q["deadLetters"]) for q in app.cli("status")["queues"]] == [("emails", 1)], TIMEOUT)


def test_the_pods_go_when_the_work_is_done(app):
    app.wait_workers(0)


def test_scaling_down_keeps_the_pod_that_is_busy(app):
    app.edit("Worker", "mailer", minReplicas=2, maxReplicas=3)
    older = set(map(name_of, app.wait_workers(2)))
    app.edit("Worker", "mailer", minReplicas=3)
    app.wait_workers(3)
    # Consumers are served in turn, so the long job goes to the newest pod: the one Kubernetes would stop first.
    app.publish("short-1", seconds=1)
    app.publish("short-2", seconds=1)
    app.publish("long", seconds=45)
    [started] = app.wait_lines("started long")
    assert started.pod not in older
    app.edit("Worker", "mailer", minReplicas=0)
    assert [name_of(pod) for pod in app.wait_workers(1)] == [started.pod]
    assert not app.lines("finished long")
    assert app.wait_lines("finished long")[0].pod == started.pod
    assert app.lines("started long") == [started]
    assert app.operator_complaints() == []


@contextlib.contextmanager
def load(app):
    """Publishes two jobs a second, and yields the list of their ids."""
    confirmed, stop = [], threading.Event()

    def publish():
        while not stop.wait(0.5):
            app.publish(f"load-{len(confirmed)}", seconds=0.1)
            confirmed.append(f"load-{len(confirmed)}")

    with ThreadPoolExecutor(1) as thread:
        publishing = thread.submit(publish)
        try:
            yield confirmed
        finally:
            stop.set()
        publishing.result()


def test_no_job_is_lost_to_a_killed_leader_or_an_upgrade(app, measured):
    def take_over_after(end):
        pod, holder, began = app.leader(), app.holder(), time.monotonic()
        end(pod)
        eventually(lambda: app.holder() not in (None, "", holder), TIMEOUT, interval=0.05)
        return time.monotonic() - began

    def stop(pod):
        app.api.delete("Pod", name_of(pod), "warren")

    # Only minReplicas moves the count here, so each step up shows that the operator of the moment acts.
    app.edit("Worker", "mailer", minReplicas=1, messagesPerReplica=10_000)
    app.wait_workers(1)
    with load(app) as confirmed:
        measured("Failover after a kill", take_over_after(app.node.kill))
        app.edit("Worker", "mailer", minReplicas=2)
        app.wait_workers(2)

        measured("Failover after a clean stop", take_over_after(stop))

        before = set(map(name_of, app.operators()))
        app.helm("upgrade", "--set=log.format=json")
        assert name_of(app.leader()) not in before
        app.edit("Worker", "mailer", minReplicas=3)
        app.wait_workers(3)

    assert len(confirmed) > 10
    eventually(lambda: {line.text.split()[-1] for line in app.lines("finished load-")} == set(confirmed), TIMEOUT)
    entries = [json.loads(line.partition(" ")[2]) for line in app.cluster.log(app.leader()).splitlines()]
    assert any(entry["message"].startswith("Leading") for entry in entries)
    assert app.operator_complaints() == []


def test_uninstalling_leaves_every_queue_and_message(app):
    def on_broker():
        queues = app.rabbitmq.api.get("queues", app.name, disable_stats="true")
        return {queue["name"]: (queue["policy"], app.amqp.ready(queue["name"])) for queue in queues}

    paused = {"metadata": {"annotations": {"warren.dev/paused-replicas": "0"}}}
    app.api.patch("Worker", "mailer", paused, app.name)
    app.wait_workers(0)
    for number in range(5):
        app.publish(f"kept-{number}")
    before = on_broker()
    assert {name: count for name, (_, count) in before.items()} == {"emails": 5, "emails.dlq": 1}

    app.cluster.helm("uninstall", "warren", "--namespace=warren", "--wait=legacy")
    eventually(lambda: not app.api.items("Pod", "warren"), TIMEOUT)
    stays(lambda: on_broker() == before, 3)
    assert app.api.get("Queue", "emails", app.name) and app.api.get("Broker", "default", app.name)
    assert [m.properties.message_id for m in app.amqp.drain("emails")] == [f"kept-{n}" for n in range(5)]
