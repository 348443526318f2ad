"""Reads the counts of each Broker's queues, and its alarms, so that the metrics can diagnose them.

A pass leaves what it saw of its vhost here. The counts are read apart from passes: statistics are slow, and a burst of
edits should neither wait for them nor multiply them.
"""

import contextlib
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from warren import clock
from warren.api.kinds import BROKER, KINDS, WORKER
from warren.api.resource import Ref, Resource
from warren.broker.errors import BrokerError
from warren.broker.snapshot import read_structure
from warren.broker.statistics import read_alarms
from warren.diagnosis import places
from warren.diagnosis.facts import Facts, Layout, VhostReading
from warren.diagnosis.history import RATE_SECONDS, SAMPLE_SECONDS
from warren.operations.brokers import Brokers, Connection
from warren.operations.diagnose.vhosts import read_vhost
from warren.runtime.cache import Cache
from warren.runtime.workqueue import WorkQueue
from warren.scaling.observation import VhostId
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.graph import Flow

SHARE_OF_TIME = 0.1
KEPT_SECONDS = 600.0
"""A gap in the readings that is shorter than this does not reset since when a queue has had its trouble."""
_SHORTEST_WAIT = 0.01


@dataclass(frozen=True)
class _Kept:
    reading: VhostReading
    at: float
    is_current: bool = True


class Readings:
    def __init__(self, cache: Cache, brokers: Brokers) -> None:
        self._cache, self._brokers = cache, brokers
        self._layouts: dict[VhostId, Layout] = {}
        self._kept: dict[Ref, dict[VhostId, _Kept]] = {}
        self._alarms: dict[Ref, tuple[str, ...]] = {}
        self._due_at: dict[Ref, float] = {}
        self.queue: WorkQueue[Ref] = WorkQueue("reading of", self._read)

    async def run(self) -> None:
        for broker in self._cache.all(BROKER):
            self.queue.add(broker.ref)
        await self.queue.run()

    def passed(self, connection: Connection, vhost: str, state: DesiredState) -> None:
        where, claims = VhostId(connection.ref, vhost), state.claims
        if where not in self._layouts:
            self.queue.add(connection.ref, quiet=1.0)
        everyone = (*claims.staying, *claims.leaving, *claims.on_other_brokers)
        self._layouts[where] = Layout.of(Flow(state.snapshot, connection.identity.version), connection.id, everyone)

    def forget(self, broker: Ref, vhost: str | None) -> None:
        self._layouts.pop(VhostId(broker, vhost or ""), None)

    def facts(self) -> Facts:
        """What is not current is left out, so that it counts as unknown."""
        is_up = {broker for broker in self._kept if isinstance(self._brokers.get(broker), Connection)}
        vhosts = {
            where: replace(kept.reading, layout=self._layouts.get(where, kept.reading.layout))
            for broker in is_up
            for where, kept in self._kept[broker].items()
            if kept.is_current
        }
        resources = {each.ref: each for kind in KINDS.values() for each in self._cache.all(kind)}
        return Facts(resources, vhosts, {broker: self._alarms[broker] for broker in is_up & self._alarms.keys()})

    async def _read(self, broker: Ref) -> float | None:
        """A pass over a new vhost calls this early. The other vhosts are then left until their reading is due."""
        resource, connection = self._cache.find(broker), self._brokers.get(broker)
        started, due_at = clock.monotonic(), self._due_at.pop(broker, -math.inf)
        is_early = started < due_at and isinstance(connection, Connection)
        kept = {
            where: replace(each, is_current=each.is_current and is_early)
            for where, each in self._kept.get(broker, {}).items()
            if started - each.at < KEPT_SECONDS
        }
        if resource is None:
            self._kept.pop(broker, None)
            self._alarms.pop(broker, None)
            return None
        if not isinstance(connection, Connection):
            self._kept[broker] = kept
            return RATE_SECONDS
        # The Broker's check and the passes report what fails here.
        with contextlib.suppress(BrokerError):
            self._alarms[broker] = await read_alarms(connection.management)
        for where in self._vhosts(resource):
            if where not in kept or not kept[where].is_current:
                with contextlib.suppress(BrokerError):
                    earlier = kept[where].reading if where in kept else None
                    layout = self._layouts.get(where) or await _layout_without_a_pass(connection, where.name)
                    kept[where] = _Kept(await read_vhost(connection.management, where.name, layout, earlier), started)
        now = clock.monotonic()
        self._kept[broker] = kept
        self._due_at[broker] = due_at if is_early else now + _pause(connection.resync, took=now - started)
        return max(_SHORTEST_WAIT, self._due_at[broker] - now)

    def _vhosts(self, broker: Resource[Any]) -> Collection[VhostId]:
        workers = self._cache.all(WORKER)
        followed = (where for worker in workers for where, _ in places.named_entries(worker, {broker.ref: broker}))
        return sorted({*followed, *(where for where in self._layouts if where.broker == broker.ref)})


def _pause(resync: float, took: float) -> float:
    return max(SAMPLE_SECONDS, min(resync, RATE_SECONDS) - took, took / SHARE_OF_TIME)


async def _layout_without_a_pass(connection: Connection, vhost: str) -> Layout:
    """Of a vhost in which no resource is declared, and whose queues a Worker follows by name."""
    return Layout(Flow(await read_structure(connection.management, vhost), connection.identity.version))
