"""The diagnosis as one value, which is printed, served as JSON or turned into metrics. None is unknown, never zero.

Times are RFC 3339. A `since` is the earliest time that the readings show: the trouble may be older.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from warren.api.base import Json
from warren.api.conditions import Reason
from warren.api.resource import Ref
from warren.diagnosis.history import Trend


class State(StrEnum):
    """What a status column says beside the reasons of conditions."""

    PENDING = "Pending"
    """The operator has not seen the last edit."""
    DELETING = "Deleting"
    """The resource's finalizer is at work."""
    REPLACING = "Replacing"
    """`warren replace` runs, or is unfinished."""
    MISSING = "Missing"
    """The queue is gone from the broker."""
    RETAINED = "Retained"
    """The resource was deleted, and its queue keeps filling."""


class CauseReason(StrEnum):
    BROKER_ALARM = "BrokerAlarm"
    """A node has a memory or disk alarm, which blocks all publishers."""
    QUEUE_DOWN = "QueueDown"
    """The queue has no leader, or its node is down."""
    QUEUE_FULL = "QueueFull"
    """It is at its `maxLength`, or one more message would pass its `maxBytes`."""
    MESSAGES_FAILING = "MessagesFailing"
    """At least half of 10 or more deliveries in 30 s failed, or `pauseOnFailures` has stopped the Worker. What a
    stopping consumer had prefetched does not count."""
    REDELIVERY_LOOP = "RedeliveryLoop"
    """Deliveries fail, and messages come back more often than a delivery limit allows."""
    CONSUMER_HUNG = "ConsumerHung"
    """Consumers have held messages for 45 s, or 15 minutes without RabbitMQ's statistics, and have finished none. A
    longer job looks the same, so it is a problem only if other messages wait."""
    FALLING_BEHIND = "FallingBehind"
    """Messages are finished, but the backlog grew in both halves of the last minute."""
    PODS_NOT_STARTING = "PodsNotStarting"
    """A Worker's pod cannot be scheduled, cannot pull its image or crashes; or after 60 s it is not ready or does not
    exist. The overview reads the pods of 20 such Workers at most."""
    WORKER_PAUSED = "WorkerPaused"
    """Messages wait, and an annotation pauses their Worker. It does not count as a problem."""
    WORKER_AT_MAXIMUM = "WorkerAtMaximum"
    """A Worker is at its `maxReplicas`, and the backlog does not drain. It is a problem once 10 messages have waited
    throughout a minute."""
    NO_CONSUMER = "NoConsumer"
    """Messages wait with no consumer, in a queue that is no stream, dead-letter queue or delay queue. The message says
    why. It is a problem after 60 s, unless the Worker's spec holds it at zero."""
    UNROUTABLE_MESSAGES = "UnroutableMessages"
    """An Exchange's `unroutableQueue` has messages."""
    RETAINED_QUEUE_FILLING = "RetainedQueueFilling"
    """A retained queue grows, and has no consumer."""


FAILING = frozenset({CauseReason.MESSAGES_FAILING, CauseReason.REDELIVERY_LOOP})


class Role(StrEnum):
    """What a queue is for. Only a work queue needs a consumer."""

    WORK = "work"
    DELAY = "delay"
    """Its messages wait for their TTL, and are then dead-lettered onward."""
    HOLDING = "holding"
    """It keeps dead letters or unroutable messages."""
    STREAM = "stream"


@dataclass(frozen=True)
class Cause:
    reason: CauseReason
    message: str
    """What happens, and what to do."""
    since: str | None = None
    needs_somebody: bool = True
    """False if it only explains a wait that a healthy system has too."""
    follows_from: str | None = None
    """The resource whose problem this is a consequence of, such as `Worker shop/mailer`."""


@dataclass(frozen=True)
class Problem:
    kind: str
    namespace: str
    name: str
    reason: str
    message: str
    """What is wrong, and what to do."""
    since: str | None = None
    follows_from: str | None = None
    """The resource with another problem that explains this one. Mend that first."""

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name)


@dataclass(frozen=True)
class Rates:
    """Messages a second, over `RATE_SECONDS`."""

    published: float
    delivered: float
    acknowledged: float
    redelivered: float


