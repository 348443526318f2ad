"""Moving to today's exchanges what no resource's spec moves there.

A Queue or an Exchange gets a new route like any other edit: the route is made, the policy names it, and `draining`
takes the old one down. A retained one has no spec, so its new route is worked out from the one that it has.

A return exchange keeps its name, because that name is an argument of its wait queues, and the count of each message
that has passed it. One that is internal is deleted and made again. Its wait queues hold what is due in the meantime.
"""

from collections import defaultdict
from functools import cached_property

from warren.api.names import DeadLetterExchange, is_unroutable_exchange
from warren.topology.claims.desired_state import DesiredState
from warren.topology.kinds import wait_queues
from warren.topology.kinds.exchange import unroutable_route
from warren.topology.kinds.queue import dead_letter_exchange
from warren.topology.model.desired import DesiredEntity
from warren.topology.model.objects import Binding, Entity, Key
from warren.topology.policies.shared import Settings, dead_letter_source


def _in_a_group(exchange: DeadLetterExchange) -> DeadLetterExchange:
    return exchange._replace(group=exchange.group or 0)


def _todays_name(exchange: str) -> str:
    found = DeadLetterExchange.named(exchange)
    return _in_a_group(found).name if found else exchange


class Rerouting:
    def __init__(self, state: DesiredState) -> None:
        self._state = state
        self._snapshot = state.snapshot
        self.exchanges: dict[Key, DesiredEntity] = {}
        self.bindings: list[Binding] = []
        """With `exchanges`, what should exist although no resource expands to it."""
        self.targets: dict[Key, Settings] = {}
        """The settings of the retained objects whose new route is complete."""
        self.ways_back: dict[Key, Binding] = {}
        """For each wait queue of a retained queue or of earlier delays, the binding that it needs to the last."""
        self.retained = self._retained()
        for key, settings in self.retained.items():
            (self._reroute_queue if key.kind == "queue" else self._reroute_exchange)(key, settings)
        for queue, found in self._wait_queues.items():
            if queue in state.objects or queue in self.retained:
                for each in found:
                    self._keep_way_back(queue, each)

    def _retained(self) -> dict[Key, Settings]:
        """What Warren's policies list and no active resource has, unless its resource is paused."""
        state, retained = self._state, {}
        for shared in state.shared_policies.own:
            for key in (key for key in shared.members if key not in state.objects and key in self._snapshot.entities):
                owner = state.owners.of(key)
                if shared.settings and not owner.is_paused and not owner.other_broker:
                    retained[key] = shared.settings
        return retained

    @cached_property
    def _wait_queues(self) -> dict[Key, list[Entity]]:
        return wait_queues.by_queue(self._snapshot)

    @cached_property
    def _by_queue(self) -> defaultdict[Key, list[Binding]]:
        """The bindings that carry each queue's dead letters and retries."""
        found = defaultdict(list)
        for binding in self._snapshot.bindings:
            if queue := dead_letter_source(binding) or wait_queues.retried_queue(binding):
                found[queue].append(binding)
        return found

    @cached_property
    def _by_source(self) -> defaultdict[str, list[Binding]]:
        found = defaultdict(list)
        for binding in self._snapshot.bindings:
            found[binding.source].append(binding)
        return found

    def _reroute_queue(self, queue: Key, settings: Settings) -> None:
        bindings, exchanges = [], []
        for binding in self._by_queue[queue]:
            to = binding.destination
            to = to._replace(name=_todays_name(to.name)) if to.kind == "exchange" else to
            bindings.append(binding._replace(source=_todays_name(binding.source), destination=to))
        named = settings.definition.get("dead-letter-exchange")
        for found in filter(None, map(DeadLetterExchange.named, {named, *(each.source for each in bindings)})):
            head = _in_a_group(found)
            exchanges += [*wait_queues.retry_exchanges(head), dead_letter_exchange(head.chain[-1].name)]
        if bindings and self._want(exchanges, bindings) and isinstance(named, str):
            self._point(queue, settings, "dead-letter-exchange", _todays_name(named))

    def _reroute_exchange(self, exchange: Key, settings: Settings) -> None:
        broker_id, named = self._state.broker.id, settings.definition.get("alternate-exchange")
        if is_unroutable_exchange(named, broker_id) and len(onward := self._by_source[str(named)]) == 1:
            alternate, binding = unroutable_route(broker_id, onward[0].destination.name)
            if self._want([alternate], [binding]):
                self._point(exchange, settings, "alternate-exchange", alternate.key.name)

    def _want(self, exchanges: list[DesiredEntity], bindings: list[Binding]) -> bool:
        """Returns whether they are all there."""
        self.exchanges.update((each.key, each) for each in exchanges)
        self.bindings += bindings
        made = all(self._snapshot.has(each.key) and not each.objection(self._snapshot) for each in exchanges)
        return made and all(map(self._snapshot.has, bindings))

    def _point(self, key: Key, settings: Settings, policy_key: str, exchange: str) -> None:
        """In the middle of the move, two policies list it. Any other pair of policies is not this module's doing."""
        listed = [shared.settings for shared in self._state.shared_policies.ours(key)]
        target = Settings.of(settings.apply_to, settings.priority, {**settings.definition, policy_key: exchange})
        moved = {each and Settings.of(*each[:2], {**each.definition, policy_key: exchange}) for each in listed}
        if moved == {target} and set(listed) != {target} and self._snapshot.entities[key].running:
            self.targets[key] = target

    def _keep_way_back(self, queue: Key, wait_queue: Entity) -> None:
        if wait_queue.key not in self._state.objects and not self._state.owners.of(wait_queue.key).other_broker:
            exchange, binding = wait_queues.way_back(queue.name, wait_queues.return_exchange(wait_queue))
            self._want([exchange], [binding])
            self.ways_back[wait_queue.key] = binding

    def internal_return_exchanges(self) -> list[Key]:
        """Those that can be made again now: nothing else is bound to them, and their wait queues lose nothing."""
        safe: dict[Key, bool] = {}
        for queue, found in self._wait_queues.items():
            for each in found:
                exchange = self._snapshot.entities.get(Key("exchange", wait_queues.return_exchange(each)))
                if exchange and exchange.internal and wait_queues.served_queue(exchange) == queue:
                    alone = self._by_source[exchange.key.name] == [Binding(exchange.key.name, queue)]
                    safe[exchange.key] = safe.get(exchange.key, True) and alone and self._holds_what_is_due(each)
        return [key for key in safe if safe[key] and (key in self._state.objects or key in self.exchanges)]

    def _holds_what_is_due(self, wait_queue: Entity) -> bool:
        effects = self._state.effects
        policy = effects.policy(wait_queue)
        return wait_queue.running and effects.holds_dead_letters(wait_queue, policy.definition if policy else {})
