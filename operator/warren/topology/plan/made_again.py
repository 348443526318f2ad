"""Keeps messages away from a queue that is made again under an earlier name, until it is safe there.

A member of a quorum queue that missed the deletion can take over the new queue, which then drops confirmed messages
(see `broker.raft`). Wherever that may have happened, an exchange named after the queue stands on the broker as a mark.
A marked queue gets no binding until all its members have shown a fresh log, and is made once more if one has not.

A queue that `warren replace` has made also waits for its policy, and then takes its parked traffic back.
"""

from collections.abc import Iterator
from functools import cached_property

from warren.api.conditions import Reason, Verdict
from warren.topology.claims.desired_state import DesiredState
from warren.topology.model import parking
from warren.topology.model.desired import DesiredResource
from warren.topology.model.objects import Binding, Key, RaftLog, Snapshot
from warren.topology.model.parking import mark_for
from warren.topology.model.steps import Delete, DeleteIfIdle, Step


def marked_queues(snapshot: Snapshot) -> list[Key]:
    entities = snapshot.entities
    if not any(key.name.endswith(parking.UNPROVEN) for key in entities):
        return []
    return [key for key in entities if key.kind == "queue" and mark_for(key).key in entities]


class MadeAgain:
    def __init__(self, state: DesiredState) -> None:
        self._state = state
        self._snapshot = state.snapshot
        self._marked = marked_queues(state.snapshot)
        self._diverted = parking.diverted_queues(state.snapshot)

    @cached_property
    def unproven(self) -> set[Key]:
        return {key for key in self._marked if not self._is_proven(key)}

    def _is_proven(self, queue: Key) -> bool:
        log = self._snapshot.logs.get(queue)
        if log is RaftLog.FRESH or self._snapshot.entities[queue].type not in ("quorum", ""):
            return True
        # A queue that outlived its deletion, or that an application has bound, is in service with the log that it has.
        return log is not None and queue not in self._diverted and queue in self._bound

    @cached_property
    def _bound(self) -> set[Key]:
        return {binding.destination for binding in self._snapshot.bindings}

    def holds(self, binding: Binding) -> bool:
        """While traffic is parked, a binding to the queue itself would deliver each message to both."""
        queue = binding.destination
        return queue in self.unproven or (queue in self._diverted and binding != parking.through(queue))

    def parked_queues(self) -> list[Key]:
        """Those whose traffic goes to a parking queue, and that exist with the route and the policy of their spec."""
        return [key for key in self._diverted if self._has_its_policy(key)]

    def _has_its_policy(self, queue: Key) -> bool:
        state = self._state
        if not (wanted := state.entities.get(queue)) or not self._snapshot.entities[queue].running:
            return False
        settings = state.settings(wanted)
        listed = [each.settings for each in state.shared_policies.ours(queue)]
        return listed == ([settings] if settings else []) and all(map(self._snapshot.has, wanted.needs))

    def removals(self) -> list[Step]:
        """The marks that have served, and the queues that have to be made once more."""
        ours = [key for key in self._marked if key in self._state.entities]
        inherited = [key for key in ours if key in self.unproven and self._snapshot.logs.get(key) is RaftLog.OLD]
        return [
            *(Delete(mark_for(key).key) for key in ours if key not in self.unproven),
            *(DeleteIfIdle((key,), inflow=()) for key in inherited),
        ]

    def faults(self, desired: DesiredResource) -> Iterator[Verdict]:
        for key in (each.key for each in desired.objects if each.key in self.unproven):
            if key in self._snapshot.logs:
                state = "may have taken over the Raft log of that one, and could drop confirmed messages"
                remedy = (
                    "Move its messages and stop its consumers, and Warren makes it once more. If no node was cut off, "
                    f"delete the {mark_for(key).key} instead"
                )
            else:
                state = "gets no binding until all its members have shown a Raft log of their own"
                remedy = "Bring all its nodes back, or remove a lost one with `rabbitmq-queues shrink`"
            yield Verdict(Reason.WAITING, f"The {key} has the name of a deleted queue, and {state}. {remedy}.")
