"""Printing: lines, tables and JSON, with users' text made safe for a terminal."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence

from warren.wording import counted as counted
from warren.wording import printable

_LEAST_LAST_COLUMN = 24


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
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(*headings, box=None, padding=(0, 2, 0, 0))
    for row in rows:
        grid.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in row))
    rendered = Console(width=sys.maxsize).render_lines(grid, pad=False)
    lines = [Text("".join(segment.text for segment in line).rstrip()) for line in rendered]
    if sys.stdout.isatty():
        last_column = len(lines[0]) - len(headings[-1])
        width = max(shutil.get_terminal_size().columns, last_column + _LEAST_LAST_COLUMN)
        for line in lines:
            line.truncate(width, overflow="ellipsis")
    return [line.plain for line in lines]
