"""Runs the signals over a Worker's queues, and combines what they recommend."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warren.scaling.breaker import Breaker
from warren.scaling.capacity import Capacity
from warren.scaling.causes import Cause
from warren.scaling.decision import Choice, Peak, Rates
from warren.scaling.meter import Meter
from warren.scaling.observation import Observation, QueueId
from warren.scaling.signals.backlog import backlog, combined_backlog, delayed, for_backlog, for_federation, for_retries
from warren.scaling.signals.rate import RateState, for_rates
from warren.scaling.throughput import FIRST_STEP, Curve

Group = QueueId | None
"""Queues that are measured together: each on its own with `combine: max`, and otherwise all of them, as None."""


class Recommendation(NamedTuple):
    choice: Choice
    hold: int = 0
    """A count that is needed for a few more seconds."""
    rates: Rates | None = None
    trouble: Cause | None = None
    most: Choice | None = None
    """A count that is better than any higher one, so that scaleDownDelay must not keep those."""
    measuring: bool = False


@dataclass(frozen=True, slots=True)
class Measurements:
    meters: Mapping[Group, Meter] = field(default_factory=dict)
    """One for each group, and one for each queue."""
    rates: Mapping[Group, RateState] = field(default_factory=dict)
    remembered_rate: float | None = None
    """What an earlier run of the operator learned, as is the next."""
    remembered_peak: Peak | None = None
    breaker: Breaker = field(default_factory=Breaker)

    @property
    def learned_rate(self) -> float | None:
        """The slowest, if there are several groups."""
        return min(filter(None, (each.capacity.rate for each in self.rates.values())), default=self.remembered_rate)

    @property
    def peak(self) -> Peak | None:
        """The highest, if there are several groups."""
        if not self.rates:
            return self.remembered_peak
        peaks = [(peak, each.replicas.others) for each in self.rates.values() if (peak := each.curve.peak)]
        return max((Peak(max(1, peak.replicas - others), peak.rate) for peak, others in peaks), default=None)

    def after(self, seen: Observation, now: float) -> "Measurements":
        pause, idle = seen.settings.pause_on_failures, not seen.current and not combined_backlog(seen)
        breaker = self.breaker.under(pause, seen.template)
        if idle and not self.meters:
            return self if breaker is self.breaker else replace(self, breaker=breaker)
        groups = _rate_groups(seen)
        meters, rates = {}, {}
        for key, queues in ({queue: [queue] for queue in seen.samples if not queue.consumer} | groups).items():
            before = self.meters.get(key) or Meter(now)
            meters[key] = before.after({queue: seen.samples[queue] for queue in queues}, seen.current, now)
            if key in groups:
                state = self.rates.get(key) or self._remembered(now)
                rates[key] = state.after(before, meters[key], seen.settings, seen.current)
            if pause and key and (period := meters[key].closed_since(before)):
                messages = sum(backlog(sample) + delayed(sample) for sample in seen.samples.values())
                breaker = breaker.after(period, messages, pause, now)
        return replace(self, meters={} if idle else meters, rates=rates, breaker=breaker)

    def _remembered(self, now: float) -> RateState:
        rate = self.remembered_rate
        return RateState(Capacity.remembered(rate), curve=Curve.remembered(rate, self.remembered_peak, now))


def _rate_groups(seen: Observation) -> dict[Group, list[QueueId]]:
    if not seen.settings.uses_rates:
        return {}
    # Only one replica can work on a stream or a queue with a single active consumer, whatever its rate.
    queues = [queue for queue, sample in seen.samples.items() if not sample.one_at_a_time]
    if seen.settings.combine_max:
        return {queue: [queue] for queue in queues}
    return {None: queues} if queues else {}


def recommend(measured: Measurements, seen: Observation) -> Recommendation:
    threshold = seen.settings.activation_threshold
    if threshold and not seen.current and combined_backlog(seen) <= threshold:
        return Recommendation(max(Choice(0, Cause.INACTIVE), for_federation(seen), key=lambda each: each.replicas))
    groups: dict[Group, list[QueueId]] = {None: list(seen.samples)}
    if seen.settings.combine_max and seen.samples:
        groups = {queue: [queue] for queue in seen.samples}
    found = [_for_group(measured, seen, key, queues) for key, queues in groups.items()]
    highest = max(found, key=lambda each: each.choice.replicas)
    return highest._replace(
        choice=max(highest.choice, for_retries(seen), for_federation(seen), key=lambda choice: choice.replicas),
        hold=max(each.hold for each in found),
        trouble=next((each.trouble for each in found if each.trouble), None),
    )


def _for_group(measured: Measurements, seen: Observation, key: Group, queues: list[QueueId]) -> Recommendation:
    by_backlog, state, meter = for_backlog(seen, queues), measured.rates.get(key), measured.meters.get(key)
    if state is None or meter is None:
        return Recommendation(by_backlog)
    need, stall = for_rates(state, meter, seen.settings), state.stall
    trouble = stall.cause if stall and stall.certain else None
    if need is None:
        if seen.settings.target_wait and seen.current and state.awaits_first_rate(meter.at):
            first = Choice(max(FIRST_STEP, seen.current), Cause.MEASURING)
            by_backlog = min(by_backlog, first, key=lambda choice: choice.replicas)
        return Recommendation(by_backlog, trouble=trouble)
    single = for_backlog(seen, (queue for queue in queues if seen.samples[queue].one_at_a_time)).replicas
    if seen.settings.target_wait is None:
        by_rate = Choice(need.replicas + single, Cause.RATE)
        return Recommendation(max(by_backlog, by_rate, key=lambda choice: choice.replicas), rates=need.rates)
    # The probe reports zero for a queue without a leader, so only the totals can say that no replica is needed.
    choice = Choice(max(need.replicas + single, min(1, by_backlog.replicas)), Cause.TARGET_WAIT)
    most = need.most and Choice(need.most.replicas + single, need.most.cause)
    if most and most.cause is Cause.MEASURING:
        most = Choice(max(most.replicas, seen.current), most.cause)
    if most and most.replicas < choice.replicas and most.replicas <= seen.settings.maximum:
        choice, trouble = most, trouble or (most.cause if most.cause is Cause.LIMITED else None)
    if stall and choice.replicas > seen.current:
        choice = Choice(seen.current, stall.cause)
    lowers = most if most and most.cause is not Cause.MEASURING else None
    return Recommendation(choice, need.hold, need.rates, trouble, lowers, need.measuring)
