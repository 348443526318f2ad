"""Reading each message over the protocol that keeps it whole, on RabbitMQ 4.

Neither protocol shows that a message was converted for it. But over AMQP 1.0 one can tell the messages that have
something which 0-9-1 lacks. So a stretch of the queue is first surveyed over 1.0. Those messages stay with that
connection. The others are handed back and fetched again over 0-9-1, and the two kinds are put back in their order.

What is handed back must be the next to be delivered. A quorum queue puts it behind the messages that were returned
earlier, so a stretch goes on to the last of those. It is the whole queue where redeliveries are delayed, and where
there is a single active consumer. That consumer has to change, so there the messages that need 1.0 come first.
"""

import asyncio
import contextlib
import os
import tempfile
import time
from collections import deque
from datetime import datetime
from typing import NamedTuple

from warren.broker.amqp import Amqp
from warren.broker.errors import BrokerError, Refused
from warren.messages.amqp10 import codec
from warren.messages.amqp10.links import Outcome, Receiver
from warren.messages.amqp10.sections import ROUTING_KEY, Section, Sections
from warren.messages.amqp10.session import Address, Crashed
from warren.messages.amqp10_view import has_bytes_shown_as_text, is_converted_from, view_of
from warren.messages.header_values import has_decimal
from warren.messages.message import Message
from warren.messages.progress import Progress, Wakeup
from warren.messages.safety import QueueSettings
from warren.messages.source import FIRST_WINDOW, Delivery, Held, Receipt, Source

_BYTES_IN_MEMORY = 8 * 2**20


class _Stored(NamedTuple):
    """Where a message waits in the temporary file."""

    start: int
    size: int


class _Deferred(NamedTuple):
    """It stays with the 1.0 connection, and waits for its turn."""

    position: int
    receipt: Held
    stored: _Stored


class _Awaited(NamedTuple):
    position: int
    died: datetime | None
    stored: _Stored | None
    """Only where the other view has yet to tell which protocol the message needs."""


def _likeness(key: str | bytes, body: bytes) -> int:
    """What both protocols show alike."""
    return hash((key.encode() if isinstance(key, str) else key, body))


