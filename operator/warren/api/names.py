"""Names on the broker and in Kubernetes, and what each may hold."""

import hashlib
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from warren.api.base import Rule
from warren.api.units import format_duration

DEAD_LETTER_EXCHANGE = "warren.dlx"
UNROUTABLE_PREFIX = "warren.unroutable."
DEAD_LETTER_SUFFIX = ".dlq"
MAX_NAME_BYTES = 255

_SHOVEL_BUFFER_PREFIX = "warren.shovel."
_DELAY = "(?:[0-9]+(?:ms|[dhms]))+"
_WAIT_QUEUE = re.compile(rf"warren\.wait\..+\.[0-9]+\.{_DELAY}")
_RETURN_EXCHANGE = re.compile(r"warren\.return\..+\.[0-9]+")
_RETRY_EXCHANGE = re.compile(rf"warren\.retry\.{_DELAY}(?:-{_DELAY})*(?:\.first)?")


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


def retry_exchange_names(delays_ms: Sequence[int]) -> tuple[str, str]:
    """The dead-letter exchange of all queues with these delays, and its alternate exchange for first failures."""
    name = f"warren.retry.{'-'.join(map(format_duration, delays_ms))}"
    return name, f"{name}.first"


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
    return name == DEAD_LETTER_EXCHANGE or (isinstance(name, str) and bool(_RETRY_EXCHANGE.fullmatch(name)))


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


def not_reserved_for_queue(name: str) -> str:
    return f"!{name}.startsWith('amq.') && {name} != '{DEAD_LETTER_EXCHANGE}'"


def not_reserved_for_exchange(name: str) -> str:
    return f"{name} != '{DEAD_LETTER_EXCHANGE}' && !{name}.startsWith('{UNROUTABLE_PREFIX}')"


FREE_FOR_QUEUE = Rule(
    not_reserved_for_queue("self"),
    lambda name: not name.startswith("amq.") and name != DEAD_LETTER_EXCHANGE,
    f"is reserved (amq.* by RabbitMQ, {DEAD_LETTER_EXCHANGE} by Warren): choose another name",
)
FREE_FOR_EXCHANGE = Rule(
    not_reserved_for_exchange("self"),
    lambda name: name != DEAD_LETTER_EXCHANGE and not name.startswith(UNROUTABLE_PREFIX),
    f"is reserved ({DEAD_LETTER_EXCHANGE} and {UNROUTABLE_PREFIX}* are Warren's own): choose another name",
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
