"""Tries other people's policy patterns on names, in bounded time and memory, and never guesses.

RE2 takes linear time, and decides most patterns. Those that it lacks the syntax for, such as lookaheads, go to PCRE2,
which is RabbitMQ's own engine, with a limit on its steps. Both match bytes, as RabbitMQ does.
"""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import pcre2
import re2

from warren import limits
from warren.topology.model.objects import Entity, Policy
from warren.topology.policies.pattern_index import Index

_RE2 = re2.Options()
_RE2.encoding, _RE2.max_mem, _RE2.never_capture, _RE2.log_errors = re2.Options.Encoding.LATIN1, 2**17, True, False
# The empty group ends the options, so that a pattern cannot raise these limits with options of its own.
_PCRE2_LIMITS = f"(*LIMIT_MATCH={limits.PATTERN_STEPS})(*LIMIT_HEAP=1024)(?:)".encode()
_RE2_READS_DIFFERENTLY = re.compile(rb"\\[vsS]|\[:[<>]")
# {,n} and spaces in braces are counts only in newer versions of RabbitMQ's engine.
_DEPENDS_ON_THE_VERSION = re.compile(rb"(?<!\\)\{(?:,\d+|(?=[\d,]* )[\d, ]+)\}")
# To Erlang, some bytes above 127 are letters or spaces.
_DEPENDS_ON_THE_LOCALE = re.compile(rb"(?<!\\)(?:\\\\)*\\[wWbBsS]|\[:")
# No version of RabbitMQ accepts these, so they match nothing. Other errors may be this engine's alone.
_MALFORMED = re.compile(
    "(missing (closing|terminating)|unmatched closing|. at end of pattern|quantifier does not|[a-z]+ out of order).*"
)
_MAX_REMEMBERED = 50_000
_MAX_INDEXED = 2048
# An ordinary match takes a few microseconds.
_SLOW_SECONDS = 0.0002


class Undecided(Exception):
    """Warren cannot tell whether the pattern matches. The message completes "The pattern ..."."""


class Postponed(Undecided):
    """Only time was lacking. Another Budget may decide it."""


@functools.lru_cache(maxsize=512)
def _compiled(pattern: bytes) -> Callable[[bytes], object] | None:
    if _DEPENDS_ON_THE_VERSION.search(pattern):
        return None
    if not _RE2_READS_DIFFERENTLY.search(pattern):
        with contextlib.suppress(re2.error):
            return re2.compile(pattern, _RE2).search  # type: ignore[no-any-return]
    if rb"\x{" not in pattern:  # The Python package gives this another meaning than RabbitMQ does.
        try:
            return pcre2.compile(_PCRE2_LIMITS + pattern, jit=False).search  # type: ignore[no-any-return]
        except pcre2.LibraryError as error:
            if _MALFORMED.search(str(error)):
                return lambda _: None
    return None


def syntax_error(pattern: str) -> str | None:
    """Why every version of RabbitMQ refuses a pattern, if that is sure."""
    try:
        pcre2.compile(pattern.encode(errors="replace"), jit=False)
    except pcre2.LibraryError as error:
        return found[0] if (found := _MALFORMED.search(str(error))) else None
    return None


def matches(pattern: str, name: str) -> bool:
    """Raises Undecided."""
    encoded = pattern.encode(errors="replace")
    if len(encoded) > limits.PATTERN_BYTES:
        raise Undecided(f"is longer than {limits.PATTERN_BYTES >> 10} KiB, which is the limit")
    search = _compiled(encoded)
    if search is None:
        raise Undecided("is too large once its repetitions are expanded, or has syntax that Warren lacks")
    if not name.isascii() and _DEPENDS_ON_THE_LOCALE.search(encoded):
        raise Undecided(r"has a class such as \w, and the name is not ASCII")
    try:
        return search(name.encode(errors="replace")) is not None
    except pcre2.LibraryError:
        raise Undecided(f"takes too long to match: the limit is {limits.PATTERN_STEPS:,} steps") from None


class Budget:
    """Bounds the time that many matches take. Once it is spent, patterns that were slow are not tried again."""

    def __init__(self) -> None:
        self._seconds_left = limits.SLOW_PATTERN_SECONDS
        self._slow: set[str] = set()

    def matches(self, pattern: str, name: str) -> bool:
        """Raises Undecided."""
        if self._seconds_left <= 0 and pattern in self._slow:
            raise Postponed("takes too long to match against this many names")
        started = time.thread_time()
        try:
            return matches(pattern, name)
        finally:
            if (took := time.thread_time() - started) > _SLOW_SECONDS:
                self._seconds_left -= took
                self._slow.add(pattern)


def covers(apply_to: str, specific: str) -> bool:
    return apply_to in ("all", specific) or (apply_to == "queues" and specific != "exchanges")


class Match(NamedTuple):
    policy: Policy
    doubt: Undecided | None = None
    """Set if the policy may or may not match."""


_Found = tuple[tuple[int, Undecided | None], ...]


class _Answers:
    """Remembers which patterns match a name: a vhost may have thousands of both, and they rarely change."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        # Indexing takes time too. A long pattern stands there as "", which is a candidate for every name.
        self.index = Index([pattern if len(pattern) <= _MAX_INDEXED else "" for pattern in patterns])
        self.by_name: dict[tuple[str, str], _Found] = {}


@functools.lru_cache(maxsize=128)
def _answers(policies: tuple[tuple[str, str], ...]) -> _Answers:
    return _Answers(tuple(pattern for pattern, _ in policies))


class Matcher:
    """Finds the policies whose pattern and `apply-to` take in a queue or exchange.

    Answers outlive it, so the next Matcher goes on where this one ran out of time.
    """

    def __init__(self, policies: Mapping[str, Policy]) -> None:
        self._ranked = sorted(policies.values(), key=lambda policy: (-policy.priority, policy.name))
        self._answers = _answers(tuple((policy.pattern, policy.apply_to) for policy in self._ranked))
        self._budget = Budget()

    def matching(self, entity: Entity) -> list[Match]:
        """Highest priority first. The list ends with the first policy that is in doubt."""
        if not self._ranked:
            return []
        key, known = (entity.key.name, entity.apply_to), self._answers.by_name
        if (found := known.get(key)) is None:
            found = tuple(self._try_all(*key))
            if len(known) > _MAX_REMEMBERED:
                known.clear()
            if not (found and isinstance(found[-1][1], Postponed)):
                known[key] = found
        return [Match(self._ranked[position], doubt) for position, doubt in found]

    def _try_all(self, name: str, apply_to: str) -> Iterator[tuple[int, Undecided | None]]:
        for position in self._answers.index.candidates(name):
            policy = self._ranked[position]
            try:
                if covers(policy.apply_to, apply_to) and self._budget.matches(policy.pattern, name):
                    yield position, None
            except Undecided as doubt:
                yield position, type(doubt)(*doubt.args)  # Without the traceback, which holds the snapshot.
                return
