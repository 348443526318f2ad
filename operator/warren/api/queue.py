"""Queue: a queue, its dead-letter queue, its settings and its bindings."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic.alias_generators import to_snake

from warren.api.base import Model, Rule, any_set
from warren.api.common import (
    MOST_BINDINGS,
    BindingArguments,
    DeletionPolicy,
    ExtraPolicy,
    InVhost,
    OverridePolicies,
    QueueType,
    RoutingKeys,
)
from warren.api.names import ExchangeName, ExchangeOrDefault, FreeForm, QueueName, RoutingKey
from warren.api.policy_keys import POLICY_KEYS, QUEUE_TYPES
from warren.api.status import PolicyHolderStatus
from warren.api.units import INT32_MAX, Duration, Size, at_least, cel_duration, cel_is_duration, milliseconds

_TYPES_OF_FIELD = {key.field.partition(".")[0]: key.works_on for key in POLICY_KEYS.values() if key.field}
POLICY_FIELDS = {field: to_snake(field) for field in (*_TYPES_OF_FIELD, "extraPolicy")}


_LONGEST_TTL = "87600h"
Delay = Annotated[
    Duration,
    at_least("1ms", "a retry needs a wait"),
    Rule(
        f"!{cel_is_duration('self')} || {cel_duration('self')} <= timestamp(0) + duration('{_LONGEST_TTL}')",
        lambda value: milliseconds(value) <= milliseconds(_LONGEST_TTL),
        "must be at most 3650d, which is RabbitMQ's longest TTL: shorten it",
    ),
]


class Retry(Model):
    delays: list[Delay] | None = Field(
        None,
        min_length=1,
        max_length=10,
        description="The waits of a message that is rejected without requeueing, such as [10s, 1m, 10m]. After the "
        "last it is a dead letter.",
    )
    min_delay: Annotated[Duration, at_least("1ms", "remove retry to redeliver at once")] | None = Field(
        None,
        description="Instead of delays: the wait before a requeued message is delivered again. Each further one is "
        "this much longer. Quorum only, RabbitMQ 4.3.1 or newer.",
    )
    max_delay: Duration | None = Field(None, description="The longest wait; minDelay by default.")
    when: Literal["all", "failed", "returned"] = Field(
        "all",
        description="Which redeliveries wait for minDelay: failed (after a reject or a lost connection), returned "
        "(after a nack) or all.",
    )

    rules = (
        Rule(
            "has(self.delays) || has(self.minDelay)",
            lambda r: r.delays is not None or r.min_delay is not None,
            "give delays, such as [10s, 1m, 10m], or minDelay",
            "minDelay",
        ),
        Rule(
            f"!has(self.delays) || !{any_set('minDelay', 'maxDelay')}",
            lambda r: r.delays is None or (r.min_delay, r.max_delay) == (None, None),
            "give either delays, or minDelay and maxDelay, not both",
            "delays",
        ),
        Rule(
            "!has(self.minDelay) || !has(self.maxDelay)"
            f" || !{cel_is_duration('self.minDelay')} || !{cel_is_duration('self.maxDelay')}"
            f" || {cel_duration('self.maxDelay')} >= {cel_duration('self.minDelay')}",
            lambda r: not (r.min_delay and r.max_delay) or milliseconds(r.max_delay) >= milliseconds(r.min_delay),
            "maxDelay is shorter than minDelay: raise it, or leave it out",
            "maxDelay",
        ),
    )


class DeadLetter(Model):
    enabled: bool | None = Field(None, description="False discards failed messages. True by default.")
    queue: QueueName | None = Field(
        None,
        description="The dead-letter queue; <name>.dlq by default. Several Queues may share one. Changing the name "
        "leaves the old queue as it is.",
    )
    exchange: ExchangeOrDefault | None = Field(
        None, description='Your own dead-letter exchange, instead of queue. "" is the default exchange.'
    )
    routing_key: RoutingKey | None = Field(
        None, description="The routing key to use with exchange. By default a message keeps its own."
    )
    strategy: Literal["at-least-once", "at-most-once"] | None = Field(
        None, description="at-least-once by default, except on classic queues and with drop-head."
    )

    rules = (
        Rule(
            "!(has(self.queue) && has(self.exchange))",
            lambda d: d.queue is None or d.exchange is None,
            "give either queue or exchange, not both",
            "exchange",
        ),
        Rule(
            "!has(self.routingKey) || has(self.exchange)",
            lambda d: d.routing_key is None or d.exchange is not None,
            "routingKey needs exchange: add it, or remove routingKey",
            "routingKey",
        ),
        Rule(
            f"!has(self.enabled) || self.enabled || !{any_set('queue', 'exchange', 'strategy')}",
            lambda d: d.enabled is not False or (d.queue, d.exchange, d.strategy) == (None, None, None),
            "enabled is false, so the other deadLetter fields have no effect: remove them, or enable it",
            "enabled",
        ),
    )


class QueueBinding(Model):
    exchange: ExchangeName = Field(description="The exchange to bind to, by its name on the broker.")
    routing_keys: RoutingKeys = [""]
    arguments: BindingArguments = None


def _only_on(field: str, *types: str) -> Rule:
    return Rule(
        f"!has(self.{field}) || self.type in {list(types)}",
        lambda s: getattr(s, POLICY_FIELDS[field]) is None or s.type in types,
        f"only {' and '.join(types)} queues have {field}: remove it, or change type",
        field,
    )


_DROPS_HEAD = "(has(self.overflow) && self.overflow == 'drop-head')"


class QueueSpec(InVhost):
    name: QueueName | None = Field(
        None,
        description="The name on the broker; metadata.name by default. Up to 255 bytes with no line break, and not "
        "amq.*, '.', '..' or one of Warren's own. Immutable.",
    )
    deletion_policy: DeletionPolicy = Field(
        "Retain",
        description="What deleting this resource does to the queue: Retain keeps it, IfIdle deletes it if it "
        "is empty and unused, Delete deletes it with its messages.",
    )
    delivery_limit: int | None = Field(
        None,
        ge=-1,
        le=INT32_MAX,
        description="Redeliveries after the first attempt; -1 is unlimited. Quorum only. 20 by default, or "
        "unlimited with no dead-letter route, in a retry loop, for another's <name>.dlq and for a Shovel's source.",
    )
    retry: Retry | None = Field(
        None, description="How long a failed message waits before its next attempt. Not for streams."
    )
    dead_letter: DeadLetter | None = Field(
        None, description="Where failed messages go; <name>.dlq by default. Streams have none."
    )
    message_ttl: Duration | None = Field(
        None,
        alias="messageTTL",
        description="How long a message may wait. Not for streams. Also set deadLetter.enabled: true keeps expired "
        "messages in the dead-letter queue, and false discards them.",
    )
    max_length: Size | None = Field(None, description="The most ready messages that the queue holds. Not for streams.")
    max_bytes: Size | None = Field(
        None, description="The most bytes of message bodies that the queue holds, such as 2Gi."
    )
    consumer_timeout: Annotated[Duration, at_least("1s", "no consumer could answer in time")] | None = Field(
        None, description="How long a consumer may hold a message. Quorum only. Applies to new consumers."
    )
    max_age: Annotated[Duration, at_least("1s", "RabbitMQ counts it in seconds")] | None = Field(
        None, description="How long a stream keeps messages, rounded up to seconds. Streams only."
    )
    overflow: Literal["reject-publish", "drop-head", "reject-publish-dlx"] | None = Field(
        None,
        description="What a full queue does; reject-publish by default. reject-publish-dlx is classic only. With "
        "drop-head, also set deadLetter.enabled.",
    )
    extra_policy: ExtraPolicy = None
    type: QueueType = Field("quorum", description="The queue type. RabbitMQ cannot change it later.")
    arguments: FreeForm | None = Field(
        None, description="x- arguments, used only at creation. Warren sets no default for a setting given here."
    )
    durable: bool | None = Field(
        None,
        description="False lets a restart delete it with its messages, and is Unsupported where RabbitMQ does not "
        "permit that. Classic only; true by default. Set only at creation, and meant for adopting.",
    )
    auto_delete: bool | None = Field(
        None,
        description="RabbitMQ deletes it with its messages when its last consumer leaves, and Warren makes it again, "
        "empty. Classic only; false by default. Set only at creation, and meant for adopting.",
    )
    manage_policy: bool = Field(
        True, description="False leaves the queue's settings to other policies, and makes no dead-letter queue."
    )
    override_policies: OverridePolicies = False
    bindings: list[QueueBinding] | None = Field(
        None, max_length=MOST_BINDINGS, description="Exchanges that feed the queue."
    )

    rules = (
        *InVhost.rules,
        *(
            _only_on(field, *types)
            for field, types in _TYPES_OF_FIELD.items()
            if field not in ("deadLetter", "retry") and types != QUEUE_TYPES
        ),
        Rule(
            "!has(self.retry) || self.type == 'quorum' || (self.type == 'classic' && has(self.retry.delays))",
            lambda s: s.retry is None or s.type == "quorum" or (s.type == "classic" and s.retry.delays is not None),
            "only quorum queues have retry, and classic queues retry.delays: remove it, or change type",
            "retry",
        ),
        Rule(
            "!has(self.retry) || !has(self.retry.delays) || !has(self.deadLetter) || (!has(self.deadLetter.exchange)"
            " && (!has(self.deadLetter.enabled) || self.deadLetter.enabled))",
            lambda s: (
                not (s.retry and s.retry.delays and s.dead_letter)
                or (s.dead_letter.exchange is None and s.dead_letter.enabled is not False)
            ),
            "delays works through Warren's dead-letter route: remove deadLetter.exchange and deadLetter.enabled, "
            "or remove delays",
            "retry.delays",
        ),
        Rule(
            "self.type != 'stream' || !has(self.deadLetter)"
            " || (has(self.deadLetter.enabled) && !self.deadLetter.enabled)",
            lambda s: s.type != "stream" or s.dead_letter is None or s.dead_letter.enabled is False,
            "a stream has no dead letters: remove deadLetter, or change type",
            "deadLetter",
        ),
        Rule(
            "self.type == 'classic' || !has(self.durable) || self.durable",
            lambda s: s.type == "classic" or s.durable is not False,
            "only classic queues can be transient: remove durable, or change type",
            "durable",
        ),
        Rule(
            "self.type == 'classic' || !has(self.autoDelete) || !self.autoDelete",
            lambda s: s.type == "classic" or not s.auto_delete,
            "only classic queues can be auto-delete: remove autoDelete, or change type",
            "autoDelete",
        ),
        Rule(
            "!has(self.overflow) || self.overflow != 'reject-publish-dlx' || self.type == 'classic'",
            lambda s: s.overflow != "reject-publish-dlx" or s.type == "classic",
            "only classic queues have reject-publish-dlx: use reject-publish, or change type",
            "overflow",
        ),
        Rule(
            f"self.type == 'stream' || has(self.deadLetter) || !(has(self.messageTTL) || {_DROPS_HEAD})",
            lambda s: s.dead_letter is not None or (s.message_ttl is None and s.overflow != "drop-head"),
            "messages that messageTTL or drop-head removes would fill the dead-letter queue: set "
            "deadLetter: {enabled: true} to keep them there, or {enabled: false} to discard them",
            "deadLetter",
        ),
        Rule(
            "!has(self.deadLetter) || !has(self.deadLetter.strategy) || self.deadLetter.strategy != 'at-least-once'"
            f" || (self.type == 'quorum' && !{_DROPS_HEAD})",
            lambda s: (
                s.dead_letter is None
                or s.dead_letter.strategy != "at-least-once"
                or (s.type == "quorum" and s.overflow != "drop-head")
            ),
            "at-least-once needs a quorum queue that does not drop-head: remove strategy, or change those",
            "deadLetter.strategy",
        ),
        Rule(
            f"self.managePolicy || !{any_set(*POLICY_FIELDS)}",
            lambda s: s.manage_policy or all(getattr(s, field) is None for field in POLICY_FIELDS.values()),
            f"with managePolicy false Warren sets no policy: remove {', '.join(POLICY_FIELDS)}, or set it to true",
            "managePolicy",
        ),
    )


class QueueStatus(PolicyHolderStatus):
    dead_letter_queue: str | None = Field(None, description="The queue that failed messages end in.")
    dead_letters: int | None = Field(None, description="The messages in that queue at the last resync.")
    dead_letter_exchange: str | None = Field(None, description="The exchange of Warren's that leads to that queue.")
