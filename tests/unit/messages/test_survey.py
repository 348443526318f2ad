"""The order of a survey, on a model of a quorum queue: what is returned goes behind what was returned earlier."""

import asyncio
import random
from collections import deque
from unittest.mock import Mock

import proton
import pytest

from warren.messages.amqp10.session import Address
from warren.messages.message import Message
from warren.messages.progress import Progress, Wakeup
from warren.messages.safety import QueueSettings
from warren.messages.source import Receipt
from warren.messages.survey import SurveyingSource


class QuorumQueue(SurveyingSource):
    """It is its own 1.0 connection. Messages are numbers with a delivery count of 3. Those in `rich` have a subject."""

    def __init__(self, count, returned, rich, progress, **traits):
        address = Address(None, "/", (4, 3))
        super().__init__(None, QueueSettings("q", **traits), Wakeup(), address, progress, window=20)
        self._receiver, self.rich = self, rich
        self.returns, self.fresh = deque(range(returned)), deque(range(returned, count))

    def deliver(self, count):
        ready = min(count, len(self.returns) + len(self.fresh))
        return [(bool(self.returns), (self.returns or self.fresh).popleft()) for _ in range(ready)]

    async def ready(self):
        return len(self.returns) + len(self.fresh)

    async def take(self, count):
        def encoded(returned, number):
            counts = {proton.symbol("x-delivery-count"): 3}
            subject = "s" if number in self.rich else None
            message = proton.Message(body=b"%d" % number, inferred=True, subject=subject, annotations=counts)
            message.first_acquirer = not returned
            return bytes(message.encode())

        return [(number, encoded(returned, number)) for returned, number in self.deliver(count)]

    def settle(self, numbers, outcome):
        self.returns.extend(numbers)

    async def flush(self):
        pass

    async def _fetch(self, count, due_by):
        return [
            (Receipt(Mock(kept=0, reader=Mock(kept=0)), n, again), self.converted(n))
            for again, n in self.deliver(count)
        ]

    def converted(self, number):
        return Message.of("", {}, b"%d" % number)


@pytest.mark.parametrize("share_of_rich", [0, 0.3, 1])
@pytest.mark.parametrize(
    ("returned", "traits"),
    [
        pytest.param(0, {}, id="never read"),
        pytest.param(55, {}, id="partly read before"),
        pytest.param(100, {}, id="all read before"),
        pytest.param(0, {"retry_delay": 0.001}, id="it delays"),
    ],
)
def test_each_message_comes_once_in_its_order_and_over_its_own_protocol(returned, traits, share_of_rich):
    rich, progress = set(random.Random(1).sample(range(100), int(100 * share_of_rich))), Progress()

    async def read():
        source = QuorumQueue(100, returned, rich, progress, **traits)
        return [(await source.next(100 - number))[1] for number in range(100)]

    messages = asyncio.run(read())
    assert [int(message.body) for message in messages] == list(range(100)) and not progress.out_of_turn
    assert {int(message.body) for message in messages if message.sections} == rich


def test_a_message_that_was_not_surveyed_is_not_taken_for_a_twin_that_another_consumer_has():
    class Contested(QuorumQueue):
        def settle(self, numbers, outcome):
            """Another consumer takes all that is handed back."""

        def converted(self, number):
            return super().converted(0)

    progress = Progress()
    source = Contested(2, 0, {1}, progress)
    assert asyncio.run(source.next(1)) is None and progress.out_of_turn == 1


@pytest.mark.parametrize("keeps_dead_letters", [True, False])
@pytest.mark.parametrize("returned", [pytest.param(1, id="RabbitMQ's"), pytest.param(0, id="copied by its publisher")])
def test_only_a_delivery_count_of_rabbitmqs_own_shows_a_last_attempt(returned, keeps_dead_letters):
    progress = Progress()
    source = QuorumQueue(2, returned, {1}, progress, most_returns=3, keeps_dead_letters=keeps_dead_letters)
    asyncio.run(source.next(2))
    assert (progress.dead_lettered if keeps_dead_letters else progress.on_last_attempt) == returned
