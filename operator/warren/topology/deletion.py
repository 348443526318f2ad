"""What a resource that is being deleted does to the broker before it goes."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from warren.api.conditions import Event
from warren.api.kinds import BINDING
from warren.api.names import DEAD_LETTER_EXCHANGE, DEAD_LETTER_SUFFIX
from warren.api.resource import FINALIZER, Ref, Resource
from warren.topology.claims import Claims
from warren.topology.goal import Goal
from warren.topology.listing import dead_letter_source
from warren.topology.objects import Binding, Key, Subject
from warren.topology.progress import Progress
from warren.topology.steps import Delete, DeleteIfIdle, Step, Unbind
from warren.topology.wants import Want, claimed_key, recorded_bindings

IDLE_SECONDS = 15.0
PATIENCE = 60.0


@dataclass(frozen=True)
class Farewell:
    steps: tuple[Step, ...] = ()
    event: Event | None = None
    """Once there is one, the finalizer may go."""


def policy_of(resource: Resource[Any]) -> str:
    """A resource that is paused, or whose spec cannot be read, deletes nothing."""
    return "Retain" if resource.paused or resource.spec is None else str(resource.spec.deletion_policy)


def retained(what: object, why: str, *, warning: bool = True) -> Event:
    return Event("Retained", f"{what} stays on the broker: {why}.", warning)


def subject_of(resource: Resource[Any]) -> str:
    if resource.ref.kind == BINDING.name:
        return "What it bound"
    return f"The {resource.ref.kind.lower()} {resource.object_name!r}"


def given_up(resource: Resource[Any], why: str) -> Event:
    """A pass may have deleted some or all of it without getting to read back, so this cannot say that it stays."""
    left = f"{subject_of(resource)} may be left on the broker, in whole or in part: {why}."
    remedy = "Delete what is left by hand, or apply the manifest and delete it again."
    return Event("Retained", f"{left} {remedy}", warning=True)


def deletes_nothing(resource: Resource[Any]) -> Event | None:
    """Why a resource may go without a look at the broker, if it may."""
    if policy_of(resource) == "Retain":
        return retained(subject_of(resource), "the resource is paused, unreadable or set to Retain", warning=False)
    if not (resource.owned or (resource.ref.kind == BINDING.name and resource.status.get("bindings"))):
        return Event("Retained", "Nothing is deleted: there is no record that this resource made or adopted it.")
    return None


def _goes_along(want: Want) -> list[Key]:
    """Its own object, and the `<name>.dlq` that Warren made for it."""
    if want.main is None:
        return []
    key, spec = want.main.entity.key, want.resource.spec
    default = key.name + DEAD_LETTER_SUFFIX
    named = key.kind != "queue" or (spec and spec.dead_letter and spec.dead_letter.queue)
    made = not named and want.resource.status.get("deadLetterQueue") == default
    return [key, Key("queue", default)] if made else [key]


def _acts(want: Want) -> bool:
    return FINALIZER in want.resource.finalizers and not deletes_nothing(want.resource)


def _waiting_for_idle(claims: Claims) -> list[Want]:
    return [w for w in claims.leaving if _acts(w) and policy_of(w.resource) == "IfIdle"]


def watched_queues(claims: Claims) -> list[Key]:
    """The queues whose idleness matters now."""
    return [key for want in _waiting_for_idle(claims) for key in _goes_along(want) if key.kind == "queue"]


def bindings_to_keep_up(claims: Claims) -> list[Binding]:
    """An `IfIdle` deletion unbinds before its last look. If that look fails, these come back."""
    return [binding for want in _waiting_for_idle(claims) for binding in recorded_bindings(want.resource)]


class Farewells:
    def __init__(self, goal: Goal, progress: Progress) -> None:
        self._goal = goal
        self._progress = progress

    def all(self) -> dict[Ref, Farewell]:
        return {w.resource.ref: self._of(w) for w in self._goal.claims.leaving if _acts(w)}

    @cached_property
    def _heirs(self) -> dict[Key, Ref]:
        heirs: dict[Key, Ref] = {}
        for want in (*self._goal.claims.wants, *self._goal.claims.neighbours):
            for subject in (claimed_key(want.resource), *(want.main.route if want.main else ())):
                if isinstance(subject, Key):
                    heirs.setdefault(subject, want.resource.ref)
        return heirs

    @cached_property
    def _senders(self) -> dict[Key, set[Key]]:
        """For each object, those on the broker that send it their dead or unroutable messages."""
        snapshot, now = self._goal.snapshot, self._goal.effects.now
        senders: defaultdict[Key, set[Key]] = defaultdict(set)
        for binding in snapshot.bindings:
            if (source := dead_letter_source(binding)) and source in snapshot.entities:
                senders[binding.destination].add(source)
        for key, entity in snapshot.entities.items():
            exchange = now(entity, "dead-letter-exchange" if key.kind == "queue" else "alternate-exchange")
            if exchange:
                senders[Key("exchange", str(exchange))].add(key)
            elif exchange == "" and (queue := now(entity, "dead-letter-routing-key")):
                senders[Key("queue", str(queue))].add(key)
        return senders

    @cached_property
    def _leaving(self) -> dict[Key | None, str]:
        wants = self._goal.claims.leaving
        return {claimed_key(w.resource): policy_of(w.resource) for w in wants if _acts(w)}

    def _staying_senders(self, key: Key, source: Key) -> list[Key]:
        return sorted(s for s in self._senders.get(key, ()) if s != source and self._leaving.get(s) != "Delete")

    def _heir(self, key: Key) -> str | None:
        if key in self._heirs:
            return str(self._heirs[key])
        others = self._goal.listings.other_ids(key)
        return f"the Broker with the id {others[0]!r}" if others else None

    def _of(self, want: Want) -> Farewell:
        resource, key = want.resource, claimed_key(want.resource)
        if key is None:
            return self._unbind(want)
        what = subject_of(resource)
        if heir := self._heir(key):
            return Farewell(event=Event("HandedOver", f"{what} stays on the broker, for {heir}."))
        overdue = self._progress.leaving_for.get(resource.ref, 0.0) >= PATIENCE
        if key in self._goal.snapshot.entities and (senders := self._staying_senders(key, key)):
            if not overdue and all(sender in self._leaving for sender in senders):
                return Farewell()
            return Farewell(event=retained(what, f"{senders[0]} still sends it dead or unroutable messages"))
        return self._delete(want, key, overdue)

    def _delete(self, want: Want, key: Key, overdue: bool) -> Farewell:
        snapshot, what = self._goal.snapshot, f"The {key}"
        present = [each for each in _goes_along(want) if each in snapshot.entities]
        doomed = [each for each in present if not self._heir(each) and not self._staying_senders(each, key)]
        if not doomed:
            return Farewell(event=Event("Deleted", f"{what} is gone from the broker."))
        for each in doomed:
            if each in self._progress.failed:
                return self._after_failure(each)
        if policy_of(want.resource) == "Delete":
            return Farewell(tuple(Delete(each) for each in doomed))
        if key.kind == "exchange":
            if not any(key in binding.ends for binding in snapshot.bindings):
                return Farewell((Delete(key, if_unused=True),))
            return Farewell(event=retained(what, "it still has bindings") if overdue else None)
        busy = [each for each in present if self._progress.idle_for.get(each, 0.0) < IDLE_SECONDS]
        if overdue:
            why = f"{(busy or present)[0]} was not seen without messages and consumers for {IDLE_SECONDS:.0f} s"
            return Farewell(event=retained(what, f"{why}. Apply the manifest again to take it back"))
        if busy:
            return Farewell()
        inflow = tuple(
            (binding, properties_key)
            for binding, properties_key in snapshot.bindings.items()
            if binding.destination in doomed and binding.source != DEAD_LETTER_EXCHANGE
        )
        return Farewell((DeleteIfIdle(tuple(doomed), inflow),))

    def _after_failure(self, subject: Subject) -> Farewell:
        failure = self._progress.failed[subject]
        return Farewell(event=retained(f"The {subject}", failure.message.rstrip(".")) if failure.stalled else None)

    def _unbind(self, want: Want) -> Farewell:
        existing, failed = self._goal.snapshot.bindings, self._progress.failed
        held = [b for b in recorded_bindings(want.resource) if b in existing and b not in self._goal.bindings_in_use]
        if steps := tuple(Unbind(binding, existing[binding]) for binding in held if binding not in failed):
            return Farewell(steps)
        if held:
            return self._after_failure(held[0])
        return Farewell(event=Event("Deleted", "Its bindings are gone, but for any that another resource declares."))
