"""The findings behind the condition `AtRisk`: ways of losing or stranding messages that no manifest asks for."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

AT_RISK = "AtRisk"
ACCEPT_RISK = "warren.dev/accept-risk"


class RiskReason(StrEnum):
    """A condition has one reason, so of several findings the first in this order gives it."""

    MESSAGES_LEFT_BEHIND = "MessagesLeftBehind"
    MESSAGES_PARKED = "MessagesParked"
    DEAD_LETTERS_UNROUTABLE = "DeadLettersUnroutable"
    DEAD_LETTER_CYCLE = "DeadLetterCycle"
    DEAD_LETTERS_DISCARDED = "DeadLettersDiscarded"
    DEAD_LETTER_LIMIT = "DeadLetterLimit"
    DEAD_LETTERS_HELD = "DeadLettersHeld"
    QUEUE_EXPIRES = "QueueExpires"
    ENDLESS_REDELIVERY = "EndlessRedelivery"
    SHOVEL_UNROUTABLE = "ShovelUnroutable"
    SHOVEL_DISCARDS = "ShovelDiscards"
    LINK_DUPLICATES = "LinkDuplicates"
    LINK_RESTART = "LinkRestart"
    AUTO_ACK = "AutoAck"
    CONSUMER_TIMEOUT = "ConsumerTimeout"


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
