"""The findings behind the condition `AtRisk`: ways of losing or stranding messages that no manifest asks for."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

AT_RISK = "AtRisk"
ACCEPT_RISK = "warren.dev/accept-risk"


class RiskReason(StrEnum):
    """A condition has one reason, so of several findings the first in this order gives it."""

    MESSAGES_LEFT_BEHIND = "MessagesLeftBehind"
    """A Broker now leads to another RabbitMQ, and the earlier one had messages in declared queues, or Warren has no
    reading of it. Each Worker on that Broker has the finding too. [Run `warren drain`](../guides/draining.md), or if
    the messages are not needed, accept the risk on the Broker."""
    MESSAGES_PARKED = "MessagesParked"
    """[`warren replace`](../guides/replace.md#if-it-stops) has not finished, and messages may wait in its parking
    queue. Unless it is still running, run it again. Until then, do not delete anything named `warren.replace.*`."""
    DEAD_LETTERS_UNROUTABLE = "DeadLettersUnroutable"
    """Dead letters reach no queue: the exchange is missing, or no binding matches their key. A quorum queue with
    `at-least-once` holds them, and any other queue drops them. Bind a queue, or correct `deadLetter`. On an Exchange,
    its `alternateExchange` leads to no queue."""
    DEAD_LETTER_CYCLE = "DeadLetterCycle"
    """Dead letters come back to their queue with no rejection on the way, and reaching a delivery limit is none.
    RabbitMQ drops them, or with `at-least-once` holds them for ever. Use `retry.delays`, or end the route in a queue
    that keeps them."""
    DEAD_LETTERS_DISCARDED = "DeadLettersDiscarded"
    """The dead-letter queue, an Exchange's unroutable queue, or a queue that they pass messages on to loses them:
    through an operator policy, somebody else's policy, an argument that no spec states, or by being transient. Have the
    policy leave that queue out, or use another queue."""
    DEAD_LETTER_LIMIT = "DeadLetterLimit"
    """The dead-letter queue refuses messages when it is full. With `at-least-once`, dead letters then pile up in their
    source. Without it, a quorum queue takes them regardless of its limit, and a classic queue drops them. Remove the
    limit and alert on depth, or give that queue `overflow: drop-head`."""
    DEAD_LETTERS_HELD = "DeadLettersHeld"
    """The queue has [held dead letters](risks.md#held-dead-letters), or a wait queue has held due retries, for over a
    minute, and their number has not fallen. Or [priorities hold retries
    back](../guides/retries.md#what-happens-to-a-message)."""
    QUEUE_EXPIRES = "QueueExpires"
    """`expires` applies, or the queue is auto-delete and its Worker may scale to zero. RabbitMQ deletes the unused
    queue with its messages, and Warren makes it again, empty. Remove `expires`, or keep a consumer running."""
    OVER_LENGTH_LIMIT = "OverLengthLimit"
    """A classic queue holds more than its `maxLength` or `maxBytes`. If its node restarts, RabbitMQ drops the oldest
    messages beyond that, whatever the `overflow`, and they may reach no dead-letter queue. Raise the limit until
    consumers have caught up, or use a quorum queue."""
    ENDLESS_REDELIVERY = "EndlessRedelivery"
    """Messages come back more often than the delivery limit allows, as after `basic.nack` on RabbitMQ 4.3, or more than
    20 times each on a queue with no limit. [Make failures count](queue.md#make-failures-count)."""
    SHOVEL_UNROUTABLE = "ShovelUnroutable"
    """A Shovel's destination in its own vhost reaches no queue, so the messages that it acknowledges are lost, or it
    is an internal exchange, which refuses them. Bind a queue, or correct `destination`."""
    SHOVEL_DISCARDS = "ShovelDiscards"
    """A link's destination refuses messages when it is full, and the source may drop or dead-letter what comes back.
    Before RabbitMQ 4.3, each return counts towards a quorum queue's delivery limit. Give the source `deliveryLimit:
    -1`, or remove the length limit. Warren cannot see a source on another broker, so accept the risk once that has no
    limit. Or a Shovel reads a stream, and skips to its end each time that it connects. Have it read a quorum queue."""
    LINK_DUPLICATES = "LinkDuplicates"
    """A link reaches several queues, of which one refuses messages when it is full, and each refusal gives the others
    another copy. Or shovels form a loop. Remove the length limit, give that queue `overflow: drop-head`, or break the
    loop."""
    LINK_RESTART = "LinkRestart"
    """A [held write](risks.md#held-writes) would restart a link in a way that drops the messages waiting for it. Stop
    the publishers, let the link catch up, and accept the risk."""
    AUTO_ACK = "AutoAck"
    """A consumer of a Worker's queue does not acknowledge. Warren cannot see its jobs and may stop a busy pod, whose
    messages are then lost. The finding stays until the consumers acknowledge each message after its job."""
    CONSUMER_TIMEOUT = "ConsumerTimeout"
    """A Worker's pods have a grace period longer than the consumer timeout, past which RabbitMQ takes a job back, so
    that it is done twice. Raise `consumerTimeout`, or shorten `terminationGracePeriodSeconds`. The broker's own
    default, and on 3.13 a policy, shows only once a consumer has connected."""


class Risk(NamedTuple):
    reason: RiskReason
    message: str
    """What will happen, to which messages, and what to change. It holds no count or time that changes by itself,
    since each new wording costs a status write and an event."""

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


_RANK = {reason: rank for rank, reason in enumerate(RiskReason)}


def named_reasons(annotation: str) -> list[str]:
    """The words of an accept-risk annotation."""
    return annotation.replace(",", " ").split()


def one_of_each(risks: Iterable[Risk]) -> tuple[Risk, ...]:
    """The first finding for each reason, in the order of the reasons."""
    first: dict[RiskReason, Risk] = {}
    for risk in risks:
        first.setdefault(risk.reason, risk)
    return tuple(sorted(first.values(), key=lambda risk: _RANK[risk.reason]))


def unaccepted(risks: Iterable[Risk], annotation: str) -> tuple[Risk, ...]:
    """The findings to report, given a resource's accept-risk annotation."""
    accepted = named_reasons(annotation)
    return one_of_each(risk for risk in risks if risk.reason not in accepted)
