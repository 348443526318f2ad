"""Publishing messages that come from a file, with confirms."""

from collections.abc import Iterable

from warren.broker.errors import BrokerError
from warren.messages.message import Message
from warren.messages.progress import Outcome, Progress, Wakeup
from warren.messages.source import WINDOW, WINDOW_BYTES
from warren.messages.target import Send, Target


class Publishing:
    """Each message comes with the number of its line."""

    def __init__(self, send: Send, messages: Iterable[tuple[int, Message]], total: int) -> None:
        self._messages = messages
        self._wakeup = Wakeup()
        self.progress = Progress(total=total)
        self._target = Target(send, self._wakeup, self.progress, self._confirmed)
        self.skipped: list[int] = []
        self.resume_at: int | None = None
        """After an early end: the first line that was not confirmed."""

    def stop(self) -> None:
        self.progress.outcome = Outcome.STOPPED
        self._wakeup.stop()

    async def run(self) -> Progress:
        """A broker error is returned in `failure`, not raised."""
        target = self._target
        await target.open()
        try:
            await self._send_all()
        except BrokerError as error:
            self._wakeup.fail(error)
        except BaseException:
            target.abort()
            raise
        await target.close()
        unconfirmed = [*target.pending.values(), *target.refused, self.resume_at]
        self.resume_at = min(filter(None, unconfirmed), default=None)
        self.progress.failure = self._wakeup.failure
        return self.progress

    async def _send_all(self) -> None:
        target, progress, largest = self._target, self.progress, 1
        for line, message in self._messages:
            self.resume_at = line
            largest = max(largest, len(message.body) + len(message.fields.get("headers", b"")))
            await target.await_confirms(min(WINDOW - 1, WINDOW_BYTES // largest))
            if progress.outcome is not Outcome.DONE or target.refused or not target.is_open:
                return
            if await target.send(message, line):
                progress.selected += 1
            elif progress.large_bodies + progress.large_headers + progress.need_amqp10 > len(self.skipped):
                self.skipped.append(line)
            else:
                return
            progress.examined += 1
        self.resume_at = None

    def _confirmed(self, _: int) -> None:
        self.progress.done += 1
