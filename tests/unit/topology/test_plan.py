from dataclasses import replace

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.api.resource import FINALIZER
from warren.broker.snapshot import may_change_bindings, queues_moved
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import dead_letter_cycles
from warren.topology.model.objects import Entity, Key, Snapshot
from warren.topology.model.progress import Progress
from warren.topology.model.records import Location, Record
from warren.topology.model.steps import Bind, Declare, PutPolicy
from warren.topology.plan.planner import Plan
from warren.topology.policies import definition
from warren.topology.report.drift import losses
from warren.topology.safety.overlay import after

Q, UNLIMITED = Key("queue", "q"), 2**31 - 1
ROUTED = {"dead-letter-exchange": "warren.dlx.0", "dead-letter-strategy": "at-least-once"}
KEEPS = {"overflow": "reject-publish"}


def claims(*resources, broker_id="id"):
    return claims_of(resources, id=broker_id)


def settled(*resources, **options):
    return simulated(claims(*resources, **options), Snapshot()).after


def verbs(steps):
    return [" ".join(str(step).split()[:3]) for step in steps]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        pytest.param({}, {**KEEPS, **ROUTED, "delivery-limit": 20}, id="the default keeps what fails"),
        pytest.param(
            {"deadLetter": {"enabled": False}}, {**KEEPS, "delivery-limit": UNLIMITED}, id="no route, no limit"
        ),
        pytest.param(
            {"arguments": {"x-dead-letter-exchange": "x", "x-overflow": "drop-head"}},
            {"delivery-limit": UNLIMITED, "dead-letter-strategy": "at-most-once"},
            id="what an argument sets gets no default",
        ),
        pytest.param(
            {"deadLetter": {"exchange": "", "routingKey": ""}, "deliveryLimit": 0, "maxLength": 0},
            {**KEEPS, **ROUTED, "dead-letter-exchange": "", "dead-letter-routing-key": ""}
            | {"delivery-limit": 0, "max-length": 0},
            id="zero and the empty string are values",
        ),
        pytest.param({"type": "classic"}, {**KEEPS, "dead-letter-exchange": "warren.dlx.0"}, id="classic"),
        pytest.param(
            {"type": "stream", "maxAge": "1500ms"},
            {"max-age": "2s", "stream-max-segment-size-bytes": 1_000_000},
            id="an age is never rounded down",
        ),
        pytest.param({"managePolicy": False}, {}, id="left to others"),
    ],
)
def test_policy_keys(spec, expected):
    assert definition.queue_definition("q", parsed("Queue", "q", **spec).spec, (4, 3, 6)) == (expected, None)


@pytest.mark.parametrize(("version", "supported"), [((4, 3, 0), False), ((4, 3, 1), True)])
def test_retry_needs_its_version(version, supported):
    keys, lacking = definition.queue_definition("q", parsed("Queue", "q", retry={"minDelay": "2s"}).spec, version)
    assert (keys.get("delayed-retry-max"), lacking is None) == (2000 if supported else None, supported)


def test_a_new_queue_comes_after_its_policy_and_its_route():
    steps = simulated(
        claims(parsed("Queue", "q", bindings=[{"exchange": "x"}]), parsed("Exchange", "x", type="topic")), Snapshot()
    ).steps
    assert verbs(steps) == [
        "add 'q' to",
        "add 'q.dlq' to",
        "write policy 'warren:exchanges',",
        "create headers exchange",
        "create quorum queue",
        "create topic exchange",
        "create binding from",
        "create quorum queue",
        "create binding from",
    ]
    assert steps[7].entity.key == Q


def test_an_exchange_is_fed_only_once_its_queues_are_bound():
    feed = parsed("Binding", "feed", exchange="outer", toExchange="inner")
    exchanges = [parsed("Exchange", name, type="fanout") for name in ("outer", "inner")]
    steps = simulated(
        claims(feed, *exchanges, parsed("Queue", "q", bindings=[{"exchange": "inner"}])), Snapshot()
    ).steps
    assert [step.binding.source for step in steps if isinstance(step, Bind)] == ["warren.dlx.0", "inner", "outer"]


