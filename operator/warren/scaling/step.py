"""One step of the scaler: from its state and an observation to the next state and an action.

Two actions are requests for more information. The caller performs them and repeats the step with a new observation
that includes the result, so the final decision also sees messages that arrived meanwhile.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warren.scaling.breaker import Breaker
from warren.scaling.causes import Cause
from warren.scaling.decision import Choice, Decision, History, Peak, decide
from warren.scaling.limits import RecentCounts, limit_fall, limit_rise, with_count
from warren.scaling.long_jobs import has_long_jobs
from warren.scaling.observation import Observation, QueueId
from warren.scaling.recommendation import Measurements, recommend
from warren.scaling.scale_to_zero import LEAD, ZeroCheck
from warren.scaling.signals.backlog import backlog

# Any new reading causes a step at once. These intervals are for what only the passing of time changes.
IDLE_SECONDS = 5.0
COUNTDOWN_SECONDS = 1.0
# Most Workers are at zero most of the time, where only a reading can call for a replica.
AT_ZERO_SECONDS = 12.0
# While long jobs hold the count, Warren looks this often for pods that have become idle.
MARK_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class State:
    history: History | None = None
    zero_check: ZeroCheck = field(default_factory=ZeroCheck)
    measured: Measurements = field(default_factory=Measurements)
    counts: RecentCounts = ()
    marked_at: float = -math.inf

    @classmethod
    def starting(cls, rate: float | None, peak: Peak | None = None, breaker: Breaker | None = None) -> "State":
        """With what was learned before."""
        return cls(measured=Measurements(remembered_rate=rate, remembered_peak=peak, breaker=breaker or Breaker()))


class CheckQueues(NamedTuple):
    """Read each quorum queue's log position, and each classic queue's message count."""

    queues: tuple[QueueId, ...]


class MarkBusyPods(NamedTuple):
    """Set the pods' deletion costs, so that Kubernetes stops idle pods first."""


class SetReplicas(NamedTuple):
    """Bring the workload to the decided count, if it is not there yet."""

    decision: Decision
    next_step_in: float


def step(state: State, seen: Observation, now: float) -> tuple[State, CheckQueues | MarkBusyPods | SetReplicas]:
    settings, samples = seen.settings, seen.samples.values()
    known = not seen.unresolved and all(sample.totals for sample in samples)
    measured = state.measured.after(seen, now)
    counts = with_count(state.counts, state.counts[-1].replicas if state.counts else seen.current, now)
    wanted = recommend(measured, seen)
    if wanted.most:
        lowered = limit_fall(wanted.most, counts, settings)
        settings = settings.at_most(lowered.replicas, lowered.cause)
    on_failures = measured.breaker.most(settings.pause_on_failures, now)
    settings = settings.at_most(on_failures, Cause.FAILING)
    seen = seen if settings is seen.settings else replace(seen, settings=settings)
    history = state.history or History.starting(seen.current, now)
    limited = limit_rise(wanted.choice, counts, settings)
    history, choice = decide(history, settings, limited, known=known, current=seen.current, now=now)
    state = replace(state, history=history, measured=measured, counts=counts)

    if settings.paused_at is None:
        choice = limit_fall(_at_least(choice, wanted.hold, Cause.TARGET_WAIT, seen), counts, settings)
        if choice.replicas < min(seen.current, settings.maximum) and _has_long_jobs(measured, seen):
            if not seen.pods_marked and now - state.marked_at >= MARK_SECONDS:
                return state, MarkBusyPods()
            choice = _at_least(
                choice, seen.current if seen.busy_pods is None else seen.busy_pods, Cause.LONG_JOBS, seen
            )

    zero_check = replace(state.zero_check, positions={})
    if (
        seen.current
        and settings.maximum
        and settings.paused_at is None
        and history.zero_in(settings.delay, now) <= LEAD
    ):
        final = choice.replicas == 0
        if seen.checks is None and (due := state.zero_check.due(seen, final, now)):
            return state, CheckQueues(due)
        zero_check, idle = state.zero_check.after(seen, final, now)
        if final and not idle:
            choice = Choice(1, Cause.IN_USE)

    state = replace(state, zero_check=zero_check)
    if 0 < choice.replicas < seen.current and not seen.pods_marked:
        return state, MarkBusyPods()
    marked_at = now if seen.pods_marked else state.marked_at
    state = replace(state, counts=with_count(counts, choice.replicas, now), marked_at=marked_at)
    decision = Decision(
        *choice,
        sum(map(backlog, samples)) if known else None,
        wanted.rates,
        wanted.trouble if on_failures is None else Cause.FAILING,
        measured.peak,
        measured.breaker.share,
        wanted.measuring,
    )
    calm = history.steady_for(settings, now) > LEAD + IDLE_SECONDS and choice.cause is not Cause.IN_USE
    if not calm or on_failures == 0 or (seen.current and (settings.uses_rates or settings.pause_on_failures)):
        return state, SetReplicas(decision, COUNTDOWN_SECONDS)
    return state, SetReplicas(decision, IDLE_SECONDS if seen.current or not known else AT_ZERO_SECONDS)


def _at_least(choice: Choice, replicas: int, cause: Cause, seen: Observation) -> Choice:
    """Keep up to `replicas` of the present replicas. This never adds one."""
    kept = min(replicas, seen.current, seen.settings.maximum)
    return Choice(kept, cause) if kept > choice.replicas else choice


def _has_long_jobs(measured: Measurements, seen: Observation) -> bool:
    held = {queue: sample.totals.unacknowledged for queue, sample in seen.samples.items() if sample.totals}
    return any(has_long_jobs(measured.meters[queue], count) for queue, count in held.items() if count)
