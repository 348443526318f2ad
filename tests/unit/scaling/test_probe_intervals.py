import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warren.scaling.probe_intervals import TICK, RoundRobin, fair_share, intervals

BUDGET = 500


@pytest.mark.parametrize(
    ("at_zero", "running", "expected"),
    [
        pytest.param(0, 0, (0.25, 0.25), id="nothing to probe"),
        pytest.param(100, 25, (0.25, 0.25), id="within the budget"),
        pytest.param(1000, 0, (2, 2), id="beyond it the interval stretches"),
        pytest.param(0, 1000, (0.25, 2), id="for those running too"),
        pytest.param(100, 900, (0.25, 9), id="those at zero come first"),
        pytest.param(500, 500, (1.25, 5), id="but leave a fifth"),
        pytest.param(990, 10, (2, 2), id="and never come last"),
    ],
)
def test_intervals(at_zero, running, expected):
    assert intervals(at_zero, running, BUDGET) == pytest.approx(expected)


@settings(derandomize=True, database=None)
@given(st.integers(1, 5000), st.integers(1, 5000))
def test_the_budget_is_kept_and_used(at_zero, running):
    found = intervals(at_zero, running, BUDGET)
    assert TICK <= found.at_zero <= found.running
    assert at_zero / found.at_zero + running / found.running == pytest.approx(min(BUDGET, (at_zero + running) / TICK))


@pytest.mark.parametrize(("count", "interval"), [(1, 0.25), (1, 2), (100, 0.25), (1000, 2), (7, 1)])
def test_each_name_comes_up_once_an_interval_and_the_ticks_share_the_work(count, interval):
    robin, names = RoundRobin(), {f"q{n}" for n in range(count)}
    turns = [robin.due(names, interval) for _ in range(int(3 * interval / TICK))]
    assert Counter(name for turn in turns for name in turn) == dict.fromkeys(names, 3)
    assert max(map(len, turns)) - min(map(len, turns)) <= 1


def test_a_new_name_goes_first_and_one_that_left_is_forgotten():
    robin = RoundRobin()
    assert robin.due(["a", "b", "c", "d"], 1) == ["a"]
    assert [robin.due(["a", "c", "d", "new"], 1) for _ in range(4)] == [["new"], ["c"], ["d"], ["a"]]


def test_a_thousand_workers_at_zero_are_all_probed_at_each_tick():
    assert intervals(1000, 0).at_zero == TICK


@pytest.mark.parametrize(
    ("demands", "expected"),
    [
        pytest.param([1, 2, 3], math.inf, id="all get what they ask for"),
        pytest.param([1, 1, 5000], 38, id="one that asks for much takes nothing from the others"),
        pytest.param([1] * 80, 0.5, id="equals share alike"),
    ],
)
def test_the_fair_share_of_reads(demands, expected):
    assert fair_share(demands, 40) == expected
