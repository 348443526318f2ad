"""Contention, jobs that change, outages and other kinds of consumers, in a simulated closed loop."""

import random
from dataclasses import replace

import pytest

from tests.support.loads import (
    BAD_DAYS,
    PAUSE,
    PEAK_MOVES,
    SHAPES,
    Load,
    Shape,
    first_second,
    p95_wait,
    peaked,
    rounded_peak,
)
from tests.support.scaler import SETTINGS, observe
from tests.support.simulation import Simulation
from warren.scaling.causes import Cause
from warren.scaling.events import warnings
from warren.scaling.observation import PauseOnFailures

PAUSE_ON_FAILURES = PauseOnFailures(ratio=0.9, retry_after=20)


def contended(seed):
    """A curve, a job's length and a load, all by chance."""
    chance = random.Random(seed)
    peak, job = chance.randint(3, 12), chance.choice([0.1, 0.2, 0.5, 1])
    curve = chance.choice([peaked(peak, chance.uniform(0.3, 0.9)), rounded_peak(peak, chance.uniform(0, 0.05))])
    arrivals = chance.uniform(0.5, 0.65) * curve(peak, 0)
    load = Load(Shape(lambda t: arrivals), job, chance.choice([10, 30]), seed, throughput=curve, paused=PAUSE)
    return replace(load, max_replicas=5 * peak, seconds=PAUSE.stop + round(2 * load.quickest_drain()) + 31)


@pytest.mark.parametrize("seed", range(16))
def test_behind_a_shared_database_the_backlog_of_a_pause_drains(seed):
    load = contended(seed)
    run = Simulation(load, delay=300).run()
    assert load.drained_after(run.backlogs) <= 2 * load.quickest_drain() + 30


def test_the_peak_is_reported_with_its_numbers_and_survives_a_restart():
    class Restarted(Simulation):
        def each_second(self, now):
            if now == 200:
                self.restart_operator(now)

    run = Restarted(replace(BAD_DAYS["contention"], paused=range(60, 150), seconds=250)).run()
    decision = run.decisions[-1]
    assert (decision.peak.replicas, decision.peak.rate) == (4, pytest.approx(40, rel=0.1))
    assert max(run.replicas[200:]) <= 6
    [event] = warnings(observe(settings=replace(SETTINGS, target_wait=30)), decision)
    assert f"best with 4, at {decision.peak.rate:g} messages a second" in event.message


