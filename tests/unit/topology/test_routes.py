"""Warren's own exchanges: their groups, who may reach them, and the move from an earlier route after each write."""

from dataclasses import replace

import pytest

from tests.support.earlier_routes import left_by_0_1
from tests.support.topology import claims_of, parsed, simulated
from warren.api.conditions import Reason
from warren.api.names import DeadLetterExchange, return_exchange_name
from warren.api.policy_keys import NEWEST
from warren.api.risks import ACCEPT_RISK
from warren.topology import kinds
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.graph import Flow
from warren.topology.flow.settings import Death
from warren.topology.kinds.dead_letter_groups import GROUP_SIZE
from warren.topology.kinds.links import CLEANUP_MODE, UPSTREAM, Link
from warren.topology.model.objects import Binding, Key, Policy, Snapshot
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Delete, Unbind
from warren.topology.plan.planner import Plan
from warren.topology.policies.guard import GUARD
from warren.topology.report.drift import losses
from warren.topology.safety.overlay import after

ORDERS = Key("exchange", "orders")
WAITS = ["warren.wait.jobs.1.1s", "warren.wait.jobs.2.5s"]


def resources(**more):
    return [
        parsed("Queue", "jobs", retry={"delays": ["1s", "5s"]}, **more),
        parsed("Queue", "plain", type="classic", **more),
        parsed("Exchange", "orders", type="direct", unroutableQueue="lost", **more),
    ]


def settled(given, snapshot=None, **facts):
    return simulated(claims_of(given, **facts), snapshot or Snapshot())


def internal(snapshot):
    return {key.name for key, each in snapshot.entities.items() if each.internal}


def assert_every_message_has_its_one_way(snapshot):
    flow = Flow(snapshot, NEWEST)
    came_through = ["orders", *(return_exchange_name("jobs", position) for position in (1, 2))]
    for exchange, target in zip(came_through, [*WAITS, "jobs.dlq"], strict=True):
        assert flow.dead_letter("jobs", Death.REJECTED, "key", exchange).queues == {target}
    for name in WAITS:
        assert flow.dead_letter(name, Death.EXPIRED, "key").queues == {"jobs"} or flow.settings(name).holds_dead_letters
    assert flow.dead_letter("plain", Death.REJECTED, "key").queues == {"plain.dlq"}
    assert flow.router.route("orders", "key", {}).queues == {"lost"}


@pytest.mark.parametrize("staying", [resources(), []], ids=["declared", "retained"])
def test_an_earlier_route_is_replaced_safely_wherever_that_is_cut_short(staying):
    snapshot, fresh = left_by_0_1(resources()), settled(resources()).after
    for step in settled(staying, snapshot).steps:
        snapshot = after(snapshot, [step])
        assert_every_message_has_its_one_way(snapshot)
        end = settled(staying, snapshot).after
        assert (end.entities.keys(), end.bindings.keys()) == (fresh.entities.keys(), fresh.bindings.keys())
    assert internal(snapshot) == set() and settled(staying, snapshot).steps == ()


def test_retained_queues_move_on_a_broker_that_routes_dead_letters_by_name():
    old = {"version": (3, 13, 7), "message_containers": False}
    end = settled([], left_by_0_1(resources(), **old), **old).after
    assert end.bindings.keys() == settled(resources(), **old).after.bindings.keys() and not internal(end)


def test_the_old_route_stays_until_its_queue_has_had_time_to_read_the_new_policy():
    snapshot, claims = left_by_0_1(resources()), claims_of(resources())
    while steps := (plan := Plan(DesiredState(claims, snapshot), Progress())).steps:
        assert not any(isinstance(step, Unbind) for step in steps)
        snapshot = after(snapshot, steps)
    assert {"warren.dlx", "warren.unroutable.id:lost"} <= internal(snapshot) and plan.timed


def test_paused_resources_keep_their_routes():
    snapshot = left_by_0_1(resources())
    assert settled(resources(metadata={"annotations": {"warren.dev/paused": "true"}}), snapshot).steps == ()


def test_a_new_route_is_not_reported_as_drift():
    ready = {"type": "Ready", "status": "True", "observedGeneration": 1}
    given = resources(status={"owned": True, "observedGeneration": 1, "conditions": [ready]})
    plan = Plan(DesiredState(claims_of(given), left_by_0_1(given)), Progress())
    assert [losses(plan, each) for each in plan.state.active] == [[], [], []]


def test_an_exchange_that_somebody_else_has_bound_stays():
    snapshot = left_by_0_1(resources())
    taps = dict.fromkeys((Binding(name, Key("queue", "lost")) for name in ("warren.dlx", "warren.return.jobs.1")), "")
    end = settled(resources(), replace(snapshot, bindings={**snapshot.bindings, **taps})).after
    assert internal(end) == {"warren.dlx", "warren.return.jobs.1"} and taps.keys() <= end.bindings.keys()


def test_a_return_exchange_stays_while_its_wait_queue_would_drop_what_is_due():
    dropping = {"p": Policy("p", "^warren", "queues", 0, {"overflow": "drop-head"})}
    steps = settled(resources(), replace(left_by_0_1(resources()), operator_policies=dropping)).steps
    assert Delete(Key("exchange", "warren.return.jobs.1")) not in steps


