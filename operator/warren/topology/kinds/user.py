"""A User expands to a RabbitMQ user with its permissions. A tag on the user says which Broker and namespace have it."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict
from warren.api.default_vhost import vhost_of
from warren.api.resource import Resource
from warren.api.user import Rights, UserLimits, UserSpec
from warren.topology.kinds import accounts
from warren.topology.kinds.vhost import VHOSTS, limit_writes, parse_limits
from warren.topology.model.desired import BrokerFacts, DesiredObject, DesiredResource, Expansion, Obstacle
from warren.topology.model.objects import Key, ObjectType, Snapshot
from warren.topology.model.steps import Step, Write


@dataclass(frozen=True)
class User:
    tags: tuple[str, ...] = ()
    password_hash: str = field(default="", repr=False)
    hashing: str = ""
    permissions: dict[str, dict[str, str]] = field(default_factory=dict)
    """By vhost."""
    topic_permissions: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    """By vhost and exchange."""
    limits: dict[str, int] = field(default_factory=dict)


def _parse(
    rows: list[Json], permissions: list[Json], topic_permissions: list[Json], limits: list[Json]
) -> dict[str, User]:
    users = {
        row["name"]: User(
            tuple(map(str, row.get("tags") or ())),
            base64.b64encode(base64.b64decode(row.get("password_hash") or "")).decode(),  # Refuses what is no hash.
            str(row.get("hashing_algorithm", "")),
        )
        for row in rows
    }
    for row in permissions:
        if user := users.get(row["user"]):
            user.permissions[str(row["vhost"])] = {key: row[key] for key in ("configure", "write", "read")}
    for row in topic_permissions:
        if user := users.get(row["user"]):
            topic = str(row["vhost"]), str(row["exchange"])
            user.topic_permissions[topic] = {key: row[key] for key in ("write", "read")}
    for row in limits:
        if user := users.get(row["user"]):
            user.limits.update(parse_limits(row))
    return users


USERS = ObjectType("user", ("users", "permissions", "topic-permissions", "user-limits"), _parse)


@dataclass(frozen=True)
class DesiredUser(DesiredObject):
    name: str
    spec: UserSpec
    vhost: str
    namespace: str
    broker: BrokerFacts
    broker_namespace: str

    @property
    def key(self) -> Key:
        return Key("user", self.name)

    @property
    def rights(self) -> dict[str, Rights]:
        return {self.vhost: self.spec, **{other.vhost: other for other in self.spec.other_vhosts or ()}}

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        if self.vhost in self.spec.further_vhosts:
            message = f"spec.otherVhosts: {self.vhost!r} is the User's own vhost. Give those rights directly in spec."
            return Verdict(Reason.INVALID, message)
        found = snapshot.objects.get(self.key)
        mark = accounts.marked_by(found.tags) if found else None
        if found is None or mark == (self.broker.id, self.namespace):
            return None
        if mark and mark[0] != self.broker.id:
            message = f"User {self.name!r} belongs to the Broker with the id {mark[0]!r}. Use another name."
            return Verdict(Reason.CONFLICT, message)
        reclaims = mark and mark[1] != self.broker_namespace and self.name.startswith(f"{self.namespace}.")
        if reclaims or (self.spec.adopt and self.name != self.broker.login):
            return None
        adopt = "" if self.spec.adopt else ", or adopt it from the Broker's namespace with adopt: true"
        message = f"User {self.name!r} exists, and is not this resource's to manage. Use another name{adopt}."
        return Verdict(Reason.CONFLICT, message)

    def _target(self, present: User, secrets: Mapping[str, str]) -> User:
        spec, limits = self.spec, self.spec.limits or UserLimits()
        given = {"max-connections": limits.max_connections, "max-channels": limits.max_channels}
        granted = {vhost: accounts.permissions(rights) for vhost, rights in self.rights.items()}
        return User(
            tuple(sorted({*(spec.tags or ()), accounts.mark(self.broker.id, self.namespace)})),
            accounts.hashed(secrets.get("password", ""), bytes.fromhex(secrets.get("salt", ""))),
            accounts.HASHING,
            {**(present.permissions if spec.adopt else {}), **granted},
            {
                (vhost, topic.exchange): {"write": topic.write, "read": topic.read}
                for vhost, rights in self.rights.items()
                for topic in rights.topic_permissions or ()
            },
            {**present.limits, **{limit: value for limit, value in given.items() if value is not None}},
        )

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        """Rights are narrowed before the password is set, and widened last. An unknown password is taken as right."""
        key, name, found = self.key, self.name, snapshot.objects.get(self.key)
        present: User = found or User()
        password, target = secrets.get("password"), self._target(present, secrets)
        logs_in = password is None or accounts.has_password(present.password_hash, present.hashing, password)
        for other in sorted(present.permissions.keys() - target.permissions.keys()):
            yield Write(key, f"shut {key} out of vhost {other!r}", ("permissions", other, name), None, target)
        if not found or tuple(sorted(found.tags)) != target.tags or not logs_in:
            body = {"tags": ",".join(target.tags), "password_hash": target.password_hash}
            what = f"{'update' if found else 'create'} {key}"
            yield Write(key, what, ("users", name), {**body, "hashing_algorithm": target.hashing}, target)
        yield from limit_writes(key, present.limits, target.limits, target)
        for (vhost, exchange), allowed in target.topic_permissions.items():
            if present.topic_permissions.get((vhost, exchange)) != allowed:
                what = f"restrict {key} on topic exchange {exchange!r} in {vhost!r}"
                yield Write(key, what, ("topic-permissions", vhost, name), {"exchange": exchange, **allowed}, target)
        for vhost, granted in target.permissions.items():
            if present.permissions.get(vhost) != granted:
                what = f"set the permissions of {key} in {vhost!r}"
                yield Write(key, what, ("permissions", vhost, name), granted, target)
        for vhost, exchange in sorted(present.topic_permissions.keys() - target.topic_permissions.keys()):
            if vhost in self.rights:
                what = f"stop restricting {key} on topic exchange {exchange!r} in {vhost!r}"
                yield Write(key, what, ("topic-permissions", vhost, name, exchange), None, target)

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        mark = accounts.marked_by(snapshot.objects[self.key].tags)
        if mark != (self.broker.id, self.namespace) or self.name == self.broker.login:
            return Obstacle("it is no longer this resource's", is_temporary=False)
        return Write(self.key, f"delete {self.key}", ("users", self.name))

    def can_hand_over(self, resource: Resource[Any]) -> bool:
        return resource.namespace == self.namespace


def _expand(resource: Resource[UserSpec], spec: UserSpec, broker: BrokerFacts) -> DesiredResource:
    assert resource.broker
    name, vhost, source = resource.object_name, vhost_of(resource, broker), spec.password_secret_ref
    user = DesiredUser(
        name,
        spec,
        vhost,
        resource.namespace,
        broker,
        resource.broker.namespace,
        needs=tuple(Key("vhost", each) for each in (vhost, *spec.further_vhosts)),
        secret_refs={"password": (source.name, source.key)} if source else {},
    )
    fields = {"username": name, "secretName": accounts.secret_name(resource)}
    return DesiredResource(resource, (user,), status_fields=fields)


def _not_for_tenants(user: Resource[UserSpec]) -> tuple[str, str] | None:
    privileged = user.spec and (set(user.spec.tags or ()) - {"management"} or user.spec.adopt)
    what = "A User's adopt, and tags other than management, are"
    return (what, "Remove them, or move the User there") if privileged else None


def _has_first_claim(user: Resource[UserSpec]) -> bool:
    # All tenants share the names of users, so one must not be able to take another's default names first.
    beside_broker = user.broker is not None and user.broker.namespace == user.namespace
    return beside_broker or user.object_name.startswith(f"{user.namespace}.")


EXPANSION = Expansion(
    _expand,
    "user",
    reads=(VHOSTS, USERS),
    on_server=True,
    not_for_tenants=_not_for_tenants,
    has_first_claim=_has_first_claim,
)
