import json
import re
from pathlib import Path

import pytest
import yaml

TOPOLOGIES = Path(__file__).parents[2] / "topologies"


def manifest(kind, name, /, namespace=None, **spec):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": "warren.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}


def queue(name, /, **spec):
    return manifest("Queue", name, **spec)


def exchange(name, kind="topic", /, **spec):
    return manifest("Exchange", name, type=kind, **spec)


def worker(name, *queues, **spec):
    return manifest(
        "Worker", name, queueRefs=[{"name": q} for q in queues], **{"scaleTargetRef": {"name": "d"}, **spec}
    )


def bound(source, *keys, **fields):
    return [{"exchange": source, **({"routingKeys": list(keys)} if keys else {}), **fields}]


BROKER = manifest("Broker", "default", managementUrl="http://r", credentialsSecretRef={"name": "s"}, defaultVhost="v")


def test_validate_gives_the_file_and_line_of_each_fault(warren):
    text = (
        "apiVersion: warren.dev/v1\nkind: Queue\nmetadata:\n  name: Jobs\nspec:\n  deliverylimit: 3\n  bindings:\n"
        "    - exchange: x\n      routingKeys:\n        - a\n        - no\n---\napiVersion: warren.dev/v2\nkind: Queu\n"
    )
    code, out, _ = warren("validate", text)
    assert code == 1
    assert re.findall(r"^t.yaml:(\d+): (?:Queue Jobs: )?(\S+):", out, re.MULTILINE) == [
        ("4", "metadata.name"),
        ("6", "spec.deliverylimit"),
        ("11", "spec.bindings[0].routingKeys[1]"),
        ("13", "apiVersion"),
        ("13", "metadata"),
        ("14", "kind"),
    ]
    assert "YAML reads it as true or false: put it in quotes" in out


def reading(name, **source):
    pod = {"spec": {"containers": [{"name": "app", "image": "app", "envFrom": [source]}]}}
    return [queue("q"), worker(name, "q", scaleTargetRef=None, template=pod)]


def core(kind, name):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}


@pytest.mark.parametrize(
    ("worker_name", "source", "beside", "renamed"),
    [
        ("w", {"configMapRef": {"name": "env"}}, core("ConfigMap", "env-g2hdhfc6tk"), True),
        ("a-w", {"secretRef": {"name": "env"}}, core("Secret", "a-env-g2hdhfc6tk"), True),
        ("a-w", {"secretRef": {"name": "app-rabbitmq"}}, manifest("User", "a-app"), True),
        ("w", {"secretRef": {"name": "app-rabbitmq"}}, manifest("User", "other-app"), False),
        ("w", {"configMapRef": {"name": "env"}}, core("ConfigMap", "env-production"), False),
        ("w", {"configMapRef": {"name": "env-g2hdhfc6tk"}}, core("ConfigMap", "env-g2hdhfc6tk"), False),
    ],
)
def test_validate_finds_a_name_that_kustomize_left_behind(warren, worker_name, source, beside, renamed):
    _, out, _ = warren("validate", yaml.safe_dump_all([*reading(worker_name, **source), beside]))
    assert ("but the one in these files is" in out) == renamed


