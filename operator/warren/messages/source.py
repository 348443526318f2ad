"""Reading a queue so that each message is either acknowledged or ends up where it was.

A message that is to stay is never published again: it is left unacknowledged, so whatever happens to
this process, the broker still has it, once. Such messages use up their consumer's prefetch, which has a
ceiling, so the consumer is replaced as they add up. The channel is replaced too, though less often,
because RabbitMQ walks past all of a channel's older deliveries to find the one that is acknowledged.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warren.broker.amqp import Amqp, Channel
from warren.broker.errors import NotFound, Refused, Unreachable
from warren.messages.amqp10.links import Receiver
from warren.messages.message import Message
from warren.messages.progress import Wakeup
from warren.messages.safety import QueueSettings

WINDOW = 1000
"""The most messages in flight, and so the most that a kill can copy."""
WINDOW_BYTES = 32 * 2**20
FIRST_WINDOW = 8
CALL_SECONDS = 60.0
IDLE_SECONDS = 1.0
STALL_SECONDS = 60.0
RETURN_SECONDS = 5.0
_KEPT_PER_CHANNEL = 2000
_LONG_CONSUMER_TIMEOUT_MS = 24 * 3600 * 1000


@dataclass(eq=False)
class _ReadChannel:
    channel: Channel
    settled: int = 0
    """Every delivery up to this tag is acknowledged."""
    kept: int = 0
    due: list[int] = field(default_factory=list)


@dataclass(eq=False)
class _Consumer:
    reader: _ReadChannel
    window: int
    tag: str = ""
    seen: int = 0
    kept: int = 0
    last_kept: int = 0


class Receipt(NamedTuple):
    consumer: _Consumer
    tag: int
    redelivered: bool


class Held(NamedTuple):
    """The receipt of a message that was read over AMQP 1.0."""

    receiver: Receiver
    number: int


Delivery = tuple[Receipt | Held, Message]


class Source:
    def __init__(self, amqp: Amqp, queue: QueueSettings, wakeup: Wakeup, *, window: int = WINDOW) -> None:
        self._amqp = amqp
        self.queue = queue.name
        self._timeout_ms = _LONG_CONSUMER_TIMEOUT_MS if queue.accepts_consumer_timeout else None
        self._arguments = {"x-consumer-timeout": self._timeout_ms} if self._timeout_ms else None
        self._wakeup = wakeup
        self._max_window = max(1, min(window, WINDOW))
        self._largest = 1
        self._inbox: deque[tuple[Receipt, Message]] = deque()
        self._readers: list[_ReadChannel] = []
        self._consumers: list[_Consumer] = []
        self._kept = 0
        self._is_quorum = queue.type == "quorum"
        self._others: int | None = None
        """The consumers that the queue had before the first of ours."""
        self._quiet_since: float | None = None
        self.window = self._max_window

    async def ready(self) -> int:
        count = await self._amqp.count(self.queue, CALL_SECONDS)
        if count is None:
            raise NotFound(f"Queue {self.queue!r} was deleted.")
        if self._others is None:
            self._others = count.consumers
        return count.ready

    def _fit_window(self) -> None:
        # Messages that stay cost no memory, and skipping them a few at a time would take too long.
        most = min(WINDOW, max(self._max_window, self._kept))
        self.window = max(1, min(most, WINDOW_BYTES // self._largest))

    def _note_size(self, size: int) -> None:
        if size > self._largest:
            self._largest = size
            self._fit_window()

    async def next(self, wanted: int) -> Delivery | None:
        """None if no message has come yet. `wanted` is how many more the caller expects to ask for."""
        if self._needs_new_consumer():
            # Nothing is known of the messages' size before the first few have come.
            await self._replace_consumer(self.window if self._consumers else min(self.window, FIRST_WINDOW))
        if self._inbox:
            self._quiet_since = None
            delivery = self._inbox.popleft()
            delivery[0].consumer.seen += 1
            return delivery
        await self._idle()
        return None

    async def _idle(self) -> None:
        self._quiet_since = self._quiet_since or time.monotonic()
        await self._wakeup.wait(IDLE_SECONDS)

    async def _fetch(self, count: int, due_by: float) -> list[tuple[Receipt, Message]]:
        """The next `count` messages and no more. Fewer if the queue has no others once `due_by` has passed."""
        await self._replace_consumer(count)
        self.expect_more()
        while (arrived := len(self._inbox)) < count and not self._wakeup.ending:
            await self._idle()
            if len(self._inbox) > arrived:
                self.expect_more()
            elif self._silence() >= IDLE_SECONDS and time.monotonic() > due_by:
                if not await self.ready():
                    break
                if time.monotonic() > due_by + STALL_SECONDS and self._silence() > STALL_SECONDS:
                    raise self._stalled()
        await self._cancel()
        fetched = list(self._inbox)
        self._inbox.clear()
        return fetched

    def _stalled(self) -> Unreachable:
        return Unreachable(f"{self.queue!r} has messages but delivers none. Stop its other consumers.")

    @property
    def quiet(self) -> bool:
        return not self._inbox and self._silence() >= IDLE_SECONDS

    def expect_more(self) -> None:
        self._quiet_since = None

    def _silence(self) -> float:
        return time.monotonic() - self._quiet_since if self._quiet_since else 0.0

    async def is_drained(self) -> bool:
        """Whether the rest of the messages have gone elsewhere: they expired, or another consumer took them."""
        if not await self.ready():
            await self._cancel()  # Its reply comes after any delivery that is still on its way.
            return not self._inbox
        if not self._inbox and self._silence() > STALL_SECONDS:
            raise self._stalled()
        return False

    def _count_kept(self) -> None:
        self._kept += 1
        self._fit_window()

    def keep(self, receipt: Receipt | Held) -> None:
        assert isinstance(receipt, Receipt)
        self._count_kept()
        receipt.consumer.kept += 1
        receipt.consumer.reader.kept += 1
        receipt.consumer.last_kept = receipt.tag

    def ack(self, receipt: Receipt | Held) -> None:
        assert isinstance(receipt, Receipt)
        reader = receipt.consumer.reader
        if not reader.due:
            asyncio.get_running_loop().call_soon(self._flush, reader)
        reader.due.append(receipt.tag)

    async def finish(self) -> None:
        """Wait until the acknowledgements have arrived, and requeue everything else."""
        for reader in self._readers:
            self._flush(reader)
            await self._round_trip(reader)
        # A channel holds acknowledgements back while a quorum queue is busy, and forgets them if it closes.
        # The reply to a cancel comes through the queue's log, by when the channel has sent them all.
        await self._cancel()
        # Unlike a closed channel, a nack costs a message no attempt on 4.3. One for each consumer keeps the order.
        for consumer in self._consumers:
            if consumer.last_kept and consumer.reader.channel.raw.is_open:
                consumer.reader.channel.raw.basic_nack(consumer.last_kept, multiple=True, requeue=True)
        for reader in self._readers:
            if reader.channel.raw.is_open:
                reader.channel.raw.basic_nack(0, multiple=True, requeue=True)
            await self._round_trip(reader)
        deadline = time.monotonic() + RETURN_SECONDS
        while time.monotonic() < deadline:
            count = await self._amqp.count(self.queue, CALL_SECONDS)
            if count is None or self._others or count.ready >= self._kept + len(self._inbox):
                return
            # A quorum queue counts a cancelled consumer until it has taken back that consumer's messages.
            if self._is_quorum and not count.consumers:
                return
            await asyncio.sleep(0.05)

    def abort(self) -> None:
        """Let go of any connection of its own, however the work has ended."""

    def _needs_new_consumer(self) -> bool:
        if not self._consumers or not (consumer := self._consumers[-1]).tag:
            return True
        ill_fitting = self.window > 2 * consumer.window or self.window < consumer.window // 2
        return 2 * consumer.kept >= consumer.window or (ill_fitting and consumer.seen >= consumer.window)

    async def _replace_consumer(self, window: int) -> None:
        await self._cancel()
        if not self._readers or self._readers[-1].kept > max(_KEPT_PER_CHANNEL, self._kept // 16):
            channel = await self._amqp.channel(CALL_SECONDS)
            channel.closed.add_done_callback(lambda closed: self._wakeup.fail(closed.result()))
            channel.raw.add_on_cancel_callback(self._on_cancel)
            self._readers.append(_ReadChannel(channel))
        consumer = _Consumer(self._readers[-1], window)
        self._consumers.append(consumer)
        channel = consumer.reader.channel

        def deliver(_: object, method: Any, properties: Any, body: bytes) -> None:
            message = Message.parse(method.exchange, method.routing_key, properties.raw, body)
            self._note_size(len(body) + len(properties.raw))
            self._inbox.append((Receipt(consumer, method.delivery_tag, method.redelivered), message))
            self._wakeup.notify()

        await channel.call(lambda done: channel.raw.basic_qos(prefetch_count=window, callback=done), CALL_SECONDS)
        reply = await channel.call(
            lambda done: channel.raw.basic_consume(self.queue, deliver, arguments=self._arguments, callback=done),
            CALL_SECONDS,
        )
        consumer.tag = reply.method.consumer_tag

    async def _cancel(self) -> None:
        if self._consumers and (consumer := self._consumers[-1]).tag:
            tag, consumer.tag = consumer.tag, ""
            channel = consumer.reader.channel
            await channel.call(lambda done: channel.raw.basic_cancel(tag, callback=done), CALL_SECONDS)

    def _on_cancel(self, _: object) -> None:
        self._wakeup.fail(Refused(f"RabbitMQ stopped delivering from {self.queue!r}: it was deleted, or is down."))

    async def _round_trip(self, reader: _ReadChannel) -> None:
        await reader.channel.call(
            lambda done: reader.channel.raw.basic_qos(prefetch_count=1, callback=done), CALL_SECONDS
        )

    def _flush(self, reader: _ReadChannel) -> None:
        tags, reader.due = sorted(reader.due), []
        if not tags or not reader.channel.raw.is_open:
            return
        # One frame can stand for many only where no message that stays, or is unconfirmed, lies below them.
        if tags[-1] == reader.settled + len(tags):
            reader.settled = tags[-1]
            reader.channel.raw.basic_ack(tags[-1], multiple=True)
        else:
            for tag in tags:
                reader.channel.raw.basic_ack(tag)
