"""Where a message goes, worked out as RabbitMQ does. A property test compares the two."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warren.api.base import Json
from warren.topology.model.objects import Binding, Entity, Key, canonical

BUILT_IN = {
    Key("exchange", name): Entity(Key("exchange", name), kind, internal=name == "amq.rabbitmq.trace")
    for name, kind in {
        "amq.direct": "direct",
        "amq.fanout": "fanout",
        "amq.topic": "topic",
        "amq.headers": "headers",
        "amq.match": "headers",
        "amq.rabbitmq.trace": "topic",
    }.items()
}
MATCH_MODES = ("all", "any", "all-with-x", "any-with-x")
LAST_QUEUE, LAST_REASON, LAST_EXCHANGE = "x-last-death-queue", "x-last-death-reason", "x-last-death-exchange"


class Route(NamedTuple):
    queues: frozenset[str] = frozenset()
    """Those that the message is sure to reach."""
    unknown: frozenset[str] = frozenset()
    """Exchanges on the way that cannot be followed: they are not declared, or of a plugin's type."""
    maybe: frozenset[str] = frozenset()
    """Further queues that it reaches or not, depending on something that is not known."""
    exchanges: frozenset[str] = frozenset()
    """All that it may pass."""

    @property
    def nowhere(self) -> bool:
        """Whether it is sure to reach no queue."""
        return not (self.queues or self.maybe or self.unknown)


def routes_as(exchange: Entity) -> str:
    """A delayed exchange routes as the type that its argument names, only later."""
    delayed = exchange.type == "x-delayed-message"
    return str(exchange.arguments.get("x-delayed-type", exchange.type)) if delayed else exchange.type


def parse_header(pair: str) -> tuple[str, Any]:
    """From K=V, where V is JSON if it can be, and else text. Raises ValueError."""
    name, equals, text = pair.partition("=")
    if not name or not equals:
        raise ValueError(f"{pair!r} is not K=V.")
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        value = None
    if name in ("CC", "BCC") and not isinstance(value, list):
        raise ValueError(f"RabbitMQ wants a list, such as {name}='[\"key\"]'.")
    return name, text if value is None else value


def _equal(header: Any, wanted: Any) -> bool:
    # RabbitMQ routes on plain values only, and never takes one type for another.
    if isinstance(header, str):
        return bool(header == wanted)
    return not isinstance(header, list | dict | None) and canonical(header) == canonical(wanted)


class _HeadersBinding(NamedTuple):
    needs_all: bool
    compared: Json
    destination: Key

    def matches(self, headers: Json, *, partial: bool) -> bool | None:
        """None if that depends on a header which `partial` headers leave open."""
        undecided = False
        for name, wanted in self.compared.items():
            if partial and name not in headers:
                undecided = True
            elif _equal(headers.get(name), wanted) != self.needs_all:
                return not self.needs_all
        return None if undecided else self.needs_all


class _HeadersExchange:
    """Bindings that ask for one queue's dead letters are kept by that queue: an exchange may have thousands."""

    def __init__(self, bindings: Iterable[Binding]) -> None:
        self._by_last_queue: dict[str, list[_HeadersBinding]] = defaultdict(list)
        self._others: list[_HeadersBinding] = []
        self.reads_x_headers = False
        for binding in bindings:
            compared = binding.arguments
            mode = str(compared.pop("x-match", "all"))
            if mode.endswith("-with-x"):
                self.reads_x_headers = True
            else:
                compared = {name: value for name, value in compared.items() if not name.startswith("x-")}
            parsed = _HeadersBinding(not mode.startswith("any"), compared, binding.destination)
            if parsed.needs_all and isinstance(queue := compared.get(LAST_QUEUE), str):
                self._by_last_queue[queue].append(parsed)
            else:
                self._others.append(parsed)

    def candidates(self, headers: Json) -> list[_HeadersBinding]:
        if isinstance(queue := headers.get(LAST_QUEUE), str):
            return [*self._by_last_queue.get(queue, ()), *self._others]
        return [*(each for same in self._by_last_queue.values() for each in same), *self._others]


def _words(key: str) -> list[str]:
    return key.split(".") if key else []


@dataclass(eq=False)
class _Trie:
    """Topic patterns by their words, so that a lookup costs the same however many there are."""

    repeats: bool = False
    next: dict[str, "_Trie"] = field(default_factory=dict)
    ends: list[Key] = field(default_factory=list)

    def add(self, pattern: str, destination: Key) -> None:
        node = self
        for word in _words(pattern):
            node = node.next.setdefault(word, _Trie(repeats=word == "#"))
        node.ends.append(destination)

    def find(self, key: str) -> list[Key]:
        nodes = _with_empty_matches([self])
        for word in _words(key):
            onward = (node.next[step] for node in nodes for step in (word, "*") if step in node.next)
            nodes = _with_empty_matches([*onward, *(node for node in nodes if node.repeats)])
        return [destination for node in nodes for destination in node.ends]


def _with_empty_matches(nodes: list[_Trie]) -> set[_Trie]:
    found = set()
    while nodes:
        if (node := nodes.pop()) not in found:
            found.add(node)
            nodes += [node.next["#"]] if "#" in node.next else []
    return found


class _Message(NamedTuple):
    keys: list[str] | None
    headers: Json
    partial: bool
    """Whether it may have other headers too."""

    @classmethod
    def known(cls, key: str, headers: Json) -> "_Message":
        copies = [value for name in ("CC", "BCC") if isinstance(value := headers.get(name), list)]
        keys = [key, *(each for value in copies for each in value if isinstance(each, str))]
        return cls(keys, headers, partial=False)


