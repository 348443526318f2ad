from dataclasses import replace

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.topology.model.objects import Entity, Key, Snapshot

UNROUTED = {"deadLetter": {"enabled": False}}
DROPS = {"overflow": "drop-head", **UNROUTED}
STREAM = {"type": "stream"}


def play(spec, snapshot):
    return simulated(claims_of([parsed("Queue", "q", **spec)]), snapshot)


@pytest.mark.parametrize(
    ("loose", "tight"),
    [
        pytest.param(UNROUTED, {"messageTTL": "1s", **UNROUTED}, id="a first TTL"),
        pytest.param({"messageTTL": "1h", **UNROUTED}, {"messageTTL": "0s", **UNROUTED}, id="a TTL"),
        pytest.param({"maxLength": 100, **DROPS}, {"maxLength": 10, **DROPS}, id="a length"),
        pytest.param({"maxLength": 10, **UNROUTED}, {"maxLength": 100, **DROPS}, id="a full queue starts to drop"),
        pytest.param({"maxAge": "1d", **STREAM}, {"maxAge": "9s", **STREAM}, id="an age"),
        pytest.param({"deliveryLimit": 9, **UNROUTED}, {"deliveryLimit": 3, **UNROUTED}, id="a delivery limit"),
        pytest.param(UNROUTED, {"deliveryLimit": 3, **UNROUTED}, id="a first delivery limit"),
    ],
)
def test_only_a_tighter_limit_is_warned_of(loose, tight):
    ((_, warning),) = play(tight, play(loose, Snapshot()).after).warnings
    assert "from now on" in warning
    assert play(loose, play(tight, Snapshot()).after).warnings == ()


@pytest.mark.parametrize(("version", "limit", "warned"), [((3, 13), 20, True), ((4, 3), 20, False), ((4, 3), 19, True)])
def test_rabbitmq_4_has_a_delivery_limit_of_its_own(version, limit, warned):
    bare = play({"managePolicy": False}, Snapshot()).after
    wanted = claims_of([parsed("Queue", "q", deliveryLimit=limit, **UNROUTED)], version=version)
    assert bool(simulated(wanted, bare).warnings) == warned


@pytest.mark.parametrize(
    ("limit", "count", "warned"),
    [("maxLength", 101, True), ("maxLength", 100, False), ("maxBytes", 1, True), ("maxBytes", 0, False)],
)
def test_a_classic_queue_drops_what_is_over_its_limit_when_it_restarts(limit, count, warned):
    before = replace(play({"type": "classic"}, Snapshot()).after, messages={"q": count})
    warnings = play({"type": "classic", limit: 100}, before).warnings
    assert ["restart" in text for _, text in warnings] == [True] * warned


@pytest.mark.parametrize(("queue_type", "warned"), [("quorum", True), ("classic", False)])
def test_a_quorum_queue_takes_reject_publish_dlx_for_drop_head(queue_type, warned):
    queue = Entity(Key("queue", "q"), queue_type)
    policy = parsed("Policy", "p", pattern="^q$", definition={"max-length": 5, "overflow": "reject-publish-dlx"})
    assert bool(simulated(claims_of([policy]), Snapshot({queue.key: queue})).warnings) == warned


@pytest.mark.parametrize(("version", "warned"), [((3, 13), False), ((4, 3), True)])
def test_a_queue_that_loses_its_policy_gets_rabbitmqs_delivery_limit(version, warned):
    before = simulated(claims_of([parsed("Queue", "q", **UNROUTED)], version=version), Snapshot()).after
    wanted = claims_of([parsed("Queue", "q", managePolicy=False)], version=version)
    assert bool(simulated(wanted, before).warnings) == warned
