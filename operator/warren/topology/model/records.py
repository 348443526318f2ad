"""The record of ownership in a resource's status: what the resource made or adopted, and where.

Warren deletes only what this record lists. It names the RabbitMQ and the vhost, so it says nothing about another one
that the Broker is pointed at later, and each object's type, so it says nothing about another object of the same name.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from warren.api.base import Json
from warren.api.resource import Resource
from warren.topology.model.objects import Binding, Key, Snapshot


class Location(NamedTuple):
    rabbitmq: str = ""
    """A digest of the cluster's id, which tenants have no need to see."""
    vhost: str | None = None

    @classmethod
    def of(cls, cluster: str, vhost: str | None) -> Self:
        return cls(hashlib.sha256(cluster.encode()).hexdigest()[:16], vhost)


@dataclass(frozen=True, slots=True)
class Record:
    objects: Mapping[Key, str | None] = field(default_factory=dict)
    """Each with its type, if it is a queue or an exchange."""
    bindings: tuple[Binding, ...] = ()
    exists: bool = False
    """False for a new resource, and for a status from before there were such records."""
    is_elsewhere: bool = False
    """The status has a record, but of another RabbitMQ or vhost, so this one is empty."""

    @classmethod
    def of(cls, resource: Resource[Any], location: Location | None) -> Self:
        """With no `location`, the record is taken to be of the right one."""
        status, ownership = resource.status, resource.status.get("ownership")
        if ownership and location and Location(ownership.get("rabbitmq", ""), ownership.get("vhost")) != location:
            return cls(is_elsewhere=True)
        objects = {Key(each["kind"], each["name"]): each.get("type") for each in (ownership or {}).get("objects", ())}
        return cls(objects, tuple(map(Binding.from_status, status.get("bindings", ()))), bool(ownership))

    def covers(self, key: Key, snapshot: Snapshot) -> bool:
        found = snapshot.entities.get(key)
        return key in self.objects and (found is None or found.type in (self.objects[key], ""))

    def merged(self, other: "Record") -> "Record":
        return Record({**self.objects, **other.objects}, tuple(dict.fromkeys((*self.bindings, *other.bindings))), True)

    def for_status(self, location: Location) -> Json:
        objects = [{**key._asdict(), **({"type": each} if each else {})} for key, each in sorted(self.objects.items())]
        ownership = {**location._asdict(), "objects": objects}
        return {
            "ownership": {name: value for name, value in ownership.items() if value},
            "bindings": [binding.for_status() for binding in self.bindings] or None,
        }
