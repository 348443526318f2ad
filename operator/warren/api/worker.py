"""Worker: a workload whose replicas follow the depth of its queues."""

from typing import Annotated, Any, Literal

import re2
from pydantic import Field

from warren.api.base import Json, Model, Rule, any_set
from warren.api.common import BrokerRef
from warren.api.names import FreeForm, Name, NamespaceName, ObjectName, matching
from warren.api.schedule import Schedule
from warren.api.status import Status
from warren.api.units import INT32_MAX, Duration, at_least

PAUSED_REPLICAS = "warren.dev/paused-replicas"

Replicas = Annotated[int, Field(ge=0, le=INT32_MAX)]
Positive = Annotated[int, Field(ge=1, le=INT32_MAX)]
# A rule, because the API server compares a whole number with only the whole part of a schema's minimum.
_Rate = Annotated[
    float,
    Rule(
        "self >= 0.0001 && self <= 1000000.0",
        lambda rate: 0.0001 <= rate <= 1_000_000,
        "must be from 0.0001 to 1000000 messages a second: for jobs of 4 s, write 0.25",
    ),
]


class QueueRef(Model):
    name: ObjectName = Field(description="The name of a Queue resource that is not a stream.")
    namespace: NamespaceName | None = Field(
        None, description="Its namespace; the Worker's own by default. The Broker must allow the Worker's namespace."
    )
    messages_per_replica: Positive | None = Field(
        None, description="Overrides the Worker's messagesPerReplica for this queue."
    )


MAX_PATTERN_LENGTH = 1024


def compile_pattern(pattern: str) -> Any:
    """RE2 matches in linear time, and is the syntax that the API server checks. Raises `re2.error`."""
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 2**20
    return re2.compile(pattern, options)


def _is_pattern(pattern: str) -> bool:
    try:
        return bool(pattern and compile_pattern(pattern))
    except (re2.error, UnicodeError):
        return False


_Pattern = Annotated[
    str,
    Field(max_length=MAX_PATTERN_LENGTH),
    Rule(
        "self != '' && 'a'.matches(self) in [true, false]",
        _is_pattern,
        "must be a regular expression in RE2's syntax, which has no lookarounds: write it like orders[.].*",
    ),
]


class QueueBrokerRef(BrokerRef):
    name: ObjectName = Field(default_factory=lambda: "default", description="The name of the Broker.")


class NamedQueue(Model):
    name: Name | None = Field(None, description="The queue's name on RabbitMQ.")
    pattern: _Pattern | None = Field(
        None,
        description="Instead: a regular expression that must match a whole name. "
        "Streams, dead-letter queues and wait queues are left out.",
    )
    vhost: Name | None = Field(None, description="The vhost; the Broker's defaultVhost by default.")
    broker_ref: QueueBrokerRef | None = Field(None, description="The Broker; the one named default unless given.")
    messages_per_replica: Positive | None = Field(
        None, description="This entry's share for one replica; the Worker's value by default."
    )

    rules = (
        Rule(
            "has(self.name) != has(self.pattern)",
            lambda q: (q.name is None) != (q.pattern is None),
            "give exactly one of name and pattern",
        ),
    )


class StreamRef(Model):
    name: Name | None = Field(None, description="The stream's name on RabbitMQ.")
    super_stream: Name | None = Field(None, description="Instead: the name of a super stream, for all its partitions.")
    consumer: Name = Field(description="The name under which the consumers store their offset.")
    vhost: Name | None = Field(None, description="The vhost; the Broker's defaultVhost by default.")
    broker_ref: QueueBrokerRef | None = Field(None, description="The Broker; the one named default unless given.")

    rules = (
        Rule(
            "has(self.name) != has(self.superStream)",
            lambda s: (s.name is None) != (s.super_stream is None),
            "give exactly one of name and superStream",
        ),
    )


class PauseOnFailures(Model):
    ratio: Annotated[
        float,
        Rule(
            "self > 0.0 && self <= 1.0",
            lambda ratio: 0 < ratio <= 1,
            "must be above 0 and at most 1: for 90%, write 0.9",
        ),
    ] = Field(0.9, description="The share of deliveries that must fail.")
    retry_after: Annotated[Duration, at_least("1s", "pods need time to stop")] = Field(
        "1m",
        description="The wait before one replica tries again. It doubles while that fails, up to 16 times as long.",
    )


