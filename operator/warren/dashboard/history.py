"""Each queue's figures since the command started, in bounded memory."""

import bisect
import math
from array import array
from collections.abc import Sequence

from warren.api.base import Json
from warren.diagnosis.report import QueueRow

MOST_SAMPLES = 480
RECENT_SECONDS = 300
_RECENT_POINTS = 24
_SERIES = ("ready", "unacknowledged", "delayed", "rateIn", "rateOut", "failureRatio", "replicas", "consumers")
_WIDTH = len(_SERIES)


def figures_of(row: QueueRow) -> Sequence[float | None]:
    counts = [worker.replicas for worker in row.workers if worker.replicas is not None]
    depths = row.ready, row.unacknowledged, row.delayed
    return (*depths, row.rate_in, row.rate_out, row.failure_ratio, sum(counts) if counts else None, row.consumers)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 3)


class History:
    """A stretch without change costs two samples. Once there are too many, the older half is thinned out."""

    def __init__(self) -> None:
        self._times = array("d")
        self._figures = array("f")

    def add(self, at: float, figures: Sequence[float | None] = (None,) * _WIDTH) -> None:
        """With no figures it records a gap."""
        sample = array("f", (math.nan if value is None else value for value in figures))
        if self._figures[-2 * _WIDTH :].tobytes() == 2 * sample.tobytes():
            self._times[-1] = at
            return
        self._times.append(at)
        self._figures.extend(sample)
        if len(self._times) > MOST_SAMPLES:
            self._thin()

    def _thin(self) -> None:
        """Of each older pair the deeper stays, so that a peak still shows."""
        half, depths = MOST_SAMPLES // 2, self._figures[::_WIDTH]
        older = (max(index, index + 1, key=depths.__getitem__) for index in range(1, half - 1, 2))
        kept = [0, *older, *range(half - 1, len(self._times))]
        self._times = array("d", (self._times[index] for index in kept))
        self._figures = array("f", (x for index in kept for x in self._figures[index * _WIDTH : (index + 1) * _WIDTH]))

    def as_json(self) -> Json:
        series = {name: list(map(_known, self._figures[index::_WIDTH])) for index, name in enumerate(_SERIES)}
        return {"at": list(self._times), **series}

    def recent_depths(self) -> list[float | None] | None:
        """At even steps over `RECENT_SECONDS` at most. None if no message was ready in that time."""
        times = self._times
        start = max(times[0], times[-1] - RECENT_SECONDS)
        first = bisect.bisect_right(times, start) - 1
        if not any(depth > 0 for depth in self._figures[first * _WIDTH :: _WIDTH]):
            return None
        points = max(2, min(_RECENT_POINTS, len(times) - first))
        # A sample that falls on a step counts for it, however the step is rounded.
        moments = (start + (times[-1] - start) * step / (points - 1) + 0.5 for step in range(points))
        return [_known(self._figures[(bisect.bisect_right(times, moment) - 1) * _WIDTH]) for moment in moments]
