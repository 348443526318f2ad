"""What happened to some queues over the last minutes, in periods of about 5 s.

RabbitMQ renews its counters every 5 s, while depth and consumers are probed four times a second. A meter adds up
the probes until the counters move, and then closes a period, so that both describe the same stretch of time.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warren.scaling.observation import Counters, QueueId, Sample
from warren.scaling.rates import Flow, Reading, between, total

COUNTER_INTERVAL = 5.0
# The counters are read about once a second, so a renewal is seen up to this much early or late.
JITTER = 1.4
LONGEST_PERIOD = 60.0
MEMORY = 180.0
# A number of consumers that moves by no more than this share is steady.
STEADY = 0.08


class Depth(NamedTuple):
    """The queues at one moment."""

    ready: int = 0
    held: int = 0
    """Unacknowledged messages."""
    consumers: int = 0
    """Of the queue that has most. Each replica is taken to consume all of its Worker's queues."""
    prefetch: float = math.inf

    @property
    def busy(self) -> int:
        """The consumers that are working on a message."""
        return self.consumers if self.ready else min(self.held, self.consumers)

    @property
    def waiting(self) -> int:
        """Ready messages, and those that wait in a consumer's prefetch buffer."""
        return self.ready + (max(0, self.held - self.consumers) if self.prefetch > 1 else 0)


class Period(NamedTuple):
    seconds: float = 0.0
    busy: float = 0.0
    """Consumer-seconds spent on messages."""
    saturated: float = 0.0
    """Seconds in which messages were ready although there were consumers."""
    growth: int = 0
    """The change of the backlog."""
    drained: int = 0
    """The sum of the backlog's falls: messages that certainly left, whatever the counters say."""
    consumers: int = 0
    """The most that there were."""
    steady_before: float = 0.0
    """For how long before it began the number of consumers was as it is at its end. Negative if it changed since."""
    flow: Flow = Flow()
    counted: bool = False
    """False if the counters were missing or were reset, so that `flow` is empty."""
    paused: bool = False
    """Whether the Worker was at zero."""


@dataclass(frozen=True, slots=True)
class Meter:
    at: float
    depth: Depth = field(default_factory=Depth)
    periods: tuple[Period, ...] = ()
    """The latest first."""
    open: Period = field(default_factory=Period)
    readings: Mapping[QueueId, Reading] | None = None
    """As they stood when the open period began."""
    polled: bool = False
    """Whether messages are taken with basic.get, so that replicas have to stand in for consumers."""
    steady: tuple[int, float] = (0, -math.inf)
    """A number of consumers, and since when there have been about so many."""
    aligned: bool = False
    """Whether the open period began when the counters were renewed."""
    overcounted: float = 0.0
    """Messages that were taken for finished because the totals were late to show them as held."""

    def recent(self, seconds: float) -> tuple[Period, ...]:
        """The latest periods, as many as it takes to cover `seconds`."""
        return _covering(self.periods, seconds)

    def closed_since(self, before: "Meter") -> Period | None:
        return self.periods[0] if self.periods and self.periods is not before.periods else None

    def after(self, samples: Mapping[QueueId, Sample], replicas: int, now: float) -> "Meter":
        depths = {queue: _depth(sample) for queue, sample in samples.items()}
        depth, before, elapsed = _combined(list(depths.values())), self.depth, now - self.at
        polled = self.polled and not depth.consumers
        if polled:
            depth = depth._replace(consumers=replicas)
        growth = depth.ready + depth.held - before.ready - before.held if self.open.seconds or self.periods else 0
        period = Period(
            self.open.seconds + elapsed,
            self.open.busy + before.busy * elapsed,
            self.open.saturated + (elapsed if before.ready and before.consumers else 0.0),
            self.open.growth + growth,
            self.open.drained + max(0, -growth),
            max(self.open.consumers, depth.consumers),
        )
        steady = (
            self.steady if abs(depth.consumers - self.steady[0]) <= depth.consumers * STEADY else (depth.consumers, now)
        )
        meter = replace(self, at=now, depth=depth, open=period, polled=polled, steady=steady)
        if period.seconds > LONGEST_PERIOD:
            return Meter(now, depth)
        readings = _readings(samples, depths, now)
        read_at = min((each.activity.read_at for each in samples.values() if each.activity), default=now)
        if self.readings is None and readings is not None:
            # Counters that were read long ago, while the Worker was idle, would put all since then into one period.
            fresh = now - max((each.activity.read_at for each in samples.values() if each.activity), default=now)
            return replace(meter, open=Period(), readings=readings if fresh <= JITTER else None, aligned=False)
        too_early = period.seconds < COUNTER_INTERVAL - JITTER
        if not self.aligned and too_early and readings and _counters(readings) != _counters(self.readings):
            return replace(meter, open=Period(), readings=readings, aligned=True)
        if not self._is_over(period, readings, now - read_at):
            return meter
        flow = _flow(period, self.readings, readings)
        if readings is None and not replicas:
            # The statistics of a Worker at zero are not read. With no consumer, the backlog shows what arrives.
            flow = Flow(period.seconds, growth=period.growth)
        overcounted = 0.0
        if flow and flow.inferred:
            left = flow.published - flow.growth - self.overcounted
            flow, overcounted = flow._replace(acknowledged=max(0.0, left)), min(max(0.0, -left), depth.held)
        period = period._replace(
            flow=flow or Flow(),
            counted=flow is not None,
            paused=not replicas,
            steady_before=now - period.seconds - steady[1],
        )
        polled = polled or (period.flow.delivered > 0 and not period.busy and not depth.consumers and depth.ready > 0)
        periods = _covering((period, *self.periods), MEMORY)
        return Meter(now, depth, periods, Period(), readings, polled, steady, True, overcounted)

    def _is_over(self, period: Period, readings: Mapping[QueueId, Reading] | None, age: float) -> bool:
        if _counters(readings) != _counters(self.readings):
            return period.seconds >= COUNTER_INTERVAL - JITTER
        # Counters that stand still count only once they have been read again after their renewal was due.
        return period.seconds - age > COUNTER_INTERVAL + JITTER


