"""The queue through which a Shovel reads an exchange goes only when it is empty. In memory, no shovel runs."""

import pytest

from tests.support import eventually, resource
from tests.support.topology import fill, remove, texts

BUFFER = "warren.shovel.s"
LONGER_THAN_ANY_WAIT = 45


def shovel(source, **fields):
    return resource("Shovel", "s", source=source, destination={"queue": "b"}, deletionPolicy="Delete", **fields)


@pytest.fixture
def world(watched, proxy):
    proxy.reply(404, path="^/api/shovels")
    watched.settle(resource("Queue", "a"), resource("Queue", "b"), shovel({"exchange": "amq.fanout"}))
    return watched


def delete(world):
    remove(world, "Shovel", "s")


def read_another_source_at_once(world):
    world.settle(shovel({"queue": "a"}, metadata={"annotations": {"warren.dev/accept-risk": "LinkRestart"}}))


@pytest.mark.parametrize("leave", [delete, read_another_source_at_once])
def test_an_unused_buffer_keeps_its_messages_and_goes_once_they_are_taken(memory, world, leave):
    sent = fill(world, BUFFER, 5)
    leave(world)
    memory.time.sleep(LONGER_THAN_ANY_WAIT)
    assert texts(world, BUFFER, 5) == sent
    eventually(lambda: world.queue(BUFFER) is None, LONGER_THAN_ANY_WAIT)


def test_a_message_that_comes_just_before_an_unused_buffer_is_deleted_keeps_it(memory, world, kube_proxy):
    delete(world)
    sent = []
    # Before any removal, the pass lists the resources again.
    kube_proxy.before(lambda _: sent.extend(fill(world, BUFFER, 1)), method="GET", path="/shovels(?!.*watch)", times=1)
    memory.time.sleep(LONGER_THAN_ANY_WAIT)
    assert texts(world, BUFFER, 1) == sent
