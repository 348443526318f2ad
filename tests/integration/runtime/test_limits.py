"""Input over a limit is refused with that limit's name, and harms nothing else."""

import pytest

from tests.support import eventually, forked, oversized, resource
from tests.support.oversized import DEEP
from tests.support.scaling import worker

# Below the minute after which a list would bring what a watch has missed.
BY_WATCH = 45


@pytest.fixture
def other(world):
    namespace = world.new_namespace()
    yield namespace
    for kind in ("Queue", "Worker"):
        oversized.delete_all(world, kind, namespace)


def wait_invalid(world, kind, name, namespace, saying, timeout=BY_WATCH):
    def check():
        ready = oversized.status(world, kind, name, namespace)["conditions"][0]
        assert ready["reason"] == "Invalid" and saying in ready["message"], ready
        return True

    eventually(check, timeout, explain=world.operator_log)


def test_deep_and_huge_resources_fail_alone_in_watches_and_lists(world, other):
    world.apply(world.broker(allow=[{"namespaces": [other], "vhosts": ["*"]}]))
    there = {"brokerRef": {"namespace": world.namespace}}
    keys = [{"exchange": "amq.topic", "routingKeys": [f"{n}.{m}" for m in range(250)]} for n in range(52)]
    cases = [
        (resource("Queue", "deep-9990", arguments={"x": DEEP}), 9990, "nested more than 32"),
        (resource("Queue", "deep-1500", arguments={"x": DEEP}, **there), 1500, "nested more than 32"),
        (resource("Queue", "deep-900", extraPolicy={"x": DEEP}, **there), 900, "nested more than 32"),
        (worker("deep", template={"spec": DEEP}), 1500, "spec.template: is nested"),
        (resource("Queue", "keys", bindings=keys, **there), 0, "makes 13,000 bindings"),
        *((resource("Queue", f"big-{n}", arguments={"x": ["x" * 1000] * 1000}), 0, "256 KiB") for n in range(3)),
    ]
    for manifest, depth, words in cases:
        assert oversized.create(world, manifest, depth, other) == 201
        wait_invalid(world, manifest["kind"], manifest["metadata"]["name"], other, words)
    world.settle(resource("Queue", "bystander"), timeout=BY_WATCH)

    world.operator.stop()
    assert oversized.create(world, resource("Queue", "meanwhile", arguments={"x": DEEP}), 9990, other) == 201
    world.operator.start()
    wait_invalid(world, "Queue", "meanwhile", other, "nested more than 32")
    world.settle(resource("Queue", "after-the-restart"), timeout=BY_WATCH)
    assert "Traceback" not in world.operator_log() and "watches stopped" not in world.operator_log()
    assert world.queue("deep-1500") is None

    shown = forked.run(["status", "-n", other], world.plane.env)
    assert "nested more than 32" in shown.stdout and "Traceback" not in shown.stderr
