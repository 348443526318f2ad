"""The time, as the running operator is given it.

Whoever runs the operator chooses its event loop, which times all sleeps and deadlines, and gives it a clock that agrees
with that loop. Tests give both on virtual time, so a wait of ten minutes takes none. Without that it is the system's.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple


class Clock(NamedTuple):
    monotonic: Callable[[], float]
    since_boot: Callable[[], float]
    wall: Callable[[], float]


_BOOT_TIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_SYSTEM = Clock(time.monotonic, lambda: time.clock_gettime(_BOOT_TIME), time.time)
_given = ContextVar("clock", default=_SYSTEM)


@contextlib.contextmanager
def given(clock: Clock) -> Iterator[None]:
    """Gives this clock to the code in the block, and to every task that it starts."""
    token = _given.set(clock)
    try:
        yield
    finally:
        _given.reset(token)


def monotonic() -> float:
    """Seconds on the event loop's scale, for durations and deadlines."""
    return _given.get().monotonic()


def since_boot() -> float:
    """Like `monotonic`, but it goes on while the machine is suspended."""
    return _given.get().since_boot()


def wall() -> float:
    """Seconds since 1970, for timestamps and schedules."""
    return _given.get().wall()
