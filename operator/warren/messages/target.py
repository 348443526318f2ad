"""Publishing to one queue, and reporting which messages it has confirmed.

Frames are put together here: pika's publish encodes the same method anew for each message.
"""

import asyncio
import contextlib
import functools
import itertools
import struct
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pika import frame, spec

from warren.broker.amqp import LARGEST_MESSAGE, Amqp, Channel
from warren.broker.errors import BrokerError, NotFound, Refused, Unauthorized, Unreachable
from warren.messages.amqp10 import links
from warren.messages.amqp10.session import Address
from warren.messages.exchange import PREFIX, declare_exchange, delete_exchange
from warren.messages.headers import Purpose, Republisher
from warren.messages.message import Message
from warren.messages.progress import Outcome, Progress, Wakeup
from warren.messages.safety import QueueSettings
from warren.messages.source import CALL_SECONDS, STALL_SECONDS

_FRAME_START = struct.Struct(">BHI")  # Type, channel, size of the payload.
_FRAME_END = bytes([spec.FRAME_END])
_CONTENT_HEADER = struct.Struct(">HxxQ")  # Class, size of the body. The properties follow.
_TICK_SECONDS = 0.25
_ALWAYS_ACCEPTED_BYTES = 4096

R = TypeVar("R")


@dataclass(frozen=True)
class Send:
    amqp: Amqp
    """Not the source's connection: an alarm blocks a connection that publishes, acknowledgements and all."""
    queue: QueueSettings
    republisher: Republisher
    free_slots: int | None = None
    amqp10: Address | None = None
    """None if the target's RabbitMQ cannot take a message over AMQP 1.0."""
    is_exchange: bool = False
    """Whether `queue` names an exchange, which then routes the messages."""


class CannotKeepKeys(Unauthorized):
    def __init__(self, user: str, queue: str) -> None:
        pattern = "^" + PREFIX.replace(".", r"\.")
        login = f"RabbitMQ user {user!r}" if user else "the Broker's OAuth 2 client"
        super().__init__(
            f"To keep routing keys, {login} needs the permissions configure, write and read on "
            f"{pattern}.* and write on {queue!r}. Have them granted"
        )


@functools.lru_cache(maxsize=256)
def _publish_frame(channel: int, exchange: str, key: str | bytes) -> bytes:
    return frame.Method(channel, spec.Basic.Publish(exchange=exchange, routing_key=key, mandatory=True)).marshal()


