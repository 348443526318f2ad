"""`warren audit` of a definitions file. tests/integration/cli/test_audit.py holds its findings to real brokers."""

import json

import pytest

from tests.support.definitions import SOUND, bind, definitions, dying, exchange, planted, policy, queue, shovel
from warren.audit.reasons import REASONS, Severity


@pytest.fixture
def found(warren):
    def run(document, *options):
        result = warren("audit", json.dumps(document), "-o", "json", *options)
        assert result.code == 0, result.err
        findings = json.loads(result.out)["findings"]
        return {(f["reason"], each["name"]) for f in findings for each in f["objects"] or [{"name": ""}]}

    return run


@pytest.mark.parametrize("version", ["3.13.7", "4.2.5", "4.3.6", None])
def test_each_planted_fault_is_found_and_nothing_else(found, version):
    entries = [entry for each in planted().values() for entry in each]
    assert found(definitions(*entries, *SOUND, version=version)) == set(planted())


def untyped(name, **fields):
    return "queues", {"name": name, "durable": True, "arguments": {}, **fields}


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        pytest.param(
            [dying("a", "hidden"), queue("b"), bind("hidden", "b", "k")], set(), id="exports omit internal exchanges"
        ),
        pytest.param([dying("a", "x"), exchange("x", "x-consistent-hash")], set(), id="a plugin's exchange"),
        pytest.param(
            [
                dying("a", "x"),
                exchange("x"),
                shovel("s", src_exchange="x", dest_queue="far", src_uri="amqp://me@localhost"),
            ],
            set(),
            id="a shovel binds a queue of its own",
        ),
        pytest.param([shovel("s", src_queue="a", dest_queue="b")], set(), id="a shovel declares its queues"),
        pytest.param([queue("a"), shovel("s", src_queue="a", dest_exchange="gone")], set(), id="a shovel that fails"),
        pytest.param([queue("a", auto_delete=True, expires=5, message_ttl=5)], set(), id="a temporary queue"),
        pytest.param([queue("f", expires=5, internal_purpose="federation")], set(), id="a federation link's buffer"),
        pytest.param(
            [
                *(queue("a"), queue("dead"), policy("one", "^a$", dead_letter_exchange="gone")),
                policy("two", "^a$", dead_letter_exchange="", dead_letter_routing_key="dead"),
            ],
            {("PolicyTie", "a")},
            id="a loss under only one of two tied policies",
        ),
        pytest.param(
            [dying("a", "gone"), policy("one", "^a$", queue_version=2), policy("two", "^a$", overflow="drop-head")],
            {("PolicyTie", "a"), ("DeadLettersUnroutable", "a")},
            id="a loss under both",
        ),
        pytest.param(
            [queue("a", "quorum"), policy("odd", "^a{,3}$", dead_letter_exchange="gone")],
            set(),
            id="a pattern whose meaning depends on the version",
        ),
        pytest.param([untyped("a", type="quorum")], {("QueueTypeIgnored", "a")}, id="a type that RabbitMQ ignores"),
        pytest.param([untyped("a", type="classic")], set(), id="the type that it has anyway"),
        pytest.param([exchange("x"), bind("x", "gone")], {("DanglingBinding", "gone")}, id="a binding with no queue"),
        pytest.param([queue("a", message_ttl="5")], {("ArgumentRefused", "a")}, id="a number in quotes"),
        pytest.param(
            [queue("a"), policy("ha", ".", ha_mode="all")], {("PolicyRefused", "ha")}, id="left over from an upgrade"
        ),
        pytest.param([queue("a", durable=False)], {("TransientQueue", "a")}, id="a transient queue"),
        pytest.param(
            [queue("a"), queue("b"), policy("all", ".", queue_version=1), policy("own", "^a$", 1, queue_version=2)],
            set(),
            id="overriding a key hides nothing",
        ),
    ],
)
def test_only_what_the_file_shows_for_sure_is_a_finding(found, entries, expected):
    assert found(definitions(*entries)) == expected


@pytest.mark.parametrize(("version", "drops"), [("3.13.7", False), ("4.0.9", True), (None, False)])
def test_the_default_delivery_limit_counts_only_where_the_version_is_known_to_have_it(found, version, drops):
    assert bool(found(definitions(queue("a", "quorum"), version=version))) == drops


