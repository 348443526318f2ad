"""The arguments that RabbitMQ checks when a queue is declared. It stores any other as it is."""

from collections.abc import Iterator
from typing import NamedTuple

from warren.api import values
from warren.api.base import Json
from warren.api.policy_keys import QUEUE_TYPES
from warren.api.values import ALWAYS, ANYTHING, TEXT, Values, Version, Versions, whole
from warren.api.versions import (
    CHECKS_NEWER_ARGUMENTS,
    CLASSIC_LEADER_LOCATOR,
    OLD_CLASSIC_SETTINGS,
    QUORUM_CONSUMER_TIMEOUTS,
)


class Argument(NamedTuple):
    name: str
    works_on: tuple[str, ...]
    """A queue of any other type is refused."""
    values: Values = ANYTHING
    versions: Versions = ALWAYS


_QUORUM, _CLASSIC, _STREAM, _NOT_STREAM = ("quorum",), ("classic",), ("stream",), ("quorum", "classic")
_TEN_YEARS_MS = 315_360_000_000
_LOCATORS = ("client-local", "balanced", "random", "least-leaders")

ARGUMENTS = (
    Argument("x-expires", _NOT_STREAM, whole(1, _TEN_YEARS_MS)),
    Argument("x-message-ttl", _NOT_STREAM, whole(0, _TEN_YEARS_MS)),
    Argument("x-dead-letter-exchange", _NOT_STREAM, TEXT),
    Argument("x-dead-letter-routing-key", _NOT_STREAM, TEXT),
    Argument("x-dead-letter-strategy", _QUORUM, values.STRATEGY),
    Argument("x-delivery-limit", _QUORUM),
    Argument("x-max-length", _NOT_STREAM, whole(0)),
    Argument("x-max-length-bytes", QUEUE_TYPES, whole(0)),
    Argument("x-max-in-memory-length", _QUORUM, whole(0)),
    Argument("x-max-in-memory-bytes", _QUORUM, whole(0)),
    Argument("x-max-priority", _CLASSIC, whole(0, 255)),
    Argument("x-overflow", _NOT_STREAM, values.OVERFLOW),
    Argument("x-single-active-consumer", _NOT_STREAM, values.BOOLEAN),
    Argument("x-quorum-initial-group-size", _QUORUM, whole(1)),
    Argument("x-queue-mode", _CLASSIC, values.QUEUE_MODE, OLD_CLASSIC_SETTINGS),
    Argument("x-queue-mode", _CLASSIC, ANYTHING, OLD_CLASSIC_SETTINGS.later),
    Argument("x-queue-version", _CLASSIC, whole(1, 2), OLD_CLASSIC_SETTINGS),
    Argument("x-queue-version", _CLASSIC, Values(whole(2, 2).hold, "2"), OLD_CLASSIC_SETTINGS.later),
    Argument("x-queue-master-locator", _CLASSIC, ANYTHING, OLD_CLASSIC_SETTINGS),
    Argument("x-queue-master-locator", (), ANYTHING, OLD_CLASSIC_SETTINGS.later),
    Argument("x-queue-leader-locator", ("quorum", "stream"), values.one_of(*_LOCATORS), CLASSIC_LEADER_LOCATOR.earlier),
    Argument("x-queue-leader-locator", QUEUE_TYPES, values.one_of(*_LOCATORS, "min-masters"), CLASSIC_LEADER_LOCATOR),
    Argument("x-consumer-timeout", _QUORUM, whole(0), QUORUM_CONSUMER_TIMEOUTS),
    Argument("x-consumer-disconnected-timeout", _QUORUM, whole(0), QUORUM_CONSUMER_TIMEOUTS),
    *(
        Argument(f"x-delayed-retry-{part}", _QUORUM, ANYTHING, CHECKS_NEWER_ARGUMENTS)
        for part in ("type", "min", "max")
    ),
    Argument("x-max-age", _STREAM, values.MAX_AGE),
    Argument("x-stream-max-segment-size-bytes", _STREAM, whole(0, 3_000_000_000)),
    Argument("x-stream-filter-size-bytes", _STREAM, whole(16, 255), CHECKS_NEWER_ARGUMENTS),
    Argument("x-initial-cluster-size", _STREAM, whole(1)),
)


def refused_arguments(queue_type: str, arguments: Json, version: Version) -> Iterator[tuple[str, str]]:
    """Each argument for which this version refuses to declare the queue, and why."""
    for rule in ARGUMENTS:
        if rule.name not in arguments or not rule.versions.include(version):
            continue
        if not rule.works_on:
            yield rule.name, "is no longer allowed: remove it"
        elif queue_type not in rule.works_on:
            types = " or ".join(rule.works_on)
            yield rule.name, f"{queue_type} queues lack this argument: remove it, or set type to {types}"
        elif problem := rule.values.problem(arguments[rule.name], version):
            yield rule.name, problem
        elif rule.name == "x-dead-letter-routing-key" and "x-dead-letter-exchange" not in arguments:
            yield rule.name, "needs the argument x-dead-letter-exchange: add it"
