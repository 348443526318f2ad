"""A transfer reads a queue once, to inspect its messages, send some to another queue, or discard them.

A message is acknowledged only after the target has confirmed it. A transfer covers the messages that were
there when it began, so it ends even if each one that it sends comes straight back.
"""

import contextlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from warren.broker.amqp import Amqp
from warren.broker.errors import BrokerError
from warren.messages.amqp10.session import Address
from warren.messages.message import Message, raw_properties
from warren.messages.progress import Outcome, Progress, Wakeup
from warren.messages.safety import QueueSettings
from warren.messages.selection import Selection, fingerprint_of
from warren.messages.source import WINDOW, Held, Receipt, Source
from warren.messages.survey import SurveyingSource
from warren.messages.target import Send, Target

# At a set rate, no more is fetched than this many seconds will use.
_PACED_SECONDS = 10


@dataclass(frozen=True)
class Inspect:
    see: Callable[[Message], None]
    whole: bool = False
    """Whether it must see all of a message, as an export must."""


class Discard:
    """Acknowledge each selected message without sending it anywhere."""


def _needs_survey(queue: QueueSettings, action: Inspect | Discard | Send) -> bool:
    """A survey also tells the time of the last death, but that is not worth an attempt or a delay."""
    if isinstance(action, Send) or (isinstance(action, Inspect) and action.whole):
        return queue.most_returns != 0  # Reading such a queue takes --force.
    return queue.most_returns is None and not queue.retry_delay


class Transfer:
    def __init__(
        self,
        amqp: Amqp,
        queue: QueueSettings,
        selection: Selection,
        action: Inspect | Discard | Send,
        *,
        limit: int | None = None,
        rate: float | None = None,
        amqp10: Address | None = None,
        body: bytes | None = None,
    ) -> None:
        """`amqp10` is None if the source's RabbitMQ has only messages of AMQP 0-9-1, as before 4.0.

        `body` is sent in place of each message's own.
        """
        if selection.exactly:
            limit = min(limit or len(selection.exactly), len(selection.exactly))
        self._unmatched = Counter(selection.exactly)
        self.progress = Progress()
        self._selection, self._action, self._limit, self._rate = selection, action, limit, rate
        self._body = body
        self._wakeup = Wakeup()
        window = min(limit or WINDOW, int(rate * _PACED_SECONDS) if rate else WINDOW)
        if amqp10 and _needs_survey(queue, action):
            self._source: Source = SurveyingSource(amqp, queue, self._wakeup, amqp10, self.progress, window=window)
        else:
            self._source = Source(amqp, queue, self._wakeup, window=window)
        self._target: Target[Receipt | Held] | None = None
        self._next_turn = 0.0

    def stop(self) -> None:
        """Stop once the messages in flight are settled, so that none is duplicated."""
        self.progress.outcome = Outcome.STOPPED
        self._wakeup.stop()

    async def run(self, total: int | None = None) -> Progress:
        """Examine at most `total` messages. A broker error is returned in `failure`, not raised."""
        progress = self.progress
        with raw_properties(), contextlib.ExitStack() as connections:
            connections.callback(self._source.abort)
            try:
                ready = await self._source.ready()
                progress.total = ready if total is None else min(total, ready)
                if isinstance(self._action, Send):
                    target = Target(self._action, self._wakeup, progress, self._done)
                    connections.callback(target.abort)
                    await target.open()
                    self._target = target
                await self._examine()
            except BrokerError as error:
                self._wakeup.fail(error)
            except OSError:  # An export cannot write. Closing the channel would cost each held message an attempt.
                await self._finish()
                raise
            await self._finish()
        progress.failure = self._wakeup.failure
        return progress

    async def _finish(self) -> None:
        if self._target:
            await self._target.close()
        try:
            await self._source.finish()
        except BrokerError as error:
            self._wakeup.fail(error)

    def _should_continue(self) -> bool:
        target = self._target
        healthy = target is None or (target.is_open and not target.refused)
        return healthy and self.progress.outcome is Outcome.DONE and not self._wakeup.failure

    async def _examine(self) -> None:
        progress, source, action, selection = self.progress, self._source, self._action, self._selection
        while self._should_continue() and progress.unseen > 0:
            if progress.selected == self._limit:
                progress.outcome = Outcome.LIMIT
                return
            delivery = await source.next(self._wanted())
            if delivery is None:
                if source.quiet:
                    if self._target and self._target.pending:
                        await self._target.await_confirms(0)
                        source.expect_more()
                    elif await source.is_drained():
                        return
                continue
            receipt, message = delivery
            if isinstance(action, Send) and action.republisher.sent(message.headers):
                source.keep(receipt)  # It has failed again, and a priority put it ahead of older messages.
                continue
            progress.examined += 1
            if not selection.is_from_source(message.headers) or message.exchange in selection.other_exchanges:
                progress.foreign += 1
                source.keep(receipt)
            elif not selection.matches(message) or not self._is_next_twin(message):
                source.keep(receipt)
            elif selection.is_routable and not selection.is_routable(message):
                progress.unroutable += 1
                source.keep(receipt)
            else:
                await self._take(receipt, message)

    def _wanted(self) -> int:
        left = self.progress.unseen
        if self._limit is None or self._selection.is_partial:
            return left
        return min(left, self._limit - self.progress.selected)

    def _is_next_twin(self, message: Message) -> bool:
        """Of messages that are the same in every way, only as many are taken as the selection lists."""
        if not self._selection.exactly:
            return True
        fingerprint = fingerprint_of(message)
        self._unmatched[fingerprint] -= 1
        return self._unmatched[fingerprint] >= 0

    async def _take(self, receipt: Receipt | Held, message: Message) -> None:
        progress, action = self.progress, self._action
        if self._body is not None:
            message = message.with_body(self._body)
        if self._rate:
            await self._pace(1 / self._rate)
        if self._target and len(self._target.pending) >= self._source.window:
            await self._target.await_confirms(self._source.window - 1)
        if not self._should_continue() or (self._target and not await self._target.send(message, receipt)):
            self._source.keep(receipt)
            return
        progress.selected += 1
        if isinstance(action, Inspect):
            self._source.keep(receipt)
            action.see(message)
            progress.done += 1
        elif isinstance(action, Discard):
            self._done(receipt)

    def _done(self, receipt: Receipt | Held) -> None:
        self.progress.done += 1
        self._source.ack(receipt)

    async def _pace(self, interval: float) -> None:
        # A timer's lateness is made up for; a longer hold-up is not, as that would be a burst.
        self._next_turn = max(self._next_turn, time.monotonic() - 0.02) if self._next_turn else time.monotonic()
        while self._should_continue() and (wait := self._next_turn - time.monotonic()) > 0:
            await self._wakeup.wait(wait)
        self._next_turn += interval
