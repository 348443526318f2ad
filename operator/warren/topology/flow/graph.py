"""One vhost as a graph: exchanges, bindings, queues with the settings in effect, and the ways out of each queue.

Whatever asks where a message ends up asks this. Where the answer depends on a plugin's exchange, or on a key or
header that only the message knows, the route says so and nothing is claimed. All is worked out on first use.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

from warren.api.base import Json
from warren.api.names import is_dead_letter_exchange, is_last_dead_letter_exchange, is_return_exchange
from warren.api.policy_keys import Version
from warren.topology.flow.routing import LAST_EXCHANGE, LAST_QUEUE, LAST_REASON, Route, Router, routes_as
from warren.topology.flow.settings import Death, QueueSettings, queue_settings
from warren.topology.flow.shovels import Shovel
from warren.topology.kinds.federation import federated
from warren.topology.kinds.links import SHOVEL, Link
from warren.topology.model.objects import Binding, Entity, Key, Policy, Snapshot, canonical
from warren.topology.policies.effective import Effects
from warren.topology.policies.matching import Matcher
from warren.topology.policies.shared import dead_letter_source

_NO_QUEUE = QueueSettings(consumable=False)


class DeadLetters(NamedTuple):
    """Those dead letters of a queue that go the same way. None stands for any reason, or any key."""

    death: Death | None
    key: str | None
    route: Route


def _exact(exchange_type: str, key: str) -> str | None:
    """The key of a binding, if it lets in only messages that have it."""
    literal = exchange_type == "direct" or (exchange_type == "topic" and {"*", "#"}.isdisjoint(key.split(".")))
    return key if literal else None


def shovels_in(snapshot: Snapshot) -> dict[Key, Shovel]:
    found: dict[Key, Link] = {key: each for key, each in snapshot.objects.items() if key.kind == SHOVEL}
    return {key: Shovel.of(key.name, link.vhost, link.value) for key, link in found.items()}


class _Alternates:
    """Gives the name of an exchange's alternate exchange."""

    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._known: dict[str, str | None] = {}

    def __call__(self, exchange: Entity) -> str | None:
        if exchange.key.name not in self._known:
            name = self._effects.now(exchange, "alternate-exchange")
            self._known[exchange.key.name] = name if isinstance(name, str) else None
        return self._known[exchange.key.name]


