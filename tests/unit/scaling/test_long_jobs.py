"""The count is not lowered while that could stop a pod in the middle of a long job."""

from dataclasses import replace

import pytest

from tests.support.scaler import SETTINGS, counts_over_time
from warren.scaling.causes import Cause
from warren.scaling.observation import Activity, Count, Counters, Sample, Totals

QUICK = replace(SETTINGS, delay=15)


def queue(now, held, counters):
    return [Sample(Totals(held, 0, held), Count(0, 10), "classic", now, activity=Activity(now, counters, 10, 1))]


def batch(durations):
    """Jobs that all start at second 0, with counts that are renewed every 5 s."""

    def at(now):
        done = sum(each <= now // 5 * 5 for each in durations)
        return queue(now, len(durations) - done, Counters(len(durations), len(durations), done))

    return at


@pytest.mark.parametrize(
    "durations",
    [
        pytest.param([30 + 60 * n / 9 for n in range(10)], id="ten jobs of 30 to 90 s"),
        pytest.param([30] * 9 + [90], id="nine end together"),
        pytest.param([2] * 9 + [90], id="one long job among short ones"),
    ],
)
def test_no_pod_stops_until_the_last_long_job_is_done(durations):
    _, *later = counts_over_time(batch(durations), 140, QUICK, 10)
    assert later[0][0] >= 90
    assert later[-1][1] == 0


@pytest.mark.parametrize(
    ("counters", "lowered"),
    [
        pytest.param(lambda t: Counters(t, t, t), True, id="short jobs"),
        pytest.param(lambda t: Counters(t // 10, t // 10, t // 10), True, id="jobs of 20 s"),
        pytest.param(lambda t: Counters(t, t, 0), True, id="short jobs that are all rejected"),
        pytest.param(lambda t: Counters(t // 30, t // 30, t // 30), False, id="jobs of a minute"),
        pytest.param(lambda t: Counters(t, 2, 0), False, id="publishes are no progress"),
        pytest.param(lambda t: Counters(0, 900, 900) if t < 10 else Counters(0, 2, 0), False, id="nor is a reset"),
        pytest.param(lambda t: None, False, id="without statistics nothing shows that jobs are short"),
    ],
)
def test_a_steady_flow_that_keeps_two_consumers_busy(counters, lowered):
    counts = counts_over_time(lambda now: queue(now, 2, counters(now // 5 * 5)), 100, QUICK, 10)
    assert counts[-1][1] == (2 if lowered else 10)


def test_without_statistics_a_falling_backlog_shows_that_jobs_are_short():
    assert counts_over_time(lambda now: queue(now, 1 + now % 3, None), 60, QUICK, 10)[-1][1] == 3


@pytest.mark.parametrize(
    ("settings", "busy_pods", "expected"),
    [
        pytest.param({}, 2, (15, 2, Cause.BACKLOG), id="deletion costs let the idle pods go"),
        pytest.param({}, 3, (15, 3, Cause.LONG_JOBS), id="but no busy one"),
        pytest.param({"maximum": 4}, None, (0, 4, Cause.MAXIMUM), id="the maximum applies at once"),
        pytest.param({"paused_at": 1}, None, (0, 1, Cause.PAUSED), id="and so does a pause"),
    ],
)
def test_what_lowers_the_count_all_the_same(settings, busy_pods, expected):
    assert counts_over_time(batch([500] * 2), 60, replace(QUICK, **settings), 10, busy_pods=busy_pods)[-1] == expected
