"""Finds the quorum queues that RabbitMQ lists but has not started. `broker.raft` says how that comes about."""

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import replace

from warren import clock
from warren.broker import raft
from warren.broker.errors import BrokerError
from warren.broker.management import Management
from warren.topology.model.objects import Key, Snapshot
from warren.topology.plan.made_again import marked_queues

_BUDGET_SECONDS = 10.0


class StartWatch:
    """Asking takes a call for each queue, so one that has been seen to run is not asked about again."""

    def __init__(self) -> None:
        self._started: set[Key] = set()
        self._unstarted: frozenset[Key] = frozenset()
        self._unconfirmed: set[Key] = set()

    def declared(self, keys: Iterable[Key]) -> None:
        self._started.update(keys)

    def converged(self) -> None:
        self._unconfirmed.clear()

    async def look(self, management: Management, vhost: str, snapshot: Snapshot, wanted: Iterable[Key]) -> Snapshot:
        """Those of `wanted` that there is no time for, or that a node does not answer for, wait for the next pass."""
        self._started &= snapshot.entities.keys()
        self._started -= {key for key in marked_queues(snapshot) if key not in snapshot.logs}  # It may be another now.
        unknown = [
            key
            for key in wanted
            if key not in self._started and (queue := snapshot.entities.get(key)) and queue.type == "quorum"
        ]
        found = await self._ask(management, vhost, unknown)
        if found - self._unstarted:
            await asyncio.sleep(raft.DECLARE_SECONDS)
            found = await self._ask(management, vhost, found)
        self._unstarted = found
        return replace(snapshot, unstarted=found, unconfirmed=frozenset(self._unconfirmed & self._started))

    async def _ask(self, management: Management, vhost: str, keys: Iterable[Key]) -> frozenset[Key]:
        found, deadline = set(), clock.monotonic() + _BUDGET_SECONDS
        with contextlib.suppress(BrokerError):
            for key in keys:
                if clock.monotonic() > deadline:
                    break
                match await raft.has_started(management, vhost, key.name):
                    case True:
                        self._started.add(key)
                        self._unconfirmed.add(key)
                    case False:
                        found.add(key)
        return frozenset(found)
