"""The kinds of finding, worst first, each with its remedy in RabbitMQ's own terms."""

from enum import StrEnum
from typing import NamedTuple

from warren.topology.model.objects import Key


class Severity(StrEnum):
    LOSS = "loss"
    BLOCKER = "blocker"
    """It stops an upgrade, or the loading of definitions."""
    WARNING = "warning"
    NOTE = "note"


class Reason(NamedTuple):
    name: str
    severity: Severity
    remedy: str


class Fault(NamedTuple):
    reason: Reason
    about: Key
    message: str
    """It does not name `about`, so that the objects with the same fault share it."""


REASONS: list[Reason] = []


def _reason(name: str, severity: Severity, remedy: str) -> Reason:
    REASONS.append(Reason(name, severity, remedy))
    return REASONS[-1]


_LOSS, _BLOCKER, _WARNING, _NOTE = Severity
_END_THE_CYCLE = (
    "End the dead-letter route in a queue that keeps them, and have no dead-letter policy match that queue."
)

DEAD_LETTERS_UNROUTABLE = _reason(
    "DeadLettersUnroutable",
    _LOSS,
    "Declare the dead-letter exchange and bind a queue to it with that key, or correct the queue's dead-letter route.",
)
DEAD_LETTER_CYCLE = _reason("DeadLetterCycle", _LOSS, _END_THE_CYCLE)
DELIVERY_LIMIT_DROPS = _reason(
    "DeliveryLimitDrops",
    _LOSS,
    "Give the queue a dead-letter-exchange by policy. For a dead-letter queue, set delivery-limit to -1 on RabbitMQ 4.",
)
SHOVEL_UNROUTABLE = _reason("ShovelUnroutable", _LOSS, "Bind a queue to the shovel's destination, or correct it.")
ALTERNATE_UNROUTABLE = _reason(
    "AlternateExchangeUnroutable", _LOSS, "Declare the alternate exchange as a fanout, and bind a queue to it."
)
DEAD_LETTERS_DISCARDED = _reason(
    "DeadLettersDiscarded",
    _LOSS,
    "Unless that is meant, end the route in a durable queue that no TTL, length limit or expiry applies to.",
)

UPGRADE_PATH = _reason("UpgradePath", _BLOCKER, "Upgrade in those steps, or move to a new cluster.")
FEATURE_FLAGS = _reason("FeatureFlagsDisabled", _BLOCKER, "Run rabbitmqctl enable_feature_flag all before you upgrade.")
POLICY_REFUSED = _reason("PolicyRefused", _BLOCKER, "Change the policy, and whatever writes it.")
ARGUMENT_REFUSED = _reason(
    "ArgumentRefused", _BLOCKER, "Have applications stop giving the argument, which takes a new queue."
)
TRANSIENT_QUEUE_REFUSED = _reason(
    "TransientQueueRefused",
    _BLOCKER,
    "Make it durable or exclusive, or set deprecated_features.permit.transient_nonexcl_queues = true on all nodes.",
)
BINDING_REFUSED = _reason("BindingRefused", _BLOCKER, "Bind with a key that has fewer # words.")

MIRRORING_REMOVED = _reason("MirroringRemoved", _WARNING, "Move what must be replicated to quorum queues first.")
NOT_CONSUMED = _reason("QueueNotConsumed", _WARNING, "Start its consumers, or unbind and delete it.")
DEAD_LETTERS_UNREAD = _reason("DeadLettersUnread", _WARNING, "Replay or drop them, and alert on the queue's depth.")
DEAD_LETTER_COPY_DROPPED = _reason("DeadLetterCopyDropped", _WARNING, _END_THE_CYCLE)
DEAD_LETTERS_RETURN = _reason("DeadLettersReturn", _WARNING, _END_THE_CYCLE)
DEAD_LETTER_LIMIT = _reason(
    "DeadLetterLimit", _WARNING, "Remove the limit and alert on depth, or give that queue overflow: drop-head."
)
SHOVEL_DISCARDS = _reason(
    "ShovelDiscards",
    _WARNING,
    "Remove the length limit, or have the link use ack-mode on-confirm and read a queue with no delivery limit.",
)
LINK_DUPLICATES = _reason("LinkDuplicates", _WARNING, "Remove the length limit, or break the loop of shovels.")
AT_LEAST_ONCE_IGNORED = _reason("AtLeastOnceIgnored", _WARNING, "Give the queue overflow: reject-publish as well.")
QUEUE_EXPIRES = _reason("QueueExpires", _WARNING, "Unless its messages may go with it, remove expires.")
TRANSIENT_QUEUE = _reason("TransientQueue", _WARNING, "Unless its messages may go with it, use a durable queue.")
POLICY_SKIPPED = _reason("PolicySkipped", _WARNING, "Write one policy for each type of queue, with apply-to.")
POLICY_TIE = _reason("PolicyTie", _WARNING, "Give the policies different priorities, or patterns that do not overlap.")
POLICY_HIDDEN = _reason("PolicyHidden", _WARNING, "Repeat the keys that should hold in the policy that wins.")
DANGLING_BINDING = _reason("DanglingBinding", _WARNING, "Add what is missing to the file, or remove the binding.")
TYPE_IGNORED = _reason("QueueTypeIgnored", _WARNING, "Give the type as the argument x-queue-type.")
DEFAULT_DELIVERY_LIMIT = _reason(
    "DefaultDeliveryLimit", _WARNING, "If messages need more deliveries than that, set delivery-limit by policy."
)
NACK_NOT_COUNTED = _reason("NackNotCounted", _WARNING, "Have consumers use basic.reject, or nack without requeueing.")
CONSUMER_TIMEOUT_IGNORED = _reason("ConsumerTimeoutIgnored", _WARNING, "Use a quorum queue where the timeout matters.")

LIMIT_DISCARDS = _reason(
    "LimitDiscards",
    _NOTE,
    "Unless that is meant, give the queue a dead-letter-exchange, or for a length limit overflow: reject-publish.",
)
EXCHANGE_UNBOUND = _reason(
    "ExchangeUnbound", _NOTE, "Unless consumers bind to it as they start, give it an alternate-exchange or delete it."
)
POLICY_UNUSED = _reason("PolicyUnused", _NOTE, "Unless it is for objects that come later, correct or delete it.")