@dataclass(frozen=True)
class WorkerReplicas:
    namespace: str
    name: str
    replicas: int | None
    desired_replicas: int | None
    ready_replicas: int | None
    paused: bool = False


@dataclass(frozen=True)
class QueueRow:
    namespace: str | None
    name: str | None
    """The name of the Queue resource. A retained queue has none."""
    queue: str
    broker: str
    vhost: str | None
    status: str
    ready: int | None = None
    unacknowledged: int | None = None
    delayed: int | None = None
    consumers: int | None = None
    dead_letter_queue: str | None = None
    dead_letters: int | None = None
    workers: tuple[WorkerReplicas, ...] = ()
    role: Role = Role.WORK
    rates: Rates | None = None
    rate_in: float | None = None
    """Messages a second that arrive, retries included."""
    rate_out: float | None = None
    """Messages a second that are finished, so without failures."""
    failure_ratio: float | None = None
    trend: Trend | None = None
    seconds_to_drain: int | None = None
    standing_seconds: float | None = field(default=None, compare=False)
    """For how long its backlog has not shrunk."""
    causes: tuple[Cause, ...] = ()
    """In the order in which to mend them."""

    @property
    def urgency(self) -> tuple[bool, ...]:
        """Sorts those with a problem first, then those with dead letters, then retained ones."""
        is_healthy = self.status in (Reason.READY, State.RETAINED) and not any(c.needs_somebody for c in self.causes)
        return is_healthy, not self.dead_letters, self.status != State.RETAINED


@dataclass(frozen=True)
class WorkerRow:
    namespace: str
    name: str
    status: str
    paused: bool
    replicas: int | None
    desired_replicas: int | None
    ready_replicas: int | None
    min_replicas: int | None
    max_replicas: int | None
    rate_per_replica: float | None
    last_scale: Json | None
    backlog: int | None
    """Ready and unacknowledged messages of all its queues."""
    queues: tuple[str, ...]
    """Its Queues, as `namespace/name`."""
    other_queues: tuple[QueueRow, ...]
    """Those that it follows by name, and that have no Queue. Their causes are problems of the Worker."""


@dataclass(frozen=True)
class ExchangeRow:
    namespace: str
    name: str
    exchange: str
    broker: str
    vhost: str | None
    status: str
    unroutable_queue: str | None
    unroutable_messages: int | None


@dataclass(frozen=True)
class SuperStreamRow:
    namespace: str
    name: str
    broker: str
    vhost: str | None
    status: str
    partitions: int | None
    messages: int | None


@dataclass(frozen=True)
class LinkRow:
    """A Shovel or a FederationUpstream."""

    kind: str
    namespace: str
    name: str
    broker: str
    vhost: str | None
    status: str


@dataclass(frozen=True)
class RetainedObject:
    kind: str
    name: str
    broker: str
    vhost: str


@dataclass(frozen=True)
class Diagnosis:
    problems: tuple[Problem, ...] = ()
    """What needs somebody. Those that only follow from another come last."""
    queues: tuple[QueueRow, ...] = ()
    """By `urgency`."""
    workers: tuple[WorkerRow, ...] = ()
    exchanges: tuple[ExchangeRow, ...] = ()
    super_streams: tuple[SuperStreamRow, ...] = ()
    links: tuple[LinkRow, ...] = ()
    retained: tuple[RetainedObject, ...] = ()
    """Retained queues are among the queues instead."""
    resources: Mapping[str, int] = field(default_factory=dict)
    """How many there are of each kind."""
    unread: tuple[str, ...] = ()
    """What could not be looked up, and why."""


@dataclass(frozen=True)
class Consumer:
    tag: str
    address: str | None
    user: str | None
    prefetch: int
    """0 is unlimited."""
    acknowledges: bool
    active: bool
    pod: str | None = None


@dataclass(frozen=True)
class QueueDiagnosis:
    """One Queue in full."""

    causes: tuple[Cause, ...]
    """Those of the queue, after its Broker's alarm."""
    problems: tuple[Problem, ...]
    """The other problems of the Queue, its Broker and its Workers."""
    queue: QueueRow
    rates: Rates | None
    consumers: tuple[Consumer, ...]
    workers: tuple[WorkerRow, ...]
    unread: tuple[str, ...]
