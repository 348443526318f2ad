"""How many messages one replica finishes in a second, at the present count and with the present jobs."""

import math
from dataclasses import dataclass, replace

from warren.scaling.meter import Depth, Period

# The estimate rests on about this many messages, so it follows short jobs within one period.
EVIDENCE = 40.0
# One period alone can slow the estimate by no more than this factor, so a hiccup is not read as endless slowness.
STEEPEST_FALL = 2.5
# RabbitMQ's count of unacknowledged messages is one sample a period. It is worth this many messages a consumer.
SAMPLE_WORTH = 1.0
# Jobs have changed once the latest ones are off by this factor, and by this many standard deviations.
CHANGE = 2.0
CERTAINTY = 3.0
SATURATED = 0.8


def saturation(period: Period, depth: Depth, target_wait: float) -> float:
    """The share of a period in which every consumer had work, from the queue or from its prefetch buffer."""
    prefetched = depth.waiting - depth.ready
    if prefetched and prefetched > period.flow.rate_out * target_wait / 2:
        return 1.0
    return period.saturated / period.seconds


def _is_change(finished: float, expected: float) -> bool:
    fewer, more = sorted((finished, expected))
    # The square root of a count of random events has a standard deviation of a half.
    return more > CHANGE * fewer and 2 * (math.sqrt(more + 1) - math.sqrt(fewer + 1)) > CERTAINTY


@dataclass(frozen=True, slots=True)
class Capacity:
    """Messages finished per second of a replica's busy time, as two sums that forget."""

    finished: float = 0.0
    busy: float = 0.0
    unfinished: float = 0.0
    """Busy time since a message was last finished."""
    in_progress: float = 0.0
    """The replicas that were in the middle of a job when a message was last finished."""
    unusual: tuple[float, float] = (0.0, 0.0)
    """The same two sums, since the last period that agreed with the estimate."""
    slowed: bool = False
    """Whether one period has shown much slower jobs. It may hold some of the earlier ones, so the next is believed."""

    @classmethod
    def remembered(cls, rate: float | None) -> "Capacity":
        """A rate from the Worker's status, which new measurements soon outweigh."""
        return cls(EVIDENCE / 4, EVIDENCE / 4 / rate) if rate and rate > 0 else cls()

    @property
    def rate(self) -> float | None:
        return self.finished / self.busy if self.busy else None

    def after(self, period: Period, depth: Depth, consumers_each: int, saturated: float) -> "Capacity":
        flow, rate = period.flow, self.rate
        if not period.counted:
            return self
        if is_failing(period):  # Time spent on failures says nothing about how long jobs take.
            return replace(self, unfinished=0.0)
        busy = self.unfinished + period.busy / consumers_each
        if not flow.acknowledged:
            if rate and _is_change(0, rate * busy) and saturated >= SATURATED:
                return replace(self, unfinished=busy, unusual=(0.0, 0.0), slowed=True)
            return replace(self, unfinished=busy)
        in_progress = depth.busy / consumers_each
        finished, slowed = flow.acknowledged, self.slowed
        if finished < 2 * depth.consumers:
            # Jobs in progress are half done on average, which matters when they are longer than a period.
            finished = max(finished + (in_progress - self.in_progress) / 2, finished / 2)
        elif self.unfinished:  # Short jobs after a silence: the consumers hung, and have recovered.
            busy, slowed = busy - self.unfinished, False
        settled = replace(self, unfinished=0.0, in_progress=in_progress, slowed=slowed)
        # With a prefetch above 1, a replica that holds a message may have room for more: its rate is a lower bound.
        if rate and saturated < SATURATED and depth.prefetch > 1 and finished < rate * busy:
            return settled
        weight = max(saturated**2, min(1.0, SAMPLE_WORTH * max(depth.consumers, 1) / finished))
        if not rate:
            return replace(settled, finished=finished * weight, busy=busy * weight) if busy else settled
        # Of jobs that are shorter than a period, the samples catch only some.
        caught = max(saturated**2, min(1.0, 1 / (rate * period.seconds)))
        unusual = self.unusual[0] + finished * caught, self.unusual[1] + busy * caught
        if not _is_change(unusual[0], rate * unusual[1]):
            agrees = 1 / math.sqrt(CHANGE) < rate * unusual[1] / unusual[0] < math.sqrt(CHANGE)
            settled = replace(settled, unusual=(0.0, 0.0) if agrees else unusual, slowed=False)
        elif slowed or unusual[0] > rate * unusual[1]:
            evidence = min(unusual[0], EVIDENCE / 4)
            return Capacity(evidence, evidence * max(unusual[1], 0.5 / rate) / unusual[0], in_progress=in_progress)
        else:
            settled = replace(settled, unusual=(0.0, 0.0), slowed=True)
        busy = min(busy, (finished + in_progress) / rate * STEEPEST_FALL)
        keep = min(1.0, EVIDENCE / self.finished) * math.exp(-weight * finished / EVIDENCE)
        finished, busy = self.finished * keep + finished * weight, self.busy * keep + busy * weight
        return replace(settled, finished=finished, busy=max(busy, finished / (rate * STEEPEST_FALL)))


def is_failing(period: Period) -> bool:
    """Whether each consumer has failed a job, and most deliveries failed."""
    flow = period.flow
    return flow.failed >= max(1, period.consumers) and flow.failed > 4 * flow.acknowledged
