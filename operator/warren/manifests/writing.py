"""Manifests as YAML that kubectl reads back unchanged, and that is safe to print on a terminal."""

import re
import sys
from typing import Any

import yaml

from warren.api.base import Json
from warren.manifests import scalars
from warren.wording import printable

_LONGEST_INLINE_LIST = 80
# Stricter than PyYAML, which would leave `n` and `1e3` unquoted: kubectl reads those as false and as a number.
_PLAIN = re.compile(r"[^\W\d_][\w./-]*|/[\w./-]*|(?:\d+(?:d|h|ms|m|s))+|\d+(?:Ki|Mi|Gi|Ti)")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Lists are indented under their key, as in the manual."""
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    is_plain = _PLAIN.fullmatch(text) and text.isprintable() and scalars.resolve(text) == text
    return dumper.represent_scalar(dumper.DEFAULT_SCALAR_TAG, text, None if is_plain else '"')


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    is_flat = not any(isinstance(item, dict | list) for item in items)
    inline = is_flat and len(str(items)) <= _LONGEST_INLINE_LIST
    return dumper.represent_sequence(dumper.DEFAULT_SEQUENCE_TAG, items, inline)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def to_yaml(manifest: Json) -> str:
    text = yaml.dump(manifest, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    # PyYAML leaves direction marks as they are. They stand in double quotes, where Python's escapes are YAML's too.
    return printable(text, keep="\n")
