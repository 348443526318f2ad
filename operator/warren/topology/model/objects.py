"""What a broker holds, as plain values."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from warren.api.base import Json

POLICY, OPERATOR_POLICY = "policy", "operator policy"

_APPLY_TO = {"quorum": "quorum_queues", "classic": "classic_queues", "stream": "streams"}
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def canonical(value: Any) -> str:
    """Equal just when RabbitMQ holds the same. Python's own `==` takes 1 for True and for 1.0."""
    return _CANONICAL.encode(value)


class Key(NamedTuple):
    kind: str
    """Either "queue", "exchange", or the name of an `ObjectType`."""
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}"


@dataclass(frozen=True, slots=True)
class Entity:
    """A queue or an exchange."""

    key: Key
    type: str
    """Empty for a queue that exists, but that RabbitMQ left out of its list."""
    arguments: Json = field(default_factory=dict)
    internal: bool = False
    durable: bool = True
    policy: str | None = None
    running: bool = True
    """RabbitMQ does not tell the policy of a queue that is not running."""
    members: int = field(default=0, compare=False)
    """The replicas of a quorum queue. 0 for other types, and where RabbitMQ does not tell."""
    auto_delete: bool = False
    exclusive: bool = False
    operator_policy: str | None = field(default=None, compare=False)
    """As newer versions of RabbitMQ report it. It only breaks a tie."""

    @property
    def lasting(self) -> bool:
        return self.durable and not (self.auto_delete or self.exclusive)

    @property
    def apply_to(self) -> str:
        return "exchanges" if self.key.kind == "exchange" else _APPLY_TO.get(self.type, "queues")


class Binding(NamedTuple):
    source: str
    destination: Key
    routing_key: str = ""
    encoded_arguments: str = "{}"

    @classmethod
    def of(cls, source: str, destination: Key, routing_key: str, arguments: Json | None) -> Self:
        return cls(source, destination, routing_key, canonical(arguments) if arguments else "{}")

    @classmethod
    def from_status(cls, recorded: Json) -> Self:
        destination = (
            Key("queue", recorded["toQueue"]) if "toQueue" in recorded else Key("exchange", recorded["toExchange"])
        )
        return cls.of(recorded["exchange"], destination, recorded["routingKey"], recorded.get("arguments"))

    def for_status(self) -> Json:
        to = "toQueue" if self.destination.kind == "queue" else "toExchange"
        recorded = {"exchange": self.source, to: self.destination.name, "routingKey": self.routing_key}
        return {**recorded, "arguments": self.arguments} if self.arguments else recorded

    @property
    def arguments(self) -> Json:
        arguments: Json = json.loads(self.encoded_arguments)
        return arguments

    @property
    def ends(self) -> tuple[Key, Key]:
        return Key("exchange", self.source), self.destination

    def __str__(self) -> str:
        key = f" with key {self.routing_key!r}" if self.routing_key else ""
        arguments = f" {self.encoded_arguments}" if self.encoded_arguments != "{}" else ""
        return f"binding from {self.source!r} to {self.destination}{key}{arguments}"


Subject = Key | Binding


@dataclass(frozen=True, slots=True)
class Policy:
    name: str
    pattern: str
    apply_to: str
    priority: int
    definition: Json

    @property
    def body(self) -> Json:
        """As the management API takes it."""
        applies = {"pattern": self.pattern, "apply-to": self.apply_to, "priority": self.priority}
        return {**applies, "definition": self.definition}


class ObjectType(NamedTuple):
    """How to list objects other than queues, exchanges, bindings and policies."""

    name: str
    lists: tuple[str, ...]
    """Paths of the management API. In a pass over a vhost, its name is added to each."""
    parse: Callable[..., Mapping[str, Any]]
    """Is given the rows of each list, and returns the objects by name."""
    optional: tuple[str, ...] = ()
    """Those of the lists that need a plugin or a tag. If RabbitMQ refuses one, `parse` is given None for it."""
    vhost_of: Callable[[Json], str | None] | None = None
    """For lists that cannot be asked for by vhost: the vhost that a row is about."""
    in_other_vhosts: bool = False
    """Its lists are read for all the vhosts that the Broker's user sees, apart from the one of the pass."""
    moves_messages: bool = False
    """Every pass reads these, since a write can harm one that no resource declares."""


class RaftLog(Enum):
    """Whether a quorum queue began with an empty log, or may have the log of an earlier queue of its name."""

    FRESH = auto()
    OLD = auto()
    OLD_AND_IN_USE = auto()
    """The queue has a message or a consumer, so it cannot be made again."""


@dataclass(frozen=True)
class Snapshot:
    """One vhost, or else the vhosts and users of the whole server."""

    entities: Mapping[Key, Entity] = field(default_factory=dict)
    bindings: Mapping[Binding, str] = field(default_factory=dict)
    """Each with the key by which RabbitMQ deletes it."""
    policies: Mapping[str, Policy] = field(default_factory=dict)
    operator_policies: Mapping[str, Policy] = field(default_factory=dict)
    messages: Mapping[str, int] = field(default_factory=dict)
    """Of every kind, by queue. A queue of unknown depth is absent."""
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """Those that are neither ready nor unacknowledged: held dead letters, and delayed retries."""
    queue_names: frozenset[str] = frozenset()
    """All queues, by their bindings to the default exchange. The list of queues may omit those without a leader."""
    unstarted: frozenset[Key] = frozenset()
    """Quorum queues whose nodes are up, but of whose members none runs or none has ever seen an election."""
    unconfirmed: frozenset[Key] = frozenset()
    """Quorum queues that run, but whose declare Warren has not seen to its end."""
    logs: Mapping[Key, RaftLog] = field(default_factory=dict)
    """For the quorum queues that were made again, if all their members answer."""
    objects: Mapping[Key, Any] = field(default_factory=dict)
    """Those of each `ObjectType` that was read."""
    contents: Mapping[str, "Snapshot"] = field(default_factory=dict)
    """What is in each vhost that is about to be deleted."""

    def has(self, subject: Subject) -> bool:
        if isinstance(subject, Binding):
            return subject in self.bindings
        return subject in self.entities or subject in self.objects or self.policy(subject) is not None

    def policy(self, key: Key) -> Policy | None:
        if key.kind not in (POLICY, OPERATOR_POLICY):
            return None
        return (self.policies if key.kind == POLICY else self.operator_policies).get(key.name)

    def with_policy(self, key: Key, policy: Policy | None) -> "Snapshot":
        """None deletes it. Queues and exchanges still name the policy that they had."""
        present = self.policies if key.kind == POLICY else self.operator_policies
        changed = {name: each for name, each in {**present, key.name: policy}.items() if each}
        return replace(self, policies=changed) if key.kind == POLICY else replace(self, operator_policies=changed)
