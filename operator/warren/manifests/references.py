"""The queues, exchanges and upstreams that a resource names, and whether another resource declares them."""

import difflib
from collections.abc import Iterator
from typing import Any

from warren.api.binding import BindingSpec
from warren.api.exchange import ExchangeSpec
from warren.api.names import DEAD_LETTER_SUFFIX
from warren.api.queue import QueueBinding, QueueSpec
from warren.api.resource import Ref, Resource
from warren.api.shovel import ShovelSpec
from warren.api.user import UserSpec
from warren.manifests.layout import Layout
from warren.topology.flow.routing import BUILT_IN
from warren.topology.kinds import claimed_key
from warren.topology.kinds.shovel import local_key
from warren.topology.kinds.upstream_names import UPSTREAM, named_upstream, policy_keys_of
from warren.topology.model.objects import Key

Path = tuple[str | int, ...]

_MOST_HINTS = 20
"""Each compares a name with all others."""


def bindings_of(resource: Resource[Any]) -> Iterator[tuple[Path, BindingSpec | QueueBinding]]:
    if isinstance(resource.spec, BindingSpec):
        yield ("spec",), resource.spec
    elif isinstance(resource.spec, QueueSpec):
        yield from ((("spec", "bindings", index), each) for index, each in enumerate(resource.spec.bindings or ()))


def references(resource: Resource[Any]) -> Iterator[tuple[Path, Key]]:
    return ((path, key) for path, key in _named(resource) if key.name)


def _named(resource: Resource[Any]) -> Iterator[tuple[Path, Key]]:
    def exchange(name: object, *path: str | int) -> tuple[Path, Key]:
        return ("spec", *path), Key("exchange", name if isinstance(name, str) else "")

    def queue(name: object, *path: str | int) -> tuple[Path, Key]:
        return ("spec", *path), Key("queue", name if isinstance(name, str) else "")

    for path, binding in bindings_of(resource):
        yield (*path, "exchange"), Key("exchange", binding.exchange)
    if upstream := named_upstream(resource):
        yield ("spec", policy_keys_of(resource)[0], UPSTREAM), upstream
    spec = resource.spec
    if isinstance(spec, BindingSpec):
        yield queue(spec.to_queue, "toQueue")
        yield exchange(spec.to_exchange, "toExchange")
    elif isinstance(spec, ExchangeSpec):
        yield exchange(spec.alternate_exchange, "alternateExchange")
        yield exchange((spec.arguments or {}).get("alternate-exchange"), "arguments", "alternate-exchange")
    elif isinstance(spec, QueueSpec):
        if route := spec.dead_letter:
            yield exchange(route.exchange, "deadLetter", "exchange")
            yield queue(route.exchange == "" and route.routing_key, "deadLetter", "routingKey")
        through, key = (f"x-dead-letter-{part}" for part in ("exchange", "routing-key"))
        arguments = spec.arguments or {}
        yield exchange(arguments.get(through), "arguments", through)
        yield queue(arguments.get(through) == "" and arguments.get(key), "arguments", key)
    elif isinstance(spec, ShovelSpec):
        for field, end in (("source", spec.source), ("destination", spec.destination)):
            if key_of_end := local_key(end):
                yield (
                    ("spec", field, "queue" if end.queue else "exchange" if end.exchange else "routingKey"),
                    key_of_end,
                )
    elif isinstance(spec, UserSpec):
        yield from (queue(name, "consume", index) for index, name in enumerate(spec.consume or ()))
        yield from (exchange(name, "publish", index) for index, name in enumerate(spec.publish or ()))
        yield from (exchange(name, "subscribe", index) for index, name in enumerate(spec.subscribe or ()))
        for index, each in enumerate(spec.topic_permissions or ()):
            yield exchange(each.exchange, "topicPermissions", index, "exchange")


class Declared:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._hints = 0
        self._keys: dict[tuple[object, str], set[Key]] = {}
        self._brokers: dict[tuple[str, Key], Ref] = {}
        for place, scope in layout.scopes.items():
            keys = self._keys[place] = {each.key for desired in scope.resources for each in desired.objects}
            # A resource whose spec has problems still counts, or one mistake would be reported many times.
            for key in (claimed_key(desired.resource) for desired in scope.resources if desired.resource.spec is None):
                keys.update([key, Key(key.kind, key.name + DEAD_LETTER_SUFFIX)] if key else [])
            self._brokers.update(((scope.vhost, key), scope.broker) for key in keys)

    def _in_same_vhost(self, resource: Resource[Any]) -> set[Key]:
        return self._keys.get(self._layout.place(resource), set())

    def has(self, resource: Resource[Any], key: Key) -> bool:
        made_by_plugin = key.kind == "exchange" and key.name.startswith("amq.rabbitmq.")
        return key in BUILT_IN or made_by_plugin or key in self._in_same_vhost(resource)

    def is_stream(self, resource: Resource[Any], name: str) -> bool:
        scope = self._layout.scopes.get(self._layout.place(resource))
        return bool(scope and (found := scope.entities.get(Key("queue", name))) and found.type == "stream")

    def partitions(self, resource: Resource[Any], name: str) -> list[str]:
        """The streams of the super stream of this name, if there is one."""
        scope = self._layout.scopes.get(self._layout.place(resource))
        exchange = scope.entities.get(Key("exchange", name)) if scope else None
        if not (scope and exchange and exchange.arguments.get("x-super-stream")):
            return []
        return [binding.destination.name for binding in scope.flow.router.bindings_of(name)]

    def through_another_broker(self, resource: Resource[Any], key: Key) -> Ref | None:
        other = self._brokers.get((self._layout.vhost(resource), key))
        return None if {other, resource.broker} <= self._layout.resources.keys() else other

    def hint(self, resource: Resource[Any], key: Key) -> str:
        self._hints += 1
        if self._hints <= _MOST_HINTS:
            for (_, vhost), keys in self._keys.items():
                if key in keys and vhost != self._layout.vhost(resource):
                    return f"it is in vhost {vhost!r}, so check vhost and the Broker's defaultVhost"
            named = self._layout.resources.get(Ref(key.kind.capitalize(), resource.namespace, key.name))
            if named and named.object_name != key.name:
                return f"use its name on the broker, {named.object_name!r}"
            names = [each.name for each in (*self._in_same_vhost(resource), *BUILT_IN) if each.kind == key.kind]
            if close := difflib.get_close_matches(key.name, names, n=1, cutoff=0.75):
                return f"did you mean {close[0]!r}?"
        return "add it, or correct the name"