class Target(Generic[R]):
    """Each message comes with a receipt, which is passed to `confirmed` once the queue has the message."""

    _channel: Channel

    def __init__(self, send: Send, wakeup: Wakeup, progress: Progress, confirmed: Callable[[R], None]) -> None:
        self._send, self._amqp, self._queue = send, send.amqp, send.queue.name
        self._wakeup, self._progress, self._confirmed = wakeup, progress, confirmed
        self._exchange = self._queue if send.is_exchange else None
        self._sender: links.Sender | None = None
        self._is_sending_amqp10 = False
        self._largest_accepted = _ALWAYS_ACCEPTED_BYTES
        # A classic queue refuses a body that is larger than its whole limit, however empty it is.
        self._max_body = (send.queue.type == "classic" and send.queue.max_bytes) or LARGEST_MESSAGE
        self._sent = 0
        self._lost = False
        self._is_trying_size = False
        self.pending: dict[int, R] = {}
        self.refused: list[R] = []

    async def open(self) -> None:
        await self._open_channel()
        republisher = self._send.republisher
        # A user without the right must find that out before the first message moves. A file may have no keys to keep.
        if republisher.keep_key and not self._exchange and republisher.purpose is not Purpose.PUBLISH:
            await self._declare_exchange()

    async def _declare_exchange(self) -> None:
        try:
            self._exchange = await declare_exchange(self._amqp, self._queue)
        except Unauthorized:
            raise CannotKeepKeys(self._amqp.endpoint.username, self._queue) from None

    async def _open_channel(self) -> None:
        channel = self._channel = await self._amqp.channel(CALL_SECONDS)
        self._last_tag = 0
        self._max_payload: int = channel.raw.connection.params.frame_max - _FRAME_START.size - len(_FRAME_END)
        channel.closed.add_done_callback(self._on_close)
        channel.raw.add_on_return_callback(self._on_return)
        channel.raw.connection.add_on_connection_blocked_callback(self._on_alarm)
        channel.raw.connection.add_on_connection_unblocked_callback(self._on_alarm)
        await channel.call(lambda done: channel.raw.confirm_delivery(self._on_confirm, done), CALL_SECONDS)

    async def close(self) -> None:
        """Wait for the last confirms, and find out why the queue refused a message, if it did."""
        await self.await_confirms(0)
        if self._sender:
            await self._sender.close()
        if self._exchange and not self._send.is_exchange:
            await delete_exchange(self._amqp, self._exchange)
        await asyncio.sleep(0)  # Lets a channel that has just closed report why.
        if not self.refused:
            return
        if self._send.is_exchange:
            self._wakeup.fail(
                Refused(f"A queue of exchange {self._queue!r} refused a message: it is full, or is down.")
            )
        with contextlib.suppress(BrokerError):
            if await self._amqp.count(self._queue) is None:
                self._wakeup.fail(self._gone())
        if self._send.queue.max_length is None and self._send.queue.max_bytes is None:
            causes = "it was deleted, lost its leader, or has just been given a limit"
            self._wakeup.fail(Refused(f"Queue {self._queue!r} refused a message: {causes}."))
        if not self._wakeup.failure:
            self._progress.outcome = Outcome.FULL

    def abort(self) -> None:
        """Let go of its own connection, however the work has ended."""
        if self._sender:
            self._sender.abort()

    @property
    def is_open(self) -> bool:
        return self._channel.raw.is_open and not self._lost

    async def send(self, message: Message, receipt: R) -> bool:
        """False if the message was not sent. The progress or the wakeup's failure then says why."""
        progress, edit, size = self._progress, self._send.republisher.edit(message), len(message.body)
        properties = b"" if message.sections else message.edited(edit)
        key = edit.original_key if self._send.republisher.keep_key else self._queue
        if message.sections and not self._send.amqp10:
            progress.need_amqp10 += 1
            return False
        # Properties cannot be split. RabbitMQ delivers them at any size, but cuts off who sends more than a frame.
        if _CONTENT_HEADER.size + len(properties) > self._max_payload:
            progress.large_headers += 1
            return False
        if size > self._max_body:
            progress.large_bodies += 1
            return False
        if self._sent == self._send.free_slots:
            progress.outcome = Outcome.FULL
            return False
        if key != self._queue and not self._exchange:
            await self.await_confirms(0)  # An alarm would block the declaration too.
            await self._declare_exchange()
        if self._is_sending_amqp10 != bool(message.sections):
            await self.await_confirms(0)  # Messages on two connections could overtake each other.
            if not self.is_open or self.refused:
                return False
            self._is_sending_amqp10 = bool(message.sections)
        if message.sections:
            if not await self._write_amqp10(key, message.sections.edited(edit), receipt):
                return False
        elif size <= self._largest_accepted:
            self._write(key, properties, message.body, receipt)
        elif not await self._write_alone(key, properties, message.body, receipt):
            return False
        self._sent += 1
        progress.without_user_id += edit.remove_user_id
        progress.with_new_key += key != edit.original_key
        return True

    def _exchange_for(self, key: str | bytes) -> str:
        """The default exchange reaches this queue and no other, and needs nothing declared."""
        return "" if key == self._queue and not self._send.is_exchange else self._exchange or ""

    async def _write_amqp10(self, key: str | bytes, payload: bytes, receipt: R) -> bool:
        assert self._send.amqp10
        if self._sender is None:
            self._sender = await links.Sender(self._send.amqp10, self._on_settled, self._abandon).open("warren: send")
        sender, exchange = self._sender, self._exchange_for(key)
        link = await sender.link_to(
            links.exchange_address(exchange, key) if exchange else links.queue_address(self._queue)
        )
        if 0 < link.max_message_size < len(payload):
            self._progress.large_bodies += 1
            return False
        deadline = time.monotonic() + STALL_SECONDS
        while not await sender.has_room(link):
            if sender.is_blocked:
                self._progress.blocked, deadline = "an alarm", time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                self._abandon(self._stalled())
            if self._wakeup.ending:
                return False
        self._progress.blocked = None
        self.pending[sender.next_number] = receipt
        await sender.send(link, payload)
        return True

    def _on_settled(self, first: int, last: int, outcome: links.Outcome) -> None:
        if outcome is links.Outcome.RELEASED:
            self._on_return()
        self._settle(range(first, last + 1), accepted=outcome is links.Outcome.ACCEPTED)

    async def _write_alone(self, key: str | bytes, properties: bytes, body: bytes, receipt: R) -> bool:
        """Send a body that is larger than any before it, with no other message in flight.

        Only trying shows RabbitMQ's `max_message_size`. It closes the channel, and would confirm none of the others.
        """
        await self.await_confirms(0)
        if not self.is_open or self.refused:
            return False
        self._is_trying_size = True
        self._write(key, properties, body, receipt)
        await self.await_confirms(0)
        too_large = self._channel.closed.done() and _is_too_large(self._channel.closed.result())
        if too_large:
            self._max_body = len(body) - 1
            self._progress.large_bodies += 1
            self.pending.clear()
            await self._open_channel()
        else:
            self._largest_accepted = len(body)
        self._is_trying_size = False
        return not too_large

    def _write(self, key: str | bytes, properties: bytes, body: bytes, receipt: R) -> None:
        header = _CONTENT_HEADER.pack(spec.BasicProperties.INDEX, len(body)) + properties
        self._last_tag += 1
        self.pending[self._last_tag] = receipt
        if not self._channel.raw.is_open:
            return
        publish = _publish_frame(self._channel.raw.channel_number, self._exchange_for(key), key)
        self._amqp.send(publish + self._frame(spec.FRAME_HEADER, header))
        for start in range(0, len(body), self._max_payload):
            self._amqp.send(self._frame(spec.FRAME_BODY, body[start : start + self._max_payload]))

    def _frame(self, kind: int, payload: bytes) -> bytes:
        return _FRAME_START.pack(kind, self._channel.raw.channel_number, len(payload)) + payload + _FRAME_END

    async def await_confirms(self, at_most: int) -> None:
        """An alarm is waited out: what has been sent arrives when it ends, so giving up would duplicate that."""
        waiting, deadline = len(self.pending), time.monotonic() + STALL_SECONDS
        while len(self.pending) > at_most and self.is_open:
            if self._progress.blocked or len(self.pending) < waiting:
                waiting, deadline = len(self.pending), time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                self._abandon(self._stalled())
            await self._wakeup.wait(_TICK_SECONDS)

    def _stalled(self) -> Unreachable:
        return Unreachable(f"{self._queue!r} confirms no message. Check that it has a leader.")

    def _abandon(self, error: BrokerError) -> None:
        """Ignore all later confirms, so that their messages stay in the source."""
        self._lost = True
        self._wakeup.fail(error)

    def _on_confirm(self, reply: Any) -> None:
        last = reply.method.delivery_tag
        tags = list(itertools.takewhile(lambda n: n <= last, self.pending)) if reply.method.multiple else [last]
        self._settle(tags, accepted=isinstance(reply.method, spec.Basic.Ack))

    def _settle(self, tags: Iterable[int], *, accepted: bool) -> None:
        if self._lost:
            return
        settle = self._confirmed if accepted else self.refused.append
        for tag in tags:
            if tag in self.pending:
                settle(self.pending.pop(tag))
        self._wakeup.notify()

    def _on_return(self, *_: object) -> None:
        # A message that reached no queue is confirmed all the same.
        self._abandon(self._gone())

    def _gone(self) -> NotFound:
        if self._send.is_exchange:
            return NotFound(f"Exchange {self._queue!r} was deleted, or has lost a binding.")
        return NotFound(f"Queue {self._queue!r} was deleted.")

    def _on_close(self, closed: asyncio.Future[BrokerError]) -> None:
        error = closed.result()
        if isinstance(error, NotFound):  # The temporary exchange is deleted with the queue.
            self._wakeup.fail(self._gone())
        elif _is_too_large(error) and self._is_trying_size:
            self._wakeup.notify()
        else:
            self._wakeup.fail(error)

    def _on_alarm(self, _: object, notice: Any) -> None:
        self._progress.blocked = getattr(notice.method, "reason", None)
        self._wakeup.notify()


def _is_too_large(error: BrokerError) -> bool:
    return "is larger than" in str(error)
