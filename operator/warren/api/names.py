"""Names on the broker and in Kubernetes, and what each may hold."""

import hashlib
import re
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, WithJsonSchema

from warren.api.base import Rule
from warren.api.units import format_duration

DEAD_LETTER_SUFFIX = ".dlq"
MAX_NAME_BYTES = 255

_SHOVEL_BUFFER_PREFIX = "warren.shovel."
_DELAY = "(?:[0-9]+(?:ms|[dhms]))+"
_WAIT_QUEUE = re.compile(rf"warren\.wait\..+\.[0-9]+\.{_DELAY}")
_RETURN_EXCHANGE = re.compile(r"warren\.return\..+\.[0-9]+")
# Earlier releases had no groups.
_DEAD_LETTER_EXCHANGE = re.compile(
    rf"warren\.(?:dlx|retry)(?:\.(?P<group>[0-9]{{1,9}}))?(?:(?P<delays>\.{_DELAY}(?:-{_DELAY})*)(?P<first>\.first)?)?"
)
_UNROUTABLE_EXCHANGE = re.compile(r"warren\.(?:alternate|unroutable)\.(?P<broker>[^:]*):.+")

OWN_EXCHANGE_PREFIXES = ("warren.dlx", "warren.retry.", "warren.return.", "warren.alternate.", "warren.unroutable.")
"""Those of the exchanges that Warren makes, or has made, for dead letters, retries and unroutable messages."""
_RESERVED = ", ".join(f"{prefix}*" for prefix in OWN_EXCHANGE_PREFIXES)


