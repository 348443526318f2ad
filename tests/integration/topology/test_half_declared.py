"""Quorum queues whose declare was cut short. RabbitMQ lists them as running, although they do not work."""

import json
import threading
import time
from functools import partial

import pytest

from tests.support import HttpProxy, eventually, resource
from tests.support.half_declared import declare_without_settings, half_declare
from tests.support.topology import fill, reject_all, texts
from warren.broker.writer import GRACE_SECONDS


@pytest.mark.parametrize(
    ("rabbitmq_version", "name", "leave"),
    [
        pytest.param("4.3", "jobs", partial(half_declare, states=["follower"]), id="no election"),
        pytest.param("4.3", "jobs.dlq", half_declare, id="a dead-letter queue"),
        pytest.param("3.13", "warren.wait.jobs.1.1s", half_declare, id="a wait queue"),
        pytest.param("3.13", "jobs", declare_without_settings, id="no settings"),
    ],
)
def test_a_declare_that_a_killed_operator_left_half_done_is_mended(make_world, rabbitmq, name, leave):
    with HttpProxy(rabbitmq.management_url) as proxy:
        world, done = make_world(rabbitmq, broker={"managementUrl": proxy.url}), threading.Event()

        def kill_halfway(request):
            world.operator.kill()
            leave(world, name, json.loads(request.body)["arguments"])
            done.set()

        proxy.before(kill_halfway, method="PUT", path=f"/queues/.*/{name}$", times=1)
        retry = {"delays": ["1s"]} if "wait" in name else None
        world.apply(resource("Queue", "jobs", retry=retry))
        assert done.wait(130)
        world.operator.start()
        world.wait_ready("Queue", "jobs")
        sent = fill(world, "jobs", 3)
        reject_all(world, "jobs", 6 if retry else 3)
        assert texts(world, "jobs.dlq", 3) == sent


def test_an_unstarted_queue_that_may_have_run_before_is_reported_and_left(world):
    world.settle(resource("Queue", "jobs"))
    world.operator.stop()
    world.api.delete("queues", world.vhost, "jobs")
    half_declare(world, "jobs")
    world.operator.start()
    world.wait_reason("Queue", "jobs", "Waiting", saying="has not started the queue 'jobs'")
    world.api.delete("queues", world.vhost, "jobs")
    world.wait_ready("Queue", "jobs")
    sent = fill(world, "jobs", 3)
    assert texts(world, "jobs", 3) == sent


def test_an_operator_that_is_stopped_in_a_first_sync_leaves_no_queue_half_made(world):
    def names():
        return [row["name"] for row in world.api.get("queues", world.vhost, disable_stats="true")]

    world.apply(*(resource("Queue", f"q{number}") for number in range(100)))
    eventually(names, interval=0.02)
    stopped_at = time.monotonic()
    world.operator.stop()
    has_waited_in_full = time.monotonic() - stopped_at >= GRACE_SECONDS
    members = (member for name in names() for member in world.api.get("queues", "quorum", world.vhost, name, "status"))
    # It waits only so long for RabbitMQ. What that cuts short is mended, as after a kill.
    assert has_waited_in_full or {member["Term"] for member in members} == {1}
