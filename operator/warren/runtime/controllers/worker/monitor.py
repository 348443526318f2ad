"""Polls every vhost that has Workers, from its first Worker until its last."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence

from warren import clock
from warren.api.resource import Ref
from warren.operations.scale.index import Index
from warren.operations.scale.lags import Stream
from warren.operations.scale.queue_stats import Listing, QueueStats
from warren.runtime.controllers.broker import BrokerController
from warren.runtime.controllers.worker.activity import ActivityReader
from warren.runtime.controllers.worker.streams import StreamMonitor
from warren.runtime.workqueue import WorkQueue
from warren.scaling import probe_intervals
from warren.scaling.observation import QueueId, Sample, VhostId

TOTALS_INTERVAL = 2.0
TOTALS_INTERVAL_UNPROBED = 1.0
# Well within the age at which totals count as unknown.
TOTALS_INTERVAL_IDLE = 6.0
# However many Workers arrive, this much time is left between two lists.
TOTALS_GAP = 0.25


class QueueMonitor:
    """`wake` is called with each Worker whose queues have new readings."""

    def __init__(self, brokers: BrokerController, wake: Callable[[Ref], None]) -> None:
        self._brokers = brokers
        self._wake = wake
        self._stats: dict[VhostId, QueueStats] = {}
        self._followers: Index[QueueId] = Index()
        self._probed: Index[QueueId] = Index()
        self._at_zero: Index[QueueId] = Index()
        self._searchers: Index[VhostId] = Index()
        self._idle: set[VhostId] = set()
        """The vhosts whose next totals are put off."""
        self._activity = ActivityReader(brokers, wake)
        self._streams = StreamMonitor(brokers, wake)
        self._totals: WorkQueue[VhostId] = WorkQueue("totals of", self._read_totals)
        self._probes: WorkQueue[VhostId] = WorkQueue("probe of", self._probe)

    def follow(
        self,
        worker: Ref,
        queues: Collection[QueueId],
        probed: Collection[QueueId],
        searched: Collection[VhostId],
        *,
        at_zero: bool,
    ) -> None:
        for vhost in self._searchers.put(worker, searched):
            (self._stats.get(vhost) or self._start(vhost)).searched = bool(self._searchers.workers(vhost))
            self._totals.add(vhost)
        changed = self._followers.put(worker, queues) | self._probed.put(worker, probed)
        for queue in changed | self._at_zero.put(worker, probed if at_zero else ()):
            stats = self._stats.get(queue.vhost) or self._start(queue.vhost)
            groups = {self._at_zero: stats.at_zero, self._probed: stats.running, self._followers: stats.unprobed}
            followed = any(queue.name in names for names in groups.values())
            for names in groups.values():
                names.discard(queue.name)
            if self._followers.workers(queue):
                next(names for index, names in groups.items() if index.workers(queue)).add(queue.name)
                if not followed:
                    self._totals.add(queue.vhost)

    def follow_streams(self, worker: Ref, streams: Sequence[Stream]) -> dict[QueueId, Sample]:
        return self._streams.follow(worker, streams)

    def follow_activity(self, worker: Ref, queues: Collection[QueueId], interval: float | None) -> None:
        self._activity.follow(worker, queues, interval)

    def unfollow(self, worker: Ref) -> None:
        self.follow(worker, (), (), (), at_zero=False)
        self._streams.follow(worker, ())
        self._activity.follow(worker, (), None)

    def samples(self, queues: Iterable[QueueId]) -> dict[QueueId, Sample]:
        now, latest = clock.monotonic(), self._activity.latest
        return {queue: self._stats[queue.vhost].sample(queue.name, now, latest.get(queue)) for queue in queues}

    def listing(self, vhost: VhostId, now: float) -> Listing:
        return self._stats[vhost].listing(now) if vhost in self._stats else Listing()

    def longest_run(self) -> float:
        return max(
            queue.longest_run() for queue in (self._totals, self._probes, self._activity.queue, self._streams.queue)
        )

    async def run(self) -> None:
        self._brokers.subscribe(self._broker_changed)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._totals.run())
                tasks.create_task(self._probes.run())
                tasks.create_task(self._activity.queue.run())
                tasks.create_task(self._streams.run())
        finally:
            await asyncio.gather(*(stats.close() for stats in self._stats.values()))

    def _start(self, vhost: VhostId) -> QueueStats:
        self._stats[vhost] = QueueStats(vhost, self._brokers, lambda name: self._notify(QueueId(vhost, name)))
        self._probes.add(vhost)
        return self._stats[vhost]

    def _notify(self, queue: QueueId) -> None:
        for worker in self._followers.workers(queue):
            self._wake(worker)

    def _broker_changed(self, broker: Ref) -> None:
        for vhost, stats in self._stats.items():
            if vhost.broker == broker:
                self._totals.add(vhost)
                self._probes.add(vhost)
                for name in stats.followed:
                    self._notify(QueueId(vhost, name))

    async def _read_totals(self, vhost: VhostId) -> float | None:
        stats = self._stats.get(vhost)
        if stats is None:
            return None
        self._idle.discard(vhost)
        started = clock.monotonic()
        before = stats.listing(started)
        await stats.read_totals()
        if stats.listing(clock.monotonic()) != before:
            for worker in self._searchers.workers(vhost):
                self._wake(worker)
        await asyncio.sleep(TOTALS_GAP)
        # A slow list must not grow too old while the next one is on its way.
        if stats.is_idle and clock.monotonic() - started < TOTALS_INTERVAL_UNPROBED:
            self._idle.add(vhost)
            return TOTALS_INTERVAL_IDLE - TOTALS_GAP
        return (TOTALS_INTERVAL if stats.probing else TOTALS_INTERVAL_UNPROBED) - TOTALS_GAP

    async def _probe(self, vhost: VhostId) -> float | None:
        stats = self._stats.get(vhost)
        if stats is None:
            return None
        if not stats.at_zero and not stats.running and not stats.unprobed and not stats.searched:
            del self._stats[vhost]
            self._idle.discard(vhost)
            await stats.close()
            return None
        started, at_zero = clock.monotonic(), len(self._at_zero)
        pause = await stats.probe(probe_intervals.intervals(at_zero, len(self._probed) - at_zero))
        if vhost in self._idle and not stats.is_idle:
            self._totals.add(vhost)
        return pause or max(0.0, started + probe_intervals.TICK - clock.monotonic())
