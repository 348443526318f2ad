"""A Worker's status and events. They are written in the background, so that they never delay a change of replicas."""

import asyncio
import math
from collections import deque

from warren import clock
from warren.api.base import Json
from warren.api.conditions import Event, Verdict
from warren.api.resource import Resource
from warren.api.risks import Risk
from warren.api.worker import WorkerSpec
from warren.runtime.status_writer import StatusWriter
from warren.runtime.workqueue import WorkQueue

MOST_WAITING_EVENTS = 20
# Kubernetes keeps an event for an hour.
REPEAT_SECONDS = 3600.0


class Reporter:
    def __init__(self, worker: Resource[WorkerSpec], queue: WorkQueue["Reporter"]) -> None:
        self.worker = worker
        self._queue = queue
        self._events: deque[Event] = deque(maxlen=MOST_WAITING_EVENTS)
        self._sent_at: dict[Event, float] = {}
        self._status: tuple[Resource[WorkerSpec], Verdict | None, Json, list[Risk] | None] | None = None
        self._written: object = None

    def __str__(self) -> str:
        return str(self.worker.ref)

    def status(self, verdict: Verdict | None, fields: Json, risks: list[Risk] | None = None) -> None:
        """Replaces a status that is still waiting. With no verdict, the conditions stay as they are."""
        if self._status is None or self._status[0] is not self.worker or self._status[1:] != (verdict, fields, risks):
            self._status = (self.worker, verdict, fields, risks)
            self._queue.add(self)

    def event(self, event: Event) -> None:
        self._events.append(event)
        self._queue.add(self)

    def event_once(self, event: Event) -> None:
        """For a lasting state of affairs: the event is not repeated while Kubernetes still has it."""
        if clock.monotonic() - self._sent_at.get(event, -math.inf) >= REPEAT_SECONDS:
            recent = {each: at for each, at in self._sent_at.items() if clock.monotonic() - at < REPEAT_SECONDS}
            self._sent_at = recent | {event: clock.monotonic()}
            self.event(event)

    async def flush(self, writer: StatusWriter, slots: asyncio.Semaphore) -> None:
        async with slots:
            while self._events:
                await writer.event(self.worker, self._events.popleft())
            if (status := self._status) and status is not self._written:
                worker, verdict, fields, risks = status
                if verdict:
                    await writer.report(worker, verdict, fields, risks)
                else:
                    await writer.record(worker, {name: value for name, value in fields.items() if value is not None})
                self._written = status
