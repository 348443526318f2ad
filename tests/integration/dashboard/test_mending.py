"""Mending a dead letter of AMQP 1.0, through the calls that the dashboard's page makes."""

from proton import Delivery

from tests.support import amqp10, eventually, resource
from tests.support.amqp10 import content, rich
from tests.support.browser import dashboard
from warren.sandbox.web import Endpoint


def run_task(api, world, **request):
    """Agrees to its question, and returns it when it has ended."""
    subject = {"kind": "queue", "namespace": world.namespace, "name": "jobs"}
    path = "/api/tasks/{id}".format_map(api.request("POST", "/api/tasks", {"subject": subject, **request}))

    def ended():
        task = api.request("GET", path)
        if task["state"] == "asking":
            api.request("POST", f"{path}/confirm", {})
        return task["endedAt"] and task

    return eventually(ended)


def test_a_mended_message_keeps_all_but_its_body_and_one_whose_body_is_a_value_stays(world):
    world.settle(resource("Queue", "jobs"))
    amqp10.publish(world, [rich(1), rich(2, "value")], queue="jobs")
    amqp10.take(world, "jobs", 2, Delivery.REJECTED)
    eventually(lambda: world.amqp.ready("jobs.dlq") == 2)
    with dashboard(world) as (_, address):
        root, _, token = address.partition("/?token=")
        api = Endpoint(root, f"Bearer {token}")
        entries = run_task(api, world, action="look", selection={})["result"]["entries"]
        mended, refused = (
            run_task(api, world, action="replay", selection={"fingerprints": [entry["fingerprint"]]}, body="mended")
            for entry in sorted(entries, key=lambda entry: entry["id"])
        )
    assert mended["state"] == "done" and "cannot be mended" in refused["failure"]
    assert content(amqp10.take(world, "jobs", 1)[0]) == content(rich(1, b"mended"))
    assert content(amqp10.take(world, "jobs.dlq", 1)[0]) == content(rich(2, "value"))
    assert world.amqp.ready("jobs") == world.amqp.ready("jobs.dlq") == 0
