import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.earlier_routes import left_by_0_1
from tests.support.topology import claims_of, parsed, simulated
from tests.unit.importers.sources import (
    JOBS,
    NO_ROUTE,
    QUORUM,
    TO_DLX,
    binding,
    export,
    policy,
    run,
    said,
    scaler,
    specs,
    theirs,
)
from warren.api.syntax import is_name
from warren.importers import naming
from warren.importers.schema import BadInput
from warren.importers.source import Level
from warren.manifests import envelope
from warren.topology.model.objects import Snapshot
from warren.topology.policies import pattern_index
from warren.topology.policies.matching import Undecided, matches


def row(title, source, expected, **options):
    return pytest.param(source, options, expected, id=title)


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        row("no type is classic, and no policy stays none", export(), {"type": "classic", "managePolicy": False}),
        row("the broker's own limit stays the broker's", export(QUORUM), {"managePolicy": False}),
        row("an upgrade to 4 brings no limit", export(QUORUM, version="3.13.7"), NO_ROUTE, rabbitmq="4"),
        row(
            "a route on 3 has no limit",
            export(QUORUM, TO_DLX, "3.8.9"),
            {"deliveryLimit": -1, "deadLetter": {"exchange": "dlx", "strategy": "at-most-once"}},
        ),
        row(
            "a route on 4 has the default limit",
            export(QUORUM, TO_DLX),
            {"deliveryLimit": 20, "deadLetter": {"exchange": "dlx", "strategy": "at-most-once"}},
        ),
        row(
            "a route by argument keeps its strategy",
            export(QUORUM | {"x-dead-letter-exchange": "dlx"}, {"delivery-limit": 5}),
            {
                "arguments": {"x-dead-letter-exchange": "dlx"},
                "deliveryLimit": 5,
                "deadLetter": {"strategy": "at-most-once"},
            },
        ),
        row(
            "a length limit by argument still drops the head",
            export({"x-max-length": 5}, {"message-ttl": 0}),
            {
                "type": "classic",
                "arguments": {"x-max-length": 5},
                **NO_ROUTE,
                "messageTTL": "0s",
                "overflow": "drop-head",
            },
        ),
        row(
            "reject-publish goes without saying",
            export({}, {"max-length": 0, "overflow": "reject-publish"}),
            {"type": "classic", **NO_ROUTE, "maxLength": 0},
        ),
        row(
            "at-least-once that never worked is not switched on",
            export(QUORUM, TO_DLX | {"dead-letter-strategy": "at-least-once", "delivery-limit": 1}),
            {"deliveryLimit": 1, "deadLetter": {"exchange": "dlx"}, "overflow": "drop-head", "overridePolicies": True},
        ),
        row(
            "retries and timeouts",
            export(
                QUORUM,
                {"delayed-retry-type": "failed", "delayed-retry-min": 1500, "delayed-retry-max": 60000}
                | {"consumer-timeout": 5400000, "delivery-limit": -1},
            ),
            {
                "retry": {"minDelay": "1s500ms", "maxDelay": "1m", "when": "failed"},
                **NO_ROUTE,
                "consumerTimeout": "1h30m",
            },
        ),
        row(
            "a stream",
            export({"x-queue-type": "stream"}, {"max-age": "1Y", "max-length-bytes": 20 * 10**9}),
            {"type": "stream", "maxAge": "365d", "maxBytes": 20 * 10**9},
        ),
        row(
            "a stream's policy beats its argument",
            export({"x-queue-type": "stream", "x-max-length-bytes": 200000}, {"max-length-bytes": 10**9}),
            {"type": "stream", "arguments": {"x-max-length-bytes": 200000}, "maxBytes": 10**9},
        ),
        *(
            row(
                f"a quorum queue's policy says when it expires, on {version}",
                export(QUORUM | {"x-expires": 3000}, {"expires": 86400000}, version),
                {"arguments": {"x-expires": 3000}, **NO_ROUTE, "extraPolicy": {"expires": 86400000}},
            )
            for version in ("3.13.7", None)
        ),
        row(
            "the highest priority wins whole",
            export(policies=[policy({"message-ttl": 1}, "a"), policy({"expires": 9}, "b", ".*", priority=1)]),
            {"type": "classic", **NO_ROUTE, "extraPolicy": {"expires": 9}},
        ),
        row(
            "an operator policy lowers a limit",
            export(
                {},
                {"message-ttl": 9000},
                parameters=[{"component": "operator_policy", "name": "o", "value": policy([["message-ttl", 1000]])}],
            ),
            {"type": "classic", **NO_ROUTE, "messageTTL": "1s", "overridePolicies": True},
        ),
        row(
            "mirroring stays on 3",
            export({}, {"ha-mode": "all"}, "3.6.15"),
            {"type": "classic", **NO_ROUTE, "extraPolicy": {"ha-mode": "all"}},
        ),
        row(
            "and goes on 4",
            export({}, {"ha-mode": "all"}, "3.6.15"),
            {"type": "classic", "managePolicy": False},
            rabbitmq="4",
        ),
        row(
            "the vhost's default type",
            export(vhosts=[{"name": "/", "metadata": {"default_queue_type": "quorum"}}]),
            {"managePolicy": False},
        ),
        row(
            "what does not fit is left to its policy",
            export({}, {"consumer-timeout": 60000}),
            {"type": "classic", "managePolicy": False},
        ),
        row(
            "Warren's own route",
            export(
                QUORUM,
                {"dead-letter-exchange": "warren.dlx.0", "dead-letter-strategy": "at-least-once"}
                | {"overflow": "reject-publish", "delivery-limit": 3},
                bindings=[binding("warren.dlx.0", "dead", arguments={"x-last-death-queue": "q"})],
            ),
            {"deliveryLimit": 3, "deadLetter": {"queue": "dead"}},
        ),
    ],
)
def test_the_fields_of_a_queue(source, options, expected):
    assert specs(run(source, **options), "Queue")["q"] == expected


