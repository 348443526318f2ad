"""A Vhost expands to a virtual host with its limits. What the spec does not give is left as it is."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict
from warren.api.resource import Resource
from warren.api.vhost import Limits, VhostSpec
from warren.topology.kinds.accounts import mark
from warren.topology.model.desired import BrokerFacts, DesiredObject, DesiredResource, Expansion, Obstacle
from warren.topology.model.objects import Key, ObjectType, Snapshot
from warren.topology.model.steps import Step, Write
from warren.topology.policies.shared import broker_ids

MAX_QUEUES = "max-queues"


@dataclass(frozen=True)
class Vhost:
    description: str = ""
    tags: tuple[str, ...] = ()
    default_queue_type: str | None = None
    limits: Mapping[str, int] = field(default_factory=dict)
    shut_out: frozenset[str] = frozenset()
    """The administrators that have no permissions on it."""
    tracing: bool = False


def parse_limits(row: Json) -> dict[str, int]:
    return {limit: operator.index(value) for limit, value in row["value"].items()}


def _parse(users: list[Json], permissions: list[Json], limits: list[Json], vhosts: list[Json]) -> dict[str, Vhost]:
    administrators = frozenset(row["name"] for row in users if "administrator" in (row.get("tags") or ()))
    permitted: defaultdict[str, set[str]] = defaultdict(set)
    for row in permissions:
        permitted[row["vhost"]].add(row["user"])
    limits_of = {row["vhost"]: parse_limits(row) for row in limits}
    return {
        row["name"]: Vhost(
            row.get("description") or "",
            tuple(map(str, row.get("tags") or ())),
            None if row.get("default_queue_type") == "undefined" else row.get("default_queue_type"),
            limits_of.get(row["name"], {}),
            administrators - permitted[row["name"]],
            row.get("tracing") is True,
        )
        for row in vhosts
    }


VHOSTS = ObjectType("vhost", ("users", "permissions", "vhost-limits", "vhosts"), _parse)


def limit_writes(key: Key, present: Mapping[str, int], wanted: Mapping[str, int], result: object) -> Iterator[Write]:
    """For a vhost or a user. A negative limit is none."""
    for limit, value in wanted.items():
        path = (f"{key.kind}-limits", key.name, limit)
        if value < 0 <= present.get(limit, -1):
            yield Write(key, f"lift {limit} of {key}", path, None, result)
        elif 0 <= value != present.get(limit):
            yield Write(key, f"set {limit} of {key} to {value}", path, {"value": value}, result)


def _by_name(limits: Limits) -> dict[str, int]:
    given = {"max-connections": limits.max_connections, MAX_QUEUES: limits.max_queues}
    return {name: -1 if value is None else value for name, value in given.items()}


def _is_beside_its_broker(resource: Resource[Any]) -> bool:
    return resource.broker is not None and resource.broker.namespace == resource.namespace


@dataclass(frozen=True)
class DesiredVhost(DesiredObject):
    name: str
    spec: VhostSpec
    broker: BrokerFacts
    tenant: str | None
    """The namespace whose own vhost this is, if it is not the Broker's."""

    @property
    def key(self) -> Key:
        return Key("vhost", self.name)

    def _is_somebody_elses(self, snapshot: Snapshot) -> bool:
        found = snapshot.objects.get(self.key)
        return bool(self.tenant and found and mark(self.broker.id, self.tenant) not in found.tags)

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        if not self._is_somebody_elses(snapshot):
            return None
        remedy = "Use another namespace, or ask the Broker's owner to list the vhost in allow."
        return Verdict(Reason.CONFLICT, f"The {self.key} exists, and this namespace did not create it. {remedy}")

    def can_hand_over(self, resource: Resource[Any]) -> bool:
        return resource.namespace == self.tenant or _is_beside_its_broker(resource)

    def _limits(self, present: Mapping[str, int]) -> Mapping[str, int]:
        """A tenant's vhost has the Broker's caps wherever its spec does not ask for less."""
        if self.tenant is None:
            return _by_name(self.spec.limits) if self.spec.limits else present
        given, caps = (
            _by_name(self.spec.limits or Limits()),
            _by_name(self.broker.own_vhosts.get(self.tenant, Limits())),
        )
        return {name: min((each for each in (given[name], caps[name]) if each >= 0), default=-1) for name in caps}

    def _target(self, present: Vhost) -> Vhost:
        spec, tags = self.spec, present.tags
        if self.tenant and not tags:
            tags = (mark(self.broker.id, self.tenant),)
        if spec.tags is not None:
            given_tags = {*spec.tags, *(tag for tag in tags if tag.startswith("warren:"))}
            tags = tags if given_tags == set(tags) else tuple(sorted(given_tags))
        return replace(
            present,
            tags=tags,
            tracing=present.tracing if spec.tracing is None else spec.tracing,
            description=present.description if spec.description is None else spec.description,
            default_queue_type=spec.default_queue_type or present.default_queue_type,
            limits=self._limits(present.limits),
            shut_out=present.shut_out - {self.broker.login},
        )

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        key, name, found = self.key, self.name, snapshot.objects.get(self.key)
        present: Vhost = found or Vhost()
        target = self._target(present)
        settings = {each: getattr(target, each) for each in ("description", "default_queue_type", "tags", "tracing")}
        if not found or settings != {each: getattr(found, each) for each in settings}:
            # A PUT clears what it omits.
            body = {k: v for k, v in settings.items() if v is not None} | {"tags": ",".join(target.tags)}
            yield Write(key, f"{'update' if found else 'create'} {key}", ("vhosts", name), body, target)
        # RabbitMQ grants these itself on a vhost that Warren creates, but not on one that it adopts.
        if self.broker.login in present.shut_out:
            everything = dict.fromkeys(("configure", "write", "read"), ".*")
            path = ("permissions", name, self.broker.login)
            yield Write(key, f"let Warren's user into {key}", path, everything, target)
        yield from limit_writes(key, present.limits, target.limits, target)

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        if self._is_somebody_elses(snapshot):
            return Obstacle("it is no longer this namespace's", is_temporary=False)
        contents = snapshot.contents.get(self.name)
        if contents is None:
            return Obstacle("the Broker's user may not see what is in it")
        if ids := sorted(broker_ids(contents) - {self.broker.id}):
            return Obstacle(f"the Broker with the id {ids[0]!r} has policies in it")
        if if_idle and any(key.kind == "queue" for key in contents.entities):
            return Obstacle("it still has queues")
        return Write(self.key, f"delete {self.key} with all in it", ("vhosts", self.name))


def _expand(resource: Resource[VhostSpec], spec: VhostSpec, broker: BrokerFacts) -> DesiredResource:
    tenant = None if _is_beside_its_broker(resource) else resource.namespace
    return DesiredResource(resource, (DesiredVhost(resource.object_name, spec, broker, tenant),))


def _not_for_tenants(vhost: Resource[VhostSpec]) -> tuple[str, str] | None:
    if vhost.object_name == vhost.namespace:
        return None
    return "A Vhost that is not named after its namespace is", "Move it there, or use the namespace's name"


EXPANSION = Expansion(
    _expand,
    "vhost",
    reads=(VHOSTS,),
    on_server=True,
    not_for_tenants=_not_for_tenants,
    has_first_claim=_is_beside_its_broker,
)
