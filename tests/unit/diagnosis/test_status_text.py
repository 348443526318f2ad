"""What somebody on call reads."""

from tests.support.diagnosis import JUST_NOW, NOW, broker, diagnosed, made, queue, text_of_queue, traffic, worker
from warren.api.conditions import timestamp
from warren.cli.commands.status.overview import overview_lines
from warren.topology.kinds.shovel import SHOVELS
from warren.topology.model.objects import Binding, Key

JOBS = made("Queue", "q", status={"deadLetterQueue": "q.dlq"})


def text(found, **options):
    return "\n".join(" ".join(line.split()) for line in overview_lines(found, "ns", **options))


def test_a_healthy_system_is_told_nothing():
    found = diagnosed(JOBS, worker(), queues=[queue(samples=traffic(0, 1, arrive=8, finish=8)), queue("q.dlq")])
    assert text(found).splitlines() == [
        "1 Queue in namespace ns",
        "",
        "QUEUE STATUS READY UNACKED IN/S OUT/S CONSUMERS DEAD WORKERS",
        "q Ready 0 1 8.0 8.0 1 0 w 1/1",
    ]


def test_jobs_that_all_fail_through_their_retries_are_not_called_moving():
    found = diagnosed(JOBS, queues=[queue(samples=traffic(arrive=9, reject=9)), queue("q.dlq", traffic(644))])
    cause = f"MessagesFailing since {timestamp(NOW - 65)}. 100% of the deliveries"
    assert text(found).startswith(
        f"1 Queue in namespace ns, 1 problem, 644 dead letters\n\nProblems:\nQueue q: {cause}"
    )
    assert cause in text_of_queue(found) and "warren dlq summary q -n ns" in text(found)
    assert "moving" not in text_of_queue(found)


def test_two_thirds_that_fail_are_no_loop_and_get_no_advice_on_rejecting():
    (problem,) = diagnosed(JOBS, queues=[queue(samples=traffic(0, 1, arrive=10, finish=10, requeue=20))]).problems
    assert (problem.reason, problem.message[:3]) == ("MessagesFailing", "67%") and "reject" not in problem.message


def test_a_backlog_that_drains_has_a_trend_and_a_time_and_no_cause():
    found = diagnosed(JOBS, worker(4), queues=[queue(samples=traffic(39 * 370, 4, finish=39))])
    assert "The backlog is draining, and will be gone in about 5 min." in text_of_queue(found)
    assert "empty in 5 min" in text(found) and not found.problems and not found.queues[0].causes


def test_a_paused_worker_shows_in_the_table_and_is_no_problem():
    paused = worker(0, annotations={"warren.dev/paused-replicas": "0"})
    found = diagnosed(JOBS, paused, queues=[queue(samples=traffic(50, arrive=5), consumers=0)])
    assert "w 0 (paused)" in text(found) and not found.problems


def test_a_delay_queue_is_not_told_to_get_a_consumer():
    delay = queue(samples=traffic(50), consumers=0, message_ttl=600_000, dead_letter_exchange="work")
    found = diagnosed(made("Queue", "q"), queues=[delay])
    assert "It is a delay queue" in text_of_queue(found) and "Ready (delay)" in text(found)
    assert not found.queues[0].causes


def test_a_queue_for_dead_letters_is_not_told_to_get_a_consumer():
    route = Binding.of("warren.dlx.0", Key("queue", "q"), "", {"x-match": "all-with-x", "x-last-death-queue": "jobs"})
    found = diagnosed(made("Queue", "q"), queues=[queue(samples=traffic(50), consumers=0)], bindings=[route])
    assert "It keeps dead letters" in text_of_queue(found) and not found.problems


def test_a_super_stream_is_listed():
    partitions = [queue(f"events-{n}", type="stream", depth={"ready": None, "stored": 500}) for n in range(3)]
    found = diagnosed(made("SuperStream", "events"), queues=partitions)
    assert text(found).endswith("SUPERSTREAM STATUS PARTITIONS MESSAGES\nevents Ready 3 1,500")


def test_unroutable_messages_are_a_problem_of_their_exchange():
    exchange = made("Exchange", "shop", type="topic", unroutableQueue="lost")
    lines = text(diagnosed(exchange, queues=[queue("lost", traffic(500), consumers=0)])).splitlines()
    assert lines[0].endswith("1 problem, 500 unroutable messages") and "dlq summary exchange/shop" in lines[3]


def test_a_retained_queue_is_a_problem_only_while_it_fills():
    queues = [queue("old", traffic(5, arrive=2), consumers=0), queue("calm", traffic(5), consumers=0)]
    (problem,) = diagnosed(queues=queues, retained=["old", "calm"]).problems
    assert problem.reason == "RetainedQueueFilling" and "'old'" in problem.message


def test_a_stuck_worker_that_follows_by_name_is_a_problem():
    found = diagnosed(worker(queues=[{"name": "legacy"}]), queues=[queue("legacy", traffic(5, 1))])
    assert "Worker w: ConsumerHung since" in text(found) and text(found).endswith("w Ready 1/1 6 legacy")


def test_a_shovel_that_an_alarm_blocks_says_so():
    found = SHOVELS.parse([{"name": "s", "vhost": "/", "value": {}}], [{"name": "s", "state": "blocked"}])
    assert "memory or disk alarm" in found["s"].states[0]


def test_a_thousand_queues_fit_on_a_screen_or_two_and_the_odd_one_shows():
    names = [f"q{n:03}" for n in range(1000)]
    queues = [queue(name, traffic(n + 1), consumers=0) for n, name in enumerate(names[:-1])]
    found = diagnosed(*(made("Queue", name) for name in names), queues=[*queues, queue(names[-1], running=False)])
    assert len(text(found).splitlines()) < 40 and "Queue q999: QueueDown" in text(found)
    assert "and 970 more queues" in text(found) and "\nq000 Ready" in text(found, everything=True)


def test_what_follows_from_a_broker_that_is_down_takes_one_line():
    queues = [made("Queue", f"q{n}", reason="BrokerUnavailable") for n in range(5)]
    assert text(diagnosed(broker(reason="Unreachable"), *queues)).splitlines()[:5] == [
        "5 Queues in namespace ns, 1 problem",
        "",
        "Problems:",
        "Broker default: Unreachable. It is Unreachable.",
        "5 more problems will go with the trouble of Broker ns/default: see --all.",
    ]


def test_a_worker_is_shown_with_the_numbers_behind_its_count():
    follower = worker(3, ready=2, last={"fromReplicas": 1, "reason": "TargetWait", "arrivalRate": 12.5})
    follower.status.update(ratePerReplica=4.0)
    assert text_of_queue(diagnosed(JOBS, follower, queues=[queue()])).splitlines()[-3:] == [
        "Worker w: 2 of 3 pods ready, minimum 0, maximum 4",
        "  One replica handles about 4 messages a second.",
        f"  Last scaled from 1 to 3 replicas at {JUST_NOW}: TargetWait (12.5 arriving a second)",
    ]
