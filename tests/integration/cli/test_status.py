"""`warren status`."""

import json
import re
import signal

from tests.support import eventually, on_versions, resource
from tests.support.terminal import bury, in_terminal, started, wait_totals, warren, warren_json

RATES = ("IN/S", "OUT/S")


def without_rates(lines):
    """The cells of a table. It has rates only if one of RabbitMQ's samples came before the test's messages."""
    rows = [re.split(" {2,}", line.strip()) for line in lines]
    return [[cell for heading, cell in zip(rows[0], row, strict=True) if heading not in RATES] for row in rows]


@on_versions("3.13")
def test_one_screen_with_problems_first_and_retained_queues(world):
    template = {"spec": {"containers": [{"name": "worker", "image": "worker"}]}}
    worker = resource("Worker", "mailer", queueRefs=[{"name": "jobs"}], template=template, minReplicas=2)
    world.settle(resource("Queue", "jobs"), resource("Queue", "gone"), resource("Queue", "calm"), worker)
    world.delete("Queue", "gone")
    world.wait_gone("Queue", "gone")
    world.apply(resource("Queue", "waits", bindings=[{"exchange": "nowhere"}]))
    world.wait_reason("Queue", "waits", "Waiting")
    world.amqp.publish_many("jobs", "abc")
    world.amqp.publish("gone", "still filling")
    bury(world, "de")
    world.amqp.consume("jobs").next()
    wait_totals(world, {"jobs": 3, "jobs.dlq": 2, "gone": 1})

    def shows_all():
        lines = warren(world, "status").stdout.splitlines()
        assert lines[0] == f"3 Queues in namespace {world.namespace}, 1 problem, 2 dead letters, 1 retained"
        assert "nowhere" in lines[3]
        assert without_rates(lines[5:10]) == [
            ["QUEUE", "STATUS", "READY", "UNACKED", "CONSUMERS", "DEAD", "WORKERS"],
            ["waits", "Waiting", "0", "0", "0", "0", "-"],
            ["jobs", "Ready", "2", "1", "1", "2", "mailer 2/2 (0 ready)"],  # No pods run here.
            ["gone", "Retained", "1", "0", "0", "0", "-"],
            ["calm", "Ready", "0", "0", "0", "0", "-"],
        ]
        return True

    eventually(shows_all, interval=2)  # Each count comes from a sample of its own.
    problems = warren_json(world, "status")["problems"]
    assert [(problem["name"], problem["reason"]) for problem in problems] == [("waits", "Waiting")]


def test_a_broker_that_cannot_be_read_costs_only_its_own_numbers(world):
    tenant = world.new_namespace()
    world.apply(world.broker(allow=[{"namespaces": [tenant], "vhosts": ["*"]}]))
    world.settle(resource("Queue", "theirs", brokerRef={"namespace": world.namespace}), namespace=tenant)
    world.settle(resource("Queue", "jobs"))
    world.apply(world.broker("broken", credentialsSecretRef={"name": "absent"}))
    world.apply(resource("Queue", "blind", brokerRef={"name": "broken"}))
    world.wait_reason("Queue", "blind", "BrokerUnavailable")
    wait_totals(world, {"jobs": 0})
    view = warren_json(world, "status", exits=1)
    assert [(row["name"], row["ready"]) for row in view["queues"]] == [("blind", None), ("jobs", 0)]
    assert view["problems"][0]["kind"] == "Broker" and "absent does not exist" in view["unread"][0]
    everywhere = warren(world, "status", "-A", "--all", exits=1).stdout
    assert [tenant, "theirs"] in [line.split()[:2] for line in everywhere.splitlines()]


def test_watch_follows_the_queue_in_a_pipe_and_in_a_terminal(world):
    world.settle(resource("Queue", "jobs"))
    wait_totals(world, {"jobs": 0})
    with (
        started(world, "status", "--watch", "-o", "json") as piped,
        in_terminal(world, "status", "-w") as (shown, shows),
    ):
        assert json.loads(piped.stdout.readline())["queues"][0]["ready"] == 0
        shows("CONSUMERS")
        world.amqp.publish_many("jobs", [b""] * 1234)
        shows("1,234")
        assert any(json.loads(line)["queues"][0]["ready"] == 1234 for line in piped.stdout)
        for process in (piped, shown):
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        assert not piped.stderr.read()
