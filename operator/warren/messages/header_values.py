"""AMQP header values as JSON, and back, with no change of type.

JSON has one kind of number and no bytes, while a consumer in Java or Go tells an int8 from an int64. So a value comes
with its type: None where JSON says it all, a name such as "int64", or for a table or an array the types of its members.
"""

import base64
import decimal
import math
import struct
from typing import Any

from warren.messages.message import VALUE_SIZES, Headers

MAX_DEPTH = 32

_NUMBERS = {
    name: (tag, struct.Struct(f">{code}"))
    for name, tag, code in (
        ("int8", b"b", "b"),
        ("uint8", b"B", "B"),
        ("int16", b"s", "h"),
        ("uint16", b"u", "H"),
        ("int32", b"I", "i"),
        ("uint32", b"i", "I"),
        ("int64", b"l", "q"),
        ("float", b"f", "f"),
        ("double", b"d", "d"),
        ("timestamp", b"T", "Q"),
    )
}
_NUMBER_OF_TAG = {tag: name for name, (tag, _) in _NUMBERS.items()}
_BASE64 = {"bytes": b"x", "binary-string": b"S"}
_DECIMAL = struct.Struct(">Bi")
_TYPES = (*_NUMBERS, *_BASE64, "decimal", "raw")


class InvalidValue(Exception):
    """The message names the field and the remedy, and never quotes the value."""


def table_to_json(headers: Headers, depth: int = 0) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values, and the types of those that need one."""
    values, types = {}, {}
    for key, entry in headers.entries.items():
        values[key], kind = _to_json(entry[1 + entry[0] :], depth)
        if kind:
            types[key] = kind
    return values, types


def _to_json(encoded: bytes, depth: int) -> tuple[Any, Any]:
    tag = encoded[:1]
    if tag == b"S":
        try:
            return encoded[5:].decode(), None
        except UnicodeDecodeError:
            return _base64(encoded[5:]), "binary-string"
    if name := _NUMBER_OF_TAG.get(tag):
        (number,) = _NUMBERS[name][1].unpack_from(encoded, 1)
        return number if math.isfinite(number) else str(number), None if name == "int32" else name
    if tag in b"tV":
        return None if tag == b"V" else bool(encoded[1]), None
    if tag == b"x":
        return _base64(encoded[5:]), "bytes"
    if tag == b"D":
        places, digits = _DECIMAL.unpack_from(encoded, 1)
        return format(decimal.Decimal(digits).scaleb(-places), "f"), "decimal"
    if tag == b"F" and depth < MAX_DEPTH:
        return table_to_json(Headers(encoded[1:]), depth + 1)
    if tag == b"A" and depth < MAX_DEPTH:
        values, types, start = [], [], 5
        while start < len(encoded):
            size = VALUE_SIZES.get(encoded[start])
            end = start + 1 + (4 + int.from_bytes(encoded[start + 1 : start + 5]) if size is None else size)
            value, kind = _to_json(encoded[start:end], depth + 1)
            values.append(value)
            types.append(kind)
            start = end
        return values, types if any(types) else None
    return _base64(encoded), "raw"


def has_decimal(headers: Headers) -> bool:
    def among(types: Any) -> bool:
        members = types.values() if isinstance(types, dict) else types if isinstance(types, list) else ()
        return types == "decimal" or any(map(among, members))

    return among(table_to_json(headers)[1])


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def short_string(text: Any, path: str) -> bytes:
    """Bytes that are not UTF-8 are the escapes from \\udc80 to \\udcff, as Python writes them."""
    if not isinstance(text, str):
        raise InvalidValue(f"{path} must be text: put it in quotes")
    data = utf8(text, path, "surrogateescape")
    if len(data) > 255:
        raise InvalidValue(f"{path} is longer than 255 bytes, which is AMQP's limit: shorten it")
    return bytes([len(data)]) + data


def utf8(text: str, path: str, errors: str = "strict") -> bytes:
    try:
        return text.encode(errors=errors)
    except UnicodeEncodeError:
        raise InvalidValue(f"{path} has a \\u escape that is half of a character: complete or remove it") from None


def table_from_json(values: dict[str, Any], types: Any, path: str, depth: int = 0) -> bytes:
    types = types if isinstance(types, dict) else {}
    entries = (
        short_string(key, f"a key of {path}") + _from_json(value, types.get(key), f"{path}.{key}", depth)
        for key, value in values.items()
    )
    return long_string(b"".join(entries))


def long_string(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _from_json(value: Any, kind: Any, path: str, depth: int) -> bytes:
    if isinstance(kind, str):
        return _typed(value, kind, path)
    if isinstance(value, str):
        return b"S" + long_string(utf8(value, path))
    if isinstance(value, bool | None):
        return b"V" if value is None else b"t" + bytes([value])
    if isinstance(value, int | float):
        kind = "double" if isinstance(value, float) else "int32" if -(2**31) <= value < 2**31 else "int64"
        return _typed(value, kind, path)
    if depth >= MAX_DEPTH:
        raise InvalidValue(f"headers are nested more than {MAX_DEPTH} levels deep, which is the limit: flatten them")
    if isinstance(value, dict):
        return b"F" + table_from_json(value, kind, path, depth + 1)
    kinds = dict(enumerate(kind)) if isinstance(kind, list) else {}
    items = (_from_json(item, kinds.get(index), f"{path}[{index}]", depth + 1) for index, item in enumerate(value))
    return b"A" + long_string(b"".join(items))


def _typed(value: Any, kind: str, path: str) -> bytes:
    if kind not in _TYPES:
        raise InvalidValue(f"the type of {path} in headerTypes must be one of {', '.join(_TYPES)}")
    try:
        if kind in _NUMBERS and not isinstance(value, bool):
            tag, layout = _NUMBERS[kind]
            if value in ("nan", "inf", "-inf"):
                return tag + layout.pack(float(value))
            if math.isfinite(value):
                return tag + layout.pack(value)
        if kind in _BASE64:
            return _BASE64[kind] + long_string(base64.b64decode(value, validate=True))
        if kind == "decimal":
            number = decimal.Decimal(str(value))
            places = max(0, -int(number.as_tuple().exponent))
            if number.adjusted() < 10:
                return b"D" + _DECIMAL.pack(places, int(number.scaleb(places)))
        if kind == "raw":
            data = base64.b64decode(value, validate=True)
            if VALUE_SIZES.get(data[0], 4 + int.from_bytes(data[1:5])) == len(data) - 1:
                return data
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error):
        pass
    raise InvalidValue(f"{path} does not fit the type {kind}: correct it, or its entry in headerTypes")
