"""The documents of some files, with lists unpacked, each able to say where a part of it stands."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warren.cli.files import sources, syntax
from warren.cli.files.sources import Place, Unreadable
from warren.cli.files.tree import Lines


@dataclass(frozen=True, slots=True)
class Document:
    body: dict[str, Any]
    """Aliases share their values, so nothing may change it."""
    start: Place
    lines: Lines

    def place(self, path: Sequence[str | int] = ()) -> Place:
        """Where the path is written, or else the nearest thing above it that is."""
        value: Any = self.body
        line = self.start.line
        for step in path:
            if not isinstance(value, dict | list):
                break
            line = self.lines[id(value)].get(step, line)
            try:
                value = value[step]  # type: ignore[index]
            except (LookupError, TypeError):
                break
        return Place(self.start.file, line)


def read_documents(paths: Iterable[str | Path]) -> tuple[list[Document], list[Unreadable]]:
    """A file that cannot be read gives no documents, and does not stop the others."""
    documents: list[Document] = []
    faults: list[Unreadable] = []
    for path in sources.expand(paths):
        try:
            parsed = syntax.parse(sources.read_text(path), sources.label(path))
            found = [
                document
                for value, line in parsed.documents
                for document in _unpack(value, Place(parsed.file, line), parsed.lines)
            ]
        except Unreadable as fault:
            faults.append(fault)
        else:
            documents += found
    return documents, faults


def _is_list(value: Any) -> bool:
    """Another kind may have a name such as AllowList too."""
    named_so = isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value
    return named_so and isinstance(value["items"], list | None)


def _unpack(value: Any, place: Place, lines: Lines) -> Iterator[Document]:
    if _is_list(value):
        value = value["items"]
    if isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, dict | list):
                yield from _unpack(item, Place(place.file, lines[id(value)][index]), lines)
    elif isinstance(value, dict):
        yield Document(value, place, lines)
    elif value is not None:
        raise Unreadable(place, "is plain text, not a manifest: check that each key has a colon and a space after it")
