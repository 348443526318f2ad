import pytest

from tests.support.diagnosis import JUST_NOW, LONG_AGO, NOW, diagnosed, made, queue, traffic, worker
from warren.api.conditions import timestamp
from warren.diagnosis.facts import FirstSeen, Pod
from warren.diagnosis.history import History, Sample
from warren.operations.diagnose.pods import pod_of
from warren.scaling.observation import Counters

READY, STARTING, CRASHING = Pod("a", (), True, None), Pod("a", (), False, None), Pod("a", (), False, "is OOMKilled")
STUCK = traffic(5, 1)
UNCONSUMED = queue(samples=traffic(5), consumers=0)
STEADY = traffic(5, 1, arrive=10, finish=10)
GROWING = traffic(50, 1, arrive=10, finish=4)
PAUSED = {"warren.dev/paused": "true"}


def each_5_s(*rows):
    """Rows of ready, unacknowledged and the four counters."""
    return [Sample(NOW - 5 * (len(rows) - n - 1), *row[:2], Counters(*row[2:])) for n, row in enumerate(rows)]


def uncounted(samples):
    return [each._replace(counters=None) for each in samples]


def case(name, on_broker, expected, worker=None, pods=None):
    return pytest.param(on_broker, worker, pods, expected, id=name)


ROLLOUT = each_5_s(*((900 - n, 250, 1150, 250 + n + 250 * (n > 5), n, 250 * (n > 5)) for n in range(9)))
LATE_DEPTH = each_5_s(*[(500, 0, 500, 0, 0, 0)] * 6, (500, 0, 500, 250, 0, 0))
BURST = each_5_s(*((0 if n < 8 else 900 * (n - 7), 1, 900 * max(0, n - 7) + n + 1, n + 1, n, 0) for n in range(14)))
PILING_UP = each_5_s(*((0, 10 + 10 * n, 10 + 10 * n, 10 + 10 * n + 5 * (n % 2), 0, 0) for n in range(12)))
OVER_AMQP_1 = each_5_s(*((5, 1, 100 * n + 6, 0, 0, 0) for n in range(14)))
NIGHT = [{"start": "0 22 * * *", "end": "0 6 * * *", "maxReplicas": 0}]


# A cause in brackets explains a wait, and needs nobody.
@pytest.mark.parametrize(
    ("on_broker", "follower", "pods", "expected"),
    [
        case("what is unknown is no cause", queue(depth={"ready": None, "consumers": None}), {}),
        case("an empty queue needs no consumer", queue(consumers=0), {}),
        case("no leader", queue(running=False), {"QueueDown": "no leader"}),
        case("full", queue(samples=STEADY, max_length=5), {"QueueFull": "pushes out"}),
        case("room for one", queue(samples=STEADY, max_length=6), {}),
        case(
            "no room for one more of the usual size",
            queue(samples=STEADY, depth={"ready_bytes": 100}, max_length_bytes=110, overflow="reject-publish"),
            {"QueueFull": "maxBytes of 110, so it refuses"},
        ),
        case("a loop", queue(samples=traffic(5, 1, requeue=20)), {"RedeliveryLoop": "20 times a second"}),
        case("half fail", queue(samples=traffic(0, 1, arrive=10, finish=5, reject=5)), {"MessagesFailing": "50%"}),
        case("retries among finished work", queue(samples=traffic(0, 1, arrive=20, finish=20, requeue=10)), {}),
        case("too few to tell", queue(samples=traffic(0, 0, arrive=0.2, reject=0.2)), {}),
        case("a rollout returns what was prefetched", queue(samples=ROLLOUT), {}),
        case("a depth that is older than its counters", queue(samples=LATE_DEPTH), {}),
        case("hung", queue(samples=STUCK), {"ConsumerHung": "hold 1 message"}),
        case("hung with no limit on its prefetch", queue(samples=PILING_UP), {"ConsumerHung": "hold 120 messages"}),
        case("a long job with nothing behind it", queue(samples=traffic(0, 1)), {"(ConsumerHung)": "that long"}),
        case("a job that has only begun", queue(samples=traffic(5, 1, seconds=30)), {}),
        case("consumers that feed no counter", queue(samples=OVER_AMQP_1), {}),
        case("without counters a minute proves nothing", queue(samples=uncounted(STUCK)), {}),
        case("but 15 minutes do", queue(samples=uncounted(traffic(5, 1, seconds=900))), {"ConsumerHung": ""}),
        case("a backlog grows", queue(samples=GROWING), {"FallingBehind": "10.0 messages arrive a second, and 4.0"}),
        case("it grows at the maximum", queue(samples=GROWING), {"FallingBehind": "maxReplicas of 4"}, worker(4)),
        case("a burst is no trend", queue(samples=BURST), {}),
        case("a failing pod", UNCONSUMED, {"PodsNotStarting": "a is OOMKilled"}, worker(), [CRASHING]),
        case("no pod is made", UNCONSUMED, {"PodsNotStarting": "quota"}, worker(scaled=LONG_AGO), []),
        case("a pod is starting", UNCONSUMED, {"NoConsumer": "not ready yet"}, worker(), [STARTING]),
        case("the wrong queue", UNCONSUMED, {"NoConsumer": "none subscribes"}, worker(), [READY]),
        case("not woken", UNCONSUMED, {"NoConsumer": "zero replicas"}, worker(0)),
        case("too few to wake for", UNCONSUMED, {"(NoConsumer)": "Threshold of 5"}, worker(0, activationThreshold=5)),
        case("closed at night", UNCONSUMED, {"(NoConsumer)": "schedule"}, worker(0, schedules=NIGHT)),
        case("a Worker not Ready", UNCONSUMED, {"NoConsumer": "It is Conflict"}, worker(reason="Conflict")),
        case("a client that polls", queue(samples=STEADY, consumers=0), {}),
        case("no Worker", UNCONSUMED, {"NoConsumer": "add a Worker"}),
        case("no consumer yet", queue(samples=traffic(5, seconds=20), consumers=0), {"(NoConsumer)": "add a Worker"}),
        case("paused", UNCONSUMED, {"(WorkerPaused)": "paused-"}, worker(0, annotations=PAUSED, reason="Paused")),
        case(
            "paused for its failures",
            UNCONSUMED,
            {"MessagesFailing": "95% of deliveries failed, so pauseOnFailures"},
            worker(0, last={"reason": "MessagesFailing", "failureRatio": 0.95}),
        ),
        case("at its maximum", queue(samples=STEADY), {"(WorkerAtMaximum)": "of 4"}, worker(4)),
        case(
            "at its maximum with a backlog that stays",
            queue(samples=traffic(500, 4, arrive=10, finish=10)),
            {"WorkerAtMaximum": "500 messages waiting"},
            worker(4),
        ),
        case(
            "without statistics a queue that nobody takes from shows after 15 minutes",
            queue(samples=uncounted(traffic(5, seconds=900)), depth={"consumers": None}),
            {"NoConsumer": ""},
        ),
        case("more hung replicas are no cure", queue(samples=STUCK), {"ConsumerHung": ""}, worker(4)),
    ],
)
def test_why_messages_fail_or_wait(on_broker, follower, pods, expected):
    followers, pods = [follower] if follower else [], {} if pods is None else {follower.ref: pods}
    (row,) = diagnosed(made("Queue", "q"), *followers, queues=[on_broker], pods=pods).queues
    found = {each.reason if each.needs_somebody else f"({each.reason})": each.message for each in row.causes}
    assert list(found) == list(expected)
    assert all(saying in found[reason] for reason, saying in expected.items())


