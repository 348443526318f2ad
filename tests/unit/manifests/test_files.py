import codecs
import io
import json
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from warren.manifests import files, syntax
from warren.manifests.documents import read_documents
from warren.manifests.errors import ManifestError
from warren.manifests.loading import load, load_valid
from warren.manifests.writing import to_yaml

CLEAN = """\
apiVersion: warren.dev/v1
kind: Queue
metadata:
  name: jobs
spec:
  name: přijato 📬
  deliveryLimit: 3
---
apiVersion: warren.dev/v1
kind: Exchange
metadata:
  name: events
spec:
  type: topic
"""
BODIES = list(yaml.safe_load_all(CLEAN))
FROM_CLUSTER = [
    {
        **body,
        "metadata": {
            **body["metadata"],
            "namespace": "default",
            "uid": "0a",
            "generation": 2,
            "resourceVersion": "17",
            "creationTimestamp": "2026-01-31T12:00:00Z",
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(body)},
            "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}}}}],
        },
        "status": {"observedGeneration": 2},
    }
    for body in BODIES
]
ANCHORED = """\
apiVersion: v1
kind: List
items:
  - <<: &warren {apiVersion: warren.dev/v1, kind: Queue}
    metadata: {name: jobs}
    spec: {name: přijato 📬, deliveryLimit: 3}
  - <<: *warren
    kind: Exchange
    metadata: {name: events}
    spec: {type: topic}
"""
OTHER_KINDS = """\
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: {name: theirs}
---
apiVersion: v1
kind: Binding
metadata: {name: of-a-pod}
---
resources: [topology.yaml]
---
"""


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(content, name="t.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return save


def meaning(paths):
    return [(r.ref, r.spec.model_dump(exclude_defaults=True)) for r in load_valid(paths).resources]


MEANING = [
    (("Queue", "default", "jobs"), {"name": "přijato 📬", "deliveryLimit": 3}),
    (("Exchange", "default", "events"), {"type": "topic"}),
]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(codecs.BOM_UTF8 + CLEAN.encode(), id="byte-order mark"),
        pytest.param(CLEAN.replace("---\n", "---\n\ufeff"), id="a mark in the middle, from cat"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="UTF-16 from PowerShell"),
        pytest.param(codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"), id="UTF-16 big-endian"),
        pytest.param(CLEAN.encode("utf-16-le"), id="UTF-16 without a mark"),
        pytest.param(CLEAN.encode("utf-16-be"), id="UTF-16 big-endian without a mark"),
        pytest.param(CLEAN.encode("utf-32"), id="UTF-32"),
        pytest.param(CLEAN.encode("utf-32-le"), id="UTF-32 without a mark"),
        pytest.param(codecs.BOM_UTF32_BE + CLEAN.encode("utf-32-be"), id="UTF-32 big-endian"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN.replace("\n", "\r"), id="CR"),
        pytest.param("# top\n" + CLEAN.replace("\n", "  # why\n"), id="comments"),
        pytest.param(f"---\n---\n# none\n---\n{CLEAN}---\nnull\n...\n", id="empty documents"),
        pytest.param(ANCHORED, id="anchors and merges"),
        pytest.param(yaml.dump({"apiVersion": "v1", "kind": "List", "items": FROM_CLUSTER}), id="kubectl get"),
        pytest.param(json.dumps({"kind": "QueueList", "items": BODIES}, indent="\t"), id="JSON with tabs and escapes"),
        pytest.param(json.dumps(BODIES), id="a JSON array"),
        pytest.param("\n".join(map(json.dumps, BODIES)), id="JSON lines"),
        pytest.param("\n---\n".join(json.dumps(b, ensure_ascii=False) for b in BODIES), id="JSON between dashes"),
        pytest.param(json.dumps(BODIES).encode("utf-16"), id="JSON in UTF-16"),
        pytest.param(OTHER_KINDS + CLEAN, id="other kinds"),
        pytest.param(CLEAN.replace(": 3", ": 3.0"), id="a whole number with a point"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(save, content):
    assert meaning([save(content, "topology.txt")]) == MEANING


def test_directories_are_searched_and_no_file_counts_twice(save, tmp_path):
    queue, exchange = CLEAN.split("---\n")
    save(queue, "d/a.YAML")
    save(exchange, "d/sub/b.yml")
    save("# Not: yaml: [", "d/README.md")
    save(queue, "d/.git/old.yaml")
    (tmp_path / "d/sub/loop").symlink_to(tmp_path / "d")
    assert meaning(["d", "d/a.YAML"]) == MEANING


def test_a_path_that_cannot_be_looked_at_is_reported():
    (fault,) = read_documents(["x" * 300])[1]
    assert fault.message == "cannot be read: file name too long"


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert meaning(["-"]) == MEANING


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param(
            CLEAN.replace("---\n", ""), "8: 'apiVersion' is given twice, here and on line 1: put ---", id="no ---"
        ),
        pytest.param('{"a": 1,\n "a": 2}', "2: 'a' is given twice", id="a key twice in JSON"),
        pytest.param("a: 1\n<<: {a: 2}\n", "2: << would replace 'a'", id="a merge after the key"),
        pytest.param("```yaml\na: 1\n```\n", "Remove the Markdown fence", id="a fence"),
        pytest.param("a:\xa01\nb: 1\n", "Replace the no-break spaces", id="a no-break space after a key"),
        pytest.param("a:\n\tb: 1\n", "Indent with spaces", id="a tab"),
        pytest.param("a:\n\xa0\xa0b: 1\n", "2: is indented with no-break spaces", id="no-break spaces"),
        pytest.param("a: 1\nb: {{ .Values.b }}\n", "2: a mapping is used as a key", id="a template"),
        pytest.param("keys: [*.error]\n", "Quote text that starts with *", id="an unquoted topic pattern"),
        pytest.param("a: &a [*a]\n", "1: this alias has no finished anchor", id="an alias inside its anchor"),
        pytest.param("a: &a 1\n---\nb: *a\n", "3: this alias has no finished anchor", id="an alias across documents"),
        pytest.param("a: !Ref b\n", "1: a word that starts with ! is a YAML tag", id="a tag"),
        pytest.param("a: .inf\n", "1: this value has no form in JSON", id="infinity"),
        pytest.param("a: 1\nb: \x1b[31m\n", "2: holds the control character U+001B", id="an escape character"),
        pytest.param('{"a": 1,\n "b": "c', "2: is not valid JSON: unterminated string", id="JSON cut short"),
        pytest.param('{\n // why\n "a": 1}', "2: JSON has no comments", id="a comment in JSON"),
        pytest.param('{"a": "\\ud83d"}', "1: a \\u escape is half of a character", id="half a surrogate pair"),
        pytest.param('{"a": ' + "9" * 5000 + "}", "1: this number is too large", id="an endless number"),
        pytest.param("just words\n", "1: is plain text", id="prose"),
        pytest.param(BOMB, "aliases expand to more than 20 MB", id="an alias bomb"),
        pytest.param("a: " + "[" * 100_000, "1: is nested more than 100 levels", id="deep YAML"),
        pytest.param('{"a":' * 100_000, "1: is nested more than 100 levels", id="deep JSON"),
        pytest.param(
            "a0: &a0 1\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200)),
            "101: is nested more than 100 levels",
            id="deep through aliases",
        ),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_its_line(save, content, expected):
    documents, (fault,) = read_documents([save(content)])
    assert documents == []
    assert str(fault).startswith("t.yaml:") and expected in str(fault)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        pytest.param("a: 1\nb: Zürich\n".encode("cp1252"), "UTF-8", id="an old code page"),
        pytest.param("a: очередь\n".encode("cp1251"), "UTF-8", id="a Cyrillic code page"),
        pytest.param("a: 1\nb: 2".encode("utf-16")[:-1], "UTF-16-LE", id="UTF-16 cut short"),
        pytest.param(b"\x1f\x8b\x08\x00", "UTF-8", id="gzip"),
    ],
)
def test_what_is_not_unicode_is_refused_and_not_guessed(save, content, encoding):
    documents, (fault,) = read_documents([save(content)])
    assert documents == []
    assert str(fault).startswith(f"t.yaml: is not {encoding} text: save it as UTF-8")


def test_limits_of_size(save, monkeypatch):
    monkeypatch.setattr(syntax, "FILE_SEPARATORS", 10)
    assert "over 10 lines, commas and brackets" in str(read_documents([save(CLEAN)])[1][0])
    monkeypatch.setattr(files, "FILE_BYTES", 10)
    assert "is larger than" in str(read_documents([save(CLEAN)])[1][0])


def test_a_bad_file_does_not_hide_the_others(save):
    manifests = load(["absent.yaml", save(CLEAN)])
    assert [str(error) for error in manifests.errors] == ["absent.yaml: cannot be read: no such file or directory"]
    assert len(manifests.resources) == 2


@pytest.mark.parametrize(
    "text", ["password: hunter2: x\n", "password: *hunter2\n", "password: !hunter2\n", '{"p": hunter2 "']
)
def test_a_refusal_quotes_no_value(save, text):
    assert "hunter2" not in str(read_documents([save(text)])[1][0])


def test_files_without_resources_are_a_failure(save):
    with pytest.raises(ManifestError, match="warren import"):
        load([save('{"queues": []}')])


TEXT = st.one_of(st.text(max_size=8), st.text("01ynxe_.:-+ #*~<=", max_size=4), st.sampled_from(["2024-01-31", "null"]))
VALUES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(-(2**63), 2**63), st.sampled_from([0.5, 1e-7, 1e300]), TEXT),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=10,
)


@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=3))
def test_what_is_written_is_read_back_and_is_safe_to_print(value):
    text = to_yaml(value)
    assert text.replace("\n", "").isprintable()
    for read in (syntax.parse(text, "t").documents[0][0], syntax.parse(json.dumps(value), "t").documents[0][0]):
        assert json.dumps(read) == json.dumps(value)
    assert yaml.safe_load(text) == value
