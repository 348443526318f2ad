"""`retry.delays` on the simulated broker: where a message would go after each single write."""

from dataclasses import replace
from itertools import permutations

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.api import names
from warren.api.conditions import Reason
from warren.api.policy_keys import NEWEST
from warren.manifests.graph import build
from warren.manifests.layout import Layout
from warren.topology import kinds
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.findings import Findings
from warren.topology.flow.graph import Flow
from warren.topology.flow.settings import Death
from warren.topology.flow.symptoms import Counts
from warren.topology.kinds import wait_queues
from warren.topology.model.objects import Key, Policy, Snapshot
from warren.topology.report.retained import retained_queues
from warren.topology.report.review import Review, intent_of
from warren.topology.safety.overlay import after

JOBS = Key("queue", "jobs")
DELAYS = [(), ("1s",), ("1s", "1s", "5s"), ("2s", "1s")]


def queue(*delays, **spec):
    return parsed("Queue", "jobs", **({"retry": {"delays": list(delays)}} if delays else {}), **spec)


def settled(resource, snapshot=None, **facts):
    return simulated(claims_of([resource], **facts), snapshot or Snapshot())


def holding(snapshot, count):
    queues = [key.name for key in snapshot.entities if key.kind == "queue"]
    return replace(snapshot, messages=dict.fromkeys(queues, count), set_aside=dict.fromkeys(queues, 0))


def contents(snapshot):
    return set(snapshot.entities), set(snapshot.bindings)


def assert_nothing_is_lost_or_copied(snapshot, waiting):
    flow = Flow(snapshot, NEWEST)
    for came_through in ("", *(names.return_exchange_name("jobs", position) for position in (1, 2, 3))):
        (target,) = flow.dead_letter("jobs", Death.REJECTED, "key", came_through).queues
        assert flow.dead_letter("jobs", Death.EXPIRED, "key", came_through).queues == {"jobs.dlq"}
        for name in {target, *waiting} - {"jobs.dlq"}:
            assert flow.dead_letter(name, Death.EXPIRED, "key").queues == {"jobs"}


@pytest.mark.parametrize(("old", "new"), list(permutations(DELAYS, 2)), ids=str)
def test_an_edit_is_safe_wherever_it_is_cut_short_and_leaves_nothing_behind(old, new):
    snapshot = holding(settled(queue(*old)).after, 1)
    waiting = [each.key.name for each in wait_queues.by_queue(snapshot).get(JOBS, ())]
    edit = settled(queue(*new), snapshot)
    for step in edit.steps:
        snapshot = after(snapshot, [step])
        assert_nothing_is_lost_or_copied(snapshot, waiting)
        assert contents(settled(queue(*new), snapshot).after) == contents(edit.after)
    assert retained_queues(snapshot, "id", []) == ["jobs"]

    drained = settled(queue(*new), holding(snapshot, 0))
    assert contents(drained.after) == contents(settled(queue(*new)).after)
    assert drained.warnings == ()


def test_queues_with_equal_delays_share_a_policy_however_they_are_spelled():
    spellings = [
        parsed("Queue", f"q{n}", retry={"delays": [delay]}) for n, delay in enumerate(["60s", "1m", "0.5m30s"])
    ]
    made = simulated(claims_of(spellings), Snapshot()).after
    assert len({made.entities[Key("queue", f"q{n}")].policy for n in range(3)}) == 1


@pytest.mark.parametrize("lacking", [{"version": (3, 13, 2)}, {"version": (3, 13, 7), "message_containers": False}])
def test_a_broker_that_would_drop_retries_keeps_the_plain_route(lacking):
    result = settled(queue("1s"), **lacking)
    (outcome,) = result.outcomes.values()
    assert outcome.verdict.reason is Reason.UNSUPPORTED and "retry.delays needs" in outcome.verdict.message
    assert contents(result.after) == contents(settled(queue(), **lacking).after)


def test_long_names_fit_and_stay_apart():
    made = {names.wait_queue_name("é" * 125 + end, 10, 86_399_999) for end in "ab"}
    assert len(made) == 2 and all(names.is_wait_queue(name) and len(name.encode()) <= 255 for name in made)


def test_delayed_counts_old_wait_queues_too_and_is_unknown_if_one_is():
    snapshot = holding(settled(queue("2s"), holding(settled(queue("1s")).after, 3)).after, 3)
    assert wait_queues.delayed(snapshot)["jobs"] == 6
    del snapshot.messages["warren.wait.jobs.1.1s"]
    assert "jobs" not in wait_queues.delayed(snapshot)


