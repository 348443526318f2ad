"""The claims held against what the broker has: which resources may act, and so what the broker should hold."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from warren.api.conditions import Reason, Verdict
from warren.api.resource import TAKE_OVER, Ref, Resource
from warren.topology.claims.owners import Owners
from warren.topology.claims.ownership import Claims
from warren.topology.flow.graph import Flow
from warren.topology.kinds import EXPANSIONS
from warren.topology.model.desired import DesiredEntity, DesiredObject, DesiredResource
from warren.topology.model.objects import Binding, Key, Policy, Snapshot, canonical
from warren.topology.policies import streams
from warren.topology.policies.effective import Effects, lost_keys
from warren.topology.policies.shared import Settings, SharedPolicies


def _may_take_over(resource: Resource[Any]) -> bool:
    # The annotation works once, or two clusters that both have it would take turns for ever.
    return resource.takes_over and not resource.status.get("tookOver")


def _as_found(claims: Claims, snapshot: Snapshot) -> Claims:
    hooks = (EXPANSIONS[desired.resource.ref.kind].as_found for desired in claims.staying)
    staying = tuple(hook(each, snapshot) if hook else each for hook, each in zip(hooks, claims.staying, strict=True))
    return claims if all(map(operator.is_, staying, claims.staying)) else replace(claims, staying=staying)


class DesiredState:
    def __init__(self, claims: Claims, snapshot: Snapshot) -> None:
        self.claims = claims = _as_found(claims, snapshot)
        self.broker = claims.broker
        self.snapshot = snapshot
        self.shared_policies = SharedPolicies(snapshot, claims.broker.id, claims.broker.compact_patterns)
        self.owners = Owners(claims, snapshot, self.shared_policies)
        self.effects = Effects(snapshot, claims.broker.version)
        self.refused: dict[Ref, Verdict] = dict(claims.refused)
        self.active: list[DesiredResource] = []
        self.objects: dict[Key, DesiredObject] = {}
        self.taken_over: set[Key] = set()
        """Objects that are being taken from another Broker id."""
        for desired in claims.staying:
            if desired.resource.ref in self.refused:
                continue
            if verdict := self._objection(desired):
                self.refused[desired.resource.ref] = verdict
                continue
            self.active.append(desired)
            managed = {each.key: each for each in self.managed(desired)}
            self.objects.update(managed)
            if _may_take_over(desired.resource):
                self.taken_over.update(managed)
        self.entities = {key: each for key, each in self.objects.items() if isinstance(each, DesiredEntity)}
        """The queues and exchanges among the objects."""

    def settings(self, wanted: DesiredEntity) -> Settings | None:
        if not wanted.definition:
            return None
        return Settings(wanted.entity.apply_to, self.broker.priority, wanted.encoded_definition)

    def managed(self, desired: DesiredResource) -> Iterator[DesiredObject]:
        """Its own objects, and the implied ones that nobody else has and that are not of another type."""
        for wanted in desired.objects:
            if wanted.implied:
                owner, found = self.owners.of(wanted.key), self.snapshot.entities.get(wanted.key)
                other_type = found and found.type not in (wanted.type, "")
                if other_type or owner.resource:
                    continue
                if owner.other_broker and not (wanted.goes_with_owner and _may_take_over(desired.resource)):
                    continue
            has_our_policy = wanted.type == "stream" and getattr(desired.resource.spec, "manage_policy", True)
            yield self._as_made(wanted) if has_our_policy and isinstance(wanted, DesiredEntity) else wanted

    def _as_made(self, stream: DesiredEntity) -> DesiredEntity:
        """A stream that exists keeps the keys that RabbitMQ read when it made it."""
        found, ours = self.snapshot.entities.get(stream.key), self.shared_policies.of(stream.key)
        if found is None or not (stream.definition or ours):
            return stream
        present = ours[0].policy if ours else self.effects.foreign(found)
        return replace(stream, definition=streams.as_made(stream.definition, present.definition if present else {}))

    def managed_entities(self, desired: DesiredResource) -> list[DesiredEntity]:
        return [each for each in self.managed(desired) if isinstance(each, DesiredEntity)]

    def hides(self, wanted: DesiredEntity) -> tuple[Policy, list[str]] | None:
        """Somebody else's policy that ours outranks or ties with, and the keys of it that are lost."""
        if not wanted.definition:
            return None
        other = self.effects.foreign(self.snapshot.entities.get(wanted.key, wanted.entity))
        lost = lost_keys(other, wanted.definition, wanted.key.kind) if other else []
        return (other, lost) if other and lost and other.priority <= self.broker.priority else None

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.snapshot, self.broker.version)

    @cached_property
    def active_bindings(self) -> set[Binding]:
        return {binding for desired in self.active for binding in desired.bindings}

    def unused_bindings(self, desired: DesiredResource) -> list[Binding]:
        """Those in its record that exist, and that no resource needs any more."""
        return [b for b in desired.record.bindings if b in self.snapshot.bindings and b not in self._bindings_in_use]

    @cached_property
    def _bindings_in_use(self) -> set[Binding]:
        """Those that some resource declares, or still needs because their replacements do not exist yet."""
        complete = {desired.resource.ref for desired in self.active if all(map(self.snapshot.has, desired.bindings))}
        used = {subject for subject in self.claims.dependents if isinstance(subject, Binding)}
        for desired in (*self.claims.staying, *self.claims.on_other_brokers):
            used.update(desired.bindings)
            if desired.resource.ref not in complete:
                used.update(desired.record.bindings)
        return used

    def _objection(self, desired: DesiredResource) -> Verdict | None:
        resource = desired.resource
        for wanted in desired.objects:
            owner = None if wanted.implied else self.owners.of(wanted.key).other_broker
            if owner and not _may_take_over(resource):
                again = " (remove it first: it works once)" if resource.takes_over else ""
                return Verdict(
                    Reason.CONFLICT,
                    f"The {wanted.key} belongs to the Broker with the id {owner!r}, in this cluster or another. "
                    f'Use another name, or take it with the annotation {TAKE_OVER}: "true"{again}.',
                )
            if verdict := wanted.objection(self.snapshot):
                return verdict
        if getattr(resource.spec, "override_policies", False):
            return None
        conflicts = (self._adoption_conflict(desired, wanted) for wanted in self.managed_entities(desired))
        return next(filter(None, conflicts), None)

    def _adoption_conflict(self, desired: DesiredResource, wanted: DesiredEntity) -> Verdict | None:
        key = wanted.key
        if key not in self.snapshot.entities or self.shared_policies.of(key) or not (hidden := self.hides(wanted)):
            return None
        other, lost = hidden
        if not wanted.implied:
            if desired.resource.status.get("hiddenPolicy") == other.name:
                return None  # Ours hid it before somebody deleted ours.
            remedy = "Put those values into the spec" + (", set managePolicy: false" if key.kind == "queue" else "")
        elif self.owners.fallback_routes(desired):
            return None
        else:
            remedy = "Declare it as a Queue of its own"
        values = ", ".join(f"{name}={canonical(other.definition[name])}" for name in lost)
        return Verdict(
            Reason.CONFLICT,
            f"The {key} has policy {other.name!r}, and adopting it would hide {values}. "
            f"{remedy}, or accept the loss with overridePolicies: true.",
        )
