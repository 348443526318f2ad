"""Work on messages runs as a task of the command, so that it does not depend on the tab that began it."""

import asyncio
import contextlib
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from enum import StrEnum, auto
from typing import IO

from warren import clock
from warren.api.base import Json
from warren.dashboard.replies import explain
from warren.dashboard.requests import Subject, TaskRequest
from warren.messages.message import Message
from warren.operations.errors import Failure
from warren.operations.transfer import running
from warren.operations.transfer.queues import BrokerQueue

MOST_UNFINISHED = 32
_MOST_ENDED = 12
_KEPT_SECONDS = 10
"""An ended task stays at least this long, so that its page can fetch the result."""
_LOOK_SHARED_SECONDS = 60
# A browser lets a hidden tab ask only once a minute.
_ABANDONED_SECONDS = 90
_ABANDONED_IN_THE_WAY_SECONDS = 3


class State(StrEnum):
    WAITING = auto()
    RUNNING = auto()
    ASKING = auto()
    DONE = auto()
    STOPPED = auto()
    FAILED = auto()


class Task:
    def __init__(self, request: TaskRequest) -> None:
        self.id, self.request = secrets.token_hex(8), request
        self.state, self.text = State.RUNNING, "Connecting"
        self.count = 0
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self.failure: str | None = None
        self.result: Callable[[], Json] | None = None
        self.file: IO[bytes] | None = None
        self.messages: dict[str, Message] = {}
        """Of a look: small messages of its list by fingerprint, so that opening one needs no second reading."""
        self.delivery_limit: int | None = None
        """Of a look: that of the queue in which they died."""
        self.queue: object = None
        """Tells the queue that it reads from every other."""
        self.is_shared = request.action == "look"
        self.is_agreed = self.is_stopping = self.is_end_seen = False
        self.asked_for_at = clock.monotonic()
        self.ended_at: float | None = None
        self._transfer: tuple[running.Task, int | None] | None = None
        self._answered = asyncio.Event()
        self.runner: asyncio.Task[None]

    @property
    def is_changing(self) -> bool:
        return self.is_agreed and self.request.takes_messages

    @contextlib.asynccontextmanager
    async def watch(self, title: str, transfer: running.Task, limit: int | None) -> AsyncIterator[None]:
        self.text, self._transfer = f"{title}: {self.request.subject.name}", (transfer, limit)
        if self.is_stopping:
            transfer.stop()
        try:
            yield
        finally:
            self._transfer = None

    async def ask(self, question: str) -> None:
        """Returns once the user agrees. No message may be held meanwhile."""
        if self.is_stopping:
            raise asyncio.CancelledError
        self.state, self.text = State.ASKING, question
        await self._answered.wait()

    def confirm(self) -> None:
        if self.state is not State.ASKING:
            raise Failure("This question is no longer open. Close it, and start again.")
        self.state, self.text, self.is_agreed = State.RUNNING, "Connecting", True
        self._answered.set()

    def stop(self) -> None:
        """A transfer first settles the messages in flight. A task that only waits ends at once."""
        self.is_stopping, self.is_shared = True, False
        if self._transfer:
            self._transfer[0].stop()
        elif self.state in (State.WAITING, State.ASKING):
            self.runner.cancel()

    async def run(self, work: Callable[["Task"], Awaitable[None]]) -> None:
        try:
            await work(self)
        except asyncio.CancelledError:
            self.text, self.count, self.is_stopping = "It was stopped, and nothing was changed.", 0, True
        except Exception as error:
            self.text, self.failure = "", explain(error)
        self.state = State.FAILED if self.failure else State.STOPPED if self.is_stopping else State.DONE
        self.ended_at = clock.wall()

    def as_json(self) -> Json:
        text, progress = self.text, None
        if self._transfer:
            seen, limit = self._transfer[0].progress, self._transfer[1]
            done, total = seen.steps(limit)
            progress = {"done": done, "total": total}
            text = f"RabbitMQ blocks publishers ({seen.blocked})." if seen.blocked else seen.waiting or text
        return {
            "id": self.id,
            "state": self.state,
            "text": "Stopping when the messages in flight are settled" if self.is_stopping and progress else text,
            "count": self.count,
            "progress": progress,
            "warnings": self.warnings,
            "notes": self.notes,
            "failure": self.failure,
            "endedAt": self.ended_at,
            "result": self.result and self.result(),
        }


