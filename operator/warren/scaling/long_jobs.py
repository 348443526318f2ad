"""Whether stopping a pod could interrupt a job that outlasts the default grace period of 30 s."""

from warren.scaling.meter import Meter

# A little under the grace period, because the counts behind it are seconds old.
LONG_JOB = 27.0
# The short window notices one long job that is left after many short ones. The long window keeps a few long jobs
# that end together from passing for short ones.
WINDOWS = (10.0, 120.0)


def has_long_jobs(meter: Meter, unacknowledged: int) -> bool:
    """True while consumers hold messages, unless they were seen to finish them quickly."""
    busy_now = min(unacknowledged, meter.depth.consumers or unacknowledged)
    if not busy_now:
        return False
    for window in WINDOWS:
        periods = meter.recent(window)
        finished = max(
            sum(period.flow.acknowledged for period in periods),
            # A rejected message is finished too, but shows only as a delivery.
            sum(period.flow.delivered for period in periods) - unacknowledged,
            sum(period.drained for period in periods if not period.counted),
        )
        busy = max(sum(period.busy for period in periods), busy_now * WINDOWS[0])
        if finished * LONG_JOB < busy:
            return True
    return False