def test_a_read_back_is_narrowed_only_to_what_plain_lists_name():
    before, edited = settled(parsed("Queue", "q")), claims(parsed("Queue", "q", deliveryLimit=3))
    grant, release = simulated(edited, before).steps
    assert queues_moved(before, [grant]) == queues_moved(before, [release]) == {Q}
    widened = {**before.policies, release.name: replace(before.policies[release.name], pattern=".*")}
    assert not queues_moved(replace(before, policies=widened), [release])
    assert not queues_moved(replace(before, entities={}), [grant])


def test_bindings_are_read_back_after_making_a_queue_that_one_seems_to_reach():
    whole = settled(parsed("Queue", "q"))
    source, target = (Declare(whole.entities[Key("queue", name)]) for name in ("q", "q.dlq"))
    assert not may_change_bindings(whole, [source])
    assert may_change_bindings(whole, [target])
    assert may_change_bindings(Snapshot(), [Bind(*whole.bindings)])


def test_queues_that_dead_letter_to_each_other_through_the_default_exchange_are_made():
    loop = [parsed("Queue", a, deadLetter={"exchange": "", "routingKey": b}) for a, b in ("ab", "ba")]
    assert [outcome.verdict.reason for outcome in simulated(claims(*loop), Snapshot()).outcomes.values()] == [
        "Ready"
    ] * 2


@pytest.mark.parametrize(
    ("set_aside", "waited", "moves"),
    [
        pytest.param({"q": 0}, 6, True, id="nothing held"),
        pytest.param({"q": 0}, 1, False, id="a reading from before the edit proves nothing"),
        pytest.param({"q": 1}, 600, False, id="a held letter"),
        pytest.param({}, 600, False, id="unknown is not none"),
    ],
)
@pytest.mark.parametrize("edit", [{"deadLetter": {"enabled": False}}, {"managePolicy": False}])
def test_leaving_at_least_once(edit, set_aside, waited, moves):
    snapshot = replace(settled(parsed("Queue", "q")), set_aside=set_aside)
    assert (
        bool(
            Plan(DesiredState(claims(parsed("Queue", "q", **edit)), snapshot), Progress(deferred_for={Q: waited})).steps
        )
        == moves
    )


