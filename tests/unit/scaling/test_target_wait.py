"""targetWait and ratePerReplica, in a simulated closed loop."""

import pytest

from tests.support.loads import MAX_REPLICAS, SHAPES, Load, Shape, p95_wait
from tests.support.simulation import Simulation
from warren.scaling.causes import Cause
from warren.scaling.events import scaled
from warren.scaling.observation import Counters
from warren.scaling.status import ReportedRate
from warren.scaling.step import State

STEADY = Load(SHAPES["steady"], job=0.2, target_wait=10)
STEP = Load(SHAPES["step"], job=0.2, target_wait=10)


def assert_on_target(run):
    assert p95_wait(run.waits) <= run.load.target_wait
    assert run.load.cost(run.replicas) <= 1.35


@pytest.mark.parametrize(("job", "target"), [(0.05, 10), (1, 10), (5, 15), (20, 30)])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_wait_is_within_the_target_at_a_modest_cost(shape, job, target):
    run = Simulation(Load(SHAPES[shape], job, target)).run()
    assert_on_target(run)
    assert not any(decision.trouble for decision in run.decisions)


@pytest.mark.parametrize(
    ("load", "options"),
    [
        pytest.param(STEP, {"prefetch": 20}, id="prefetched messages wait too"),
        pytest.param(Load(SHAPES["slower"], 0.2, 10), {"prefetch": 200}, id="even if none is ever ready"),
        pytest.param(Load(SHAPES["step"], 0.2, 60), {"pod_start": 25}, id="pods that start slowly"),
        pytest.param(Load(SHAPES["step"], 1, 10, job_spread=0.95), {}, id="jobs of any length"),
        pytest.param(Load(Shape(lambda t: 8, lambda t: 0.4 if t > 100 else 1), 0.2, 10), {}, id="jobs become quicker"),
        pytest.param(STEP, {"rate_per_replica": 5}, id="a rate that the user gives"),
    ],
)
def test_other_consumers(load, options):
    assert_on_target(Simulation(load, **options).run())


def test_a_replica_with_four_consumers_counts_once():
    run = Simulation(Load(Shape(lambda t: 30 if t > 120 else 10), 0.5, 15), consumers_per_pod=4).run()
    assert p95_wait(run.waits) <= 15
    assert max(run.replicas[60:]) <= 12
    assert run.state.measured.learned_rate == pytest.approx(8, rel=0.2)


class UncountedRetries(Simulation):
    def counters(self, now):
        return Counters(0, self.delivered, self.acknowledged)


class ResetCounters(Simulation):
    base = Counters()

    def counters(self, now):
        total = super().counters(now) or Counters()
        if int(now) // 5 in (20, 23, 40):
            self.base = total
        return Counters(*(each - base for each, base in zip(total, self.base, strict=True)))


class Restarted(Simulation):
    def each_second(self, now):
        if now in (100, 115, 200):
            self.restart_operator(now)


@pytest.mark.parametrize("simulation", [UncountedRetries, ResetCounters, Restarted])
def test_the_target_is_met_despite(simulation):
    assert_on_target(simulation(STEP).run())


def test_without_counters_the_backlog_formula_applies_even_if_a_rate_was_learned():
    class LosesStatistics(Simulation):
        def counters(self, now):
            return super().counters(now) if now < 100 else None

    run = LosesStatistics(STEADY).run()
    assert run.decisions[90].rates and not any(decision.rates for decision in run.decisions[125:])
    assert Cause.BACKLOG in {decision.cause for decision in run.decisions[125:]}


def test_consumers_that_hang_are_reported_and_the_count_stops_rising():
    class Hangs(Simulation):
        def duration(self, size, now):
            return 1000 if now >= 100 else super().duration(size, now)

    run = Hangs(STEADY).run()
    assert {decision.trouble for decision in run.decisions[175:]} == {Cause.STALLED}
    assert max(run.replicas[60:]) < MAX_REPLICAS
    assert run.decisions[-1].rates.per_replica > 1
    assert run.decisions[-1].rates.wait > 150


def test_consumers_that_crash_are_reported_and_the_count_stops_rising():
    class Crashes(Simulation):
        def each_second(self, now):
            if now == 100:
                self.pod_start, self.consumers = 1000, []

    run = Crashes(STEADY).run()
    assert {decision.trouble for decision in run.decisions[125:]} == {Cause.STALLED}
    assert max(run.replicas[60:]) < MAX_REPLICAS


def test_a_first_pod_that_takes_long_to_start_is_not_taken_for_a_stalled_one():
    run = Simulation(Load(SHAPES["steady"], 1, 120), pod_start=50)
    run.state = State.starting(1.0)
    assert not any(decision.trouble for decision in run.run().decisions)
    assert p95_wait(run.waits) <= 120


def test_a_slow_database_is_reported_before_the_maximum_is_reached():
    class SlowDatabase(Simulation):
        def duration(self, size, now):
            working = sum(bool(each.held) for each in self.consumers)
            return super().duration(size, now) * (max(1, working / 4) if 100 <= now < 200 else 1)

    run = SlowDatabase(STEADY).run()
    assert {decision.trouble for decision in run.decisions[150:200]} == {Cause.LIMITED}
    assert max(run.replicas[60:200]) < MAX_REPLICAS
    assert (run.decisions[-1].trouble, run.replicas[-1] <= 7) == (None, True)


def test_a_large_batch_is_spread_over_a_long_target_and_the_count_then_reaches_zero():
    load = Load(Shape(lambda t: 600 if 70 <= t < 71 else 2 * (t < 30)), job=1, target_wait=120, random_arrivals=False)
    run = Simulation(load).run()
    assert max(wait for _, wait in run.waits) <= 120
    assert max(run.replicas[60:]) <= 10
    assert run.replicas[-1] == 0


def test_rate_per_replica_alone_follows_the_arrival_rate():
    load = Load(SHAPES["step"], 0.1, target_wait=None, random_arrivals=False, job_spread=0)
    run = Simulation(load, rate_per_replica=5).run()
    assert [run.replicas[second] for second in (100, 210, 290)] == [5, 19, 5]
    assert run.decisions[210].cause is Cause.RATE


def test_an_event_gives_the_rates():
    load = Load(SHAPES["steady"], 0.5, 10, random_arrivals=False)
    message = scaled("Deployment a", 2, Simulation(load, rate_per_replica=2).run().decisions[-1]).message
    assert "11 messages arrive a second, one replica handles 2, and the estimated wait is 0." in message


@pytest.mark.parametrize(
    ("learned", "expected"),
    [
        pytest.param([9, 11.5] * 30, 10, id="noise is not written"),
        pytest.param([5] * 15 + [10] * 30, 10, id="nor a passing dip"),
        pytest.param([5.12345] * 30, 5.12, id="a lasting change is"),
    ],
)
def test_the_rate_in_the_status(learned, expected):
    reported = ReportedRate(10)
    for now, rate in enumerate(learned):
        reported = reported.after(rate, now)
    assert reported.value == expected
