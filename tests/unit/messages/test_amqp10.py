"""Warren's reading of AMQP 1.0 messages, held to Apache Qpid Proton's encoding of them."""

import base64
import contextlib
import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from proton import Message, symbol, timestamp, ulong

from tests.support.amqp10 import content, rich
from warren.messages.amqp10.sections import Sections
from warren.messages.amqp10_view import is_converted_from, view_of
from warren.messages.header_values import InvalidValue
from warren.messages.headers import USER_ID, Purpose, Republisher
from warren.messages.json_lines import from_json, to_json
from warren.messages.selection import fingerprint_of
from warren.operations.transfer.showing import why_not_mendable

RECEIVED = {symbol("x-opt-rabbitmq-received-time"): timestamp(1_700_000_000_123)}


def parsed(message):
    return Sections.parse(bytes(message.encode()))


def decoded(payload):
    message = Message()
    message.decode(payload)
    return message


def exported(message):
    return json.loads(json.dumps(to_json(view_of(parsed(message)))))


@pytest.mark.parametrize(
    ("fields", "needed"),
    [
        pytest.param({}, False, id="plain bytes"),
        pytest.param({"id": "m", "correlation_id": uuid.UUID(int=1)}, False, id="IDs that convert"),
        pytest.param({"properties": {"a": 1, "b": "c"}, "creation_time": 9.0}, False, id="headers that convert"),
        pytest.param({"reply_to": "/queues/q"}, False, id="a reply to a queue"),
        pytest.param({"annotations": RECEIVED}, False, id="the time from RabbitMQ's interceptor"),
        pytest.param({"subject": "s"}, True, id="a subject"),
        pytest.param({"address": "a"}, True, id="to"),
        pytest.param({"id": ulong(1)}, True, id="a numeric ID"),
        pytest.param({"id": "x" * 256}, True, id="a long ID"),
        pytest.param({"creation_time": 9.5}, True, id="milliseconds"),
        pytest.param({"reply_to": "/exchanges/x"}, True, id="a reply to an exchange"),
        pytest.param({"properties": {"a": symbol("b")}}, True, id="a symbol"),
        pytest.param({"properties": {"x-a": 1}}, True, id="a header that would become an annotation"),
        pytest.param({"body": "text", "inferred": False}, True, id="a body that is a value"),
    ],
)
def test_only_what_0_9_1_cannot_hold_needs_amqp_1_0(fields, needed):
    assert parsed(Message(**{"body": b"", "inferred": True, **fields})).needs_amqp10((4, 3)) is needed


@pytest.mark.parametrize("body", [b"\xff", b"", "text", [1, 2]])
def test_an_unedited_export_and_a_replay_keep_the_publishers_bytes(body):
    sections = parsed(rich(1, body))
    line = from_json(exported(rich(1, body)), "q")
    sent = line.sections.edited(Republisher("run", "me", Purpose.REPLAY).edit(line))
    assert Sections.parse(sent).bare == sections.bare and content(decoded(sent)) == content(rich(1, body))


def test_edits_of_an_export_take_effect_and_the_rest_stays():
    line = exported(rich(1))
    line["properties"] |= {"message_id": "new", "priority": 9, "expiration": "5000"}
    line["headers"] = {key: value for key, value in line["headers"].items() if key != "tenant"} | {"n": 2}
    sent = decoded(bytes(from_json(line, "q").sections))
    assert (sent.id, sent.priority, sent.ttl, sent.subject) == ("new", 9, 5.0, "subject 1")
    assert "tenant" not in sent.properties and sent.properties["n"] == 2 and type(sent.properties["kind"]) is symbol


@pytest.mark.parametrize(
    ("other", "same"), [({}, True), ({"id": "2"}, False), ({"properties": {"raw": b"xyz", "n": 1}}, False)]
)
def test_twins_are_told_apart_by_their_ids_and_headers(other, same):
    fields = {"id": "1", "properties": {"raw": b"abc", "n": 1}, "body": b"", "inferred": True}
    assert is_converted_from(parsed(Message(**fields)), view_of(parsed(Message(**fields | other)))) is same


def test_another_users_id_moves_to_an_annotation():
    view = view_of(parsed(Message(user_id=b"them", subject="s", body="x")))
    sent = decoded(view.sections.edited(Republisher("run", "me", Purpose.MOVE).edit(view)))
    assert (bytes(sent.user_id or b""), sent.annotations[USER_ID], sent.subject) == (b"", "them", "s")


@pytest.mark.parametrize(
    ("edit", "saying"),
    [
        pytest.param({"amqp10": "AAAA"}, "not as dlq export wrote it", id="garbled sections"),
        pytest.param({"amqp10": 7}, "not valid base64", id="no text"),
        pytest.param({"headers": {"a": [1]}}, "must be text, a number or a boolean", id="a header that is an array"),
        pytest.param({"bodyBase64": "AAAA"}, "remove properties.type", id="bytes in place of a value"),
    ],
)
def test_an_edit_that_cannot_be_sent_is_named(edit, saying):
    with pytest.raises(InvalidValue, match=saying):
        from_json(exported(rich(1, {"a": 2**40, "b": 0.5})) | edit, "q")


@given(st.integers(0, 200), st.integers(0, 255))
def test_damaged_sections_are_read_or_refused_and_raise_nothing_else(position, byte):
    line = exported(rich(1))
    damaged = bytearray(base64.b64decode(line["amqp10"]))
    damaged[position % len(damaged)] = byte
    with contextlib.suppress(InvalidValue):
        message = from_json(line | {"amqp10": base64.b64encode(damaged).decode()}, "q")
        assert Sections.parse(message.sections.edited(Republisher("run", None, Purpose.PUBLISH).edit(message))).body


@pytest.mark.parametrize("body", [b"mended", b"", b"x" * 300])
def test_a_mended_message_keeps_all_but_its_body(body):
    original = view_of(parsed(rich(1)))
    assert why_not_mendable(original) is None
    mended = original.with_body(body)
    sent = mended.sections.edited(Republisher("run", "me", Purpose.REPLAY).edit(mended))
    assert Sections.parse(sent).bare == parsed(rich(1, body)).bare and content(decoded(sent)) == content(rich(1, body))


@pytest.mark.parametrize("body", ["text", {"a": "map"}, ["a", "list"]])
def test_a_body_that_is_a_value_is_not_mended_into_bytes(body):
    assert "cannot be mended here" in why_not_mendable(view_of(parsed(rich(1, body))))


@pytest.mark.parametrize(
    ("annotation", "same"),
    [("x-delivery-count", True), ("x-acquired-count", True), ("x-opt-rabbitmq-sent-time", True), ("x-opt-own", False)],
)
def test_a_fingerprint_leaves_out_what_rabbitmq_sets_on_each_delivery(annotation, same):
    messages = (Message(body="a", annotations={symbol(annotation): timestamp(time)}) for time in (1000, 2000))
    first, second = (fingerprint_of(view_of(parsed(each))) for each in messages)
    assert (first == second) is same
