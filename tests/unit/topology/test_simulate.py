import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.topology.model.objects import Snapshot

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
