"""Whether messages that were set aside are kept, followed through as many queues as pass them on."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from warren.topology.flow.cycles import MOST_STOPS, Cycle, find_cycle
from warren.topology.flow.graph import Flow
from warren.topology.flow.routing import Route
from warren.topology.flow.settings import RABBITMQ_DEFAULT, Death, Setting
from warren.topology.flow.shovels import Shovel
from warren.topology.model.objects import Entity, Key
from warren.topology.policies.shared import is_warrens


@dataclass(frozen=True)
class Intent:
    """What resources ask for. A loss that was asked for is no finding."""

    declared: Mapping[Key, Entity] = field(default_factory=dict)
    """The queues and exchanges that have a resource of their own, as its spec gives them."""
    policies: Container[str] = frozenset()
    """Policies that resources declare, apart from Warren's shared ones."""
    scaled_to_zero: Container[str] = frozenset()
    """Queues whose Worker may have no replica."""


class Loss(NamedTuple):
    queue: str
    how: str
    """The rest of a sentence that starts with the queue's name."""
    remedy: str


def remedy_for(setting: Setting) -> str:
    if setting.source.startswith("argument"):
        return "An argument cannot change, so use a queue without it"
    return f"Have {setting.source} leave that queue out"


class Losses:
    def __init__(self, flow: Flow, intent: Intent) -> None:
        self._flow = flow
        self._intent = intent
        self._found: dict[tuple[Route, str | None], Loss | None] = {}
        self._cycles: dict[str, Cycle | None] = {}
        self._stops = 0

    def asked(self, queue: str, setting: Setting) -> bool:
        if setting.policy is not None:
            # The policies of a flow that was built from files stand for what the files say.
            return not self._flow.complete or is_warrens(setting.policy) or setting.policy in self._intent.policies
        declared = self._intent.declared.get(Key("queue", queue))
        return declared is not None and setting.source.removeprefix("argument ") in declared.arguments

    def cycle(self, queue: str) -> Cycle | None:
        # RabbitMQ 4 gives every quorum queue a delivery limit. That alone does not make a fault of the usual retry
        # loop, in which consumers reject, a queue with a TTL waits, and the message returns.
        if queue not in self._cycles:
            stated = find_cycle(self._flow, queue, self._stated_deaths)
            self._cycles[queue] = stated or find_cycle(self._flow, queue, self._deaths_without_waiting)
        return self._cycles[queue]

    def _stated_deaths(self, queue: str) -> dict[Death, Setting]:
        return {
            death: setting
            for death, setting in self._flow.settings(queue).exits.items()
            if setting and setting.source != RABBITMQ_DEFAULT
        }

    def _deaths_without_waiting(self, queue: str) -> list[Death]:
        settings = self._flow.settings(queue)
        return [] if settings.message_ttl else [death for death in settings.exits if death is not Death.REJECTED]

    def on(self, route: Route, key: str | None) -> Loss | None:
        """How messages on this route are lost. None if any queue may keep a copy, or discards it as asked."""
        if (route, key) not in self._found:
            self._stops = 0
            self._found[route, key] = self._lost_by_all(route, key, ())
        return self._found[route, key]

    def _lost_by_all(self, route: Route, key: str | None, trail: tuple[str, ...]) -> Loss | None:
        losses = []
        for name in () if route.unknown else self._flow.reached(route):
            if (loss := self._lost_in(name, key, trail)) is None:
                return None
            losses.append(loss)
        return losses[0] if losses else None

    def _lost_in(self, name: str, key: str | None, trail: tuple[str, ...]) -> Loss | None:
        queue, settings = self._flow.queue(name), self._flow.settings(name)
        self._stops += 1
        if queue is None or self._stops > MOST_STOPS:
            return None
        if name in trail:
            reported = any(self._has_resource(each) and self.cycle(each) for each in trail[trail.index(name) :])
            return None if reported else Loss(name, "RabbitMQ does not deliver them to twice", "Break that cycle")
        declared = self._intent.declared.get(queue.key)
        if not queue.lasting and (declared is None or declared.lasting):
            how = "is transient, exclusive or auto-delete, and vanishes with them"
            return Loss(name, how, "Replace it with a durable queue, or name another")
        if settings.expires and not self.asked(name, settings.expires):
            return Loss(name, f"is deleted with them when unused, by {settings.expires}", remedy_for(settings.expires))
        if trail and settings.refuses_when_full and self._is_refused(trail[-1], queue):
            return Loss(name, f"refuses them when full, by {settings.length_limits[0]}", "Remove that limit")
        for shovel in self._flow.draining(name):
            if loss := self._lost_by_shovel(name, shovel, key, trail):
                return loss
        for setting in settings.retention:
            if not self.asked(name, setting):
                return self._discarded(name, setting)
        deaths = self._stated_deaths(name).items()
        return next(filter(None, (self._lost_by(name, *death, key, trail) for death in deaths)), None)

    def _lost_by_shovel(self, name: str, shovel: Shovel, key: str | None, trail: tuple[str, ...]) -> Loss | None:
        onward, published = self._flow.shovelled(shovel, key), shovel.publishes(key)
        # A shovel publishes afresh, so RabbitMQ does deliver to a queue that they have been in.
        if onward is None or published is None or not onward.queues.isdisjoint((*trail, name)):
            return None
        if onward.nowhere:
            return Loss(
                name, f"the shovel {shovel.name!r} drains to no queue", "Give that shovel's destination a route"
            )
        if loss := self._lost_by_all(onward, published[1], ()):
            return Loss(name, f"the shovel {shovel.name!r} drains to {loss.queue!r}, which {loss.how}", loss.remedy)
        return None

    def _is_refused(self, sender: str, full: Entity) -> bool:
        enforced = full.type != "quorum" or self._flow.settings(sender).holds_dead_letters
        return enforced and not self._has_resource(sender)

    def _has_resource(self, queue: str) -> bool:
        return Key("queue", queue) in self._intent.declared

    def _discarded(self, name: str, setting: Setting) -> Loss:
        return Loss(name, f"discards them by {setting}", remedy_for(setting))

    def _lost_by(
        self, name: str, death: Death, setting: Setting, key: str | None, trail: tuple[str, ...]
    ) -> Loss | None:
        settings, onward = self._flow.settings(name), self._flow.dead_letter(name, death, key)
        if onward is None:
            return None if self.asked(name, setting) else self._discarded(name, setting)
        if self._has_resource(name) and (key is None or settings.dead_letter_key is not None):
            return None  # It reports on its own dead letters, and knows as much of them as is known here.
        if onward.nowhere:
            remedy = f"Give the dead letters of {name!r} a route"
            return Loss(name, f"dead-letters them by {setting.key} to no queue", remedy)
        if loss := self._lost_by_all(onward, settings.key_after(key), (*trail, name)):
            return Loss(name, f"passes them on by {setting.key} to {loss.queue!r}, which {loss.how}", loss.remedy)
        return None
