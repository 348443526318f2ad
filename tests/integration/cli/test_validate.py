"""`warren validate` refuses what the API server refuses, and reads a file as kubectl does."""

import copy
import json
import random
import re
from collections import Counter

import pytest

from warren.api import crd
from warren.manifests.documents import read_documents
from warren.manifests.loading import load
from warren.sandbox import HttpError

ROUNDS = 200
"""For each kind."""

SOUND = {
    "Broker": [
        {"managementUrl": "http://rabbit:15672", "credentialsSecretRef": {"name": "s"}},
        {
            "managementUrl": "http://rabbit:15672",
            "oauth2": {"tokenUrl": "https://id/token", "clientSecretRef": {"name": "s"}, "parameters": {"a": "b"}},
        },
        {"rabbitmqClusterRef": {"name": "r"}, "allow": [{"namespaces": ["a"], "vhosts": ["*"]}]},
        {
            "rabbitmqClusterRef": {"name": "r"},
            "allow": [
                {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}, "vhosts": ["/"]}
            ],
        },
    ],
    "Vhost": [{}, {"limits": {"maxQueues": 5}}],
    "User": [{}, {"adopt": True, "passwordSecretRef": {"name": "s"}, "topicPermissions": [{"exchange": "x"}]}],
    "Exchange": [{"type": "topic"}, {"type": "direct", "unroutableQueue": "rest"}],
    "Queue": [
        {},
        {"type": "classic", "messageTTL": "1h", "deadLetter": {"exchange": "", "routingKey": "k"}},
        {"type": "stream", "maxAge": "7d"},
        {"type": "classic", "retry": {"delays": ["1s", "3650d"]}, "deadLetter": {"enabled": True}},
        {"retry": {"minDelay": "2s", "maxDelay": "1d"}, "deadLetter": {"queue": "a"}, "bindings": [{"exchange": "x"}]},
    ],
    "Binding": [{"exchange": "x", "toQueue": "q"}, {"exchange": "x", "toExchange": "y", "routingKeys": ["a"]}],
    "Policy": [
        {"pattern": "a", "definition": {"max-length": 1}},
        {"pattern": "a", "definition": {"max-length": 1}, "operator": True, "applyTo": "streams"},
    ],
    "Shovel": [
        {"source": {"queue": "a"}, "destination": {"queue": "jobs"}},
        {"source": {"exchange": "x", "routingKey": "k"}, "destination": {"uriSecretRef": {"name": "s"}}},
    ],
    "FederationUpstream": [{"uriSecretRef": {"name": "s"}, "expires": "1h"}],
    "SuperStream": [{"partitions": 2}, {"routingKeys": ["a"], "maxAge": "7d"}],
    "Worker": [
        {"queueRefs": [{"name": "q"}], "scaleTargetRef": {"name": "d"}},
        {"queueRefs": [{"name": "q"}], "template": {"spec": {}}, "minReplicas": 2, "fallbackReplicas": 3},
    ],
}
NAMES = [
    *(
        "a",
        "jobs",
        "a.b",
        "a..b",
        "a.-b",
        "-a",
        "A",
        "a_b",
        "a b",
        "a\n",
        "",
        ".",
        "/",
        "*",
        "amq",
        "amq.x",
        "x-delayed",
    ),
    *(
        "warren.dlx",
        "warren.unroutable.a",
        "é" * 127,
        "é" * 128,
        "📬" * 63,
        *("a" * n for n in (63, 64, 251, 252, 254, 256)),
    ),
]
DURATIONS = [
    "0s",
    "1ms",
    "999ms",
    "1s",
    "14.999s",
    "15s",
    "1h30m",
    "7d",
    "1d1ms",
    "1.5h",
    "5",
    "1m1h",
    "-1s",
    "1s\n",
    "9999d",
    "\u0661s",
]
SIZES = ["0", "10k", "2Gi", "1.5M", "2GB", "1e3", "-1", "1Ki\n"]
URLS = [
    "http://r",
    "https://r:1/p",
    "amqp://r",
    "amqps://[::1]:1/",
    "amqp://r/v",
    "http://u:p@r",
    "r:15672",
    "http://r\n",
]
NUMBERS = [-2, -1, 0, 1, 3, 10, 11, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, 2**63, 2.5]
ANYTHING = [None, True, False, 0, 1, 1.5, "", "a", "true", [], [None], ["a"], [1], {}, {"a": None}, {"a": 1}]
METADATA = {
    "name": NAMES,
    "labels": [{"a": v} for v in ("b", "", "b c", 1, True, None, "a" * 64)]
    + [{k: "b"} for k in ("a/b", "A/b", "a/b/c", "/a", "")],
    "annotations": [{"a": "b c"}, {"A.b/C": ""}, {"a b": ""}, {"a": 1}, {"a": None}, {"a": "x" * 2**18}, [], "a"],
    "finalizers": [["a.b/c"], ["a b"], [1], "a"],
    "creationTimestamp": [None, "2026-01-31T12:00:00Z", "yesterday"],
    "ownerReferences": [[], [{"name": "a"}], [{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}]],
    "label": [{"a": "b"}, None],
}


