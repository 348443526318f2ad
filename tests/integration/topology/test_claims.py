"""What happens to messages when an object changes hands."""

from tests.support import resource
from tests.support.topology import fill, policy_of, reject_all, remove, texts

TAKE_OVER = {"annotations": {"warren.dev/take-over": "true"}}


def queue(name, /, **spec):
    return resource("Queue", name, **spec)


def test_dead_letters_that_a_queue_holds_outlive_a_take_over(make_world):
    route = {"deadLetter": {"exchange": "amq.fanout"}}
    here = make_world()
    here.settle(queue("orders", deliveryLimit=1, **route))
    held = fill(here, "orders", 3)
    reject_all(here, "orders", 3)
    remove(here, "Queue", "orders")

    there = make_world(broker={"defaultVhost": here.vhost})
    there.settle(queue("orders", deliveryLimit=2, metadata=TAKE_OVER, **route))
    assert there.id in policy_of(here, "orders")["name"]
    there.settle(queue("catcher", bindings=[{"exchange": "amq.fanout"}]))
    assert texts(here, "catcher", 3) == held
