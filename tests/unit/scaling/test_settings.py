"""combine, activationThreshold, the limits, single active consumers and schedules."""

from dataclasses import replace
from datetime import datetime

import pytest

from tests.support.scaler import SETTINGS, counts_over_time, observe, queue_id, sample, settle
from warren.api.schedule import Schedule
from warren.scaling.causes import Cause
from warren.scaling.observation import Observation, Sample, Totals
from warren.scaling.signals.schedule import active as active_schedules
from warren.scaling.step import State


def single(ready):
    return sample(ready)._replace(single_active_consumer=True)


@pytest.mark.parametrize(
    ("samples", "settings", "current", "expected"),
    [
        pytest.param([sample(2), sample(3)], {}, 0, 5, id="queues add up"),
        pytest.param([sample(2), sample(3)], {"combine_max": True}, 0, 3, id="or the largest counts"),
        pytest.param([], {"combine_max": True}, 0, 0, id="no queue needs no replica"),
        pytest.param([single(9)], {}, 0, 1, id="a single active consumer asks for one"),
        pytest.param([single(9), single(9), sample(3)], {}, 0, 4, id="and so do several, which one replica may take"),
        pytest.param([single(9)], {"minimum": 2}, 0, 2, id="the minimum gives it a standby"),
        pytest.param([single(9)], {"target_wait": 5, "rate_per_replica": 0.1}, 0, 1, id="whatever its wait"),
        pytest.param([sample(2), sample(3)], {"activation_threshold": 5}, 0, 0, id="at the threshold it stays at zero"),
        pytest.param([sample(3), sample(3)], {"activation_threshold": 5}, 0, 6, id="above it all messages count"),
        pytest.param([sample(3)] * 2, {"activation_threshold": 5, "combine_max": True}, 0, 0, id="max tests one queue"),
        pytest.param([sample(3)], {"activation_threshold": 5}, 1, 3, id="a running Worker ignores the threshold"),
        pytest.param([sample(3)], {"activation_threshold": 5, "minimum": 1}, 0, 1, id="and so does the minimum"),
        pytest.param([sample(0, known=False)], {"scheduled_minimum": 4}, 0, 4, id="a schedule needs no reading"),
        pytest.param([sample(7)], {"scheduled_minimum": 4}, 0, 7, id="and is only a minimum"),
        pytest.param([sample(0)], {"scheduled_minimum": 4, "up_limit": 1}, 0, 4, id="no limit delays a schedule"),
        pytest.param([sample(0)], {"minimum": 4, "up_limit": 1}, 0, 4, id="or the minimum"),
        pytest.param([sample(9)], {"maximum": 2, "down_limit": 1}, 9, 2, id="or the maximum"),
        pytest.param([sample(9)], {"paused_at": 0, "down_limit": 1}, 9, 0, id="or a pause"),
    ],
)
def test_the_first_decision(samples, settings, current, expected):
    seen = observe(*samples, settings=replace(SETTINGS, **settings), current=current)
    assert settle(State(), seen, 0)[1].replicas == expected


@pytest.mark.parametrize(
    ("backlog", "settings", "current", "expected"),
    [
        pytest.param(lambda t: 8, {"up_limit": 3}, 0, [(0, 3), (60, 6), (120, 8)], id="three more each minute"),
        pytest.param(
            lambda t: 2 if t < 30 else 9,
            {"up_limit": 3},
            0,
            [(0, 2), (30, 3), (60, 5), (90, 6), (120, 8)],
            id="the minute slides",
        ),
        pytest.param(lambda t: 9 * (t < 50), {"up_limit": 3}, 0, [(0, 3), (70, 0)], id="a past need adds nothing"),
        pytest.param(
            lambda t: 5 * (t in (0, 30)),
            {"up_limit": 1},
            0,
            [(0, 1), (21, 0), (30, 1), (51, 0)],
            id="waking is never delayed",
        ),
        pytest.param(lambda t: 0, {"down_limit": 4}, 7, [(0, 7), (20, 3), (80, 0)], id="four fewer each minute"),
    ],
)
def test_limits(backlog, settings, current, expected):
    counts = counts_over_time(lambda t: [sample(backlog(t))], 140, replace(SETTINGS, **settings), current)
    assert [each[:2] for each in counts] == expected


