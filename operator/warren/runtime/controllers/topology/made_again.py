"""Sets the marks that `topology.plan.made_again` acts on, and asks each marked queue's members about their logs."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from warren import clock
from warren.api import versions
from warren.broker import idle, raft
from warren.broker.errors import BrokerError
from warren.broker.management import Management
from warren.topology.claims.desired_state import DesiredState
from warren.topology.model.objects import Key, RaftLog, Snapshot
from warren.topology.model.parking import mark_for
from warren.topology.model.steps import Declare, Delete, DeleteIfIdle, Step
from warren.topology.plan.made_again import marked_queues

_BUDGET_SECONDS = 10.0
# A node can be cut off just after its member has answered, so the names of deleted queues are kept for a while.
_MOST_REMEMBERED = 10_000


class DeletedQueues:
    def __init__(self) -> None:
        self._replicated: set[Key] = set()
        self._gone: dict[Key, None] = {}

    def see(self, snapshot: Snapshot) -> None:
        """Remember the replicated queues that have gone since the last snapshot, whoever deleted them."""
        self._gone.update(dict.fromkeys(self._replicated - snapshot.entities.keys()))
        self._replicated &= snapshot.entities.keys()
        self._replicated.update(key for key, entity in snapshot.entities.items() if entity.members > 1)
        while len(self._gone) > _MOST_REMEMBERED:
            del self._gone[next(iter(self._gone))]

    async def marks_before(
        self, management: Management, vhost: str, state: DesiredState, steps: Sequence[Step]
    ) -> list[Step]:
        """For the queues that these steps make again, or delete while a member does not answer."""
        self.see(state.snapshot)
        if not versions.SHOWS_QUEUE_MEMBERS.include(state.broker.version):
            return []
        queues = self._made_again(state, steps)
        deleted = [key for step in steps if isinstance(step, Delete | DeleteIfIdle) for key in step.subjects]
        replicated = [key for key in deleted if isinstance(key, Key) and key in self._replicated]
        if not await raft.all_members_answer(management, vhost, (key.name for key in replicated)):
            queues += replicated
        return [Declare(mark) for mark in map(mark_for, queues) if not state.snapshot.has(mark.key)]

    def _made_again(self, state: DesiredState, steps: Sequence[Step]) -> list[Key]:
        made = [step.entity.key for step in steps if isinstance(step, Declare) and step.entity.type == "quorum"]
        if not made or not (self._replicated or self._gone or state.broker.nodes > 1):
            return []
        owned = {key for desired in state.active if desired.resource.owned for key in desired.record.objects}
        return [key for key in made if key in self._gone or key in owned]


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
