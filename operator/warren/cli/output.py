"""Printing: lines, tables and JSON, with users' text made safe for a terminal."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence

from warren.operations.wording import counted as counted

_LEAST_LAST_COLUMN = 24


def printable(text: str, *, keep: str = "") -> str:
    """Spell out control, format and direction characters, which a terminal would obey, except those in `keep`."""
    return "".join(c if c.isprintable() or c in keep else c.encode("unicode_escape").decode() for c in text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def note(line: str) -> None:
    sys.stdout.flush()
    print(printable(line), file=sys.stderr, flush=True)


def print_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Columns as kubectl has them, with `-` for None. In a terminal the last one is cut to fit."""
    from rich.cells import cell_len, set_cell_size

    cells = [list(headings), *(["-" if cell is None else printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)][:-1]
    room = max(_LEAST_LAST_COLUMN, shutil.get_terminal_size().columns - sum(widths))
    lines = []
    for *first, last in cells:
        if sys.stdout.isatty() and cell_len(last) > room:
            last = set_cell_size(last, room - 1) + "…"
        lines.append(("".join(map(set_cell_size, first, widths)) + last).rstrip())
    return lines
