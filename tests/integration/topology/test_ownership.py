"""What a deletion must leave, or cannot remove, on RabbitMQ."""

from tests.support import on_versions, resource
from tests.support.topology import bindings, fill, put_queue, reject_all, remove, texts, wait_event

GONE = {"deletionPolicy": "Delete"}


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def test_a_queue_that_gets_dead_letters_through_an_exchange_or_from_a_queue_that_is_down_stays(watched, proxy):
    world = watched
    world.settle(
        resource("Exchange", "failures", type="fanout"),
        queue("by-exchange", bindings=[{"exchange": "failures"}], **GONE),
        queue("by-name", **GONE),
        queue("sender", deadLetter={"exchange": "failures"}),
        queue("down", deadLetter={"exchange": "", "routingKey": "by-name"}),
    )
    remove(world, "Queue", "sender", "down")

    def down(rows):
        return [{**row, "state": "down", "policy": None} if row["name"] == "down" else row for row in rows]

    with proxy.rewrite(down, path=rf"/api/queues/{world.vhost}\?"):
        remove(world, "Queue", "by-exchange", "by-name")
    for sender, target in (("sender", "by-exchange"), ("down", "by-name")):
        wait_event(world, target, "Retained", repr(sender))
        fill(world, sender, 1)
        reject_all(world, sender, 1)
        assert texts(world, target, 1) == ["m0"]


@on_versions()
def test_a_binding_without_a_routing_key_gets_no_twin_and_is_removed_where_rabbitmq_can(world):
    route = {"source": "amq.headers", "destination": "tray", "destination_type": "queue"}
    put_queue(world, "tray")
    keyless = [
        {**route, "arguments": {"size": "small"}},
        {**route, "routing_key": None, "arguments": {"size": "large"}},
    ]
    world.api.post("definitions", world.vhost, bindings=keyless)
    declared = [{"exchange": "amq.headers", "arguments": binding["arguments"]} for binding in keyless]
    world.settle(queue("tray", bindings=declared))
    assert len(bindings(world, "amq.headers")) == 2
    world.apply(queue("tray"))
    world.wait_reason("Queue", "tray", "Rejected", saying="with no routing_key")
    assert [binding["arguments"] for binding in bindings(world, "amq.headers")] == [{"size": "small"}]
