"""The table of kinds: their names, models, printer columns, and the rules that need `metadata.name`."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from warren.api import names
from warren.api.base import Model, Rule
from warren.api.binding import BindingSpec
from warren.api.broker import BrokerSpec, BrokerStatus
from warren.api.common import NEW_RESOURCE
from warren.api.exchange import ExchangeSpec
from warren.api.federation import FederationUpstreamSpec
from warren.api.policy import PolicySpec, PolicyStatus
from warren.api.queue import QueueSpec, QueueStatus
from warren.api.shovel import ShovelSpec
from warren.api.status import BindingHolderStatus, MarkedStatus, OwnerStatus, PolicyHolderStatus, ShovelStatus, Status
from warren.api.super_stream import SuperStreamSpec
from warren.api.user import UserSpec, UserStatus
from warren.api.vhost import VhostSpec
from warren.api.worker import WorkerSpec, WorkerStatus

S = TypeVar("S", bound=Model, covariant=True)
Role = Literal["topology", "edit", "admin"]


class Column(NamedTuple):
    name: str
    path: str
    type: str = "string"
    wide: bool = False


class Named(NamedTuple):
    """What a kind's rules are checked on: the spec, and `spec.name` or else `metadata.name`."""

    name: str
    spec: Any


@dataclass(frozen=True, eq=False, repr=False)
class Kind(Generic[S]):
    name: str
    short_name: str
    description: str
    spec: type[S]
    status: type[Status]
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...] = ()
    spec_is_optional: bool = False
    role: Role = field(kw_only=True)
    """The least of the chart's roles for people that may write it."""
    is_marked: bool = False
    """Whether a mark on the broker says that Warren made its object, which shows those that were retained."""
    has_risks: bool = False
    """Whether it can have the condition AtRisk, and so gets a column for it."""

    @property
    def plural(self) -> str:
        return "policies" if self.name == "Policy" else f"{self.name.lower()}s"

    def __repr__(self) -> str:
        return self.name


_NAME = "(has(self.spec.name) ? self.spec.name : self.metadata.name)"
_KEEPS_NAME = Rule.on_edit(
    f"{_NAME} == {_NAME.replace('self', 'oldSelf')}",
    lambda old, new: old.name == new.name,
    f"name is immutable: {NEW_RESOURCE}",
    "spec.name",
)


def _default_name_is(free: Rule) -> Rule:
    return Rule(
        f"has(self.spec.name) || ({free.cel.replace('self', 'self.metadata.name')})",
        lambda named: free.holds(named.name),
        f"metadata.name, which is also the name on the broker, {free.message}, or set spec.name",
        "spec.name",
    )


def _has_default_dead_letter_queue(spec: QueueSpec) -> bool:
    route = spec.dead_letter
    elsewhere = route and (route.enabled is False or route.queue is not None or route.exchange is not None)
    return spec.manage_policy and spec.type != "stream" and not elsewhere


_LONGEST = names.MAX_NAME_BYTES - len(names.DEAD_LETTER_SUFFIX)
_QUEUE_RULES = (
    _KEEPS_NAME,
    _default_name_is(names.FREE_FOR_QUEUE),
    Rule(
        f"!has(self.spec.deadLetter) || !has(self.spec.deadLetter.queue) || self.spec.deadLetter.queue != {_NAME}",
        lambda q: q.spec.dead_letter is None or q.spec.dead_letter.queue != q.name,
        "a queue cannot be its own dead-letter queue: name another",
        "spec.deadLetter.queue",
    ),
    Rule(
        f"(size(bytes({_NAME})) <= {_LONGEST} && {_NAME} != 'amq')"
        " || !self.spec.managePolicy || self.spec.type == 'stream'"
        " || (has(self.spec.deadLetter) && (has(self.spec.deadLetter.queue) || has(self.spec.deadLetter.exchange)"
        " || (has(self.spec.deadLetter.enabled) && !self.spec.deadLetter.enabled)))",
        lambda q: (
            (names.byte_length(q.name) <= _LONGEST and q.name != "amq") or not _has_default_dead_letter_queue(q.spec)
        ),
        f"<name>.dlq would be over {names.MAX_NAME_BYTES} bytes or start with amq.: "
        "change the name, or set deadLetter.queue",
        "spec.name",
    ),
)

_VHOST = Column("Vhost", ".spec.vhost", wide=True)

