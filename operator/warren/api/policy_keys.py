"""RabbitMQ's policy keys, and all that Warren knows about each.

The Queue's validation, its policy, the precedence over arguments, the importer and the warnings of `warren plan` all
read this table, and a test holds it to real brokers. A key that is not in it passes through `extraPolicy` unchecked.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from warren.api import values
from warren.api.base import Json
from warren.api.units import INT32_MAX, age_in_seconds, format_duration, milliseconds, size_in_bytes
from warren.api.values import ALWAYS, ANYTHING, NEVER, TEXT, Values, Versions, one_of, whole
from warren.api.values import NEWEST as NEWEST
from warren.api.values import Version as Version
from warren.api.versions import (
    CLASSIC_LEADER_LOCATOR,
    DELAYED_RETRY,
    MIRRORED_QUEUES,
    NEGATIVE_DELIVERY_LIMIT,
    OLD_CLASSIC_SETTINGS,
    POLICY_EXPIRES_BEATS_ARGUMENT,
    QUORUM_CONSUMER_TIMEOUTS,
)

QUEUE_TYPES = ("quorum", "classic", "stream")
# RabbitMQ 3.13 refuses -1 in a policy, and 4 gives a queue without a limit one of 20.
UNLIMITED = INT32_MAX

_BINARY_UNITS = {"Ti": 2**40, "Gi": 2**30, "Mi": 2**20}
_MOST_DAYS = 9999


class Encoding(NamedTuple):
    """How a field's value is written in a policy. `to_field` passes a bad value on, for the Queue's rules to refuse."""

    to_policy: Callable[[Any], Any] = lambda value: value
    to_field: Callable[[Any], Any] = lambda value: value


def _as_duration(value: Any) -> Any:
    if type(value) is not int or value < 0:
        return value
    return format_duration(value) if value // 86_400_000 <= _MOST_DAYS else f"{value}ms"


def _age_as_duration(value: Any) -> Any:
    seconds = age_in_seconds(value)
    return value if seconds is None else _as_duration(1000 * seconds)


def _as_quantity(value: Any) -> Any:
    units = _BINARY_UNITS.items() if type(value) is int and value > 0 else ()
    return next((f"{value // size}{unit}" for unit, size in units if value % size == 0 and value < size * 10**6), value)


AS_IS = Encoding()
LIMIT = Encoding(lambda limit: UNLIMITED if limit == -1 else limit)
COUNT = Encoding(size_in_bytes)
BYTES = Encoding(size_in_bytes, _as_quantity)
MILLISECONDS = Encoding(milliseconds, _as_duration)
AGE = Encoding(lambda duration: f"{-(-milliseconds(duration) // 1000)}s", _age_as_duration)


class Wins(Enum):
    """What is in effect when two of a policy, an operator policy and an argument set a key."""

    SMALLER = auto()
    LARGER = auto()
    ARGUMENT = auto()
    POLICY = auto()
    OPERATOR_POLICY = auto()


class Discards(NamedTuple):
    outcome: str
    """What happens to messages. `{fate}` stands for "dead-lettered" or "discarded"."""
    when: Literal["always", "dropping the oldest", "not dead-lettering"] = "always"


@dataclass(frozen=True)
class PolicyKey:
    name: str
    works_on: tuple[str, ...] = QUEUE_TYPES
    """Queue types, or "exchange"."""
    field: str | None = None
    """The path of the Queue's field that sets it."""
    encoding: Encoding = AS_IS
    values: Values = ANYTHING
    versions: Versions = ALWAYS
    """Any other version refuses a policy that has this key."""
    live: bool = True
    """Whether an edit reaches a queue that exists, and the consumers that it has."""
    wins: Wins = Wins.POLICY
    """Against an argument, on a quorum queue or an exchange. `winner` has the other cases."""
    operator_wins: Wins | None = None
    """None if an operator policy may not have it."""
    ignored_by: tuple[str, ...] = ()
    """Queue types on which it does nothing. On any other type, RabbitMQ silently skips the whole policy."""
    if_missing: str = ""
    """If set, Warren leaves the key out where RabbitMQ lacks it, and reports this."""
    discards: Discards | None = None
    field_only: bool = False
    """`extraPolicy` refuses it. This stays false for a key that gains its field in a later release."""

    def skips_policy_on(self, queue_type: str, version: Version = NEWEST) -> bool:
        if (self.name, queue_type) == ("queue-leader-locator", "classic"):
            return not CLASSIC_LEADER_LOCATOR.include(version)
        return queue_type in QUEUE_TYPES and queue_type not in (*self.works_on, *self.ignored_by)

    def missing(self, queue_type: str, version: Version) -> bool:
        lacking = not self.versions.include(version) or self.skips_policy_on(queue_type, version)
        return lacking and bool(self.if_missing)

    def concerns(self, kind: str) -> bool:
        """Whether it is meant for a "queue", or for an "exchange"."""
        return "exchange" in self.works_on if kind == "exchange" else self.works_on != ("exchange",)

    def winner(self, object_type: str, version: Version) -> Wins:
        """Between an argument and the policies."""
        is_expiry = (self.name, object_type) == ("expires", "quorum")
        if object_type == "stream" or (is_expiry and POLICY_EXPIRES_BEATS_ARGUMENT.include(version)):
            return Wins.POLICY
        return Wins.ARGUMENT if object_type == "classic" and self.wins is Wins.POLICY else self.wins

    def refusal(self, value: Any, version: Version, *, operator: bool = False) -> str | None:
        """Why this version refuses a policy that has the key with this value, if it does."""
        if self.versions is NEVER:
            return "is no policy key: remove it, or set it as an argument of the queue"
        if not self.versions.include(version):
            return f"is no policy key in this version: {self.if_missing or 'remove it'}"
        if operator and not self.operator_wins:
            return "is not allowed in an operator policy: move it to an ordinary one"
        return self.values.problem(value, version)