class SurveyingSource(Source):
    def __init__(
        self, amqp: Amqp, queue: QueueSettings, wakeup: Wakeup, address: Address, progress: Progress, *, window: int
    ) -> None:
        super().__init__(amqp, queue, wakeup, window=window)
        self._settings, self._address, self._progress = queue, address, progress
        self._receiver: Receiver | None = None
        self._position = 0
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._ordered: deque[Delivery | _Deferred] = deque()
        self._deferred: deque[_Deferred] = deque()
        self._to_hand_back: list[int] = []
        self._to_survey = 0
        """How many more the stretch may have."""
        self._awaited: dict[int, list[_Awaited]] = {}
        self._awaited_count = 0
        self._due_by = 0.0
        self._undecided = 0
        """Messages of the 1.0 connection that are neither kept nor acknowledged."""
        self._left_behind = 0
        """Those that are kept."""
        self._given_up = 0
        """Kept ones that were requeued to let a single active consumer change. They turn up among the fetched."""
        self._accepted: list[int] = []
        self._to_sift = 0
        self._sifted_out: list[Receipt] = []
        self._may_sift = True
        """False if the last sifting found no cause of the crash before it."""

    async def next(self, wanted: int) -> Delivery | None:
        while not self._ordered:
            try:
                await self._read(wanted)
                break
            except Crashed:
                if not self._may_sift:
                    raise
                self._may_sift = False
                await self._start_sifting()
        if not self._ordered:
            await self._idle()
            return None
        self._quiet_since = None
        delivery = self._ordered.popleft()
        if isinstance(delivery, _Deferred):
            delivery = delivery.receipt, view_of(self._load(delivery.stored))
        if (sections := delivery[1].sections) and isinstance(delivery[0], Held) and self._is_on_last_attempt(sections):
            self._progress.on_last_attempt += not sections.needs_amqp10(self._address.version)
        return delivery

    async def is_drained(self) -> bool:
        return not self._awaited_count and await super().is_drained()

    def keep(self, receipt: Receipt | Held) -> None:
        if isinstance(receipt, Receipt):
            super().keep(receipt)
        elif receipt.receiver is self._receiver:
            self._undecided -= 1
            self._left_behind += 1
            self._count_kept()

    def ack(self, receipt: Receipt | Held) -> None:
        if isinstance(receipt, Receipt):
            super().ack(receipt)
        elif receipt.receiver is self._receiver:
            self._undecided -= 1
            if not self._accepted:
                asyncio.get_running_loop().call_soon(self._accept)
            self._accepted.append(receipt.number)

    def _accept(self) -> None:
        if self._receiver:
            self._receiver.settle(self._accepted, Outcome.ACCEPTED)
        self._accepted = []

    async def finish(self) -> None:
        try:
            if receiver := self._receiver:
                self._accept()
                with contextlib.suppress(Crashed):
                    await receiver.leave()
        finally:
            await super().finish()
            if self._receiver:
                await self._receiver.close()

    def abort(self) -> None:
        self._file.close()
        if self._receiver:
            self._receiver.abort()

    def _batch_size(self, wanted: int) -> int:
        # Nothing is known of the messages' size before the first few have come.
        return min(wanted, self.window if self._position else min(self.window, FIRST_WINDOW))

    async def _read(self, wanted: int) -> None:
        while not self._ordered and not self._wakeup.ending:
            if self._to_sift:
                await self._sift()
            elif self._to_survey or not self._awaited_count:
                if not await self._survey(wanted) and not self._awaited_count:
                    return
            elif self._to_hand_back:
                if self._settings.single_consumer and self._undecided:
                    return
                await self._hand_back()
            else:
                await self._fetch_again()

    async def _survey(self, wanted: int) -> int:
        """Look at one batch. Returns how many messages it had."""
        if self._receiver is None:
            receiver = Receiver(self._address, self.queue, self._on_failure, self._timeout_ms)
            self._receiver = await receiver.open("warren: survey")
        if not self._awaited_count:
            self._file.truncate(0)
        taken = await self._receiver.take(min(self.window, self._to_survey) or self._batch_size(wanted))
        were_returned = False
        for number, payload in taken:
            self._position += 1
            self._note_size(len(payload))
            try:
                sections = Sections.parse(payload)
                were_returned = sections.is_redelivered
                self._sort(Held(self._receiver, number), sections, payload)
            except codec.MALFORMED:
                self._progress.unreadable += 1
                self._count_kept()
        queue = self._settings
        goes_on = queue.single_consumer or queue.retry_delay or (were_returned and queue.type == "quorum")
        if not (taken and goes_on and self._awaited_count):
            self._to_survey = 0
        else:
            self._to_survey = self._to_survey - len(taken) if self._to_survey else await self.ready()
        self._progress.surveyed = self._progress.examined + self._awaited_count + len(self._deferred)
        return len(taken)

    def _sort(self, receipt: Held, sections: Sections, payload: bytes) -> None:
        if not sections.needs_amqp10(self._address.version):
            if not self._is_on_last_attempt(sections):
                self._await_again(sections, payload)
                self._to_hand_back.append(receipt.number)
                return
            if self._settings.keeps_dead_letters:  # This view may lack headers, and the dead letter will have them.
                receipt.receiver.settle([receipt.number], Outcome.MODIFIED)
                self._progress.dead_lettered += 1
                return
        message = view_of(sections)
        if self._awaited_count and not self._settings.single_consumer:
            self._deferred.append(_Deferred(self._position, receipt, self._store(payload)))
        else:
            self._ordered.append((receipt, message))
        self._undecided += 1

    def _store(self, payload: bytes) -> _Stored:
        try:
            return _Stored(self._file.seek(0, os.SEEK_END), self._file.write(payload))
        except OSError as error:
            raise Refused(
                f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with room"
            ) from None

    def _load(self, stored: _Stored) -> Sections:
        self._file.seek(stored.start)
        return Sections.parse(self._file.read(stored.size))

    def _is_on_last_attempt(self, sections: Sections) -> bool:
        """Handing it back would dead-letter or destroy it."""
        limit = self._settings.most_returns
        if limit is None:
            return False
        returns = codec.scalar(sections.annotation("x-delivery-count")) if sections.is_redelivered else 0
        return (returns or 0) >= limit

    def _await_again(self, sections: Sections, payload: bytes) -> None:
        has_bytes = any(value[0] in codec.BINARY for value in sections.entries(Section.APPLICATION_PROPERTIES).values())
        awaited = _Awaited(self._position, sections.last_death(), self._store(payload) if has_bytes else None)
        likeness = _likeness(codec.content(sections.annotation(ROUTING_KEY)), sections.data or b"")
        self._awaited.setdefault(likeness, []).append(awaited)
        self._awaited_count += 1

    def _forget_awaited(self) -> None:
        self._awaited.clear()
        self._awaited_count = 0

    async def _hand_back(self) -> None:
        assert self._receiver
        for twins in self._awaited.values():
            twins.reverse()  # They are taken from the end.
        self._accept()
        self._receiver.settle(self._to_hand_back, Outcome.MODIFIED)
        self._to_hand_back = []
        await self._receiver.flush()
        if self._settings.single_consumer:
            await self._receiver.leave()
            self._given_up, self._left_behind = self._given_up + self._left_behind, 0
        self._due_by = time.monotonic() + self._settings.retry_delay
        if self._settings.retry_delay:
            self._progress.waiting = f"{self.queue!r} delays each message that is read twice. Waiting for that."

    async def _fetch_again(self) -> None:
        expected = self._awaited_count + self._given_up
        for receipt, message in await self._fetch(min(self.window, self._awaited_count), self._due_by):
            # One that was never delivered was not surveyed, however like a surveyed one it is.
            if receipt.redelivered and (position := self._recognize(message)):
                while self._deferred and self._deferred[0].position < position:
                    self._ordered.append(self._deferred.popleft())
                self._ordered.append((receipt, message))
                continue
            # It was not surveyed, so it may have been converted.
            super().keep(receipt)
            if self._given_up:
                self._given_up -= 1
            else:
                self._progress.out_of_turn += 1
        # Those that do not come have expired, or another consumer has them. Any that come back are surveyed anew.
        none_came = expected == self._awaited_count + self._given_up and time.monotonic() > self._due_by
        if none_came or not self._awaited_count:
            self._forget_awaited()
            self._ordered.extend(self._deferred)
            self._deferred.clear()

    def _recognize(self, message: Message) -> int | None:
        """Its position in the survey. The message gains what the survey saw of it."""
        if not (twins := self._awaited.get(_likeness(message.routing_key, message.body))):
            return None
        position, died, stored = twins.pop()
        self._awaited_count -= 1
        if stored and has_bytes_shown_as_text(sections := self._load(stored), message):
            # The survey's copy is what gets sent, so it must not be that of a twin which another consumer has taken.
            if not is_converted_from(sections, message):
                return None
            message.sections = sections
        message.died = died
        return position

    def _on_failure(self, error: BrokerError) -> None:
        if not isinstance(error, Crashed):
            self._wakeup.fail(error)

    async def _start_sifting(self) -> None:
        """RabbitMQ drops a 1.0 connection at a message with a decimal header. Only 0-9-1 can have published that.

        The messages of that connection are then behind any that were returned earlier, so all have to be sifted.
        """
        if self._receiver:
            await self._receiver.close()
        self._receiver, self._to_hand_back, self._undecided, self._left_behind = None, [], 0, 0
        self._forget_awaited()
        self._deferred.clear()
        await self._await_requeue()
        self._to_survey, self._to_sift = 0, await self.ready()

    async def _sift(self) -> None:
        """Take the messages with a decimal from one batch. After the last batch, hand the others back."""
        fetched = await self._fetch(self._batch_size(self._to_sift), 0)
        self._position += len(fetched)
        self._to_sift = self._to_sift - len(fetched) if fetched else 0
        for receipt, message in fetched:
            if has_decimal(message.headers):
                self._ordered.append((receipt, message))
                self._may_sift = True
            else:
                self._sifted_out.append(receipt)
        if not self._to_sift:
            for receipt in self._sifted_out:
                receipt.consumer.reader.channel.raw.basic_nack(receipt.tag, requeue=True)
            self._sifted_out = []
            for reader in self._readers:
                await self._round_trip(reader)

    async def _await_requeue(self) -> None:
        """Until RabbitMQ has noticed that the connection is gone, its messages are not at the head of the queue."""
        for _ in range(20):
            count = await self._amqp.count(self.queue)
            if count is None or not count.consumers:
                return
            await asyncio.sleep(0.05)
