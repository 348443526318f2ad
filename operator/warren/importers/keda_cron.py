"""KEDA's cron trigger as a Worker's schedule. The two read some cron times differently."""

import heapq
import re
from datetime import UTC, datetime
from itertools import islice, pairwise

from cronsim import CronSim, CronSimError

from warren.api.base import Json
from warren.importers.keda_schema import Trigger

_ANY = re.compile(r"[*?](/1)?")
_DAYS, _WEEKDAYS = (1, 31), (0, 6)
# The dates and weekdays of any four years meet in enough ways to show a start that has no end of its own.
_FROM, _UNTIL = datetime(2024, 1, 1, tzinfo=UTC), datetime(2028, 1, 1, tzinfo=UTC)
_MOST_TIMES = 2000


def schedule(trigger: Trigger, replicas: int, differences: list[str]) -> Json:
    start, end = _as_keda_reads(trigger.text("start")), _as_keda_reads(trigger.text("end"))
    if not _alternate(start, end):
        differences.append(
            f"is in its schedule from each {start!r} to the next {end!r}. KEDA was whenever the next end came before "
            "the next start, which differs, as the two do not alternate"
        )
    zone = {"timeZone": trigger.text("timezone")} if trigger.text("timezone") not in ("", "UTC") else {}
    return {"start": start, "end": end, **zone, "minReplicas": replicas}


def _as_keda_reads(expression: str) -> str:
    """Given both a day and a weekday, either is enough. For KEDA `*/2` gives one, and for a Worker it does not."""
    fields = expression.split()
    if len(fields) != 5:
        return expression
    day, weekday = (_open(field) for field in (fields[2], fields[4]))
    # KEDA's week ends on Saturday, where a Worker's has Sunday again.
    weekday = re.sub(r"(?<![^,])(\w+)/", r"\1-6/", weekday)
    if "*" not in (day, weekday):
        day, weekday = _as_range(day, _DAYS), _as_range(weekday, _WEEKDAYS)
    read = [*fields[:2], day, fields[3], weekday]
    return expression if read == fields else " ".join(read)


def _open(field: str) -> str:
    return "*" if any(map(_ANY.fullmatch, field.split(","))) else field


def _as_range(field: str, bounds: tuple[int, int]) -> str:
    return re.sub(r"[*?]/", f"{bounds[0]}-{bounds[1]}/", field)


def _alternate(start: str, end: str) -> bool:
    """True also for what is no cron time, which the Worker's own rules refuse."""
    try:
        starts, ends = (CronSim(each.replace("?", "*"), _FROM) for each in (start, end))
    except CronSimError:
        return True
    merged = heapq.merge(((time, True) for time in starts), ((time, False) for time in ends))
    times = [each for each in islice(merged, _MOST_TIMES) if each[0] < _UNTIL]
    return all(one[1] != following[1] for one, following in pairwise(times))
