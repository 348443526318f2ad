"""What each task does: it calls the operations of `warren dlq`, and keeps what they tell for its page."""

import contextlib
import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from warren.api.base import Json
from warren.dashboard.requests import MOST_LISTED
from warren.dashboard.tasks import Task, Tasks
from warren.messages.json_lines import to_line
from warren.messages.message import Message
from warren.messages.progress import Progress
from warren.messages.selection import fingerprint_of
from warren.messages.summary import HEADER_PREFIX, PLAIN_KEYS, Summary
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.jobs import Job, Settings, drop_of, replay_of
from warren.operations.transfer.letters import DeadLetters, find_dead_letters
from warren.operations.transfer.looking import Listing, prepare_look, timestamp
from warren.operations.transfer.showing import in_full, why_not_mendable
from warren.wording import counted

_MOST_GROUPS = 50
_LARGEST_KEPT_BYTES = 8 * 2**10
_GONE = "That message is no longer in the queue. Read the queue again."


def _groups(summary: Summary) -> Json:
    groups = summary.groups()
    largest = [
        {"value": each.value, "count": each.count, "first": timestamp(each.first), "last": timestamp(each.last)}
        for each in groups[:_MOST_GROUPS]
    ]
    return {"largest": largest, "more": len(groups) - len(largest)}


def _size(message: Message) -> int:
    return (
        len(bytes(message.sections)) if message.sections else len(message.body) + sum(map(len, message.fields.values()))
    )


class Letters:
    def __init__(self, session: Session, tasks: Tasks) -> None:
        self._session, self._tasks = session, tasks

    async def work(self, task: Task) -> None:
        steps = {"look": self._look, "open": self._open, "download": self._download}
        await steps.get(task.request.action, self._take)(task)

    @contextlib.asynccontextmanager
    async def _found(self, task: Task) -> AsyncIterator[DeadLetters]:
        """Its own connections, and the queue's settings as they are now."""
        subject, selection = task.request.subject, task.request.selection.selection()
        session = self._session.fresh(subject.namespace)
        async with session.stack:
            letters = await find_dead_letters(session, subject.argument, selection)
            async with self._tasks.turn(task, letters.queue):
                yield letters

    async def _read(
        self,
        task: Task,
        letters: DeadLetters,
        see: Callable[[Message], None],
        limit: int | None,
        *,
        whole: bool = False,
    ) -> Progress:
        look = await prepare_look(letters)
        progress = await look.run(see, limit=limit, whole=whole, watch=task.watch)
        task.notes = look.not_shown(progress)
        if others := look.other_consumers:
            task.notes.append(
                f"{letters.queue.name!r} has {counted(others, 'other consumer')}, whose messages are not shown."
            )
        return progress

    async def _look(self, task: Task) -> None:
        """A look at one group only lists its first messages. Any other reads them all, and groups them."""
        request = task.request
        keys = (
            []
            if request.selection.group
            else [*PLAIN_KEYS, *([HEADER_PREFIX + request.header] if request.header else [])]
        )
        summaries = {key: Summary(key) for key in keys}
        async with self._found(task) as letters:
            listing = Listing(await letters.delivery_limit(), MOST_LISTED)

            def see(message: Message) -> None:
                task.count += 1
                if task.count <= MOST_LISTED:
                    listing.add(message)
                    if _size(message) <= _LARGEST_KEPT_BYTES:
                        task.messages[fingerprint_of(message)] = message
                for summary in summaries.values():
                    summary.add(message)

            def so_far() -> Json:
                groups = {key: _groups(summary) for key, summary in summaries.items()}
                return {"count": task.count, "entries": listing.entries(), "groups": groups}

            task.result, task.delivery_limit = so_far, listing.delivery_limit
            try:
                await self._read(task, letters, see, None if keys else MOST_LISTED)
            finally:
                task.result = so_far().copy  # That frees the groups that are not shown.

    async def _open(self, task: Task) -> None:
        (fingerprint,) = task.request.selection.fingerprints or ()
        for look in self._tasks.looks_at(task.request.subject):
            if message := look.messages.get(fingerprint):
                task.result = in_full(message, look.delivery_limit).copy
                return
        async with self._found(task) as letters:
            if message := await self._one(task, letters):
                task.result = in_full(message, await letters.delivery_limit()).copy

    async def _one(self, task: Task, letters: DeadLetters) -> Message | None:
        """None if the task was stopped first."""
        found: list[Message] = []
        await self._read(task, letters, found.append, 1, whole=True)
        if not (found or task.is_stopping):
            raise Failure(_GONE)
        return found[0] if found else None

    async def _download(self, task: Task) -> None:
        subject, body_only = task.request.subject, task.request.body_only
        task.count = 1
        if not body_only:
            async with self._found(task) as letters:
                job = drop_of(letters, Settings())  # It is only counted.
                counting = await self._count(task, job)
            if not counting.done:
                return
            await task.ask(f"Download {job.describe(task.count)}?")
        try:
            file = task.file = tempfile.TemporaryFile()  # noqa: SIM115
            async with self._found(task) as letters:

                def write(message: Message) -> None:
                    file.write(message.body if body_only else to_line(message))

                progress = await self._read(task, letters, write, task.count, whole=True)
            file.flush()
        except OSError as error:
            raise Failure(
                f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
            ) from None
        if task.is_stopping:
            task.text = "It was stopped, and nothing was saved."
        elif not progress.done:
            raise Failure(_GONE)
        else:
            task.text = f"Downloaded {counted(progress.done, 'message')}, and took none out of {letters.queue.name!r}."
            task.result = {"name": f"{subject.name}.{'body' if body_only else 'jsonl'}"}.copy

    async def _count(self, task: Task, job: Job) -> Progress:
        """If it ends with none to take, it has told why."""
        task.warnings = (await job.prepare(only_count=True)).warnings
        result = await job.count(task.watch)
        progress, task.notes = result.progress, result.notes
        if progress.failure:
            raise Failure(result.problem)
        if progress.ended_early:
            progress.done, task.text = 0, "It was stopped, and nothing was changed."
        elif not progress.done:
            why = "no binding matches yet" if progress.unroutable else f"no such message is in {job.source.name!r} now"
            task.text = f"There is nothing to do: {why}."
        task.count = progress.done
        return progress

    async def _job(self, task: Task, letters: DeadLetters) -> Job:
        if task.request.action == "drop":
            return drop_of(letters, Settings())
        job, body = await replay_of(letters, Settings()), task.request.body
        return job if body is None else replace(job, body=body.encode())

    async def _take(self, task: Task) -> None:
        async with self._found(task) as letters:
            original = task.request.body is not None and await self._one(task, letters)
            if original and (why := why_not_mendable(original)):
                raise Failure(why)
            job = await self._job(task, letters)
            agreed = await self._count(task, job)
        if not agreed.done:
            return
        await task.ask(f"{job.verb.do.capitalize()} {job.describe(agreed.done)}{'' if job.target else ' for good'}?")
        async with self._found(task) as letters:
            job = await self._job(task, letters)
            if new := set((await job.prepare()).warnings) - set(task.warnings):
                raise Failure(f"Nothing was changed, since there is a new warning. {' '.join(sorted(new))}")
            result = await job.run(task.watch, agreed)
        task.count, task.notes, task.failure = result.progress.done, result.notes, result.problem
        task.text = f"{job.verb.did} {job.describe(task.count)}.{' Then it was stopped.' if task.is_stopping else ''}"