SHOVEL = {"component": "shovel", "name": "s", "value": {"src-uri": "amqp://u:hunter2@h"}}


@pytest.mark.parametrize(
    ("source", "level", "expected"),
    [
        (export(parameters=[SHOVEL]), Level.LOST, "The Shovel for 's' is left out"),
        (export(parameters=[{"component": "mystery", "name": "m", "value": [1]}]), Level.LOST, "The mystery 'm'"),
        (export({}, {"message-ttl": "60000"}), Level.LOST, "but it is text: remove the quotes"),
        (export({"x-message-ttl": "60000"}), Level.SOURCE_PROBLEM, "but it is text: remove the quotes"),
        (export(queues=[{"name": "t", "durable": False}], bindings=[]), Level.LOST, "The queue 't': Warren keeps only"),
        (export(queues=[{"name": "a\nb"}], bindings=[]), Level.LOST, "Warren would refuse it"),
        (export({}, {"dead-letter-exchange": "gone"}), Level.LOST, "'gone' is not declared"),
        (export(bindings=[binding("inner", "q")]), Level.LOST, "Exports omit internal exchanges"),
        (export({}, {"consumer-timeout": 60000}), Level.LOST, "left to its policy"),
        (export(bindings=[binding("dlx", "q", arguments={"a": None})]), Level.LOST, "cannot store null"),
        (export({"x-dead-letter-exchange": "gone"}), Level.SOURCE_PROBLEM, "'gone' is not declared"),
        (export({}, TO_DLX, bindings=[]), Level.SOURCE_PROBLEM, "match no binding"),
        (export({}, TO_DLX, bindings=[binding("dlx", "q")]), Level.SOURCE_PROBLEM, "come back to it"),
        (export(bindings=[binding("dlx", "gone")]), Level.SOURCE_PROBLEM, "'gone': bound, but not declared"),
        (
            {"vhosts": [{"name": "a"}], "queues": [{"name": "q", "vhost": "A"}]},
            Level.SOURCE_PROBLEM,
            "Check its spelling",
        ),
        (export(QUORUM), Level.SOURCE_PROBLEM, "no dead-letter route"),
        (export({}, {"delivery-limit": 1}), Level.SOURCE_PROBLEM, "which classic queues lack"),
        (export({"message-ttl": 1}), Level.SOURCE_PROBLEM, "ignores arguments without x-"),
        (
            export(policies=[policy({"expires": 1}, "a"), policy({"expires": 2}, "b")]),
            Level.SOURCE_PROBLEM,
            "the same priority",
        ),
        (
            export(policies=[policy({"expires": 1}), policy({"expires": 2})]),
            Level.SOURCE_PROBLEM,
            "declared differently",
        ),
        (export(policies=[policy({"expires": 1}, priority=100)]), Level.NOTE, "policyPriority must be above 100"),
        (export(policies=[policy({"expires": 1}, pattern="(")]), Level.NOTE, "in effect on nothing"),
        (export(policies=[policy({"expires": 1}, pattern="(?:a{5000}){1000}")]), Level.NOTE, "in effect on nothing"),
        (export(policies=[policy({"expires": 1}, pattern="(?:(?:.|b){999}){999}")]), Level.LOST, "cannot tell"),
        (export(queues=[{"name": "amq.gen-1"}], bindings=[]), Level.NOTE, "one client's connection"),
        (export(bindings=[binding("dlx", "amq.gen-1")]), Level.NOTE, "one client's connection"),
    ],
)
def test_what_differs_is_said(source, level, expected):
    conversion = run(source)
    assert expected in said(conversion, level)
    assert bool(said(conversion, Level.LOST)) == (level is Level.LOST)