class JobHistory(Model):
    succeeded: Replicas = Field(
        default_factory=lambda: 3, description="How many Jobs that succeeded to keep; 3 by default."
    )
    failed: Replicas = Field(default_factory=lambda: 3, description="How many Jobs that failed to keep; 3 by default.")


_ApiVersion = Annotated[
    str,
    Field(max_length=317),
    matching("([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*", "must be an API group and version: write it like apps/v1"),
]
_KindName = Annotated[
    str, Field(max_length=63), matching("[A-Za-z][-A-Za-z0-9]*", "must be a kind: write it like StatefulSet")
]


class ScaleTargetRef(Model):
    api_version: _ApiVersion = Field("apps/v1", description="The workload's API group and version.")
    kind: _KindName = Field("Deployment", description="The workload's kind: any that has the scale subresource.")
    name: ObjectName = Field(description="The workload's name, in the Worker's namespace.")


class WorkerSpec(Model):
    queue_refs: list[QueueRef] = Field(
        default_factory=list, min_length=1, max_length=64, description="The Queues that it consumes."
    )
    queues: list[NamedQueue] = Field(
        default_factory=list, min_length=1, max_length=64, description="Queues by their names on RabbitMQ."
    )
    streams: list[StreamRef] = Field(
        default_factory=list, min_length=1, max_length=64, description="Streams, followed by their consumers' lag."
    )
    combine: Literal["sum", "max"] | None = Field(
        None, description="sum, the default, adds up what the queues need. max follows the one that needs most."
    )
    template: FreeForm | None = Field(
        None, description="A pod template. Warren owns a Deployment of the Worker's name that runs it."
    )
    scale_target_ref: ScaleTargetRef | None = Field(
        None, description="An existing workload that Warren only scales, instead of template."
    )
    job_template: FreeForm | None = Field(
        None, description="Instead: a Job's metadata and spec. Warren starts a Job for each message."
    )
    job_history: JobHistory | None = Field(None, description="With jobTemplate: how many finished Jobs are kept.")
    min_replicas: Replicas = Field(0, description="The fewest replicas.")
    max_replicas: Positive = Field(
        10, description="The most replicas. A count outside the bounds is corrected at once."
    )
    messages_per_replica: Positive = Field(5, description="The backlog for each replica. Use 1 for long jobs.")
    target_wait: Annotated[Duration, at_least("5s", "the broker's rates can be 5 s old")] | None = Field(
        None,
        description="How long a message may wait for a consumer; at least 5s. messagesPerReplica then applies only "
        "while rates are unknown.",
    )
    rate_per_replica: _Rate | None = Field(
        None, description="Messages a second that one replica handles, such as 20 or 0.25."
    )
    activation_threshold: Replicas | None = Field(
        None,
        description="Start from zero replicas only when the backlog is above this. 0 by default. Fewer messages wait "
        "until more arrive.",
    )
    schedules: list[Schedule] | None = Field(None, max_length=32, description="Times with other bounds.")
    pause_on_failures: PauseOnFailures | None = Field(
        None,
        description="Go to zero while most deliveries fail, so that an outage does not use up the backlog. {} turns "
        "it on.",
    )
    scale_up_limit: Positive | None = Field(None, description="The most replicas to add in a minute.")
    scale_down_limit: Positive | None = Field(None, description="The most replicas to remove in a minute.")
    scale_down_delay: Annotated[Duration, at_least("15s", "the broker's counts can be 5 s old")] = Field(
        "5m", description="Scale down only to the highest count wanted in this window. At least 15s."
    )
    fallback_replicas: Replicas | None = Field(
        None,
        description="The fewest replicas once depth has been unknown for 30 s; at most maxReplicas. By default the "
        "count is kept.",
    )

    rules = (
        Rule(
            any_set("queueRefs", "queues", "streams"),
            lambda s: bool(s.queue_refs or s.queues or s.streams),
            "name the queues to follow in queueRefs, in queues or in both, or give streams",
            "queueRefs",
        ),
        Rule(
            "[has(self.template), has(self.scaleTargetRef), has(self.jobTemplate)].exists_one(given, given)",
            lambda s: [s.template, s.scale_target_ref, s.job_template].count(None) == 2,
            "give exactly one of template and scaleTargetRef, or else jobTemplate",
        ),
        Rule(
            "!has(self.jobTemplate) || !"
            + any_set("targetWait", "ratePerReplica", "fallbackReplicas", "scaleDownLimit"),
            lambda s: (
                s.job_template is None
                or {s.target_wait, s.rate_per_replica, s.fallback_replicas, s.scale_down_limit} == {None}
            ),
            "each message gets a Job at once: remove targetWait, ratePerReplica, fallbackReplicas and scaleDownLimit",
            "jobTemplate",
        ),
        Rule(
            "has(self.jobTemplate) || !has(self.jobHistory)",
            lambda s: s.job_template is not None or s.job_history is None,
            "jobHistory applies only to jobTemplate: remove it",
            "jobHistory",
        ),
        Rule(
            "!has(self.schedules) || self.schedules.all(each, "
            "!has(each.minReplicas) || each.minReplicas <= self.maxReplicas)",
            lambda s: all((each.min_replicas or 0) <= s.max_replicas for each in s.schedules or ()),
            "a schedule's minReplicas is above maxReplicas (10 by default): lower it, or raise maxReplicas",
            "schedules",
        ),
        Rule(
            "self.minReplicas <= self.maxReplicas",
            lambda s: s.min_replicas <= s.max_replicas,
            "minReplicas is above maxReplicas (10 by default): lower it, or raise maxReplicas",
            "minReplicas",
        ),
        Rule(
            "!has(self.fallbackReplicas) || self.fallbackReplicas <= self.maxReplicas",
            lambda s: s.fallback_replicas is None or s.fallback_replicas <= s.max_replicas,
            "fallbackReplicas is above maxReplicas (10 by default): lower it, or raise maxReplicas",
            "fallbackReplicas",
        ),
    )

    @property
    def pod_spec(self) -> Json:
        """That of `template` or `jobTemplate`. It is empty if there is none."""
        return mapping_at(self.template, "spec") or mapping_at(self.job_template, "spec", "template", "spec")


