"""The rules of the shared policies, held after every prefix of the planner's writes."""

import itertools
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.topology import claims_of, parsed, simulated
from warren.api.conditions import Reason, Verdict
from warren.topology.claims.desired_state import DesiredState
from warren.topology.model.objects import Key, Snapshot
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Declare, DeletePolicy, PutPolicy
from warren.topology.plan.planner import Plan
from warren.topology.policies import matching, patterns
from warren.topology.policies.guard import GUARD
from warren.topology.policies.shared import SharedPolicies
from warren.topology.safety.overlay import after

# Long enough to fill several patterns, and full of what a pattern would take for syntax.
NAMES = [f"{stem}{tail * 90}" for stem in ("a.b", "axb", "a|b", "a", "(ž", "\\z", "$") for tail in ("", "+", "é")]
SPECS = [
    {},
    {"deliveryLimit": 1},
    {"maxLength": 5},
    {"deadLetter": {"queue": "shared"}},
    {"deadLetter": {"enabled": False}},
    {"managePolicy": False},
]
states = st.dictionaries(st.sampled_from(NAMES), st.sampled_from(SPECS), max_size=len(NAMES))


def claims_for(state, compact=False):
    resources = [parsed("Queue", f"q{NAMES.index(name)}", name=name, **spec) for name, spec in state.items()]
    return claims_of(resources, compact_patterns=compact)


def empty_of_messages(snapshot):
    return replace(snapshot, set_aside={name + tail: 0 for name in NAMES for tail in ("", ".dlq")})


def definitions(snapshot):
    """By each queue's name, the definitions of the policies that RabbitMQ's own matching would give it."""
    return {
        key.name: [p.definition for p in snapshot.policies.values() if matching.matches(p.pattern, key.name)]
        for key in snapshot.entities
        if key.kind == "queue"
    }


@settings(max_examples=40)
@given(st.lists(st.tuples(states, st.floats(0, 1), st.booleans()), min_size=2, max_size=4))
def test_the_rules_hold_after_every_write_even_when_passes_are_cut_short(history):
    snapshot = empty_of_messages(Snapshot())
    for state, share, compact in history:
        claims = claims_for(state, compact)
        whole = simulated(claims, snapshot)
        assert {outcome.verdict.reason for outcome in whole.outcomes.values()} <= {"Ready"}
        assert simulated(claims, whole.after).steps == ()
        assert all(patterns.has_form(p.pattern, compact) for p in whole.after.policies.values() if p != GUARD)
        old, new = definitions(snapshot), definitions(whole.after)
        current, cut_at = snapshot, round(share * len(whole.steps))
        for number, step in enumerate(whole.steps, 1):
            current = after(current, [step])
            snapshot = current if number == cut_at else snapshot
            if not isinstance(step, PutPolicy | DeletePolicy | Declare):
                continue
            shared_policies = SharedPolicies(current, "id")
            assert all(len(policy.pattern.encode()) <= 1024 for policy in current.policies.values())
            for name, found in definitions(current).items():
                assert len(found) == len(shared_policies.of(Key("queue", name))), "a pattern matches just what it lists"
                assert all(each in old.get(name, []) + new[name] for each in found), "old settings or new"
                if new[name] and (old.get(name) or name not in old):
                    assert found, "never without a policy"
        for name in old.keys() & set(NAMES) - state.keys():
            assert all(each in old[name] for each in new[name]) and all(each in new[name] for each in old[name]), (
                "a retained queue keeps its policy"
            )


@given(st.lists(st.text(min_size=1), min_size=1, max_size=5), st.text(min_size=1))
def test_a_listing_matches_its_names_and_no_other(names, other):
    pattern = patterns.listing(names)
    assert patterns.listed(pattern) == (tuple(names), True)
    for name in (*names, other, f"{names[0]}\n", f"x{names[0]}"):
        assert matching.matches(pattern, name) == (name in names)


@given(
    st.lists(st.text("ab.|()?:\\x0\0é", min_size=1, max_size=6), min_size=1, max_size=12), st.text("ab.", min_size=1)
)
def test_a_compact_pattern_reads_back_and_matches_its_names_and_no_other(names, other):
    usual = patterns.compact_listing(names)
    reworded = patterns.reworded(usual, compact=True)
    assert reworded != usual == patterns.reworded(reworded, compact=True)
    for pattern in (usual, reworded, patterns.trie(names)):
        assert patterns.listed(pattern) == (tuple(sorted(set(names))), True)
        for name in (*names, other, f"{names[0]}a", names[0][:-1]):
            assert matching.matches(pattern, name) == (name in names)


PARTS = st.lists(st.sampled_from(["", "a", "ab", "b.", "1", "10", ")", "é", "è"]), min_size=1, max_size=3, unique=True)


@given(st.lists(PARTS, min_size=2, max_size=4), st.data())
def test_names_built_of_common_parts_are_matched_exactly_as_one_after_another_leaves(parts, data):
    everyone = sorted({"".join(each) for each in itertools.product(*parts)} - {""})
    names, room = data.draw(st.permutations(everyone)), len(patterns.trie(everyone))
    for staying in (sorted(names[gone:]) for gone in range(min(4, len(names)))):
        pattern = patterns.compact_listing(staying)
        assert len(pattern) <= room
        assert patterns.listed(pattern) == (tuple(staying), True)
        assert [name for name in everyone if matching.matches(pattern, name)] == staying


def test_an_ending_that_names_share_is_written_once():
    names = [f"shop.{service}.{topic}.dlq" for service in ("orders", "refunds") for topic in ("commands", "events")]
    assert patterns.compact_listing(names) == r"^(?:shop\.(?:orders\.|refunds\.)(?:command|event)s\.dlq)\z"


def test_a_pattern_that_stands_for_billions_of_names_lists_none():
    assert patterns.listed(f"^(?:{'(?:a|b)' * 100})\\z") == ((), False)


def test_a_trie_of_an_earlier_release_is_replaced_by_a_shorter_pattern_with_the_same_settings():
    claims = claims_of([parsed("Queue", f"shop.{name}.events") for name in "abc"], compact_patterns=True)
    settled = simulated(claims, Snapshot()).after
    tries = {
        name: replace(policy, pattern=patterns.trie(patterns.listed(policy.pattern)[0]))
        for name, policy in settled.policies.items()
        if policy != GUARD
    }
    earlier = replace(settled, policies={**settled.policies, **tries})
    moved = simulated(claims, earlier)
    assert [type(step) for step in moved.steps] == [PutPolicy, PutPolicy, DeletePolicy, DeletePolicy]
    assert definitions(moved.after) == definitions(settled)


def test_one_edit_among_many_costs_two_writes_and_repacks_nothing():
    state = {name: {} for name in NAMES}
    settled = simulated(claims_for(state), Snapshot()).after
    assert len(settled.policies) > 4
    grant, release = simulated(claims_for({**state, NAMES[0]: {"deliveryLimit": 1}}), settled).steps
    assert (grant.added, release.removed) == ((Key("queue", NAMES[0]),),) * 2


def test_a_name_leaves_its_old_policy_only_once_it_is_seen_in_the_new():
    settled = simulated(claims_for({"a": {}}), Snapshot()).after
    state = DesiredState(claims_for({"a": {"deliveryLimit": 1}}), settled)
    assert [bool(step.added) for step in Plan(state, Progress()).steps] == [True]
    assert Plan(state, Progress(failed={Key("queue", "a"): Verdict(Reason.REJECTED, "no")})).steps == []
