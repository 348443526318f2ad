"""The values that RabbitMQ takes for a policy key or a queue's argument, and the versions that take them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from warren.api.units import age_in_seconds

Version = tuple[int, ...]

NEWEST: Version = (999,)


class Versions(NamedTuple):
    since: Version = ()
    before: Version = (*NEWEST, 1)

    def include(self, version: Version) -> bool:
        return self.since <= version < self.before

    @property
    def earlier(self) -> "Versions":
        return Versions(before=self.since)

    @property
    def later(self) -> "Versions":
        return Versions(since=self.before)


ALWAYS, NEVER = Versions(), Versions(before=())


class Values(NamedTuple):
    hold: Callable[[Any, Version], bool]
    expected: str
    """Completes "must be ..."."""

    def problem(self, value: Any, version: Version) -> str | None:
        if self.hold(value, version):
            return None
        if isinstance(value, str) and any(self.hold(each, version) for each in _unquoted(value)):
            return f"must be {self.expected}, but it is text: remove the quotes"
        return f"must be {self.expected}"


def _unquoted(text: str) -> list[Any]:
    if text in ("true", "false"):
        return [text == "true"]
    return [int(text)] if text.removeprefix("-").isdecimal() and len(text) < 20 else []


def whole(least: int, most: int | None = None) -> Values:
    return Values(
        lambda value, _: type(value) is int and least <= value and (most is None or value <= most),
        f"a whole number from {least}" + ("" if most is None else f" to {most}"),
    )


def one_of(*words: str) -> Values:
    return Values(lambda value, _: value in words, f"one of {', '.join(words)}")


ANYTHING = Values(lambda value, _: True, "anything")
TEXT = Values(lambda value, _: isinstance(value, str), "text")
BOOLEAN = Values(lambda value, _: isinstance(value, bool), "true or false")
MAX_AGE = Values(lambda value, _: bool(age_in_seconds(value)), "a number and one of Y, M, D, h, m and s, such as 7D")
OVERFLOW = one_of("drop-head", "reject-publish", "reject-publish-dlx")
STRATEGY = one_of("at-most-once", "at-least-once")
QUEUE_MODE = one_of("default", "lazy")
