"""The messages of a queue that wait for a retry, and so are not ready to be read from it."""

import asyncio
import math

from warren import clock
from warren.broker.depth import read_totals
from warren.broker.snapshot import with_totals
from warren.messages.progress import Outcome, Progress
from warren.operations.transfer.queues import BrokerQueue
from warren.topology.kinds import wait_queues
from warren.wording import counted

# RabbitMQ counts the messages that are not ready every 5 s.
_STALE_SECONDS = 6.0
_POLL_SECONDS = 0.5


async def wait_queues_of(queue: BrokerQueue) -> list[BrokerQueue]:
    """Those of `retry.delays`. A message can be taken from one before it is due."""
    flow, entity, _ = await queue.require()
    return [queue.in_same_vhost(each.key.name) for each in wait_queues.by_queue(flow.snapshot).get(entity.key, ())]


async def count_waiting(queue: BrokerQueue) -> int | None:
    """In its wait queues, and those that it delays itself. None if RabbitMQ does not know."""
    snapshot = (await queue.require()).flow.snapshot
    with queue.connection.explaining():
        totals = await read_totals(queue.connection.management, queue.vhost)
    return wait_queues.delayed(with_totals(snapshot, totals)).get(queue.name)


class Waiting:
    """Waits for the retries that cannot be taken early: those that the queue delays, or that are on their way back."""

    def __init__(self, queue: BrokerQueue, also: list[BrokerQueue], delay: float) -> None:
        self._queue, self._queues, self._delay = queue, [*also, queue], delay
        self._trusted_from = clock.monotonic() + (_STALE_SECONDS if delay else 0)
        self._deadline = math.inf
        self._most = 0
        self.progress = Progress()
        self.left: int | None = None
        """How many still wait."""

    def stop(self) -> None:
        self.progress.outcome = Outcome.STOPPED

    async def until_some_are_ready(self, moved_since: int) -> bool:
        """False when none is left, or waiting is of no more use. `moved_since` counts from the first call."""
        if moved_since <= self._most:  # Beyond that it is new traffic, which never ends.
            has_consumers = (await self._queue.count()).consumers
            self._deadline = clock.monotonic() + 2 * _STALE_SECONDS + (0 if has_consumers else self._delay)
        while self.left != 0 or clock.monotonic() < self._trusted_from:
            if clock.monotonic() > self._deadline or self.progress.outcome is Outcome.STOPPED:
                break
            await asyncio.sleep(_POLL_SECONDS)
            self.left = await count_waiting(self._queue)
            if self.left and self._delay and not self._most:
                self.progress.waiting = f"Waiting for {counted(self.left, 'message')} that a retry has delayed."
            self._most = max(self._most, self.left or 0)
            for each in self._queues:
                if (await each.count()).ready:
                    return True
        return False
