"""The check of a plan: which steps are held, what their resources say, and that the others go on."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.topology import claims_of, parsed, simulated
from tests.tools import ROOT
from warren.api.conditions import Reason
from warren.api.risks import ACCEPT_RISK
from warren.manifests.loading import load_valid
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.routing import Router
from warren.topology.kinds import IN_A_VHOST
from warren.topology.kinds.federationupstream import UPSTREAMS
from warren.topology.kinds.links import CLEANUP_MODE, Link
from warren.topology.model.objects import Binding, Entity, Key, Snapshot
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Bind, DeletePolicy, PutPolicy, Unbind, Write
from warren.topology.plan.planner import Plan
from warren.topology.policies import patterns
from warren.topology.safety import overlay
from warren.topology.safety.routes import patterns_overlap

UP, S, BUFFER = Key("federation upstream", "up"), Key("shovel", "s"), Key("queue", "warren.shovel.s")
FAR = {"uriSecretRef": {"name": "far"}}


class Vhost:
    """Simulated passes, one after another, with each resource's status carried along."""

    def __init__(self, *manifests, version=(4, 2, 5), **facts):
        self.facts, self.snapshot, self.resources = {"version": version, **facts}, Snapshot(), {}
        self.apply(*manifests)

    def edit(self, *resources):
        for each in resources:
            earlier = self.resources.get(each.ref)
            self.resources[each.ref] = (
                replace(each, status=earlier.status, created=earlier.created) if earlier else each
            )
        return claims_of(self.resources.values(), **self.facts)

    def apply(self, *resources):
        self.run = simulated(self.edit(*resources), self.snapshot)
        self.snapshot = self.run.after
        for ref, outcome in self.run.outcomes.items():
            fields = {**self.resources[ref].status, **outcome.fields}
            self.resources[ref] = replace(self.resources[ref], status={k: v for k, v in fields.items() if v})
        return self.run

    def delete(self, *names, waited=10.0):
        """The plans of the deletions, once they have waited that long."""
        leaving = {ref: each for ref, each in self.resources.items() if ref.name in names}
        going = (replace(each, deleted_at=0.0, finalizers=("warren.dev/deletion-policy",)) for each in leaving.values())
        idle = dict.fromkeys(self.snapshot.entities, 99.0)
        clocks = dict.fromkeys(self.snapshot.bindings, waited)
        progress = Progress(leaving_for=dict.fromkeys(leaving, waited), idle_for=idle, deferred_for=clocks)
        return Plan(DesiredState(self.edit(*going), self.snapshot), progress)

    def verdict(self, name):
        return next(outcome.verdict for ref, outcome in self.run.outcomes.items() if ref.name == name)

    def risks(self, name):
        return next([risk.reason for risk in risks] for ref, risks in self.run.risks.items() if ref.name == name)

    def set_link(self, key, without=(), **changes):
        link = self.snapshot.objects[key]
        value = {name: each for name, each in {**link.value, **changes.pop("value", {})}.items() if name not in without}
        objects = {**self.snapshot.objects, key: replace(link, value=value, **changes)}
        self.snapshot = replace(self.snapshot, objects=objects)


def accepting(reason):
    return {"annotations": {ACCEPT_RISK: reason}}


def exchange(name, type="topic", **spec):
    return parsed("Exchange", name, type=type, **spec)


def queue(name, source=None, *keys, **spec):
    bindings = {"bindings": [{"exchange": source, "routingKeys": list(keys or [""])}]} if source else {}
    return parsed("Queue", name, **bindings, **spec)


def waiting_queue(name, source, *keys):
    return queue(name, source, *keys, deadLetter={"exchange": "missing"})


def shovel(source, destination, name="s", **spec):
    ends = [end if isinstance(end, dict) else {"queue": end} for end in (source, destination)]
    return parsed("Shovel", name, source=ends[0], destination=ends[1], **spec)


def federated(name, **spec):
    return exchange(name, extraPolicy={"federation-upstream": "up"}, **spec)


