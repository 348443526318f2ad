"""The signals that use rates: `targetWait`, and `ratePerReplica` on its own.

For `targetWait` the count is the larger of two needs. Keeping up takes the arrival rate divided by a replica's
rate. Catching up takes enough replicas that every waiting message is delivered before its time is over, counting
those that are still starting. RabbitMQ does not tell how old messages are, so their ages are worked out from how
the backlog grew.
"""

import math
from dataclasses import dataclass, field

from warren.scaling.capacity import SATURATED, Capacity, saturation
from warren.scaling.decision import Choice, Rates
from warren.scaling.meter import COUNTER_INTERVAL, Meter, Period
from warren.scaling.observation import Settings
from warren.scaling.rates import total
from warren.scaling.replicas import Batch, Replicas, take_first, take_last
from warren.scaling.stalls import Stall, stall
from warren.scaling.throughput import CLOSE, LONGEST_JOB, Curve

# The share of targetWait to plan for. The rest is for what the estimates miss.
PLANNED_SHARE = 0.7
# While messages wait less than this share of targetWait, the present replicas evidently keep up.
NOTICEABLE_SHARE = 0.15
# Messages must have piled up for this long before their rate says anything.
FRESH_SECONDS = 1.5
# Beyond meeting deadlines, a standing backlog is worked off over this many times targetWait.
DRAIN_TARGETS = 4.0
# An arrival rate is measured over enough time for this many messages, within the limit below.
ARRIVALS_EVIDENCE = 30.0
ARRIVALS_SECONDS = 20.0
# A need this little above a whole number of replicas is taken for noise.
TOLERANCE = 0.05
# Rates count as unknown when the counters have been missing for this long.
UNCOUNTED_SECONDS = 12.0
# The last seconds of catching up only hold the count. Otherwise scaleDownDelay would begin when the work is done.
FINISHING_SECONDS = 15.0
# Replicas keep up while messages wait less than this share of targetWait, and than these seconds.
CALM_SHARE, CALM_SECONDS = 0.35, 10.0
# Arrivals that have risen by this factor explain a backlog.
SURGE = 2.0
# A new Worker waits this long for its first rate, before it follows a growing backlog.
FIRST_RATE_SECONDS = 15.0


@dataclass(frozen=True, slots=True)
class RateState:
    capacity: Capacity = field(default_factory=Capacity)
    replicas: Replicas = field(default_factory=Replicas)
    waiting: tuple[Batch, ...] = ()
    """The waiting messages by their estimated time of arrival, oldest first."""
    curve: Curve = field(default_factory=Curve)
    stall: Stall | None = None
    woken_at: float = -math.inf

    def awaits_first_rate(self, now: float) -> bool:
        """Short jobs pile up while the first pod starts, and following that backlog could swamp what they share."""
        return self.capacity.rate is None and now - self.woken_at < FIRST_RATE_SECONDS

    def after(self, before: Meter, meter: Meter, settings: Settings, count: int) -> "RateState":
        replicas, capacity, curve = (
            self.replicas.after(count, meter.depth.consumers, meter.at),
            self.capacity,
            self.curve,
        )
        target, each = settings.target_wait or math.inf, replicas.consumers.each
        if (period := meter.closed_since(before)) and period.counted and period.consumers and count:
            capacity = capacity.after(period, meter.depth, each, saturation(period, meter.depth, target))
            if capacity.rate and settings.target_wait:
                curve = self._curve(meter, each, capacity.rate, target)
        elif not count:
            curve = curve.paused()
        rate = settings.rate_per_replica or capacity.rate
        stalled = stall(meter, rate, replicas) if settings.target_wait else None
        served = 0.0 if stalled else (rate or 0.0) * (self.replicas.working + replicas.others) * (meter.at - before.at)
        woken_at = self.woken_at if count else meter.at
        # What piled up at zero, as during a pause, has the whole of targetWait from when the Worker may run again.
        waiting = self._waiting(meter, served, target) if count else (Batch(meter.at, meter.depth.waiting),)
        return RateState(capacity, replicas, tuple(each for each in waiting if each.size), curve, stalled, woken_at)

    def _curve(self, meter: Meter, consumers_each: int, rate: float, target: float) -> Curve:
        period, depth = meter.periods[0], meter.depth
        if depth.waiting <= period.flow.rate_out * min(CALM_SHARE * target, CALM_SECONDS):
            return self.curve.with_estimate(period.flow.rate_out / rate, rate)
        arrivals = max(each.flow.rate_in for each in meter.periods[:2])
        curve = self.curve.behind(self.replicas.count, surge=arrivals > SURGE * _arrival_rate(meter.periods[2:8]))
        # Some consumers may be idle while others hold the whole backlog, but not while it grows.
        is_full = saturation(period, depth, target) >= SATURATED and period.growth > 0
        if period.saturated < SATURATED * period.seconds and not is_full:
            return curve.interrupted() if depth.ready else curve.with_estimate(period.flow.rate_out / rate, rate)
        too_few = period.growth > 0 or _catch_up(self, rate, target, meter.at) > self.replicas.count
        # After a step down, the slow jobs of the higher count are still running when the rate begins to recover.
        job = 1 / min(rate, self.capacity.rate or rate)
        return curve.with_period(period, consumers_each, job, too_few=too_few, now=meter.at)

    def _waiting(self, meter: Meter, served: float, target: float) -> tuple[Batch, ...]:
        now, waiting = meter.at, take_first(self.waiting, served)
        arrived = meter.depth.waiting - sum(batch.size for batch in waiting)
        if arrived <= 0:
            # Uneven progress looks like arrivals and departures in turn, which must cancel out.
            return take_last(waiting, -arrived)
        if waiting and now - waiting[-1].at < max(min(target, 600) / 20, (now - waiting[0].at) / 20):
            return (*waiting[:-1], Batch(waiting[-1].at, waiting[-1].size + arrived))
        return (*waiting, Batch(now, arrived))