class Tasks:
    def __init__(self) -> None:
        self._all: dict[str, Task] = {}
        self._turns: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    def start(self, request: TaskRequest, work: Callable[[Task], Awaitable[None]]) -> Task:
        """Tabs that ask for the same look share one."""
        for task in self._all.values():
            is_recent = task.ended_at is None or clock.wall() - task.ended_at < _LOOK_SHARED_SECONDS
            if task.is_shared and task.request == request and is_recent and not task.failure:
                return task
        if sum(task.ended_at is None for task in self._all.values()) >= MOST_UNFINISHED:
            raise Failure(f"{MOST_UNFINISHED} tasks are under way already. Close some tabs, or wait for them.")
        task = Task(request)
        task.runner = asyncio.create_task(task.run(work))
        self._all[task.id] = task
        return task

    def get(self, task_id: str) -> Task:
        if (task := self._all.get(task_id)) is None:
            raise Failure("The command no longer knows this task. Start it again.")
        task.asked_for_at, task.is_end_seen = clock.monotonic(), task.ended_at is not None
        return task

    def to_announce(self) -> list[Task]:
        """Those that take messages out of a queue, until somebody has seen how they ended."""
        return [task for task in self._all.values() if task.is_changing and not task.is_end_seen]

    def looks_at(self, subject: Subject) -> list[Task]:
        return [
            task for task in self._all.values() if task.request.action == "look" and task.request.subject == subject
        ]

    def forget(self, looks: list[Task]) -> None:
        for look in looks:
            look.is_shared = False
            look.messages.clear()

    @contextlib.asynccontextmanager
    async def turn(self, task: Task, queue: BrokerQueue) -> AsyncIterator[None]:
        """One task reads a queue at a time, since each would miss the messages that another holds."""
        if task.is_stopping:
            raise asyncio.CancelledError
        task.queue = (queue.connection.identity.cluster, queue.vhost, queue.name)
        if task.is_changing:  # What they have read is about to be out of date.
            looks = [each for each in self._all.values() if each.request.action == "look" and each.queue == task.queue]
            self.forget(looks)
        task.state, task.text = State.WAITING, f"Waiting for other work on {queue.name}"
        async with self._turns[task.queue]:
            task.state, task.text = State.RUNNING, "Connecting"
            yield

    async def keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            self.tidy()

    def tidy(self) -> None:
        self._stop_what_is_in_the_way()
        unseen, before = self.to_announce(), clock.wall() - _KEPT_SECONDS
        ended = [each for each in self._all.values() if each.ended_at and each.ended_at < before and each not in unseen]
        for task in ended[:-_MOST_ENDED]:
            del self._all[task.id]
            if task.file:
                task.file.close()

    def _stop_what_is_in_the_way(self) -> None:
        """That is a task that changes nothing and has lost its tab, or a look that a replay or drop waits for."""
        unfinished = [task for task in self._all.values() if task.ended_at is None]
        waiting = [task for task in unfinished if task.state is State.WAITING]
        for task in (each for each in unfinished if not each.is_changing):
            behind = [each for each in waiting if each.queue == task.queue and task.state is State.RUNNING]
            patience = _ABANDONED_IN_THE_WAY_SECONDS if behind else _ABANDONED_SECONDS
            is_outranked = task.request.action == "look" and any(each.request.takes_messages for each in behind)
            if is_outranked or clock.monotonic() - task.asked_for_at > patience:
                task.stop()

    async def close(self) -> None:
        for task in self._all.values():
            task.stop()
        await asyncio.gather(*(task.runner for task in self._all.values()))
