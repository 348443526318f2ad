"""An AMQP 1.0 message as a `Message`, named as RabbitMQ names it for 0-9-1, so that one code selects and shows both.

The view is never what is sent. The sections are, with the changes that a user has made to an export of the view.
"""

import struct
from urllib.parse import quote, unquote_to_bytes

from warren.messages.amqp10 import codec
from warren.messages.amqp10.sections import (
    ANNOTATION_OF_HEADER,
    DEATHS,
    EXCHANGE,
    ONLY_IN_1_0,
    ROUTING_KEY,
    Section,
    Sections,
)
from warren.messages.header_values import MAX_DEPTH, InvalidValue, long_string
from warren.messages.headers import DEATH_HEADERS, as_text
from warren.messages.message import Message

_ENCODED_BODY = b"amqp-1.0"
"""The `type` of a message whose body is AMQP 1.0's own encoding of a value."""
_TYPE = "x-basic-type"
_QUEUES = b"/queues/"
_HEADER_OF_ANNOTATION = {annotation: header for header, annotation in ANNOTATION_OF_HEADER.items()}
_TEXTS = {
    "message_id": ("message_id", codec.string),
    "correlation_id": ("correlation_id", codec.string),
    "user_id": ("user_id", codec.binary),
    "reply_to": ("reply_to", lambda queue: codec.string(_QUEUES + quote(queue, safe="").encode())),
    "content_type": ("content_type", codec.symbol),
    "content_encoding": ("content_encoding", codec.symbol),
    "app_id": ("group_id", codec.string),
}
# By format code: the type's tag in a table of 0-9-1, and its layout.
_NUMBERS = {
    code: (tag, struct.Struct(f">{layout}"))
    for codes, tag, layout in (
        (b"\x41\x42\x56", b"t", "?"),
        (b"\x50", b"B", "B"),
        (b"\x51", b"b", "b"),
        (b"\x60", b"u", "H"),
        (b"\x61", b"s", "h"),
        (b"\x43\x52\x70", b"i", "I"),
        (b"\x54\x71", b"I", "i"),
        (b"\x55\x81", b"l", "q"),
        (codec.ULONG, b"l", "Q"),
    )
    for code in codes
}
_FLOATS = {0x72: b"f", 0x82: b"d"}


def _short(data: bytes) -> bytes:
    return bytes([len(data[:255])]) + data[:255]


