"""What a resource that is being deleted does to the broker before its finalizer goes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from warren.api.conditions import Event, EventReason
from warren.api.kinds import FEDERATION_UPSTREAM, SHOVEL
from warren.api.names import is_dead_letter_exchange, is_return_exchange, is_shovel_buffer
from warren.api.resource import FINALIZER, Ref, Resource
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import Claims, claimed_keys
from warren.topology.kinds import claimed_key, wait_queues
from warren.topology.model.desired import DesiredEntity, DesiredObject, DesiredResource, Obstacle, deletion_policy
from warren.topology.model.marks import DesiredMark
from warren.topology.model.objects import Binding, Entity, Key, Subject
from warren.topology.model.progress import Progress
from warren.topology.model.records import Record
from warren.topology.model.steps import DeleteIfIdle, Step, unbinds
from warren.topology.safety.check import HANDOVER_SECONDS
from warren.topology.safety.holds import Hold

IDLE_SECONDS = 15.0
PATIENCE = 60.0
_LINKS = (SHOVEL.name, FEDERATION_UPSTREAM.name)


@dataclass(frozen=True)
class DeletionPlan:
    """With neither steps nor an event, the deletion waits."""

    steps: tuple[Step, ...] = ()
    event: Event | None = None
    """Once there is one, the finalizer may go."""


def retained(resource: Resource[Any], why: str, *, warning: bool = True) -> Event:
    key = claimed_key(resource)
    left = f"The {key} stays on the broker" if key else "Its bindings were left on RabbitMQ"
    return Event(EventReason.RETAINED, f"{left}: {why}.", warning)


def given_up(resource: Resource[Any], why: str) -> Event:
    """A pass may have deleted some or all of it without getting to read back, so this cannot say that it stays."""
    key = claimed_key(resource)
    left = f"{f'The {key}' if key else 'Its bindings'} may be left on the broker, in whole or in part: {why}."
    remedy = "Delete what is left by hand, or apply the manifest and delete it again."
    return Event(EventReason.RETAINED, f"{left} {remedy}", warning=True)


def deletes_nothing(resource: Resource[Any]) -> Event | None:
    """Why a resource may go without a look at the broker, if it may."""
    if deletion_policy(resource) == "Retain":
        return retained(resource, "the resource is paused, unreadable or set to Retain", warning=False)
    record = Record.of(resource, None)
    if not (resource.owned or record.objects if claimed_key(resource) else record.bindings):
        return Event(
            EventReason.RETAINED, "Nothing is deleted: there is no record that this resource made or adopted it."
        )
    return None


def _deleting(claims: Claims) -> list[DesiredResource]:
    return [d for d in claims.leaving if FINALIZER in d.resource.finalizers and not deletes_nothing(d.resource)]


def _waiting_for_idle(claims: Claims) -> list[DesiredResource]:
    return [desired for desired in _deleting(claims) if deletion_policy(desired.resource) == "IfIdle"]


def queues_to_watch(claims: Claims) -> list[Key]:
    """The queues whose idleness matters now."""
    return [each.key for d in _waiting_for_idle(claims) for each in d.objects if each.key.kind == "queue"]


def bindings_to_restore(claims: Claims) -> list[Binding]:
    """An `IfIdle` deletion unbinds before its last look. If that look fails, these come back."""
    return [binding for desired in _waiting_for_idle(claims) for binding in desired.record.bindings]


def _hold_on(plan: DeletionPlan, holds: Mapping[Subject, Hold]) -> Hold | None:
    return next((holds[subject] for step in plan.steps for subject in step.subjects if subject in holds), None)


class Deletions:
    def __init__(self, state: DesiredState, progress: Progress) -> None:
        self._state = state
        self._snapshot = state.snapshot
        self._progress = progress

    @cached_property
    def plans(self) -> dict[Ref, DeletionPlan]:
        return {desired.resource.ref: self._plan(desired) for desired in _deleting(self._state.claims)}

    def stages(self, refs: Collection[Ref], holds: Mapping[Subject, Hold]) -> Iterator[list[Step]]:
        """Links stop before their destinations go. A deletion of which any step is held makes none."""
        free = [(ref, plan) for ref, plan in self.plans.items() if ref in refs and not _hold_on(plan, holds)]
        for is_link in (True, False):
            yield [step for ref, plan in free if (ref.kind in _LINKS) is is_link for step in plan.steps]

    def judged(self, holds: Mapping[Subject, Hold]) -> dict[Ref, DeletionPlan]:
        """The plans, of which those with a held step wait, or give up and leave their objects."""
        judged = dict(self.plans)
        for resource in (desired.resource for desired in _deleting(self._state.claims)) if holds else ():
            if hold := _hold_on(judged[resource.ref], holds):
                # The rest of the same `kubectl delete` may remove the link that stands in the way.
                is_recent = self._progress.leaving_for.get(resource.ref, 0.0) < HANDOVER_SECONDS
                judged[resource.ref] = self._held_up(resource, Obstacle(hold.obstacle, bool(hold.until) or is_recent))
        return judged

    @cached_property
    def _claimants(self) -> dict[Subject, list[Resource[Any]]]:
        """For each object, the resources that declare it or send their dead or unroutable messages to it."""
        claimants: defaultdict[Subject, list[Resource[Any]]] = defaultdict(list)
        for desired in (*self._state.claims.staying, *self._state.claims.on_other_brokers):
            for subject in (*claimed_keys(desired), *(desired.main.needs if desired.main else ())):
                claimants[subject].append(desired.resource)
        return claimants

    @cached_property
    def _leaving(self) -> dict[Key, str]:
        """The deletion policy of each object whose resource is being deleted."""
        return {key: deletion_policy(d.resource) for d in _deleting(self._state.claims) for key in claimed_keys(d)}

    @cached_property
    def _retained(self) -> dict[Key, Ref]:
        """The objects of resources that are on their way out and keep them."""
        leaving = (d for d in self._state.claims.leaving if d.resource.owned and d.deletion_policy == "Retain")
        return {key: desired.resource.ref for desired in leaving for key in claimed_keys(desired)}

    @cached_property
    def _wait_queues(self) -> dict[Key, list[Entity]]:
        return wait_queues.by_queue(self._snapshot)

    def _staying_senders(self, key: Key, source: Key) -> list[Key]:
        """A wait queue stays or goes with the queue that it belongs to."""
        found = self._snapshot.entities
        senders = {(s in found and wait_queues.served_queue(found[s])) or s for s in self._state.flow.senders(key)}
        return sorted(s for s in senders if s != source and self._leaving.get(s) != "Delete")

    def _next_owner(self, wanted: DesiredObject) -> str | None:
        if resource := next(filter(wanted.can_hand_over, self._claimants.get(wanted.key, ())), None):
            return str(resource.ref)
        marked = wanted.mark.on if isinstance(wanted, DesiredMark) else wanted.key
        others = self._state.owners.of(marked).rivals
        return f"the Broker with the id {others[0]!r}" if others else None

    def _plan(self, desired: DesiredResource) -> DeletionPlan:
        if not desired.objects:
            return self._unbind(desired)
        resource, key = desired.resource, desired.objects[0].key
        if next_owner := self._next_owner(desired.objects[0]):
            return DeletionPlan(
                event=Event(EventReason.HANDED_OVER, f"The {key} stays on the broker, for {next_owner}.")
            )
        owned = self._state.owners.objects_of(desired)
        if key not in owned and (self._snapshot.has(key) or desired.record.is_elsewhere):
            return DeletionPlan(event=retained(resource, "this resource did not make or adopt the one that is there"))
        if key in self._retained:
            return DeletionPlan(event=retained(resource, f"{self._retained[key]} has it too, and retains it"))
        if self._snapshot.has(key) and (obstacle := self._still_in_use(key)):
            return self._held_up(resource, obstacle)
        going = (each for each in desired.objects if each.goes_with_owner and each.key not in self._retained)
        present = [each for each in going if each.key in owned and self._snapshot.has(each.key)]
        # Its wait queues bear its name, so they are its own with or without a record, those of earlier delays too.
        recorded = {each.key for each in present}
        present += [DesiredEntity(each) for each in self._wait_queues.get(key, ()) if each.key not in recorded]
        needed = {each.key: why for each in present if (why := self._why_needed(each, key))}
        doomed = [each for each in present if each.key not in needed]
        # A binding goes with either of its ends, but the one that feeds a shovel's buffer has none among these.
        if apart := [b for b in self._state.unused_bindings(desired) if is_shovel_buffer(b.destination.name)]:
            return DeletionPlan(unbinds(self._snapshot, apart))
        if not doomed:
            staying = "".join(f" The {each} stays, since {why}." for each, why in needed.items())
            return DeletionPlan(event=Event(EventReason.DELETED, f"The {key} is gone from the broker.{staying}"))
        if failed := next((each.key for each in doomed if each.key in self._progress.failed), None):
            return self._after_failure(failed)
        if_idle = deletion_policy(resource) == "IfIdle"
        if if_idle and key.kind == "queue":
            return self._delete_if_idle(resource, [each.key for each in present], [each.key for each in doomed])
        steps = []
        for removal in (each.removal(self._snapshot, if_idle) for each in doomed):
            if isinstance(removal, Obstacle):
                return self._held_up(resource, removal)
            steps.append(removal)
        return DeletionPlan(tuple(steps))

    def _why_needed(self, wanted: DesiredObject, deleted: Key) -> str | None:
        if next_owner := self._next_owner(wanted):
            return f"{next_owner} uses it"
        senders = self._staying_senders(wanted.key, deleted)
        return f"{senders[0]} can send it messages" if senders else None

    def _still_in_use(self, key: Key) -> Obstacle | None:
        if dependent := self._state.claims.dependents.get(key):
            return Obstacle(f"{dependent} still names it")
        if senders := self._staying_senders(key, key):
            is_temporary = all(sender in self._leaving for sender in senders)
            what = "messages" if senders[0].kind == "shovel" else "dead or unroutable messages"
            return Obstacle(f"{senders[0]} still sends it {what}", is_temporary)
        return None

    def _is_overdue(self, resource: Resource[Any]) -> bool:
        return self._progress.leaving_for.get(resource.ref, 0.0) >= PATIENCE

    def _held_up(self, resource: Resource[Any], obstacle: Obstacle) -> DeletionPlan:
        waits = obstacle.is_temporary and not self._is_overdue(resource)
        return DeletionPlan(event=None if waits else retained(resource, obstacle.reason))

    def _delete_if_idle(self, resource: Resource[Any], present: list[Key], doomed: list[Key]) -> DeletionPlan:
        busy = [key for key in present if self._progress.idle_for.get(key, 0.0) < IDLE_SECONDS]
        if busy or self._is_overdue(resource):
            why = f"{(busy or present)[0]} was not seen without messages and consumers for {IDLE_SECONDS:.0f} s"
            return self._held_up(resource, Obstacle(f"{why}. Apply the manifest again to take it back"))
        inflow = tuple(
            (binding, properties_key)
            for binding, properties_key in self._snapshot.bindings.items()
            if binding.destination in doomed
            and not (is_dead_letter_exchange(binding.source) or is_return_exchange(binding.source))
        )
        return DeletionPlan((DeleteIfIdle(tuple(doomed), inflow),))

    def _after_failure(self, subject: Subject) -> DeletionPlan:
        failure = self._progress.failed[subject]
        event = Event(
            EventReason.RETAINED, f"The {subject} stays on the broker: {failure.message.rstrip('.')}.", warning=True
        )
        return DeletionPlan(event=event if failure.stalled else None)

    def _unbind(self, desired: DesiredResource) -> DeletionPlan:
        left = self._state.unused_bindings(desired)
        if steps := unbinds(self._snapshot, (binding for binding in left if binding not in self._progress.failed)):
            return DeletionPlan(steps)
        if left:
            return self._after_failure(left[0])
        if desired.record.is_elsewhere:
            return DeletionPlan(
                event=retained(desired.resource, "they were made on another RabbitMQ or in another vhost")
            )
        unsure = {*(self._progress.in_doubt - self._snapshot.bindings.keys()), *self._state.claims.dependents}
        if not unsure.isdisjoint(desired.record.bindings):
            return DeletionPlan()
        return DeletionPlan(
            event=Event(EventReason.DELETED, "Its bindings are gone, except any that another resource declares.")
        )
