"""The queues through which shovels read an exchange: when one may be fed, and when one has served its turn."""

from functools import cached_property

from warren.api.names import is_shovel_buffer, shovel_buffer_name
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.graph import shovels_in
from warren.topology.model.objects import Binding, Key
from warren.topology.model.progress import Progress
from warren.topology.model.steps import DeleteIfIdle
from warren.topology.plan.deletion import IDLE_SECONDS


class Buffers:
    def __init__(self, state: DesiredState, progress: Progress) -> None:
        self._state = state
        self._progress = progress
        self._shovels = shovels_in(state.snapshot)

    def is_too_early(self, binding: Binding) -> bool:
        """The buffer of a shovel that is held, or that RabbitMQ refuses, would fill without end."""
        name = binding.destination.name
        return is_shovel_buffer(name) and all(shovel_buffer_name(key.name) != name for key in self._shovels)

    @cached_property
    def unused(self) -> list[Key]:
        """Those that nothing declares, feeds or reads any more."""
        state = self._state
        listed = {key for shared in state.shared_policies.own for key in shared.members if is_shovel_buffer(key.name)}
        if not listed:
            return []
        used = {
            *state.claims.holders,
            *(each.key for desired in state.claims.staying for each in desired.objects),
            *(binding.destination for binding in state.snapshot.bindings),
            *(shovel.source for shovel in self._shovels.values()),
        }
        return sorted(key for key in listed - used if key.kind == "queue" and state.snapshot.has(key))

    def removals(self) -> list[DeleteIfIdle]:
        idle = (key for key in self.unused if self._progress.idle_for.get(key, 0.0) >= IDLE_SECONDS)
        return [DeleteIfIdle((key,), inflow=()) for key in idle]
