import pytest

from warren.scaling.observation import Counters
from warren.scaling.rates import Reading, between

BEFORE = Reading(0, Counters(100, 100, 100), ready=50, unacknowledged=2)


def after(counters, ready=50, unacknowledged=2, **fields):
    return Reading(10, counters and Counters(*counters), ready, unacknowledged, **fields)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        pytest.param(after((130, 120, 120), ready=60), (3, 2, 0), id="all succeed"),
        pytest.param(after((130, 130, 110)), (3, 1, 2 / 3), id="two thirds fail"),
        pytest.param(after((100, 120, 120)), (2, 2, 0), id="retries arrive without being published"),
        pytest.param(after((100, 140, 100), 10, 42), (0, 0, None), id="what is prefetched has not failed"),
        pytest.param(after((100, 100, 100), 52, 0), (0, 0, None), id="nor has what a stopped consumer returns"),
        pytest.param(after((130, 100, 100), 60, uncounted_consumers=True), (3, 2, None), id="over AMQP 1.0"),
    ],
)
def test_the_rates_in_and_out_and_the_share_of_failures(later, expected):
    flow = between(BEFORE, later)
    assert (flow.rate_in, flow.rate_out, flow.failure_share) == expected


@pytest.mark.parametrize(
    "later",
    [
        pytest.param(after(None), id="absent counters"),
        pytest.param(after((5, 5, 5)), id="a restart"),
        pytest.param(after((100, 100, 100), 60, uncounted_consumers=True), id="AMQP 1.0 at both ends"),
    ],
)
def test_nothing_is_known_from(later):
    assert between(BEFORE, later) is None
