"""A busy quorum queue's answers to a passive declare are not taken at face value."""

import asyncio
from types import SimpleNamespace

import pytest

from warren import clock
from warren.broker.amqp import Amqp, Count
from warren.messages.progress import Wakeup
from warren.messages.safety import QueueSettings
from warren.messages.source import Source

EMPTY = Count(0, 0)


@pytest.mark.parametrize(
    ("answers", "believed"),
    [
        pytest.param([(0.01, EMPTY)], EMPTY, id="promptly empty"),
        pytest.param([(2, Count(7, 0))], Count(7, 0), id="slowly counted"),
        pytest.param([(0.3, EMPTY), (0.01, Count(7, 1))], Count(7, 1), id="RabbitMQ gave up on the queue once"),
        pytest.param([(0.3, EMPTY)] * 3, EMPTY, id="empty behind a slow network"),
    ],
)
def test_a_slow_answer_that_a_queue_is_empty_is_checked(monkeypatch, answers, believed):
    left, elapsed = list(answers), []

    async def count_once(*_):
        seconds, count = left.pop(0)
        elapsed.append(seconds)
        return count

    monkeypatch.setattr(clock, "monotonic", lambda: sum(elapsed))
    assert asyncio.run(Amqp.count(SimpleNamespace(_count_once=count_once), "jobs")) == believed and not left


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param([Count(1, 0), Count(0, 1), Count(1, 0)], id="our cancelled consumer still holds it"),
        pytest.param([Count(1, 0), Count(0, 1), EMPTY], id="the queue delays it"),
        pytest.param([Count(1, 1), Count(0, 1)], id="another consumer may take it"),
    ],
)
def test_a_reading_ends_when_the_queue_has_taken_back_what_stays(counts):
    left = list(counts)

    async def count(*_):
        return left.pop(0)

    async def read():
        source = Source(SimpleNamespace(count=count), QueueSettings("jobs", type="quorum"), Wakeup())
        await source.ready()
        source._count_kept()
        await source.finish()

    asyncio.run(read())
    assert not left
