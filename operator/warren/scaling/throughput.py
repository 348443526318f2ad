"""Throughput by count, and the most replicas that it justifies.

Behind something shared, such as a database, throughput rises with the count, peaks and falls. So it is measured at each
count at which the consumers had no idle time, and the count may rise only a step beyond what was measured. Once a
higher count has not helped, the gaps on both sides of the best one are halved until none is left. From time to time
the higher counts are forgotten, and so tried again.

Jobs that have become slower also look like a higher count that did not help. So what was known before a backlog is
used only if a pause or more arrivals explain that backlog. Beyond that, the next count that is tried tells them apart:
what it contradicts is dropped.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from warren.scaling.causes import Cause
from warren.scaling.decision import Choice, Peak
from warren.scaling.meter import JITTER, Period

# How far the count may rise at once: while throughput follows it, the same if jobs take long enough to make an
# overshoot slow to notice, and while it is in doubt.
STEP, SLOW_STEP, CAREFUL_STEP = 3.0, 2.0, 1.5
SLOW_JOB = 1.5
FIRST_STEP = 4
# Throughput follows the count if it grows at least as the count to this power.
FOLLOWS = 0.6
# More replicas are worth having if throughput grows at least as the count to this power.
WORTHWHILE = 0.1
# Counts that are within the first factor are taken as one, and those within the second are too close to compare.
SAME, CLOSE = 1.08, 1.3
# A measurement takes at least this many messages, and two for each replica. A count remembers the second number.
FEWEST_MESSAGES, MOST_MESSAGES = 12, 400
# What the rate of replicas that had idle time is worth, in messages.
ESTIMATE_WORTH = 16
# With longer jobs a measurement takes too long to wait for, unless a peak was seen.
LONGEST_JOB = 10.0
FIRST_RETRY, LONGEST_RETRY = 60.0, 240.0
REAL_CHANGE = 1.25


class Point(NamedTuple):
    replicas: int
    finished: float
    seconds: float
    kept_up: bool = False
    """Whether this count had idle time, so that fewer replicas are tried last."""

    @property
    def rate(self) -> float:
        return self.finished / self.seconds

    @property
    def job(self) -> float:
        """A job's seconds."""
        return self.replicas / self.rate

    @property
    def worth(self) -> float:
        return float(self.rate / self.replicas**WORTHWHILE)

    def is_at(self, replicas: int) -> bool:
        return replicas / SAME <= self.replicas <= replicas * SAME

    def plus(self, later: "Point") -> "Point":
        keep = min(1.0, max(0.0, MOST_MESSAGES - later.finished) / max(self.finished, 1))
        finished, seconds = self.finished * keep + later.finished, self.seconds * keep + later.seconds
        return Point(later.replicas, finished, seconds, self.kept_up)


def _noise(*messages: float) -> float:
    """The factor by which chance alone may set two rates apart."""
    return math.exp(2 * math.sqrt(sum(1 / max(each, 1) for each in messages)))


def _follows(lower: Point, higher: Point, allowance: float = 1.0) -> bool:
    return bool(higher.rate * allowance >= lower.rate * (higher.replicas / lower.replicas) ** FOLLOWS)


def _change(point: Point, latest: Point) -> float:
    """By what factor the latest throughput at a count differs from the earlier, beyond what chance explains."""
    fewer, more = sorted((latest.finished, point.rate * latest.seconds))
    return more / (fewer + 1) / _noise(more, point.finished) / SAME**2


def _is_outdated(point: Point, latest: Point, others: list[Point]) -> bool:
    """Whether the latest measurement shows that jobs have become slower since an earlier one."""
    if point.replicas > latest.replicas:  # A replica is no faster among more of them.
        return latest.job > point.job * _noise(point.finished, latest.finished)
    # Throughput that has fallen does not rise again with more replicas.
    higher = (other for other in others if other.replicas >= latest.replicas * CLOSE)
    return point.rate > latest.rate and any(_follows(latest, other) for other in higher)


