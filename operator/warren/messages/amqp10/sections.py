"""A message as AMQP 1.0 has it, and whether it was published that way.

RabbitMQ converts a message for a reader of the other protocol, and does not say that it has. Either way something can
go missing: `subject`, `to` and the types of IDs over 0-9-1, and headers that are tables or arrays over 1.0.
"""

import contextlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import IntEnum
from functools import cached_property
from typing import Self

from warren.api.versions import REPLY_TO_AS_ADDRESS
from warren.messages.amqp10 import codec
from warren.messages.headers import DELIVERY_COUNTS, SENT_TIME, Edit


class Section(IntEnum):
    HEADER = 0x70
    DELIVERY_ANNOTATIONS = 0x71
    ANNOTATIONS = 0x72
    PROPERTIES = 0x73
    APPLICATION_PROPERTIES = 0x74
    DATA = 0x75
    SEQUENCE = 0x76
    VALUE = 0x77
    FOOTER = 0x78


_NAMES = (
    *("header:list", "delivery-annotations:map", "message-annotations:map", "properties:list"),
    *("application-properties:map", "data:binary", "amqp-sequence:list", "amqp-value:*", "footer:map"),
)
_BY_DESCRIPTOR: dict[int | str, Section] = {
    descriptor: section
    for section, name in zip(Section, _NAMES, strict=True)
    for descriptor in (section, f"amqp:{name}")
}
_BODY = (Section.DATA, Section.SEQUENCE, Section.VALUE)

HEADER_FIELDS = ("durable", "priority", "ttl")
"""Those that the publisher sets. The others count deliveries."""
PROPERTY_FIELDS = (
    *("message_id", "user_id", "to", "subject", "reply_to", "correlation_id", "content_type", "content_encoding"),
    *("absolute_expiry_time", "creation_time", "group_id", "group_sequence", "reply_to_group_id"),
)
ONLY_IN_1_0 = ("to", "subject", "absolute_expiry_time", "group_sequence", "reply_to_group_id")

EXCHANGE, ROUTING_KEY, DEATHS = "x-exchange", "x-routing-key", "x-opt-deaths"
ANNOTATION_OF_HEADER = {"CC": "x-cc", "x-death": DEATHS}
# The last two are from the timestamp interceptors. RabbitMQ adds all of these to a message of either protocol.
_STAMPED_BY_RABBITMQ = {
    *(EXCHANGE, ROUTING_KEY, DEATHS, "x-delivery-count", "x-acquired-count"),
    *("x-opt-rabbitmq-received-time", SENT_TIME),
}
# Types that no header of AMQP 0-9-1 is converted to: these, a described value, a character and three decimals.
_FOREIGN_TYPES = codec.ULONG + codec.SYMBOL + codec.UUID + codec.ARRAY + b"\x00\x73\x74\x84\x94"