def test_warrens_wait_queues_become_the_delays_that_made_them():
    keys = {"dead-letter-exchange": "warren.retry.0.10s-1m", "dead-letter-strategy": "at-least-once"}
    conversion = run(
        export(
            queues=[{"name": name, "arguments": QUORUM} for name in ("q", "warren.wait.q.1.10s")],
            exchanges=[{"name": name, "type": "fanout"} for name in ("warren.retry.0.10s-1m", "warren.return.q.1")],
            policies=[policy(keys | {"overflow": "reject-publish", "delivery-limit": 3}, "warren:id:a")],
            bindings=[
                binding("warren.dlx.0", "q.dlq", arguments={"x-last-death-queue": "q"}),
                binding("warren.retry.0.10s-1m.first", "warren.wait.q.1.10s"),
                binding("warren.return.q.1", "q"),
            ],
        )
    )
    assert [m["spec"] for m in conversion.manifests] == [{"deliveryLimit": 3, "retry": {"delays": ["10s", "1m"]}}]
    assert not said(conversion, Level.LOST)


@pytest.mark.parametrize("made_by", [lambda given: simulated(claims_of(given), Snapshot()).after, left_by_0_1])
def test_an_export_of_warrens_own_objects_gives_back_the_resources_alone(made_by):
    retrying = {"retry": {"delays": ["1s", "1m"]}, "deadLetter": {"queue": "dead"}}
    made = made_by([parsed("Queue", "q", **retrying), parsed("Exchange", "x", type="topic", unroutableQueue="dead")])
    entities, bindings = made.entities.values(), made.bindings
    conversion = run(
        export(
            queues=[{"name": e.key.name, "arguments": QUORUM | e.arguments} for e in entities if e.key.kind == "queue"],
            exchanges=[{"name": e.key.name, "type": e.type} for e in entities if e.key.kind == "exchange"],
            policies=[
                policy(p.definition, p.name, p.pattern, priority=p.priority, **{"apply-to": p.apply_to})
                for p in made.policies.values()
            ],
            bindings=[
                binding(b.source, b.destination.name, "", b.destination.kind, arguments=b.arguments) for b in bindings
            ],
        )
    )
    assert sorted(each["metadata"]["name"] for each in conversion.manifests) == ["dead", "q", "x"]
    assert retrying.items() <= specs(conversion, "Queue")["q"].items()
    assert specs(conversion, "Exchange")["x"]["unroutableQueue"] == "dead"
    assert not said(conversion, Level.LOST)


def test_an_upgrade_that_lets_an_argument_win_is_said():
    source = export(QUORUM | {"x-expires": 3000}, {"expires": 86400000}, "3.13.7")
    assert "on RabbitMQ 4 the argument x-expires beats" in said(run(source, rabbitmq="4"), Level.LOST)


