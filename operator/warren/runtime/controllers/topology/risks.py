"""Keeping one vhost's findings current: when to read the queues' counters, and when to look again."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

from warren import clock
from warren.api.resource import Resource
from warren.broker.counts import MOST_READ_BY_NAME, read_counts
from warren.broker.depth import Totals
from warren.broker.errors import BrokerError
from warren.broker.management import Management
from warren.topology.claims.desired_state import DesiredState
from warren.topology.model.objects import Key
from warren.topology.report.review import Review

# RabbitMQ samples its counters every 5 s, and listing them for all queues is the dearest read that Warren makes.
BY_NAME_INTERVAL = 4.0
LIST_INTERVAL = 60.0
LOOK_AGAIN_SECONDS = 10.0
RELEASE_AFTER_SECONDS = 0.1


class RiskWatch:
    def __init__(self) -> None:
        self.review = Review()
        self._read_at = -math.inf
        self._releasing = False

    async def update(
        self,
        management: Management,
        vhost: str,
        state: DesiredState,
        totals: Mapping[str, Totals],
        workers: Iterable[Resource[Any]],
    ) -> set[Key]:
        """Returns the queues whose held dead letters the next pass should release."""
        review, now = self.review, clock.monotonic()
        review.update(state, workers)
        names = review.to_read()
        if not names:
            review.observe({}, now)
        elif now - self._read_at >= (LIST_INTERVAL if len(names) > MOST_READ_BY_NAME else BY_NAME_INTERVAL):
            # In the totals, messages that wait for a retry look the same as held dead letters.
            undelayed = (name for name in names if not review.flow.settings(name).longest_retry_delay)
            held = {name: state.snapshot.set_aside[name] for name in undelayed}
            self._read_at = now
            with contextlib.suppress(
                BrokerError
            ):  # Statistics are the first to fail on a busy broker. Ready needs none.
                counts = await read_counts(management, vhost, {name: totals[name] for name in names}, held)
                review.observe(counts, now)
        due = review.to_release(now)
        self._releasing = bool(due)
        return due

    def next_look(self) -> float:
        """The most seconds until the next pass."""
        if self._releasing:
            return RELEASE_AFTER_SECONDS
        return LOOK_AGAIN_SECONDS if self.review.wants_a_look(clock.monotonic()) else math.inf
