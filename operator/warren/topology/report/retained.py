"""What Warren set up and no resource declares any more. A queue keeps filling, and a shovel keeps draining."""

from collections.abc import Iterable

from warren.api.kinds import KINDS, POLICY
from warren.api.names import shovel_buffer_name
from warren.topology.flow.graph import shovels_in
from warren.topology.kinds import EXPANSIONS, claimed_key, wait_queues
from warren.topology.kinds.superstream import ORDER
from warren.topology.model.desired import DesiredResource
from warren.topology.model.marks import mark_key, marks_of
from warren.topology.model.objects import OPERATOR_POLICY, Key, Snapshot
from warren.topology.policies.shared import SharedPolicies, dead_letter_source

MARKED_KINDS = tuple(kind for kind in KINDS.values() if kind.is_marked)
_KIND_OF = {OPERATOR_POLICY: POLICY.name, **{EXPANSIONS[kind.name].claims: kind.name for kind in MARKED_KINDS}}


def retained_objects(snapshot: Snapshot, broker_id: str, resources: Iterable[DesiredResource]) -> list[tuple[str, str]]:
    """The kind of resource that each had, and its name on the broker."""
    marked = [mark.on for mark in marks_of(snapshot, broker_id) if snapshot.has(mark.on) and mark.on.kind in _KIND_OF]
    claimed = {claimed_key(desired.resource) for desired in resources} if marked else set()
    return sorted((_KIND_OF[key.kind], key.name) for key in marked if key not in claimed)


def retained_queues(snapshot: Snapshot, broker_id: str, resources: Iterable[DesiredResource]) -> list[str]:
    """A retained queue's dead-letter queue and wait queues are part of it, and are not named by themselves."""
    accounted: set[object] = set()
    for desired in resources:
        accounted.update((claimed_key(desired.resource), *(desired.main.needs if desired.main else ())))
    accounted.update(b.destination for b in snapshot.bindings if dead_letter_source(b) in snapshot.entities)
    accounted.update(each.key for found in wait_queues.by_queue(snapshot).values() for each in found)
    partitions = (b for b in snapshot.bindings if mark_key(b.ends[0]) in snapshot.objects and ORDER in b.arguments)
    accounted.update(binding.destination for binding in partitions)
    accounted.update(Key("queue", shovel_buffer_name(key.name)) for key in shovels_in(snapshot))
    listed: set[Key] = {key for shared in SharedPolicies(snapshot, broker_id).own for key in shared.members}
    return sorted(k.name for k in listed if k.kind == "queue" and k in snapshot.entities and k not in accounted)
