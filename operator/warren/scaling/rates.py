"""A queue's rates in and out, and its share of failures, from two readings of RabbitMQ's counters.

    flow = between(before, after)
    flow.rate_in, flow.rate_out, flow.failure_share

RabbitMQ counts no failures. A delivery that was never acknowledged and is no longer held has failed, whether it was
rejected, requeued or lost with its consumer. The counters are renewed every 5 s and the depths at other moments, so a
flow says little about less than 5 s or about a handful of messages.
"""

from collections.abc import Iterable
from typing import NamedTuple

from warren.scaling.observation import Counters


class Reading(NamedTuple):
    at: float
    counters: Counters | None
    """None until the queue's first message, and while statistics are disabled."""
    ready: int
    unacknowledged: int
    uncounted_consumers: bool = False
    """Whether it has consumers that feed no counter, as over AMQP 1.0."""


class Flow(NamedTuple):
    """What happened to one or more queues in a stretch of time."""

    seconds: float = 0.0
    published: float = 0.0
    delivered: float = 0.0
    acknowledged: float = 0.0
    redelivered: float = 0.0
    growth: int = 0
    """The change of ready plus unacknowledged messages."""
    held_growth: int = 0
    """The change of unacknowledged messages alone."""
    inferred: bool = False
    """Whether `acknowledged` was worked out from the backlog. It then includes rejections."""

    @property
    def failed(self) -> float:
        # A consumer that is stopped returns what it had prefetched, which is no failure.
        return 0.0 if self.inferred else max(0.0, self.delivered - self.acknowledged - max(0, self.held_growth))

    @property
    def outcomes(self) -> float:
        return self.acknowledged + self.failed

    @property
    def failure_share(self) -> float | None:
        """None if it is unknown, or if no delivery has ended."""
        return self.failed / self.outcomes if self.outcomes and not self.inferred else None

    @property
    def rate_in(self) -> float:
        """A retry is not counted as published, but it is acknowledged in the end or adds to the backlog."""
        return max(self.published, self.acknowledged + self.growth) / self.seconds if self.seconds else 0.0

    @property
    def rate_out(self) -> float:
        """Messages that were finished, so without failures."""
        return self.acknowledged / self.seconds if self.seconds else 0.0


def between(before: Reading, after: Reading, scale: float = 1.0) -> Flow | None:
    """None if the counters are absent, were reset, or count neither end of the queue.

    `scale` stretches the counts, if they are known to cover a little more or less time than lies between the readings.
    """
    if after.counters is None:
        return None
    changes = [new - old for old, new in zip(before.counters or Counters(), after.counters, strict=True)]
    if min(changes) < 0:
        return None
    published, delivered, acknowledged, redelivered = (change * scale for change in changes)
    held_growth = after.unacknowledged - before.unacknowledged
    growth = after.ready - before.ready + held_growth
    flow = Flow(after.at - before.at, published, delivered, acknowledged, redelivered, growth, held_growth)
    if not before.uncounted_consumers and not after.uncounted_consumers:
        return flow
    if not after.counters.published or (min(growth, after.ready - before.ready) > 0 and not published):
        return None  # Publishers over AMQP 1.0 are not counted either.
    return flow._replace(acknowledged=max(flow.acknowledged, flow.published - flow.growth), inferred=True)


def total(flows: Iterable[Flow]) -> Flow:
    """The sum of flows that follow each other. For flows side by side, set `seconds` afterwards."""
    columns = list(zip(Flow(), *flows, strict=True))
    return Flow._make([*map(sum, columns[:-1]), any(columns[-1])])
