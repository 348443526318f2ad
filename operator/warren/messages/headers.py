"""What a dead letter's headers say, and how headers change on republishing.

Publishers can put anything into any header, so nothing here takes a header's type for granted.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, TypeGuard

from warren.api.names import MAX_NAME_BYTES, is_dead_letter_exchange, is_return_exchange

UNKNOWN = "unknown"

EXCHANGE = "x-warren-exchange"
ROUTING_KEY = "x-warren-routing-key"
CC = "x-warren-cc"
USER_ID = "x-warren-user-id"
REPLAYS = "x-warren-replays"
RUN = "x-warren-run"

DELIVERY_COUNTS = frozenset({"x-delivery-count", "x-acquired-count"})
SENT_TIME = "x-opt-rabbitmq-sent-time"
"""RabbitMQ's timestamp interceptor can set it on each delivery."""
# CC and BCC would send copies to other queues, and a consumer would take the old counts for its own.
_NOT_RESENT = DELIVERY_COUNTS | {"CC", "BCC"}
DEATH_HEADERS = {"x-death"} | {
    f"x-{which}-death-{part}" for which in ("first", "last") for part in ("queue", "reason", "exchange")
}
_NOT_REPLAYED = _NOT_RESENT | DEATH_HEADERS


class Delivery(Protocol):
    @property
    def exchange(self) -> str | bytes: ...
    @property
    def routing_key(self) -> str | bytes: ...
    @property
    def headers(self) -> Mapping[str, Any]: ...
    @property
    def body(self) -> bytes: ...
    @property
    def fields(self) -> Mapping[str, bytes]: ...
    @property
    def died(self) -> datetime | None: ...
    def text(self, name: str) -> str | None: ...


def _count(value: Any) -> int:
    return int(value) if isinstance(value, int) and 0 < value < 2**62 else 0


def death_records(headers: Mapping[str, Any]) -> list[dict[str, Any]]:
    records = headers.get("x-death")
    return [record for record in records if isinstance(record, dict)] if isinstance(records, list) else []


def _last(headers: Mapping[str, Any], part: str) -> str | None:
    value = headers.get(f"x-last-death-{part}")
    if value is None:  # RabbitMQ before 3.13 wrote only the list, the latest death first.
        value = next((record.get(part) for record in death_records(headers)), None)
    return value if isinstance(value, str) else None


def source_of(headers: Mapping[str, Any]) -> str | None:
    return _last(headers, "queue")


def reason_of(headers: Mapping[str, Any]) -> str:
    return _last(headers, "reason") or UNKNOWN


def id_of(message: Delivery) -> str:
    """The `message_id`. Many clients set none, so a digest of the body stands in for it."""
    return message.text("message_id") or f"body-{hashlib.sha256(message.body).hexdigest()[:12]}"


def original_exchange(message: Delivery) -> str | bytes:
    """The exchange that the message was first published to."""
    headers = message.headers
    if isinstance(recorded := headers.get(EXCHANGE), str | bytes):
        return recorded
    exchange = _last(headers, "exchange")
    if exchange and is_return_exchange(exchange) and isinstance(first := headers.get("x-first-death-exchange"), str):
        return first  # It came back from a wait queue.
    return message.exchange if exchange is None else exchange


def original_key(message: Delivery) -> str | bytes:
    """The routing key that the message was first published with."""
    if _is_routing_key(recorded := message.headers.get(ROUTING_KEY)):
        return recorded
    if not is_dead_letter_exchange(message.exchange):  # Any other dead-letter route may have replaced the key.
        keys = next((record.get("routing-keys") for record in death_records(message.headers)), None)
        if isinstance(keys, list) and keys and _is_routing_key(keys[0]):
            return keys[0]
    return message.routing_key


def _is_routing_key(value: Any) -> TypeGuard[str | bytes]:
    return isinstance(value, str | bytes) and len(value.encode() if isinstance(value, str) else value) <= MAX_NAME_BYTES


def time_of(message: Delivery) -> datetime | None:
    """When it last died. For a message that records no death, such as an unroutable one, its timestamp."""
    if message.died:
        return message.died
    # A record has the first death in its queue. After retries, the latest record is the return from the last wait.
    times = [time for record in death_records(message.headers) if isinstance(time := record.get("time"), datetime)]
    if times or "timestamp" not in message.fields:
        return max(times, default=None)
    seconds = int.from_bytes(message.fields["timestamp"])
    return datetime.fromtimestamp(seconds, UTC) if seconds < 2**36 else None