class Flow:
    def __init__(self, snapshot: Snapshot, version: Version, *, complete: bool = True) -> None:
        """`complete` is false for files, since what they do not declare may be made elsewhere."""
        self.snapshot = snapshot
        self.version = version
        self.complete = complete
        self._effects = Effects(snapshot, version)
        self._operator_policies = Matcher(snapshot.operator_policies)
        self._settings: dict[str, QueueSettings] = {}
        self._shared_settings: dict[tuple[object, ...], QueueSettings] = {}
        self._reached: dict[Route, list[str]] = {}
        self._forwarding: dict[frozenset[str], list[str]] = {}
        # No method, since the router keeps it: in a reference cycle, old snapshots would pile up.
        self.alternate = _Alternates(self._effects)

    @classmethod
    def declared(
        cls,
        objects: Iterable[tuple[Entity, Json]],
        bindings: Iterable[Binding],
        version: Version,
        rest: Snapshot | None = None,
    ) -> Self:
        """The vhost that files describe: each queue and exchange with the keys of its policy.

        `rest` has their other policies and their shovels.
        """
        rest = rest or Snapshot()
        entities, policies, effects = {}, dict(rest.policies), Effects(rest, version)
        for entity, definition in objects:
            name = canonical(definition)
            policies[name] = Policy(name, "^$", entity.apply_to, 0, definition)
            other = None if definition else effects.foreign(entity)
            entities[entity.key] = replace(entity, policy=other.name if other else name)
        snapshot = replace(rest, entities=entities, bindings=dict.fromkeys(bindings, ""), policies=policies)
        return cls(snapshot, version, complete=False)

    @cached_property
    def shovels(self) -> Mapping[Key, Shovel]:
        return shovels_in(self.snapshot)

    @cached_property
    def _draining(self) -> Mapping[Key | None, list[Shovel]]:
        by_source = defaultdict(list)
        for shovel in self.shovels.values():
            by_source[shovel.source].append(shovel)
        return by_source

    def draining(self, queue: str) -> list[Shovel]:
        return self._draining.get(Key("queue", queue), [])

    def shovelled(self, shovel: Shovel, key: str | None) -> Route | None:
        """Where the shovel takes a message with this key. None if that is outside this vhost."""
        published = shovel.publishes(key)
        return self.router.follow(*published, {}) if published else None

    def keys_into(self, shovel: Shovel) -> list[str | None]:
        """The keys of the messages that it takes, with None for those that are left open."""
        if shovel.source and shovel.source.kind == "queue":
            return self._known_keys(shovel.source.name)
        exchange = self.router.exchange(shovel.source.name) if shovel.source else None
        return [_exact(routes_as(exchange) if exchange else "", shovel.source_key or "")]

    @cached_property
    def router(self) -> Router:
        return Router(self.snapshot.entities, self.snapshot.bindings, self.alternate, complete=self.complete)

    def queue(self, name: str) -> Entity | None:
        return self.snapshot.entities.get(Key("queue", name))

    def settings(self, name: str) -> QueueSettings:
        if (known := self._settings.get(name)) is None:
            queue = self.queue(name)
            known = self._settings[name] = self._settings_of(queue) if queue else _NO_QUEUE
        return known

    def _settings_of(self, queue: Entity) -> QueueSettings:
        """Most queues of a vhost have the same settings as many others."""
        policy = self._policy(queue)
        imposed = (each.policy.name for each in self._operator_policies.matching(queue))
        alike = (queue.type, policy and policy.name, repr(queue.arguments), queue.operator_policy, *imposed)
        if alike not in self._shared_settings:
            self._shared_settings[alike] = queue_settings(self._effects, queue, policy)
        return self._shared_settings[alike]

    def _policy(self, queue: Entity) -> Policy | None:
        """RabbitMQ does not report the policy of a queue that is down, so that one is worked out."""
        if queue.running or queue.policy:
            return self._effects.policy(queue)
        return next((match.policy for match in self._all_policies.matching(queue) if not match.doubt), None)

    @cached_property
    def _all_policies(self) -> Matcher:
        return Matcher(self.snapshot.policies)

    def unroutable(self, exchange: Entity) -> Route | None:
        """Where the messages go that match none of its bindings. None without an alternate exchange."""
        alternate = self.alternate(exchange)
        return None if alternate is None else self.router.follow(alternate, None, {})

    def dead_letter(
        self, queue: str, death: Death | None = None, key: str | None = None, came_through: str | None = None
    ) -> Route | None:
        """Where a message goes that dies in this queue, given what is known of it. None if the queue discards it."""
        return self._dead_letter(queue, self.settings(queue), death, key, came_through)

    def _dead_letter(
        self, queue: str, settings: QueueSettings, death: Death | None, key: str | None, came_through: str | None
    ) -> Route | None:
        if settings.dead_letter_exchange is None:
            return None
        stamped = {LAST_QUEUE: queue}
        if death:
            stamped[LAST_REASON] = death.value
        if came_through is not None:
            stamped[LAST_EXCHANGE] = came_through
        return self.router.follow(settings.dead_letter_exchange, settings.key_after(key), stamped)

    def dead_letters(self, queue: str) -> list[DeadLetters]:
        """All of a queue's dead letters, told apart by reason and key only where that can change their way."""
        route = self.dead_letter(queue)
        if route is None:
            return []
        settings = self.settings(queue)
        if not (route.maybe or route.unknown):
            return [DeadLetters(None, settings.dead_letter_key, route)]
        keys = [settings.dead_letter_key] if settings.dead_letter_key is not None else self._known_keys(queue)
        found = []
        for key in keys:
            routes = {death: each for death in settings.exits if (each := self.dead_letter(queue, death, key))}
            if len(set(routes.values())) == 1:
                found.append(DeadLetters(None, key, routes[Death.REJECTED]))
            else:
                found += [DeadLetters(death, key, each) for death, each in routes.items()]
        # Warren's wait queues only put off the end, which is the queue's own dead-letter queue.
        for exchange in filter(is_last_dead_letter_exchange, sorted(route.exchanges)):
            last = self.router.follow(exchange, None, {LAST_QUEUE: queue})
            found[:0] = [DeadLetters(None, settings.dead_letter_key, last)] if last.queues else []
        return found

    def reached(self, route: Route) -> list[str]:
        """All the queues that it may reach, in order."""
        if route not in self._reached:
            self._reached[route] = sorted(route.queues | route.maybe)
        return self._reached[route]

    def forwarding(self, queues: frozenset[str]) -> list[str]:
        """Those of the queues that can dead-letter a message which nobody has rejected."""
        if queues not in self._forwarding:
            self._forwarding[queues] = sorted(name for name in queues if self.settings(name).forwards)
        return self._forwarding[queues]

    @cached_property
    def _inflow(self) -> Mapping[Key, list[Binding]]:
        inflow = defaultdict(list)
        for binding in self.snapshot.bindings:
            inflow[binding.destination].append(binding)
        return inflow

    def _routes_as(self, binding: Binding) -> str:
        source = self.router.exchange(binding.source)
        return routes_as(source) if source else ""

    def _feeds(self, queue: str) -> list[Binding]:
        """The bindings that bring the queue new messages, unlike those by which its own retries return."""
        return [each for each in self._inflow.get(Key("queue", queue), ()) if not is_return_exchange(each.source)]

    @cached_property
    def _addressed_by_name(self) -> set[str | None]:
        """The queues that a link or another queue's dead letters reach through the default exchange."""
        queues = (self.settings(key.name) for key in self.snapshot.entities if key.kind == "queue")
        ends = (shovel.destination for shovel in self.shovels.values())
        return {
            *(settings.dead_letter_key for settings in queues if settings.dead_letter_exchange == ""),
            *(end.name for end in ends if end and end.kind == "queue"),
            *(key.name for key in federated(self.snapshot) if key.kind == "queue"),
        }

    def _known_keys(self, queue: str, *, look_back: bool = True) -> list[str | None]:
        """The keys that its messages arrive with, with None for those that are left open.

        A queue with no binding is reached by its name alone, and a dead letter brings the key that it had.
        """
        keys: set[str | None] = set()
        for binding in self._feeds(queue):
            if look_back and (source := dead_letter_source(binding)):
                keys.update(map(self.settings(source.name).key_after, self._known_keys(source.name, look_back=False)))
            else:
                keys.add(_exact(self._routes_as(binding), binding.routing_key))
        if not keys or queue in self._addressed_by_name:
            keys.add(queue)
        return sorted(keys, key=lambda key: (key is None, key))

    def sample_keys(self, queue: str) -> list[str]:
        """The keys that its messages are known to have, and its topic patterns, each of which matches itself."""
        patterns = (each.routing_key for each in self._feeds(queue) if self._routes_as(each) == "topic")
        return sorted({*patterns, *(key for key in self._known_keys(queue) if key is not None)})

    def senders(self, target: Key) -> set[Key]:
        """The queues and exchanges that may send dead or unroutable messages to or through `target`, and the
        shovels that publish to it.

        Deletion asks this, so unlike a finding it counts whatever is possible.
        """
        return {sender for group in self._senders.get(target, ()) for sender in group}

    @cached_property
    def _senders(self) -> Mapping[Key, list[set[Key]]]:
        by_route: dict[Route, set[Key]] = defaultdict(set)
        for sender, route in self._sent():
            by_route[route].add(sender)
        senders = defaultdict(list)
        for route, group in by_route.items():
            for name in route.queues | route.maybe:
                senders[Key("queue", name)].append(group)
            for name in route.exchanges:
                senders[Key("exchange", name)].append(group)
        return senders

    def _sent(self) -> Iterator[tuple[Key, Route]]:
        for key, entity in self.snapshot.entities.items():
            if key.kind == "exchange" and is_dead_letter_exchange(key.name):
                continue  # It only passes on the dead letters of queues, whose own routes say where each one goes.
            routes = [self.unroutable(entity)] if key.kind == "exchange" else self._possible_routes(entity)
            yield from ((key, route) for route in routes if route)
        for key, shovel in self.shovels.items():
            if end := shovel.destination:
                names = frozenset([end.name])
                yield key, Route(names) if end.kind == "queue" else Route(exchanges=names)
        # Warren binds a dead-letter queue before the policy that uses the binding is in effect.
        for binding in self.snapshot.bindings:
            if (source := dead_letter_source(binding)) and source in self.snapshot.entities:
                yield source, Route(frozenset([binding.destination.name]))

    def _possible_routes(self, queue: Entity) -> list[Route | None]:
        name, candidates = queue.key.name, [self.settings(queue.key.name)]
        if not queue.running:
            matching = self._all_policies.matching(queue)
            tied = [each.policy for each in matching if each.policy.priority == matching[0].policy.priority]
            candidates += [queue_settings(self._effects, queue, policy) for policy in tied]
        return [
            self._dead_letter(name, settings, None, key, None)
            for settings in candidates
            for key in ([name, *self.sample_keys(name)] if settings.dead_letter_exchange == "" else [None])
        ]
