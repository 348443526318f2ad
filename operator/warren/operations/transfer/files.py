"""Publishing a file of messages to one queue. Every line is checked before any is sent."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import NamedTuple, Self

from warren.manifests.errors import UnreadableFile
from warren.messages.headers import Purpose
from warren.messages.json_lines import read_messages
from warren.messages.message import Message
from warren.messages.progress import Outcome, Progress
from warren.messages.publishing import Publishing
from warren.operations.errors import Failure
from warren.operations.transfer.queues import BrokerQueue
from warren.operations.transfer.running import Watch, not_sent, sending_to, unwatched

_BYTES_IN_MEMORY = 8 * 2**20
_LINES_NAMED = 20


class CheckedMessages:
    """They wait in a temporary file: standard input cannot be read twice, and may outgrow memory."""

    def __enter__(self) -> Self:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)
        self.count = 0
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def read(self, path: str, default_key: str, from_line: int = 1) -> None:
        try:
            for line, message in read_messages(path, default_key):
                if line >= from_line:
                    pickle.dump((line, message.routing_key, message.fields, message.body, message.sections), self._file)
                    self.count += 1
        except UnreadableFile as error:
            raise Failure(f"{error}\nNothing was published.") from None
        except OSError as error:
            raise Failure(
                f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
            ) from None

    def __iter__(self) -> Iterator[tuple[int, Message]]:
        self._file.seek(0)
        for _ in range(self.count):
            line, key, fields, body, sections = pickle.load(self._file)
            message = Message.of(key, fields, body)
            message.sections = sections
            yield line, message


class Published(NamedTuple):
    progress: Progress
    next_line: int | None = None
    """After an early end: the first line that was not confirmed."""
    problem: str | None = None


async def publish(queue: BrokerQueue, messages: CheckedMessages, *, force: bool, watch: Watch = unwatched) -> Published:
    async with sending_to(queue, Purpose.PUBLISH, keep_key=True, force=force) as send:
        publishing = Publishing(send, messages, messages.count)
        async with watch("Publishing", publishing, None):
            progress = await publishing.run()
    problems = []
    if lines := publishing.skipped:
        named = ", ".join(map(str, lines[:_LINES_NAMED])) + (" and more" if len(lines) > _LINES_NAMED else "")
        problems.append(f"Skipped {'line' if len(lines) == 1 else 'lines'} {named}: {'; '.join(not_sent(progress))}.")
    if progress.failure:
        problems.append(queue.connection.explain(progress.failure).rstrip(".") + ".")
    elif progress.outcome is Outcome.FULL:
        problems.append(f"{queue.name!r} is full.")
    if publishing.resume_at:
        twice = " Messages that were in flight may then arrive twice." if progress.selected > progress.done else ""
        problems.append(f"To send the rest, run this again with --from-line {publishing.resume_at}.{twice}")
    return Published(progress, publishing.resume_at, " ".join(problems) or None)
