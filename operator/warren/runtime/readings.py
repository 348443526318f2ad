"""What the last pass saw of a vhost's queues, kept for the metrics. None is unknown."""

from collections.abc import Mapping
from dataclasses import dataclass

from warren import clock
from warren.api.resource import Ref
from warren.broker.depth import Totals
from warren.topology.claims.desired_state import DesiredState
from warren.topology.kinds import claimed_key, wait_queues
from warren.topology.report.retained import retained_objects, retained_queues


@dataclass(frozen=True)
class QueueReading:
    resource: Ref
    name: str
    ready: int | None
    unacknowledged: int | None
    messages: int | None
    consumers: int | None
    dead_letters: int | None
    delayed: int | None = None


@dataclass(frozen=True)
class VhostReading:
    at: float
    queues: tuple[QueueReading, ...]
    retained: tuple[str, ...]
    retained_objects: tuple[tuple[str, str], ...] = ()
    """Of the other kinds: the kind and the name."""


def reading_of(state: DesiredState, totals: Mapping[str, Totals], consumers: Mapping[str, int] | None) -> VhostReading:
    claims, delayed, queues = state.claims, wait_queues.delayed(state.snapshot), []
    for desired in claims.staying:
        key = claimed_key(desired.resource)
        if key and key.kind == "queue" and claims.holders[key] is desired.resource and key in state.snapshot.entities:
            depth = totals.get(key.name)
            ready, unacked, total = (depth.ready, depth.unacknowledged, depth.messages) if depth else (None, None, None)
            attached = None if consumers is None else consumers.get(key.name, 0)
            dead_letters = state.snapshot.messages.get(desired.fallback_queue or "")
            counts = ready, unacked, total, attached, dead_letters, delayed.get(key.name)
            queues.append(QueueReading(desired.resource.ref, key.name, *counts))
    everyone = (*claims.staying, *claims.leaving, *claims.on_other_brokers)
    retained = retained_queues(state.snapshot, claims.broker.id, everyone)
    return VhostReading(
        clock.wall(),
        tuple(queues),
        tuple(retained),
        tuple(retained_objects(state.snapshot, claims.broker.id, everyone)),
    )