OLD = [
    *(queue("mirrored"), policy("ha", "^mirrored$", ha_mode="all"), queue("plain", "quorum")),
    *(dying("routed", "", "mirrored", "quorum"), dying("counted", "", "mirrored", "quorum", delivery_limit=3)),
    *(queue("reply", durable=False, auto_delete=True), queue("placed", queue_master_locator="min-masters")),
    *(queue("timed"), policy("slow", "^timed$", consumer_timeout=9), bind("amq.topic", "timed", "#.a.#.b.#")),
]
ON_4 = {
    ("PolicyRefused", "ha"),
    ("MirroringRemoved", "mirrored"),
    ("DeliveryLimitDrops", "plain"),
    ("DefaultDeliveryLimit", "routed"),
}
ON_4_3 = {
    ("UpgradePath", ""),
    ("TransientQueueRefused", "reply"),
    ("ArgumentRefused", "placed"),
    ("NackNotCounted", "counted"),
    ("ConsumerTimeoutIgnored", "timed"),
    ("BindingRefused", "timed"),
}


@pytest.mark.parametrize(
    ("target", "expected"), [("3.12", set()), ("3.13", set()), ("4.2", ON_4), ("4.3", ON_4 | ON_4_3)]
)
def test_an_upgrade_adds_what_it_blocks_or_changes(found, target, expected):
    assert found(definitions(*OLD, version="3.13.7"), "--rabbitmq", target) == expected


def test_the_worst_comes_first_and_like_findings_share_a_remedy(warren):
    entries = [exchange("void"), *(dying(f"q{number}", "gone") for number in range(7))]
    lines = warren("audit", json.dumps(definitions(*entries))).out.splitlines()
    assert lines[0] == "RabbitMQ 4.3.0, 1 vhost, 7 queues: 2 findings (1 loss, 1 note)"
    assert lines[2:4] == [
        "LOSS: DeadLettersUnroutable",
        "  queue 'q0', 'q1', 'q2', 'q3', 'q4' and 2 more in vhost '/':",
    ]
    assert sum(line.startswith("  Remedy:") for line in lines) == 2
    assert "'q6'" in warren("audit", json.dumps(definitions(*entries)), "--all").out
    assert [each.severity for each in REASONS] == sorted((r.severity for r in REASONS), key=list(Severity).index)


def test_a_queue_of_a_type_that_warren_does_not_know_is_named_and_not_judged(warren):
    report = json.loads(warren("audit", json.dumps(definitions(queue("a", "Quorum", message_ttl=5))), "-o", "json").out)
    assert report["findings"] == [] and "type 'Quorum' in the vhost '/' were not judged" in report["unseen"][-1]


@pytest.mark.parametrize(
    ("second", "saying"),
    [
        pytest.param({"vhost": "Shop"}, "The vhost 'Shop': used, but not among the vhosts", id="a misspelt vhost"),
        pytest.param({"durable": False}, "The queue 'a' is declared differently", id="two queues of one name"),
    ],
)
def test_a_file_that_contradicts_itself_is_not_audited_in_silence(warren, second, saying):
    first = {"name": "a", "vhost": "shop"}
    document = {"vhosts": [{"name": "shop"}], "queues": [first, first | second]}
    report = json.loads(warren("audit", json.dumps(document), "-o", "json").out)
    assert any(saying in line for line in report["unseen"])


def test_a_full_queue_is_not_told_to_drop_its_jobs_for_the_sake_of_its_retries(warren, found):
    spec = {"maxLength": 100, "retry": {"delays": ["1s", "1m"]}}
    manifest = {"apiVersion": "warren.dev/v1", "kind": "Queue", "metadata": {"name": "jobs"}, "spec": spec}
    assert found(json.loads(warren("export", json.dumps(manifest)).out)) == set()


def test_findings_fail_the_command_only_under_strict(warren):
    faulty, sound = json.dumps(definitions(dying("a", "gone"))), json.dumps(definitions(*SOUND))
    assert [warren("audit", *each).code for each in ((faulty,), (faulty, "--strict"), (sound, "--strict"))] == [0, 1, 0]


def test_no_password_or_hash_is_printed_and_a_name_cannot_steer_the_terminal(warren):
    link = shovel("s", src_queue="a", dest_queue="b", src_uri="amqp://me:sesame@far", ack_mode="no-ack")
    document = definitions(link, queue("b", max_length=1, overflow="reject-publish"), dying("\x1b[2J", "gone"))
    document["users"] = [{"name": "me", "password": "sesame", "password_hash": "sesame"}]
    result = warren("audit", json.dumps(document))
    assert "ShovelDiscards" in result.out and "sesame" not in result.out + result.err and "\x1b" not in result.out


@pytest.mark.parametrize(
    ("content", "message"),
    [("kind: Queue\n", "no definitions export"), ('{"queues": [{"durable": true}]}', "t.yaml:1: queues[0].name")],
)
def test_a_file_that_cannot_be_read_whole_gives_no_findings(warren, content, message):
    result = warren("audit", content)
    assert (result.code, result.out) == (1, "") and message in result.err
