"""What a resource expands to, and what the engine needs to know about a kind and about a type of object.

Each module in `kinds` fills these in. Ownership, order, deletion, drift and status are the same for all of them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from warren.api.base import Json
from warren.api.conditions import Event, Reason, Verdict
from warren.api.default_vhost import ROOT_VHOST
from warren.api.policy_keys import NEWEST, Version
from warren.api.resource import Problem, Resource
from warren.api.vhost import Limits
from warren.topology.model.objects import Binding, Entity, Key, ObjectType, Snapshot, Subject, canonical
from warren.topology.model.records import Location, Record
from warren.topology.model.steps import Declare, Delete, Step


class BrokerFacts(NamedTuple):
    """What an expansion may depend on besides the resource. The defaults serve commands that have no broker."""

    id: str = ""
    priority: int = 0
    version: Version = NEWEST
    default_vhost: str = ROOT_VHOST
    login: str = ""
    """The RabbitMQ user that Warren is."""
    nodes: int = 0
    """The running nodes of the cluster, or 0 if that user may not see them."""
    location: Location = Location()
    message_containers: bool = True
    """The feature flag, which RabbitMQ 3.13 lacks after an upgrade in place."""
    mixed_versions: bool = False
    """A cluster of RabbitMQ 4 may still have a node of 3.13."""
    compact_patterns: bool = False
    own_vhosts: Mapping[str, Limits] = {}
    """The caps on the vhost of each namespace that has its own."""
    dead_letter_group: int | None = None
    """For the Queue that is being expanded. By default it stays in the group that its status names."""


class Obstacle(NamedTuple):
    """Why an object cannot be deleted."""

    reason: str
    is_temporary: bool = True


class Report(NamedTuple):
    """What an object adds to its resource's status."""

    fields: Mapping[str, Any] = {}
    note: str | None = None
    events: tuple[Event, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DesiredObject:
    """One object on the broker. A subclass for each type says how it is compared, written and deleted."""

    needs: tuple[Subject, ...] = ()
    """What must exist before it is made. For a queue or exchange, the route of its dead or unroutable messages."""
    implied: bool = False
    """Warren makes it for another object's sake, unless a resource declares it."""
    goes_with_owner: bool = True
    secret_refs: Mapping[str, tuple[str, str]] | None = None
    """The values that `writes` needs from Secrets: for each label, a Secret's name and key."""

    @property
    def key(self) -> Key:
        raise NotImplementedError

    @property
    def type(self) -> str | None:
        """What tells it from another object that may take its name."""
        return None

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        """Why the object of this name on the broker cannot be made into this one."""
        return None

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        """What makes the broker's object equal to this one, in a safe order. Nothing once it is."""
        raise NotImplementedError

    def left_undone(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> str | None:
        """If the broker's object does what the manifest asks, but not in today's form: a sentence on what it lacks.

        Its resource is Ready then, even while the write that would renew it is held.
        """
        return None

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        raise NotImplementedError

    def secret_fault(self, secrets: Mapping[str, str]) -> Verdict | None:
        """Why these values from Secrets must not be written."""
        return None

    def needs_follow_up(self, secrets: Mapping[str, str]) -> bool:
        """Whether its Secrets are to be loaded again once these values are in effect."""
        return False

    def is_planned(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> bool:
        """Whether its writes are meant although the spec has not changed, and so repair no drift."""
        return False

    def report(self, resource: Resource[Any], snapshot: Snapshot, secrets: Mapping[str, str]) -> Report:
        """What follows from the values of its Secrets."""
        return Report()

    def faults(self, snapshot: Snapshot) -> Iterator[Verdict]:
        """Why it does not work, although it is on the broker as declared."""
        return iter(())

    def restart(self, snapshot: Snapshot) -> Step | None:
        """The write that starts it, if RabbitMQ has stored it and seems never to have started it."""
        return None

    def status(self, snapshot: Snapshot) -> Json:
        """The fields of its resource's status that follow from the broker."""
        return {}

    def can_hand_over(self, resource: Resource[Any]) -> bool:
        """Whether that resource, which claims the same name, can take the object on."""
        return True


@dataclass(frozen=True)
class DesiredEntity(DesiredObject):
    """A queue or an exchange. Its settings go into a shared policy, which the plan writes in stages of their own."""

    entity: Entity
    definition: Json = field(default_factory=dict)
    """The keys of its policy. Empty for no policy."""
    unset: tuple[str, ...] = ()
    """Keys that the spec rules out, so that an argument which sets one overrides the spec."""

    @property
    def key(self) -> Key:
        return self.entity.key

    @property
    def type(self) -> str:
        return self.entity.type

    @property
    def route(self) -> tuple[Subject, ...]:
        """What its dead letters need in order to leave it."""
        return self.needs

    @property
    def held_to(self) -> Json:
        """The settings that must be in effect on it, with None for those that must be unset."""
        return {**self.definition, **dict.fromkeys(self.unset)}

    @cached_property
    def encoded_definition(self) -> str:
        return canonical(self.definition)

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        found = snapshot.entities.get(self.key)
        # Any type of queue can collect dead letters, but only Warren's type of exchange routes them.
        if found is None or (self.implied and self.key.kind == "queue") or not (fault := _mismatch(self.entity, found)):
            return None
        remedy = "run `warren replace` on the Queue" if self.key.kind == "queue" else "declare it under a new name"
        return Verdict(
            Reason.MISMATCH,
            f"The {self.key} {fault[0]}, which RabbitMQ cannot change. {fault[1]}, or {remedy}.",
        )

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        if self.key not in snapshot.entities:
            yield Declare(self.entity)

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        if if_idle and any(self.key in binding.ends for binding in snapshot.bindings):
            return Obstacle("it still has bindings")
        return Delete(self.key, if_unused=if_idle)


def _mismatch(wanted: Entity, found: Entity) -> tuple[str, str] | None:
    """The difference and its remedy."""
    if not found.type:
        return None
    if found.type != wanted.type:
        return f"is {found.type} on the broker but {wanted.type} in the spec", f"Set type to {found.type}"
    if found.exclusive:
        return "is exclusive to one connection", "Leave it to its application"
    if found.durable != wanted.durable:
        return (
            f"is {'durable' if found.durable else 'transient'} on the broker",
            f"Set durable to {canonical(found.durable)}",
        )
    if found.auto_delete != wanted.auto_delete:
        remedy = f"Set autoDelete to {canonical(found.auto_delete)}"
        return f"is {'' if found.auto_delete else 'not '}auto-delete on the broker", remedy
    if found.internal != wanted.internal:
        return f"has internal {canonical(found.internal)} on the broker", f"Set internal to {canonical(found.internal)}"
    differing = [
        f"{key} {canonical(found.arguments[key]) if key in found.arguments else 'unset'}, not {canonical(value)}"
        for key, value in wanted.arguments.items()
        if key != "x-queue-type" and canonical(found.arguments.get(key)) != canonical(value)
    ]
    return (f"was created with {'; '.join(differing)}", "Make arguments match") if differing else None


def deletion_policy(resource: Resource[Any]) -> str:
    """A resource that is paused, or whose spec cannot be read, deletes nothing."""
    return "Retain" if resource.paused or resource.spec is None else str(resource.spec.deletion_policy)


@dataclass(frozen=True, slots=True)
class DesiredResource:
    resource: Resource[Any]
    objects: tuple[DesiredObject, ...] = ()
    """The object that has the resource's name comes first."""
    bindings: tuple[Binding, ...] = ()
    fallback_binding: Binding | None = None
    """The binding that leads to its dead-letter or unroutable queue. It needs no record in status."""
    unsupported: str | None = None
    """What this RabbitMQ made Warren leave out."""
    status_fields: Json = field(default_factory=dict)
    """Reported once the resource owns its object."""
    retry_bindings: tuple[Binding, ...] = ()
    """Those to and from its wait queues. They need no record either."""
    on_its_own: tuple[DesiredObject, ...] | None = None
    """For a Queue that other resources leave with no default delivery limit, its objects without them."""
    record: Record = field(default_factory=Record)
    predecessor: Resource[Any] | None = None
    """During a rename, the older resource of the same namespace that has, or just had, the object."""

    @property
    def deletion_policy(self) -> str:
        return deletion_policy(self.resource)

    @property
    def main(self) -> DesiredEntity | None:
        """Its own queue or exchange."""
        return self.objects[0] if self.objects and isinstance(self.objects[0], DesiredEntity) else None

    @property
    def entities(self) -> list[DesiredEntity]:
        return [each for each in self.objects if isinstance(each, DesiredEntity)]

    @property
    def subjects(self) -> tuple[Subject, ...]:
        """All that a step on its behalf can be about."""
        return (*(each.key for each in self.objects), *self.bindings, *self.record.bindings)

    @property
    def fallback_queue(self) -> str | None:
        """Its dead-letter or unroutable queue."""
        return self.fallback_binding.destination.name if self.fallback_binding else None


@dataclass(frozen=True)
class Expansion:
    """How one kind becomes objects on the broker. The functions are given a resource and its valid spec."""

    expand: Callable[[Resource[Any], Any, BrokerFacts], DesiredResource]
    claims: str | None = None
    """The type of the object that has the resource's name."""
    problems: Callable[[Resource[Any], Any], Iterable[Problem]] = lambda resource, spec: ()
    """What the CRD's rules cannot see, as inside free-form maps."""
    reads: tuple[ObjectType, ...] = ()
    """What a pass has to list for it, besides queues, exchanges, bindings and policies."""
    on_server: bool = False
    """Its objects belong to the whole RabbitMQ rather than to one vhost."""
    not_for_tenants: Callable[[Resource[Any]], tuple[str, str] | None] = lambda resource: None
    """What in the resource is allowed only in the Broker's namespace, and the remedy."""
    has_first_claim: Callable[[Resource[Any]], bool] = lambda resource: True
    """A resource without it loses a name even to a younger one that has it."""
    as_found: Callable[[DesiredResource, Snapshot], DesiredResource] | None = None
    """For a kind whose object can have an earlier form that is not safe to change: what it expands to then."""
