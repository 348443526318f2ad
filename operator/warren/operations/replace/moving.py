"""Empties one queue into another, and gives up in time where consumers, a limit or an alarm keep that from ending."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from warren import clock
from warren.broker.depth import read_totals
from warren.broker.errors import Unreachable
from warren.messages.headers import Purpose
from warren.messages.progress import Outcome, Progress
from warren.messages.selection import Selection
from warren.operations.errors import Failure
from warren.operations.replace import readings
from warren.operations.transfer.queues import BrokerQueue
from warren.operations.transfer.running import Watch, changes, not_sent, run_transfer, sending_to

# RabbitMQ's count of unacknowledged messages can be 5 s old, so a queue is empty once it has said so for longer.
EMPTY_SECONDS = 6.0
_POLL_SECONDS = 0.5
_ALARM_POLL_SECONDS = 2.0


class GaveUp(Failure):
    """Waiting has not helped. Before the old queue is deleted, all that was done so far is undone."""


class Stopped(Exception):
    """The caller has stopped a transfer, which leaves the replacement unfinished."""


async def is_empty(queue: BrokerQueue) -> bool:
    totals = (await read_totals(queue.connection.management, queue.vhost)).get(queue.name)
    return totals is not None and not totals.messages and not (await queue.count()).ready


class Mover:
    def __init__(self, timeout: float, watch: Watch) -> None:
        self._timeout, self._watch = timeout, watch
        self._alarm_since: float | None = None

    async def empty(self, source: BrokerQueue, target: BrokerQueue, *, parking: bool) -> AsyncIterator[str]:
        """Move messages until `source` has none of any kind. It yields what the user should know meanwhile."""
        started = empty_since = clock.monotonic()
        published: int | None = None
        deadline: float | None = None
        said: set[str] = set()
        while clock.monotonic() - empty_since < EMPTY_SECONDS:
            moved, obstacle = await self._move_what_is_ready(source, target)
            for line in (*changes(moved), *([f"{obstacle} Waiting for that to end."] if obstacle else [])):
                if line not in said:
                    said.add(line)
                    yield line
            # The way back may take as long as consumers keep making room.
            if deadline is None or (moved.done and not parking):
                deadline = clock.monotonic() + EMPTY_SECONDS + self._timeout
            if moved.done or not await is_empty(source):
                empty_since = clock.monotonic()
                if empty_since > deadline:
                    why = obstacle or (
                        "Its consumers hold messages, or some wait for a retry or for their dead-letter route. "
                        "Stop the consumers, or raise --timeout."
                    )
                    raise GaveUp(f"{source.name!r} is not empty after {self._timeout} s. {why}")
            if parking and clock.monotonic() - started > 2 * EMPTY_SECONDS:
                earlier, published = published, await readings.count_published(source)
                if earlier is not None and published > earlier:
                    raise GaveUp("Messages keep arriving by the queue's name. Stop that publisher.")
            await asyncio.sleep(_POLL_SECONDS)

    async def _move_what_is_ready(self, source: BrokerQueue, target: BrokerQueue) -> tuple[Progress, str | None]:
        """What was moved, and what is in the way of the rest."""
        if not (count := await source.count()).ready:
            return Progress(), None
        # The queue of this name may be another by now, so both are read again.
        source, target = source.in_same_vhost(source.name), target.in_same_vhost(target.name)
        if count.consumers and (await source.settings()).single_consumer:
            return Progress(), f"{source.name!r} delivers to its single active consumer alone."
        if alarm := await self._alarm(source):
            return Progress(), alarm
        moved = await self._transfer_within_the_timeout(source, target)
        if moved.outcome is Outcome.STOPPED:
            raise Stopped
        if moved.failure:
            raise moved.failure
        if moved.outcome is Outcome.FULL:
            return moved, f"{target.name!r} is full."
        if not moved.complete:
            raise GaveUp(f"{source.name!r} has {' and '.join(not_sent(moved))}. Take those with a consumer.")
        return moved, None

    async def _transfer_within_the_timeout(self, source: BrokerQueue, target: BrokerQueue) -> Progress:
        """A transfer waits out any alarm. Ending it copies the messages in flight, so that is the last resort."""
        transfer = asyncio.create_task(self._transfer(source, target))
        try:
            while not (await asyncio.wait([transfer], timeout=_ALARM_POLL_SECONDS))[0]:
                with contextlib.suppress(Unreachable):  # The transfer may well go on without the management API.
                    await self._alarm(source)
            return transfer.result()
        finally:
            transfer.cancel()
            await asyncio.gather(transfer, return_exceptions=True)

    async def _transfer(self, source: BrokerQueue, target: BrokerQueue) -> Progress:
        async with sending_to(target, Purpose.PARK, keep_key=True, force=False) as send:
            return await run_transfer(source, "Moving", Selection(), send, limit=None, watch=self._watch)

    async def _alarm(self, queue: BrokerQueue) -> str | None:
        """Raises once an alarm has lasted for the timeout, over however many transfers."""
        alarm, now = await readings.alarm(queue), clock.monotonic()
        self._alarm_since = (self._alarm_since or now) if alarm else None
        if self._alarm_since and now - self._alarm_since > self._timeout:
            raise GaveUp(f"{alarm} It has lasted for over {self._timeout} s.")
        return alarm
