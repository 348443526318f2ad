"""Whether a Worker's consumers have stopped finishing messages, so that more of them would not help."""

import itertools
from typing import NamedTuple

from warren.scaling.capacity import is_failing
from warren.scaling.causes import Cause
from warren.scaling.meter import Meter
from warren.scaling.replicas import Replicas

FIRST_START_SECONDS = 60.0
STALLED_AFTER = 10.0
# Until then, consumers that hold messages may only have longer jobs than were known.
LONGEST_UNKNOWN_JOB = 60.0


class Stall(NamedTuple):
    cause: Cause
    certain: bool
    """Whether to report it. The count is held either way."""


def stall(meter: Meter, rate: float | None, replicas: Replicas) -> Stall | None:
    if not meter.depth.waiting or not replicas.count:
        return None
    if len(meter.periods) > 1 and all(map(is_failing, meter.periods[:2])):
        return Stall(Cause.FAILING, certain=True)
    silence = _silence(meter)
    since_zero = list(itertools.takewhile(lambda period: not period.paused, meter.periods))
    if not any(period.busy for period in since_zero):  # The first pod after zero has yet to start.
        silence -= max(FIRST_START_SECONDS, 2 * replicas.start_seconds)
    elif not any(period.flow.acknowledged for period in since_zero):
        silence -= sum(period.seconds for period in since_zero if not period.busy)
    if silence < (max(STALLED_AFTER, 3 / rate) if rate else LONGEST_UNKNOWN_JOB):
        return None
    return Stall(Cause.STALLED, certain=silence >= LONGEST_UNKNOWN_JOB or not meter.depth.consumers)


def _silence(meter: Meter) -> float:
    """For how long messages have waited while none was acknowledged or rejected."""
    seconds, backlog = 0.0, meter.depth.ready + meter.depth.held - meter.open.growth
    for period in meter.periods:
        backlog -= period.growth
        if period.flow.acknowledged or is_failing(period) or not period.counted or period.paused or backlog <= 0:
            break
        seconds += period.seconds
    return seconds