def _seconds(timestamp: bytes) -> bytes:
    return int(max(0, codec.scalar(timestamp) // 1000)).to_bytes(8)


def _as_text(value: bytes) -> bytes:
    number = codec.scalar(value)
    return codec.content(value) if number is None else str(getattr(number, "urn", number)).encode()


def _table(entries: dict[str, bytes], depth: int = 0) -> bytes:
    named = (_short(key.encode(errors="surrogateescape")) + _field(value, depth) for key, value in entries.items())
    return long_string(b"".join(named))


def _field(value: bytes, depth: int) -> bytes:
    code = value[0]
    if code in _NUMBERS:
        tag, layout = _NUMBERS[code]
        return tag + layout.pack(codec.scalar(value))
    if code in _FLOATS:
        return _FLOATS[code] + value[1:]
    if code in codec.TIMESTAMP:
        return b"T" + _seconds(value)
    if code in codec.STRING + codec.SYMBOL + codec.BINARY + codec.UUID:
        return b"S" + long_string(_as_text(value))
    if code in codec.LIST + codec.ARRAY and depth < MAX_DEPTH:
        return b"A" + long_string(b"".join(_field(member, depth + 1) for member in codec.members(value)))
    if code in codec.MAP and depth < MAX_DEPTH:
        entries = {codec.text(key): member for key, member in codec.pairs(value).items()}
        return b"F" + _table(entries, depth + 1)
    return b"V"


def _headers(sections: Sections) -> dict[str, bytes]:
    headers = sections.entries(Section.APPLICATION_PROPERTIES)
    for name, value in sections.annotations.items():
        if name.startswith("x-") and name not in (EXCHANGE, ROUTING_KEY, _TYPE, DEATHS):
            headers[_HEADER_OF_ANNOTATION.get(name, name)] = value
    if deaths := sections.deaths():
        renamed = ({codec.symbol(key.removeprefix("first-")): value for key, value in each.items()} for each in deaths)
        headers["x-death"] = codec.list_of(map(codec.map_of, renamed))
    return headers


def _fields(sections: Sections) -> dict[str, bytes]:
    header, properties = sections.fields(Section.HEADER), sections.fields(Section.PROPERTIES)
    texts = {name: _as_text(properties[own]) for name, (own, _) in _TEXTS.items() if own in properties}
    if texts.get("reply_to", b"").startswith(_QUEUES):
        texts["reply_to"] = unquote_to_bytes(texts["reply_to"].removeprefix(_QUEUES))
    if "ttl" in header:
        texts["expiration"] = _as_text(header["ttl"])
    if kind := _ENCODED_BODY if sections.data is None else codec.content(sections.annotation(_TYPE)):
        texts["type"] = kind
    fields = {name: _short(text) for name, text in texts.items()}
    if codec.scalar(header.get("durable", codec.FALSE)):
        fields["delivery_mode"] = b"\2"
    if "priority" in header:
        fields["priority"] = header["priority"][-1:]
    if properties.get("creation_time", codec.NULL)[0] in codec.TIMESTAMP:
        fields["timestamp"] = _seconds(properties["creation_time"])
    if headers := _headers(sections):
        fields["headers"] = _table(headers)
    return fields


def _name(encoded: bytes) -> str | bytes:
    try:
        return codec.content(encoded).decode()
    except UnicodeDecodeError:
        return codec.content(encoded)


def view_of(sections: Sections) -> Message:
    data = sections.data
    body = b"".join(section for _, section in sections.body) if data is None else data
    message = Message.of(_name(sections.annotation(ROUTING_KEY)), _fields(sections), body)
    message.exchange, message.sections = _name(sections.annotation(EXCHANGE)), sections
    message.died = sections.last_death()
    return message


def own_properties(message: Message) -> dict[str, str]:
    """Those that the view has no name for, to show to a user."""
    properties = message.sections.fields(Section.PROPERTIES) if message.sections else {}
    return {name: _as_text(properties[name]).decode(errors="replace") for name in ONLY_IN_1_0 if name in properties}


def has_bytes_shown_as_text(sections: Sections, converted: Message) -> bool:
    """Bytes in a header of either protocol look alike over 1.0. Over 0-9-1, only those of 1.0 have become text."""
    for key, value in sections.entries(Section.APPLICATION_PROPERTIES).items():
        entry, data = converted.headers.entries.get(key), codec.content(value)
        is_text = value[0] in codec.BINARY and len(data) <= 4096 and b"\0" not in data and data.isascii()
        if is_text and entry and entry[1 + entry[0] :].startswith(b"S"):
            return True
    return False


def is_converted_from(sections: Sections, converted: Message) -> bool:
    """Whether the two agree in their IDs, and in each header that is text or a whole number over 0-9-1."""
    view, headers = view_of(sections), converted.headers
    ids = (
        name
        for name, value in sections.fields(Section.PROPERTIES).items()
        if name in ("message_id", "correlation_id") and value[0] in codec.STRING and name in converted.fields
    )
    keys = (key for key in sections.entries(Section.APPLICATION_PROPERTIES) if isinstance(headers.get(key), str | int))
    return all(view.text(name) == converted.text(name) for name in ids) and all(
        as_text(view.headers.get(key)) == as_text(headers[key]) for key in keys
    )


def for_export(sections: Sections) -> bytes:
    """Without a body that the view has whole."""
    return bytes(sections.without(Section.DATA) if len(sections.body) == 1 else sections)


def from_export(exported: bytes, line: Message) -> Sections:
    """The sections of an export, with whatever differs in the rest of its line. Raises `InvalidValue`."""
    try:
        sections = Sections.parse(exported)
        before = view_of(sections)
    except codec.MALFORMED:
        raise InvalidValue(
            "amqp10 is not as dlq export wrote it: restore it, or remove it to send over 0-9-1"
        ) from None
    if line.body != before.body or not sections.body:
        if sections.data is None and line.fields.get("type") == _short(_ENCODED_BODY):
            raise InvalidValue("the body is an AMQP 1.0 value: to replace it with plain bytes, remove properties.type")
        sections = sections.with_data(line.body)
    for name in sorted(before.fields.keys() | line.fields.keys()):
        if name != "headers" and before.fields.get(name) != line.fields.get(name):
            sections = _with_property(sections, name, line.fields.get(name))
    for name in sorted((before.headers.keys() | line.headers.keys()) - DEATH_HEADERS):
        if before.headers.entries.get(name) != line.headers.entries.get(name):
            sections = _with_header(sections, name, line)
    return sections


def _with_property(sections: Sections, name: str, field: bytes | None) -> Sections:
    if name == "type":
        return sections.with_entries(Section.ANNOTATIONS, {_TYPE: field and codec.string(field[1:])})
    if name in _TEXTS:
        own, encode = _TEXTS[name]
        return sections.with_fields(Section.PROPERTIES, {own: encode(field[1:]) if field else codec.NULL})
    number = 0 if field is None else int(field[1:]) if name == "expiration" else int.from_bytes(field[-8:])
    if name == "delivery_mode":
        return sections.with_fields(Section.HEADER, {"durable": codec.encode(number == 2)})
    if name == "priority":
        return sections.with_fields(Section.HEADER, {"priority": codec.ubyte(number) if field else codec.NULL})
    if name == "expiration" and number < 2**32:
        return sections.with_fields(Section.HEADER, {"ttl": codec.uint(number) if field else codec.NULL})
    if name == "timestamp" and number < 2**53:
        time = codec.TIMESTAMP + (number * 1000).to_bytes(8)
        return sections.with_fields(Section.PROPERTIES, {"creation_time": time if field else codec.NULL})
    raise InvalidValue(f"an AMQP 1.0 message has no room for this properties.{name}: remove it")


def _with_header(sections: Sections, name: str, line: Message) -> Sections:
    own = ANNOTATION_OF_HEADER.get(name, name)
    is_annotation = own.startswith("x-") and own not in sections.entries(Section.APPLICATION_PROPERTIES)
    value = line.headers.get(name)
    try:
        if isinstance(value, list) and not is_annotation:
            raise ValueError
        encoded = codec.encode(value) if name in line.headers else None
    except ValueError:
        raise InvalidValue(f"headers.{name} of an AMQP 1.0 message must be text, a number or a boolean") from None
    return sections.with_entries(
        Section.ANNOTATIONS if is_annotation else Section.APPLICATION_PROPERTIES, {own: encoded}
    )
