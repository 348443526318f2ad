"""The mark by which Warren knows a policy, shovel, upstream or super stream as its own once the resource is gone.

RabbitMQ refuses unknown keys in those objects, so each mark is a global parameter of its own.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from warren.api.base import Json
from warren.api.default_vhost import vhost_of
from warren.api.resource import Resource
from warren.topology.model.desired import BrokerFacts, DesiredObject, Obstacle
from warren.topology.model.objects import Key, ObjectType, Snapshot, canonical
from warren.topology.model.steps import Step, Write

_FIELDS = ("broker", "vhost", "type", "name")


class Mark(NamedTuple):
    broker_id: str
    vhost: str
    on: Key

    @property
    def path(self) -> tuple[str, str]:
        """It leaves out the Broker id, so that an object has one mark at most."""
        digest = hashlib.sha256(canonical([self.vhost, *self.on]).encode()).hexdigest()[:32]
        return "global-parameters", f"warren:{digest}"


def mark_key(on: Key) -> Key:
    return Key("mark", f"{on.kind} {on.name}")


def read_mark(row: Json) -> Mark | None:
    """None for any other global parameter."""
    value = row.get("value")
    if not isinstance(value, dict) or not all(isinstance(value.get(field), str) for field in _FIELDS):
        return None
    mark = Mark(value["broker"], value["vhost"], Key(value["type"], value["name"]))
    return mark if row.get("name") == mark.path[1] else None


def _parse(rows: list[Json] | None) -> dict[str, Mark]:
    return {mark_key(mark.on).name: mark for mark in map(read_mark, rows or ()) if mark}


MARKS = ObjectType(
    "mark",
    ("global-parameters",),
    _parse,
    optional=("global-parameters",),
    vhost_of=lambda row: mark.vhost if (mark := read_mark(row)) else None,
)


def marks_of(snapshot: Snapshot, broker_id: str) -> list[Mark]:
    return [mark for mark in snapshot.objects.values() if isinstance(mark, Mark) and mark.broker_id == broker_id]


def marked_by(snapshot: Snapshot, key: Key) -> str | None:
    """The id of the Broker whose mark an existing object has."""
    mark: Mark | None = snapshot.objects.get(mark_key(key)) if snapshot.objects else None
    return mark.broker_id if mark and snapshot.has(key) else None


def unmark(mark: Mark) -> Write:
    return Write(mark_key(mark.on), f"remove Warren's mark of {mark.on}", mark.path)


@dataclass(frozen=True)
class DesiredMark(DesiredObject):
    mark: Mark

    @property
    def key(self) -> Key:
        return mark_key(self.mark.on)

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        mark = self.mark
        if snapshot.objects.get(self.key) != mark:
            value = dict(zip(_FIELDS, (mark.broker_id, mark.vhost, *mark.on), strict=True))
            yield Write(self.key, f"mark {mark.on} as Warren's", mark.path, {"value": value}, mark)

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        return unmark(self.mark)


def mark_for(key: Key, resource: Resource[Any], broker: BrokerFacts) -> DesiredMark:
    return DesiredMark(Mark(broker.id, vhost_of(resource, broker), key), needs=(key,))
