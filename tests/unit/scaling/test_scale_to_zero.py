import pytest

from tests.support.scaler import observe, queue_id, sample, settle
from warren.scaling.causes import Cause
from warren.scaling.observation import Count, Sample, Settings, Totals
from warren.scaling.step import MarkBusyPods, State, step

UNREACHABLE = object()
ONE_CONSUMER = Count(0, 1)


def run(type, answer, probed=ONE_CONSUMER, totals_age=0):
    """The second at which an empty queue's one replica stops, and the seconds at which the queue was checked."""
    state, checked = State(), []
    for now in range(60):

        def check(queues, now=now):
            checked.append(now)
            return {} if answer(now) is UNREACHABLE else {queue_id(): answer(now)}

        seen = observe(Sample(Totals(0, 0, 0), probed, type, read_at=now - totals_age), current=1)
        state, decision = settle(state, seen, now, check)
        if decision.replicas == 0:
            return now, checked
        assert (decision.replicas, decision.cause) == (1, Cause.DELAY if now < 20 else Cause.IN_USE)
    return None, checked


@pytest.mark.parametrize(
    ("type", "answer", "expected"),
    [
        pytest.param("classic", lambda now: 0, 20, id="an empty classic queue adds no delay"),
        pytest.param("classic", lambda now: int(now < 30), 30, id="a job in a classic queue keeps the replica"),
        pytest.param("quorum", lambda now: 7, 20, id="a log that stands still adds no delay"),
        pytest.param("quorum", lambda now: now, None, id="a growing log keeps the replica"),
        pytest.param("quorum", lambda now: min(now, 15), 26, id="after growth the totals must catch up"),
        pytest.param("classic", lambda now: UNREACHABLE, None, id="no answer is not an empty queue"),
        pytest.param("quorum", lambda now: UNREACHABLE if now < 30 else 7, 36, id="nor a log that stands still"),
        pytest.param("classic", lambda now: None, 20, id="the totals decide if RabbitMQ gives no figure"),
    ],
)
def test_when_the_last_replica_stops(type, answer, expected):
    assert run(type, answer)[0] == expected


@pytest.mark.parametrize(
    ("type", "probed", "expected"),
    [
        pytest.param("quorum", Count(0, 1), [10, 20], id="a log is read ahead of time and at the end"),
        pytest.param("classic", Count(0, 1), [20], id="a classic queue only at the end"),
        pytest.param("quorum", Count(0, 0), [], id="a queue without consumers needs no check"),
        pytest.param("quorum", None, [10, 20], id="without a probe it may have consumers"),
    ],
)
def test_when_a_queue_is_checked(type, probed, expected):
    assert run(type, lambda now: 0, probed) == (20, expected)


def test_totals_from_before_the_first_check_prove_nothing():
    assert run("quorum", lambda now: 7, totals_age=9)[0] == 25


@pytest.mark.parametrize(("paused_at", "marks"), [(0, False), (2, True), (4, False), (6, False)])
def test_busy_pods_are_marked_only_when_some_stop_and_some_stay(paused_at, marks):
    _, action = step(State(), observe(sample(0), settings=Settings(0, 10, 20, paused_at=paused_at), current=4), 0)
    assert isinstance(action, MarkBusyPods) == marks