def byte_length(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def _around(prefix: str, queue: str, suffix: str) -> str:
    """A queue's name that is too long for this is cut, and ends in a digest of the whole."""
    room, encoded = MAX_NAME_BYTES - len(prefix + suffix), queue.encode(errors="surrogatepass")
    if len(encoded) > room:
        digest = f"~{hashlib.sha256(encoded).hexdigest()[:12]}"
        queue = encoded[: room - len(digest)].decode(errors="ignore") + digest
    return prefix + queue + suffix


def wait_queue_name(queue: str, position: int, delay_ms: int) -> str:
    """A new TTL does not reach the messages that already wait, so another delay is another queue."""
    return _around("warren.wait.", queue, f".{position}.{format_duration(delay_ms)}")


def return_exchange_name(queue: str, position: int) -> str:
    """The exchange through which a message comes back from its nth wait, whatever the delay was."""
    return _around("warren.return.", queue, f".{position}")


def unroutable_exchange_name(broker_id: str, queue: str) -> str:
    """The alternate exchange that leads to an `unroutableQueue`."""
    return _around(f"warren.alternate.{broker_id}:", queue, "")


class DeadLetterExchange(NamedTuple):
    """One of Warren's dead-letter or retry exchanges, such as `warren.dlx.0` or `warren.retry.0.10s-1m.first`."""

    group: int | None
    delays: str = ""
    """As in the name, such as `10s-1m`. Empty for the exchange to which the dead-letter queues are bound."""
    is_first: bool = False

    @classmethod
    def named(cls, name: object) -> Self | None:
        match = _DEAD_LETTER_EXCHANGE.fullmatch(name) if isinstance(name, str) else None
        if not match:
            return None
        group = int(match["group"]) if match["group"] else None
        found = cls(group, (match["delays"] or "").lstrip("."), bool(match["first"]))
        return found if found.name == name else None

    @classmethod
    def of(cls, group: int, delays_ms: Sequence[int] = ()) -> Self:
        """The one that the policy of a queue in this group names."""
        return cls(group, "-".join(map(format_duration, delays_ms)))

    @property
    def name(self) -> str:
        group = "" if self.group is None else f".{self.group}"
        if not self.delays:
            return f"warren.dlx{group}"
        return f"warren.retry{group}.{self.delays}{'.first' if self.is_first else ''}"

    @property
    def chain(self) -> tuple["DeadLetterExchange", ...]:
        """From the exchange that a policy names to the last. Each has the next as its alternate exchange."""
        last = DeadLetterExchange(self.group)
        return (self._replace(is_first=False), self._replace(is_first=True), last) if self.delays else (last,)


def shovel_buffer_name(shovel: str) -> str:
    """The queue in which the messages of a shovel's source exchange wait for it."""
    return _around(_SHOVEL_BUFFER_PREFIX, shovel, "")


def is_shovel_buffer(name: str) -> bool:
    return name.startswith(_SHOVEL_BUFFER_PREFIX)


def is_wait_queue(name: str) -> bool:
    return bool(_WAIT_QUEUE.fullmatch(name))


def is_return_exchange(name: str) -> bool:
    return bool(_RETURN_EXCHANGE.fullmatch(name))


def is_dead_letter_exchange(name: object) -> bool:
    """Whether it is one of Warren's, which keep the routing key and end in the queue's dead-letter queue."""
    return DeadLetterExchange.named(name) is not None


def is_last_dead_letter_exchange(name: object) -> bool:
    """Whether it is one to which dead-letter queues are bound, and not a retry exchange."""
    found = DeadLetterExchange.named(name)
    return found is not None and not found.delays


def is_unroutable_exchange(name: object, broker_id: str | None = None) -> bool:
    """Whether it is the alternate exchange before an `unroutableQueue`, of this Broker or by default of any."""
    match = _UNROUTABLE_EXCHANGE.fullmatch(name) if isinstance(name, str) else None
    return match is not None and broker_id in (None, match["broker"])


def is_plumbing(name: str) -> bool:
    """Whether it is named like the queues and exchanges that Warren makes for its own ends."""
    return name.startswith("warren.")


def is_warrens_exchange(name: str) -> bool:
    return is_dead_letter_exchange(name) or is_return_exchange(name) or is_unroutable_exchange(name)


_WITHIN_255_BYTES = Rule(
    f"size(bytes(self)) <= {MAX_NAME_BYTES}",
    lambda text: byte_length(text) <= MAX_NAME_BYTES,
    f"must be at most {MAX_NAME_BYTES} bytes in UTF-8, which is RabbitMQ's limit: shorten it",
)
# RabbitMQ strips line breaks from names, and its HTTP server resolves dots as path segments even when
# they are percent-encoded. Either way a request would reach another object than the one named.
_ADDRESSABLE = Rule(
    r"!(self in ['.', '..']) && !self.contains('\n') && !self.contains('\r')",
    lambda text: text not in (".", "..") and "\n" not in text and "\r" not in text,
    "must not be '.' or '..' or hold a line break, which RabbitMQ's API cannot address: choose another name",
)
_NOT_EMPTY = Rule("self != ''", bool, "must not be empty: give a name")


# A permission is a pattern of names, for queues and exchanges alike. So a queue may not have such a name either.
FREE_FOR_EXCHANGE = Rule(
    " && ".join(f"!self.startsWith('{prefix}')" for prefix in OWN_EXCHANGE_PREFIXES),
    lambda name: not name.startswith(OWN_EXCHANGE_PREFIXES),
    f"is reserved ({_RESERVED} are Warren's own): choose another name",
)
FREE_FOR_QUEUE = Rule(
    f"!self.startsWith('amq.') && {FREE_FOR_EXCHANGE.cel}",
    lambda name: not name.startswith(("amq.", *OWN_EXCHANGE_PREFIXES)),
    f"is reserved (amq.* by RabbitMQ; {_RESERVED} by Warren): choose another name",
)

RoutingKey = Annotated[str, Field(max_length=MAX_NAME_BYTES), _WITHIN_255_BYTES]
# The schema's own limit is wider than the rule's, so that users see the rule's more helpful message.
_NameOrEmpty = Annotated[str, Field(max_length=1024), _WITHIN_255_BYTES, _ADDRESSABLE]
Name = Annotated[_NameOrEmpty, _NOT_EMPTY]
QueueName = Annotated[Name, FREE_FOR_QUEUE]
ExchangeOrDefault = Annotated[_NameOrEmpty, FREE_FOR_EXCHANGE]
ExchangeName = Annotated[
    ExchangeOrDefault,
    Rule("self != ''", bool, "must name an exchange: the default exchange cannot be declared or bound"),
]


def matching(pattern: str, message: str) -> Rule:
    return Rule(f"self.matches(r'^{pattern}$')", lambda text: bool(re.fullmatch(pattern, text)), message)


ObjectName = Annotated[
    str,
    Field(max_length=253),
    matching(
        "[a-z0-9]([-a-z0-9.]*[a-z0-9])?",
        "must be a Kubernetes name: use lower-case letters, digits, '-' and '.'",
    ),
]
NamespaceName = Annotated[
    str,
    Field(max_length=63),
    matching("[a-z0-9]([-a-z0-9]*[a-z0-9])?", "must be a namespace: use lower-case letters, digits and '-'"),
]

FreeForm = Annotated[dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})]
