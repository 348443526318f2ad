"""Which of a Worker's schedules are active at a given time."""

import functools
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from warren.api.schedule import Schedule, last_time


def active(schedules: Iterable[Schedule], wall_time: float) -> list[Schedule]:
    return [each for each in schedules if _is_active(each, int(wall_time // 60))]


@functools.lru_cache(maxsize=4096)
def _is_active(schedule: Schedule, minute: int) -> bool:
    """A schedule is active when it has started since it last ended."""
    now = datetime.fromtimestamp(minute * 60, ZoneInfo(schedule.time_zone))
    return last_time(schedule.start, now) > last_time(schedule.end, now)