def test_a_queue_that_holds_dead_letters_by_its_arguments_alone_keeps_them():
    keys = {**KEEPS, **ROUTED, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"}
    found = Entity(Q, "quorum", {f"x-{key}": value for key, value in keys.items()})
    dead = Entity(Key("queue", "dead"), "quorum")
    snapshot = Snapshot({Q: found, dead.key: dead}, set_aside={"q": 1})
    queue = parsed("Queue", "q", overflow="drop-head", deadLetter={"exchange": "", "routingKey": "dead"})
    result = simulated(claims(queue), snapshot)
    assert result.steps == () and "Leaving at-least-once" in result.outcomes[queue.ref].verdict.message


def test_a_classic_queue_gets_its_overflow_before_its_limit():
    plain = {"type": "classic", "deadLetter": {"enabled": False}}
    before = settled(parsed("Queue", "q", overflow="drop-head", **plain))
    steps = simulated(claims(parsed("Queue", "q", maxLength=5, **plain)), before).steps
    assert [s.policy.definition for s in steps if isinstance(s, PutPolicy)] == [KEEPS, {**KEEPS, "max-length": 5}]
    assert verbs(steps)[1].startswith("delete policy")


def test_a_policy_that_missed_its_queue_is_written_again_but_once():
    wanted = claims(parsed("Queue", "q"))
    good = simulated(wanted, Snapshot()).after
    state = DesiredState(wanted, replace(good, entities={**good.entities, Q: replace(good.entities[Q], policy=None)}))
    (step,) = Plan(state, Progress()).steps
    assert step.reapplied == (Q,) and step.policy.pattern != good.policies[step.policy.name].pattern
    assert simulated(wanted, after(good, [step])).steps == ()
    assert Plan(state, Progress(reapplied={Q})).steps == []


def test_when_two_ids_list_a_name_the_lower_keeps_it():
    queue = parsed("Queue", "q")
    low, high = (settled(queue, broker_id=broker_id) for broker_id in "ab")
    both = after(replace(low, policies={**low.policies, **high.policies}), [])
    assert simulated(claims(queue, broker_id="a"), both).steps == ()
    yielded = simulated(claims(queue, broker_id="b"), both)
    assert (yielded.after.policies, yielded.outcomes[queue.ref].verdict.reason) == (low.policies, "Conflict")


@pytest.mark.parametrize(
    ("idle", "waited", "expected"),
    [
        pytest.param({"q": 15, "q.dlq": 15}, 20, "DeleteIfIdle", id="both idle"),
        pytest.param({"q": 15, "q.dlq": 14}, 20, None, id="the dead-letter queue counts"),
        pytest.param({}, 60, "Retained", id="out of patience"),
    ],
)
def test_if_idle(idle, waited, expected):
    leaving = parsed(
        "Queue",
        "q",
        deletionPolicy="IfIdle",
        status={"owned": True, "deadLetterQueue": "q.dlq"},
        metadata={"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": [FINALIZER]},
    )
    progress = Progress(idle_for={Key("queue", k): v for k, v in idle.items()}, leaving_for={leaving.ref: waited})
    deletion = Plan(DesiredState(claims(leaving), settled(parsed("Queue", "q"))), progress).deletions[leaving.ref]
    assert (
        type(deletion.steps[0]).__name__ if deletion.steps else deletion.event and deletion.event.reason
    ) == expected


def deletion_beside(*others):
    """The deletion of a Queue with `Delete`: what it deletes at once, and its event when that is done."""
    record = Record(dict.fromkeys([Q, Key("queue", "q.dlq")], "quorum"))
    leaving = parsed(
        "Queue",
        "q",
        deletionPolicy="Delete",
        status={"owned": True, **record.for_status(Location()), "bindings": []},
        metadata={"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": [FINALIZER]},
    )
    plan = Plan(DesiredState(claims(leaving, *others), settled(parsed("Queue", "q"), *others)), Progress())
    steps = plan.deletions[leaving.ref].steps
    done = plan.again(after(plan.snapshot, steps))
    return [step.key.name for step in steps], done.deletions[leaving.ref].event.message


def test_another_queues_retries_do_not_keep_a_dead_letter_queue():
    deleted, message = deletion_beside(parsed("Queue", "other", retry={"delays": ["1s"]}))
    assert (deleted, message) == (["q", "q.dlq"], "The queue 'q' is gone from the broker.")


def test_a_deletion_names_the_dead_letter_queue_that_stays():
    deleted, message = deletion_beside(parsed("Queue", "other", deadLetter={"queue": "q.dlq"}))
    assert deleted == ["q"]
    assert message.endswith("The queue 'q.dlq' stays, since Queue ns/other uses it.")


@pytest.mark.parametrize(("observed", "kinds"), [(1, ["binding"]), (0, [])])
def test_a_missing_binding_is_drift_only_by_a_current_status(observed, kinds):
    held = [{"exchange": "x", "toQueue": "q", "routingKey": ""}]
    wanted = claims(
        parsed("Binding", "b", exchange="x", toQueue="q", status={"observedGeneration": observed, "bindings": held})
    )
    assert [
        loss.kind for loss in losses(Plan(DesiredState(wanted, Snapshot()), Progress()), wanted.staying[0])
    ] == kinds


def test_only_the_queues_on_a_cycle_are_part_of_it():
    assert dead_letter_cycles({"tail": "a", "a": "b", "b": "a", "c": "d"}) == [("a", "b")]
