import pytest

from tests.support.topology import parsed
from warren.cli.commands.status.overview import overview, problem_of

READY = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        pytest.param({}, None, id="settled"),
        pytest.param({"generation": 2}, "Pending", id="edited"),
        pytest.param({"generation": 2, "deletionTimestamp": "2026-01-01T00:00:00Z"}, "Deleting", id="deleted"),
    ],
)
def test_a_status_behind_its_resource(metadata, expected):
    problem = problem_of(parsed("Queue", "q", status=READY, metadata=metadata))
    assert (problem and problem.reason) == expected


def test_each_at_risk_finding_is_a_problem_of_a_queue_that_stays_ready():
    at_risk = {"type": "AtRisk", "status": "True", "message": "DeadLetterCycle: They return.\nQueueExpires: It goes."}
    queue = parsed("Queue", "q", status={**READY, "conditions": [*READY["conditions"], at_risk]})
    view = overview([queue], {}, {}, [])
    assert [(each.reason, each.message) for each in view.problems] == [
        ("DeadLetterCycle", "They return."),
        ("QueueExpires", "It goes."),
    ]
    assert view.queues[0].status == "Ready"


@pytest.mark.parametrize(
    ("follows", "shown"),
    [
        pytest.param({"queueRefs": [{"name": "q"}], "queues": [{"name": "mail.eu"}]}, 1, id="twice"),
        pytest.param({"queues": [{"name": "mail.eu"}]}, 1, id="by name"),
        pytest.param({"queues": [{"pattern": "mail[.].*"}]}, 1, id="by pattern"),
        pytest.param({"queues": [{"pattern": "mail"}]}, 0, id="a pattern must match the whole name"),
        pytest.param({"queues": [{"name": "mail.eu", "vhost": "other"}]}, 0, id="in another vhost"),
    ],
)
def test_a_queue_is_shown_with_the_workers_that_follow_it(follows, shown):
    resources = [parsed("Queue", "q", name="mail.eu"), parsed("Worker", "w", scaleTargetRef={"name": "d"}, **follows)]
    assert len(overview(resources, {}, {}, []).queues[0].workers) == shown
