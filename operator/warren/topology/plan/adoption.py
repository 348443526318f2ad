"""What goes into a resource's record of ownership, and when.

What Warren is about to make is recorded first, or a crash would leave something that nobody will ever remove. What
existed before is recorded only once Warren has taken it on.
"""

from collections.abc import Collection, Iterator

from warren.topology.claims.desired_state import DesiredState
from warren.topology.model.desired import DesiredEntity, DesiredObject, DesiredResource
from warren.topology.model.objects import Binding, Key, Subject
from warren.topology.model.parking import via_switch
from warren.topology.model.records import Record
from warren.topology.model.steps import Step, bindings_of
from warren.topology.plan.planner import Plan


def is_adopted(plan: Plan, wanted: DesiredObject) -> bool:
    if not plan.snapshot.has(wanted.key):
        return False
    if isinstance(wanted, DesiredEntity):
        return not wanted.definition or bool(plan.state.shared_policies.ours(wanted.key))
    in_effect = wanted.key not in plan.progress.failed and not plan.pending_writes(wanted)
    return in_effect or wanted.key in plan.progress.written


def _objects(plan: Plan, desired: DesiredResource, making: Collection[Subject]) -> dict[Key, str | None]:
    state, wanted_keys = plan.state, {each.key for each in desired.objects}
    written = plan.progress.recorded.get(desired.resource.ref)
    objects = {
        key: object_type
        for key, object_type in (written.objects if written else state.owners.objects_of(desired)).items()
        # An object that another resource declares is that resource's for good, whatever becomes of it.
        if state.claims.holders.get(key, desired.resource) is desired.resource
        and (key in wanted_keys or plan.snapshot.has(key))
    }
    for wanted in (each for each in state.managed(desired) if each.goes_with_owner):
        key = wanted.key
        made = key in plan.progress.created or (key in making and not plan.snapshot.has(key))
        if made or (not wanted.implied and is_adopted(plan, wanted)):
            objects[key] = wanted.type
    return objects


def _bindings(state: DesiredState, desired: DesiredResource, in_doubt: Collection[Binding]) -> tuple[Binding, ...]:
    has, recorded, declared = state.snapshot.has, set(desired.record.bindings), set(desired.bindings)
    kept = [binding for binding in desired.bindings if has(binding) or binding in recorded or binding in in_doubt]
    complete = all(map(has, desired.bindings))

    def exists(binding: Binding) -> bool:
        """`warren replace` brings back the bindings that it has moved, those that the spec has dropped too."""
        return has(binding) or has(via_switch(binding))

    kept += [
        binding
        for binding in desired.record.bindings
        if binding not in declared
        # Another active resource that declares it records it too.
        and (binding in in_doubt or (exists(binding) and not (complete and binding in state.active_bindings)))
    ]
    return tuple(kept)


def record_after(plan: Plan, desired: DesiredResource) -> Record:
    """The record of an active resource at the end of a pass."""
    return Record(_objects(plan, desired, ()), _bindings(plan.state, desired, plan.progress.in_doubt), exists=True)


def records_to_write_first(plan: Plan) -> Iterator[tuple[DesiredResource, Record, set[Subject]]]:
    """Each resource whose record lacks what the plan's steps make or cut, its new record, and what it lacks."""
    making = {subject for step in plan.steps for subject in step.subjects}
    binding = {each for step in plan.steps for each in bindings_of(step)}
    for desired in plan.state.active:
        if making.isdisjoint((*(each.key for each in desired.objects), desired.fallback_binding, *desired.bindings)):
            continue
        record = plan.progress.recorded.get(desired.resource.ref, desired.record)
        objects = _objects(plan, desired, making)
        new = _unrecorded(record, [each for each in desired.bindings if each in binding])
        lacking: set[Subject] = set(new)
        # A first record that will delete nothing can wait for the end of the pass, which saves a write.
        if record.exists or desired.deletion_policy != "Retain":
            lacking.update(key for key in objects if key not in record.objects and not plan.snapshot.has(key))
        # Once it is bound, a dead-letter queue that was somebody else's would look like one that Warren made.
        fallback = desired.fallback_binding
        if fallback in binding and fallback and not record.exists and fallback.destination not in objects:
            lacking.add(fallback)
        if lacking:
            yield desired, Record(objects, (*record.bindings, *new), exists=True), lacking
    for desired in plan.state.claims.leaving:
        steps: Collection[Step] = leaving.steps if (leaving := plan.deletions.get(desired.resource.ref)) else ()
        new = _unrecorded(desired.record, [b for step in steps for b in bindings_of(step) if b in binding])
        # Without a record, the deletion would remove the very evidence that the rest is the resource's.
        if new or (steps and not desired.record.exists):
            record = Record(plan.state.owners.objects_of(desired), (*desired.record.bindings, *new), exists=True)
            yield desired, record, {subject for step in steps for subject in step.subjects}


def _unrecorded(record: Record, bindings: list[Binding]) -> list[Binding]:
    recorded = set(record.bindings) if bindings else set()
    return [binding for binding in bindings if binding not in recorded]
