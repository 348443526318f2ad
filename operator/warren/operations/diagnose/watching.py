"""Diagnoses again and again."""

import asyncio
from collections.abc import AsyncIterator

from warren import clock
from warren.diagnosis.report import Diagnosis, QueueDiagnosis
from warren.operations.connection import EXPECTED_ERRORS, explain
from warren.operations.diagnose.observer import Observer

WATCH_SECONDS = 2.0


async def diagnoses(observer: Observer, queue: str | None = None) -> AsyncIterator[Diagnosis | QueueDiagnosis]:
    """Of everything, or of one Queue. An error in the first is raised. A later one is told in `unread`."""

    async def read() -> Diagnosis | QueueDiagnosis:
        return await (observer.everything() if queue is None else observer.one_queue(queue))

    found, took = await read(), 0.0
    while True:
        yield found
        await asyncio.sleep(max(WATCH_SECONDS, 2 * took))
        start = clock.monotonic()
        try:
            found = await read()
        except EXPECTED_ERRORS as error:
            found = Diagnosis(unread=(explain(error),))
        took = clock.monotonic() - start
