"""Load shapes, and how a run under one is scored. The simulation and the benchmark share them."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

SECONDS = 300
WARM_UP = 60
POD_START = 4
SCALE_DOWN_DELAY = 15
MAX_REPLICAS = 40


@dataclass(frozen=True)
class Shape:
    arrivals: Callable[[float], float]
    """At each second, the replicas that the arrivals would keep busy if jobs took their usual time."""
    slowness: Callable[[float], float] = lambda second: 1


SHAPES = {
    "steady": Shape(lambda t: 5.5),
    "step": Shape(lambda t: 9.5 if 110 <= t < 220 else 2.5),
    "burst": Shape(lambda t: 14.5 if 140 <= t < 160 else 3.5),
    "wave": Shape(lambda t: 6 - 3.5 * math.cos(2 * math.pi * t / 150)),
    "slower": Shape(lambda t: 3.7, lambda t: 2 if t >= 150 else 1),
}


@dataclass(frozen=True)
class Load:
    shape: Shape
    job: float
    """A job's usual seconds."""
    target_wait: float
    seed: int = 1
    random_arrivals: bool = True
    job_spread: float = 0.2
    seconds: int = SECONDS
    max_replicas: int = MAX_REPLICAS
    throughput: Callable[[int, float], float] = lambda busy, second: busy
    """What so many busy replicas finish at that second, in units of one replica alone."""
    paused: range = range(0)
    """The seconds in which the Worker is held at zero."""
    failing: range = range(0)
    """The seconds in which every job fails."""
    backlog: int = 0
    """Messages that wait at the start."""

    def messages(self):
        """Each message's second of arrival, and its job's length relative to the usual one."""
        chance, due, found = random.Random(self.seed), 0.0, [(0.0, 1.0)] * self.backlog
        for tick in range(self.seconds * 100):
            due -= self.shape.arrivals(tick / 100) / self.job / 100
            while due < 0:
                found.append((tick / 100, chance.uniform(1 - self.job_spread, 1 + self.job_spread)))
                due += chance.expovariate(1) if self.random_arrivals else 1
        return found

    def duration(self, size, second, busy=1):
        return self.job * size * self.shape.slowness(second) * busy / self.throughput(busy, second)

    def best_count(self, second):
        return max(range(1, self.max_replicas + 1), key=lambda count: self.throughput(count, second))

    def quickest_drain(self):
        """The seconds that the best fixed count needs for what the pause leaves."""
        end = self.paused.stop
        arrivals = self.shape.arrivals(end)
        return len(self.paused) * arrivals / (self.throughput(self.best_count(end), end) - arrivals)

    def drained_after(self, backlogs):
        """Seconds from the pause's end until 5% of its backlog is left. `backlogs` has that of each second."""
        end = self.paused.stop
        left = max(backlogs[end] / 20, self.best_count(end) + 1)
        return first_second(backlogs, end, lambda backlog: backlog <= left)

    def need(self, second):
        """The fewest whole replicas that keep up."""
        return math.ceil(self.shape.arrivals(second) * self.shape.slowness(second))

    def cost(self, replicas, since=WARM_UP):
        """Replica-seconds as a multiple of the need. `replicas` has the count at each second."""
        return sum(replicas[since : self.seconds]) / sum(map(self.need, range(since, self.seconds)))


def peaked(peak, fall):
    """Replicas do not slow each other up to `peak`. Beyond it, throughput falls as the count to the power `fall`."""
    return lambda busy, second: busy if busy <= peak else peak * (peak / busy) ** fall


def rounded_peak(peak, serial):
    """Gunther's universal scalability law, with its maximum at `peak`."""
    return lambda busy, second: busy / (1 + serial * (busy - 1) + (1 - serial) / peak**2 * busy * (busy - 1))


def moving(before, after, at):
    return lambda busy, second: (before if second < at else after)(busy, second)


def p95_wait(waits):
    """`waits` has each message's second of arrival, and how long it waited."""
    late = sorted(wait for arrived, wait in waits if arrived >= WARM_UP)
    return late[math.ceil(0.95 * len(late)) - 1]


PAUSE, SLOW, PEAK_MOVES = range(60, 105), range(60, 200), 180
BAD_DAYS = {
    "contention": Load(Shape(lambda t: 2.5), 0.1, 30, max_replicas=20, throughput=peaked(4, 0.57), paused=PAUSE),
    "peak-moves": Load(
        Shape(lambda t: 3.8),
        0.2,
        30,
        max_replicas=20,
        throughput=moving(peaked(4, 0.57), peaked(8, 0.57), at=PEAK_MOVES),
        paused=PAUSE,
        seconds=420,
    ),
    "pause": Load(Shape(lambda t: 2.5), 0.1, 30, max_replicas=60, paused=PAUSE, seconds=200),
    "slow-jobs": Load(Shape(lambda t: 0.16, lambda t: 100 if int(t) in SLOW else 1), 0.2, 30, max_replicas=20),
    "outage": Load(Shape(lambda t: 0), 0.5, 30, max_replicas=10, backlog=10_000, failing=range(300), seconds=510),
}


def first_second(values, since, holds):
    """How many seconds after `since` a value first satisfies `holds`."""
    return next((second for second, value in enumerate(values[since:]) if holds(value)), math.inf)