def test_when_a_schedule_ends_the_count_falls_after_the_delay():
    counts = counts_over_time(
        lambda t: [sample(0)], 60, lambda t: replace(SETTINGS, scheduled_minimum=3 * (5 <= t < 15))
    )
    assert counts == [(0, 0, Cause.BACKLOG), (5, 3, Cause.SCHEDULE), (35, 0, Cause.BACKLOG)]


OFFICE = ("0 8 * * mon-fri", "0 18 * * MON-FRI", "Europe/Prague")
YEARLY = ("0 0 1 6 *", "0 12 * * *", "UTC")
NIGHT = ("0 22 * * *", "0 6 * * ?", "UTC")
FROM_HALF_PAST_TWO = ("30 2 * * *", "0 4 * * *", "Europe/Prague")
UNTIL_HALF_PAST_TWO = ("0 1 * * *", "30 2 * * *", "Europe/Prague")


@pytest.mark.parametrize(
    ("times", "now", "active"),
    [
        pytest.param(OFFICE, "2026-01-05T07:59:59+01:00", False, id="just before the start"),
        pytest.param(OFFICE, "2026-01-05T08:00:00+01:00", True, id="at the start"),
        pytest.param(OFFICE, "2026-01-05T18:00:00+01:00", False, id="at the end"),
        pytest.param(OFFICE, "2026-01-04T12:00:00+01:00", False, id="on a Sunday"),
        pytest.param(OFFICE, "2026-07-06T06:00:00Z", True, id="an hour earlier in summer"),
        pytest.param(NIGHT, "2026-01-05T03:00:00Z", True, id="across midnight"),
        pytest.param(YEARLY, "2026-12-31T09:00:00Z", False, id="an end that comes more often than the start"),
        pytest.param(YEARLY, "2026-06-01T09:00:00Z", True, id="is active only after the start"),
        pytest.param(("0 8 * * *", "0 0 1 1 *", "UTC"), "2026-06-01T03:00:00Z", True, id="a start that repeats"),
        pytest.param(FROM_HALF_PAST_TWO, "2026-03-29T01:59:00+01:00", False, id="before a start that is skipped"),
        pytest.param(FROM_HALF_PAST_TWO, "2026-03-29T03:00:00+02:00", True, id="a skipped start follows the gap"),
        pytest.param(UNTIL_HALF_PAST_TWO, "2026-03-29T01:59:00+01:00", True, id="before an end that is skipped"),
        pytest.param(UNTIL_HALF_PAST_TWO, "2026-03-29T03:00:00+02:00", False, id="a skipped end follows the gap"),
        pytest.param(FROM_HALF_PAST_TWO, "2026-10-25T02:10:00+01:00", True, id="a repeated hour undoes no start"),
        pytest.param(UNTIL_HALF_PAST_TWO, "2026-10-25T02:10:00+02:00", True, id="before a repeated end"),
        pytest.param(UNTIL_HALF_PAST_TWO, "2026-10-25T02:10:00+01:00", False, id="a repeated hour undoes no end"),
    ],
)
def test_when_a_schedule_is_active(times, now, active):
    schedule = Schedule(**dict(zip(("start", "end", "timeZone"), times, strict=True)), minReplicas=3)
    assert bool(active_schedules([schedule], datetime.fromisoformat(now).timestamp())) == active


def test_each_stream_that_is_behind_gets_a_replica_until_it_has_caught_up():
    def lags(now):
        return [Sample(Totals(lag, lag, 0), type="stream") for lag in (900 * (now < 5), 900 * (now < 10), 0)]

    state, counts = State(), [0]
    for now in range(40):
        samples = {queue_id(number)._replace(consumer="app"): each for number, each in enumerate(lags(now))}
        state, decision = settle(state, Observation(SETTINGS, counts[-1], samples, dict.fromkeys(samples, 5)), now)
        counts.append(decision.replicas)
    assert list(dict.fromkeys(counts[1:])) == [2, 1, 0]