def mapping_at(value: object, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def grace_period(pod_spec: Json) -> int | None:
    """The seconds that a pod gets to stop."""
    given = pod_spec.get("terminationGracePeriodSeconds", 30)
    return given if pod_spec and isinstance(given, int) else None


class LastScale(Model):
    time: str = Field(description="When Warren changed the count.", json_schema_extra={"format": "date-time"})
    from_replicas: int = Field(description="The count before.")
    to_replicas: int = Field(description="The count after.")
    backlog: int | None = Field(None, description="Ready plus unacknowledged messages then; absent if unknown.")
    reason: str = Field(description="The rule that set the count.")
    arrival_rate: float | None = Field(None, description="Messages a second that arrived then, if rates were used.")
    rate_per_replica: float | None = Field(None, description="Messages a second that one replica handled then.")
    estimated_wait_seconds: float | None = Field(None, description="How long messages waited then.")
    failure_ratio: float | None = Field(None, description="The share of failures that made pauseOnFailures pause it.")


class PeakThroughput(Model):
    replicas: int = Field(description="The count at which throughput was best.")
    rate: float = Field(description="The messages a second that were finished at that count.")


class WorkerStatus(Status):
    replicas: int | None = Field(
        None, description="The pods that the workload has, running or not, or the active Jobs."
    )
    desired_replicas: int | None = Field(None, description="The replicas that Warren wants.")
    ready_replicas: int | None = Field(None, description="The replicas that are ready, if the workload tells.")
    rate_per_replica: float | None = Field(
        None,
        description="With targetWait: the messages a second that one replica was seen to handle. It is rewritten when "
        "it has been 25% off for 20 s.",
    )
    peak_throughput: PeakThroughput | None = Field(
        None, description="With targetWait: where throughput was best, once more replicas were seen not to help."
    )
    last_scale: LastScale | None = Field(None, description="The last change of the count, and its cause.")
    template_digest: str | None = Field(
        None, description="A hash of the template as last applied, so that a restart does not apply it again."
    )