def _covering(periods: tuple[Period, ...], seconds: float) -> tuple[Period, ...]:
    for count, period in enumerate(periods, 1):
        seconds -= period.seconds
        if seconds <= JITTER:
            return periods[:count]
    return periods


def _depth(sample: Sample) -> Depth:
    totals, probed, activity = sample.totals, sample.probed, sample.activity
    ready = probed.ready if probed else totals.ready if totals else 0
    held = totals.unacknowledged if totals else 0
    consumers, prefetch = sample.consumers, activity.prefetch if activity else math.inf
    if probed and consumers and prefetch < math.inf:
        # The totals are seconds old. While messages are ready, every consumer holds all that it may.
        most = int((1 if sample.single_active_consumer else consumers) * prefetch)
        held = most if ready else min(held, most)
    elif probed and ready and not sample.single_active_consumer:
        held = max(held, consumers)
    return Depth(ready, held, consumers, prefetch if held and consumers else 1)


def _combined(depths: list[Depth]) -> Depth:
    if len(depths) == 1:
        return depths[0]
    ready, held, consumers, prefetch = zip(Depth(prefetch=1), *depths, strict=True)
    return Depth(sum(ready), sum(held), max(consumers), max(prefetch))


def _readings(
    samples: Mapping[QueueId, Sample], depths: Mapping[QueueId, Depth], now: float
) -> dict[QueueId, Reading] | None:
    """None unless every queue's statistics have been read."""
    found = {
        queue: Reading(now, activity.counters, depths[queue].ready, depths[queue].held, activity.uncounted_consumers)
        for queue, sample in samples.items()
        if (activity := sample.activity)
    }
    return found if len(found) == len(samples) else None


def _counters(readings: Mapping[QueueId, Reading] | None) -> dict[QueueId, Counters | None] | None:
    return None if readings is None else {queue: each.counters for queue, each in readings.items()}


def _flow(
    period: Period, before: Mapping[QueueId, Reading] | None, after: Mapping[QueueId, Reading] | None
) -> Flow | None:
    if before is None or after is None:
        return None
    # The counts are those of a whole number of RabbitMQ's intervals, however late they were read.
    exact = COUNTER_INTERVAL * round(period.seconds / COUNTER_INTERVAL)
    scale = period.seconds / exact if abs(period.seconds - exact) <= JITTER else 1.0
    used = [q for q in before.keys() & after.keys() if before[q].counters or after[q].counters or after[q].ready]
    flows = [between(before[queue], after[queue], scale) for queue in used]
    if not flows or None in flows:
        return None
    return total(filter(None, flows))._replace(seconds=period.seconds)
