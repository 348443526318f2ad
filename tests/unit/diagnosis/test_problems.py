import pytest

from tests.support.diagnosis import BROKER, broker, diagnosed, made, queue, traffic, worker
from tests.support.topology import parsed
from warren.diagnosis.facts import Pod
from warren.diagnosis.problems import problem_of

READY = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
UNCONSUMED = queue(samples=traffic(5), consumers=0)


def at_risk(message):
    return [{"type": "AtRisk", "status": "True", "message": message}]


def shovel(**fields):
    return made("Shovel", "s", source={"queue": "a"}, destination={"queue": "b"}, **fields)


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
    found = diagnosed(made("Queue", "q", conditions=at_risk("DeadLetterCycle: They return.\nQueueExpires: It goes.")))
    assert [(each.reason, each.message) for each in found.problems] == [
        ("DeadLetterCycle", "They return."),
        ("QueueExpires", "It goes."),
    ]
    assert found.queues[0].status == "Ready"


@pytest.mark.parametrize(
    ("follows", "shown"),
    [
        pytest.param({"queueRefs": [{"name": "q"}], "queues": [{"name": "mail.eu"}]}, 1, id="twice"),
        pytest.param({"queues": [{"name": "mail.eu"}]}, 1, id="by name"),
        pytest.param({"queues": [{"pattern": "mail[.].*"}]}, 1, id="by pattern"),
        pytest.param({"queues": [{"pattern": "mail"}]}, 0, id="a pattern must match the whole name"),
        pytest.param({"queues": [{"name": "mail.eu", "vhost": "other"}]}, 0, id="in another vhost"),
        pytest.param({"queues": [{"name": "mail.eu"}], "reason": "NotAllowed"}, 0, id="where it is not allowed"),
    ],
)
def test_a_queue_is_shown_with_the_workers_that_follow_it(follows, shown):
    found = diagnosed(made("Queue", "q", name="mail.eu"), worker(**follows), queues=[queue("mail.eu")])
    assert len(found.queues[0].workers) == shown


@pytest.mark.parametrize(
    ("resources", "facts", "expected", "consequences"),
    [
        pytest.param(
            [
                broker(reason="Unreachable"),
                made("Queue", "q", reason="BrokerUnavailable"),
                worker(reason="DepthUnknown"),
            ],
            {},
            ("Broker", "Unreachable"),
            2,
            id="a broker that is down",
        ),
        pytest.param(
            [made("Queue", "q", reason="BrokerUnavailable", brokerRef={"name": "misspelt"}), worker(reason="Waiting")],
            {},
            ("Queue", "BrokerUnavailable"),
            1,
            id="a Broker that does not exist",
        ),
        pytest.param(
            [made("Queue", "q"), shovel(reason="LinkDown")],
            {"queues": [queue(samples=traffic(5, 1))], "alarms": {BROKER: ["disk on mq"]}},
            ("Broker", "BrokerAlarm"),
            2,
            id="an alarm that stops a link and a consumer",
        ),
        pytest.param(
            [made("Queue", "q"), made("Queue", "r"), worker(queueRefs=[{"name": "q"}, {"name": "r"}])],
            {"queues": [UNCONSUMED, queue("r")], "pods": {worker().ref: [Pod("a", (), False, "is OOMKilled")]}},
            ("Worker", "PodsNotStarting"),
            0,
            id="the pods of a Worker with two queues",
        ),
        pytest.param(
            [made("Queue", "q"), worker(reason="Conflict")],
            {"queues": [UNCONSUMED]},
            ("Worker", "Conflict"),
            1,
            id="a Worker that cannot scale",
        ),
        pytest.param(
            [worker(conditions=[{"type": "Stalled", "status": "True", "reason": "RolloutFailed", "message": "Late."}])],
            {"pods": {worker().ref: [Pod("a", (), False, "is ImagePullBackOff")]}},
            ("Worker", "PodsNotStarting"),
            1,
            id="a rollout whose pods do not start",
        ),
        pytest.param(
            [made("Queue", "q", conditions=at_risk("EndlessRedelivery: They loop."))],
            {"queues": [queue(samples=traffic(5, 1, requeue=20))]},
            ("Queue", "RedeliveryLoop"),
            1,
            id="a loop that is a risk too",
        ),
        pytest.param(
            [made("Queue", "q", conditions=at_risk("OverLengthLimit: It holds more."))],
            {"queues": [queue(samples=traffic(9, 1, arrive=2, finish=2), type="classic", max_length=5)]},
            ("Queue", "QueueFull"),
            1,
            id="a classic queue over its limit",
        ),
        pytest.param(
            [made("Queue", "q", reason="Waiting"), worker(reason="DepthUnknown")],
            {"queues": [queue(running=False)]},
            ("Queue", "QueueDown"),
            2,
            id="a queue without a leader",
        ),
    ],
)
def test_one_fault_is_one_problem_and_the_others_follow_from_it(resources, facts, expected, consequences):
    first, *others = diagnosed(*resources, **facts).problems
    assert (first.kind, first.reason, first.follows_from) == (*expected, None)
    assert [each.follows_from for each in others] == [str(first.ref)] * consequences
