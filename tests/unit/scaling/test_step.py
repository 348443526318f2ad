import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.scaler import SETTINGS, observe, sample, settle
from warren.scaling.causes import Cause
from warren.scaling.events import scaled
from warren.scaling.observation import Count, Sample, Settings, Totals
from warren.scaling.signals.backlog import backlog, delayed
from warren.scaling.step import State

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def steps(backlogs, rules=SETTINGS, current=0):
    """The states and decisions of a Worker that steps once a second. A backlog of None is unknown."""
    state = State()
    for now, depth in enumerate(backlogs):
        one = depth if isinstance(depth, Sample) else sample(depth or 0, known=depth is not None)
        state, decision = settle(state, observe(one, settings=rules, current=current), now)
        current = decision.replicas
        yield state, decision


def play(*arguments):
    return [decision for _, decision in steps(*arguments)]


def state_after(*arguments):
    return list(steps(*arguments))[-1][0]


def recommend(samples, shares=None):
    _, decision = settle(State(), observe(*samples, settings=Settings(0, 1000, 20), shares=shares), 0)
    return decision.replicas, decision.cause


def changes(decisions):
    """Each count, with the second at which it began."""
    runs = itertools.groupby(enumerate(decisions), key=lambda each: each[1].replicas)
    return [(next(run)[0], replicas) for replicas, run in runs]


@pytest.mark.parametrize(
    ("totals", "probed", "expected"),
    [
        pytest.param(Totals(5, 3, 2), None, (5, 0, True), id="unacknowledged messages count"),
        pytest.param(Totals(0, 0, 0), Count(4, 0), (4, 0, True), id="the probe is ahead of the totals"),
        pytest.param(Totals(5, 5, 0), Count(0, 0), (5, 0, True), id="the probe lowers nothing"),
        pytest.param(Totals(2, 0, 2), Count(4, 2), (6, 0, True), id="new messages add to those in hand"),
        pytest.param(Totals(2, 0, 2), Count(2, 0), (2, 0, True), id="what a dead consumer held counts once"),
        pytest.param(Totals(3, 1, 0), Count(1, 1), (1, 2, True), id="retries are apart from the backlog"),
        pytest.param(None, Count(4, 0), (4, 0, False), id="the probe alone gives a lower bound"),
        pytest.param(None, Count(0, 0), (0, 0, False), id="the probe's zero proves nothing"),
    ],
)
def test_backlog_retries_and_whether_they_are_known(totals, probed, expected):
    one = Sample(totals, probed)
    assert (backlog(one), delayed(one), play([one])[0].backlog is not None) == expected


@pytest.mark.parametrize(
    ("samples", "shares", "expected"),
    [
        pytest.param([sample(0)], [5], (0, Cause.BACKLOG), id="an empty queue needs no workers"),
        pytest.param([sample(6)], [5], (2, Cause.BACKLOG), id="a partial share gets a whole worker"),
        pytest.param([sample(1), sample(5)], [2, 10], (1, Cause.BACKLOG), id="shares are added before rounding"),
        pytest.param([sample(1)] * 9, [9] * 9, (1, Cause.BACKLOG), id="nine ninths are one"),
        pytest.param([sample(0, delayed=50)], [1], (1, Cause.RETRY), id="retries keep one replica"),
        pytest.param([sample(2, delayed=50)], [1], (2, Cause.BACKLOG), id="retries add nothing to a backlog"),
    ],
)
def test_recommend(samples, shares, expected):
    assert recommend(samples, shares) == expected


@pytest.mark.parametrize(
    ("backlogs", "rules", "current", "expected"),
    [
        pytest.param([0, 9], SETTINGS, 0, [(0, 0), (1, 9)], id="up has no ramp"),
        pytest.param([4] + [0] * 30, SETTINGS, 0, [(0, 4), (21, 0)], id="down waits out the delay"),
        pytest.param(
            [8] + [3] * 5 + [0] * 30, SETTINGS, 0, [(0, 8), (21, 3), (26, 0)], id="down to the window's highest"
        ),
        pytest.param([0] * 30, SETTINGS, 6, [(0, 6), (20, 0)], id="after a restart the window is full"),
        pytest.param([None] * 99, SETTINGS, 6, [(0, 6)], id="unknown holds"),
        pytest.param([None] * 60 + [0] * 30, SETTINGS, 6, [(0, 6), (80, 0)], id="an outage restarts the window"),
        pytest.param([0] * 3 + [None] + [0] * 30, SETTINGS, 6, [(0, 6), (20, 0)], id="one failed read does not"),
        pytest.param(
            [0] * 18 + [None] + [0] * 30, SETTINGS, 6, [(0, 6), (29, 0)], id="but what follows must prove itself"
        ),
        pytest.param([2] * 30 + [None] * 4 + [0] * 5 + [2] * 30, SETTINGS, 2, [(0, 2)], id="a new leader's zero"),
        pytest.param([sample(7, known=False)], SETTINGS, 2, [(0, 7)], id="a lower bound may raise"),
        pytest.param([None] * 40, Settings(0, 10, 20, fallback=3), 0, [(0, 0), (30, 3)], id="the fallback after 30 s"),
        pytest.param([None] * 40, Settings(0, 10, 20, fallback=3), 5, [(0, 5)], id="the fallback is a floor"),
        pytest.param([None], Settings(2, 10, 20), 0, [(0, 2)], id="the minimum needs no reading"),
        pytest.param([None], SETTINGS, 50, [(0, 10)], id="nor does the maximum"),
        pytest.param([9, None], Settings(1, 10, 20, paused_at=0), 5, [(0, 0)], id="a pause beats all else"),
    ],
)
def test_counts_over_time(backlogs, rules, current, expected):
    assert changes(play(backlogs, rules, current)) == expected