@pytest.mark.parametrize(
    ("upstream", "annotations", "moves"),
    [
        pytest.param({}, {}, False, id="its link would drop its buffer"),
        pytest.param({}, {ACCEPT_RISK: "LinkRestart"}, True, id="that is accepted"),
        pytest.param({CLEANUP_MODE: "never"}, {}, True, id="its link keeps its buffer"),
    ],
)
def test_a_federated_exchange_keeps_its_alternate_exchange_unless_a_restart_is_safe(upstream, annotations, moves):
    spec = {"type": "direct", "unroutableQueue": "lost", "extraPolicy": {"federation-upstream-set": "all"}}
    given = [parsed("Exchange", "orders", metadata={"annotations": annotations}, **spec)]
    snapshot = replace(left_by_0_1(given), objects={Key(UPSTREAM, "up"): Link("/", upstream)})
    result = settled(given, snapshot)
    (outcome,) = result.outcomes.values()
    assert outcome.verdict.ready and not any(result.risks.values())
    assert ("does not restore" in outcome.verdict.message) == bool(internal(result.after)) == (not moves)
    assert (result.after.entities[ORDERS].policy != snapshot.entities[ORDERS].policy) == moves

    repaired = settled(given, replace(snapshot, bindings={})).after
    assert Flow(repaired, NEWEST).router.route("orders", "key", {}).queues == {"lost"}


def groups(claims):
    return {each.resource.name: each.fallback_binding.source for each in claims.staying}


def test_a_small_vhost_has_one_group_and_so_one_policy_for_equal_settings():
    made = settled([parsed("Queue", f"q{n}") for n in range(GROUP_SIZE)]).after
    assert len({made.entities[Key("queue", f"q{n}")].policy for n in range(GROUP_SIZE)}) == 1


def test_queues_stay_in_their_groups_as_others_come_and_go():
    first = claims_of([parsed("Queue", f"q{n:03}") for n in range(2 * GROUP_SIZE + 1)])
    before = groups(first)
    assert [list(before.values()).count(f"warren.dlx.{n}") for n in range(3)] == [GROUP_SIZE, GROUP_SIZE, 1]
    del before["q060"]
    expected = {**before, "a": "warren.dlx.1", "b": "warren.dlx.2"}
    new = [parsed("Queue", "a"), parsed("Queue", "b")]
    recorded = [parsed("Queue", name, status={"deadLetterExchange": exchange}) for name, exchange in before.items()]
    assert groups(claims_of([*recorded, *new])) == expected
    assert groups(claims_of([*(parsed("Queue", name) for name in before), *new], earlier=first)) == expected


def test_a_queue_whose_status_is_lost_moves_to_another_group_and_leaves_nothing_behind():
    elsewhere = settled(resources(status={"deadLetterExchange": "warren.dlx.7"}))
    assert {outcome.fields.get("deadLetterExchange") for outcome in elsewhere.outcomes.values()} == {
        "warren.dlx.7",
        None,
    }
    snapshot = elsewhere.after
    for step in settled(resources(), snapshot).steps:
        assert_every_message_has_its_one_way(snapshot := after(snapshot, [step]))
    assert snapshot.entities.keys() == settled(resources()).after.entities.keys()


def test_a_queue_that_loses_its_default_limit_keeps_its_group():
    others = [parsed("Queue", f"a{n}") for n in range(GROUP_SIZE)]
    for each in claims_of([*others, parsed("Queue", "jobs"), parsed("Queue", "jobs.dlq")]).staying:
        assert each.main.definition["dead-letter-exchange"] == each.fallback_binding.source


def test_the_guard_outranks_other_policies_and_is_repaired():
    federating = Policy("all", ".*", "exchanges", 10_000, {"federation-upstream-set": "all"})
    edited = replace(GUARD, priority=0)
    made = settled(resources()[:1], Snapshot(policies={"all": federating, GUARD.name: edited})).after
    assert {each.policy for key, each in made.entities.items() if key.kind == "exchange"} == {GUARD.name}


def test_no_policy_may_tie_with_the_guard():
    tie = parsed(
        "Policy",
        "p",
        pattern="^w",
        applyTo="exchanges",
        priority=GUARD.priority,
        definition={"alternate-exchange": "x"},
    )
    (outcome,) = settled([tie]).outcomes.values()
    assert outcome.verdict.reason is Reason.CONFLICT


@pytest.mark.parametrize(
    "name", ["warren.dlx.0", "warren.retry.0.1s.first", "warren.return.jobs.1", "warren.alternate.id:lost"]
)
def test_no_manifest_reaches_warrens_exchanges(name):
    for kind, spec in [
        ("Exchange", {"type": "fanout", "name": name}),
        ("Exchange", {"type": "fanout", "alternateExchange": name}),
        ("Queue", {"name": name}),
        ("Queue", {"bindings": [{"exchange": name}]}),
        ("Queue", {"deadLetter": {"exchange": name}}),
        ("Binding", {"exchange": name, "toQueue": "q"}),
        ("Binding", {"exchange": "x", "toExchange": name}),
        ("Shovel", {"source": {"exchange": name}, "destination": {"queue": "q"}}),
        ("Shovel", {"source": {"queue": "q"}, "destination": {"exchange": name}}),
        ("Shovel", {"source": {"queue": "q"}, "destination": {"queue": "r"}, "extra": {"dest-exchange": name}}),
        *(("User", {right: [name]}) for right in ("publish", "subscribe", "consume")),
        ("User", {"otherVhosts": [{"vhost": "other", "consume": [name]}]}),
    ]:
        assert kinds.problems(parsed(kind, "r", **spec)), (kind, spec)


@pytest.mark.parametrize("name", ["warren.dlx.1s", "warren.retry", "warren.retry.3", "warren.dlx.01", "warren.dlx.x"])
def test_a_name_that_only_looks_like_one_of_warrens_is_not_taken_for_one(name):
    assert DeadLetterExchange.named(name) is None
