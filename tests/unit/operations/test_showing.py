import pytest

from warren.messages.json_lines import from_json
from warren.messages.selection import Selection
from warren.messages.summary import Summary
from warren.operations.transfer.showing import MOST_SHOWN_BYTES, in_full, why_not_mendable


def message(body=b"", key="jobs", **line):
    return from_json({"body": "", **line}, key).with_body(body)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        pytest.param(b"", None, id="empty"),
        pytest.param("\ufeffé\r\n\tb\r\n".encode(), None, id="text as Windows saves it"),
        pytest.param(b"x" * MOST_SHOWN_BYTES, None, id="the longest that is shown whole"),
        pytest.param(b"x" * (MOST_SHOWN_BYTES + 1), "over 256 KiB", id="shortened"),
        pytest.param(b"\xff", "not plain text", id="not UTF-8"),
        pytest.param(b"\x08\x01", "not plain text", id="binary that happens to be UTF-8"),
        pytest.param(b"a\r\nb\n", "line endings", id="mixed line endings"),
        pytest.param(b"a\rb\n", "line endings", id="a carriage return alone"),
    ],
)
def test_only_a_body_that_an_editor_keeps_whole_can_be_mended(body, why):
    found = why_not_mendable(message(body))
    assert why in found if why else found is None


def test_a_long_text_is_cut_between_characters_and_says_so():
    shown = in_full(message(("x" + "é" * MOST_SHOWN_BYTES).encode()), None)["body"]
    assert shown["text"].endswith("é") and not shown["whole"]


def test_a_large_number_in_a_header_is_shown_exactly():
    assert in_full(message(headers={"id": 2**62 + 1}), None)["headers"] == [("id", str(2**62 + 1))]


@pytest.mark.parametrize("by", ["routing-key", "type", "header:error", "hour", "reason"])
def test_selecting_a_group_takes_just_the_messages_that_it_counts(by):
    messages = [
        message(key="order.*", headers={"error": "x" * 400 + "a"}, properties={"type": "A", "timestamp": 7200}),
        message(key="order.paid", headers={"error": "x" * 400 + "b"}, properties={"type": ""}),
        message(key="#", headers={"error": ""}),
        message(key=""),
    ]
    summary = Summary(by)
    for each in messages:
        summary.add(each)
    for group in summary.groups():
        selection = Selection(group=(by, group.value))
        assert selection.is_partial and sum(map(selection.matches, messages)) == group.count
