"""A queue's recent readings, and what they show: rates, the share that fails, the trend, and since when."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from warren.scaling import rates
from warren.scaling.observation import Counters

RATE_SECONDS = 30
TREND_SECONDS = 2 * RATE_SECONDS
SAMPLE_SECONDS = 5
"""RabbitMQ renews its statistics this often, so readings that are closer together tell nothing new."""
FAILING_SHARE = 0.5
ENOUGH = 10
"""Fewer messages than this say nothing about a share or a trend."""
_LONGEST_GAP = 600


class Sample(NamedTuple):
    at: float
    ready: int
    unacknowledged: int
    counters: Counters | None = None
    """None until the queue's first message, and while statistics are disabled."""
    auto_acknowledged: int = 0
    """The part of `counters.acknowledged` that needed no acknowledgement, and so could not be seen to fail."""

    @property
    def backlog(self) -> int:
        return self.ready + self.unacknowledged


class Trend(StrEnum):
    GROWING = "growing"
    STEADY = "steady"
    DRAINING = "draining"


def _flow(before: Sample, after: Sample, has_consumers: bool) -> rates.Flow | None:
    # Consumers over AMQP 1.0 feed no counter.
    uncounted = has_consumers and not (after.counters and after.counters.delivered)
    first, second = (rates.Reading(s.at, s.counters, s.ready, s.unacknowledged, uncounted) for s in (before, after))
    return rates.between(first, second)


def _last(samples: Sequence[Sample], seconds: float) -> Sequence[Sample]:
    """From the newest sample that is about that old, or else all."""
    horizon = samples[-1].at - seconds + SAMPLE_SECONDS / 2
    return samples[max((index for index, each in enumerate(samples) if each.at <= horizon), default=0) :]


