"""Which messages a command selects."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from warren.messages.headers import (
    DELIVERY_COUNTS,
    SENT_TIME,
    Delivery,
    as_text,
    id_of,
    original_key,
    reason_of,
    source_of,
    time_of,
)
from warren.messages.message import Message
from warren.messages.summary import grouping
from warren.topology.flow.routing import Router
from warren.topology.model.objects import Binding, Key
from warren.topology.model.parking import parking_name

_SET_ON_DELIVERY = DELIVERY_COUNTS | {SENT_TIME}


def fingerprint_of(message: Message) -> str:
    """The same for two messages only if nothing tells them apart, and the same however often one is looked at."""
    headers = sorted(entry for name, entry in message.headers.entries.items() if name not in _SET_ON_DELIVERY)
    fields = sorted(field for field in message.fields.items() if field[0] != "headers")
    digest = hashlib.sha256(repr((message.exchange, message.routing_key, message.died, fields, headers)).encode())
    digest.update(message.sections.bare if message.sections else message.body)
    return digest.hexdigest()[:32]


@dataclass(frozen=True)
class Selection:
    reasons: Collection[str] = ()
    """A message must have died of one of these."""
    headers: Collection[tuple[str, str]] = ()
    """A message must have all of these."""
    source: str | None = None
    """Only messages that died in this queue."""
    include_without_death: bool = False
    """With `source`: also messages that record no death, such as those that an application put there."""
    ids: Collection[str] = ()
    """A message must have one of these, as `id_of` gives them."""
    routing_key: str | None = None
    """A topic pattern for the key that the message was first published with."""
    since: datetime | None = None
    until: datetime | None = None
    """`since` is included and `until` is not. A message with no known time is outside either."""
    body_contains: bytes | None = None
    group: tuple[str, str | None] | None = None
    """One group of a `Summary`: what that groups by, and the group's value."""
    exactly: Collection[str] = ()
    """Fingerprints. Each stands for one message, even among twins."""
    other_exchanges: Collection[str] = ()
    """Not the messages that were published to these, which share the queue of unroutable messages."""
    is_routable: Callable[[Delivery], bool] | None = None
    """Only the messages that match a binding by now."""

    @property
    def is_partial(self) -> bool:
        """Whether some messages can be expected to stay."""
        whose = self.other_exchanges or (self.source is not None and not self.include_without_death)
        what = self.reasons or self.headers or self.ids or self.exactly or self.body_contains or self.is_routable
        return bool(whose or what or self.group or self.since or self.until or self.routing_key is not None)

    def is_from_source(self, headers: Mapping[str, Any]) -> bool:
        if self.source is None:
            return True
        source = source_of(headers)
        # A message that expired while `warren replace` had parked it is a dead letter of the queue itself.
        return self.include_without_death if source is None else source in (self.source, parking_name(self.source))

    def matches(self, message: Delivery) -> bool:
        """By what it holds. A transfer itself applies `exactly`, `other_exchanges` and `is_routable`."""
        headers = message.headers
        if self.ids and id_of(message) not in self.ids:
            return False
        if self.reasons and reason_of(headers) not in self.reasons:
            return False
        if self.group and grouping(self.group[0])(message) != self.group[1]:
            return False
        if self.body_contains and self.body_contains not in message.body:
            return False
        if (
            self.routing_key is not None
            and not self._topic.route("amq.topic", as_text(original_key(message)), {}).queues
        ):
            return False
        if self.since or self.until:
            time = time_of(message)
            if time is None or (self.since and time < self.since) or (self.until and time >= self.until):
                return False
        return all(key in headers and as_text(headers[key]) == value for key, value in self.headers)

    @cached_property
    def _topic(self) -> Router:
        return Router({}, [Binding("amq.topic", Key("queue", "selected"), self.routing_key or "")], lambda _: None)