def upstream(**spec):
    return parsed("FederationUpstream", "up", **FAR, **spec)


@pytest.mark.parametrize(
    ("old", "new", "is_held"),
    [
        pytest.param("a.refund", "a.refund", True, id="the same key"),
        pytest.param("a.*", "a.refund", True, id="a part of the pattern"),
        pytest.param("a.refund", "#", True, id="a wider pattern"),
        pytest.param("a.refund", "b.#", False, id="other messages"),
    ],
)
def test_a_key_keeps_its_old_queue_until_the_new_one_is_bound(old, new, is_held):
    vhost = Vhost(exchange("x"), queue("work", "x", "stays", old))
    vhost.apply(queue("work", "x", "stays"), waiting_queue("refunds", "x", new))
    assert vhost.snapshot.has(Binding("x", Key("queue", "work"), old)) is is_held
    assert ("Queue ns/refunds declares" in vhost.verdict("work").message) is is_held

    steps = vhost.apply(exchange("missing"), queue("dead", "missing", "#")).steps
    assert vhost.verdict("work").ready and not vhost.snapshot.has(Binding("x", Key("queue", "work"), old))
    assert not is_held or isinstance(steps[-1], Unbind)


def test_a_key_waits_a_moment_for_the_rest_of_the_same_apply():
    vhost = Vhost(exchange("x"), queue("work", "x", "a", "b"))
    plan = Plan(DesiredState(vhost.edit(queue("work", "x", "a")), vhost.snapshot), Progress())
    assert not plan.steps and plan.timed == {Binding("x", Key("queue", "work"), "b")}


def test_plan_warns_when_a_key_loses_its_last_queue():
    vhost = Vhost(exchange("x"), queue("work", "x", "a", "b", "c"), queue("other", "x", "b"))
    ((_, warning),) = vhost.apply(queue("work", "x", "a")).warnings
    assert "with key 'c'" in warning and "reach no queue" in warning


def test_dead_letters_keep_their_old_way_until_the_new_one_has_its_queue():
    vhost = Vhost(exchange("x"), queue("work"))
    vhost.apply(queue("work", deadLetter={"exchange": "x"}), waiting_queue("dead", "x", "#"))
    assert "Queue ns/dead declares" in vhost.verdict("work").message
    assert "'x'" not in repr(vhost.snapshot.policies[vhost.snapshot.entities[Key("queue", "work")].policy].definition)


FANOUT, FULL = exchange("x", "fanout"), queue("full", "x", maxLength=5)
OUT = {"exchange": "x"}


@pytest.mark.parametrize(
    ("resources", "reason", "risk"),
    [
        pytest.param([shovel("a", OUT), waiting_queue("b", "x")], Reason.WAITING, None, id="its queue is waiting"),
        pytest.param([shovel("a", OUT)], Reason.WOULD_LOSE_MESSAGES, "ShovelUnroutable", id="into nothing"),
        pytest.param([shovel("a", "full"), FULL], Reason.READY, None, id="a default Queue keeps what is refused"),
        pytest.param(
            [queue("own", managePolicy=False), shovel("own", "full"), FULL],
            Reason.WOULD_LOSE_MESSAGES,
            "ShovelDiscards",
            id="the source has RabbitMQ's default limit",
        ),
        pytest.param(
            [shovel({"queue": "a", **FAR}, "full"), FULL],
            Reason.WOULD_LOSE_MESSAGES,
            "ShovelDiscards",
            id="the source is on another broker",
        ),
        pytest.param(
            [shovel("a", "full", ackMode="no-ack"), FULL], Reason.WOULD_LOSE_MESSAGES, "ShovelDiscards", id="no-ack"
        ),
        pytest.param(
            [shovel("a", OUT), FULL, queue("b", "x")],
            Reason.WOULD_LOSE_MESSAGES,
            "LinkDuplicates",
            id="one of two queues can refuse",
        ),
        pytest.param(
            [shovel(OUT, OUT), queue("b", "x")], Reason.WOULD_LOSE_MESSAGES, "LinkDuplicates", id="its own source"
        ),
        pytest.param(
            [queue("b"), shovel("b", "a", "back"), shovel("a", "b")],
            Reason.WOULD_LOSE_MESSAGES,
            "LinkDuplicates",
            id="a loop of two",
        ),
    ],
)
def test_a_shovel_is_started_only_if_it_loses_and_copies_nothing(resources, reason, risk):
    vhost = Vhost(queue("a"), FANOUT, *resources)
    assert (vhost.verdict("s").reason, vhost.risks("s")) == (reason, [risk] if risk else [])
    assert vhost.snapshot.has(S) is (reason is Reason.READY) and vhost.verdict("a").ready
    assert BUFFER not in {binding.destination for binding in vhost.snapshot.bindings}
    if risk:
        held = next(each for each in resources if each.name == "s")
        vhost.apply(replace(held, annotations={ACCEPT_RISK: risk}))
        assert vhost.verdict("s").ready and vhost.snapshot.has(S)


