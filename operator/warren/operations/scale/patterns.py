"""Matches a Worker's patterns against the names in a vhost, without holding up other Workers."""

import asyncio
import time
from dataclasses import dataclass, field

from warren import clock, limits
from warren.api.worker import compile_pattern

# The processor time that a pattern may take before it lets other work run.
SLICE_SECONDS = 0.002
TOO_SLOW_FOR = 300.0


@dataclass
class Matcher:
    """It tries each name once. All matchers share `turn`, so that together they take one slice at a time."""

    pattern: str
    turn: asyncio.Lock
    _tried: frozenset[str] = frozenset()
    _matched: list[str] = field(default_factory=list)
    _too_slow_at: float | None = None

    async def matches(self, names: frozenset[str]) -> list[str] | None:
        """In order. None if the pattern takes too long."""
        if self._too_slow_at is not None and clock.monotonic() - self._too_slow_at < TOO_SLOW_FOR:
            return None
        if names is self._tried:
            return self._matched
        matched, untried, spent = [name for name in self._matched if name in names], list(names - self._tried), 0.0
        while untried:
            async with self.turn:
                # This is the processor's time, which no clock that the operator is given knows.
                started, compiled = time.thread_time(), compile_pattern(self.pattern)
                while True:
                    name = untried.pop()
                    if compiled.fullmatch(name.encode(errors="replace").decode()):
                        matched.append(name)
                    if (taken := time.thread_time() - started) > SLICE_SECONDS or not untried:
                        break
                spent += taken
                await asyncio.sleep(0)
            if spent > limits.SLOW_PATTERN_SECONDS:
                self._too_slow_at = clock.monotonic()
                return None
        self._tried, self._matched = names, sorted(matched)
        return self._matched
