"""Routes that the manifests declare and the broker does not have yet, and which messages they are meant for.

Until such a route exists, no step may take those messages off the route that they have, or send them its way.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from warren.api.base import Json
from warren.api.resource import Ref
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.routing import BUILT_IN, routes_as
from warren.topology.model.objects import Binding, Key


class Messages(NamedTuple):
    """The messages that a binding lets through, or that a sender has."""

    pattern: str | None = None
    """A topic pattern for their keys, or None for any key."""
    headers: Json = {}
    """Headers that all of them have."""

    def overlap(self, other: "Messages") -> bool:
        if any(other.headers.get(name, value) != value for name, value in self.headers.items()):
            return False
        return self.pattern is None or other.pattern is None or patterns_overlap(self.pattern, other.pattern)


@functools.lru_cache(maxsize=4096)
def patterns_overlap(one: str, other: str) -> bool:
    """Whether any routing key matches both topic patterns."""
    first, second = one.split("."), other.split(".")
    waiting, seen = [(0, 0)], set()
    while waiting:
        if (position := waiting.pop()) in seen:
            continue
        seen.add(position)
        i, j = position
        words = (*first[i : i + 1], *second[j : j + 1])
        if "#" in words:
            # It ends here, or it takes the other pattern's next word.
            waiting += [(a, b) for a, b in ((i + 1, j), (i, j + 1)) if a <= len(first) and b <= len(second)]
        elif len(words) == 2 and ("*" in words or words[0] == words[1]):
            waiting.append((i + 1, j + 1))
    return (len(first), len(second)) in seen


class Routes:
    def __init__(self, state: DesiredState) -> None:
        self._state = state
        self._snapshot = state.snapshot

    def messages_of(self, binding: Binding) -> Messages:
        key = binding.ends[0]
        wanted = self._state.entities.get(key)
        exchange = self._snapshot.entities.get(key) or BUILT_IN.get(key) or (wanted and wanted.entity)
        kind, arguments = routes_as(exchange) if exchange else "", binding.arguments
        if kind == "headers" and not str(arguments.get("x-match")).startswith("any"):
            return Messages(headers={name: value for name, value in arguments.items() if not name.startswith("x-")})
        return Messages(binding.routing_key if kind in ("direct", "topic") else None)

    def is_taken_on(self, binding: Binding) -> bool:
        """Whether its messages seem to have their next binding: one like it, or a related one to its destination."""
        messages = self.messages_of(binding)
        return any(
            other._replace(destination=binding.destination) == binding
            or (other.destination == binding.destination and messages.overlap(self.messages_of(other)))
            for other in self._present[binding.source]
            if other != binding
        )

    def missing_from(self, exchange: str, messages: Messages, but_for: Key | None = None) -> str | None:
        """What has yet to be there for these messages to get from the exchange to all the queues that want them."""
        if not (self._missing or self._pending_alternates):
            return None
        for name in self._reachable([exchange], messages, self._downstream):
            for binding, ref in self._missing.get(name, ()):
                if binding.destination != but_for and messages.overlap(self.messages_of(binding)):
                    return f"the {binding} exists, which {ref} declares"
            if name in self._pending_alternates:
                return f"the alternate exchange that {self._pending_alternates[name]} declares is in effect"
        return None

    def missing_beside(self, binding: Binding) -> str | None:
        """The same for a binding's messages, from any exchange to which they may have been published."""
        if not (self._missing or self._pending_alternates):
            return None
        messages = self.messages_of(binding)
        entries = self._reachable([binding.source], messages, self._upstream)
        return next(filter(None, (self.missing_from(name, messages) for name in entries)), None)

    @cached_property
    def _missing(self) -> dict[str, list[tuple[Binding, Ref]]]:
        """By their exchange. A resource that cannot act now still wants its messages."""
        missing = defaultdict(list)
        for desired in (*self._state.claims.staying, *self._state.claims.on_other_brokers):
            for binding in desired.bindings:
                if binding not in self._snapshot.bindings:
                    missing[binding.source].append((binding, desired.resource.ref))
        return missing

    @cached_property
    def _alternates(self) -> dict[str, str]:
        exchanges = (each for key, each in self._snapshot.entities.items() if key.kind == "exchange")
        named = ((each.key.name, self._state.effects.now(each, "alternate-exchange")) for each in exchanges)
        return {name: alternate for name, alternate in named if isinstance(alternate, str)}

    @cached_property
    def _pending_alternates(self) -> dict[str, Ref]:
        return {
            main.key.name: desired.resource.ref
            for desired in self._state.active
            if (main := desired.main) and "alternate-exchange" in main.definition
            if main.key.name not in self._alternates
        }

    @cached_property
    def _present(self) -> defaultdict[str, list[Binding]]:
        present = defaultdict(list)
        for binding in self._snapshot.bindings:
            present[binding.source].append(binding)
        return present

    @cached_property
    def _downstream(self) -> defaultdict[str, list[tuple[str, Messages]]]:
        """From each exchange to those that it passes messages to."""
        onward = defaultdict(list)
        for binding in self._snapshot.bindings:
            if binding.destination.kind == "exchange":
                onward[binding.source].append((binding.destination.name, self.messages_of(binding)))
        for name, alternate in self._alternates.items():
            onward[name].append((alternate, Messages()))
        return onward

    @cached_property
    def _upstream(self) -> defaultdict[str, list[tuple[str, Messages]]]:
        back = defaultdict(list)
        for name, onward in self._downstream.items():
            for other, messages in onward:
                back[other].append((name, messages))
        return back

    @staticmethod
    def _reachable(found: list[str], messages: Messages, edges: dict[str, list[tuple[str, Messages]]]) -> Iterator[str]:
        seen = set(found)
        for name in found:
            yield name
            for other, let_through in edges.get(name, ()):
                if other not in seen and messages.overlap(let_through):
                    seen.add(other)
                    found.append(other)