def test_rabbitmq_4_3_does_not_count_a_shovels_returns():
    vhost = Vhost(queue("own", managePolicy=False), FANOUT, FULL, shovel("own", "full"), version=(4, 3, 6))
    assert vhost.verdict("s").ready


def test_an_edit_that_would_make_a_running_shovel_copy_is_held_and_the_shovel_runs_on():
    vhost = Vhost(queue("a"), FANOUT, queue("b", "x"), queue("c", "x"), shovel("a", OUT))
    run = vhost.apply(queue("b", "x", maxLength=5), queue("c", "x", deliveryLimit=3))
    assert vhost.verdict("b").reason is Reason.WOULD_LOSE_MESSAGES and vhost.verdict("c").ready
    assert vhost.verdict("s").ready and vhost.risks("s") == ["LinkDuplicates"]
    assert all(S not in step.subjects for step in run.steps)


@pytest.mark.parametrize("policy", ["IfIdle", "Delete"])
def test_the_only_queue_behind_a_shovels_exchange_stays_unless_the_shovel_goes_first(policy):
    resources = queue("a"), FANOUT, queue("b", "x", deletionPolicy=policy), shovel("a", OUT, deletionPolicy="Delete")
    plan = Vhost(*resources).delete("b")
    (deletion,) = plan.deletions.values()
    assert not plan.steps and deletion.event.reason == "Retained" and "shovel 's'" in deletion.event.message
    assert {step.key.kind for step in Vhost(*resources).delete("b", "s").steps} == {"shovel", "mark"}


def test_a_shovel_reads_an_exchange_through_a_queue_that_outlasts_its_edits():
    vhost = Vhost(FANOUT, queue("b"), shovel(OUT, "b"))
    assert vhost.snapshot.objects[S].value["src-queue"] == BUFFER.name
    assert vhost.snapshot.has(Binding("x", BUFFER))
    assert [step.key for step in vhost.apply(shovel(OUT, "b", prefetch=5)).steps] == [S]


@pytest.mark.parametrize(("waiting", "leaves"), [(3, False), (0, True)])
def test_a_shovel_empties_its_buffer_before_it_takes_another_source(waiting, leaves):
    vhost = Vhost(FANOUT, queue("a"), queue("b"), shovel(OUT, "b"))
    vhost.snapshot = replace(vhost.snapshot, messages={BUFFER.name: waiting})
    vhost.apply(shovel("a", "b"))
    assert not vhost.snapshot.has(Binding("x", BUFFER)) and vhost.verdict("s").ready is leaves


