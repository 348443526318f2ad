"""From paths to text: directories, standard input, encodings and line ends."""

import codecs
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 64 * 2**20
STDIN = "-"
SUFFIXES = (".yaml", ".yml", ".json")

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Place(NamedTuple):
    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Unreadable(Exception):
    """A file that cannot be read, or could be read in more than one way. It never quotes a value."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(f"{place}: {message}")
        self.place, self.message = place, message


def label(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def is_directory(path: str | Path) -> bool:
    """False too for a path that cannot be looked at, where pathlib would raise: reading it then says why."""
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112


def expand(paths: Iterable[str | Path]) -> list[str]:
    """Each file once. A directory stands for the YAML and JSON files below it that are not hidden."""
    files: dict[str, str] = {}
    for path in map(str, paths):
        for file in _below(path) if is_directory(path) else [path]:
            files.setdefault(file if file == STDIN else os.path.realpath(file), file)
    return list(files.values())


def _below(directory: str) -> list[str]:
    found: list[str] = []
    visited = {os.path.realpath(directory)}

    def unlisted(error: OSError) -> None:
        found.append(error.filename)  # Reading it fails too, and that gets reported.

    for parent, children, names in os.walk(directory, onerror=unlisted, followlinks=True):
        targets = {os.path.realpath(Path(parent, name)): name for name in children if not name.startswith(".")}
        children[:] = sorted(name for target, name in targets.items() if target not in visited)
        visited.update(targets)
        found += (
            str(Path(parent, name))
            for name in sorted(names)
            if not name.startswith(".") and name.lower().endswith(SUFFIXES)
        )
    return found


def read_text(path: str) -> str:
    place = Place(label(path))
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unreadable(place, f"cannot be read: {(error.strerror or str(error)).lower()}") from None
    if len(data) > MAX_BYTES:
        raise Unreadable(place, f"is larger than {MAX_BYTES // 2**20} MiB, the limit for one file: split it")
    return decode(data, place.file)


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, the zeros around the first characters give UTF-16 away.
    if data[1:4:2] == b"\0\0":
        return "utf-16-le"
    return "utf-16-be" if data[0:3:2] == b"\0\0" else "utf-8"


def decode(data: bytes, file: str) -> str:
    encoding = _encoding(data)
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise Unreadable(Place(file), "is a compressed archive: unpack it first")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = _unix(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        # An old code page cannot be told from another, and a wrong guess would rename a queue.
        raise Unreadable(Place(file, line), f"is not {encoding.upper()} text: save the file as UTF-8") from None
    # Files that were joined with `cat` keep each one's mark.
    return re.sub("(?m)^\ufeff+", "", _unix(text))


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
