"""Ways in which the source loses or loops messages. They are carried over as they are, and reported."""

from warren.api.base import Json
from warren.api.names import is_warrens_exchange
from warren.importers.source import Level, Source
from warren.topology.flow.findings import Findings
from warren.topology.flow.graph import Flow
from warren.topology.flow.losses import Intent
from warren.topology.model.objects import Binding, Entity, Key


def report(found: Source, in_effect: dict[str | None, dict[Key, tuple[Entity, Json]]], major: int | None) -> None:
    bindings: dict[str | None, list[Binding]] = {vhost: [] for vhost in in_effect}
    for b in found.bindings:
        destination = Key(b.destination_type, b.destination)
        bindings.setdefault(b.vhost, []).append(Binding.of(b.exchange, destination, b.routing_key, b.arguments))
    for vhost, objects in in_effect.items():
        _Vhost(found, vhost, objects, bindings[vhost], major).check()


class _Vhost:
    def __init__(
        self,
        found: Source,
        name: str | None,
        objects: dict[Key, tuple[Entity, Json]],
        bindings: list[Binding],
        major: int | None,
    ) -> None:
        self._found, self._name, self._objects = found, name, objects
        self._flow = Flow.declared(objects.values(), bindings, (major or 0,))
        self._findings = Findings(self._flow, Intent({key: entity for key, (entity, _) in objects.items()}))

    def check(self) -> None:
        for entity, keys in self._objects.values():
            if entity.key.kind == "queue":
                self._dead_letters(entity, keys)
            elif (alternate := self._flow.alternate(entity)) and self._is_missing(alternate):
                message = f"its alternate exchange {alternate!r} is not declared, and without it messages are dropped."
                self._missing(entity, "alternate-exchange" in keys, message)
            for risk in self._findings.of(entity.key):
                self._note(entity, f"{risk.message} ({risk.reason})")

    def _is_missing(self, exchange: str) -> bool:
        return not (exchange == "" or self._flow.router.exchange(exchange) or is_warrens_exchange(exchange))

    def _note(self, entity: Entity, message: str, level: Level = Level.SOURCE_PROBLEM) -> None:
        declared = self._found.queues if entity.key.kind == "queue" else self._found.exchanges
        item = declared.get((self._name, entity.key.name))
        self._found.note_about(level, item.origin if item else None, *entity.key, message)

    def _missing(self, entity: Entity, by_policy: bool, message: str) -> None:
        if by_policy:
            self._note(entity, f"{message} Warren waits for it: declare it, or remove the route.", Level.LOST)
        else:
            self._note(entity, message)

    def _dead_letters(self, queue: Entity, keys: Json) -> None:
        """What is no finding of the model, but is seldom meant."""
        name = queue.key.name
        settings, route = self._flow.settings(name), self._flow.dead_letter(name)
        exchange, key = settings.dead_letter_exchange, settings.dead_letter_key
        by_policy = "dead-letter-exchange" in keys or "dead-letter-routing-key" in keys
        if exchange is None or route is None:
            if settings.delivery_limit:
                self._note(
                    queue, "a delivery limit (20 by default on RabbitMQ 4) but no dead-letter route: it drops messages."
                )
        elif self._is_missing(exchange):
            message = f"its dead-letter exchange {exchange!r} is not declared, and without it dead letters are dropped."
            self._missing(queue, by_policy, message)
        elif exchange == "" and key and not route.queues:
            self._missing(queue, by_policy, f"its dead letters go to the queue {key!r}, which is not declared.")
        elif name in route.queues and not settings.forwards:
            self._note(
                queue,
                "its dead letters come back to it at once, so a rejected message loops. A policy's pattern may match "
                "more than was meant.",
            )