def test_with_automatic_acknowledgements_the_share_that_fails_is_unknown():
    samples = [each._replace(auto_acknowledged=each.counters.acknowledged) for each in traffic(arrive=9, finish=9)]
    (row,) = diagnosed(made("Queue", "q"), queues=[queue(samples=samples)]).queues
    assert (row.rate_out, row.failure_ratio) == (9, None)


def test_counters_that_a_restart_erased_give_no_rates():
    history = History().after([*traffic(5, 1, finish=9, arrive=9), Sample(NOW + 5, 6, 0, Counters(1))], True)
    assert (history.flow, history.trend, history.standing_seconds) == (None, None, 75)


def test_readings_that_are_far_apart_show_a_failure_too():
    history = History().after(traffic(arrive=9, reject=9, seconds=60)[::6], True)
    assert history.is_failing and history.failing_since == NOW - 30


def test_without_its_pods_a_worker_is_given_a_minute_to_become_ready():
    resources, first_seen = (made("Queue", "q"), worker(2, ready=0)), FirstSeen()
    idle = [queue(consumers=0)]
    assert not diagnosed(*resources, queues=idle, first_seen=first_seen).problems
    (problem,) = diagnosed(*resources, queues=idle, first_seen=first_seen, now=NOW + 61).problems
    assert (problem.kind, problem.reason, problem.since) == ("Worker", "PodsNotStarting", timestamp(NOW))


def waits(reason):
    return [{"state": {"waiting": {"reason": reason}}}]


UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu."}


@pytest.mark.parametrize(
    ("created", "status", "problem"),
    [
        (JUST_NOW, {"containerStatuses": waits("ContainerCreating")}, None),
        (LONG_AGO, {"containerStatuses": waits("ContainerCreating")}, "is still Pending after more than 60 s"),
        (JUST_NOW, {"initContainerStatuses": waits("CrashLoopBackOff")}, "is CrashLoopBackOff"),
        (JUST_NOW, {"conditions": [UNSCHEDULABLE]}, "is Unschedulable (Insufficient cpu)"),
        (LONG_AGO, {"phase": "Running"}, "is running but not ready after more than 60 s"),
        (LONG_AGO, {"conditions": [{"type": "Ready", "status": "True"}]}, None),
    ],
)
def test_why_a_pod_does_not_start(created, status, problem):
    assert pod_of({"metadata": {"name": "a", "creationTimestamp": created}, "status": status}, NOW).problem == problem


def test_what_no_reading_dates_is_dated_only_once_it_has_been_seen_before():
    first_seen, down = FirstSeen(), [queue(running=False)]
    rounds = (diagnosed(made("Queue", "q"), queues=down, first_seen=first_seen, now=NOW + n) for n in range(3))
    assert [found.problems[0].since for found in rounds] == [None, timestamp(NOW), timestamp(NOW)]
