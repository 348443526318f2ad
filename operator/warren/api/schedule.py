"""A Worker's schedules: other bounds between two cron times."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field

from warren.api.base import Model, Rule, any_set
from warren.api.units import INT32_MAX


def _field(value: str) -> str:
    item = f"([*?]|({value})(-({value}))?)(/[1-9][0-9]?)?"
    return f"{item}(,{item})*"


_FIELDS = (
    "[0-5]?[0-9]",
    "[01]?[0-9]|2[0-3]",
    "0?[1-9]|[12][0-9]|3[01]",
    "0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec",
    "[0-7]|sun|mon|tue|wed|thu|fri|sat",
)
_CRON = "(?i)^[ \\t]*" + "[ \\t]+".join(map(_field, _FIELDS)) + "[ \\t]*$"
_ZONE = "^[A-Z][-+A-Za-z0-9_/]*$"


def last_time(expression: str, until: datetime) -> datetime:
    """The latest time up to and including `until`.

    As in Debian's cron, a time that daylight saving skips comes right after the gap, and a repeated one once.
    """
    # Daylight saving moves the wall clock by less than this, so the search starts after every candidate.
    start = (until.astimezone(UTC) + timedelta(hours=2)).astimezone(until.tzinfo)
    times = (each.astimezone(UTC) for each in CronSim(expression.replace("?", "*"), start, reverse=True))
    return next(each for each in times if each <= until.astimezone(UTC))


def _is_cron(expression: str) -> bool:
    # Stricter than CEL, which cannot tell that a range runs backwards or that 30 February never comes.
    try:
        return bool(re.fullmatch(_CRON, expression) and last_time(expression, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration):
        return False


def _is_zone(name: str) -> bool:
    try:
        return bool(re.fullmatch(_ZONE, name) and ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


_Cron = Annotated[
    str,
    Field(max_length=200),
    Rule(
        f"self.matches(r'{_CRON}')",
        _is_cron,
        "must be a cron time that occurs, as minute, hour, day, month and weekday: write it like '0 8 * * mon-fri'",
    ),
]
_TimeZone = Annotated[
    str,
    Field(max_length=64),
    Rule(
        f"self.matches(r'{_ZONE}') && self != 'Local' && timestamp(0).getHours(self) >= 0",
        _is_zone,
        "must be an IANA time zone: write it like Europe/Prague",
    ),
]


class Schedule(Model):
    start: _Cron = Field(description="When it begins, as a cron time such as '0 8 * * mon-fri'.")
    end: _Cron = Field(description="When it ends.")
    time_zone: _TimeZone = Field(
        default_factory=lambda: "UTC", description="The IANA time zone of both; UTC by default."
    )
    min_replicas: int | None = Field(None, ge=0, le=INT32_MAX, description="The fewest replicas from start to end.")
    max_replicas: int | None = Field(
        None, ge=0, le=INT32_MAX, description="The most replicas from start to end. It wins over any minimum."
    )

    rules = (
        Rule("self.start != self.end", lambda s: s.start != s.end, "start and end are the same: change one", "end"),
        Rule(
            any_set("minReplicas", "maxReplicas"),
            lambda s: (s.min_replicas, s.max_replicas) != (None, None),
            "give minReplicas, maxReplicas or both",
        ),
        Rule(
            "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",
            lambda s: s.min_replicas is None or s.max_replicas is None or s.min_replicas <= s.max_replicas,
            "minReplicas is above this schedule's maxReplicas: lower it",
            "minReplicas",
        ),
    )
