"""`dlq show`."""

import json
from typing import Any

from warren.api.base import Json
from warren.cli.commands.dlq import reading
from warren.cli.commands.dlq.options import ReadOptions
from warren.cli.options import Output
from warren.cli.output import counted, print_json, say, table
from warren.messages.amqp10_view import own_properties
from warren.messages.headers import DEATH_HEADERS, as_text, deaths_of
from warren.messages.json_lines import to_json
from warren.messages.message import Message
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.looking import entry_of

_BINARY_BYTES_SHOWN = 256


async def show_dead_letter(
    session: Session, name: str, from_queue: str | None, options: ReadOptions, output: Output
) -> None:
    look = await reading.prepare(session, name, from_queue, options)
    letters, found = look.letters, list[Message]()
    progress = await reading.read(look, options, found.append, whole=True)
    if not found:
        reading.finish(look, progress)
        raise Failure(f"No {letters.noun} in {letters.queue.name!r} is selected. See them with: warren dlq list {name}")
    shown = entry_of(found[0], await letters.delivery_limit()) | to_json(found[0])
    if output is Output.json:
        print_json(shown)
    else:
        say(*_lines(shown, found[0]))


def _lines(shown: Json, message: Message) -> list[str]:
    facts = {
        "ID": shown["selector"],
        "Reason": shown["reason"],
        "Died": shown["died"],
        "Attempts": shown["attempts"],
        "Replays": shown["replays"],
        "Exchange": shown["exchange"] or "(default)",
        "Routing key": shown["routingKey"],
    }
    lines = [f"{name + ':':<13}{value}" for name, value in facts.items() if value is not None]
    types = shown.get("headerTypes", {})
    deaths = [[_cell(record.get(key)) for key in _DEATH_COLUMNS] for record in deaths_of(message)]
    sections = {
        "Properties": [f"{name}: {value}" for name, value in shown["properties"].items() if value is not None],
        "Properties of AMQP 1.0": [f"{name}: {value}" for name, value in own_properties(message).items()],
        "Headers": [
            f"{name}: {json.dumps(value, ensure_ascii=False)}"
            + (f" ({types[name]})" if isinstance(types.get(name), str) else "")
            for name, value in shown["headers"].items()
            if not (deaths and name in DEATH_HEADERS)
        ],
        "Deaths, the latest first": table([key.upper() for key in _DEATH_COLUMNS], deaths) if deaths else [],
        f"Body, {counted(len(message.body), 'byte')}": (
            shown["body"].split("\n") if "body" in shown else _hex_dump(message.body)
        ),
    }
    for title, content in sections.items():
        lines += ["", f"{title}:", *(f"  {line}" for line in content)] if content else []
    return lines


_DEATH_COLUMNS = ("queue", "reason", "count", "time", "exchange", "routing-keys")


def _cell(value: Any) -> str | None:
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    return f"{value:%Y-%m-%dT%H:%M:%SZ}" if hasattr(value, "strftime") else as_text(value) or None


def _hex_dump(body: bytes) -> list[str]:
    lines = [body[start : start + 16].hex(" ") for start in range(0, min(len(body), _BINARY_BYTES_SHOWN), 16)]
    return [*lines, "… Get all of it with -o json."] if len(body) > _BINARY_BYTES_SHOWN else lines
