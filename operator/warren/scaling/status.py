"""A Worker's status. It leaves out figures that change all the time, since each change would be a write."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from warren.api.base import Json
from warren.api.conditions import Event, Reason, Verdict, timestamp
from warren.api.worker import PAUSED_REPLICAS
from warren.scaling.breaker import Breaker
from warren.scaling.causes import Cause
from warren.scaling.decision import Decision, Peak
from warren.scaling.observation import Observation

REAL_CHANGE = 1.25
# A learned rate replaces the one in the status once it has differed for this long.
LASTING_SECONDS = 20.0


def rounded(figure: float) -> float:
    return float(f"{figure:.3g}")


class ReportedRate(NamedTuple):
    """The learned rate as the status gives it."""

    value: float | None
    differs_since: float = math.inf

    def after(self, learned: float | None, now: float) -> "ReportedRate":
        if not learned or not self.value or now - self.differs_since >= LASTING_SECONDS:
            return ReportedRate(learned and rounded(learned))
        differs = max(learned / self.value, self.value / learned) > REAL_CHANGE
        return ReportedRate(self.value, min(self.differs_since, now) if differs else math.inf)


def recorded_peak(status: Json) -> Peak | None:
    peak = status.get("peakThroughput") or {}
    replicas, rate = peak.get("replicas", 0), peak.get("rate", 0)
    return Peak(replicas, rate) if replicas > 0 and rate > 0 else None


def recorded_pause(status: Json, wall_time: float, now: float) -> Breaker:
    """The pause or the trial that pauseOnFailures was in when the operator stopped. Its wait starts at the shortest."""
    last = status.get("lastScale") or {}
    if last.get("reason") != Cause.FAILING or not (share := last.get("failureRatio")):
        return Breaker()
    age = math.inf if last["toReplicas"] else wall_time - datetime.fromisoformat(last["time"]).timestamp()
    return Breaker(pauses=1, paused_at=now - age, share=share)


def last_scale(before: int, decision: Decision, wall_time: float) -> Json:
    found: Json = {
        "time": timestamp(wall_time),
        "fromReplicas": before,
        "toReplicas": decision.replicas,
        "reason": decision.cause.value,
    }
    if decision.backlog is not None:
        found["backlog"] = decision.backlog
    if decision.failure_share:
        found["failureRatio"] = rounded(decision.failure_share)
    if rates := decision.rates:
        found["arrivalRate"] = rounded(rates.arrivals)
        found["ratePerReplica"] = rounded(rates.per_replica)
        found["estimatedWaitSeconds"] = round(rates.wait, 1)
    return found


def verdict(
    workload: str, seen: Observation, decision: Decision, warnings: Sequence[Event], short_gap: bool
) -> Verdict | None:
    """None while it is too early to tell. `short_gap` says that depth was known until a moment ago."""
    if decision.backlog is None:
        problem = next((sample.problem for sample in seen.samples.values() if sample.problem), None)
        return None if problem and problem.reason is Reason.DEPTH_UNKNOWN and short_gap else problem
    sentences = [f"{workload[0].upper()}{workload[1:]} {_how(seen, decision)}."]
    if not seen.samples:
        sentences.append("No queue matches its patterns at present.")
    if decision.cause is Cause.LONG_JOBS:
        sentences.append("The count is not lowered while its consumers may be in the middle of long jobs.")
    if any(sample.federated for sample in seen.samples.values()):
        sentences.append("One replica stays, since a federated queue pulls messages only while it has a consumer.")
    if any(sample.single_active_consumer for sample in seen.samples.values()):
        rates = ", whatever targetWait or ratePerReplica call for" if seen.settings.uses_rates else ""
        sentences.append(
            f"A queue with a single active consumer gets at most one replica{rates}. "
            "If every replica subscribes to all such queues, one does all their work, and no more are added."
        )
    return Verdict(Reason.READY, " ".join([*sentences, *(warning.message for warning in warnings)]))


def _how(seen: Observation, decision: Decision) -> str:
    settings = seen.settings
    if decision.cause is Cause.PAUSED:
        return f"is held at {settings.paused_at} by the annotation {PAUSED_REPLICAS}"
    if settings.maximum_cause is Cause.SCHEDULE and not settings.maximum:
        return "is held at 0 by a schedule"
    if seen.samples and all(sample.one_at_a_time for sample in seen.samples.values()):
        return "follows the lag" if all(queue.consumer for queue in seen.samples) else "follows the backlog"
    if settings.target_wait and decision.rates:
        return f"is scaled to a wait of at most {settings.target_wait:g} s"
    if settings.target_wait and seen.current:
        return "follows the backlog until RabbitMQ's statistics show its rates"
    if settings.target_wait:
        return f"is scaled to a wait of at most {settings.target_wait:g} s once messages arrive"
    return "follows the arrival rate and the backlog" if settings.rate_per_replica else "follows the backlog"
