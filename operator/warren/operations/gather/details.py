"""What RabbitMQ's lists do not tell, and takes a call for each queue or vhost."""

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import replace

from warren import clock
from warren.api.kinds import VHOST
from warren.broker import idle, raft
from warren.broker.errors import BrokerError, NotFound, Unauthorized
from warren.broker.management import Management
from warren.broker.snapshot import read_structure
from warren.topology.claims.ownership import Claims
from warren.topology.model.objects import Key, RaftLog, Snapshot
from warren.topology.plan.made_again import marked_queues

_BUDGET_SECONDS = 10.0


class StartWatch:
    """Finds the quorum queues that RabbitMQ lists but has not started. `broker.raft` says how that comes about.

    One that has been seen to run is not asked about again.
    """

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


async def with_logs(management: Management, vhost: str, snapshot: Snapshot) -> Snapshot:
    """A queue that there is no time for, or whose members do not all answer, waits for the next pass."""
    logs, deadline = {}, clock.monotonic() + _BUDGET_SECONDS
    for key in marked_queues(snapshot):
        if snapshot.entities[key].type == "quorum" and clock.monotonic() < deadline:
            with contextlib.suppress(BrokerError):
                if (fresh := await raft.has_fresh_log(management, vhost, key.name)) is not None:
                    logs[key] = RaftLog.FRESH if fresh else RaftLog.OLD_AND_IN_USE
    if old := [key.name for key, log in logs.items() if log is not RaftLog.FRESH]:
        logs |= {Key("queue", name): RaftLog.OLD for name in await idle.idle_queues(management, vhost, old)}
    return replace(snapshot, logs=logs) if logs != snapshot.logs else snapshot


async def with_queue_states(
    management: Management, vhost: str, snapshot: Snapshot, claims: Claims, starts: StartWatch
) -> Snapshot:
    """Adds which quorum queues are half made, and which may have the log of an earlier queue."""
    newest_first = sorted(claims.staying, key=lambda desired: desired.resource.owned)
    wanted = (each.key for d in newest_first if d.resource.ref not in claims.refused for each in d.objects)
    return await starts.look(management, vhost, await with_logs(management, vhost, snapshot), wanted)


async def with_contents(management: Management, snapshot: Snapshot, claims: Claims) -> Snapshot:
    """Adds what is in each vhost that is about to be deleted."""
    contents = {}
    for resource in (each.resource for each in claims.leaving if each.resource.ref.kind == VHOST.name):
        with contextlib.suppress(NotFound, Unauthorized):
            contents[resource.object_name] = await read_structure(management, resource.object_name)
    return replace(snapshot, contents=contents)
