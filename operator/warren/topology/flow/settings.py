"""The settings in effect on a queue that decide how messages leave it, each with where it comes from."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from warren.api import versions
from warren.topology.model.objects import Entity, Policy
from warren.topology.policies.effective import Effects, acting_overflow

RABBITMQ_DEFAULT = "RabbitMQ's default"
# RabbitMQ 3.13 has no word for unlimited, so people write a huge number.
AS_GOOD_AS_UNLIMITED = 1_000_000


class Death(StrEnum):
    """Why a queue dead-letters a message, in the words of the `x-death` header."""

    REJECTED = "rejected"
    DELIVERY_LIMIT = "delivery_limit"
    EXPIRED = "expired"
    MAXLEN = "maxlen"


class Setting(NamedTuple):
    key: str
    value: int | str
    source: str
    """Such as `argument x-expires`, `policy 'ttl'` or `operator policy 'house-rules'`."""
    policy: str | None = None
    """The policy's name, if it comes from one that is not an operator policy."""

    def __str__(self) -> str:
        return f"{self.key} {self.value} ({self.source})"


@dataclass(frozen=True)
class QueueSettings:
    dead_letter_exchange: str | None = None
    dead_letter_key: str | None = None
    holds_dead_letters: bool = False
    """At-least-once is in effect: a dead letter stays in this queue until a target has confirmed it."""
    delivery_limit: Setting | None = None
    """None for unlimited."""
    message_ttl: Setting | None = None
    length_limits: tuple[Setting, ...] = ()
    overflow: str = "drop-head"
    expires: Setting | None = None
    retention: tuple[Setting, ...] = ()
    """A stream's limits of age and size."""
    longest_retry_delay: float = 0.0
    """In seconds, and 0 without delayed retries."""
    consumable: bool = True
    """False for a stream, which no message leaves by being consumed or rejected."""
    is_classic: bool = False

    @property
    def refuses_when_full(self) -> bool:
        return bool(self.length_limits) and self.overflow != "drop-head"

    @property
    def forwards(self) -> bool:
        """Whether it can dead-letter a message that nobody has rejected."""
        return self.dead_letter_exchange is not None and len(self.exits) > 1

    def key_after(self, key: str | None) -> str | None:
        """The routing key of a dead letter that had this one."""
        return key if self.dead_letter_key is None else self.dead_letter_key

    @cached_property
    def exits(self) -> dict[Death, Setting | None]:
        """Each way in which a message can die here, with the setting behind it."""
        if not self.consumable:
            return {}
        makes_room = self.length_limits[0] if self.length_limits and self.overflow != "reject-publish" else None
        ways = {Death.EXPIRED: self.message_ttl, Death.MAXLEN: makes_room, Death.DELIVERY_LIMIT: self.delivery_limit}
        return {**{death: setting for death, setting in ways.items() if setting}, Death.REJECTED: None}


def queue_settings(effects: Effects, queue: Entity, policy: Policy | None) -> QueueSettings:
    definition = policy.definition if policy else {}

    def setting(key: str, kind: type[int | str] = int) -> Setting | None:
        value, source = effects.value(queue, key, definition)
        if not isinstance(value, kind):
            return None
        if policy and source == "policy":
            return Setting(key, value, f"policy {policy.name!r}", policy.name)
        return Setting(key, value, source)

    def text(key: str) -> str | None:
        found = setting(key, str)
        return str(found.value) if found else None

    if queue.type == "stream":
        limits = setting("max-age", str), setting("max-length-bytes")
        return QueueSettings(retention=tuple(filter(None, limits)), consumable=False)

    limit, delay = None, None
    if queue.type == "quorum":
        limit = setting("delivery-limit")
        if limit is None and (default := versions.default_delivery_limit(effects.version)):
            limit = Setting("delivery-limit", default, RABBITMQ_DEFAULT)
        if text("delayed-retry-type") not in (None, "disabled"):
            delay = setting("delayed-retry-max") or setting("delayed-retry-min")
    return QueueSettings(
        dead_letter_exchange=text("dead-letter-exchange"),
        dead_letter_key=text("dead-letter-routing-key"),
        holds_dead_letters=effects.holds_dead_letters(queue, definition),
        delivery_limit=limit if limit and 0 <= int(limit.value) < AS_GOOD_AS_UNLIMITED else None,
        message_ttl=setting("message-ttl"),
        length_limits=tuple(filter(None, (setting("max-length"), setting("max-length-bytes")))),
        overflow=acting_overflow(queue, text("overflow")),
        expires=setting("expires"),
        longest_retry_delay=int(delay.value) / 1000 if delay else 0.0,
        is_classic=queue.type == "classic",
    )