def test_a_shovel_with_a_temporary_queue_is_left_as_it_is_until_its_restart_is_accepted():
    vhost = Vhost(FANOUT, queue("b"))
    value = {"ack-mode": "on-confirm", "src-uri": "amqp:///%2F", "src-exchange": "x"}
    value |= {"dest-uri": "amqp:///%2F", "dest-queue": "b", "dest-predeclared": True}
    vhost.snapshot = replace(vhost.snapshot, objects={S: Link("/", value)})
    vhost.apply(shovel(OUT, "b"))
    assert vhost.verdict("s").ready and "temporary queue" in vhost.verdict("s").message
    vhost.apply(shovel(OUT, "b", prefetch=5))
    assert (vhost.verdict("s").reason, vhost.risks("s")) == (Reason.WOULD_LOSE_MESSAGES, ["LinkRestart"])
    assert vhost.snapshot.objects[S].value == value and not vhost.snapshot.has(BUFFER)

    steps = vhost.apply(shovel(OUT, "b", prefetch=5, metadata=accepting("LinkRestart"))).steps
    assert vhost.verdict("s").ready and steps[-2] == Bind(Binding("x", BUFFER)) and steps[-1].key == S


def writes_to_policy_of(name, vhost, *resources):
    policy = vhost.snapshot.entities[Key("exchange", name)].policy
    steps = vhost.apply(*resources).steps
    written = (
        s.policy.name if isinstance(s, PutPolicy) else s.name for s in steps if isinstance(s, PutPolicy | DeletePolicy)
    )
    return list(written).count(policy)


@pytest.mark.parametrize(("keys", "expected"), [(["job"], ["DeadLettersUnroutable"]), (["job", "work"], [])])
def test_a_federated_queue_dead_letters_what_its_link_brings_under_its_own_name(keys, expected):
    spec = {"type": "classic", "deadLetter": {"exchange": "failures"}, "extraPolicy": {"federation-upstream": "up"}}
    exchanges = exchange("jobs", "direct"), exchange("failures", "direct")
    vhost = Vhost(upstream(), *exchanges, queue("work", "jobs", "job", **spec), queue("dead", "failures", *keys))
    assert vhost.verdict("work").reason is Reason.READY
    assert vhost.risks("work") == expected


def test_a_second_federated_exchange_leaves_the_first_ones_policy_alone():
    vhost = Vhost(upstream(), federated("one"))
    assert writes_to_policy_of("one", vhost, federated("two")) == 0 and vhost.verdict("two").ready


@pytest.mark.parametrize(("offset", "skips"), [(None, True), ("next", True), ("last", True), ("first", False)])
def test_a_shovel_from_a_stream_skips_what_comes_while_it_is_down(offset, skips):
    extra = {"extra": {"src-consumer-args": {"x-stream-offset": offset}}} if offset else {}
    vhost = Vhost(queue("events", type="stream"), queue("b"), shovel("events", "b", **extra))
    assert vhost.snapshot.has(S) is not skips
    assert ("skips" in vhost.verdict("s").message) is skips
    vhost.apply(shovel("events", "b", metadata=accepting("ShovelDiscards"), **extra))
    assert vhost.snapshot.has(S)


def test_an_exchange_is_federated_only_once_it_is_bound_and_its_upstream_exists():
    steps = Vhost(upstream(), federated("one"), queue("q", "one", "#")).run.steps
    policy = next(
        n for n, s in enumerate(steps) if isinstance(s, PutPolicy) and "federation-upstream" in s.policy.definition
    )
    assert steps.index(Bind(Binding("one", Key("queue", "q"), "#"))) < policy
    assert next(n for n, step in enumerate(steps) if UP in step.subjects) < policy


def test_a_federated_exchange_with_a_queue_that_can_refuse_beside_another_is_held():
    vhost = Vhost(upstream(), federated("x", type="fanout"), FULL, queue("b", "x"))
    assert (vhost.verdict("x").reason, vhost.risks("x")) == (Reason.WOULD_LOSE_MESSAGES, ["LinkDuplicates"])


