"""Taking down an earlier route for dead letters, retries or unroutable messages, without losing one that is on it.

The order is: the policy leads elsewhere, the old bindings go, each old wait queue runs empty and goes, and then the
exchanges that nothing uses. Each step follows from what the broker holds, so a restart needs no record.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from warren.api.names import DeadLetterExchange, is_dead_letter_exchange, is_unroutable_exchange
from warren.topology.claims.desired_state import DesiredState
from warren.topology.kinds import wait_queues
from warren.topology.model.objects import Binding, Entity, Key, Subject
from warren.topology.model.progress import Progress
from warren.topology.model.steps import Delete, DeleteIfIdle, Step, unbinds
from warren.topology.plan.deletion import IDLE_SECONDS, queues_to_watch
from warren.topology.plan.rerouting import Rerouting
from warren.topology.policies.shared import dead_letter_source

# A queue reads its new policy some time after the write. Until then it dead-letters along the old bindings.
UNBIND_AFTER = 3.0
_POLICY_KEYS = ("dead-letter-exchange", "alternate-exchange")
_ARGUMENTS = ("x-dead-letter-exchange", "alternate-exchange")


def _reached_from(exchanges: Iterable[object]) -> set[str]:
    """These exchanges, and with each of Warren's the others of its chain."""
    names = {name for name in exchanges if isinstance(name, str)}
    return names | {each.name for found in map(DeadLetterExchange.named, names) if found for each in found.chain}


class Draining:
    def __init__(self, state: DesiredState, progress: Progress, rerouting: Rerouting) -> None:
        self._state = state
        self._snapshot = state.snapshot
        self._progress = progress
        self._rerouting = rerouting
        self._marked = [each for each in state.snapshot.entities.values() if wait_queues.MARK in each.arguments]

    @property
    def timed(self) -> set[Subject]:
        """The clocks in `Progress.deferred_for` that should run."""
        return {*(binding for binding, waits in self._old_bindings.items() if waits), *self._unused_alternates}

    @property
    def watched(self) -> list[Key]:
        """The wait queues whose idleness matters, and that no spec may name any more."""
        leaving = queues_to_watch(self._state.claims)
        found = wait_queues.by_queue(self._snapshot) if leaving else {}
        return [*self.unbound, *(each.key for queue in leaving for each in found.get(queue, ()))]

    @cached_property
    def unbound(self) -> list[Key]:
        """The old wait queues that nothing feeds any more, and that go once they are idle."""
        old = [each.key for each, _ in self._old if each.key.kind == "queue"]
        fed = {binding.destination for binding in self._snapshot.bindings} if old else ()
        return [key for key in old if key not in fed]

    def removals(self) -> Iterator[Sequence[Step]]:
        due = (binding for binding, waits in self._old_bindings.items() if not waits or self._has_waited(binding))
        yield unbinds(self._snapshot, due)
        idle = tuple(key for key in self.unbound if self._progress.idle_for.get(key, 0.0) >= IDLE_SECONDS)
        yield [DeleteIfIdle(idle, inflow=())] if idle else []
        yield [
            *self._unused_return_exchanges(),
            *(Delete(key, if_unused=True) for key in self._unused_dead_letter_exchanges()),
            *(Delete(key) for key in self._unused_alternates if self._has_waited(key)),
        ]

    def _has_waited(self, subject: Subject) -> bool:
        return self._progress.deferred_for.get(subject, 0.0) >= UNBIND_AFTER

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
            if (queue := wait_queues.served_queue(each)) and not state.owners.of(each.key).other_broker
            if queue in state.objects or self._is_abandoned(queue)
        ]

    @cached_property
    def _old_bindings(self) -> dict[Binding, bool]:
        """Each with whether it waits for its queue to have read the new policy."""
        state, old = self._state, {}
        fallbacks = {desired.main.key: desired.fallback_binding for desired in state.active if desired.main}
        wanted = {*fallbacks.values(), *self._rerouting.bindings}
        wanted.update(binding for desired in state.active for binding in desired.retry_bindings)
        for binding in (each for each in self._snapshot.bindings if each not in wanted):
            to_dead_letters = dead_letter_source(binding)
            if not (queue := to_dead_letters or wait_queues.retried_queue(binding)):
                continue
            if self._is_abandoned(queue):
                old[binding] = False
                continue
            found, replacement = self._snapshot.entities.get(queue), to_dead_letters and fallbacks.get(queue)
            is_ours = queue in state.objects or queue in self._rerouting.retained
            if not (found and is_ours) or (replacement and not self._snapshot.has(replacement)):
                continue
            if replacement and replacement.source == binding.source:
                old[binding] = False  # With both, each dead letter is copied.
            elif found.running and binding.source not in (in_use := self._exchanges_of(found)):
                old[binding] = not to_dead_letters or any(map(is_dead_letter_exchange, in_use))
        return old

    def _exchanges_of(self, queue: Entity) -> set[str]:
        """Those that its dead letters may be sent through, by the policy in effect or by one that lists it."""
        listed = (s.policy.definition.get("dead-letter-exchange") for s in self._state.shared_policies.of(queue.key))
        return _reached_from([self._state.effects.now(queue, "dead-letter-exchange"), *listed])

    def _unused_return_exchanges(self) -> list[Step]:
        used = {wait_queues.return_exchange(each) for each in self._marked if each.key.kind == "queue"}
        return [Delete(each.key) for each, _ in self._old if each.key.kind == "exchange" and each.key.name not in used]

    @cached_property
    def _unwanted_exchanges(self) -> list[Entity]:
        exchanges = (each for key, each in self._snapshot.entities.items() if key.kind == "exchange")
        return [e for e in exchanges if e.key not in self._state.objects and e.key not in self._rerouting.exchanges]

    @cached_property
    def _sent_to(self) -> set[str]:
        """The exchanges that a policy, an argument or a binding leads to, whoever made it."""
        snapshot = self._snapshot
        others = (each for key, each in snapshot.entities.items() if not is_dead_letter_exchange(key.name))
        return _reached_from(
            [
                *(policy.definition.get(key) for policy in snapshot.policies.values() for key in _POLICY_KEYS),
                *(each.arguments.get(key) for each in others for key in _ARGUMENTS),
                *(binding.destination.name for binding in snapshot.bindings if binding.destination.kind == "exchange"),
            ]
        )

    def _unused_dead_letter_exchanges(self) -> list[Key]:
        named_so = (each for each in self._unwanted_exchanges if is_dead_letter_exchange(each.key.name))
        ours = [each.key for each in named_so if not wait_queues.is_foreign_retry_exchange(each)]
        used = self._sent_to | _reached_from(binding.source for binding in self._snapshot.bindings) if ours else ()
        return [key for key in ours if key.name not in used]

    @cached_property
    def _unused_alternates(self) -> list[Key]:
        """Warren's exchanges before unroutable queues that nothing points at any more. Their queues stay."""
        ours = (e.key for e in self._unwanted_exchanges if is_unroutable_exchange(e.key.name, self._state.broker.id))
        return [key for key in ours if key.name not in self._sent_to]
