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
"""A queue's dead letters reach no queue."""
DEAD_LETTER_CYCLE = _reason("DeadLetterCycle", _LOSS, _END_THE_CYCLE)
"""Dead letters come back with no rejection on the way, and RabbitMQ drops them."""
DELIVERY_LIMIT_DROPS = _reason(
    "DeliveryLimitDrops",
    _LOSS,
    "Give the queue a dead-letter-exchange by policy. For a dead-letter queue, set delivery-limit to -1 on RabbitMQ 4.",
)
"""A quorum queue has a delivery limit, which is 20 by default on RabbitMQ 4, and no dead-letter exchange."""
SHOVEL_UNROUTABLE = _reason("ShovelUnroutable", _LOSS, "Bind a queue to the shovel's destination, or correct it.")
"""A shovel's messages reach no queue."""
ALTERNATE_UNROUTABLE = _reason(
    "AlternateExchangeUnroutable", _LOSS, "Declare the alternate exchange as a fanout, and bind a queue to it."
)
"""Messages that match no binding reach no queue through the alternate exchange."""
DEAD_LETTERS_DISCARDED = _reason(
    "DeadLettersDiscarded",
    _LOSS,
    "Unless that is meant, end the route in a durable queue that no TTL, length limit or expiry applies to.",
)
"""The queue in which dead or unroutable messages end has a TTL or a length limit, expires, or is transient."""

UPGRADE_PATH = _reason("UpgradePath", _BLOCKER, "Upgrade in those steps, or move to a new cluster.")
"""An upgrade in place has to go through 3.13 and 4.2."""
FEATURE_FLAGS = _reason("FeatureFlagsDisabled", _BLOCKER, "Run rabbitmqctl enable_feature_flag all before you upgrade.")
"""An upgrade needs all stable feature flags enabled."""
POLICY_REFUSED = _reason("PolicyRefused", _BLOCKER, "Change the policy, and whatever writes it.")
"""The version refuses a key of a policy, such as `ha-mode` from 4.0, so the definitions do not load."""
ARGUMENT_REFUSED = _reason(
    "ArgumentRefused", _BLOCKER, "Have applications stop giving the argument, which takes a new queue."
)
"""The version refuses an argument of a queue, such as `x-queue-master-locator` from 4.3."""
TRANSIENT_QUEUE_REFUSED = _reason(
    "TransientQueueRefused",
    _BLOCKER,
    "Make it durable or exclusive, or set deprecated_features.permit.transient_nonexcl_queues = true on all nodes.",
)
"""From 4.3 a queue must be durable or exclusive, except on Debian's build."""
BINDING_REFUSED = _reason("BindingRefused", _BLOCKER, "Bind with a key that has fewer # words.")
"""The version refuses a binding. From 4.3.5 a topic binding may have two `#` words at most."""

MIRRORING_REMOVED = _reason("MirroringRemoved", _WARNING, "Move what must be replicated to quorum queues first.")
"""From 4.0 a mirrored queue lives on one node."""
NOT_CONSUMED = _reason("QueueNotConsumed", _WARNING, "Start its consumers, or unbind and delete it.")
"""Messages wait in a queue that has no consumer. Streams and delay queues do not count."""
DEAD_LETTERS_UNREAD = _reason("DeadLettersUnread", _WARNING, "Replay or drop them, and alert on the queue's depth.")
"""Dead letters wait in a queue that has no consumer."""
DEAD_LETTER_COPY_DROPPED = _reason("DeadLetterCopyDropped", _WARNING, _END_THE_CYCLE)
"""A queue gets a copy of its own dead letters, and RabbitMQ drops that copy."""
DEAD_LETTERS_RETURN = _reason("DeadLettersReturn", _WARNING, _END_THE_CYCLE)
"""A queue gets its own dead letters, so they loop."""
DEAD_LETTER_LIMIT = _reason(
    "DeadLetterLimit", _WARNING, "Remove the limit and alert on depth, or give that queue overflow: drop-head."
)
"""A dead-letter queue refuses messages when it is full."""
SHOVEL_DISCARDS = _reason(
    "ShovelDiscards",
    _WARNING,
    "Remove the length limit, or have the link use ack-mode on-confirm and read a queue with no delivery limit.",
)
"""A full queue refuses a link's messages, and their source may drop them."""
LINK_DUPLICATES = _reason("LinkDuplicates", _WARNING, "Remove the length limit, or break the loop of shovels.")
"""A full queue refuses a link's messages, which copies them into other queues. Or shovels form a loop."""
AT_LEAST_ONCE_IGNORED = _reason("AtLeastOnceIgnored", _WARNING, "Give the queue overflow: reject-publish as well.")
"""The strategy `at-least-once` does nothing with the queue's overflow."""
QUEUE_EXPIRES = _reason("QueueExpires", _WARNING, "Unless its messages may go with it, remove expires.")
"""An unused queue goes with its messages. Exclusive and auto-delete queues do not count."""
TRANSIENT_QUEUE = _reason("TransientQueue", _WARNING, "Unless its messages may go with it, use a durable queue.")
"""A restart deletes a queue with its messages. Exclusive and auto-delete queues do not count."""
POLICY_SKIPPED = _reason("PolicySkipped", _WARNING, "Write one policy for each type of queue, with apply-to.")
"""RabbitMQ skips a policy for a queue, because one of its keys is not for that type."""
POLICY_TIE = _reason("PolicyTie", _WARNING, "Give the policies different priorities, or patterns that do not overlap.")
"""Two policies of equal priority match an object, and RabbitMQ may pick either."""
POLICY_HIDDEN = _reason("PolicyHidden", _WARNING, "Repeat the keys that should hold in the policy that wins.")
"""A policy's keys do not hold on an object that it matches, because another outranks it."""
DANGLING_BINDING = _reason("DanglingBinding", _WARNING, "Add what is missing to the file, or remove the binding.")
"""A binding names a queue or an exchange that the file lacks."""
TYPE_IGNORED = _reason("QueueTypeIgnored", _WARNING, "Give the type as the argument x-queue-type.")
"""The file gives a queue's type in a field that RabbitMQ ignores as it loads."""
DEFAULT_DELIVERY_LIMIT = _reason(
    "DefaultDeliveryLimit", _WARNING, "If messages need more deliveries than that, set delivery-limit by policy."
)
"""From 4.0 a quorum queue dead-letters a message that comes back more than 20 times."""
NACK_NOT_COUNTED = _reason("NackNotCounted", _WARNING, "Have consumers use basic.reject, or nack without requeueing.")
"""From 4.3 `basic.nack` no longer counts towards a delivery limit."""
CONSUMER_TIMEOUT_IGNORED = _reason("ConsumerTimeoutIgnored", _WARNING, "Use a quorum queue where the timeout matters.")
"""From 4.3 classic queues have no consumer timeout."""

LIMIT_DISCARDS = _reason(
    "LimitDiscards",
    _NOTE,
    "Unless that is meant, give the queue a dead-letter-exchange, or for a length limit overflow: reject-publish.",
)
"""A queue has a TTL or a length limit, and no dead-letter exchange."""
EXCHANGE_UNBOUND = _reason(
    "ExchangeUnbound", _NOTE, "Unless consumers bind to it as they start, give it an alternate-exchange or delete it."
)
"""An exchange has no binding."""
POLICY_UNUSED = _reason("PolicyUnused", _NOTE, "Unless it is for objects that come later, correct or delete it.")
"""A policy governs nothing."""