@dataclass(frozen=True, slots=True)
class History:
    """Each time in it is the earliest that the readings show. The truth may go back further."""

    samples: Sequence[Sample] = ()
    flow: rates.Flow | None = None
    """Of the last `RATE_SECONDS`. None if RabbitMQ does not count."""
    failure_ratio: float | None = None
    failing_since: float | None = None
    growing_since: float | None = None
    standing_since: float | None = None
    """When the backlog was last seen to shrink, or to begin."""
    stuck_from: Sample | None = None
    """The sample since which there have been messages, and none has been finished or has failed."""

    def after(self, samples: Iterable[Sample], has_consumers: bool) -> "History":
        history = self
        for sample in samples:
            if not history.samples or sample.at - history.samples[-1].at >= SAMPLE_SECONDS - 0.5:
                history = history._with(sample, has_consumers)
        return history

    def _with(self, new: Sample, has_consumers: bool) -> "History":
        if not self.samples:
            return History((new,), standing_since=new.at, stuck_from=new if new.backlog else None)
        last = self.samples[-1]
        if not new.backlog and new[1:] == last[1:] == self.samples[0][1:] and not self.failure_ratio:
            flow = rates.Flow(RATE_SECONDS) if new.counters else None  # Most queues are idle, and cost only this.
            return History(_last((*self.samples, new), TREND_SECONDS), flow, standing_since=new.at)
        standing_since = self.standing_since if 0 < last.backlog <= new.backlog else new.at
        if new.at - last.at > _LONGEST_GAP or (last.counters and not _flow(last, new, False)):
            return replace(History()._with(new, has_consumers), standing_since=standing_since)  # RabbitMQ restarted.
        samples = _last((*self.samples, new), TREND_SECONDS)
        recent = _last(samples, RATE_SECONDS)
        flow = _flow(recent[0], new, has_consumers)
        failed = _failed(flow, recent)
        ratio = failed / (failed + flow.acknowledged) if flow and failed is not None else None
        is_failing = flow and failed and (ratio or 0) >= FAILING_SHARE and failed + flow.acknowledged >= ENOUGH
        return History(
            samples,
            flow,
            ratio,
            failing_since=(self.failing_since or new.at) if is_failing else None,
            growing_since=self._growing_since(samples),
            standing_since=standing_since,
            stuck_from=self._stuck_from(new, has_consumers),
        )

    def _growing_since(self, samples: Sequence[Sample]) -> float | None:
        """A burst is no trend: the backlog has to grow in both halves of the window, and never be empty."""
        first, middle, last = samples[0], _last(samples, RATE_SECONDS)[0], samples[-1]
        if last.backlog <= first.backlog or not all(each.ready for each in samples):
            return None
        is_long_enough = last.at - first.at >= TREND_SECONDS - SAMPLE_SECONDS
        keeps_growing = first.backlog < middle.backlog < last.backlog >= first.backlog + ENOUGH
        return self.growing_since or (first.at if is_long_enough and keeps_growing else None)

    def _stuck_from(self, new: Sample, has_consumers: bool) -> Sample | None:
        start = self.stuck_from
        if not new.backlog:
            return None
        if start is None or bool(start.unacknowledged) != bool(new.unacknowledged) or new.backlog < start.backlog:
            return new
        flow = _flow(start, new, has_consumers)
        # Depths and counters are not read at one moment, so a consumer that only piles messages up seems to fail some.
        return new if flow and (flow.acknowledged or flow.failed > new.unacknowledged / 2) else start

    def _lasted(self, since: float | None) -> float:
        return 0.0 if since is None else self.samples[-1].at - since

    @property
    def is_failing(self) -> bool:
        """One sample can mislead, since depths and counters are not read at one moment."""
        return self._lasted(self.failing_since) > 0

    @property
    def standing_seconds(self) -> float:
        return self._lasted(self.standing_since)

    @property
    def stuck_seconds(self) -> float:
        return self._lasted(self.stuck_from.at if self.stuck_from else None)

    @property
    def always_waiting(self) -> int:
        """The fewest messages that were ready in the last `TREND_SECONDS`, or 0 if less than that is known."""
        is_long_enough = self.samples and self._lasted(self.samples[0].at) >= TREND_SECONDS - SAMPLE_SECONDS
        return min(each.ready for each in self.samples) if is_long_enough else 0

    @property
    def growth(self) -> float | None:
        """Of the backlog, in messages a second."""
        recent = _last(self.samples, RATE_SECONDS) if len(self.samples) > 1 else None
        return (recent[-1].backlog - recent[0].backlog) / (recent[-1].at - recent[0].at) if recent else None

    @property
    def drain_rate(self) -> float:
        """Messages a second by which the backlog has shrunk since its recent peak."""
        recent = _last(self.samples, RATE_SECONDS) if self.samples else ()
        peak = max(reversed(recent), key=lambda each: each.backlog, default=None)
        shrunk = peak.backlog - recent[-1].backlog if peak else 0
        if not (peak and shrunk) or shrunk < min(ENOUGH, peak.backlog / ENOUGH) or self.growing_since:
            return 0.0
        return shrunk / (recent[-1].at - peak.at)

    @property
    def trend(self) -> Trend | None:
        if (growth := self.growth) is None:
            return None
        if not self.samples[-1].ready:
            return Trend.STEADY
        if self.drain_rate:
            return Trend.DRAINING
        return Trend.GROWING if self.growing_since or growth * RATE_SECONDS >= ENOUGH else Trend.STEADY


def _failed(flow: rates.Flow | None, samples: Sequence[Sample]) -> float | None:
    """How many deliveries failed. None if that is unknown, or none has ended."""
    if flow is None or flow.inferred or samples[-1].auto_acknowledged > samples[0].auto_acknowledged:
        return None
    # In a rollout each consumer returns what it had prefetched, and those messages may be returned once more.
    returned = min(flow.redelivered, 2 * max(each.unacknowledged for each in samples))
    failed = max(0.0, flow.failed - returned)
    return failed if failed or flow.acknowledged else None