@pytest.mark.parametrize("definition", [{"ha-mode": "all", "ha-sync-batch-size": 50}, {"max-length": 8000000}])
def test_an_exchange_takes_no_key_that_only_queues_have(definition):
    source = export(version="3.9.0", policies=[policy(definition | {"alternate-exchange": "amq.topic"}, pattern="")])
    assert specs(run(source), "Exchange")["dlx"] == {"type": "fanout", "alternateExchange": "amq.topic"}


def test_a_document_of_no_known_form_is_not_skipped_in_silence():
    assert "neither a definitions export nor" in said(run(export(), {"Queues": [{"name": "r"}]}), Level.NOTE)


def test_a_sound_source_has_no_problems():
    conversion = run(export(QUORUM, TO_DLX))
    assert {note.level for note in conversion.notes} == {Level.NOTE}


def test_bindings_beyond_what_a_queue_holds_become_resources():
    many = [binding("dlx", "q", f"k{n}") for n in range(300)] + [
        binding("dlx", "q", arguments={"n": n}) for n in range(300)
    ]
    conversion = run(export(bindings=many))
    entries = [*specs(conversion, "Queue")["q"]["bindings"], *specs(conversion, "Binding").values()]
    assert sum(len(entry.get("routingKeys", [""])) for entry in entries) == 600
    assert len(specs(conversion, "Binding")) == 302 - 256


def test_a_policy_on_a_built_in_exchange_is_carried_over():
    source = export(
        policies=[policy({"alternate-exchange": "dlx"}, pattern="^amq")], bindings=[binding("amq.topic", "q")]
    )
    assert specs(run(source), "Exchange")["amq.topic"] == {"type": "topic", "alternateExchange": "dlx"}


def test_an_entry_without_a_vhost_is_ambiguous_among_those_with_one():
    source = {"queues": [{"name": "q", "vhost": "v"}], "policies": [policy({"expires": 1})]}
    with pytest.raises(BadInput, match="policies/0: this entry names no vhost"):
        run(source)
    assert specs(run(source, vhost="v"), "Queue")["q"]["extraPolicy"] == {"expires": 1}


def test_one_name_in_two_vhosts():
    conversion = run({"queues": [{"name": "q", "vhost": vhost} for vhost in ("/", "Shop")]})
    assert {name: spec["vhost"] for name, spec in specs(conversion, "Queue").items()} == {"q": "/", "shop-q": "Shop"}


USERS = {
    "users": [{"name": "App_1", "password": "hunter2", "password_hash": "hunter2", "tags": "a, b, warren:id:ns"}],
    "permissions": [{"user": "App_1", "vhost": "/", "configure": "", "write": "^x$", "read": ".*"}],
    "topic_permissions": [{"user": "App_1", "vhost": "/", "exchange": "x", "write": "^a", "read": ""}],
}


def test_users_are_converted_on_request():
    assert specs(run(USERS), "User") == {}
    (spec,) = specs(run(USERS, users=True), "User").values()
    assert re.fullmatch("app-1-[0-9a-f]{6}-password", spec.pop("passwordSecretRef")["name"])
    assert spec == {
        "name": "App_1",
        "adopt": True,
        "deletionPolicy": "Retain",
        "tags": ["a", "b"],
        "permissions": {"write": "^x$", "read": ".*"},
        "topicPermissions": [{"exchange": "x", "write": "^a"}],
    }


def test_no_secret_is_printed():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"password": "hunter2"}}
    conversion = run(
        export(parameters=[SHOVEL], global_parameters=[{"name": "g", "value": "hunter2"}], **USERS),
        *(secret, JOBS, scaler(trigger={"host": "amqp://u:p/hunter2@h"}), theirs("Shovel", "s", srcUri="hunter2")),
        users=True,
    )
    assert specs(conversion, "Worker") and "hunter2" not in json.dumps(conversion)
    with pytest.raises(BadInput, match=r"users/0/name: .*is required") as refusal:
        run({"users": [{"password": "hunter2"}]})
    assert "hunter2" not in str(refusal.value)


def test_its_binding_to_an_applications_queue_is_kept():
    source = theirs("Binding", "b", source="amq.topic", destination="apps", destinationType="queue", routingKey="#")
    assert specs(run(source), "Binding") == {"b": {"exchange": "amq.topic", "toQueue": "apps", "routingKeys": ["#"]}}


