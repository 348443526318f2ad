"""Receiving from a queue and sending to one over AMQP 1.0. Neither looks into a message."""

import asyncio
import itertools
from collections.abc import Callable, Iterable
from enum import IntEnum
from urllib.parse import quote

from warren.broker.errors import BrokerError
from warren.messages.amqp10 import codec
from warren.messages.amqp10.codec import FALSE, NULL, TRUE, uint
from warren.messages.amqp10.session import Address, Frame, Link, Session

_MOST_LINKS = 100
_TRANSFER_OVERHEAD = 128
_TICK_SECONDS = 0.25


class Outcome(IntEnum):
    ACCEPTED = 0x24
    REJECTED = 0x25
    RELEASED = 0x26
    """To a sender: the message reached no queue."""
    MODIFIED = 0x27
    """From a receiver: requeue it. Unlike a released one, it keeps its place in every kind of queue."""


def queue_address(queue: str) -> str:
    return f"/queues/{quote(queue, safe='')}"


def exchange_address(exchange: str, key: str | bytes) -> str:
    return f"/exchanges/{quote(exchange, safe='')}/{quote(key, safe='')}"


class Receiver(Session):
    def __init__(
        self, address: Address, queue: str, on_failure: Callable[[BrokerError], None], timeout_ms: int | None = None
    ) -> None:
        super().__init__(address, on_failure)
        self._source, self._properties = queue_address(queue), NULL
        if timeout_ms:
            self._properties = codec.map_of({codec.symbol("rabbitmq:consumer-timeout"): uint(timeout_ms)})
        self._link: Link | None = None
        self._drained = False
        self._parts: list[bytes] = []
        self._delivery = 0
        self._taken: list[tuple[int, bytes]] = []
        self._unsettled: set[int] = set()

    async def take(self, count: int) -> list[tuple[int, bytes]]:
        """Up to this many of the messages that are ready now, each with the number to settle it by."""
        link = self._link = self._link or await self._attach(self._source, receiving=True, properties=self._properties)
        link.credit, self._drained = count, False
        self._write_flow(link, drain=True)
        await self.until(lambda: self._drained)
        taken, self._taken = self._taken, []
        return taken

    def settle(self, deliveries: Iterable[int], outcome: Outcome) -> None:
        state, numbers = codec.described(outcome, codec.list_of([])), sorted(self._unsettled.intersection(deliveries))
        self._unsettled.difference_update(numbers)
        for _, run in itertools.groupby(enumerate(numbers), lambda each: each[1] - each[0]):
            span = [number for _, number in run]
            self._write(Frame.DISPOSITION, TRUE, uint(span[0]), uint(span[-1]), TRUE, state)

    async def flush(self) -> None:
        """Wait until the queue has acted on all that was settled."""
        # The answer to a drain comes from the queue. While that is busy the session holds settlements back, and has
        # sent them by the time of the first answer.
        if self._link:
            await self.take(0)
            await self.take(0)

    async def leave(self) -> None:
        """Requeue what is not settled, and stop being a consumer."""
        self.settle(self._unsettled, Outcome.MODIFIED)
        await self.flush()
        if link := self._link:
            self._link = None
            await self._detach(link)

    def _on_transfer(self, fields: list[bytes], payload: bytes) -> None:
        if not self._parts:
            self._delivery = codec.scalar(fields[1])
        self._parts.append(payload)
        if not codec.scalar(fields[5]):
            self._taken.append((self._delivery, b"".join(self._parts)))
            self._unsettled.add(self._delivery)
            self._parts = []

    def _on_flow(self, link: Link, delivery_count: int, credit: int) -> None:
        if not credit:
            link.delivery_count, self._drained = delivery_count, True


class Sender(Session):
    """`settled` is told the first and last number of messages that have the same outcome."""

    def __init__(
        self, address: Address, settled: Callable[[int, int, Outcome], None], on_failure: Callable[[BrokerError], None]
    ) -> None:
        super().__init__(address, on_failure)
        self._settled = settled
        self._by_address: dict[str, Link] = {}
        self._unsettled = 0
        self.next_number = 0

    @property
    def is_blocked(self) -> bool:
        """During an alarm, RabbitMQ takes no frames."""
        return self._window <= 0

    async def link_to(self, address: str) -> Link:
        """The routing key is part of the address, so there may be one for each message."""
        if address not in self._by_address:
            if len(self._by_address) == _MOST_LINKS:
                await self.until(lambda: not self._unsettled)
                await self._detach(*self._by_address.values())
                self._by_address.clear()
            self._by_address[address] = await self._attach(address, receiving=False)
        return self._by_address[address]

    async def has_room(self, link: Link) -> bool:
        """Waits a moment for it."""
        try:
            async with asyncio.timeout(_TICK_SECONDS):
                await self.until(lambda: link.credit > 0 and not self.is_blocked, None)
        except TimeoutError:
            return False
        return True

    async def send(self, link: Link, payload: bytes) -> None:
        number, room = uint(self.next_number), self._max_frame - _TRANSFER_OVERHEAD
        self.next_number += 1
        self._unsettled += 1
        link.credit -= 1
        link.delivery_count += 1
        for start in range(0, len(payload), room):
            await self.until(lambda: not self.is_blocked, None)
            self._window -= 1
            self._next_outgoing += 1
            more = codec.encode(start + room < len(payload))
            fields = uint(link.handle), number, codec.binary(number), uint(0), FALSE, more
            self._write(Frame.TRANSFER, *fields, payload=payload[start : start + room])

    def _on_disposition(self, fields: list[bytes]) -> None:
        first = codec.scalar(fields[1])
        last = first if fields[2] == NULL else codec.scalar(fields[2])
        self._unsettled -= last - first + 1
        self._settled(first, last, Outcome(int(codec.undescribed(fields[4])[0])))
