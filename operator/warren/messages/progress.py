"""The state that a running transfer shares with pika's callbacks and with the progress bar."""

import asyncio
import contextlib
from dataclasses import dataclass
from enum import Enum, auto

from warren.broker.errors import BrokerError


class Outcome(Enum):
    DONE = auto()
    LIMIT = auto()
    FULL = auto()
    STOPPED = auto()


@dataclass
class Progress:
    total: int = 0
    examined: int = 0
    surveyed: int = 0
    """Looked at over AMQP 1.0, which may run far ahead of `examined`."""
    selected: int = 0
    done: int = 0
    """Seen, discarded, or sent and confirmed."""
    foreign: int = 0
    """Another queue's dead letters."""
    without_user_id: int = 0
    with_new_key: int = 0
    """Sent with the queue's name in place of their original routing key."""
    large_headers: int = 0
    """Not sent, because their properties do not fit in a frame."""
    large_bodies: int = 0
    """Not sent, because their body is larger than RabbitMQ or the target takes."""
    need_amqp10: int = 0
    """Not sent, because only AMQP 1.0 keeps them whole, and the target's RabbitMQ is older than 4.0."""
    unreadable: int = 0
    """Not examined, because they are not valid AMQP 1.0."""
    out_of_turn: int = 0
    """Not examined, because they reached the head of the queue between the two readings of a batch."""
    on_last_attempt: int = 0
    """Read over AMQP 1.0 alone, because a second reading would have destroyed them."""
    dead_lettered: int = 0
    """Not examined: they had no attempt left for a second reading, and only RabbitMQ itself can move them whole."""
    unroutable: int = 0
    """Not selected, because they still match no binding."""
    waiting: str | None = None
    """A sentence on why nothing moves for now."""
    blocked: str | None = None
    """RabbitMQ's reason, while an alarm blocks publishers."""
    outcome: Outcome = Outcome.DONE
    failure: BrokerError | None = None

    @property
    def unseen(self) -> int:
        return self.total - self.examined - self.unreadable - self.out_of_turn - self.dead_lettered

    @property
    def ended_early(self) -> bool:
        return self.outcome in (Outcome.FULL, Outcome.STOPPED) or self.failure is not None

    @property
    def complete(self) -> bool:
        return not (self.ended_early or self.large_headers or self.large_bodies or self.need_amqp10 or self.unreadable)

    def steps(self, limit: int | None) -> tuple[int, int]:
        """What a progress bar shows: so many of so many."""
        if limit and limit < self.total:
            return self.done, limit
        return (self.examined + max(self.examined, self.surveyed)) // 2, self.total  # A survey is half of the work.

    def add(self, later: "Progress") -> None:
        """Count in a further transfer of the same job."""
        for name, count in vars(later).items():
            if isinstance(count, int):
                setattr(self, name, getattr(self, name) + count)
        self.outcome, self.failure = later.outcome, later.failure


class Wakeup:
    """Lets pika's callbacks wake the one coroutine that does the work."""

    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.failure: BrokerError | None = None
        self.ending = False
        """Whether the work has failed, or is asked to stop."""

    def stop(self) -> None:
        self.ending = True
        self.notify()

    def notify(self, *_: object) -> None:
        self._event.set()

    def fail(self, error: BrokerError) -> None:
        self.failure = self.failure or error
        self.stop()

    async def wait(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()
        self._event.clear()
