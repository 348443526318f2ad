import codecs
import json
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warren.manifests.errors import UnreadableFile
from warren.messages import json_lines
from warren.messages.json_lines import from_json, read_messages, to_json
from warren.messages.message import Message


def sized(data):
    return struct.pack(">I", len(data)) + data


def short(data):
    return bytes([len(data)]) + data


def table(values):
    return sized(b"".join(short(key) + value for key, value in values.items()))


def tagged(tag, layout, values):
    return values.map(lambda value: tag + struct.pack(layout, value))


FIXED = {b"b": 1, b"B": 1, b"s": 2, b"u": 2, b"I": 4, b"i": 4, b"l": 8, b"L": 8, b"T": 8, b"D": 5, b"V": 0}
KEYS = st.binary(max_size=4)
VALUES = st.recursive(
    st.one_of(
        *(st.binary(min_size=size, max_size=size).map(tag.__add__) for tag, size in FIXED.items()),
        tagged(b"t", "?", st.booleans()),
        tagged(b"f", ">f", st.floats(width=32, allow_nan=False)),
        tagged(b"d", ">d", st.floats(allow_nan=False)),
        *(st.binary(max_size=6).map(sized).map(tag.__add__) for tag in (b"S", b"x")),
    ),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: b"A" + sized(b"".join(items)))
        | st.dictionaries(KEYS, inner, max_size=3).map(lambda values: b"F" + table(values))
    ),
    max_leaves=8,
)


def there_and_back(message):
    return from_json(json.loads(json.dumps(to_json(message), allow_nan=False)), "unused")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(KEYS, VALUES, min_size=1, max_size=3), st.binary(max_size=8), st.binary(max_size=8))
def test_any_message_comes_back_with_the_same_bytes(headers, correlation_id, body):
    message = Message.of("key", {"headers": table(headers), "correlation_id": short(correlation_id)}, body)
    again = there_and_back(message)
    assert (again.fields, again.body, again.routing_key) == (message.fields, body, "key")


def test_headers_of_any_depth_come_back():
    nested = b"V"
    for _ in range(3000):
        nested = b"A" + sized(nested)
    message = Message.of(b"\xff", {"headers": table({b"deep": nested})}, b"")
    again = there_and_back(message)
    assert (again.fields, again.routing_key) == (message.fields, b"\xff")


MESSAGES = [{"body": "přijato 📬\u2028", "routingKey": "a.b", "headers": {"n": 1}}, {"bodyBase64": "/wA="}]
CLEAN = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in MESSAGES)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "m.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        return [message for _, message in read_messages("m.jsonl", "jobs")]

    return read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.replace('{"body', '{"properties": {"delivery_mode": 2.0}, "body'), id="2.0 for 2"),
        pytest.param(CLEAN.rstrip(), id="no last line end"),
        pytest.param(codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(), id="Notepad"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param(CLEAN.replace("\n", "\n\ufeff"), id="joined with cat"),
        pytest.param("\n " + CLEAN.replace("\n", " \n\n"), id="blank lines and spaces"),
        pytest.param("\n".join(json.dumps(message, indent=2) for message in MESSAGES), id="jq without -c"),
    ],
)
def test_a_file_gives_the_same_messages_however_it_was_saved(read, content):
    assert [(m.routing_key, m.body, dict(m.headers), m.fields["delivery_mode"]) for m in read(content)] == [
        ("a.b", "přijato 📬\u2028".encode(), {"n": 1}, b"\2"),
        ("jobs", b"\xff\0", {}, b"\2"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"body": "cut', "is not valid JSON: unterminated string"),
        ('"hello"', "is not a JSON object"),
        ('[{"body": ""}]', "is a JSON array"),
        ("{}", "exactly one of body and bodyBase64"),
        ('{"body": "", "bodyBase64": ""}', "exactly one of body and bodyBase64"),
        ('{"body": {"to": 1}}', "body must be text"),
        ('{"bodyBase64": "a"}', "not valid base64"),
        ('{"body": "\\ud83d"}', "half of a character"),
        ('{"body": "", "body": ""}', "'body' is given twice"),
        ('{"body": "", "routing_key": "k"}', "did you mean 'routingKey'?"),
        ('{"body": "", "routingKey": 5}', "routingKey must be text"),
        ('{"body": "", "routingKey": "' + "é" * 128 + '"}', "longer than 255 bytes"),
        ('{"body": "", "properties": {"messageId": "1"}}', "did you mean 'message_id'?"),
        ('{"body": "", "properties": {"priority": 256}}', "from 0 to 255"),
        ('{"body": "", "properties": {"expiration": "1m"}}', "milliseconds"),
        ('{"body": "", "headers": []}', "headers must be a JSON object"),
        ('{"body": "", "headers": {"n": NaN}}', "JSON has no NaN"),
        ('{"body": "", "headers": {"n": 1e999}}', "headers.n does not fit the type double"),
        ('{"body": "", "headers": {"n": 99999999999999999999}}', "headers.n does not fit the type int64"),
        ('{"body": "", "headers": {"n": 300}, "headerTypes": {"n": "int8"}}', "headers.n does not fit the type int8"),
        ('{"body": "", "headers": {"n": 1}, "headerTypes": {"n": "long"}}', "must be one of int8"),
        ('{"body": "", "headers": {"n": ' + "[" * 40 + "]" * 40 + "}}", "more than 32 levels"),
        ('{"body": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_line_is_named_with_its_cause(read, line, cause):
    with pytest.raises(UnreadableFile) as refusal:
        read(b'{"body": ""}\n' * 1000 + line.encode())
    assert str(refusal.value).startswith("m.jsonl:1001: ") and cause in str(refusal.value)


def test_an_old_code_page_is_refused_however_late_it_shows(read):
    with pytest.raises(UnreadableFile, match=r"m\.jsonl: is not UTF-8 text"):
        read(b'{"body": ""}\n' * 1000 + '{"body": "Zürich"}'.encode("cp1252"))


def test_a_line_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(json_lines, "MAX_LINE", 20)
    with pytest.raises(UnreadableFile, match=r"m\.jsonl:1: is longer than"):
        read(CLEAN)