def _field(name: str, works_on: tuple[str, ...], field: str, encoding: Encoding = AS_IS, **more: Any) -> PolicyKey:
    return PolicyKey(name, works_on, field, encoding, field_only=True, **more)


_QUORUM, _CLASSIC, _STREAM, _NOT_STREAM = ("quorum",), ("classic",), ("stream",), ("quorum", "classic")
_BEYOND_LIMIT = Discards("the oldest messages beyond it are {fate}", "dropping the oldest")
_EVERYTHING = (*QUEUE_TYPES, "exchange")
_SMALLER: dict[str, Any] = {"wins": Wins.SMALLER, "operator_wins": Wins.SMALLER}
_RETRY: dict[str, Any] = {
    "ignored_by": ("classic", "stream"),
    "versions": DELAYED_RETRY,
    "if_missing": "retry.minDelay needs RabbitMQ 4.3.1 or newer, unlike retry.delays, so requeued messages do not wait",
}
_MIRRORING: dict[str, Any] = {
    "versions": MIRRORED_QUEUES,
    "if_missing": "RabbitMQ 4 has no mirrored classic queues, so the ha- keys cannot take effect",
}
_DELIVERY_LIMIT = Values(
    lambda value, version: type(value) is int and (value >= 0 or NEGATIVE_DELIVERY_LIMIT.include(version)),
    "a whole number, and before RabbitMQ 4 not a negative one",
)

