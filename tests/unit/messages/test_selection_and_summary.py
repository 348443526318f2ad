from datetime import UTC, datetime

import pytest
import typer
from pika import BasicProperties

from warren.cli.commands.dlq.options import Selectors
from warren.messages.headers import deaths_of, time_of
from warren.messages.message import Message
from warren.messages.selection import Selection, fingerprint_of
from warren.messages.summary import Group, Summary, grouping


def at(hour):
    return datetime(2026, 3, 2, hour, tzinfo=UTC)


def letter(key="order.paid", hour=9, body=b"body", headers=None, **properties):
    death = {"queue": "jobs", "reason": "rejected", "time": at(hour or 0), "routing-keys": [key]}
    sent = BasicProperties(headers=({"x-death": [death]} if hour else {}) | (headers or {}), **properties)
    return Message.parse("own", "replaced" if hour else key, b"".join(sent.encode()), body)


@pytest.mark.parametrize(
    ("selection", "message", "selected"),
    [
        pytest.param(Selection(routing_key="order.*"), letter(), True, id="the key from before its death"),
        pytest.param(Selection(routing_key="order.*"), letter("order.a.b"), False, id="a star is one word"),
        pytest.param(Selection(routing_key="#.b"), letter("order.a.b"), True, id="a hash is any number"),
        pytest.param(Selection(routing_key="ord*"), letter("order"), False, id="a pattern is no glob"),
        pytest.param(Selection(routing_key=""), letter(""), True, id="the empty key"),
        pytest.param(Selection(routing_key=""), letter(), False, id="an empty pattern is not every key"),
        pytest.param(Selection(since=at(9)), letter(), True, id="since includes its moment"),
        pytest.param(Selection(until=at(9)), letter(), False, id="until does not"),
        pytest.param(Selection(until=at(9)), letter(hour=None), False, id="no time is not long ago"),
        pytest.param(Selection(until=at(9)), letter(hour=None, timestamp=5), True, id="a timestamp stands in"),
        pytest.param(Selection(since=at(9)), letter(hour=None, timestamp=2**60), False, id="but not in nanoseconds"),
        pytest.param(Selection(body_contains=b"od"), letter(body=b"\xffod"), True, id="text in any body"),
        pytest.param(Selection(body_contains=b"OD"), letter(), False, id="case matters"),
    ],
)
def test_selection(selection, message, selected):
    assert selection.is_partial and selection.matches(message) is selected


def test_the_time_after_retries_is_not_that_of_the_first_failure():
    records = [{"queue": "jobs", "reason": "rejected", "time": at(1)}, {"queue": "wait", "time": at(2)}]
    message = letter(headers={"x-death": records})
    assert time_of(message) == at(2)
    message.died = at(3)
    assert [record["time"] for record in deaths_of(message)] == [at(3), at(2)]


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        ("routing-key", [Group("b", 2, at(8), at(9)), Group("a", 1, at(9), at(9))]),
        ("reason", [Group("rejected", 3, at(8), at(9))]),
        ("type", [Group(None, 2, at(8), at(9)), Group("t", 1, at(9), at(9))]),
        ("hour", [Group("2026-03-02T09:00:00Z", 2, at(9), at(9)), Group("2026-03-02T08:00:00Z", 1, at(8), at(8))]),
        ("header:n", [Group(None, 2, at(9), at(9)), Group("7", 1, at(8), at(8))]),
    ],
)
def test_a_summary_has_the_largest_group_first(by, groups):
    summary = Summary(by)
    for message in (letter("a", type="t"), letter("b"), letter("b", 8, headers={"n": 7})):
        summary.add(message)
    assert summary.groups() == groups


@pytest.mark.parametrize("by", ["key", "header:", ""])
def test_an_unknown_grouping_lists_the_known_ones(by):
    with pytest.raises(ValueError, match="routing-key, reason, type, hour, header:NAME"):
        grouping(by)


def test_times_the_wrong_way_round_are_refused():
    with pytest.raises(typer.BadParameter, match="earlier than --until"):
        Selectors(since=at(9), until=at(8))


def test_a_fingerprint_tells_messages_apart_and_outlasts_a_look():
    assert fingerprint_of(letter()) == fingerprint_of(letter(headers={"x-delivery-count": 2}))
    others = letter(), letter(hour=8), letter(body=b""), letter(type="t"), letter(headers={"a": 1})
    assert len(set(map(fingerprint_of, others))) == len(others)
