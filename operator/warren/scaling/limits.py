"""scaleUpLimit and scaleDownLimit: how far the count may move from where it was within the last minute."""

from warren.scaling.causes import Cause
from warren.scaling.decision import Choice, Wanted
from warren.scaling.observation import Settings

MINUTE = 60.0

RecentCounts = tuple[Wanted, ...]
"""Each count of the last minute and when it was last in force, oldest first."""


def with_count(counts: RecentCounts, replicas: int, now: float) -> RecentCounts:
    # The latest count stood until this one replaced it.
    earlier = (*counts[:-1], *(Wanted(last.replicas, now) for last in counts[-1:]))
    return (
        *(each for each in earlier if each.replicas != replicas and each.until > now - MINUTE),
        Wanted(replicas, now),
    )


def limit_rise(choice: Choice, counts: RecentCounts, settings: Settings) -> Choice:
    """From zero this always allows at least one replica, so waking is never delayed."""
    if settings.up_limit is None:
        return choice
    most = max(counts[-1].replicas, min(each.replicas for each in counts) + settings.up_limit)
    return Choice(most, Cause.UP_LIMIT) if most < min(choice.replicas, settings.maximum) else choice


def limit_fall(choice: Choice, counts: RecentCounts, settings: Settings) -> Choice:
    if settings.down_limit is None:
        return choice
    fewest = min(counts[-1].replicas, max(each.replicas for each in counts) - settings.down_limit, settings.maximum)
    return Choice(fewest, Cause.DOWN_LIMIT) if fewest > choice.replicas else choice
