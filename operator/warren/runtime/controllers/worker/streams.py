"""Reads the lags of each Worker's streams. Workers take turns, so one with many partitions holds up no other."""

import asyncio
from collections.abc import Callable, Sequence

from warren import clock
from warren.api.resource import Ref
from warren.operations.brokers import Brokers
from warren.operations.scale.index import Index
from warren.operations.scale.lags import LagReader, Stream
from warren.operations.scale.queue_stats import depth_unknown
from warren.runtime.workqueue import WorkQueue, note_progress
from warren.scaling.observation import QueueId, Sample, VhostId

INTERVAL = 2.0
MAX_AGE = 30.0
_TOO_OLD = Sample(type="stream", problem=depth_unknown("RabbitMQ is slow to tell a stream's lag", "Check its load."))


class StreamMonitor:
    def __init__(self, brokers: Brokers, wake: Callable[[Ref], None]) -> None:
        self._brokers = brokers
        self._wake = wake
        self._wanted: dict[Ref, Sequence[Stream]] = {}
        self._latest: dict[Ref, dict[Stream, dict[QueueId, Sample]]] = {}
        self._vhosts: Index[VhostId] = Index()
        self._readers: dict[VhostId, LagReader] = {}
        self.queue: WorkQueue[Ref] = WorkQueue("lags of", self._read)

    def follow(self, worker: Ref, streams: Sequence[Stream]) -> dict[QueueId, Sample]:
        if streams != self._wanted.get(worker, ()):
            self._wanted[worker] = streams
            self.queue.add(worker)
        latest, oldest = self._latest.get(worker, {}), clock.monotonic() - MAX_AGE
        return {
            queue: _TOO_OLD if sample.totals and sample.read_at < oldest else sample
            for stream in streams
            for queue, sample in latest.get(stream, {stream.id: Sample(type="stream")}).items()
        }

    async def _read(self, worker: Ref) -> float | None:
        streams = self._wanted.get(worker, ())
        for vhost in self._vhosts.put(worker, (stream.id.vhost for stream in streams)):
            if not self._vhosts.workers(vhost) and (unused := self._readers.pop(vhost, None)):
                await unused.close()
        before = self._latest.pop(worker, {})
        if not self._wanted.get(worker):
            self._wanted.pop(worker, None)
            return None
        latest = self._latest[worker] = {stream: before[stream] for stream in streams if stream in before}
        for stream in streams:
            vhost = stream.id.vhost
            latest[stream] = await self._readers.setdefault(vhost, LagReader(vhost, self._brokers)).read(stream)
            note_progress()
        self._wake(worker)
        return INTERVAL

    async def run(self) -> None:
        try:
            await self.queue.run()
        finally:
            await asyncio.gather(*(reader.close() for reader in self._readers.values()))
