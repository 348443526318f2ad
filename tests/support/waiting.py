"""Waiting on conditions. Deadlines are generous, since only a failing test pays for them."""

import contextlib
import time
from contextvars import ContextVar

from warren.sandbox import HttpError

TIMEOUT = 60
_time = ContextVar("time", default=time)


@contextlib.contextmanager
def on(timeline):
    """Waits in the block pass this virtual time."""
    token = _time.set(timeline)
    try:
        yield
    finally:
        _time.reset(token)


def eventually(check, timeout=TIMEOUT, *, interval=0.1, explain=None):
    """Return the first true result of `check()`.

    A failed assertion, a missing key and an HTTP error count as "not yet"; the last one is shown on timeout.
    """
    __tracebackhide__ = True
    deadline = _time.get().monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
            last, cause = f"it returned {result!r}", None
        except (AssertionError, LookupError, HttpError) as error:
            last, cause = f"it raised {error!r}", error
        if _time.get().monotonic() > deadline:
            detail = f"\n{explain()}" if explain else ""
            raise AssertionError(f"Still not so after {timeout} s: {last}{detail}") from cause
        _time.get().sleep(interval)
        interval = min(interval * 1.1, max(interval, 0.4))


def stays(check, seconds, *, interval=0.2):
    """Assert that `check()` is true now and throughout the next `seconds`."""
    __tracebackhide__ = True
    start = _time.get().monotonic()
    while True:
        elapsed = _time.get().monotonic() - start
        result = check()
        assert result, f"No longer so after {elapsed:.1f} s: it returned {result!r}"
        if elapsed >= seconds:
            return
        _time.get().sleep(interval)