@pytest.fixture
def released():
    """As 061cb77 leaves two federated exchanges: one shared policy, and links that delete their buffers."""
    vhost = Vhost(upstream(), federated("orders.one"))
    vhost.set_link(UP, without=[CLEANUP_MODE])
    one, two = vhost.snapshot.entities[Key("exchange", "orders.one")], Key("exchange", "orders.two")
    policy = replace(vhost.snapshot.policies[one.policy], pattern=patterns.listing(["orders.one", "orders.two"]))
    entities = {**vhost.snapshot.entities, two: replace(one, key=two)}
    vhost.snapshot = replace(vhost.snapshot, entities=entities, policies={policy.name: policy})
    vhost.facts["compact_patterns"] = True
    assert not vhost.apply(federated("orders.two")).steps
    return vhost


def test_an_upgrade_restarts_no_link_and_says_what_that_leaves_undone(released):
    assert released.verdict("up").ready and CLEANUP_MODE in released.verdict("up").message
    assert not any(released.run.risks.values())


@pytest.mark.parametrize(
    ("edit", "name"),
    [
        pytest.param(upstream(prefetch=5), "up", id="the upstream"),
        pytest.param(exchange("orders.one"), "orders.one", id="federating no longer"),
        pytest.param(federated("orders.one", unroutableQueue="lost"), "orders.one", id="another key of its policy"),
        pytest.param(
            parsed(
                "Policy",
                "p",
                pattern="^orders",
                applyTo="exchanges",
                priority=999,
                definition={"alternate-exchange": "a"},
            ),
            "p",
            id="a policy that outranks it",
        ),
    ],
)
def test_an_edit_that_would_drop_an_old_links_buffer_is_held_until_that_is_accepted(released, edit, name):
    if name == "p":
        released.facts["priority"] = 100
    before = released.snapshot
    released.apply(edit)
    assert released.verdict(name).stalled and released.snapshot.objects[UP] == before.objects[UP]
    assert before.policies.items() <= released.snapshot.policies.items()
    if name != "p":
        assert released.risks(name) == released.risks("up") == ["LinkRestart"]
        released.apply(replace(edit, annotations={ACCEPT_RISK: "LinkRestart"}))
        assert released.verdict(name).ready


def test_an_exchange_is_at_risk_while_its_alternate_exchange_leads_to_no_queue():
    vhost = Vhost(exchange("x", alternateExchange="rest"), exchange("rest", "fanout"))
    assert vhost.risks("x") == ["DeadLettersUnroutable"]
    vhost.apply(queue("kept", "rest"))
    assert vhost.risks("x") == []


def test_a_link_that_is_down_has_no_buffer_to_drop_so_its_upstream_may_be_mended(released):
    released.set_link(UP, states=("down",) * 2, stopped=frozenset({"exchange 'orders.one'", "exchange 'orders.two'"}))
    assert not released.apply().steps
    released.apply(upstream(prefetch=5))
    assert released.snapshot.objects[UP].keeps_buffer


def with_link_of_one(vhost, status):
    """The snapshot, with RabbitMQ listing a link for the exchange `one` alone."""
    rows = [{"name": "up", "vhost": "/", "value": vhost.snapshot.objects[UP].value}]
    links = UPSTREAMS.parse(rows, [{"upstream": "up", "type": "exchange", "exchange": "one", "status": status}])
    return replace(vhost.snapshot, objects={**vhost.snapshot.objects, UP: links["up"]})


@pytest.mark.parametrize("edit", [upstream(prefetch=5), exchange("one"), federated("one", unroutableQueue="lost")])
@pytest.mark.parametrize(
    ("status", "waited", "is_held"), [("starting", 1, True), ("starting", 16, False), ("running", 0, False)]
)
def test_a_link_is_not_restarted_while_it_starts_unless_that_takes_long(edit, status, waited, is_held):
    vhost = Vhost(upstream(), federated("one"), queue("lost"))
    snapshot = with_link_of_one(vhost, status)
    progress = Progress(deferred_for=dict.fromkeys([UP, Key("exchange", "one")], waited))
    plan = Plan(DesiredState(vhost.edit(edit), snapshot), progress)
    while plan.steps and not isinstance(plan.steps[0], Write | PutPolicy | DeletePolicy):
        plan = plan.again(overlay.after(plan.snapshot, plan.steps))
    assert (bool(plan.steps), bool(plan.timed)) == (not is_held, is_held)
    assert all("until the link of the federated exchange 'one' has" in hold.obstacle for hold in plan.holds.values())


