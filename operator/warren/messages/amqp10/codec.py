"""AMQP 1.0's types. A value stays encoded until it is needed, so what is passed on keeps its type and its bytes."""

import struct
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

NULL, TRUE, FALSE = b"\x40", b"\x41", b"\x42"
BINARY, STRING, SYMBOL = b"\xa0\xb0", b"\xa1\xb1", b"\xa3\xb3"
LIST, MAP, ARRAY = b"\x45\xc0\xd0", b"\xc1\xd1", b"\xe0\xf0"
ULONG, TIMESTAMP, UUID = b"\x44\x53\x80", b"\x83", b"\x98"
"""The format codes of each type. An encoded value starts with one."""

MALFORMED = (ValueError, LookupError, struct.error)
"""What reading bytes that are not AMQP 1.0 can raise."""

_DESCRIBED = 0
_WIDTHS = {4: 0, 5: 1, 6: 2, 7: 4, 8: 8, 9: 16}  # By a format code's upper half. The other types state their size.
_CONSTANTS = {0x40: None, 0x41: True, 0x42: False, 0x43: 0, 0x44: 0}
_UNSIGNED, _SIGNED = b"\x50\x52\x53\x60\x70\x80", b"\x51\x54\x55\x61\x71\x81\x83"


def _size_width(code: int) -> int:
    return 4 if code & 0x10 else 1


def _length(code: int, data: bytes, start: int) -> int:
    if (width := _WIDTHS.get(code >> 4)) is not None:
        return width
    if code < 0x40:
        raise ValueError("no such format code")
    return 4 + int.from_bytes(data[start : start + 4]) if code & 0x10 else 1 + data[start]


def end_of(data: bytes, start: int) -> int:
    """Where the value that starts here ends."""
    values = 1
    while values:
        code, start = data[start], start + 1
        if code == _DESCRIBED:  # A descriptor and a value follow.
            values += 1
        else:
            values -= 1
            start += _length(code, data, start)
    if start > len(data):
        raise ValueError("a value is cut short")
    return start


def members(encoded: bytes) -> list[bytes]:
    """The members of a list or an array, or a map's keys and values in turn. Any other value has none."""
    code = encoded[0]
    if code < 0xC0:
        return []
    width, found = _size_width(code), []
    start = 1 + 2 * width
    count = min(int.from_bytes(encoded[1 + width : start]), len(encoded))
    if code not in ARRAY:
        for _ in range(count):
            found.append(encoded[start : (start := end_of(encoded, start))])
        return found
    # An array states the type of its members once.
    first = (end_of(encoded, start + 1) if encoded[start] == _DESCRIBED else start) + 1
    kind, start = encoded[start:first], first
    for _ in range(count):
        found.append(kind + encoded[start : (start := start + _length(kind[-1], encoded, start))])
    return found


def fields(encoded: bytes, count: int) -> list[bytes]:
    """A list's members, with the nulls at its end that may be left out."""
    found = members(encoded)
    return found + [NULL] * (count - len(found))


def pairs(encoded: bytes) -> dict[bytes, bytes]:
    found = members(encoded)
    return dict(zip(found[::2], found[1::2], strict=True))


def content(encoded: bytes) -> bytes:
    """The bytes of a binary, a string or a symbol. Empty for any other value."""
    return encoded[1 + _size_width(encoded[0]) :] if 0xA0 <= encoded[0] < 0xC0 else b""


def text(encoded: bytes) -> str:
    return content(encoded).decode(errors="surrogateescape")


def scalar(encoded: bytes) -> Any:
    """A boolean, a whole number, a timestamp in milliseconds, or a UUID. None for any other value."""
    code = encoded[0]
    if code in _UNSIGNED or code in _SIGNED:
        return int.from_bytes(encoded[1:], signed=code in _SIGNED)
    if code in UUID:
        return uuid.UUID(bytes=encoded[1:])
    return bool(encoded[1]) if code == 0x56 else _CONSTANTS.get(code)


def undescribed(encoded: bytes) -> tuple[int | str, bytes]:
    """A described value's descriptor, which is a number or a name, and the value itself."""
    if encoded[0] != _DESCRIBED:
        raise ValueError("a described value is expected")
    end = end_of(encoded, 1)
    return text(encoded[1:end]) or scalar(encoded[1:end]), encoded[end:]


def _sized(codes: bytes, data: str | bytes) -> bytes:
    data = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return (codes[:1] + bytes([len(data)]) if len(data) < 256 else codes[1:] + len(data).to_bytes(4)) + data


def binary(data: bytes) -> bytes:
    return _sized(BINARY, data)


def string(data: str | bytes) -> bytes:
    return _sized(STRING, data)


def symbol(data: str | bytes) -> bytes:
    return _sized(SYMBOL, data)


def ubyte(number: int) -> bytes:
    return b"\x50" + number.to_bytes(1)


def uint(number: int) -> bytes:
    """Counters wrap around."""
    return b"\x70" + (number % 2**32).to_bytes(4)


def _compound(code: bytes, encoded: list[bytes]) -> bytes:
    data = b"".join(encoded)
    return code + struct.pack(">II", 4 + len(data), len(encoded)) + data


def list_of(encoded: Iterable[bytes]) -> bytes:
    return _compound(b"\xd0", list(encoded))


def map_of(encoded: Mapping[bytes, bytes]) -> bytes:
    return _compound(b"\xd1", [part for pair in encoded.items() for part in pair])


def described(descriptor: int, encoded: bytes) -> bytes:
    return bytes([_DESCRIBED, 0x53, descriptor]) + encoded


def encode(value: object) -> bytes:
    """A value of Python's. Raises ValueError for a type that has no counterpart here."""
    match value:
        case None:
            return NULL
        case bool():
            return TRUE if value else FALSE
        case int():
            return b"\x81" + struct.pack(">q", value)
        case float():
            return b"\x82" + struct.pack(">d", value)
        case str():
            return string(value)
        case bytes():
            return binary(value)
        case list():
            return list_of(map(encode, value))
    raise ValueError(f"cannot encode {type(value).__name__}")
