"""pauseOnFailures: a circuit breaker, so that an outage does not burn the backlog into dead letters.

Deliveries are judged in windows of enough of them. The depths that failures are worked out from are seconds older than
the counters, so one window can mislead, and it takes two failing ones in a row.
"""

import math
from dataclasses import dataclass, field, replace

from warren.scaling.meter import Period
from warren.scaling.observation import PauseOnFailures
from warren.scaling.rates import Flow, total

ENOUGH, ENOUGH_ON_TRIAL = 10, 3
# However often they are delivered, fewer messages than this are poison messages and no outage.
FEWEST_MESSAGES = 5
LONGEST_WAIT = 16


@dataclass(frozen=True, slots=True)
class Breaker:
    template: str | None = None
    pauses: int = 0
    """How many there have been since deliveries last succeeded."""
    paused_at: float = -math.inf
    share: float | None = None
    """Of the deliveries that caused the first of them."""
    window: Flow = field(default_factory=Flow)
    suspect: Flow | None = None
    """The window before, if it was failing."""

    def most(self, settings: PauseOnFailures | None, now: float) -> int | None:
        """Zero during a pause, and one on trial after it."""
        if not self.pauses or settings is None:
            return None
        return 0 if now < self.paused_at + settings.retry_after * min(LONGEST_WAIT, 2 ** (self.pauses - 1)) else 1

    def under(self, settings: PauseOnFailures | None, template: str | None) -> "Breaker":
        """A new template may be the cure, and ends a pause."""
        if settings is None or (template and self.template and template != self.template):
            return Breaker(template) if self.pauses or self.window.seconds or self.template != template else self
        return self if self.template or not template else replace(self, template=template)

    def after(self, period: Period, messages: int, settings: PauseOnFailures, now: float) -> "Breaker":
        """Take in one queue's period. `messages` is how many the Worker's queues hold."""
        if self.most(settings, now) == 0:
            return self
        if not period.counted or period.flow.inferred:
            return Breaker(self.template) if period.busy else self
        window = total((self.window, period.flow))
        share = _share(window, messages, 1 if self.pauses else FEWEST_MESSAGES)
        if self.pauses and window.acknowledged and share < settings.ratio:
            return Breaker(self.template)
        if window.outcomes < (ENOUGH_ON_TRIAL if self.pauses else ENOUGH):
            return replace(self, window=window)
        if share < settings.ratio:
            return replace(self, window=Flow(), suspect=None)
        # By now the depths show what the consumers took in the window before.
        earlier = self.suspect and total((self.suspect, Flow(held_growth=max(0, window.held_growth))))
        if not earlier or (earlier.failure_share or 0) < settings.ratio:
            return replace(self, window=Flow(), suspect=window)
        return Breaker(self.template, self.pauses + 1, now, self.share or share)


def _share(window: Flow, messages: int, fewest: int) -> float:
    """The share of failures, in which a message that fails again and again counts once."""
    at_most = messages + max(0.0, window.delivered - window.redelivered - window.acknowledged)
    failed = min(window.failed, at_most)
    return failed / (failed + window.acknowledged) if failed and at_most >= fewest else 0.0