BROKER = Kind(
    "Broker",
    "wbroker",
    "A RabbitMQ that Warren manages, and the namespaces that may use it.",
    BrokerSpec,
    BrokerStatus,
    (Column("Version", ".status.version"), Column("URL", ".spec.managementUrl")),
    role="admin",
    has_risks=True,
)
VHOST = Kind(
    "Vhost",
    "wvhost",
    "A RabbitMQ virtual host. In the Broker's namespace, or in one that the Broker gives its own vhost.",
    VhostSpec,
    OwnerStatus,
    (Column("Deletion", ".spec.deletionPolicy"),),
    (_KEEPS_NAME,),
    spec_is_optional=True,
    role="admin",
)
USER = Kind(
    "User",
    "wuser",
    "A RabbitMQ user with just the permissions declared, and a Secret to log in with.",
    UserSpec,
    UserStatus,
    (Column("Username", ".status.username"), Column("Secret", ".status.secretName"), _VHOST),
    spec_is_optional=True,
    role="edit",
)
EXCHANGE = Kind(
    "Exchange",
    "wx",
    "A RabbitMQ exchange.",
    ExchangeSpec,
    PolicyHolderStatus,
    (Column("Type", ".spec.type"), _VHOST),
    (_KEEPS_NAME, _default_name_is(names.FREE_FOR_EXCHANGE)),
    has_risks=True,
    role="topology",
)
QUEUE = Kind(
    "Queue",
    "wq",
    "A RabbitMQ queue whose settings change in place, with a dead-letter queue by default.",
    QueueSpec,
    QueueStatus,
    (
        Column("Type", ".spec.type"),
        Column("Dead letters", ".status.deadLetters", "integer"),
        _VHOST,
        Column("Policy", ".status.policy", wide=True),
    ),
    _QUEUE_RULES,
    has_risks=True,
    spec_is_optional=True,
    role="topology",
)
BINDING = Kind(
    "Binding",
    "wb",
    "A route from a RabbitMQ exchange to a queue or to another exchange.",
    BindingSpec,
    BindingHolderStatus,
    (
        Column("Exchange", ".spec.exchange"),
        Column("To queue", ".spec.toQueue"),
        Column("To exchange", ".spec.toExchange"),
        _VHOST,
    ),
    role="topology",
    has_risks=True,
)
WORKER = Kind(
    "Worker",
    "ww",
    "A workload whose replicas follow the depth of its queues, down to zero.",
    WorkerSpec,
    WorkerStatus,
    (
        Column("Wanted", ".status.desiredReplicas", "integer"),
        Column("Current", ".status.replicas", "integer"),
        Column("Min", ".spec.minReplicas", "integer"),
        Column("Max", ".spec.maxReplicas", "integer"),
    ),
    has_risks=True,
    role="edit",
)

POLICY = Kind(
    "Policy",
    "wpolicy",
    "A RabbitMQ policy or operator policy, for the queues and exchanges that applications declare.",
    PolicySpec,
    PolicyStatus,
    (
        Column("Pattern", ".spec.pattern"),
        Column("Priority", ".spec.priority", "integer"),
        Column("Governs", ".status.governs", "integer"),
        _VHOST,
    ),
    (_KEEPS_NAME,),
    is_marked=True,
    role="topology",
    has_risks=True,
)
SHOVEL = Kind(
    "Shovel",
    "wshovel",
    "A RabbitMQ shovel, which moves messages within a vhost or between two brokers.",
    ShovelSpec,
    ShovelStatus,
    (Column("From queue", ".spec.source.queue"), Column("To queue", ".spec.destination.queue"), _VHOST),
    (_KEEPS_NAME,),
    is_marked=True,
    has_risks=True,
    role="edit",
)
FEDERATION_UPSTREAM = Kind(
    "FederationUpstream",
    "wupstream",
    "Another broker or vhost, from which federated exchanges and queues get messages.",
    FederationUpstreamSpec,
    MarkedStatus,
    (Column("Secret", ".spec.uriSecretRef.name"), _VHOST),
    (_KEEPS_NAME,),
    is_marked=True,
    role="edit",
    has_risks=True,
)
SUPER_STREAM = Kind(
    "SuperStream",
    "wsuperstream",
    "A RabbitMQ stream in several partitions.",
    SuperStreamSpec,
    PolicyHolderStatus,
    (Column("Max age", ".spec.maxAge"), _VHOST),
    (_KEEPS_NAME, _default_name_is(names.FREE_FOR_EXCHANGE)),
    is_marked=True,
    role="topology",
)

KINDS: dict[str, Kind[Any]] = {
    kind.name: kind
    for kind in (
        BROKER,
        VHOST,
        USER,
        FEDERATION_UPSTREAM,
        POLICY,
        EXCHANGE,
        QUEUE,
        SUPER_STREAM,
        BINDING,
        SHOVEL,
        WORKER,
    )
}
"""In the order in which one would apply them."""
