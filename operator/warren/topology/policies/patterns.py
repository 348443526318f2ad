"""Regular expressions that match just the listed names: writing one, and reading the names back."""

import functools
import itertools
import os.path
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from warren.api.names import byte_length

MAX_PATTERN_BYTES = 1024
# More than any pattern of Warren's lists. Groups in a row multiply, so a hand-written one can stand for billions.
_MOST_NAMES = 1024
_OPEN, _CLOSE = "^(?:", r")\z"
_SPECIAL = re.compile(r"[\\.^$|?*+()\[\]{}]")
_ALTERNATIVE = re.compile(r"(?:\\.|[^|\\])+", re.DOTALL)
_TOKEN = re.compile(r"\(\?:|[|)]|(?:\\.|[^|()\\])+", re.DOTALL)
# Matches nothing more, and so changes a pattern but not its meaning.
_EMPTY_GROUP = "(?:)"
_ESCAPE = re.compile(r"\\(x00|.)", re.DOTALL)


def escape(name: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", name).replace("\0", r"\x00")


def listing(names: Iterable[str]) -> str:
    return _OPEN + "|".join(map(escape, names)) + _CLOSE


def trie(names: Iterable[str]) -> str:
    """Matches the same as `listing`, but writes a prefix that names share only once."""
    return _OPEN + _sharing_prefixes(sorted(set(names))) + _CLOSE


def _sharing_prefixes(names: list[str]) -> str:
    branches = []
    for _, group in itertools.groupby(names, key=lambda name: name[:1]):
        alike = list(group)
        plain, prefix = "|".join(map(escape, alike)), os.path.commonprefix(alike)  # noqa: RUF071
        rest = [name[len(prefix) :] for name in alike]
        branches.append(min(plain, f"{escape(prefix)}(?:{_sharing_prefixes(rest)})", key=len) if alike[1:] else plain)
    return "|".join(branches)


def compact_listing(names: Iterable[str]) -> str:
    """Like `trie`, and never longer, but it also writes an ending that names share only once."""
    unique = sorted(set(names))
    return min(trie(unique), _OPEN + "|".join(_sharing_endings(unique)) + _CLOSE, key=len)


def _group(branches: Sequence[str]) -> str:
    return f"(?:{'|'.join(branches)})" if branches[1:] else branches[0]


def _sharing_endings(names: Sequence[str]) -> list[str]:
    """The branches of a pattern for these sorted names."""
    plain = list(map(escape, names))
    if not names[1:]:
        return plain
    if ending := os.path.commonprefix([name[::-1] for name in names])[::-1]:  # noqa: RUF071
        stems = sorted(name.removesuffix(ending) for name in names)
        return _shortest(plain, [_group(_sharing_endings(stems)) + escape(ending)])
    prefixes_by_tails = defaultdict(list)
    for _, group in itertools.groupby(names, key=lambda name: name[:1]):
        alike = list(group)
        prefix = os.path.commonprefix(alike)  # noqa: RUF071
        prefixes_by_tails[tuple(name.removeprefix(prefix) for name in alike)].append(escape(prefix))
    branches = []
    for tails, prefixes in prefixes_by_tails.items():
        rest, each_name = _group(_sharing_endings(tails)), [a + escape(b) for a in prefixes for b in tails]
        branches += _shortest(each_name, [prefix + rest for prefix in prefixes], [_group(prefixes) + rest])
    return branches


def _shortest(*choices: list[str]) -> list[str]:
    return min(choices, key=lambda branches: len("|".join(branches)))


def written(names: Iterable[str], compact: bool) -> str:
    return compact_listing(names) if compact else listing(names)


def fits(names: Iterable[str], compact: bool) -> bool:
    """A compact pattern can grow when a name leaves it, so it holds only as many as would fit as a trie.

    That also keeps a policy's members few, each of which RabbitMQ updates when the pattern changes.
    """
    return byte_length(_with_empty_group(trie(names)) if compact else listing(names)) <= MAX_PATTERN_BYTES


def reworded(pattern: str, compact: bool) -> str:
    """Another pattern for the same names."""
    names, _ = listed(pattern)
    if compact:
        usual = compact_listing(names)
        return usual if pattern != usual else _with_empty_group(usual)
    rotated = listing([*names[1:], names[0]])
    return rotated if rotated != pattern else listing(names[:1] if len(names) > 1 else names * 2)


def _with_empty_group(pattern: str) -> str:
    return pattern.removesuffix(r"\z") + _EMPTY_GROUP + r"\z"


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: "\0" if match[1] == "x00" else match[1], text)


def _expanded(inner: str) -> list[str]:
    """Every text that these branches and groups spell, or none if they are too many."""
    outer: list[tuple[list[str], list[str]]] = []
    finished, branch = list[str](), [""]
    for token in (*_TOKEN.findall(inner), *")" * inner.count("(?:")):
        if token == "(?:":
            outer.append((finished, branch))
            finished, branch = [], [""]
        elif token == "|":
            finished, branch = finished + branch, [""]
        elif token != ")":
            branch = [text + _unescaped(token) for text in branch]
        elif outer:
            tails, (finished, heads) = finished + branch, outer.pop()
            if len(finished) + len(heads) * len(tails) > _MOST_NAMES:
                return []
            branch = [head + tail for head in heads for tail in tails]
    return finished + branch


@functools.lru_cache(maxsize=2048)
def listed(pattern: str) -> tuple[tuple[str, ...], bool]:
    """The names that a pattern lists, as far as they can be made out, and whether it is just as Warren writes it."""
    inner = pattern.removeprefix(_OPEN).removesuffix(_CLOSE)
    names = tuple(map(_unescaped, _ALTERNATIVE.findall(inner)))
    if names and listing(names) == pattern:
        return names, True
    if _OPEN[1:] not in inner or byte_length(pattern) > MAX_PATTERN_BYTES:
        return names, False
    names = tuple(sorted(set(_expanded(inner))))
    is_exact = bool(names) and all(names) and (_is_compact(pattern, names) or _is_worded_as(pattern, trie(names)))
    return names, is_exact


def _is_worded_as(pattern: str, usual: str) -> bool:
    return pattern in (usual, _with_empty_group(usual))


def _is_compact(pattern: str, names: Iterable[str]) -> bool:
    return _is_worded_as(pattern, compact_listing(names))


@functools.lru_cache(maxsize=2048)
def has_form(pattern: str, compact: bool) -> bool:
    """Whether one of Warren's patterns is in this form.

    Names with nothing in common look the same in both. A trie that could be shorter, as 0.1 wrote it, is in neither.
    """
    names, _ = listed(pattern)
    if listing(names) != pattern:
        return compact and _is_compact(pattern, names)
    return not compact or len(compact_listing(names)) == len(listing(set(names)))