@dataclass(frozen=True, slots=True)
class Curve:
    points: tuple[Point, ...] = ()
    """By count, the lowest first."""
    measuring: Point | None = None
    calm: bool = False
    """Whether the replicas have kept up until now."""
    proven: int = 0
    """The highest count that throughput was seen to follow."""
    doubted: bool = False
    """Whether the last measurement contradicted its point. One alone may be a hiccup."""
    changed_at: int = 0
    """The count at which all points were last dropped."""
    peak: Peak | None = None
    retry_at: float = math.inf
    retry_after: float = FIRST_RETRY

    @classmethod
    def remembered(cls, rate: float | None, peak: Peak | None, now: float) -> "Curve":
        """From the Worker's status. Its neighbours stand in for the other counts that were tried."""
        if peak is None:
            return cls().with_estimate(1, rate).paused()
        best, above = (Point(n, ESTIMATE_WORTH, ESTIMATE_WORTH / peak.rate) for n in (peak.replicas, _above(peak)))
        below = Point(peak.replicas - 1, best.finished, best.seconds * peak.replicas / max(1, peak.replicas - 1))
        return cls((below, best, above)[peak.replicas == 1 :], peak=peak, retry_at=now + FIRST_RETRY)

    @property
    def best(self) -> Point:
        return max(self.points, key=lambda point: point.worth)

    def with_estimate(self, busy: float, rate: float | None) -> "Curve":
        """While the replicas keep up. Unless a peak is known, the next backlog is compared with this alone."""
        if self.peak or not rate:
            return self.interrupted()
        replicas = max(1, round(busy))
        estimate = Point(replicas, ESTIMATE_WORTH, ESTIMATE_WORTH / (rate * replicas), kept_up=True)
        return Curve((estimate,), calm=True, proven=self.proven)

    def interrupted(self) -> "Curve":
        return replace(self, measuring=None)

    def paused(self) -> "Curve":
        """A backlog that builds at zero says nothing about the jobs."""
        return replace(self, calm=False) if self.calm else self

    def behind(self, replicas: int, *, surge: bool) -> "Curve":
        """When messages have begun to wait. If no more of them arrive than before, it is the jobs that have changed."""
        if self.calm and not surge:
            return Curve(changed_at=replicas, proven=self.proven)
        return self.paused()

    def with_period(self, period: Period, consumers_each: int, job: float, *, too_few: bool, now: float) -> "Curve":
        """After a period with no idle time. `too_few` says that the count is too low for targetWait."""
        replicas = max(1, round(period.consumers / consumers_each))
        lower = [point for point in self.points if point.replicas < replicas]
        # New replicas finish nothing during their first job, and the counters are older than the probes.
        if period.steady_before < min([job, *(point.job * CAREFUL_STEP for point in lower)]) + JITTER / 2:
            return self.interrupted()
        measuring, curve = Point(replicas, period.flow.acknowledged, period.seconds), self.interrupted()
        if self.measuring and self.measuring.is_at(replicas):
            measuring = self.measuring.plus(measuring)
        same = next((point for point in self.points if point.is_at(replicas)), None)
        if same and (change := _change(same, measuring)) > 1:
            if not self.doubted:
                return replace(self, measuring=None, doubted=True)
            # A shared database has its good and bad minutes, and they leave the peak near where it was.
            return Curve(changed_at=replicas, peak=self.peak if change < STEP else None)
        # A count that finishes little is not waited for much longer than a lower one would take.
        expected = max((point.rate * measuring.seconds for point in lower), default=0.0)
        is_worse = expected >= FEWEST_MESSAGES and measuring.finished >= replicas / 2
        if measuring.finished < max(FEWEST_MESSAGES, 2 * replicas) and not is_worse:
            return replace(curve, measuring=measuring)
        latest = same.plus(measuring) if same else measuring
        others = [point for point in self.points if point is not same]
        points = [latest, *(point for point in others if not _is_outdated(point, latest, others))]
        return replace(curve, points=tuple(sorted(points)), doubted=False)._concluded(too_few, period.growth > 0, now)

    def _concluded(self, too_few: bool, growing: bool, now: float) -> "Curve":
        best, top = self.best, self.points[-1]
        if best is top:
            if self._top_follows() and not (self.peak and top.replicas < SLOW_STEP * self.peak.replicas):
                return Curve(self.points, proven=max(self.proven, top.replicas))
            return self
        if not self.peak and not (too_few and self._is_contended()):
            return self
        peak = Peak(best.replicas, float(f"{best.rate:.3g}"))
        if self.peak and self.peak.replicas == peak.replicas:
            peak = self.peak if 1 / REAL_CHANGE < peak.rate / self.peak.rate < REAL_CHANGE else peak
        if now < self.retry_at:
            return replace(self, peak=peak, proven=0, retry_at=min(self.retry_at, now + self.retry_after))
        # A lower point that is wrong can hide a better count. So estimates go too, and all while the backlog grows.
        below = () if growing else self.points[: self.points.index(best)]
        lower = (point for point in below if point.finished > ESTIMATE_WORTH)
        points, longer = (*lower, best), min(LONGEST_RETRY, 2 * self.retry_after)
        return replace(self, points=points, peak=peak, retry_at=math.inf, retry_after=longer)

    def _is_contended(self) -> bool:
        return any(
            higher.replicas >= lower.replicas * CLOSE
            and not _follows(lower, higher, _noise(lower.finished, higher.finished))
            for lower in self.points
            for higher in self.points
        )

    def _top_follows(self) -> bool | None:
        """None if there is no lower count to compare the highest with."""
        top = self.points[-1]
        lower = [point for point in self.points if point.replicas * CLOSE <= top.replicas]
        return _follows(lower[-1], top) if lower else None

    def most(self, arrivals: float, job: float, count: int, lowest: int, highest: int, *, late: bool) -> Choice | None:
        """The most replicas for now. `lowest` and `highest` are the bounds, and `late` says that targetWait is missed.

        With the cause `LIMITED` or `TRYING_FEWER` a higher count is lowered at once. With `MEASURING` it stays.
        """
        if self.peak and not self.points:
            return Choice(self.peak.replicas, Cause.LIMITED)
        if min([job, *(point.job for point in self.points)]) > LONGEST_JOB and not self.peak:
            return None
        if not self.points:
            if arrivals * job >= SLOW_STEP * count:
                return _step(self.changed_at, arrivals, job)
            # A count that crept up with every slower job would never stand still to be measured.
            return _step(0 if job < SLOW_JOB else self.changed_at, 0, job)
        top, follows = self.points[-1], self._top_follows()
        careful = math.ceil(top.replicas * CAREFUL_STEP)
        if self.peak:
            return Choice(
                careful if self.best is top and top.replicas < highest else self._search(lowest), Cause.LIMITED
            )
        # At the maximum no higher count can show that there are too many already.
        if late and not follows and top.replicas * SAME >= highest > self.proven * CLOSE:
            fewer = self._search(lowest)
            if fewer < self.best.replicas:
                return Choice(fewer, Cause.TRYING_FEWER)
        if follows is False:
            return Choice(careful, Cause.MEASURING)
        return _step(max(top.replicas, self.proven * CAREFUL_STEP / STEP), arrivals, top.job)

    def _search(self, lowest: int) -> int:
        """The middle of the wider gap beside the best count, or that count if no gap is left."""
        best = self.best
        place = self.points.index(best)
        gaps = [(float(best.replicas), above.replicas) for above in self.points[place + 1 : place + 2]]
        for below, point in itertools.pairwise(self.points[: place + 1]):
            # A replica is no faster among more of them, so the counts just above a point cannot beat the best.
            low = max(below.replicas, best.rate * below.job / math.sqrt(_noise(below.finished)), lowest - 0.5)
            may_be_best = point.worth * _noise(point.finished, best.finished) >= best.worth
            if point is best or (may_be_best and point.replicas >= low * CAREFUL_STEP):
                gaps.append((low, point.replicas))
        under_all = [] if place else [(max(best.replicas / 4, lowest - 0.5), best.replicas)]
        widest_first = sorted(gaps if best.kept_up else gaps + under_all, key=lambda gap: gap[0] / gap[1])
        for low, high in widest_first + under_all:
            middle = min(round(math.sqrt(low * high)), high - 1)
            if high > low * SAME**2 and middle >= lowest and not any(p.is_at(middle) for p in self.points):
                return middle
        return best.replicas


def _step(measured: float, arrivals: float, job: float) -> Choice:
    """What arrives must be met at once. Only working off a backlog can wait for a measurement."""
    step = STEP if job < SLOW_JOB else SLOW_STEP
    return Choice(math.ceil(max(FIRST_STEP, step * measured, CAREFUL_STEP * arrivals * job)), Cause.MEASURING)


def _above(peak: Peak) -> int:
    return max(peak.replicas + 1, math.ceil(peak.replicas * SAME))
