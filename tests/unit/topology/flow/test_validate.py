"""`validate` warns of the risks that files show."""

from pathlib import Path

import pytest

from tests.support.topology import parsed
from warren.api.risks import ACCEPT_RISK
from warren.manifests.layout import Layout
from warren.manifests.lint import Severity, check
from warren.manifests.loading import load

EXAMPLES = sorted((Path(__file__).parents[4] / "examples").glob("*.yaml"))


def warnings(*resources):
    found = list(check(Layout(resources)))
    assert all(finding.severity is Severity.WARNING for finding in found)
    return [(finding.ref.name, finding.problem.message.partition(":")[0]) for finding in found]


def retry_loop(**limit):
    return [
        parsed("Queue", "work", deadLetter={"exchange": "", "routingKey": "wait"}, **limit),
        parsed("Queue", "wait", messageTTL="5s", deadLetter={"exchange": "", "routingKey": "work"}),
    ]


OTHER_KEY = [
    parsed("Exchange", "x", type="direct"),
    parsed("Queue", "dead", bindings=[{"exchange": "x", "routingKeys": ["dead"]}]),
]


def shovelled(**key):
    return [
        parsed("Queue", "work"),
        parsed("Shovel", "s", source={"queue": "work"}, destination={"exchange": "x", **key}),
    ]


def limited(**spec):
    return [parsed("Queue", "scans"), parsed("Queue", "scans.dlq", maxLength=10, deadLetter={"enabled": False}, **spec)]


def expiring(accepted):
    return [parsed("Queue", "reports", extraPolicy={"expires": 9}, metadata={"annotations": {ACCEPT_RISK: accepted}})]


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        pytest.param(retry_loop(), [], id="reject, wait and return"),
        pytest.param(retry_loop(deliveryLimit=-1), [], id="the same with no limit"),
        pytest.param(
            retry_loop(deliveryLimit=3), [("work", "DeadLetterCycle"), ("wait", "DeadLetterCycle")], id="a limit"
        ),
        pytest.param(
            [parsed("Exchange", "x", type="topic"), parsed("Queue", "work", deadLetter={"exchange": "x"})],
            [("work", "DeadLettersUnroutable")],
            id="no binding",
        ),
        pytest.param(
            [*OTHER_KEY, parsed("Queue", "work", deadLetter={"exchange": "x"})],
            [("work", "DeadLettersUnroutable")],
            id="the dead letters of a queue with no binding have its name as their key",
        ),
        pytest.param([*OTHER_KEY, *shovelled()], [("s", "ShovelUnroutable")], id="so has what a shovel takes from it"),
        pytest.param([*OTHER_KEY, *shovelled(routingKey="dead")], [], id="unless the shovel gives another"),
        pytest.param(limited(), [("scans", "DeadLetterLimit")], id="a full dead-letter queue"),
        pytest.param(limited(overflow="drop-head"), [], id="one that is asked to discard"),
        pytest.param(expiring("DeadLetterCycle"), [("reports", "QueueExpires")], id="another risk is accepted"),
        pytest.param(expiring("DeadLetterCycle, QueueExpires"), [], id="the risk is accepted"),
    ],
)
def test_findings_are_warnings(resources, expected):
    assert warnings(*resources) == expected


def test_a_misspelt_reason_accepts_nothing_and_is_pointed_out():
    (_, misspelt), risk = warnings(*expiring("queueexpires"))
    assert "'queueexpires' is not a reason" in misspelt and risk == ("reports", "QueueExpires")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_have_no_risk(example):
    found = check(Layout(load([str(example)], "default").resources))
    assert [finding for finding in found if finding.severity is Severity.WARNING] == []


@pytest.mark.parametrize(
    ("kind", "spec", "saying"),
    [
        ("Exchange", {"type": "fanout", "internal": True}, "out of a definitions export"),
        ("Queue", {"retry": {"delays": ["1s"]}, "arguments": {"x-single-active-consumer": True}}, "in order"),
    ],
    ids=["an internal exchange breaks a backup", "retries reorder what a single active consumer gets"],
)
def test_a_field_with_a_catch_is_warned_of(kind, spec, saying):
    ((_, message),) = warnings(parsed(kind, "one", **spec))
    assert saying in message
