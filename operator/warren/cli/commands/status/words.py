"""Numbers, times and findings as `warren status` writes them."""

from warren.diagnosis.history import Trend
from warren.diagnosis.report import Cause, Problem, QueueRow


def number(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def rate(per_second: float | None) -> str | None:
    return None if per_second is None else f"{per_second:,.{0 if per_second >= 10 or not per_second else 1}f}"


def duration(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"


def trend(row: QueueRow) -> str | None:
    if row.seconds_to_drain is not None:
        return f"empty in {duration(row.seconds_to_drain)}"
    return row.trend if row.trend is Trend.GROWING else None


def finding(found: Cause | Problem) -> str:
    since = f" since {found.since}" if found.since else ""
    return f"{found.reason}{since}. {found.message}"
