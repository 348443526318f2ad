"""Long jobs and Jobs, with real pods, the default grace period, and no right to set deletion costs."""

import copy
import re

import pytest

from tests.e2e.install import TIMEOUT, Install
from tests.support import eventually, resource

# Takes one message, and exits.
ONE_MESSAGE = """
import os, time, pika
with pika.Connection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    channel = connection.channel()
    method, properties, _ = channel.basic_get("emails")
    time.sleep(1)
    channel.basic_ack(method.delivery_tag)
    print("finished", properties.message_id, method.redelivered)
    channel.close()
"""


@pytest.fixture(scope="module")
def app(node, rabbitmq):
    install = Install(node, rabbitmq, "long-jobs", scoped=True, rbac={"patchPods": False, "jobs": True})
    install.start()
    yield install
    install.amqp.close()
    install.api.delete("Worker", None, install.name)
    install.cluster.helm("uninstall", "warren", "--namespace=warren", "--wait=legacy")
    eventually(lambda: not install.api.items("Pod", "warren"), TIMEOUT)


def test_ten_long_jobs_finish_without_a_redelivery_and_the_count_then_reaches_zero(app):
    template = app.api.get("Worker", "mailer", app.name)["spec"]["template"]
    template["spec"]["terminationGracePeriodSeconds"] = None
    app.edit(
        "Worker",
        "mailer",
        template=template,
        minReplicas=10,
        maxReplicas=10,
        messagesPerReplica=5,
        scaleDownDelay="15s",
    )
    assert {pod["spec"]["terminationGracePeriodSeconds"] for pod in app.wait_workers(10)} == {30}

    # The backlog calls for two replicas. Going down to them after 15 s would kill at least five jobs at 45 s.
    for number in range(10):
        app.publish(f"long-{number}", seconds=30 + 60 * number / 9)
    app.edit("Worker", "mailer", minReplicas=0)
    finished = app.wait_lines("finished long-|redelivered=True", 10)
    assert [line.text for line in app.lines("redelivered=True")] == []
    assert len({line.text.split()[-1] for line in finished}) == len(app.lines("started long-")) == 10
    app.wait_workers(0)


def test_twenty_messages_take_twenty_jobs(app):
    pod = copy.deepcopy(app.api.get("Worker", "mailer", app.name)["spec"]["template"])
    pod["spec"]["restartPolicy"] = "Never"
    pod["spec"]["containers"][0]["command"] = ["python", "-c", ONE_MESSAGE]
    app.api.delete("Worker", "mailer", app.name)
    for number in range(20):
        app.publish(f"message-{number}")
    spec = {
        "jobTemplate": {"spec": {"backoffLimit": 0, "template": pod}},
        "jobHistory": {"succeeded": 50, "failed": 50},
    }
    app.api.apply(resource("Worker", "batch", queues=[{"name": "emails"}], maxReplicas=5, **spec), namespace=app.name)

    active = []

    def jobs():
        found = app.api.items("batch/v1/Job", app.name)
        active.append(sum(not job["status"].get("conditions") for job in found))
        return found

    eventually(lambda: sum(job["status"].get("succeeded", 0) for job in jobs()) == 20, 2 * TIMEOUT, interval=0.5)
    eventually(lambda: app.api.get("Worker", "batch", app.name)["status"]["replicas"] == 0)
    assert (len(jobs()), max(active)) == (20, 5)
    logs = "".join(map(app.cluster.log, app.api.items("Pod", app.name, labelSelector="warren.dev/worker=batch")))
    assert sorted(re.findall(r"finished (\S+) False", logs)) == sorted(f"message-{number}" for number in range(20))

    app.edit("Worker", "batch", jobHistory={"succeeded": 2})
    eventually(lambda: len(jobs()) == 2, TIMEOUT)
    assert app.operator_complaints() == []
