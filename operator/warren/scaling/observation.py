"""The scaler's input: a Worker's settings, its present count, and what RabbitMQ reports about its queues."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from warren.api.conditions import Verdict
from warren.api.resource import Ref
from warren.scaling.causes import Cause


class VhostId(NamedTuple):
    broker: Ref
    name: str

    def __str__(self) -> str:
        return f"vhost {self.name!r} of {self.broker}"


class QueueId(NamedTuple):
    vhost: VhostId
    name: str
    consumer: str | None = None
    """For a stream: the name under which the Worker stores its offset."""


class Totals(NamedTuple):
    """A queue's counts from the management API, up to 5 s old."""

    messages: int
    """Includes messages that wait for a retry, and dead letters that the queue holds."""
    ready: int
    unacknowledged: int


@dataclass(frozen=True, slots=True)
class Count:
    """The answer to a passive declare. It omits unacknowledged messages, and is 0 and 0 for a leaderless queue."""

    ready: int
    consumers: int


class Counters(NamedTuple):
    """Messages since the broker started. RabbitMQ renews them every 5 s."""

    published: int = 0
    delivered: int = 0
    acknowledged: int = 0
    redelivered: int = 0


class Activity(NamedTuple):
    """A queue's statistics from the management API."""

    read_at: float = 0.0
    counters: Counters | None = None
    """None until the first message, and while statistics are disabled."""
    consumers: int = 0
    prefetch: float = math.inf
    """The most messages that one of its consumers may hold."""
    auto_ack: bool = False
    consumer_timeout: float = math.inf
    uncounted_consumers: bool = False
    """Whether some consumers feed no counter, as over AMQP 1.0 from RabbitMQ 4.0."""


class Sample(NamedTuple):
    """The latest readings of one queue."""

    totals: Totals | None = None
    probed: Count | None = None
    type: str | None = None
    read_at: float = 0.0
    """When the totals were requested."""
    problem: Verdict | None = None
    """Why there are no totals. It is None while the first request is under way."""
    probe_error: str | None = None
    single_active_consumer: bool = False
    policy_timeout: float | None = None
    """The consumer timeout that the queue's policy or arguments set."""
    activity: Activity | None = None
    probe_age: float = 0.0
    """Seconds since `probed` was answered. The last answer is kept for a while when the connection hangs."""
    federated: bool = False

    @property
    def consumers(self) -> int:
        return self.probed.consumers if self.probed else self.activity.consumers if self.activity else 0

    @property
    def one_at_a_time(self) -> bool:
        """Whether only one replica can work on it. A stream's totals are its lag."""
        return self.single_active_consumer or self.type == "stream"


class PauseOnFailures(NamedTuple):
    ratio: float
    retry_after: float


@dataclass(frozen=True, slots=True)
class Settings:
    minimum: int
    maximum: int
    delay: float
    fallback: int | None = None
    paused_at: int | None = None
    scheduled_minimum: int = 0
    target_wait: float | None = None
    rate_per_replica: float | None = None
    combine_max: bool = False
    activation_threshold: int = 0
    up_limit: int | None = None
    down_limit: int | None = None
    pause_on_failures: PauseOnFailures | None = None
    maximum_cause: Cause = Cause.MAXIMUM
    """The rule that set `maximum`."""

    def at_most(self, replicas: int | None, cause: Cause) -> "Settings":
        """With a lower maximum, which wins over any minimum."""
        if replicas is None or replicas >= self.maximum:
            return self
        minimum, scheduled = min(self.minimum, replicas), min(self.scheduled_minimum, replicas)
        return replace(self, minimum=minimum, scheduled_minimum=scheduled, maximum=replicas, maximum_cause=cause)

    @property
    def uses_rates(self) -> bool:
        return bool(self.target_wait or self.rate_per_replica)


@dataclass(frozen=True, slots=True)
class Observation:
    settings: Settings
    current: int
    """The count that the workload is set to, whoever set it."""
    samples: Mapping[QueueId, Sample]
    messages_per_replica: Mapping[QueueId, int]
    unresolved: bool = False
    """Whether the Worker also names a queue that could not be found."""
    checks: Mapping[QueueId, int | None] | None = None
    """The result of the action `CheckQueues`, once it has run."""
    pods_marked: bool = False
    """Whether the action `MarkBusyPods` has run."""
    busy_pods: int | None = None
    """Its result: how many pods may be in the middle of a job. None if Kubernetes cannot be made to keep them."""
    template: str | None = None
    """Changes with what the replicas run, if that is known."""

    @property
    def activity_interval(self) -> float | None:
        """How often the queues' statistics are needed, in seconds."""
        if self.current and (self.settings.uses_rates or self.settings.pause_on_failures):
            return 1.0
        if self.current > 1:  # To tell long jobs from short ones before a pod is stopped.
            return 4.0
        consumed = any(sample.probed and sample.probed.consumers for sample in self.samples.values())
        return 10.0 if self.current or consumed else None
