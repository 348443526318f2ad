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
from warren.scaling.probe_intervals import fair_share

# A read costs RabbitMQ about 2 ms. Beyond this rate, the intervals of the Workers that ask for most stretch.
READS_PER_SECOND = 40
READS_AT_ONCE = 4
DEADLINE = 5.0


class ActivityReader:
    def __init__(self, brokers: BrokerController, wake: Callable[[Ref], None]) -> None:
        self._brokers = brokers
        self._wake = wake
        self._followers: Index[QueueId] = Index()
        self._intervals: dict[Ref, float] = {}
        self._demand: dict[Ref, float] = {}
        """The reads a second that each Worker asks for."""
        self._share: float | None = None
        self._turns: dict[Ref, asyncio.Lock] = {}
        """A Worker has one read under way at a time, so that one with many queues keeps no other waiting."""
        self._slots: dict[Ref, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(READS_AT_ONCE))
        self.latest: dict[QueueId, Activity] = {}
        self.queue: WorkQueue[QueueId] = WorkQueue("activity of", self._read)

    def follow(self, worker: Ref, queues: Collection[QueueId], interval: float | None) -> None:
        """With no interval, the Worker needs no statistics for now."""
        before = self._intervals.pop(worker, None)
        changed = self._followers.put(worker, queues if interval else ())
        demand = self._demand.pop(worker, None)
        if interval:
            self._intervals[worker], self._demand[worker] = interval, len(queues) / interval
        else:
            self._turns.pop(worker, None)
        if demand != self._demand.get(worker):
            self._share = None
        for queue in queues if interval and before and interval < before else changed:
            self.queue.add(queue)

    async def _read(self, queue: QueueId) -> float | None:
        found = await self._fetch(queue) if self._followers.workers(queue) else None
        workers, before = self._followers.workers(queue), self.latest.pop(queue, None)
        if not workers:
            return None
        if found:
            self.latest[queue] = found
        if (found and found._replace(read_at=0)) != (before and before._replace(read_at=0)):
            for worker in workers:
                self._wake(worker)
        share = self._share = self._share or fair_share(self._demand.values(), READS_PER_SECOND)
        return min(self._intervals[worker] * max(1.0, self._demand[worker] / share) for worker in workers)

    async def _fetch(self, queue: QueueId) -> Activity | None:
        worker = min(self._followers.workers(queue), key=self._demand.__getitem__)
        async with self._turns.setdefault(worker, asyncio.Lock()), self._slots[queue.vhost.broker]:
            connection = self._brokers.get(queue.vhost.broker)
            if not isinstance(connection, Connection):
                return None
            try:
                activity = await read_activity(connection.management, queue.vhost.name, queue.name, DEADLINE)
            except BrokerError:  # The totals fail too, and report why.
                return None
            return activity._replace(read_at=clock.monotonic())
