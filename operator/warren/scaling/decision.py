"""From a recommendation to a replica count: apply the bounds, then hold the highest count of scaleDownDelay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from warren.scaling.causes import Cause
from warren.scaling.observation import Settings

FALLBACK_AFTER = 30.0
# A gap in the readings that is shorter than this neither shows in status nor restarts the window.
SHORT_GAP = 5.0
# A new leader or a restarted broker reports zero for up to 5 s, so readings must be unbroken for longer.
TRUSTED_AFTER = 10.0
# Decisions are taken every few seconds. After a longer pause, nobody knows what the queue held meanwhile.
LONGEST_PAUSE = 15.0


class Choice(NamedTuple):
    replicas: int
    cause: Cause


class Wanted(NamedTuple):
    replicas: int
    until: float


@dataclass(frozen=True, slots=True)
class History:
    window: tuple[Wanted, ...]
    """Recent counts, without those that a later and higher one outlasts. The first is the count in force."""
    known: bool
    since: float
    """When depth became known, or unknown."""

    @classmethod
    def starting(cls, replicas: int, now: float) -> Self:
        """After a restart there is no history, so assume that the present count was wanted until now."""
        return cls((Wanted(replicas, now),), known=False, since=now)

    def steady_for(self, settings: Settings, now: float) -> float:
        """Seconds until the count can change without a new reading."""
        if not self.known:
            return 0.0 if now - self.since < FALLBACK_AFTER else math.inf
        return self.window[0].until + settings.delay - now if len(self.window) > 1 else math.inf

    def zero_in(self, delay: float, now: float) -> float:
        """Seconds until scaleDownDelay allows zero replicas, if no message arrives."""
        if not self.known or self.window[-1].replicas:
            return math.inf
        return self.window[-2].until + delay - now if len(self.window) > 1 else 0.0


class Rates(NamedTuple):
    """The figures behind a decision that used rates."""

    arrivals: float
    per_replica: float
    wait: float
    """The estimated seconds that a message waits for a consumer."""


class Peak(NamedTuple):
    """The count at which throughput was best, and its messages a second."""

    replicas: int
    rate: float


@dataclass(frozen=True, slots=True)
class Decision:
    replicas: int
    cause: Cause
    backlog: int | None
    """None if it is unknown."""
    rates: Rates | None = None
    trouble: Cause | None = None
    """Why more replicas would not help, if that is so."""
    peak: Peak | None = None
    failure_share: float | None = None
    """What made pauseOnFailures pause the Worker."""
    measuring: bool = False
    """Whether it has yet to be seen that throughput follows the count this far."""


def limit(choice: Choice, settings: Settings) -> Choice:
    if choice.replicas > settings.maximum:
        return Choice(settings.maximum, settings.maximum_cause)
    if choice.replicas < settings.scheduled_minimum > settings.minimum:
        return Choice(settings.scheduled_minimum, Cause.SCHEDULE)
    if choice.replicas < settings.minimum:
        return Choice(settings.minimum, Cause.MINIMUM)
    return choice


def stabilise(window: Sequence[Wanted], replicas: int, now: float, horizon: float) -> tuple[Wanted, ...]:
    """Add a count to the window, and drop the counts that have not been wanted since `horizon`."""
    # The latest count stood until this one replaced it.
    earlier = (*window[:-1], Wanted(window[-1].replicas, now))
    return (*(each for each in earlier if each.replicas > replicas and each.until > horizon), Wanted(replicas, now))


def decide(
    history: History, settings: Settings, wanted: Choice, *, known: bool, current: int, now: float
) -> tuple[History, Choice]:
    """Unless depth is `known`, `wanted` is only a lower bound."""
    interrupted = known and now - history.window[-1].until > LONGEST_PAUSE
    since = history.since if known == history.known and not interrupted else now
    if settings.paused_at is not None:
        return History((Wanted(settings.paused_at, now),), known, since), Choice(settings.paused_at, Cause.PAUSED)

    choice = limit(wanted, settings)
    if not known and settings.fallback and now - since >= FALLBACK_AFTER and settings.fallback > choice.replicas:
        choice = limit(Choice(settings.fallback, Cause.FALLBACK), settings)

    trusted = known and now - since >= TRUSTED_AFTER
    held = history.window[0].replicas
    recorded = choice.replicas
    if not trusted and (current > held or (not known and now - since >= SHORT_GAP)):
        recorded = max(recorded, held, current)
    window = stabilise(history.window, recorded, now, now - settings.delay if trusted else -math.inf)

    if window[0].replicas > settings.maximum:  # The bounds were edited, or the workload was found above them.
        window = (Wanted(settings.maximum, now), *(each for each in window if each.replicas < settings.maximum))
        choice = Choice(settings.maximum, settings.maximum_cause)
    elif window[0].replicas > choice.replicas:
        choice = Choice(window[0].replicas, Cause.DELAY if known else Cause.UNKNOWN)
    return History(window, known, since), choice
