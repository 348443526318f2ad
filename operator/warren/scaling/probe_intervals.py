"""How often each queue is probed, under one budget for the whole operator."""

import math
from collections.abc import Collection
from typing import NamedTuple

TICK = 0.25
PROBES_PER_SECOND = 4000
# Queues whose Workers are at zero are served first, but leave this much of the budget to the others.
RESERVED_FOR_RUNNING = 0.2


class Intervals(NamedTuple):
    """Seconds between two probes of a queue that has a Worker at zero, and of any other."""

    at_zero: float
    running: float


def intervals(at_zero: int, running: int, budget: float = PROBES_PER_SECOND) -> Intervals:
    reserved = min(running / TICK, budget * RESERVED_FOR_RUNNING)
    for_zero = min(at_zero / TICK, budget - reserved)
    first = at_zero / for_zero if at_zero else TICK
    second = max(TICK, running / (budget - for_zero)) if running else TICK
    if first > second:  # The reserve must not favour a few running Workers over many at zero.
        first = second = (at_zero + running) / budget
    return Intervals(first, second)


def fair_share(demands: Collection[float], budget: float) -> float:
    """The most that any one may get, if those that ask for less get all that they ask for."""
    for served, demand in enumerate(sorted(demands)):
        if demand > (share := budget / (len(demands) - served)):
            return share
        budget -= demand
    return math.inf


class RoundRobin:
    """Spreads queue names evenly over the ticks, so that each is due once per interval."""

    def __init__(self) -> None:
        self._order: dict[str, None] = {}
        self._credit = 0.0

    def due(self, names: Collection[str], interval: float) -> list[str]:
        """The names for this tick. New ones come first."""
        if interval <= TICK:
            return list(names)
        order = [name for name in names if name not in self._order] + [name for name in self._order if name in names]
        whole, self._credit = divmod(self._credit + len(order) * TICK / interval, 1)
        turn = order[: int(whole)]
        self._order = dict.fromkeys(order[len(turn) :] + turn)
        return turn
