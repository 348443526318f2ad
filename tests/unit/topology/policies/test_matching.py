import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warren import limits
from warren.topology.model.objects import Entity, Key, Policy
from warren.topology.policies import matching, patterns
from warren.topology.policies.matching import Matcher, Postponed, Undecided, matches

BACKTRACKS = "^(?!x)(a|aa)+$"


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        (r"^(?!amq\.).*", "orders", True),
        (r"^(?!amq\.).*", "amq.gen", False),
        (r"^((?!dlq).)*$", "a" * 255, True),
        (r".*(?<!\.dlq)$", "jobs.dlq", False),
        (r"^(\w+)-\1$", "a-a", True),
        (r"^.$", "é", False),
        (r"(?i)^\x{4a}obs\z", "jobs", True),
        pytest.param("(?:a{5000}){1000}", "a" * 255, False, id="huge when expanded"),
        pytest.param("^(a|aa)+$", "a" * 254 + "b", False, id="exponential for a backtracking engine"),
        pytest.param("^(a+)+c|b$", "a" * 254 + "b", True, id="and then a match"),
    ],
)
def test_an_answer(pattern, name, expected):
    assert matches(pattern, name) is expected


@pytest.mark.parametrize(
    ("pattern", "name", "why"),
    [
        pytest.param(BACKTRACKS, "a" * 99 + "b", "50,000 steps", id="a lookahead with backtracking"),
        pytest.param(f"(*LIMIT_MATCH=999999999){BACKTRACKS}", "a" * 99 + "b", "syntax", id="a limit of its own"),
        pytest.param("(?:(?:ab|c){1000}){1000}", "a", "too large", id="too large for either engine"),
        pytest.param("a" * (limits.PATTERN_BYTES + 1), "a", "longer than 64 KiB", id="too long"),
        pytest.param("^a{,2}$", "a", "syntax", id="a meaning that differs between versions"),
        pytest.param(r"^\w", "é", "not ASCII", id="Erlang's own idea of letters"),
    ],
)
def test_no_guess(pattern, name, why):
    with pytest.raises(Undecided, match=why):
        matches(pattern, name)


def found(matcher, name):
    return [(match.policy.name, type(match.doubt)) for match in matcher.matching(Entity(Key("queue", name), "quorum"))]


def policies(**by_name):
    return {name: Policy(name, pattern, "all", -rank, {}) for rank, (name, pattern) in enumerate(by_name.items())}


def test_a_name_that_is_too_slow_does_not_hide_the_policy_from_other_names():
    matcher = Matcher(policies(slow=BACKTRACKS, rest=".*"))
    assert found(matcher, "a" * 99 + "b") == [("slow", Undecided)]
    assert found(matcher, "aa") == [("slow", type(None)), ("rest", type(None))]


def test_what_one_pass_has_no_time_for_is_decided_by_the_next(monkeypatch):
    monkeypatch.setattr(matching.time, "thread_time", itertools.count().__next__)
    slow = policies(every_match_takes_a_second=".*")
    first = Matcher(slow)
    assert [found(first, name)[0][1] for name in "aba"] == [type(None), Postponed, type(None)]
    assert found(Matcher(slow), "b")[0][1] is type(None)


NAMES = st.text("ab.|é", min_size=1, max_size=5)


@given(st.lists(NAMES, min_size=1, max_size=30), st.lists(NAMES, max_size=30))
def test_a_compact_listing_matches_just_its_names(names, others):
    pattern = patterns.compact_listing(names)
    assert {name for name in (*names, *others) if matches(pattern, name)} == set(names)
