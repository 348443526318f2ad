"""Reads the counters and consumers of the queues that are in use, each as often as its Workers need them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection

from warren import clock
from warren.api.resource import Ref
from warren.broker.depth import read_activity
from warren.broker.errors import BrokerError
from warren.operations.brokers import Connection
from warren.operations.scale.index import Index
from warren.runtime.controllers.broker import BrokerController
from warren.runtime.workqueue import WorkQueue
from warren.scaling.observation import Activity, QueueId

# A read costs RabbitMQ about 2 ms. Beyond this rate, all intervals stretch alike.
READS_PER_SECOND = 40
READS_AT_ONCE = 4
DEADLINE = 5.0


class ActivityReader:
    def __init__(self, brokers: BrokerController, wake: Callable[[Ref], None]) -> None:
        self._brokers = brokers
        self._wake = wake
        self._followers: Index[QueueId] = Index()
        self._intervals: dict[Ref, float] = {}
        self._demand: dict[QueueId, float] = {}
        """The reads a second that each queue should get."""
        self._slots: dict[Ref, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(READS_AT_ONCE))
        self.latest: dict[QueueId, Activity] = {}
        self.queue: WorkQueue[QueueId] = WorkQueue("activity of", self._read)

    def follow(self, worker: Ref, queues: Collection[QueueId], interval: float | None) -> None:
        """With no interval, the Worker needs no statistics for now."""
        before = self._intervals.pop(worker, None)
        changed = self._followers.put(worker, queues if interval else ())
        if interval:
            self._intervals[worker] = interval
        for queue in queues if interval and before and interval < before else changed:
            self.queue.add(queue)

    async def _read(self, queue: QueueId) -> float | None:
        found = await self._fetch(queue) if self._followers.workers(queue) else None
        workers, before = self._followers.workers(queue), self.latest.pop(queue, None)
        if not workers:
            self._demand.pop(queue, None)
            return None
        if found:
            self.latest[queue] = found
        if (found and found._replace(read_at=0)) != (before and before._replace(read_at=0)):
            for worker in workers:
                self._wake(worker)
        interval = min(self._intervals[worker] for worker in workers)
        self._demand[queue] = 1 / interval
        return interval * max(1.0, sum(self._demand.values()) / READS_PER_SECOND)

    async def _fetch(self, queue: QueueId) -> Activity | None:
        async with self._slots[queue.vhost.broker]:
            connection = self._brokers.get(queue.vhost.broker)
            if not isinstance(connection, Connection):
                return None
            try:
                activity = await read_activity(connection.management, queue.vhost.name, queue.name, DEADLINE)
            except BrokerError:  # The totals fail too, and report why.
                return None
            return activity._replace(read_at=clock.monotonic())
