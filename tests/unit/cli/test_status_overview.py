import pytest

from tests.support.topology import parsed
from warren.cli.commands.status.overview import overview, pattern_hint, problem_of
from warren.topology.model.objects import Entity, Key, Snapshot
from warren.topology.policies.shared import prefix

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


@pytest.mark.parametrize(
    ("queues", "owner", "spec", "hinted"),
    [
        pytest.param(500, "us", {}, True, id="a large vhost"),
        pytest.param(499, "us", {}, False, id="a smaller one"),
        pytest.param(500, "them", {}, False, id="another Broker's policies"),
        pytest.param(500, "us", {"compactPatterns": True}, False, id="it is on"),
        pytest.param(500, "us", {"compactPatterns": False}, False, id="it was declined"),
    ],
)
def test_compact_patterns_are_suggested_for_a_large_vhost(queues, owner, spec, hinted):
    broker = parsed("Broker", "b", managementUrl="http://mq", credentialsSecretRef={"name": "s"}, id="us", **spec)
    entities = [Entity(Key("queue", str(n)), "quorum", policy=f"{prefix(owner)}a") for n in range(queues)]
    hint = pattern_hint(broker.ref, broker.spec, "/", Snapshot({each.key: each for each in entities}))
    assert ("compactPatterns: true" in (hint or "")) is hinted
