from dataclasses import replace

import pytest

from tests.support.scaler import SETTINGS, observe, sample
from warren.api.worker import JobHistory
from warren.scaling.jobs import Job, JobsState, step, to_delete
from warren.scaling.observation import Activity, Count, Counters, Sample, Totals

NOW = 1000


def queue(probed, totals, consumers=0, now=NOW):
    """`probed` is the ready messages now, and `totals` the ready and unacknowledged ones some seconds ago."""
    return Sample(Totals(sum(totals), *totals), None if probed is None else Count(probed, consumers), "quorum", now)


def jobs(active=0, ended_ago=()):
    running = [Job(f"a{n}", NOW - 5) for n in range(active)]
    return running + [Job(f"e{n}", NOW - 100, ended_at=NOW - ago) for n, ago in enumerate(ended_ago)]


@pytest.mark.parametrize(
    ("seen", "existing", "settings", "new"),
    [
        pytest.param(queue(3, (0, 0)), [], {}, 3, id="a Job for each message"),
        pytest.param(queue(30, (0, 0)), jobs(4), {}, 6, id="up to maxReplicas at once"),
        pytest.param(queue(3, (3, 0)), jobs(3), {}, 0, id="none while their pods are pending"),
        pytest.param(queue(5, (3, 0)), jobs(3), {}, 2, id="but one for each further message"),
        pytest.param(queue(1, (0, 2), consumers=2), jobs(2), {}, 1, id="a Job that is busy takes no other"),
        pytest.param(queue(1, (1, 2)), jobs(2), {}, 1, id="which for basic.get the totals show"),
        pytest.param(queue(1, (0, 1)), jobs(1), {}, 0, id="a message that came back waits for its Job's next pod"),
        pytest.param(queue(1, (1, 1)), jobs(1, [2]), {}, 0, id="the totals may count what has just ended"),
        pytest.param(queue(0, (3, 0)), jobs(0, [20]), {}, 0, id="the probe says that they are gone"),
        pytest.param(queue(None, (2, 0)), jobs(0, [1, 2]), {}, 0, id="without a probe the totals must catch up"),
        pytest.param(queue(None, (2, 0)), jobs(0, [20]), {}, 2, id="and then they count"),
        pytest.param(
            queue(2, (0, 0))._replace(probe_age=5), jobs(0, [2, 3]), {}, 0, id="a hung probe predates what has ended"
        ),
        pytest.param(Sample(probed=Count(2, 0), probe_age=15), jobs(0, [10, 12]), {}, 0, id="also with no totals"),
        pytest.param(Sample(probed=Count(2, 0), probe_age=5), jobs(0, [10, 12]), {}, 2, id="but not what ended before"),
        pytest.param(queue(0, (0, 0)), jobs(3), {"maximum": 1}, 0, id="no Job is ever stopped"),
        pytest.param(queue(0, (0, 0)), jobs(1), {"minimum": 2}, 1, id="the minimum keeps Jobs waiting"),
        pytest.param(queue(5, (0, 0)), [], {"paused_at": 0}, 0, id="a pause starts none"),
        pytest.param(queue(5, (0, 0)), [], {"activation_threshold": 5}, 0, id="nor does a backlog at the threshold"),
        pytest.param(queue(9, (0, 0)), jobs(2), {"up_limit": 3}, 1, id="scaleUpLimit counts this minute's Jobs"),
        pytest.param(sample(9)._replace(single_active_consumer=True), [], {}, 1, id="a single active consumer"),
    ],
)
def test_how_many_jobs_start(seen, existing, settings, new):
    _, decision = step(JobsState(), observe(seen, settings=replace(SETTINGS, **settings)), existing, NOW)
    assert decision.replicas - sum(job.ended_at is None for job in existing) == new


def test_messages_that_other_consumers_hold_cause_no_second_start():
    seen = observe(queue(1, (1, 3), consumers=3))
    state, first = step(JobsState(), seen, [], NOW)
    assert (first.replicas, step(state, seen, jobs(1), NOW + 1)[1].replicas) == (1, 1)


@pytest.mark.parametrize("during_the_gap", [0, 1], ids=["a Job starts after it", "a Job is pending during it"])
def test_a_gap_in_the_totals_does_not_forget_what_other_consumers_hold(during_the_gap):
    seen = observe(queue(1, (1, 3), consumers=3))
    state, _ = step(JobsState(), seen, [], NOW)
    state, _ = step(state, observe(Sample(probed=Count(1, 3))), jobs(during_the_gap), NOW + 1)
    assert step(state, seen, jobs(1), NOW + 2)[1].replicas == 1


def test_a_job_that_acknowledged_early_does_not_block_the_next_message_for_good():
    state, wanted = JobsState(), []
    for now in (0, 59, 60):
        state, decision = step(state, observe(queue(1, (1, 0), now=now)), [Job("a", 0, ready=True)], now)
        wanted.append(decision.replicas)
    assert wanted == [1, 1, 2]


@pytest.mark.parametrize(
    ("succeeds", "expected"),
    [
        pytest.param(None, [0, 1, 12, 33, 74], id="the delay doubles"),
        pytest.param(2, [0, 1, 12, 13, 14, 25, 46, 87], id="a success resets it"),
    ],
)
def test_jobs_that_keep_failing_are_started_with_backoff(succeeds, expected):
    state, existing, started = JobsState(), [], []
    for now in range(100):
        # Each Job ends within a second, and the history keeps only that one.
        ended = [job._replace(ended_at=now - 0.9, failed=len(started) - 1 != succeeds) for job in existing]
        state, decision = step(state, observe(queue(1, (1, 0), now=now + 9)), ended, now)
        existing = [Job(f"job-{now}", now)] * decision.replicas
        started += [now] * decision.replicas
    assert started == pytest.approx(expected, abs=4)


@pytest.mark.parametrize(
    ("acknowledges", "expected"),
    [
        pytest.param(False, range(5, 20), id="back off if the message stays"),
        pytest.param(True, range(100, 151), id="go on while messages are finished"),
    ],
)
def test_jobs_that_vanish_as_they_end(acknowledges, expected):
    state, started = JobsState(), 0
    for now in range(150):
        counters = Counters(0, now // 5, now // 5 * acknowledges)
        seen = observe(queue(3, (3, 0), now=now + 9)._replace(activity=Activity(now, counters)))
        state, decision = step(state, replace(seen, settings=replace(SETTINGS, maximum=1)), [], now)
        if decision.replicas:
            state, _ = step(state, seen, [Job(f"job-{now}", now)], now)
            started += 1
    assert started in expected


def test_the_oldest_finished_jobs_are_deleted():
    finished = [Job(f"{kind}{n}", 0, ended_at=n, failed=kind == "f") for kind in "sf" for n in range(3)]
    assert to_delete(finished + jobs(2), JobHistory(succeeded=1, failed=2)) == ["s1", "s0", "f0"]
