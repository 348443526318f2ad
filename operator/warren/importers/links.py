"""Shovels and federation upstreams. Their URIs hold passwords, so they go into Secrets, and never into a note."""

from typing import Any
from urllib.parse import unquote

from warren.api.base import Json
from warren.api.policy_keys import MILLISECONDS
from warren.importers.resources import ImportedResource, assign_names
from warren.importers.source import Level, Link, Source
from warren.topology.kinds.shovel import SELF_DELETING

_KINDS = {"shovel": "Shovel", "federation-upstream": "FederationUpstream"}


def links(found: Source, *, with_secrets: bool) -> list[ImportedResource]:
    pairs = [
        (link, ImportedResource(_KINDS[link.component], link.origin, link.origin.name or link.name, {}, link.vhost))
        for link in found.links.values()
    ]
    for link, imported in pairs:
        imported.object_name = link.name
    assign_names(imported for _, imported in pairs)  # The Secrets are named after them.
    return [imported for link, imported in pairs if _Converter(found, link, imported).convert(with_secrets)]


class _Converter:
    """Takes the keys that have a field out of the link's definition. What is left goes into `extra`."""

    def __init__(self, found: Source, link: Link, imported: ImportedResource) -> None:
        self._found, self._link, self._imported = found, link, imported
        self._keys = {key: value for key, value in link.definition.items() if value not in (None, {}, [])}
        self._secret = link.uri_secret or f"{imported.name[:200].rstrip('.-')}-{link.component}"
        self._uris: dict[str, str] = {}

    def convert(self, with_secrets: bool) -> bool:
        ends = (self._keys.pop(key, "never") for key in SELF_DELETING)
        if any(end != "never" for end in list(ends)):
            self._note(Level.LOST, "left out, as it deletes itself when it is done. Warren would start it again.")
            return False
        spec = self._shovel() if self._link.component == "shovel" else self._upstream()
        spec["ackMode"] = self._take("ack-mode", unless="on-confirm")
        older = self._take("prefetch-count")
        spec["prefetch"] = self._keys.pop("src-prefetch-count", older)
        if (delay := self._take("reconnect-delay")) == 0:
            self._note(Level.NOTE, "it gave up after a failure, and will now connect again after 5 s.")
        elif delay is not None:
            spec["reconnectDelay"] = MILLISECONDS.to_field(1000 * delay if type(delay) is int else delay)
        spec["extra"] = self._keys or None
        self._imported.spec = {field: value for field, value in spec.items() if value is not None}
        if self._uris and with_secrets:
            self._imported.secret = (self._secret, self._uris)
        elif self._uris:
            where = f"the Secret {self._secret}, under {' and '.join(self._uris)}"
            self._note(Level.NOTE, f"Warren needs its present URIs in {where}. --secrets writes that Secret.")
        return True

    def _note(self, level: Level, message: str) -> None:
        self._found.note_about(level, self._link.origin, self._link.component, self._link.name, message)

    def _take(self, key: str, unless: object = None) -> Any:
        value = self._keys.pop(key, None)
        return None if value == unless else value

    def _reference(self, key: str, uris: Any) -> Json:
        if not self._link.uri_secret:
            self._uris[key] = "\n".join(map(str, uris if isinstance(uris, list) else [uris or ""]))
        return {"name": self._secret, **({"key": key} if key != "uri" else {})}

    def _shovel(self) -> Json:
        return {"source": self._end("src"), "destination": self._end("dest")}

    def _end(self, side: str) -> Json:
        named = {"queue": "queue", "exchange": "exchange", "routingKey": "exchange-key"}
        end = {field: value for field, key in named.items() if (value := self._take(f"{side}-{key}")) is not None}
        if self._keys.get(f"{side}-protocol") == "amqp091":
            del self._keys[f"{side}-protocol"]
        uris = self._take(f"{side}-uri")
        if not (end and _is_own_vhost(uris, self._link.vhost)):
            end["uriSecretRef"] = self._reference(f"{side}Uri", uris)
        # Only an end with a URI of its own may go on declaring its queue, and only if it asks to.
        predeclared = self._take(f"{side}-predeclared")
        if "uriSecretRef" in end and predeclared is False:
            self._keys[f"{side}-predeclared"] = False
        elif "queue" in end and not predeclared and not ("uriSecretRef" in end and f"{side}-queue-args" in self._keys):
            self._note(Level.NOTE, "it waits for a queue that is missing, where it used to declare one.")
        return end

    def _upstream(self) -> Json:
        return {
            "uriSecretRef": self._reference("uri", self._take("uri")),
            "exchange": self._take("exchange", unless=""),
            "queue": self._take("queue", unless=""),
            "maxHops": self._take("max-hops"),
            "expires": MILLISECONDS.to_field(self._take("expires")),
            "messageTTL": MILLISECONDS.to_field(self._take("message-ttl")),
        }


def _is_own_vhost(uris: Any, vhost: str | None) -> bool:
    """A URI with no host or login stands for the broker itself, and with no path for its vhost "/"."""
    uri = uris[0] if isinstance(uris, list) and len(uris) == 1 else uris
    if uri == "amqp://":
        return vhost == "/"
    return isinstance(uri, str) and uri.startswith("amqp:///") and unquote(uri.removeprefix("amqp:///")) == vhost