def test_an_export_completes_the_manifests_beside_it():
    live = {"queues": [{"name": "q", "vhost": "/", "type": "rabbit_quorum_queue"}]}
    conversion = run(live, theirs("Queue", "mine", name="q"))
    assert specs(conversion, "Queue") == {"mine": {"name": "q", "managePolicy": False}}
    assert not said(conversion, Level.SOURCE_PROBLEM)


def test_two_clusters_are_not_merged():
    both = theirs("Queue", "a", name="q"), theirs("Queue", "b", cluster="other", name="q")
    with pytest.raises(BadInput, match="ns/main, ns/other"):
        run(*both)
    with pytest.raises(BadInput, match="No resource is for the cluster 'mian'"):
        run(*both, clusters=["mian"])
    assert list(specs(run(*both, clusters=["other"]), "Queue")) == ["b"]


def test_clusters_of_one_name_in_two_namespaces_are_not_merged():
    both = theirs("Queue", "a", "east", name="a"), theirs("Queue", "b", "west", name="b")
    with pytest.raises(BadInput, match="the namespace too: east/main, west/main"):
        run(*both, clusters=["main"])
    assert list(specs(run(*both, clusters=["west/main"]), "Queue")) == ["b"]
    assert list(specs(run(*both, clusters=["east/main", "west/main"]), "Queue")) == ["a", "b"]


@pytest.mark.parametrize("chosen", [[], ["main"], ["ns/main"]])
def test_a_resource_without_a_namespace_is_for_the_one_cluster_of_that_name(chosen):
    both = theirs("Queue", "a", None, name="a"), theirs("Queue", "b", name="b")
    assert list(specs(run(*both, clusters=chosen), "Queue")) == ["a", "b"]


ODD = st.sampled_from([None, True, 0, -1, 10**30, 1.5, "", "x", "q", [], [1], [[]], {}, {"a": {}}])


def spoil(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 7)):
        step = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[step] = spoil(value[step], data)
        return value
    return data.draw(ODD)


@given(st.data())
def test_odd_values_give_a_message_and_never_a_traceback(data):
    keys = TO_DLX | {
        "dead-letter-routing-key": "k",
        "delivery-limit": 2,
        "max-length-bytes": 5,
        "overflow": "drop-head",
    }
    full = export(QUORUM | {"x-message-ttl": 5}, keys, vhosts=[{"name": "v", "limits": {"max-queues": 1}}], **USERS)
    sources = json.loads(json.dumps([full, JOBS, scaler(fallback={"replicas": 1}), theirs("User", "u", tags=["a"])]))
    for body in sources:
        spoil(body, data)
        try:
            manifests = run(*sources, users=True).manifests
        except BadInput:
            return
        assert not [problem for manifest in manifests for problem in envelope.problems(manifest)]


@given(st.lists(st.tuples(st.text("aA.-_é中 ", max_size=4) | st.just("a" * 255), st.sampled_from("/ab")), unique=True))
def test_names_are_valid_unique_and_independent_of_order(objects):
    requests = [naming.NameRequest(None, name, vhost, name) for name, vhost in objects]
    names = naming.unique(requests, "queue")
    assert len(set(names)) == len(names) and all(map(is_name, names))
    assert naming.unique(requests[::-1], "queue") == names[::-1]


PIECES = [*"ab.^$|()*+?[]{}\\", "ab", "(?:", "(?i)", "(?!", "[ab]", "[^a]", r"\.", r"\d", r"\x61", "{0,1}", "{,1}", "é"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=20, max_size=40))
def test_the_index_never_misses_a_pattern(patterns):
    index = pattern_index.Index(patterns)
    for name in ("", "a", "b", "A", "ab", "ba", "a.b", "aab", "1", "é", "]", "a}"):
        for position in set(range(len(patterns))) - set(index.candidates(name)):
            with contextlib.suppress(Undecided):
                assert not matches(patterns[position], name)


def test_the_index_rules_most_patterns_out():
    index = pattern_index.Index([r"^orders\..*", "^(?:mail|sms)$", "jobs-[0-9]+", ".*"])
    assert [index.candidates(name) for name in ("orders.eu", "sms", "other")] == [[0, 3], [1, 3], [3]]