@pytest.mark.parametrize(
    ("backlog", "found", "expected"),
    [
        pytest.param(3, 1, 3, id="a cut is undone"),
        pytest.param(3, 8, 3, id="a rise is undone"),
        pytest.param(None, 1, 3, id="a cut is undone on unknown depth"),
        pytest.param(None, 8, 8, id="a rise stands on unknown depth"),
    ],
)
def test_somebody_else_sets_the_count(backlog, found, expected):
    seen = observe(sample(backlog or 0, known=backlog is not None), current=found)
    assert settle(state_after([3] * 30), seen, 30)[1].replicas == expected


def test_time_in_which_the_operator_was_frozen_is_no_evidence():
    assert settle(state_after([4] + [0] * 12), observe(sample(0), current=4), 600)[1].replicas == 4


def test_a_count_that_a_lower_maximum_cut_does_not_come_back():
    state, cut = settle(state_after([9, 0]), observe(sample(0), settings=Settings(0, 2, 20), current=9), 2)
    assert (cut.replicas, settle(state, observe(sample(0), current=2), 3)[1].replicas) == (2, 2)


def test_a_queue_that_cannot_be_found_makes_the_backlog_unknown():
    _, decision = settle(state_after([3] + [0] * 19), observe(sample(0), current=3, unresolved=True), 21)
    assert (decision.replicas, decision.cause, decision.backlog) == (3, Cause.UNKNOWN, None)


@pytest.mark.parametrize(
    ("backlogs", "expected"),
    [([3, 3], math.inf), ([3, None], math.inf), ([3, 1, 0, 0, 0], 18), ([3] + [0] * 30, 0)],
)
def test_the_time_until_zero(backlogs, expected):
    assert state_after(backlogs).history.zero_in(SETTINGS.delay, len(backlogs) - 1) == expected


@pytest.mark.parametrize(
    ("backlogs", "expected"), [([3, 3], math.inf), ([3, 1, 1], 19), ([3, None], 0), ([None] * 31, math.inf)]
)
def test_the_time_until_the_clock_changes_something(backlogs, expected):
    assert state_after(backlogs).history.steady_for(SETTINGS, len(backlogs) - 1) == expected


@pytest.mark.parametrize(("ready", "in_queue", "expected"), [(0, 0, 0), (0, 1, 1), (4, 1, 4)])
def test_zero_needs_an_idle_queue(ready, in_queue, expected):
    seen = observe(Sample(Totals(ready, ready, 0), Count(ready, 1), "classic"), current=1)
    _, decision = settle(state_after([1] + [0] * 20), seen, 21, lambda queues: dict.fromkeys(queues, in_queue))
    assert decision.replicas == expected


def test_an_event_gives_the_backlog_and_the_rule():
    event = scaled("Deployment a", 2, play([99])[0])
    assert event.reason == "ScaledUp"
    assert event.message == (
        "Scaled Deployment a from 2 to 10: the backlog is 99, and maxReplicas allows no more (MaxReplicas)."
    )


samples = st.builds(sample, st.integers(0, 40) | st.integers(0, 6), st.sampled_from([0, 0, 3]), st.booleans())
# Readings come in runs, so that windows do run out.
readings = st.lists(st.tuples(samples | st.just(sample(0)), st.integers(1, 40)), min_size=1, max_size=8).map(
    lambda runs: [reading for reading, length in runs for _ in range(length)]
)


@st.composite
def rules(draw):
    maximum = draw(st.integers(1, 12))
    within = st.integers(0, maximum)
    return Settings(draw(within), maximum, draw(st.integers(15, 40)), draw(st.none() | within))


@seeded
@given(st.lists(st.tuples(samples, st.integers(1, 7)), min_size=1, max_size=6))
def test_the_recommendation_is_the_exact_formula(queues):
    samples, shares = zip(*queues, strict=True)
    exact = math.ceil(sum(Fraction(each.probed.ready, share) for each, share in queues))
    assert recommend(samples, shares)[0] == max(exact, any(map(delayed, samples)))


@seeded
@given(readings, rules(), st.integers(0, 15))
def test_what_holds_for_any_readings(readings, rules, start):
    counts = [decision.replicas for decision in play(readings, rules, start)]
    wanted = [min(rules.maximum, recommend([reading])[0]) for reading in readings]
    for now, (before, count) in enumerate(itertools.pairwise([min(start, rules.maximum), *counts])):
        reading = readings[now]
        assert rules.minimum <= count <= rules.maximum
        assert count >= max(wanted[max(0, now - int(rules.delay)) : now + 1])
        assert count > 0 or not (backlog(reading) or delayed(reading))
        if count < before:
            assert now >= rules.delay
            assert all(each.totals for each in readings[now - 10 : now + 1])


@seeded
@given(readings, rules(), st.integers(0, 15), st.integers(0, 15))
def test_whatever_came_before_a_steady_load_ends_at_its_own_count(readings, rules, start, backlog):
    *_, (state, last) = steps(readings + [backlog] * (int(rules.delay) + 2), rules, start)
    assert last.replicas == max(rules.minimum, min(rules.maximum, backlog))
    assert len(state.history.window) == 1


@seeded
@given(st.lists(st.integers(0, 30), min_size=1, max_size=15), rules())
def test_a_saw_tooth_shorter_than_the_delay_does_not_flap(tooth, rules):
    counts = [decision.replicas for decision in play(tooth * (100 // len(tooth)), rules)]
    assert counts == sorted(counts)
    assert len(set(counts[len(tooth) :])) == 1