def deaths_of(message: Delivery) -> list[dict[str, Any]]:
    """Its records, the latest first. That of the last death has the time of that death."""
    last, died = (source_of(message.headers), reason_of(message.headers)), time_of(message)
    records = death_records(message.headers)
    latest = [{**each, "time": died} for each in records if (each.get("queue"), each.get("reason")) == last]
    return latest + [each for each in records if (each.get("queue"), each.get("reason")) != last]


class Death(NamedTuple):
    reason: str
    attempts: int | None
    replays: int


def death_of(headers: Mapping[str, Any], delivery_limit: int | None) -> Death:
    """`delivery_limit` is the source queue's. Before 4.3 it is the only clue to the number of attempts."""
    source, reason = source_of(headers), reason_of(headers)
    record = next((r for r in death_records(headers) if (r.get("queue"), r.get("reason")) == (source, reason)), {})
    # Only 4.3 sends x-acquired-count. On older versions x-delivery-count grows with each read of the dead letter.
    counted = _count(headers.get("x-delivery-count")) if "x-acquired-count" in headers else 0
    attempts = counted or None
    if not counted and reason == "delivery_limit" and delivery_limit is not None:
        attempts = delivery_limit + 1
    elif not counted and reason == "rejected":
        attempts = _count(record.get("count")) or 1
    return Death(reason, attempts, _count(headers.get(REPLAYS)))


def as_text(value: Any) -> str:
    """A header's value as it is written in `--header K=V`."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


class Edit(NamedTuple):
    remove: Collection[str]
    add: Mapping[str, Any]
    remove_user_id: bool
    original_key: str | bytes


class Purpose(Enum):
    MOVE = auto()
    """The message keeps its deaths."""
    PARK = auto()
    """Like a move, but the key to keep is its present one, not the one from before its deaths."""
    REPLAY = auto()
    """It loses its deaths, so its retries start afresh, and the replay is counted."""
    REROUTE = auto()
    """It matched no binding, and goes through its exchange again as it was published, with its CC header."""
    PUBLISH = auto()
    """It comes from a file, which gives its routing key. It loses its deaths, and gains no record of its route."""


_REMOVED = {Purpose.REPLAY: _NOT_REPLAYED, Purpose.PUBLISH: _NOT_REPLAYED, Purpose.REROUTE: DELIVERY_COUNTS}


@dataclass(frozen=True)
class Republisher:
    run: str
    """Marks what this run has sent, so that a message that fails again at once is not sent twice."""
    user: str | None
    """None if the broker lets it publish under any user's name."""
    purpose: Purpose
    keep_key: bool = False

    def sent(self, headers: Mapping[str, Any]) -> bool:
        return RUN in headers and bool(headers[RUN] == self.run)

    def edit(self, message: Delivery) -> Edit:
        """Move what RabbitMQ would act on, and the original exchange and key, into `x-warren-*` headers."""
        headers, add = message.headers, dict[str, Any]()
        if self.purpose is Purpose.REROUTE:
            key, add[RUN] = message.routing_key, self.run
        elif self.purpose is Purpose.PUBLISH:
            key = message.routing_key
            if headers.get(ROUTING_KEY, key) != key:
                add[ROUTING_KEY] = key
        else:
            key, dead = original_key(message), "x-death" in headers
            if dead or self.purpose is Purpose.REPLAY:
                add[RUN] = self.run
            if ROUTING_KEY not in headers and (dead or message.exchange):
                add[EXCHANGE], add[ROUTING_KEY] = original_exchange(message), key
            if self.purpose is Purpose.PARK:
                key = message.routing_key
        if self.purpose is not Purpose.REROUTE and isinstance(copies := headers.get("CC"), list):
            add[CC] = [each for each in copies if isinstance(each, str | bytes)]
        if self.purpose is Purpose.REPLAY:
            add[REPLAYS] = _count(headers.get(REPLAYS)) + 1
        user = message.text("user_id")
        foreign = user is not None and self.user not in (None, user)
        if foreign:
            add[USER_ID] = user
        return Edit(_REMOVED.get(self.purpose, _NOT_RESENT), add, foreign, key)
