"""Reading dead letters and leaving them in their queue: a list, a summary, one message, or an export."""

import codecs
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from warren.api.base import Json
from warren.messages.headers import as_text, death_of, id_of, original_key, reason_of, time_of
from warren.messages.message import Message
from warren.messages.progress import Progress
from warren.messages.safety import Reading, check_reading
from warren.messages.selection import fingerprint_of
from warren.messages.transfer import Inspect
from warren.operations.errors import Failure
from warren.operations.transfer.letters import DeadLetters
from warren.operations.transfer.running import Watch, changes, passed_over, run_transfer, unwatched, warnings_of
from warren.wording import counted

PREVIEW_BYTES = 256


def preview(body: bytes) -> str:
    cut = len(body) > PREVIEW_BYTES
    try:  # An incremental decoder allows the cut to fall inside a character.
        return codecs.getincrementaldecoder("utf-8")().decode(body[:PREVIEW_BYTES], not cut) + ("…" if cut else "")
    except UnicodeDecodeError:
        return f"({len(body):,} bytes, not text) {body[:16].hex(' ')}"


def timestamp(time: datetime | None) -> str | None:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}" if time else None


def entry_of(message: Message, delivery_limit: int | None) -> Json:
    """What a list shows of a message. Its fingerprint selects exactly this one."""
    death = death_of(message.headers, delivery_limit)
    return {
        "id": message.text("message_id"),
        "selector": id_of(message),
        "fingerprint": fingerprint_of(message),
        "reason": death.reason,
        "died": timestamp(time_of(message)),
        "attempts": death.attempts,
        "replays": death.replays,
        "routingKey": as_text(original_key(message)),
        "contentType": message.text("content_type"),
        "bytes": len(message.body),
        "preview": preview(message.body),
    }


@dataclass
class Listing:
    """It counts all messages that are added, and has entries for the first `most` of them."""

    delivery_limit: int | None
    most: int | None = None
    reasons: Counter[str] = field(default_factory=Counter)
    _entries: list[Json] = field(default_factory=list)

    def add(self, message: Message) -> None:
        self.reasons[reason_of(message.headers)] += 1
        if self.most is None or len(self._entries) < self.most:
            self._entries.append(entry_of(message, self.delivery_limit))

    def entries(self) -> list[Json]:
        """In the order of their last deaths, which an earlier look may have changed in the queue."""
        return sorted(self._entries, key=lambda entry: entry["died"] or "")


@dataclass(frozen=True)
class Look:
    letters: DeadLetters
    warnings: list[str]
    other_consumers: int

    async def run(
        self, see: Callable[[Message], None], *, limit: int | None = None, whole: bool = False, watch: Watch = unwatched
    ) -> Progress:
        """Pass each selected message to `see`, such as the `add` of a `Listing` or a `Summary`.

        With `whole` it sees all of a message that was published over AMQP 1.0, whatever a second reading costs.
        """
        queue, action = self.letters.queue, Inspect(see, whole)
        progress = await run_transfer(queue, "Reading", self.letters.selection, action, limit=limit, watch=watch)
        if progress.failure:
            raise Failure(queue.connection.explain(progress.failure))
        return progress

    def not_shown(self, progress: Progress) -> list[str]:
        foreign = [f"{counted(progress.foreign, 'message')} that {self.letters.others}"] if progress.foreign else []
        return [f"Not shown: {each}." for each in (*foreign, *passed_over(progress))] + changes(progress)


async def prepare_look(letters: DeadLetters, *, force: bool = False) -> Look:
    """Raises `Failure` where looking could destroy a message."""
    consumers = (await letters.queue.count()).consumers
    hazard = check_reading(await letters.queue.settings(), Reading.INSPECT, consumers)
    return Look(letters, warnings_of([hazard], force), consumers)