def test_the_diagram_shows_retries_as_one_edge_and_a_route_ends_in_the_queue_alone():
    layout = Layout([queue("10s", "1m", bindings=[{"exchange": "amq.fanout"}])])
    assert {(edge.start.label[0], *edge.label, edge.end.label[0]) for edge in build(layout).edges} == {
        ("amq.fanout", "jobs"),
        ("jobs", "retries after 10s, 1m", "jobs"),
        ("jobs", "dead letters", "jobs.dlq"),
    }
    (scope,) = layout.scopes.values()
    assert scope.flow.router.follow("amq.fanout", "key", {}).queues == {"jobs"}


def risks(resource, **operator_policy):
    imposed = {"all": Policy("all", "^warren", "queues", 0, operator_policy)} if operator_policy else {}
    snapshot = settled(resource, Snapshot(operator_policies=imposed)).after
    return [risk.reason for risk in Findings(Flow(snapshot, NEWEST), intent_of([kinds.expand(resource)])).of(JOBS)]


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"type": "classic"},
        {"deliveryLimit": 3, "maxLength": 10},
        {"messageTTL": "1m", "deadLetter": {"enabled": True}},
        {"maxLength": 10, "overflow": "drop-head", "deadLetter": {"queue": "dead"}},
    ],
    ids=str,
)
def test_wait_queues_are_no_risk(spec):
    assert risks(queue("1s", "5s", **spec)) == []


def test_an_operator_policy_that_harms_a_wait_queue_is_a_risk():
    assert risks(queue("1s"), expires=60_000) == ["DeadLettersDiscarded"]
    assert risks(queue("1s"), **{"max-length": 10}) == ["DeadLetterLimit"]


@pytest.mark.parametrize(
    ("collection", "keys"),
    [
        ("operator_policies", {"message-ttl": 10}),
        ("operator_policies", {"overflow": "drop-head"}),
        ("policies", {"message-ttl": 10}),
        ("policies", {"dead-letter-routing-key": "other"}),
        ("policies", {"federation-upstream-set": "all"}),
    ],
    ids=str,
)
def test_every_setting_in_effect_on_a_wait_queue_is_held_to_the_spec(collection, keys):
    other = {collection: {"other": Policy("other", "^warren", "queues", 1000, keys)}}
    made = replace(settled(queue("1s"), version=(3, 13, 7)).after, **other)
    (outcome,) = settled(queue("1s"), made, version=(3, 13, 7)).outcomes.values()
    assert outcome.verdict.reason is Reason.OVERRIDDEN
    assert all(word in outcome.verdict.message for word in (*keys, "'other'", "leave out warren.wait.*"))


@pytest.mark.parametrize(
    ("version", "mixed_at", "is_late"),
    [
        pytest.param((4, 2, 5), [True] * 5, True, id="both priorities wait for longer than the delay"),
        pytest.param((4, 2, 5), [True] * 3, False, id="not for long enough"),
        pytest.param((4, 2, 5), [True, True, False, True, True], False, id="one of them ran empty"),
        pytest.param((4, 3, 6), [True] * 5, False, id="4.3 expires each priority by itself"),
    ],
)
def test_retries_that_wait_behind_another_priority_are_a_finding(version, mixed_at, is_late):
    claims, review = claims_of([queue("3s")], version=version), Review()
    state = DesiredState(claims, holding(simulated(claims, Snapshot()).after, 21))
    for reading, mixed in enumerate(mixed_at):
        review.update(state)
        read = (name for name in review.to_read() if names.is_wait_queue(name))
        review.observe(dict.fromkeys(read, Counts(21, 21, mixes_priorities=mixed)), 10 * reading)
    found = review.risks(state.active[0], 10 * reading)
    assert ["come back late" in risk.message for risk in found] == ([True] if is_late else [])


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ({"retry": {}}, "give delays"),
        ({"retry": {"delays": []}}, "at least 1"),
        ({"retry": {"delays": ["1s"] * 11}}, "at most 10"),
        ({"retry": {"delays": ["10"]}}, "a duration with units"),
        ({"retry": {"delays": ["0s"]}}, "at least 1ms"),
        ({"retry": {"delays": ["3651d"]}}, "at most 3650d"),
        ({"retry": {"delays": ["1s"], "minDelay": "1s"}}, "not both"),
        ({"retry": {"delays": ["1s"], "maxDelay": "1s"}}, "not both"),
        ({"type": "classic", "retry": {"minDelay": "1s"}}, "only quorum queues"),
        ({"type": "stream"}, "only quorum queues"),
        ({"managePolicy": False}, "managePolicy"),
        ({"deadLetter": {"exchange": ""}}, "Warren's dead-letter route"),
        ({"deadLetter": {"enabled": False}}, "Warren's dead-letter route"),
        ({"arguments": {"x-dead-letter-exchange": "x"}}, "bypass the wait queues"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused(spec, saying):
    problems = kinds.problems(parsed("Queue", "jobs", **{"retry": {"delays": ["1s"]}, **spec}))
    assert any(saying in str(problem) for problem in problems), problems