_TABLE = (
    _field(
        "delivery-limit",
        _QUORUM,
        "deliveryLimit",
        LIMIT,
        values=_DELIVERY_LIMIT,
        discards=Discards("a message that fails more often is discarded", "not dead-lettering"),
        **_SMALLER,
    ),
    _field(
        "delayed-retry-type",
        _QUORUM,
        "retry.when",
        values=one_of("all", "failed", "returned", "disabled"),
        operator_wins=Wins.OPERATOR_POLICY,
        **_RETRY,
    ),
    _field(
        "delayed-retry-min",
        _QUORUM,
        "retry.minDelay",
        MILLISECONDS,
        values=whole(1),
        wins=Wins.SMALLER,
        operator_wins=Wins.LARGER,
        **_RETRY,
    ),
    _field("delayed-retry-max", _QUORUM, "retry.maxDelay", MILLISECONDS, values=whole(1), **_SMALLER, **_RETRY),
    _field("dead-letter-exchange", _NOT_STREAM, "deadLetter.exchange", values=TEXT, wins=Wins.ARGUMENT),
    _field("dead-letter-routing-key", _NOT_STREAM, "deadLetter.routingKey", values=TEXT, wins=Wins.ARGUMENT),
    _field("dead-letter-strategy", _QUORUM, "deadLetter.strategy", values=values.STRATEGY, wins=Wins.ARGUMENT),
    _field(
        "message-ttl",
        _NOT_STREAM,
        "messageTTL",
        MILLISECONDS,
        values=whole(0),
        discards=Discards("older messages are {fate}"),
        **_SMALLER,
    ),
    _field("max-length", _NOT_STREAM, "maxLength", COUNT, values=whole(0), discards=_BEYOND_LIMIT, **_SMALLER),
    _field("max-length-bytes", QUEUE_TYPES, "maxBytes", BYTES, values=whole(0), discards=_BEYOND_LIMIT, **_SMALLER),
    _field(
        "consumer-timeout",
        _QUORUM,
        "consumerTimeout",
        MILLISECONDS,
        values=whole(0),
        live=False,
        wins=Wins.SMALLER,
        ignored_by=QUEUE_TYPES,
    ),
    _field("max-age", _STREAM, "maxAge", AGE, values=values.MAX_AGE, discards=Discards("older messages are discarded")),
    _field("overflow", _NOT_STREAM, "overflow", values=values.OVERFLOW, operator_wins=Wins.OPERATOR_POLICY),
    PolicyKey(
        "expires",
        _NOT_STREAM,
        values=whole(1),
        discards=Discards("it is deleted, with its messages, once unused for that long"),
        **_SMALLER,
    ),
    PolicyKey("consumer-disconnected-timeout", values=whole(0), versions=QUORUM_CONSUMER_TIMEOUTS, wins=Wins.SMALLER),
    PolicyKey(
        "queue-leader-locator",
        values=one_of("client-local", "balanced", "random", "least-leaders"),
        live=False,
        if_missing="queue-leader-locator on a classic queue needs RabbitMQ 4",
    ),
    PolicyKey("queue-version", values=whole(1, 2), operator_wins=Wins.OPERATOR_POLICY),
    PolicyKey("stream-filter-size-bytes", values=whole(16, 255), live=False),
    PolicyKey("max-in-memory-length", _QUORUM, values=whole(0), **_SMALLER),
    PolicyKey("max-in-memory-bytes", _QUORUM, values=whole(0), **_SMALLER),
    PolicyKey("target-group-size", _QUORUM, values=whole(1), operator_wins=Wins.LARGER),
    PolicyKey("max-priority", _CLASSIC, versions=NEVER),
    PolicyKey("queue-mode", _CLASSIC, values=values.QUEUE_MODE),
    PolicyKey(
        "queue-master-locator",
        _CLASSIC,
        versions=OLD_CLASSIC_SETTINGS,
        live=False,
        operator_wins=Wins.OPERATOR_POLICY,
    ),
    PolicyKey("single-active-consumer", _CLASSIC, versions=NEVER),
    PolicyKey("ha-mode", _CLASSIC, operator_wins=Wins.OPERATOR_POLICY, **_MIRRORING),
    PolicyKey("ha-params", _CLASSIC, operator_wins=Wins.OPERATOR_POLICY, **_MIRRORING),
    PolicyKey("ha-sync-mode", _CLASSIC, operator_wins=Wins.OPERATOR_POLICY, **_MIRRORING),
    PolicyKey("ha-sync-batch-size", _CLASSIC, ignored_by=QUEUE_TYPES, **_MIRRORING),
    PolicyKey("ha-promote-on-shutdown", _CLASSIC, **_MIRRORING),
    PolicyKey("ha-promote-on-failure", _CLASSIC, **_MIRRORING),
    PolicyKey("stream-max-segment-size-bytes", _STREAM, values=whole(0, 3_000_000_000), live=False),
    PolicyKey("initial-cluster-size", _STREAM, values=whole(0), live=False),
    PolicyKey("selector-fields", (), versions=NEVER),
    PolicyKey("selector-field-max-bytes", (), versions=NEVER),
    PolicyKey("alternate-exchange", ("exchange",), values=TEXT, wins=Wins.ARGUMENT, ignored_by=QUEUE_TYPES),
    PolicyKey("shards-per-node", ("exchange",), ignored_by=QUEUE_TYPES),
    PolicyKey("routing-key", ("exchange",), ignored_by=QUEUE_TYPES),
    *(PolicyKey(f"federation-upstream{suffix}", _EVERYTHING, values=TEXT) for suffix in ("", "-set", "-pattern")),
)

POLICY_KEYS = {key.name: key for key in _TABLE}


def policy_key(name: str) -> PolicyKey:
    """A key that is not in the table is taken to work on everything."""
    return POLICY_KEYS.get(name) or PolicyKey(name, _EVERYTHING)


def refused_keys(definition: dict[str, Any], version: Version, *, operator: bool = False) -> Iterator[tuple[str, str]]:
    """Each key for which this version refuses a policy, and why. A plugin may add keys, so unknown ones pass."""
    least = definition.get("delayed-retry-min")
    for name, value in definition.items():
        if name in POLICY_KEYS and (problem := POLICY_KEYS[name].refusal(value, version, operator=operator)):
            yield name, problem
        elif name == "delayed-retry-type" and value != "disabled" and least is None:
            yield name, "needs delayed-retry-min: add it"
        elif name == "delayed-retry-max" and type(least) is int and value < least:
            yield name, "is below delayed-retry-min: raise it"


def federates(definition: Json) -> bool:
    """Whether a policy with these keys gives its queues or exchanges federation links."""
    return any(map(is_federation_key, definition))


def is_federation_key(key: str) -> bool:
    return key.startswith("federation-upstream")
