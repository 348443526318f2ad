"""A message whose properties stay the bytes that the broker sent.

pika's own decoding would not do for messages that are sent on. It changes the types of headers (a short
becomes an int, a float a double, text that is not UTF-8 a byte array), and it discards a delivery whose
headers nest too deeply for it. Leaving them undecoded is also several times faster.
"""

import contextlib
import functools
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from pika import data, exceptions, spec

from warren.messages.amqp10.sections import Sections
from warren.messages.headers import Edit

PROPERTIES = (
    *("content_type", "content_encoding", "headers", "delivery_mode", "priority", "correlation_id", "reply_to"),
    *("expiration", "message_id", "timestamp", "type", "user_id", "app_id", "cluster_id"),
)
_FLAGS = {name: 1 << (15 - index) for index, name in enumerate(PROPERTIES)}
NUMBER_SIZES = {"delivery_mode": 1, "priority": 1, "timestamp": 8}
# By type tag. The other types (text, bytes, arrays, tables) start with their length.
VALUE_SIZES = {
    tag: size for tags, size in {b"V": 0, b"tbB": 1, b"sUu": 2, b"Iif": 4, b"D": 5, b"lLdT": 8}.items() for tag in tags
}
_LENGTH = struct.Struct(">I")
# Messages in one queue mostly have the same fields, and the same values in the headers that Warren reads and adds.
_cached = functools.lru_cache(maxsize=64, typed=True)


@_cached
def _present(flags: int) -> tuple[str, ...]:
    return tuple(name for name in PROPERTIES if flags & _FLAGS[name])


@_cached
def _decoded(entry: bytes) -> Any:
    try:
        return data.decode_value(entry, 1 + entry[0])[0]
    except (exceptions.AMQPError, struct.error, IndexError):
        return entry[1 + entry[0] :]


def _entry(key: str, value: Any) -> bytes:
    pieces: list[bytes] = []
    data.encode_short_string(pieces, key)
    data.encode_value(pieces, value)
    return b"".join(pieces)


_scalar_entry = _cached(_entry)


class Headers(Mapping[str, Any]):
    """Decodes a value only when it is asked for. Messages share equal values, so none may be changed."""

    def __init__(self, table: bytes = b"") -> None:
        self.entries: dict[str, bytes] = {}
        start, length = _LENGTH.size, len(table)
        while start < length:
            tag = start + 1 + table[start]
            size = VALUE_SIZES.get(table[tag])
            end = tag + 1 + (4 + _LENGTH.unpack_from(table, tag + 1)[0] if size is None else size)
            self.entries[table[start + 1 : tag].decode("utf-8", "surrogateescape")] = table[start:end]
            start = end

    def __getitem__(self, key: str) -> Any:
        return _decoded(self.entries[key])

    def get(self, key: str, default: Any = None) -> Any:
        return _decoded(self.entries[key]) if key in self.entries else default

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class RawProperties(spec.BasicProperties):
    def __init__(self, raw: bytes = b"\0\0") -> None:
        self.raw = raw

    def decode(self, encoded: bytes, offset: int = 0) -> Self:
        self.raw = encoded[offset:]
        return self

    def encode(self) -> list[bytes]:
        return [self.raw]


_raw_readers = 0


@contextlib.contextmanager
def raw_properties() -> Iterator[None]:
    """Have pika deliver `RawProperties`. Its table of property classes is one for the whole process."""
    global _raw_readers
    _raw_readers += 1  # Transfers may overlap, and end in any order.
    spec.props[RawProperties.INDEX] = RawProperties
    try:
        yield
    finally:
        _raw_readers -= 1
        if not _raw_readers:
            spec.props[RawProperties.INDEX] = spec.BasicProperties


@dataclass(slots=True)
class Message:
    exchange: str | bytes
    routing_key: str | bytes
    body: bytes
    headers: Headers
    flags: int
    fields: dict[str, bytes]
    sections: Sections | None = None
    """The message itself, if only AMQP 1.0 keeps it whole. The other fields are then a view of it."""
    died: datetime | None = None
    """The time of its last death, where RabbitMQ has told it."""

    @classmethod
    def parse(cls, exchange: str | bytes, routing_key: str | bytes, raw: bytes, body: bytes) -> Self:
        flags, start, fields = int.from_bytes(raw[:2]), 2, {}
        for name in _present(flags):
            if name == "headers":
                end = start + 4 + _LENGTH.unpack_from(raw, start)[0]
            else:
                end = start + (NUMBER_SIZES.get(name) or 1 + raw[start])
            fields[name] = raw[start:end]
            start = end
        return cls(exchange, routing_key, body, Headers(fields.get("headers", b"")), flags, fields)

    @classmethod
    def of(cls, routing_key: str | bytes, fields: dict[str, bytes], body: bytes) -> Self:
        """A new message, from its encoded properties by name."""
        flags = sum(_FLAGS[name] for name in fields)
        return cls("", routing_key, body, Headers(fields.get("headers", b"")), flags, fields)

    def with_body(self, body: bytes) -> Self:
        return replace(self, body=body, sections=self.sections and self.sections.with_data(body))

    def text(self, name: str) -> str | None:
        """A property that is text, such as `message_id`."""
        return self.fields[name][1:].decode(errors="backslashreplace") if name in self.fields else None

    def edited(self, edit: Edit) -> bytes:
        """The properties, encoded."""
        remove, add, remove_user_id, _ = edit
        entries = [entry for key, entry in self.headers.entries.items() if key not in remove and key not in add]
        for key, value in add.items():
            entries.append(_entry(key, value) if isinstance(value, list) else _scalar_entry(key, value))
        table, flags = b"".join(entries), self.flags
        if table:
            flags |= _FLAGS["headers"]
        if remove_user_id:
            flags &= ~_FLAGS["user_id"]
        fields = {**self.fields, "headers": _LENGTH.pack(len(table)) + table}
        return flags.to_bytes(2) + b"".join([fields[name] for name in _present(flags)])