class Router:
    def __init__(
        self,
        entities: Mapping[Key, Entity],
        bindings: Iterable[Binding],
        alternate: Callable[[Entity], str | None],
        *,
        complete: bool = False,
    ) -> None:
        """With `complete`, what is not among the entities does not exist. Otherwise it may be made elsewhere."""
        self._entities = entities
        self._alternate = alternate
        self._complete = complete
        self._bindings: dict[str, list[Binding]] = defaultdict(list)
        for binding in bindings:
            self._bindings[binding.source].append(binding)
        self._direct: dict[str, dict[str, list[Key]]] = {}
        self._topics: dict[str, _Trie] = {}
        self._headers: dict[str, _HeadersExchange] = {}
        self._followed: dict[tuple[str, str | None], Route] = {}

    def exchange(self, name: str) -> Entity | None:
        key = Key("exchange", name)
        return self._entities.get(key) or BUILT_IN.get(key)

    def bindings_of(self, exchange: str) -> list[Binding]:
        return self._bindings.get(exchange, [])

    def takes_everything(self, exchange: Entity) -> bool:
        bindings = self.bindings_of(exchange.key.name)
        match routes_as(exchange):
            case "direct":
                return False
            case "topic":
                return any(set(each.routing_key.split(".")) == {"#"} for each in bindings)
            case "headers":
                return any(each.arguments in ({}, {"x-match": "all"}) for each in bindings)
        return bool(bindings)

    def route(self, exchange: str, key: str, headers: Json) -> Route:
        """The way of a message whose key and headers are all known."""
        return self._walk(exchange, _Message.known(key, headers))

    def matched(self, exchange: str, key: str, headers: Json) -> set[Key]:
        """One step of that way: the destinations of those bindings of the exchange that are sure to match."""
        entity = self.exchange(exchange)
        onward = self._matching(entity, _Message.known(key, headers)) if entity else None
        return {destination for destination, is_sure in onward or () if is_sure}

    def follow(self, exchange: str, key: str | None, stamped: Mapping[str, str]) -> Route:
        """The way of a message of which only the `x-` headers that RabbitMQ stamped are known, and maybe the key."""
        if route := self._followed.get((exchange, key)):
            return route
        route = self._walk(exchange, _Message(None if key is None else [key], dict(stamped), partial=True))
        if not any(self._headers[name].reads_x_headers for name in route.exchanges if name in self._headers):
            self._followed[exchange, key] = route
        return route

    def _by_name(self, keys: list[str] | None) -> Route:
        found = frozenset(key for key in keys or () if Key("queue", key) in self._entities)
        return Route(found, frozenset([""] if keys is None or not (found or self._complete) else []))

    def _walk(self, exchange: str, message: _Message) -> Route:
        if exchange == "":
            return self._by_name(message.keys)
        sure: set[str] = set()
        maybe: set[str] = set()
        unknown: set[str] = set()
        passed: dict[str, bool] = {}
        waiting = [(Key("exchange", exchange), True)]
        while waiting:
            (kind, name), certain = waiting.pop()
            if kind == "queue":
                (sure if certain else maybe).add(name)
            elif name not in passed or (certain and not passed[name]):
                passed[name] = certain
                entity = self.exchange(name)
                if entity is None:
                    unknown.update([] if self._complete else [name])
                    continue
                onward = self._matching(entity, message)
                if onward is None:
                    unknown.add(name)
                    onward = self._any_binding(name)
                # It is enough that a binding matched, even if that leads to no queue in the end.
                if not any(matched for _, matched in onward) and (alternate := self._alternate(entity)):
                    onward.append((Key("exchange", alternate), not onward))
                waiting += [(destination, certain and matched) for destination, matched in onward]
        return Route(frozenset(sure), frozenset(unknown), frozenset(maybe - sure), frozenset(passed))

    def _any_binding(self, exchange: str) -> list[tuple[Key, bool]]:
        return [(binding.destination, False) for binding in self._bindings[exchange]]

    def _matching(self, exchange: Entity, message: _Message) -> list[tuple[Key, bool]] | None:
        """The destinations whose binding may match, each with whether it is sure to."""
        name, keys = exchange.key.name, message.keys
        match routes_as(exchange):
            case "fanout":
                return [(binding.destination, True) for binding in self._bindings[name]]
            case "direct" if keys is None:
                return self._any_binding(name)
            case "direct" if keys:
                return [(each, True) for key in keys for each in self._by_key(name).get(key, ())]
            case "topic" if keys is None:
                return [(b.destination, set(b.routing_key.split(".")) == {"#"}) for b in self._bindings[name]]
            case "topic" if keys:
                return [(each, True) for key in keys for each in self._trie(name).find(key)]
            case "headers":
                if name not in self._headers:
                    self._headers[name] = _HeadersExchange(self._bindings[name])
                return [
                    (binding.destination, matched is True)
                    for binding in self._headers[name].candidates(message.headers)
                    if (matched := binding.matches(message.headers, partial=message.partial)) is not False
                ]
        return None

    def _by_key(self, exchange: str) -> dict[str, list[Key]]:
        if exchange not in self._direct:
            by_key = self._direct[exchange] = {}
            for binding in self._bindings[exchange]:
                by_key.setdefault(binding.routing_key, []).append(binding.destination)
        return self._direct[exchange]

    def _trie(self, exchange: str) -> _Trie:
        if exchange not in self._topics:
            trie = self._topics[exchange] = _Trie()
            for binding in self._bindings[exchange]:
                trie.add(binding.routing_key, binding.destination)
        return self._topics[exchange]
