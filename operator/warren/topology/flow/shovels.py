"""The ends of a shovel that are in its own vhost. Of an end elsewhere, nothing is known."""

from typing import NamedTuple, Self
from urllib.parse import unquote

from warren.api.base import Json
from warren.topology.model.objects import Key


def _is_within(uris: object, vhost: str) -> bool:
    """An absent URI is one that is still in its Secret."""

    def names_it(uri: object) -> bool:
        before, _, path = str(uri).partition("?")[0].partition("amqp://")
        return not before and (unquote(path[1:]) == vhost if path.startswith("/") else not path and vhost == "/")

    return bool(uris) and all(map(names_it, uris if isinstance(uris, list) else [uris]))


class Shovel(NamedTuple):
    name: str
    source: Key | None
    source_key: str | None
    """What it binds to a source exchange with."""
    destination: Key | None
    key: str | None
    """What it publishes to a destination exchange with, unless each message keeps its own."""
    confirms: bool = True
    """Whether it acknowledges a message only once the destination has confirmed it."""
    has_temporary_queue: bool = False
    starts_at_the_end: bool = True
    """Of a stream, each time that it connects. RabbitMQ keeps no offset for it."""

    @classmethod
    def of(cls, name: str, vhost: str, value: Json) -> Self:
        def text(key: str) -> str | None:
            return found if isinstance(found := value.get(key), str) else None

        def end(side: str) -> Key | None:
            if not _is_within(value.get(f"{side}-uri"), vhost):
                return None
            if queue := text(f"{side}-queue"):
                return Key("queue", queue)
            exchange, key = text(f"{side}-exchange"), text(f"{side}-exchange-key")
            if exchange == "" and key:
                return Key("queue", key)
            return None if exchange is None else Key("exchange", exchange)

        ends = end("src"), text("src-exchange-key"), end("dest"), text("dest-exchange-key")
        arguments = value.get("src-consumer-args")
        offset = arguments.get("x-stream-offset") if isinstance(arguments, dict) else None
        confirms = text("ack-mode") in (None, "on-confirm")
        return cls(name, *ends, confirms, "src-exchange" in value, offset in (None, "next", "last"))

    def publishes(self, key: str | None) -> tuple[str, str | None] | None:
        """The exchange and the key with which it passes on a message that has this key. None if that is elsewhere."""
        if self.destination is None:
            return None
        if self.destination.kind == "queue":
            return "", self.destination.name
        return self.destination.name, key if self.key is None else self.key