@dataclass(frozen=True)
class Sections:
    encoded: tuple[tuple[Section, bytes], ...]
    """Each with its descriptor, in their order."""

    @classmethod
    def parse(cls, payload: bytes) -> Self:
        """Raises one of `codec.MALFORMED`."""
        found, start = [], 0
        while start < len(payload):
            section = payload[start : (start := codec.end_of(payload, start))]
            found.append((_BY_DESCRIPTOR[codec.undescribed(section)[0]], section))
        return cls(tuple(found))

    def __bytes__(self) -> bytes:
        return b"".join(section for _, section in self.encoded)

    def value(self, wanted: Section) -> bytes:
        return next((codec.undescribed(section)[1] for kind, section in self.encoded if kind is wanted), codec.NULL)

    def fields(self, section: Section) -> dict[str, bytes]:
        names = HEADER_FIELDS if section is Section.HEADER else PROPERTY_FIELDS
        found = zip(names, codec.members(self.value(section)), strict=False)
        return {name: value for name, value in found if value != codec.NULL}

    def entries(self, section: Section) -> dict[str, bytes]:
        return {codec.text(key): value for key, value in codec.pairs(self.value(section)).items()}

    @cached_property
    def annotations(self) -> dict[str, bytes]:
        return self.entries(Section.ANNOTATIONS)

    @property
    def is_redelivered(self) -> bool:
        """Whether a quorum queue has delivered it before.

        That takes two signs: a publisher may have copied a count, and no dead letter has `first-acquirer`.
        """
        is_counted = not DELIVERY_COUNTS.isdisjoint(self.annotations)
        return is_counted and not codec.scalar(codec.fields(self.value(Section.HEADER), 4)[3])

    @property
    def bare(self) -> bytes:
        """What its publisher wrote and no broker changes."""
        return bytes(self.without(Section.HEADER, Section.DELIVERY_ANNOTATIONS, Section.ANNOTATIONS))

    @property
    def body(self) -> list[tuple[Section, bytes]]:
        return [each for each in self.encoded if each[0] in _BODY]

    @property
    def data(self) -> bytes | None:
        """The body, if it is plain bytes."""
        body = self.body
        if any(kind is not Section.DATA for kind, _ in body):
            return None
        return b"".join(codec.content(codec.undescribed(section)[1]) for _, section in body)

    def annotation(self, name: str) -> bytes:
        return self.annotations.get(name, codec.NULL)

    def deaths(self) -> list[dict[str, bytes]]:
        records = (each for each in codec.members(self.annotation(DEATHS)) if each[0] in codec.MAP)
        return [{codec.text(key): value for key, value in codec.pairs(record).items()} for record in records]

    def last_death(self) -> datetime | None:
        """AMQP 0-9-1 shows only when a message first died in each queue."""
        with contextlib.suppress(LookupError, TypeError, ValueError, OverflowError, OSError):
            return datetime.fromtimestamp(max(codec.scalar(each["last-time"]) for each in self.deaths()) / 1000, UTC)
        return None

    def needs_amqp10(self, version: tuple[int, ...]) -> bool:
        """Whether it has something that RabbitMQ never makes of a 0-9-1 message, and so drops or changes in one."""
        if [kind for kind, _ in self.encoded if kind >= Section.DATA] != [Section.DATA]:
            return True
        if any(_is_foreign_property(name, value, version) for name, value in self.fields(Section.PROPERTIES).items()):
            return True
        properties = self.entries(Section.APPLICATION_PROPERTIES)
        return any(key.startswith("x-") or _is_foreign(key, value) for key, value in properties.items()) or any(
            not key.startswith("x-") or _is_foreign(key, value)
            for key, value in self.annotations.items()
            if key not in _STAMPED_BY_RABBITMQ
        )

    def without(self, *kinds: Section) -> Self:
        return replace(self, encoded=tuple(each for each in self.encoded if each[0] not in kinds))

    def with_data(self, body: bytes) -> Self:
        return self.without(*_BODY)._with((Section.DATA, codec.described(Section.DATA, codec.binary(body))))

    def with_fields(self, section: Section, changes: dict[str, bytes]) -> Self:
        names, values = HEADER_FIELDS if section is Section.HEADER else PROPERTY_FIELDS, self.fields(section) | changes
        encoded = codec.list_of(values.get(name, codec.NULL) for name in names)
        return self.without(section)._with((section, codec.described(section, encoded)))

    def with_entries(self, section: Section, changes: dict[str, bytes | None]) -> Self:
        """None removes an entry."""
        key = codec.symbol if section is Section.ANNOTATIONS else codec.string
        entries = {
            old: value for old, value in codec.pairs(self.value(section)).items() if codec.text(old) not in changes
        }
        entries |= {key(name): value for name, value in changes.items() if value is not None}
        return self.without(section)._with((section, codec.described(section, codec.map_of(entries))))

    def _with(self, *more: tuple[Section, bytes]) -> Self:
        return replace(self, encoded=tuple(sorted((*self.encoded, *more), key=lambda each: each[0])))

    def edited(self, edit: Edit) -> bytes:
        """To send on. Warren's headers are annotations, so what the publisher may have signed keeps its bytes."""
        removed = (*edit.remove, *(ANNOTATION_OF_HEADER.get(name, name) for name in edit.remove), EXCHANGE, ROUTING_KEY)
        changes = dict.fromkeys(removed) | {name: codec.encode(value) for name, value in edit.add.items()}
        sections = self.with_entries(Section.ANNOTATIONS, changes).with_fields(Section.HEADER, {})
        if edit.remove_user_id:
            sections = sections.with_fields(Section.PROPERTIES, {"user_id": codec.NULL})
        return bytes(sections.without(Section.DELIVERY_ANNOTATIONS))


def _has_milliseconds(value: bytes) -> bool:
    # Some 0-9-1 clients send nanoseconds for seconds, and RabbitMQ's conversion of those overflows.
    return value[0] in codec.TIMESTAMP and 0 < (time := codec.scalar(value)) < 2**44 and time % 1000 != 0


def _is_foreign(key: str, value: bytes) -> bool:
    is_long_text = value[0] in codec.STRING and len(codec.content(value)) > 4096 and not key.startswith("x-")
    return value[0] in _FOREIGN_TYPES or _has_milliseconds(value) or is_long_text or len(key) > 255


def _is_foreign_property(name: str, value: bytes, version: tuple[int, ...]) -> bool:
    if name in ("message_id", "correlation_id") and value[0] not in codec.STRING + codec.UUID:
        return True
    if name == "reply_to":
        return REPLY_TO_AS_ADDRESS.include(version) and not codec.content(value).startswith(b"/queues/")
    return name in ONLY_IN_1_0 or len(codec.content(value)) > 255 or _has_milliseconds(value)