@pytest.mark.parametrize(
    ("manifests", "expected"),
    [
        ([exchange("orders"), queue("q", bindings=bound("order"))], "did you mean 'orders'?"),
        ([exchange("x", name="X"), queue("q", bindings=bound("x"))], "use its name on the broker, 'X'"),
        ([exchange("x", vhost="a"), queue("q", bindings=bound("x"))], "it is in vhost 'a'"),
        ([manifest("Binding", "b", exchange="amq.topic", toQueue="q")], "spec.toQueue: no resource declares"),
        ([queue("q", deadLetter={"exchange": "x"})], "spec.deadLetter.exchange: no resource"),
        ([queue("q", deadLetter={"exchange": "", "routingKey": "d"})], "spec.deadLetter.routingKey: no resource"),
        ([queue("q", arguments={"x-dead-letter-exchange": "x"})], "x-dead-letter-exchange: no resource"),
        ([exchange("x", alternateExchange="z")], "spec.alternateExchange: no resource"),
        ([manifest("User", "u", consume=["q"])], "spec.consume[0]: no resource"),
        ([worker("w", "q")], "there is no Queue default/q"),
        ([queue("q", type="stream"), worker("w", "q")], "is a stream"),
        ([queue("q"), worker("w", "q", scaleTargetRef=None, template={"containers": []})], "needs spec.containers"),
        (
            [queue("q"), worker("w", "q", scaleTargetRef=None, template={"spec": {"containers": [{"name": "app"}]}})],
            "'app' has no image",
        ),
        ([queue("q"), queue("q")], "is also at t.yaml:1"),
        ([queue("q"), queue("r", name="q")], "Queue default/q (t.yaml:1) claims the queue 'q' too"),
        ([BROKER, queue("q"), queue("r", name="q", vhost="v")], "claims the queue 'q' too"),
        ([manifest("Vhost", "a"), manifest("Vhost", "b", name="a")], "claims the vhost 'a' too"),
        ([manifest("User", "a"), manifest("User", "b", secretName="a-rabbitmq")], "claims the Secret a-rabbitmq"),
        ([queue("q"), worker("a", "q"), worker("b", "q")], "claims the Deployment d too"),
        ([queue("a", deadLetter={"queue": "b"}), queue("b", deadLetter={"queue": "a"})], "'a' → 'b' → 'a'"),
        ([queue("a"), queue("a.dlq", deadLetter={"queue": "a"})], "'a' → 'a.dlq' → 'a'"),
        ([[[queue("q", type="lazy")]], queue("r")], "Queue q: spec.type"),
        ([{"apiVersion": "a.io/v1", "kind": "AllowList", "items": "all"}, queue("q", type="lazy")], "spec.type"),
        ([queue("q") | {"metadata": {"name": "q", "deletionTimestamp": "0001-01-01"}}], "must be a time such as"),
        ([queue("q", deliveryLimit="3")], "must be a whole number, without quotes"),
        ([queue("q", extraPolicy={"max-length": 1})], "use maxLength"),
        ([queue("q", bindings=bound("amq.headers", arguments={"x-match": "some"}))], "must be one of all, any"),
        ([exchange("amq.topic", "direct")], "is topic"),
        ([BROKER, queue("q", namespace="team", brokerRef={"namespace": "default"})], "does not allow namespace 'team'"),
        ([manifest("Vhost", "v", brokerRef={"namespace": "other"})], "only allowed in the Broker's namespace"),
        ([exchange("x", "wrong"), queue("q", bindings=bound("x"))], "spec.type: must be direct"),
    ],
)
def test_validate_finds_just_this_fault(warren, manifests, expected):
    code, out, _ = warren("validate", manifests)
    assert code == 1 and expected in out and "1 error, 0 warnings" in out


@pytest.mark.parametrize(
    "manifests",
    [
        pytest.param(
            [
                *(exchange("wait"), exchange("back")),
                queue("work", deadLetter={"exchange": "wait"}, bindings=bound("back", "#")),
                queue("held", messageTTL="5s", deadLetter={"exchange": "back"}, bindings=bound("wait", "#")),
            ],
            id="a retry loop through exchanges",
        ),
        pytest.param(
            [queue("q"), manifest("Binding", "b", exchange="amq.topic", toQueue="q.dlq")], id="implied objects"
        ),
        pytest.param(
            [queue("a", deadLetter={"queue": "d"}), queue("b", deadLetter={"queue": "d"}), queue("d")], id="shared"
        ),
        pytest.param([queue("q"), queue("r", name="q", vhost="other"), exchange("q")], id="one name, other places"),
        pytest.param(
            [BROKER, exchange("x", vhost="v"), queue("q", bindings=bound("x"))], id="the Broker's default vhost"
        ),
    ],
)
def test_validate_accepts(warren, manifests):
    assert warren("validate", manifests, "--strict") == (0, f"{len(manifests)} resources, 0 errors, 0 warnings\n", "")


@pytest.mark.parametrize(
    ("manifests", "expected"),
    [
        ([queue("q", bindings=bound("made-elsewhere"))], "no resource declares"),
        ([queue("q", bindings=bound("amq.direct", "a.*"))], "patterns need a topic exchange"),
        ([queue("q", deliveryLimit=5, arguments={"x-delivery-limit": 3})], "x-delivery-limit beats"),
        ([exchange("x", namespace="a"), queue("q", bindings=bound("x"))], "only through Broker a/default"),
        ([BROKER, queue("q", brokerRef={"name": "main"})], "not among the Brokers"),
    ],
)
def test_a_warning_fails_only_when_strict(warren, manifests, expected):
    assert warren("validate", manifests, "--allow-dangling", "--strict").code == 1
    code, out, _ = warren("validate", manifests, "--allow-dangling", "-o", "json")
    (problem,) = json.loads(out)["problems"]
    assert code == 0 and problem["severity"] == "warning" and expected in problem["message"] and problem["line"]


SHOP = [
    exchange("orders", unroutableQueue="lost"),
    exchange("regions", "headers", internal=True),
    manifest("Binding", "b", exchange="orders", toExchange="regions", routingKeys=["*.paid"]),
    queue("audit", type="stream", bindings=bound("orders", "eu.#", "us.#")),
    queue("packing", bindings=bound("regions", arguments={"zone": 5})),
    worker("packer", "packing"),
]


@pytest.mark.parametrize(
    ("options", "out", "err"),
    [
        ("--exchange orders --key eu.paid --header zone=5", "audit\npacking\n", ""),
        ('--exchange orders --key eu.paid --header zone="5"', "audit\n", "another type"),
        ("--exchange orders --key asia.new", "lost\n", ""),
        ("--exchange orders --key asia.paid", "", "No queue gets this message"),
        ("--exchange= --key packing.dlq", "packing.dlq\n", ""),
    ],
)
def test_route(warren, options, out, err):
    result = warren("route", SHOP, *options.split())
    assert result[:2] == (0, out) and err in result.err and bool(err) == bool(result.err)


