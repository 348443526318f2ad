"""A keyed work queue: adds of one key collapse, a key runs alone, and keys never wait for each other."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from warren import clock
from warren.kube.errors import KubeError
from warren.runtime import metrics
from warren.runtime.leader import NotLeader

K = TypeVar("K", bound=Hashable)

log = logging.getLogger(__name__)

MAX_BACKOFF = 10.0
# A burst is held back while it keeps arriving, so that its policies are written before its queues exist,
# which is far cheaper. The silence that ends it grows with its size, so a lone edit hardly waits.
QUIET_PER_ADD = 0.02
MAX_QUIET = 1.0
MAX_HOLD = 30.0
_LOOK_AGAIN = 0.1


def backoff(failures: int) -> float:
    return float(min(MAX_BACKOFF, 0.25 * 2 ** min(failures, 10)))


@dataclass
class _Entry:
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    bursts: dict[Hashable, tuple[float, float]] = field(default_factory=dict)
    """For each source of adds: the silence that ends its burst, and the time of its last add."""
    progress_at: float | None = None
    """While the handler runs: when it began, or last got something done."""


_running: ContextVar[_Entry | None] = ContextVar("running", default=None)


def note_progress() -> None:
    """Tell that the handler which runs this, in whichever queue, is getting on."""
    if (entry := _running.get()) and entry.progress_at:
        entry.progress_at = clock.monotonic()


class WorkQueue(Generic[K]):
    """`handle` returns the seconds after which to run the key again, or None to forget it."""

    def __init__(self, name: str, handle: Callable[[K], Awaitable[float | None]]) -> None:
        self.name = name
        self._handle = handle
        self._entries: dict[K, _Entry] = {}
        self._tasks: asyncio.TaskGroup | None = None

    def add(self, key: K, *, quiet: float = 0.0, source: Hashable = None) -> None:
        """With `quiet`, more adds may be on their way, and the key waits for at least that much silence.

        It runs as soon as one `source` falls silent, so that one which never does holds up no other.
        """
        if key not in self._entries:
            self._entries[key] = _Entry()
            if self._tasks:
                self._tasks.create_task(self._work(key))
        entry = self._entries[key]
        if quiet:
            earlier, _ = entry.bursts.get(source, (0.0, 0.0))
            entry.bursts[source] = min(MAX_QUIET, max(quiet, earlier + QUIET_PER_ADD)), clock.monotonic()
        entry.woken.set()

    def longest_run(self) -> float:
        """Seconds for which a running handler has made no progress, at most."""
        now = clock.monotonic()
        return max((now - e.progress_at for e in self._entries.values() if e.progress_at), default=0.0)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            self._tasks = tasks
            try:
                for key in self._entries:
                    tasks.create_task(self._work(key))
                await asyncio.Future()
            finally:
                self._tasks = None

    async def _hold(self, entry: _Entry) -> None:
        deadline = clock.monotonic() + MAX_HOLD
        while entry.bursts and (left := min(deadline, *map(sum, entry.bursts.values())) - clock.monotonic()) > 0:
            await asyncio.sleep(min(left, _LOOK_AGAIN))
        entry.bursts.clear()
        entry.woken.clear()

    async def _work(self, key: K) -> None:
        entry, failures = self._entries[key], 0
        _running.set(entry)
        while True:
            await self._hold(entry)
            entry.progress_at = clock.monotonic()
            try:
                delay, failures = await self._handle(key), 0
            except (Exception, asyncio.CancelledError) as error:
                # A handler that awaits a cancelled task must not end its key's work for good.
                if isinstance(error, asyncio.CancelledError) and self._tasks is None:
                    raise
                if isinstance(error, KubeError | NotLeader):
                    log.warning("%s %s: %s", self.name, key, error)
                else:
                    log.exception("%s %s failed", self.name, key)
                    metrics.internal_error()
                failures += 1
                delay = backoff(failures)
            entry.progress_at = None
            if delay is None and not entry.woken.is_set():
                del self._entries[key]
                return
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await entry.woken.wait()
