"""A message as a line of JSON: what `dlq export` writes and `publish` reads."""

import base64
import difflib
import json
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

from warren.api.base import Json
from warren.manifests.errors import Location, UnreadableFile
from warren.manifests.files import label, read_lines
from warren.messages.amqp10_view import for_export, from_export
from warren.messages.header_values import InvalidValue, short_string, table_from_json, table_to_json, utf8
from warren.messages.headers import as_text, original_exchange, original_key
from warren.messages.message import NUMBER_SIZES, PROPERTIES, Message

MAX_LINE = 192 * 2**20
"""Enough for a body of 128 MiB in base64, which is the most that any RabbitMQ takes by default."""

_FIELDS = ("routingKey", "exchange", "properties", "headers", "headerTypes", "body", "bodyBase64", "amqp10")
_PROPERTIES = tuple(name for name in PROPERTIES if name != "headers")
_PERSISTENT = 2
_LONGEST_EXPIRATION = 10 * 365 * 86_400_000  # RabbitMQ's limit.


def to_json(message: Message) -> Json:
    # A line without a delivery mode is published as persistent, so a message that has none must say so.
    properties: Json = {"delivery_mode": None}
    for name, data in message.fields.items():
        if name != "headers":
            properties[name] = int.from_bytes(data) if name in NUMBER_SIZES else as_text(data[1:])
    headers, types = table_to_json(message.headers)
    try:
        body = {"body": message.body.decode()}
    except UnicodeDecodeError:
        body = {"bodyBase64": base64.b64encode(message.body).decode()}
    return {
        "routingKey": as_text(original_key(message)),
        "exchange": as_text(original_exchange(message)),
        "properties": properties,
        "headers": headers,
        **({"headerTypes": types} if types else {}),
        **body,
        **({"amqp10": base64.b64encode(for_export(message.sections)).decode()} if message.sections else {}),
    }


def to_line(message: Message) -> bytes:
    """ASCII only, so that neither a terminal nor a Windows shell's code page can change it."""
    return json.dumps(to_json(message)).encode() + b"\n"


def read_messages(path: str, default_key: str) -> Iterator[tuple[int, Message]]:
    """Each message of the file, with the number of its first line. Raises UnreadableFile."""
    for number, text in _records(path):
        try:
            yield number, from_json(_DECODER.decode(text), default_key)
        except json.JSONDecodeError as error:
            cause = f"is not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
            location = Location(label(path), number + error.lineno - 1)
            raise UnreadableFile(location, f"{cause}. {_ONE_PER_LINE}") from None
        except InvalidValue as error:
            raise UnreadableFile(Location(label(path), number), str(error)) from None
        except (RecursionError, ValueError):
            cause = "is nested too deeply, or has a number that is too long: simplify it"
            raise UnreadableFile(Location(label(path), number), cause) from None


_ONE_PER_LINE = 'Write one object on each line, such as {"body": "hello"}'


def _records(path: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. An indented object, as `jq` prints it without -c, counts as one."""
    lines = read_lines(path, MAX_LINE)
    for number, line in lines:
        parts = [line.lstrip("\ufeff").strip()]  # Files that were joined with `cat` keep their byte-order marks.
        if parts[0].startswith("["):
            raise UnreadableFile(Location(label(path), number), "is a JSON array: convert it with jq -c '.[]'")
        if parts[0] == "{":
            size = 0
            for _, more in lines:
                parts.append(more.rstrip())
                size += len(more)
                if more.startswith("}") or size > MAX_LINE:
                    break
        if parts[0]:
            yield number, "\n".join(parts)


def _without_duplicates(pairs: list[tuple[str, Any]]) -> Json:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        twice = next(key for (key, _), first in zip(pairs, [*mapping, None], strict=False) if key != first)
        raise InvalidValue(f"{twice[:80]!r} is given twice: remove one")
    return mapping


def _no_constant(word: str) -> NoReturn:
    raise InvalidValue(f"JSON has no {word}: put it in quotes if it is text")


_DECODER = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_constant=_no_constant)


def from_json(line: Any, default_key: str) -> Message:
    if not isinstance(line, dict):
        raise InvalidValue(f"is not a JSON object. {_ONE_PER_LINE}")
    _check_names(line, _FIELDS, "field")
    properties, headers, types = (_mapping(line, name) for name in ("properties", "headers", "headerTypes"))
    _check_names(properties, _PROPERTIES, "property")
    given = {"delivery_mode": _PERSISTENT, **properties}
    fields = {name: _property(name, value) for name, value in given.items() if value is not None}
    if headers:
        fields["headers"] = table_from_json(headers, types, "headers")
    key = default_key if line.get("routingKey") is None else line["routingKey"]
    encoded_key = short_string(key, "routingKey")[1:]
    message = Message.of(key if key.encode(errors="replace") == encoded_key else encoded_key, fields, _body(line))
    if line.get("amqp10") is not None:
        message.sections = from_export(_base64(line["amqp10"], "amqp10 is not valid base64: restore it"), message)
    return message


def _check_names(given: Json, known: Collection[str], what: str) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name[:80], known, 1) or difflib.get_close_matches(name.lower(), known, 1)
            remedy = f"did you mean {close[0]!r}?" if close else f"use only {', '.join(known)}"
            raise InvalidValue(f"unknown {what} {name[:80]!r}: {remedy}")


def _mapping(line: Json, name: str) -> Json:
    value = line.get(name)
    if not isinstance(value, dict | None):
        raise InvalidValue(f"{name} must be a JSON object")
    return value or {}


def _property(name: str, value: Any) -> bytes:
    path = f"properties.{name}"
    if size := NUMBER_SIZES.get(name):
        if type(value) not in (int, float) or not 0 <= value < 256**size or value % 1:
            raise InvalidValue(f"{path} must be a whole number from 0 to {256**size - 1}, without quotes")
        return int(value).to_bytes(size)
    if name == "expiration":
        value = str(value)
        if not (value.isascii() and value.isdecimal() and int(value) <= _LONGEST_EXPIRATION):
            raise InvalidValue(f'{path} must be a number of milliseconds up to ten years, such as "60000"')
    return short_string(value, path)


def _body(line: Json) -> bytes:
    text, encoded = line.get("body"), line.get("bodyBase64")
    if (text is None) == (encoded is None):
        raise InvalidValue("give exactly one of body and bodyBase64")
    if isinstance(text, str):
        return utf8(text, "body")
    if text is not None:
        raise InvalidValue("body must be text. To send JSON, quote it: jq -c '.body |= tojson'")
    return _base64(encoded, "bodyBase64 is not valid base64: correct it, or give text as body")


def _base64(encoded: Any, complaint: str) -> bytes:
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except (AttributeError, ValueError):
        raise InvalidValue(complaint) from None
