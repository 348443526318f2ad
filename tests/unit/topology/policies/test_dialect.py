from dataclasses import replace

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.topology.model.objects import Key, Snapshot
from warren.topology.policies.effective import Effects

UNROUTED = {"deadLetter": {"enabled": False}}


def limit_of(snapshot, name):
    return Effects(snapshot).now(snapshot.entities[Key("queue", name)], "delivery-limit")


@pytest.mark.parametrize(
    ("broker", "written"),
    [
        pytest.param({"version": (3, 13, 7)}, None, id="3.13 has no limit without the key"),
        pytest.param({"version": (4, 1, 4)}, 2**31 - 1, id="-1 makes the log grow before 4.1.5"),
        pytest.param({"version": (4, 1, 5)}, -1, id="from then on -1 is none"),
        pytest.param({"version": (4, 2, 5), "mixed_versions": True}, 2**31 - 1, id="a 3.13 node would read -1 as 0"),
        pytest.param({"version": (4, 3, 0)}, 2**31 - 1, id="on 4.3 a huge limit does no harm"),
    ],
)
def test_how_no_limit_is_written(broker, written):
    result = simulated(claims_of([parsed("Queue", "q", deliveryLimit=-1)], **broker), Snapshot())
    assert [limit_of(result.after, name) for name in ("q", "q.dlq")] == [written] * 2
    assert [outcome.verdict.reason for outcome in result.outcomes.values()] == ["Ready"]


def test_after_an_upgrade_from_3_13_a_retained_queue_does_not_get_rabbitmqs_limit_of_20():
    own_limit = parsed("Queue", "limited", arguments={"x-delivery-limit": 3}, **UNROUTED)
    old = simulated(claims_of([parsed("Queue", "q", **UNROUTED), own_limit], version=(3, 13, 7)), Snapshot()).after
    new = simulated(claims_of([], version=(4, 2, 5)), old).after
    assert (limit_of(new, "q"), limit_of(new, "limited")) == (-1, 3)
    assert simulated(claims_of([], version=(4, 2, 5)), new).steps == ()


def test_an_argument_that_limits_an_unlimited_queue_is_reported_on_3_13_too():
    claims = claims_of([parsed("Queue", "q", **UNROUTED)], version=(3, 13, 7))
    made, key = simulated(claims, Snapshot()).after, Key("queue", "q")
    limited = replace(made, entities={key: replace(made.entities[key], arguments={"x-delivery-limit": 3})})
    assert [outcome.verdict.reason for outcome in simulated(claims, limited).outcomes.values()] == ["Overridden"]
