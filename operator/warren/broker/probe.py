"""Passive declares of many queues, several times a second, on one connection.

pika sends a channel's next call only once the last is answered, which costs two wake-ups a queue. Here a
whole round goes out in one write, and RabbitMQ answers in order. One queue could then hold up all behind it
(a classic queue on a dead node does, for a minute), so a channel that stalls is left to that queue alone.
"""

import asyncio
import functools
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from pika import frame, spec

from warren.broker.amqp import Amqp, Channel, Count, cause_of
from warren.broker.errors import Refused, Unreachable

STALL_SECONDS = 0.5
MOST_STALLED = 8
OPEN_SECONDS = 5.0

Listener = Callable[[str, Count | Refused], None]


# Most answers repeat, and identical objects are quick to compare.
_count = functools.lru_cache(maxsize=1024)(Count)


@functools.lru_cache(maxsize=16384)
def _passive_declare(channel: int, queue: str) -> bytes:
    return frame.Method(channel, spec.Queue.Declare(queue=queue, passive=True)).marshal()


class _Pipeline:
    """A channel, and the queues that were declared on it and have not answered yet."""

    def __init__(self, amqp: Amqp, channel: Channel, listener: Listener) -> None:
        self._amqp = amqp
        self._listener = listener
        self._answered: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.channel = channel
        self._number = channel.raw.channel_number
        self.pending: deque[str] = deque()
        channel.raw.add_callback(self._on_reply, [spec.Queue.DeclareOk], one_shot=False)
        amqp.on_count(self.on_count)

    async def ask(self, queues: Sequence[str]) -> list[str]:
        """Returns the queues unanswered when the channel closed or stalled. The first of them is the cause."""
        self.pending.extend(queues)
        self._answered = asyncio.get_running_loop().create_future()
        self._amqp.send(b"".join(_passive_declare(self._number, queue) for queue in queues))
        ends: list[asyncio.Future[Any]] = [self._answered, self.channel.closed]
        before = None
        while self.pending and len(self.pending) != before and not self.channel.closed.done():
            before = len(self.pending)
            await asyncio.wait(ends, timeout=STALL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        unanswered = list(self.pending)
        self.pending.clear()
        return unanswered

    def _on_reply(self, reply: Any) -> None:
        self.on_count(reply.channel_number, reply.method.message_count, reply.method.consumer_count)

    def on_count(self, channel: int, ready: int, consumers: int) -> None:
        if self.pending and channel == self._number:
            self._listener(self.pending.popleft(), _count(ready, consumers))
            if not self.pending:
                self._answered.set_result(None)


class Probe:
    """`listener` is called with each answer as it arrives: a count, or why the broker gives none for that queue."""

    def __init__(self, amqp: Amqp, listener: Listener) -> None:
        self.amqp = amqp
        self._listener = listener
        self._pipeline: _Pipeline | None = None
        self._stalled: dict[str, Channel] = {}

    async def ask(self, queues: Sequence[str]) -> None:
        """Raises BrokerError when the connection is of no more use."""
        self._stalled = {queue: channel for queue, channel in self._stalled.items() if not channel.closed.done()}
        queues = [queue for queue in queues if queue not in self._stalled]
        while True:
            # Opened even with nothing left to ask: it is what tells a stalled queue from a dead connection.
            if self._pipeline is None or self._pipeline.channel.closed.done():
                self._pipeline = _Pipeline(self.amqp, await self.amqp.channel(OPEN_SECONDS), self._listener)
            unanswered = await self._pipeline.ask(queues) if queues else []
            if not unanswered:
                return
            channel, self._pipeline = self._pipeline.channel, None
            self._set_aside(unanswered[0], channel)
            queues = unanswered[1:]

    def _set_aside(self, queue: str, channel: Channel) -> None:
        if channel.closed.done():
            error = channel.closed.result()
            if self.amqp.closed.done() or not isinstance(error, Refused):
                raise cause_of(channel.closed)
            self._listener(queue, error)
        elif len(self._stalled) < MOST_STALLED:
            channel.close()  # The broker gets to this once the queue has answered, and it is then asked again.
            self._stalled[queue] = channel
        else:
            raise Unreachable(f"{self.amqp.endpoint.amqp_url} does not answer for its queues. Check RabbitMQ.")
