"""Dead letters in groups. Its memory grows with the number of groups, not of messages."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from warren.messages.headers import Delivery, as_text, original_key, reason_of, time_of

HEADER_PREFIX = "header:"
_LONGEST_VALUE = 300


def _hour(message: Delivery) -> str | None:
    time = time_of(message)
    return f"{time:%Y-%m-%dT%H}:00:00Z" if time else None


_KEYS: dict[str, Callable[[Delivery], str | None]] = {
    "routing-key": lambda message: as_text(original_key(message)),
    "reason": lambda message: reason_of(message.headers),
    "type": lambda message: message.text("type"),
    "hour": _hour,
}
PLAIN_KEYS = tuple(_KEYS)
KEYS = (*PLAIN_KEYS, f"{HEADER_PREFIX}NAME")


def grouping(by: str) -> Callable[[Delivery], str | None]:
    """What gives a message's group. Raises ValueError for a key that there is not."""
    value_of = _value_by(by)

    def group_of(message: Delivery) -> str | None:
        value = value_of(message)  # It may be as long as a stack trace.
        return value[:_LONGEST_VALUE] + "…" if value and len(value) > _LONGEST_VALUE else value

    return group_of


def _value_by(by: str) -> Callable[[Delivery], str | None]:
    if by.startswith(HEADER_PREFIX) and (name := by.removeprefix(HEADER_PREFIX)):
        return lambda message: as_text(message.headers[name]) if name in message.headers else None
    if by not in _KEYS:
        raise ValueError(f"must be one of {', '.join(KEYS)}")
    return _KEYS[by]


@dataclass(slots=True)
class Group:
    value: str | None
    """None for the messages that have no such value."""
    count: int = 0
    first: datetime | None = None
    last: datetime | None = None


class Summary:
    def __init__(self, by: str) -> None:
        self._value_of = grouping(by)
        self._groups: dict[str | None, Group] = {}

    def add(self, message: Delivery) -> None:
        value = self._value_of(message)
        group = self._groups.get(value) or self._groups.setdefault(value, Group(value))
        group.count += 1
        if time := time_of(message):
            group.first, group.last = min(group.first or time, time), max(group.last or time, time)

    def groups(self) -> list[Group]:
        """The largest first. It may be asked while messages are still being added."""
        return sorted(self._groups.values(), key=lambda group: (-group.count, group.value or ""))