@pytest.mark.parametrize(
    ("manifests", "options", "code", "expected"),
    [
        (SHOP, "--exchange order", 1, "They have 'orders', 'regions'"),
        (SHOP, "--exchange regions", 1, "is internal"),
        (SHOP, "--exchange orders --header zone", 2, "is not K=V"),
        ([exchange("x", "x-consistent-hash")], "--exchange x", 1, "is not known"),
        ([exchange("x", alternateExchange="z")], "--exchange x", 1, "also reaches 'z'"),
        ([exchange("x"), exchange("z", name="x", vhost="v")], "--exchange x", 1, "Choose with --vhost"),
        ([exchange("x", "wrong")], "--exchange x", 1, "t.yaml:6: Exchange x: spec.type"),
    ],
)
def test_route_does_not_guess(warren, manifests, options, code, expected):
    result = warren("route", manifests, *options.split())
    assert result.code == code and expected in result.err


def test_graph(warren):
    text = warren("graph", SHOP).out
    names = dict(re.findall(r'^  (n\d+)[\[({]+"([^"<]+)', text, re.MULTILINE))
    edges = re.findall(r'^  (n\d+) (\S+?)(?:\|"(.*)"\|)? (n\d+)$', text, re.MULTILINE)
    assert {(names[start], line, label, names[end]) for start, line, label, end in edges} == {
        ("orders", "-->", "#42;.paid", "regions"),
        ("orders", "-->", "eu.#35;<br>us.#35;", "audit"),
        ("regions", "-->", "zone=5", "packing"),
        ("orders", "-.->", "unroutable", "lost"),
        ("packing", "-.->", "dead letters", "packing.dlq"),
        ("packing", "==>", "", "packer"),
    }


def test_names_stay_text(warren):
    name = '"]; <b>&amp;`%%{x}\\N\x1b[2J\u202e'
    manifests = [exchange("x", "fanout"), queue("q", name=name, managePolicy=False, bindings=bound("x"))]
    mermaid, dot = (warren("graph", manifests, "-o", language).out for language in ("mermaid", "dot"))
    shown = name.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
    (label,) = re.findall(r'^  n2\["((?:[\w ]|#\d+;)*)"\]$', mermaid, re.MULTILINE)
    assert re.sub(r"#(\d+);", lambda match: chr(int(match[1])), label) == shown
    assert r'label="\"]; <b>&amp;amp;`%%{x}\\N\\x1b[2J\\u202e"' in dot
    assert warren("route", manifests, "--exchange", "x").out == f"{shown}\n"
    assert shown[-12:] in warren("validate", [queue("q", **{name: 1})]).out
    converted = warren("import", json.dumps({"queues": [{"name": name}, {"name": f"{name}2", "durable": False}]}))
    assert (converted.out + converted.err).replace("\n", "").isprintable()
    assert yaml.safe_load(converted.out)["spec"]["name"] == name


@pytest.mark.parametrize("file", ["shop.definitions.json", "shop.topology-operator.yaml"])
@pytest.mark.parametrize("options", ["", "-n team --broker rabbit/main"])
def test_what_import_writes_is_valid(warren, file, options):
    code, out, err = warren("import", (TOPOLOGIES / file).read_text(), "--users", *options.split())
    assert code == 0 and "hunter2" not in out + err and "c2VjcmV0" not in out + err
    # The source has one risk. Import carries it over and points it out, and it is all that validate finds,
    # apart from an internal exchange, which does not survive an export.
    problems = json.loads(warren("validate", out, "-o", "json").out)["problems"]
    (problem,) = (each for each in problems if "spec.internal" not in each["message"])
    reason = "QueueExpires" if file.endswith(".json") else "DeadLetterCycle"
    assert problem["severity"] == "warning" and f" {reason}: " in problem["message"] and reason in err


def test_import_writes_the_rest_when_something_is_lost(warren):
    source = json.dumps({"queues": [{"name": "kept"}, {"name": "brief", "auto_delete": True}]}, indent=1)
    code, out, err = warren("import", source, "-n", "team", "--broker", "rabbit/main", "--vhost", "v")
    assert code == 1 and "t.yaml:6: not carried over: The queue 'brief'" in err
    assert yaml.safe_load(out) == queue(
        "kept",
        namespace="team",
        brokerRef={"name": "main", "namespace": "rabbit"},
        vhost="v",
        type="classic",
        managePolicy=False,
    )


def test_import_of_a_malformed_export_writes_nothing(warren):
    assert warren("import", '{"queues": [\n{"name": 5}]}') == (
        1,
        "",
        "error: t.yaml:2: queues[0].name: must be text: put it in quotes\n",
    )
