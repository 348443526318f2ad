"""Sets the marks that `topology.plan.made_again` acts on."""

from collections.abc import Sequence

from warren.api import versions
from warren.broker import raft
from warren.broker.management import Management
from warren.topology.claims.desired_state import DesiredState
from warren.topology.model.objects import Key, Snapshot
from warren.topology.model.parking import mark_for
from warren.topology.model.steps import Declare, Delete, DeleteIfIdle, Step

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