@pytest.mark.parametrize(("waited", "restarted"), [(1, []), (60, [Key("exchange", "two")])])
def test_a_link_that_stays_missing_is_told_of_and_started_by_a_write_of_its_policy(waited, restarted):
    vhost = Vhost(upstream(), federated("one"), federated("two"))
    snapshot = with_link_of_one(vhost, "running")
    plan = Plan(DesiredState(vhost.edit(), snapshot), Progress(deferred_for={Key("exchange", "two"): waited}))
    assert [key for step in plan.steps for key in step.reapplied] == restarted
    assert plan.timed == {Key("exchange", "two")}
    (fault,) = plan.state.objects[UP].faults(snapshot)
    assert fault.reason is Reason.LINK_DOWN and "no link for the exchange 'two'" in fault.message


@pytest.mark.parametrize(
    ("source", "states", "waited", "restarted"),
    [
        pytest.param({}, (), 60, True, id="listed nowhere"),
        pytest.param({}, (), 1, False, id="it may be moving to another node"),
        pytest.param({}, ("down",), 60, False, id="RabbitMQ keeps trying"),
        pytest.param({}, None, 60, False, id="RabbitMQ does not tell"),
        pytest.param({"type": "classic", "autoDelete": True}, (), 60, False, id="its source would go"),
    ],
)
def test_a_shovel_that_was_stored_and_never_started_is_written_in_other_words(source, states, waited, restarted):
    vhost = Vhost(queue("a", **source), queue("b"), shovel("a", "b"))
    vhost.set_link(S, states=states)
    plan = Plan(DesiredState(vhost.edit(), vhost.snapshot), Progress(deferred_for={S: waited}))
    assert len(plan.steps) == restarted
    if restarted:
        assert plan.timed == {S} and plan.steps[0].body["value"] != vhost.snapshot.objects[S].value
        vhost.snapshot = overlay.after(vhost.snapshot, plan.steps)
        assert not vhost.apply().steps


@pytest.mark.parametrize(("mode", "restarted"), [("on-confirm", True), ("on-publish", False), ("no-ack", False)])
def test_a_shovel_that_acknowledges_early_is_not_restarted(mode, restarted):
    vhost = Vhost(queue("a"), queue("b"), shovel("a", "b", ackMode=mode))
    vhost.set_link(S, states=())
    assert len(Plan(DesiredState(vhost.edit(), vhost.snapshot), Progress(deferred_for={S: 60})).steps) == restarted


@pytest.mark.parametrize("edit", [pytest.param({}, id="a restart"), pytest.param({"prefetch": 5}, id="an edit")])
def test_a_stopped_shovel_is_not_started_into_nothing(edit):
    vhost = Vhost(queue("a"), exchange("x", "fanout"), queue("b", "x"), shovel("a", {"exchange": "x"}))
    vhost.snapshot = replace(
        vhost.snapshot, bindings={b: k for b, k in vhost.snapshot.bindings.items() if b.source != "x"}
    )
    vhost.set_link(S, states=())
    claims = vhost.edit(queue("b"), shovel("a", {"exchange": "x"}, **edit))
    plan = Plan(DesiredState(claims, vhost.snapshot), Progress(deferred_for={S: 60}))
    assert not plan.steps and plan.holds[S].risk.reason == "ShovelUnroutable"


@pytest.mark.parametrize("internal", [True, False])
def test_a_shovel_to_an_internal_exchange_is_held(internal):
    ends = queue("a"), exchange("x", "fanout", internal=internal), queue("b", "x")
    vhost = Vhost(*ends, shovel("a", {"exchange": "x"}))
    assert vhost.snapshot.has(S) is not internal
    assert ("is internal" in vhost.verdict("s").message) is internal