@dataclass(frozen=True, slots=True)
class Need:
    replicas: int
    hold: int
    """The count is not lowered below this, but it does not count as wanted for scaleDownDelay."""
    rates: Rates
    most: Choice | None = None
    """What the measured throughput allows."""
    measuring: bool = False


def for_rates(state: RateState, meter: Meter, settings: Settings) -> Need | None:
    """None until a replica's rate is known, and while RabbitMQ gives no counters."""
    rate, recent = settings.rate_per_replica or state.capacity.rate, meter.recent(UNCOUNTED_SECONDS)
    uncounted = sum(period.seconds for period in recent if not period.counted)
    if rate is None or (uncounted >= UNCOUNTED_SECONDS and not recent[0].counted):
        return None
    now, depth, count, target = meter.at, meter.depth, state.replicas.count, settings.target_wait
    oldest = now - state.waiting[0].at if state.waiting else 0.0
    wait = max(oldest, depth.waiting / (rate * max(count, 1)))
    if target is None:
        arrivals = _arrival_rate(meter.recent(3 * COUNTER_INTERVAL))
        return Need(_whole(arrivals / rate), 0, Rates(arrivals, rate, wait))

    arrivals = _lasting_arrival_rate(meter.periods)
    keep_up = _whole((arrivals + depth.ready / (DRAIN_TARGETS * target)) / rate)
    keep_up = max(keep_up, 1 if depth.ready or depth.held else 0)
    if count and wait < NOTICEABLE_SHARE * target:
        keep_up = min(keep_up, count)
    catch_up = _catch_up(state, rate, target, now)
    if catch_up > count:
        # The counters will take seconds to show a rise that the backlog shows already.
        catch_up = max(catch_up, _whole(_fresh_arrival_rate(state.waiting, now) / rate))
    finishing = catch_up <= count and depth.waiting <= rate * count * FINISHING_SECONDS
    replicas = keep_up if finishing else max(keep_up, catch_up)
    # The curve's counts include the consumers that are not the Worker's.
    curve, others, job = state.curve, state.replicas.others, 1 / (state.capacity.rate or rate)
    lowest, highest = max(settings.minimum, settings.scheduled_minimum, 1) + others, settings.maximum + others
    most = curve.most(
        max(arrivals, _arrival_rate(meter.periods[:1])), job, count + others, lowest, highest, late=wait > target
    )
    most = most and Choice(max(most.replicas, lowest) - others, most.cause)
    measuring = job <= LONGEST_JOB and curve.proven * CLOSE < highest and len(curve.points) < 3
    return Need(replicas, min(count, catch_up), Rates(arrivals, rate, wait), most, measuring)


def _whole(replicas: float) -> int:
    return max(1, math.ceil(replicas - TOLERANCE)) if replicas > 0 else 0


def _arrival_rate(periods: tuple[Period, ...]) -> float:
    return total(period.flow for period in periods).rate_in


def _lasting_arrival_rate(periods: tuple[Period, ...]) -> float:
    """The lower rate of the last two stretches of time, so that a single burst does not pass for a rate.

    A falling rate is taken to fall on, because the count will follow it only after scaleDownDelay.
    """
    rates = []
    for _ in range(2):
        size, messages, seconds = 0, 0.0, 0.0
        while size < len(periods) and messages < ARRIVALS_EVIDENCE and seconds < ARRIVALS_SECONDS:
            messages += max(periods[size].flow.published, periods[size].flow.acknowledged)
            seconds += periods[size].seconds
            size += 1
        rates.append(_arrival_rate(periods[:size]))
        periods = periods[size:]
    latest, earlier = rates
    return min(earlier, max(latest / 2, 2 * latest - earlier))


def _fresh_arrival_rate(waiting: tuple[Batch, ...], now: float) -> float:
    """How fast the waiting messages arrived: the lower rate of their older and their younger half."""
    half = (now - waiting[0].at) / 2
    older = sum(batch.size for batch in waiting if batch.at < now - half)
    fewer = min(older, sum(batch.size for batch in waiting) - older)
    return max(0.0, fewer - math.sqrt(fewer)) / half if 2 * half >= FRESH_SECONDS else 0.0


def _catch_up(state: RateState, rate: float, target: float, now: float) -> int:
    """The fewest replicas that deliver each batch of waiting messages in time."""
    replicas, planned = state.replicas, PLANNED_SHARE * target
    start = replicas.start_seconds
    # New replicas cannot save messages whose time is nearly over. Those get this long, or the need has no bound.
    shortest = start + max(2.0, start / 2, (planned - start) / 4)
    needed, ahead = 0.0, 0.0
    for batch in state.waiting:
        ahead += batch.size
        left = max(shortest, batch.at + planned - now)
        # A replica takes its first message as soon as it has started, without finishing one.
        starting = sum(
            each.size * (rate * (left - max(0.0, each.at + start - now)) + 0.5) for each in replicas.starting
        )
        delivered = (replicas.working + replicas.others) * rate * left + starting
        if ahead > delivered:
            needed = max(needed, replicas.count + (ahead - delivered) / (rate * (left - start) + 0.5))
        else:
            needed = max(needed, replicas.count * ahead / delivered)
    return _whole(needed)
