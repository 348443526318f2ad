"""How far the consumers of the streams in one vhost are behind. A lag stands in for a queue's backlog."""

import asyncio
import math
from typing import NamedTuple

from warren import clock
from warren.api.conditions import Reason, Verdict
from warren.broker.amqp import Amqp
from warren.broker.errors import BrokerError, NotFound, Refused, Unreachable
from warren.broker.queues import SETTINGS, QueueReader
from warren.broker.streams import WHOLE_CHUNK, has_stream_management, read_last_chunk, read_offset, read_partitions
from warren.operations.brokers import Brokers, Connection
from warren.operations.scale.queue_stats import depth_unknown
from warren.scaling.observation import QueueId, Sample, Totals, VhostId

DEADLINE = 5.0
UNREADABLE_SECONDS = 60.0
_NO_LOCAL_REPLICA = "does not have a running replica on the local node"


class Stream(NamedTuple):
    """An entry of a Worker's `streams`."""

    id: QueueId
    is_super: bool


class _Chunk(NamedTuple):
    first: int
    last: int


class LagReader:
    """It has a connection of its own, since a stream that cannot be read may close it."""

    def __init__(self, vhost: VhostId, brokers: Brokers) -> None:
        self._vhost = vhost
        self._brokers = brokers
        self._amqp: Amqp | None = None
        self._turn = asyncio.Lock()
        self._chunks: dict[str, _Chunk] = {}
        self._unreadable_at: dict[str, float] = {}

    async def read(self, stream: Stream) -> dict[QueueId, Sample]:
        """A sample for each partition, or else one for the whole, which may say why the lag is unknown."""
        connection = self._brokers.get(self._vhost.broker)
        if not isinstance(connection, Connection):
            return {stream.id: Sample(type="stream", problem=connection)}
        if not connection.endpoint.amqp_url:
            message = f"{connection.ref} has no amqpUrl, which Warren needs to find the end of a stream. Add it."
            return {stream.id: Sample(type="stream", problem=Verdict(Reason.UNSUPPORTED, message))}
        names = [stream.id.name]
        if stream.is_super:
            try:
                names = await read_partitions(connection.management, self._vhost.name, stream.id.name, DEADLINE)
            except NotFound:
                names = []
            except BrokerError as error:
                return {stream.id: Sample(type="stream", problem=_unknown(stream.id.name, error))}
        found = {queue: await self._sample(connection, queue) for queue in (stream.id._replace(name=n) for n in names)}
        return found or {stream.id: Sample(type="stream", problem=self._missing(f"Super stream {stream.id.name!r}"))}

    async def _sample(self, connection: Connection, queue: QueueId) -> Sample:
        assert queue.consumer is not None
        asked_at = clock.monotonic()
        try:
            # This comes first, and fails for any other type of queue, from which a consumer would take messages.
            stored = await read_offset(connection.management, self._vhost.name, queue.name, queue.consumer, DEADLINE)
        except BrokerError as error:
            return Sample(type="stream", problem=await self._explain(connection, queue.name, error))
        try:
            async with self._turn:
                lag = await self._lag(connection, queue.name, stored)
        except BrokerError as error:
            return Sample(type="stream", problem=_unknown(queue.name, error))
        if lag is not None:
            return Sample(Totals(lag, lag, 0), type="stream", read_at=asked_at)
        why = (
            f"The last messages of stream {queue.name!r} cannot be read over AMQP 0-9-1, so it is taken to be behind. "
            "To scale it to zero, publish without compressed sub-batches, and give it a replica on every node with "
            "rabbitmq-streams add_replica. If all its messages have expired, this ends with the next one."
        )
        return Sample(Totals(1, 1, 0), type="stream", read_at=asked_at, probe_error=why)

    async def _lag(self, connection: Connection, name: str, stored: int | None) -> int | None:
        """None if the stream's end cannot be read."""
        if clock.monotonic() - self._unreadable_at.get(name, -math.inf) < UNREADABLE_SECONDS:
            return None
        if self._amqp is None or self._amqp.closed.done() or self._amqp.endpoint != connection.endpoint:
            await self.close()
            self._amqp = await Amqp.connect(connection.endpoint, self._vhost.name, "warren streams")
        count = await self._amqp.count(name)
        if not count or not count.ready:
            self._chunks.pop(name, None)
            return 0
        # One message shows whether there is a new chunk, so an idle stream is not read again and again.
        try:
            start = await read_last_chunk(self._amqp, name, 1)
        except Refused as error:
            if _NO_LOCAL_REPLICA not in str(error):
                raise
            self._unreadable_at[name] = clock.monotonic()
            await self.close()  # The next connection may reach a node that has one.
            return None
        chunk = self._chunks.get(name)
        if start and (chunk is None or chunk.first != start[0]):
            chunk = _Chunk(*(await read_last_chunk(self._amqp, name, WHOLE_CHUNK) or start))
        if start is None or chunk is None:
            self._unreadable_at[name] = clock.monotonic()
            return None
        self._chunks[name] = chunk
        return min(count.ready, chunk.last + 1) if stored is None else max(0, chunk.last - stored)

    async def _explain(self, connection: Connection, name: str, error: BrokerError) -> Verdict:
        try:
            if not await has_stream_management(connection.management, DEADLINE):
                message = "RabbitMQ does not tell the offsets of streams. Enable its plugin rabbitmq_stream_management."
                return Verdict(Reason.UNSUPPORTED, message)
            row = await QueueReader(connection.management, self._vhost.name, DEADLINE).one(name, SETTINGS, ["type"])
        except NotFound:
            return self._missing(f"Stream {name!r}")
        except BrokerError as other:
            if isinstance(other, Unreachable):
                self._brokers.recheck(self._vhost.broker, other)
            return _unknown(name, error)
        if row.get("type") != "stream":
            return Verdict(Reason.INVALID, f"{name!r} is a {row.get('type')} queue and no stream. Name it in queues.")
        return _unknown(name, error)

    def _missing(self, what: str) -> Verdict:
        return Verdict(Reason.WAITING, f"{what} does not exist in {self._vhost} yet. Create it, or correct streams.")

    async def close(self) -> None:
        amqp, self._amqp = self._amqp, None
        if amqp:
            await amqp.close()


def _unknown(name: str, error: BrokerError) -> Verdict:
    return depth_unknown(f"The lag of {name!r} cannot be read", str(error))