@pytest.mark.parametrize("seed", range(2))
def test_a_database_that_is_slow_for_seconds_at_a_time_does_not_send_the_count_back_up(seed):
    chance = random.Random(seed)
    slowness = [chance.choice([1, 1, 1, 1.2, 2.5]) for _ in range(60)]
    run = Simulation(replace(BAD_DAYS["contention"], shape=Shape(lambda t: 2, lambda t: slowness[int(t) // 6]))).run()
    found_at = first_second(run.decisions, 0, lambda decision: decision.peak and decision.peak.replicas <= 5)
    assert all(decision.peak for decision in run.decisions[found_at:])
    assert max(run.replicas[found_at:]) <= 10


def test_the_slow_jobs_of_a_collapse_do_not_hide_the_peak_below_it():
    run = Simulation(Load(Shape(lambda t: 4), 0.1, 10, 3, throughput=peaked(6, 1.5), seconds=150), delay=300).run()
    assert run.decisions[-1].peak.replicas == 6


def test_a_retry_stays_near_the_peak_when_pods_are_slow_to_start():
    run = Simulation(replace(BAD_DAYS["contention"], paused=range(30, 150), seconds=400), pod_start=20).run()
    found_at = first_second(run.decisions, 0, lambda decision: decision.peak and decision.peak.replicas == 4)
    assert max(run.replicas[found_at:]) <= 7


def test_a_worker_that_starts_at_its_maximum_tries_fewer_and_is_not_told_to_raise_it():
    load = replace(BAD_DAYS["contention"], paused=range(0), backlog=1000, seconds=150)
    run = Simulation(load).run()
    assert (run.replicas[1], run.decisions[-1].peak.replicas) == (20, 4)
    seen = observe(settings=run.settings)
    assert {event.reason for each in run.decisions for event in warnings(seen, each)} == {"ThroughputLimited"}


def test_a_maximum_that_is_too_low_is_reported():
    run = Simulation(Load(Shape(lambda t: 2 if t < 30 else 12), 0.2, 10, max_replicas=8, seconds=120)).run()
    assert set(run.replicas[60:]) == {8}
    assert [event.reason for event in warnings(observe(settings=run.settings), run.decisions[-1])] == [
        "TargetWaitMissed"
    ]


def test_a_peak_that_moves_up_is_found():
    run = Simulation(replace(BAD_DAYS["peak-moves"], seconds=330)).run()
    assert run.decisions[PEAK_MOVES].peak.replicas in (4, 5)
    assert first_second(run.replicas, PEAK_MOVES, lambda count: count >= 7) <= 130
    assert run.backlogs[-1] < 100


@pytest.mark.parametrize(("target", "most"), [(10, 30), (30, 10)])
def test_without_contention_the_learned_rate_drains_the_backlog_of_a_pause(target, most):
    load = replace(BAD_DAYS["pause"], target_wait=target, seconds=170)
    run = Simulation(load).run()
    assert max(run.replicas) <= most
    assert max(at + wait for at, wait in run.waits if at < PAUSE.stop) - PAUSE.stop <= target + 10
    assert not any(decision.trouble for decision in run.decisions)


@pytest.mark.parametrize(("job", "slower"), [(0.05, 100), (0.1, 400), (0.2, 100), (0.4, 100), (0.3, 10)])
def test_the_count_follows_jobs_that_become_slower_and_then_quick_again(job, slower):
    shape = Shape(lambda t: 15.5 / slower, lambda t: slower if 60 <= t < 200 else 1)
    run = Simulation(Load(shape, job, 30, max_replicas=20, seconds=320)).run()
    assert first_second(run.replicas, 60, lambda count: count >= 13) <= max(3 * job * slower, 10) + 4
    assert first_second(run.replicas, 200, lambda count: count <= 3) <= job * slower + 50
    assert not any(decision.trouble for decision in run.decisions)


@pytest.mark.parametrize("prefetch", [1, 20])
@pytest.mark.parametrize("shape", ["steady", "step"])
def test_consumers_that_feed_no_counter_are_scaled_like_others(shape, prefetch):
    run = Simulation(Load(SHAPES[shape], 0.5, 10), amqp_1_0=True, prefetch=prefetch).run()
    assert p95_wait(run.waits) <= 10
    assert run.load.cost(run.replicas) <= 1.5


@pytest.mark.parametrize("seed", range(3))
def test_rates_are_right_on_waking_beside_a_consumer_that_is_not_the_workers(seed):
    load = Load(Shape(lambda t: 4.5 if t >= 40 else 0.3), 0.1, 10, seed, seconds=90)
    run = Simulation(load, others=1, activation_threshold=20, rate_per_replica=10, target_wait=None).run()
    assert not any(run.replicas[:40])
    assert max(each.rates.arrivals for each in run.decisions if each.rates) == pytest.approx(45, rel=0.2)


def test_a_consumer_that_is_not_the_workers_does_not_pass_for_a_second_one_in_each_replica():
    run = Simulation(Load(SHAPES["step"], 0.5, 10, seconds=200), others=1, minimum=1).run()
    assert run.state.measured.learned_rate == pytest.approx(2, rel=0.25)
    assert p95_wait(run.waits) <= 10


OUTAGE = replace(BAD_DAYS["outage"], failing=range(20, 120), seconds=220)


@pytest.mark.parametrize("prefetch", [1, 250])
@pytest.mark.parametrize("on_failure", ["reject", "requeue", "crash"])
def test_an_outage_pauses_the_worker_until_a_trial_succeeds(on_failure, prefetch):
    run = Simulation(OUTAGE, prefetch=prefetch, on_failure=on_failure, pause_on_failures=PAUSE_ON_FAILURES).run()
    paused_at = 20 + first_second(run.replicas, 20, lambda count: not count)
    assert max(run.replicas[paused_at:120]) == 1
    assert run.decisions[paused_at].cause is Cause.FAILING
    assert run.failures <= 450
    assert (run.replicas[-1], run.decisions[-1].trouble) == (10, None)


def test_a_long_outage_costs_a_tenth_of_the_dead_letters_and_the_wait_doubles_up_to_sixteen_times():
    load = replace(BAD_DAYS["outage"], seconds=300)
    run = Simulation(load, minimum=2, pause_on_failures=PauseOnFailures(0.9, 3)).run()
    pauses = [len(each) for each in "".join("x" if count else "0" for count in run.replicas).split("x") if each]
    assert pauses[:6] == pytest.approx([3, 6, 12, 24, 48, 48], abs=1)
    assert run.failures <= 600


def test_a_new_template_ends_a_pause_at_once():
    class Edited(Simulation):
        def each_second(self, now):
            self.template = "first" if now < 50 else "second"

    run = Edited(replace(OUTAGE, seconds=53), pause_on_failures=PauseOnFailures(0.9, 600)).run()
    assert (run.replicas[49], run.replicas[52]) == (0, 10)


class Poisoned(Simulation):
    def fails(self, message, now):
        return message.arrived == 0


@pytest.mark.parametrize(
    ("simulation", "load", "options"),
    [
        pytest.param(
            Poisoned, Load(Shape(lambda t: 0.002), 0.01, 10), {"on_failure": "requeue"}, id="one poison message"
        ),
        pytest.param(Simulation, OUTAGE, {"amqp_1_0": True}, id="a share that is unknown"),
        pytest.param(Simulation, Load(Shape(lambda t: 200 * (t < 20)), 40, 30), {"prefetch": 250}, id="prefetching"),
    ],
)
def test_what_does_not_pause_a_worker(simulation, load, options):
    run = simulation(replace(load, seconds=100), minimum=2, pause_on_failures=PAUSE_ON_FAILURES, **options).run()
    assert min(run.replicas) >= 2


def test_without_pause_on_failures_an_outage_adds_no_replicas_and_is_not_called_a_stall():
    run = Simulation(Load(SHAPES["steady"], 0.5, 10, failing=range(60, 200), seconds=150), on_failure="requeue").run()
    assert {decision.trouble for decision in run.decisions[80:]} == {Cause.FAILING}
    assert len(set(run.replicas[80:])) == 1