def generate(schema, rng, field=""):
    """Mostly values of the right type that lie on either side of a rule."""
    if rng.random() < 0.08:
        return copy.deepcopy(rng.choice(ANYTHING))
    if "enum" in schema:
        return rng.choice([*schema["enum"] * 3, "other"])
    if "properties" in schema:
        required = schema.get("required", ())
        chosen = [name for name in schema["properties"] if rng.random() < (0.95 if name in required else 0.4)]
        return {name: generate(schema["properties"][name], rng, name) for name in chosen}
    if schema.get("x-kubernetes-int-or-string"):
        return rng.choice(SIZES + NUMBERS)
    match schema["type"]:
        case "array":
            most = schema.get("maxItems", 2)
            return [generate(schema["items"], rng, field)] * rng.choice([0, 1, 1, 1, 1, 2, 2, most, most + 1])
        case "object":
            return rng.choice([{}, {"a": "b"}, {"a": 1}, {"a": None}, {"a": {"b": [1.5]}}])
        case "boolean":
            return rng.random() < 0.5
        case "integer":
            return rng.choice(NUMBERS)
    if "duration" in str(schema.get("x-kubernetes-validations")):
        return rng.choice(DURATIONS)
    return rng.choice(URLS if field.endswith("Url") else NAMES + NAMES[:3] * 5)


def mutate(value, schema, rng):
    field = rng.choice(list(schema["properties"]))
    inner, below = value.get(field), schema["properties"][field]
    if isinstance(inner, list) and inner and rng.random() < 0.7:
        inner, below = inner[0], below.get("items", {})
    if isinstance(inner, dict) and "properties" in below and rng.random() < 0.7:
        mutate(inner, below, rng)
    elif field in value and rng.random() < 0.3:
        del value[field]
    else:
        value[field if rng.random() < 0.97 else field.upper()] = generate(schema["properties"][field], rng, field)


def manifests(kind, rng):
    (definition,) = (each for each in crd.definitions() if each["spec"]["names"]["kind"] == kind)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    for _ in range(ROUNDS * (3 if kind == "Queue" else 1)):
        spec = copy.deepcopy(rng.choice(SOUND[kind]))
        manifest = {"apiVersion": "warren.dev/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec}
        if (luck := rng.random()) < 0.15:
            field = rng.choice([*METADATA, "name", "name"])
            manifest["metadata"][field] = rng.choice(METADATA[field])
        elif luck < 0.2:
            manifest[rng.choice(["spec", "spec", "specs"])] = rng.choice(ANYTHING)
        else:
            for _ in range(rng.choice([1, 1, 2, 3])):
                mutate(spec, schema, rng)
        if len(json.dumps(manifest)) < 2**20:  # The API server hangs up on a much larger one.
            yield manifest


def server_refusal(plane, manifest):
    path = plane.api.path(f"warren.dev/v1/{manifest['kind']}", None, "default")
    try:
        plane.api.endpoint.request("POST", path, manifest, query={"dryRun": "All", "fieldValidation": "Strict"})
    except HttpError as error:
        return error.message
    return None


@pytest.mark.parametrize("kind", SOUND)
def test_validate_and_the_api_server_agree(plane, tmp_path, kind):
    file = tmp_path / "manifest.json"
    verdicts, disagreements = Counter(), []
    for manifest in manifests(kind, random.Random(kind)):
        file.write_text(json.dumps(manifest))
        ours, theirs = load([file]).errors, server_refusal(plane, manifest)
        verdicts[bool(theirs)] += 1
        # The API server drops a null label in silence. In a selector, that lets every namespace in.
        if re.search(r'"(matchLabels|labels|annotations)": \{"a": null\}', json.dumps(manifest.get("spec"))):
            assert ours
        elif bool(ours) != bool(theirs):
            disagreements.append(f"{json.dumps(manifest)[47:400]}\n  {(theirs or ours[0].message)[:300]}")
    assert not disagreements, "\n".join(disagreements)
    assert min(verdicts[True], verdicts[False]) > verdicts.total() / 8, "Too one-sided to show anything"


WORDS = (
    "y n Y no On off yEs ~ null Null 1 -1 +1 017 08 0o17 0x1F 0b11 1_000 1. .5 3.0 1e3 1.5e-3 1e999 12:30 1:2:3 "
    "2024-01-31 2024-01-31T12:00:00Z = << - . 1.2.3 0x 1__0 _1 9223372036854775807 10000000000 1e20 "
    "'1' \"no\" !!str\x001 !!int\x00'1' !!binary\x00aGk="
)


def test_words_mean_what_they_do_to_kubectl(plane, tmp_path):
    words = [word.replace("\0", " ") for word in WORDS.split(" ") if word != "-"]
    file = tmp_path / "words.yaml"
    file.write_text(
        "apiVersion: warren.dev/v1\nkind: Queue\nmetadata: {name: a}\nspec:\n  arguments:\n"
        + "".join(f"    w{index}: {word}\n" for index, word in enumerate(words))
        + "    keys: {1: a, 0x10: b, no: c, 1.5: d}\n"
        + "    merged: {<<: [{a: 1, b: 1}, {b: 2, c: 2}], a: 3}\n"
    )
    theirs = json.loads(plane.kubectl("create", "--dry-run=client", "--validate=false", "-o", "json", "-f", str(file)))
    (document,), _ = read_documents([file])
    assert document.body["spec"] == theirs["spec"]
