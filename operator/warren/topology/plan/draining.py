"""Taking down what earlier `retry.delays` left on the broker, without losing a message that still waits.

The order is: the queue's policy leads elsewhere, the old bindings go, each old wait queue runs empty and goes, and then
the exchanges that nothing uses. Each step follows from what the broker holds, so a restart needs no record.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from warren.api.names import return_exchange_name
from warren.topology.claims.desired_state import DesiredState
from warren.topology.kinds import wait_queues
from warren.topology.model.desired import DesiredEntity
from warren.topology.model.objects import Binding, Entity, Key
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Delete, DeleteIfIdle, Step, Unbind
from warren.topology.plan.deletion import IDLE_SECONDS, queues_to_watch

# A queue reads its new policy some time after the write. Until then it dead-letters along the old bindings.
UNBIND_AFTER = 3.0


def _head(exchange: str) -> str:
    """The exchange that a policy names to reach this one."""
    return exchange.removesuffix(".first")


class Draining:
    def __init__(self, state: DesiredState, progress: Progress) -> None:
        self._state = state
        self._snapshot = state.snapshot
        self._progress = progress
        self._marked = [each for each in state.snapshot.entities.values() if wait_queues.MARK in each.arguments]

    @property
    def timed(self) -> set[Key]:
        """The clocks in `Progress.deferred_for` that should run."""
        return {clock for clock in self._old_bindings.values() if clock}

    @property
    def watched(self) -> list[Key]:
        """The wait queues whose idleness matters, and that no spec may name any more."""
        leaving = queues_to_watch(self._state.claims)
        found = wait_queues.by_queue(self._snapshot) if leaving else {}
        return [*self.unfed, *(each.key for queue in leaving for each in found.get(queue, ()))]

    @cached_property
    def unfed(self) -> list[Key]:
        """The old wait queues that nothing feeds any more, and that go once they are idle."""
        old = [each.key for each, _ in self._old if each.key.kind == "queue"]
        fed = {binding.destination for binding in self._snapshot.bindings} if old else ()
        return [key for key in old if key not in fed]

    @cached_property
    def ways_back(self) -> list[tuple[DesiredEntity, Binding]]:
        """An old wait queue needs its return exchange to the last, also when its queue had to be made again."""
        return [
            wait_queues.way_back(queue.name, str(each.arguments.get("x-dead-letter-exchange")))
            for each, queue in self._old
            if each.key.kind == "queue" and queue in self._state.objects
        ]

    def removals(self) -> Iterator[Sequence[Step]]:
        progress = self._progress
        yield [
            Unbind(binding, self._snapshot.bindings[binding])
            for binding, clock in self._old_bindings.items()
            if clock is None or progress.deferred_for.get(clock, 0.0) >= UNBIND_AFTER
        ]
        idle = tuple(key for key in self.unfed if progress.idle_for.get(key, 0.0) >= IDLE_SECONDS)
        yield [DeleteIfIdle(idle, inflow=())] if idle else []
        yield [*self._unused_return_exchanges(), *self._unused_retry_exchanges()]

    def _is_abandoned(self, queue: Key) -> bool:
        state = self._state
        return not (self._snapshot.has(queue) or queue in state.claims.holders or state.shared_policies.of(queue))

    @cached_property
    def _old(self) -> list[tuple[Entity, Key]]:
        """Wait queues and return exchanges that their queue has no more use for. A retained queue keeps its own."""
        state = self._state
        return [
            (each, queue)
            for each in self._marked
            if each.key not in state.objects and each.key not in state.claims.holders
            if (queue := wait_queues.served_queue(each)) and not state.other_owner(each.key)
            if queue in state.objects or self._is_abandoned(queue)
        ]

    @cached_property
    def _old_bindings(self) -> dict[Binding, Key | None]:
        """Each with the clock that it waits for: one for each queue, which must not be the clock of its edits."""
        wanted = {binding for desired in self._state.active for binding in desired.retry_bindings}
        old: dict[Binding, Key | None] = {}
        for binding in self._snapshot.bindings if self._marked else ():
            if binding in wanted or not (queue := wait_queues.retried_queue(binding)):
                continue
            if self._is_abandoned(queue):
                old[binding] = None
            elif queue in self._state.objects and not self._may_lead_to(queue, _head(binding.source)):
                old[binding] = Key("exchange", return_exchange_name(queue.name, 1))
        return old

    def _may_lead_to(self, queue: Key, exchange: str) -> bool:
        found = self._snapshot.entities.get(queue)
        if found is None or not found.running:
            return True
        listed = (each.policy.definition.get("dead-letter-exchange") for each in self._state.shared_policies.of(queue))
        return exchange in (self._state.effects.now(found, "dead-letter-exchange"), *listed)

    def _unused_return_exchanges(self) -> list[Step]:
        used = {str(each.arguments.get("x-dead-letter-exchange")) for each in self._marked if each.key.kind == "queue"}
        return [Delete(each.key) for each, _ in self._old if each.key.kind == "exchange" and each.key.name not in used]

    def _unused_retry_exchanges(self) -> list[Step]:
        shared = [each.key for each in self._marked if wait_queues.is_retry_exchange(each)]
        if not (unwanted := [key for key in shared if key not in self._state.objects]):
            return []
        used = {_head(binding.source) for binding in self._snapshot.bindings}
        used.update(str(policy.definition.get("dead-letter-exchange")) for policy in self._snapshot.policies.values())
        return [Delete(key, if_unused=True) for key in unwanted if _head(key.name) not in used]
