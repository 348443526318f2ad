"""The writes that Warren makes on a broker. A step that is refused fails the resources that need its subjects."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Verdict
from warren.topology.model.objects import Binding, Entity, Key, Policy, Snapshot, Subject, canonical


def _names(keys: tuple[Key, ...]) -> str:
    return ", ".join(repr(key.name) for key in keys)


@dataclass(frozen=True)
class Declare:
    entity: Entity

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return (self.entity.key,)

    def __str__(self) -> str:
        arguments = f" {canonical(self.entity.arguments)}" if self.entity.arguments else ""
        fleeting = ("" if self.entity.durable else "transient ") + ("auto-delete " if self.entity.auto_delete else "")
        return f"create {fleeting}{self.entity.type} {self.entity.key}{arguments}"


@dataclass(frozen=True)
class Delete:
    key: Key
    if_unused: bool = False

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return (self.key,)

    def __str__(self) -> str:
        return f"delete {self.key}" + (" if it has no binding" if self.if_unused else "")


@dataclass(frozen=True)
class DeleteIfIdle:
    """RabbitMQ has no conditional delete for quorum queues: cut the inflow, look once more, then delete."""

    keys: tuple[Key, ...]
    inflow: tuple[tuple[Binding, str], ...]

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return self.keys

    def __str__(self) -> str:
        return f"unbind {_names(self.keys)}, and delete if still idle"


@dataclass(frozen=True)
class Bind:
    binding: Binding

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return (self.binding,)

    def __str__(self) -> str:
        return f"create {self.binding}"


@dataclass(frozen=True)
class Unbind:
    binding: Binding
    properties_key: str
    rebind: tuple[tuple[Binding, str], ...] = ()
    """Other bindings that have to be removed before this one, and made again after it."""

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return (self.binding,)

    def __str__(self) -> str:
        gap = ", which takes it off the hash ring for a moment" if self.rebind else ""
        return f"delete {self.binding}{gap}"


@dataclass(frozen=True)
class PutPolicy:
    """With nothing added or removed, the pattern is reordered, which makes RabbitMQ apply the policy afresh."""

    policy: Policy
    added: tuple[Key, ...] = ()
    removed: tuple[Key, ...] = ()
    reapplied: tuple[Key, ...] = ()

    @property
    def subjects(self) -> tuple[Key, ...]:
        return self.added + self.removed + self.reapplied

    def __str__(self) -> str:
        if self.added:
            return f"add {_names(self.added)} to policy {self.policy.name} {canonical(self.policy.definition)}"
        if self.removed:
            return f"remove {_names(self.removed)} from policy {self.policy.name}"
        return f"apply policy {self.policy.name} again to {_names(self.reapplied)}"


@dataclass(frozen=True)
class DeletePolicy:
    name: str
    removed: tuple[Key, ...]

    @property
    def subjects(self) -> tuple[Key, ...]:
        return self.removed

    def __str__(self) -> str:
        return f"delete policy {self.name}"


@dataclass(frozen=True)
class Write:
    """One call to the management API, for an object of an `ObjectType`."""

    key: Key
    description: str
    path: tuple[str, ...]
    body: Json | None = field(default=None, repr=False)
    """What to PUT, or None to DELETE."""
    result: Any = field(default=None, repr=False)
    """The object once all its writes are made, or None if it is then gone."""
    refusal: Callable[[Verdict], Verdict] | None = field(default=None, repr=False, compare=False)
    """Rewords a refusal by RabbitMQ, which may repeat a secret from the body."""
    pause: float = 0.0
    """Seconds that RabbitMQ needs to act on it, before the next write."""

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return (self.key,)

    def __str__(self) -> str:
        return self.description


Step = Declare | Delete | DeleteIfIdle | Bind | Unbind | PutPolicy | DeletePolicy | Write


def unbinds(snapshot: Snapshot, bindings: Iterable[Binding]) -> tuple[Unbind, ...]:
    return tuple(Unbind(binding, snapshot.bindings[binding]) for binding in bindings)


def summary(step: Step) -> str:
    """For a resource's status, which should not name the other members of a shared policy."""
    return "write its policy" if isinstance(step, PutPolicy | DeletePolicy) else str(step)


def removes(steps: Sequence[Step]) -> bool:
    """Whether these delete an object or a binding."""
    return any(isinstance(s, Delete | DeleteIfIdle | Unbind) or (isinstance(s, Write) and not s.result) for s in steps)


def bindings_of(step: Step) -> list[Binding]:
    """The bindings that must be on record before this step runs."""
    if isinstance(step, DeleteIfIdle):
        return [binding for binding, _ in step.inflow]
    return [step.binding] if isinstance(step, Bind) else []
