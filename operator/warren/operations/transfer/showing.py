"""One message in full, as text to look at, and whether its body can be edited as text."""

import codecs
import json
import re
from dataclasses import replace
from datetime import datetime

from warren.api.base import Json
from warren.messages.amqp10_view import own_properties
from warren.messages.headers import DEATH_HEADERS, as_text, deaths_of
from warren.messages.json_lines import to_json
from warren.messages.message import Message
from warren.operations.transfer.looking import entry_of, timestamp

MOST_SHOWN_BYTES = 256 * 2**10
_BINARY_BYTES_SHOWN = 2048
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_OTHER_WAY = "Download it, edit the file, and send that with warren publish."


def _as_text(body: bytes) -> str | None:
    """Its beginning, or None if that is not text. The cut may fall inside a character."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(body[:MOST_SHOWN_BYTES], len(body) <= MOST_SHOWN_BYTES)
    except UnicodeDecodeError:
        return None
    return None if _CONTROL.search(text) else text


def _hex_dump(body: bytes) -> str:
    def line(start: int) -> str:
        chunk = body[start : start + 16]
        return f"{start:04x}  {chunk.hex(' '):<47}  {''.join(chr(b) if 32 <= b < 127 else '.' for b in chunk)}"

    return "\n".join(map(line, range(0, min(len(body), _BINARY_BYTES_SHOWN), 16)))


def why_not_mendable(message: Message) -> str | None:
    """A body may be edited only where the editor has all of it, and gives back unchanged what the user leaves."""
    body = message.body
    if len(body) > MOST_SHOWN_BYTES:
        return f"A body of over {MOST_SHOWN_BYTES // 2**10} KiB cannot be mended here. {_OTHER_WAY}"
    if _as_text(body) is None or (message.sections and message.sections.data is None):
        return f"A body that is not plain text cannot be mended here. {_OTHER_WAY}"
    if b"\r" in body and not body.count(b"\r\n") == body.count(b"\r") == body.count(b"\n"):
        return f"An editor would change this body's mixed line endings, so it cannot be mended here. {_OTHER_WAY}"
    return None


def in_full(message: Message, delivery_limit: int | None) -> Json:
    """Values are text, since a browser would round a large number."""
    body, deaths, text = message.body, deaths_of(message), _as_text(message.body)
    exported = to_json(replace(message, body=b"", sections=None))
    properties = {name: value for name, value in exported["properties"].items() if value is not None}
    return entry_of(message, delivery_limit) | {
        "exchange": exported["exchange"],
        "properties": [(name, str(value)) for name, value in (properties | own_properties(message)).items()],
        "headers": [
            (name, json.dumps(value, ensure_ascii=False))
            for name, value in exported["headers"].items()
            if not (deaths and name in DEATH_HEADERS)
        ],
        "deaths": [
            {key: as_text(record.get(key)) for key in ("queue", "reason", "count")}
            | {"time": timestamp(time) if isinstance(time := record.get("time"), datetime) else None}
            for record in deaths
        ],
        "body": {
            "text": text,
            "hex": _hex_dump(body) if text is None else None,
            "whole": len(body) <= (_BINARY_BYTES_SHOWN if text is None else MOST_SHOWN_BYTES),
            "whyNotMendable": why_not_mendable(message),
        },
    }
