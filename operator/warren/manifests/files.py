"""From paths to text: directories, standard input and encodings."""

import contextlib
import io
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from warren.limits import FILE_BYTES
from warren.manifests.errors import Location, UnreadableFile

STDIN = "-"
SUFFIXES = (".yaml", ".yml", ".json")


def label(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def is_directory(path: str | Path) -> bool:
    """False for a path that cannot be examined, where pathlib would raise. Reading it then gives the reason."""
    return path != STDIN and os.path.isdir(path)  # noqa: PTH112


def expand(paths: Iterable[str | Path]) -> list[str]:
    """List each file once. A directory stands for the YAML and JSON files below it that are not hidden."""
    files: dict[str, str] = {}
    for path in map(str, paths):
        for file in _files_below(path) if is_directory(path) else [path]:
            files.setdefault(file if file == STDIN else os.path.realpath(file), file)
    return list(files.values())


def _files_below(directory: str) -> list[str]:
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
    with _opened(path) as stream:
        data = stream.read(FILE_BYTES + 1)
        if len(data) > FILE_BYTES:
            raise UnreadableFile(Location(label(path)), f"is larger than {FILE_BYTES >> 20} MiB, the limit: split it")
        return _as_text(io.BytesIO(data)).read()


def read_lines(path: str, max_length: int) -> Iterator[tuple[int, str]]:
    """Each line with its number, without holding the whole file."""
    with _opened(path) as stream:
        text = _as_text(stream)
        for number, line in enumerate(iter(lambda: text.readline(max_length + 1), ""), 1):
            if len(line) > max_length:
                limit = f"is longer than {max_length >> 20} MiB, the limit for one line"
                raise UnreadableFile(Location(label(path), number), limit)
            yield number, line


@contextlib.contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    try:
        with sys.stdin.buffer if path == STDIN else Path(path).open("rb") as stream:
            yield stream
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise UnreadableFile(Location(label(path)), f"cannot be read: {cause}") from None
    except UnicodeDecodeError as error:
        message = f"is not {error.encoding.upper()} text: save it as UTF-8, or unpack it if it is an archive"
        raise UnreadableFile(Location(label(path)), message) from None


def _as_text(stream: Any) -> io.TextIOWrapper:
    """UTF-8, UTF-16 or UTF-32. An old code page raises an error, since a wrong guess would rename a queue."""
    buffered = io.BufferedReader(stream)
    return io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)))