def test_plan_expects_a_link_for_an_exchange_that_it_would_federate():
    vhost = Vhost(upstream(), federated("one"))
    vhost.snapshot = with_link_of_one(vhost, "running")
    steps = vhost.apply(federated("two")).steps
    assert vhost.verdict("up").ready and not any(isinstance(step, PutPolicy) and step.reapplied for step in steps)


def test_a_new_upstream_keeps_its_buffer_through_edits_but_cannot_change_its_arguments_unasked():
    vhost = Vhost(upstream(), federated("one"))
    vhost.apply(upstream(prefetch=5))
    assert vhost.verdict("up").ready
    vhost.apply(upstream(messageTTL="1h"))
    assert vhost.risks("up") == ["LinkRestart"] and "message-ttl" in vhost.verdict("up").message
    steps = vhost.apply(upstream(messageTTL="1h", metadata=accepting("LinkRestart"))).steps
    assert [step.body["value"][CLEANUP_MODE] for step in steps if isinstance(step, Write)] == ["default", "never"]


@pytest.mark.parametrize(("version", "limits"), [((3, 13, 7), [2**53, None]), ((4, 2, 5), [None])])
@pytest.mark.parametrize("limit", [{"maxLength": 5}, {"maxBytes": "1Mi"}])
def test_a_limit_is_raised_before_it_is_removed_where_refused_senders_would_stay_refused(version, limits, limit):
    vhost = Vhost(queue("q", **limit), version=version)
    added = (step for step in vhost.apply(queue("q")).steps if isinstance(step, PutPolicy) and step.added)
    assert [step.policy.definition.get("max-length") for step in added] == limits and vhost.verdict("q").ready


def ordinary_edits(each):
    """Each is a spec in the manifest's own terms."""
    spec = each.spec.model_dump(mode="json", exclude_unset=True)
    if each.ref.kind in ("Shovel", "FederationUpstream"):
        yield spec | {"prefetch": 7}
    elif each.ref.kind == "Exchange" and not each.spec.alternate_exchange:
        yield spec | {"unroutableQueue": f"{each.name}-lost"}
    elif each.ref.kind == "Queue" and each.spec.type == "quorum" and each.spec.manage_policy:
        yield spec | {"consumerTimeout": "20m"}
        if bindings := spec.get("bindings"):
            yield spec | {"bindings": [*bindings, {**bindings[0], "routingKeys": ["7"]}]}
    yield spec


@pytest.mark.parametrize("file", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda file: file.stem)
def test_an_example_and_its_ordinary_edits_are_never_held(file):
    resources = [each for each in load_valid([str(file)], "ns").resources if each.ref.kind in IN_A_VHOST]
    vhost = Vhost(*resources)
    for each in resources:
        for spec in ordinary_edits(each):
            run = vhost.apply(replace(each, spec=type(each.spec).model_validate(spec)))
            assert not [text for outcome in run.outcomes.values() if "does not" in (text := outcome.verdict.message)]
            assert not any(run.risks.values())


PATTERNS = st.lists(st.sampled_from(["a", "b", "*", "#"]), min_size=1, max_size=3).map(".".join)


@given(PATTERNS, PATTERNS)
def test_two_patterns_overlap_just_when_some_key_matches_both(one, other):
    topic = Entity(Key("exchange", "x"), "topic")
    queues = {key: Entity(key, "quorum") for key in (Key("queue", "1"), Key("queue", "2"))}
    bindings = [Binding("x", key, pattern) for key, pattern in zip(queues, (one, other), strict=True)]
    router = Router({topic.key: topic, **queues}, bindings, lambda _: None)
    keys = [".".join("ab"[n >> i & 1] for i in range(size)) for size in range(1, 6) for n in range(2**size)]
    assert patterns_overlap(one, other) == any(len(router.route("x", key, {}).queues) == 2 for key in keys)
