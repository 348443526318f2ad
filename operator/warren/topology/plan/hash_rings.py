"""Unbinding from a consistent-hash exchange.

Its ring has one entry for each destination, however many bindings lead there, and to remove any of them takes the
entry away. So the bindings that are to stay are removed first and made again afterwards. If that is cut short they
are plainly missing, and the next pass makes them.
"""

from collections.abc import Sequence
from dataclasses import replace

from warren.topology.model.objects import Snapshot
from warren.topology.model.steps import Step, Unbind


def keeping_rings(steps: Sequence[Step], snapshot: Snapshot) -> Sequence[Step]:
    going = {step.binding for step in steps if isinstance(step, Unbind)}

    def keep_ring(step: Step) -> Step:
        if not isinstance(step, Unbind):
            return step
        exchange = snapshot.entities.get(step.binding.ends[0])
        if exchange is None or exchange.type != "x-consistent-hash":
            return step
        staying = ((b, key) for b, key in snapshot.bindings.items() if b.ends == step.binding.ends and b not in going)
        return replace(step, rebind=tuple(staying))

    return [keep_ring(step) for step in steps] if going else steps
