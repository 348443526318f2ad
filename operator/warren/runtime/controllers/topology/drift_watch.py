"""Starts a pass within seconds of a change on the broker, where the resync would take up to its whole interval.

A changed policy shows in which vhost it is. A deleted queue or exchange shows only as a lower count for the whole
broker, and applications delete temporary queues all the time, so passes for that reason get a small share of the time.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from warren import clock
from warren.api.resource import Ref
from warren.broker.changes import outline
from warren.broker.errors import BrokerError
from warren.operations.brokers import Connection
from warren.operations.gather.members import Scope
from warren.runtime.controllers.broker import BrokerController
from warren.runtime.workqueue import WorkQueue
from warren.topology.model.objects import Policy
from warren.topology.policies.shared import prefix

INTERVAL = 1.0
SHARE_OF_TIME = 0.05
# The share holds on average. Passes may run this far ahead of it, so that a few deletions in a row need not wait.
AHEAD_SECONDS = 60.0


@dataclass(frozen=True)
class LastPass:
    policies: Mapping[str, Policy]
    reading_took: float


@dataclass
class FallingCount:
    """Decides when a fall in one of the broker's counts gets its passes."""

    count: int = 0
    has_fallen: bool = False
    spent_until: float = 0.0

    def calls_for_passes(self, count: int, cost: float, now: float) -> bool:
        self.has_fallen |= count < self.count
        self.count = count
        if not self.has_fallen or self.spent_until > now + AHEAD_SECONDS:
            return False
        self.has_fallen, self.spent_until = False, max(self.spent_until, now) + cost / SHARE_OF_TIME
        return True


@dataclass
class _Seen:
    policies: Mapping[str, Mapping[str, Policy]] = field(default_factory=dict)
    queues: FallingCount = field(default_factory=FallingCount)
    exchanges: FallingCount = field(default_factory=FallingCount)


def _has_lost_any(broker_id: str, last: LastPass, policies: Mapping[str, Policy]) -> bool:
    return any(policies.get(name) != was for name, was in last.policies.items() if name.startswith(prefix(broker_id)))


class DriftWatch:
    """`passes` gives a Broker's vhosts with their last pass, or with None while one runs.

    `wake` is also told whether one of Warren's own policies has changed, which the pass will have to write again.
    """

    def __init__(
        self,
        brokers: BrokerController,
        passes: Callable[[Ref], Mapping[str, LastPass | None]],
        wake: Callable[[Scope, bool], None],
    ) -> None:
        self._brokers = brokers
        self._passes = passes
        self._wake = wake
        self._seen: dict[Ref, _Seen] = {}
        self.queue: WorkQueue[Ref] = WorkQueue("drift check of", self._check)

    async def _check(self, broker: Ref) -> float | None:
        connection = self._brokers.get(broker)
        if not isinstance(connection, Connection) or connection.resync <= 2 * INTERVAL:
            self._seen.pop(broker, None)
            return None
        if not self._passes(broker):
            return INTERVAL
        try:
            latest = await outline(connection.management)
        except BrokerError:
            return connection.resync  # The Broker's check and the passes report it.
        seen, passes = self._seen.setdefault(broker, _Seen()), self._passes(broker)
        cost, now = sum(last.reading_took for last in passes.values() if last), clock.monotonic()
        fewer_queues = seen.queues.calls_for_passes(latest.queues, cost, now)
        fewer_exchanges = seen.exchanges.calls_for_passes(latest.exchanges, cost, now)
        # A running pass changes policies itself, so its vhost is compared once it has ended.
        policies = {vhost: latest.policies.get(vhost, {}) for vhost, last in passes.items() if last}
        for vhost, last in passes.items():
            has_changed = last and policies[vhost] not in (last.policies, seen.policies.get(vhost))
            if fewer_queues or fewer_exchanges or has_changed:
                is_damaged = bool(last and has_changed and _has_lost_any(connection.id, last, policies[vhost]))
                self._wake(Scope(broker, vhost), is_damaged)
        seen.policies = policies
        return INTERVAL
