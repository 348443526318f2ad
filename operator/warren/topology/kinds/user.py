"""A User expands to a RabbitMQ user with its permissions. A tag on the user says which Broker and namespace have it."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from warren.api.base import GROUP, Json
from warren.api.conditions import Event, EventReason, Reason, Verdict
from warren.api.default_vhost import vhost_of
from warren.api.resource import Problem, Resource
from warren.api.user import ROTATE, SECOND_LOGIN, Rights, UserLimits, UserSpec
from warren.topology.kinds import accounts
from warren.topology.kinds.accounts import Account, User
from warren.topology.kinds.logins import Logins, Other, Why
from warren.topology.kinds.vhost import VHOSTS, limit_writes, parse_limits
from warren.topology.model.desired import BrokerFacts, DesiredObject, DesiredResource, Expansion, Obstacle, Report
from warren.topology.model.objects import Key, ObjectType, Snapshot
from warren.topology.model.steps import Step, Write


def _parse(
    rows: list[Json], permissions: list[Json], topic_permissions: list[Json], limits: list[Json]
) -> dict[str, Account]:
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
    found = defaultdict[str, dict[str, User]](dict)
    for name, login in users.items():
        found[name.removesuffix(SECOND_LOGIN)][name] = login
    return {**found}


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

    def account(self, snapshot: Snapshot) -> Account:
        found: Account = snapshot.objects.get(self.key, {})
        return found

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        if self.vhost in self.spec.further_vhosts:
            message = f"spec.otherVhosts: {self.vhost!r} is the User's own vhost. Give those rights directly in spec."
            return Verdict(Reason.INVALID, message)
        return next(filter(None, (self._not_ours(*login) for login in self.account(snapshot).items())), None)

    def _not_ours(self, name: str, found: User) -> Verdict | None:
        mark = accounts.marked_by(found.tags)
        if mark == (self.broker.id, self.namespace):
            return None
        if mark and mark[0] != self.broker.id:
            message = f"User {name!r} belongs to the Broker with the id {mark[0]!r}. Use another name."
            return Verdict(Reason.CONFLICT, message)
        reclaims = mark and mark[1] != self.broker_namespace and self.name.startswith(f"{self.namespace}.")
        if reclaims or (self.spec.adopt and name != self.broker.login):
            return None
        adopt = "" if self.spec.adopt else ", or adopt it from the Broker's namespace with adopt: true"
        message = f"User {name!r} exists, and is not this resource's to manage. Use another name{adopt}."
        return Verdict(Reason.CONFLICT, message)

    def _with_rights(self, login: str, present: User) -> User:
        spec, limits = self.spec, self.spec.limits or UserLimits()
        given = {"max-connections": limits.max_connections, "max-channels": limits.max_channels}
        granted = {vhost: accounts.permissions(rights) for vhost, rights in self.rights.items()}
        return replace(
            present,
            tags=tuple(sorted({*(spec.tags or ()), accounts.mark(self.broker.id, self.namespace)})),
            permissions={**(present.permissions if spec.adopt else {}), **granted},
            topic_permissions={
                (vhost, topic.exchange): accounts.topic_permissions(topic, login)
                for vhost, rights in self.rights.items()
                for topic in rights.topic_permissions or ()
            },
            limits={**present.limits, **{limit: value for limit, value in given.items() if value is not None}},
        )

    def _current(self, account: Account, logins: Logins) -> str:
        """Where the Secret has not been read, a login that exists is taken as the right one."""
        return logins.username or min(account, default=self.name)

    def _target(self, account: Account, logins: Logins) -> Account:
        current, salt = self._current(account, logins), bytes.fromhex(logins.salt)
        other = self.name if current != self.name else self.name + SECOND_LOGIN
        # A new login gets the limits that the spec leaves as they are.
        unmade = User(limits=next((each.limits for each in account.values()), {}))
        login = _with_password(self._with_rights(current, account.get(current, unmade)), logins.password, salt)
        given = "" if self.spec.passwordless else logins.password_hash
        if given is not None and given != login.password_hash:
            login = replace(login, password_hash=given, hashing=accounts.algorithm_of(given) or "")
        target = {current: login}
        if logins.other is Other.PREPARE:
            prepared = self._with_rights(other, account.get(other, unmade))
            target[other] = _with_password(prepared, logins.next_password, salt)
        elif other in account and (logins.other is Other.KEEP or other == self.broker.login):
            target[other] = self._with_rights(other, account[other])
        return target

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        account = self.account(snapshot)
        target = self._target(account, Logins.model_validate(secrets))
        for name, login in target.items():
            for step in self._login_writes(Key("user", name), account.get(name), login):
                yield replace(step, key=self.key, result=target)
        for name in account.keys() - target.keys():
            yield Write(self.key, f"delete the old login {name!r}", ("users", name), None, target)

    def _login_writes(self, key: Key, found: User | None, target: User) -> Iterator[Write]:
        """Rights are narrowed before the password is set, and widened last."""
        name, present = key.name, found or User()
        for other in sorted(present.permissions.keys() - target.permissions.keys()):
            yield Write(key, f"shut {key} out of vhost {other!r}", ("permissions", other, name))
        if not found or (tuple(sorted(found.tags)), found.password_hash) != (target.tags, target.password_hash):
            body = {"tags": ",".join(target.tags), "password_hash": target.password_hash}
            what = f"{'update' if found else 'create'} {key}"
            yield Write(key, what, ("users", name), {**body, "hashing_algorithm": target.hashing or accounts.HASHING})
        yield from limit_writes(key, present.limits, target.limits, target)
        for (vhost, exchange), allowed in target.topic_permissions.items():
            if present.topic_permissions.get((vhost, exchange)) != allowed:
                what = f"restrict {key} on topic exchange {exchange!r} in {vhost!r}"
                yield Write(key, what, ("topic-permissions", vhost, name), {"exchange": exchange, **allowed})
        for vhost, granted in target.permissions.items():
            if present.permissions.get(vhost) != granted:
                yield Write(key, f"set the permissions of {key} in {vhost!r}", ("permissions", vhost, name), granted)
        for vhost, exchange in sorted(present.topic_permissions.keys() - target.topic_permissions.keys()):
            if vhost in self.rights:
                what = f"stop restricting {key} on topic exchange {exchange!r} in {vhost!r}"
                yield Write(key, what, ("topic-permissions", vhost, name, exchange))

    def needs_follow_up(self, secrets: Mapping[str, str]) -> bool:
        logins = Logins.model_validate(secrets)
        return logins.must_roll or logins.other is Other.PREPARE

    def is_planned(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> bool:
        logins, account = Logins.model_validate(secrets), self.account(snapshot)
        current = self._current(account, logins)
        repairs = self._login_writes(Key("user", current), account.get(current), self._target(account, logins)[current])
        return logins.is_new or logins.must_roll or (logins.other is not Other.KEEP and not any(repairs))

    def report(self, resource: Resource[Any], snapshot: Snapshot, secrets: Mapping[str, str]) -> Report:
        logins, account = Logins.model_validate(secrets), self.account(snapshot)
        if logins.username is None:
            return Report()
        old = next((name for name in account if name != logins.username and logins.why), None)
        fields = {"username": logins.username, "previousUsername": old, "secretWrittenFor": resource.uid or None}
        note = logins.note if old else None
        if self.spec.password_sources and ROTATE in resource.annotations:
            note = f"{ROTATE} does nothing, since Warren does not generate this password. Change it at its source."
        return Report(fields, note, tuple(_events(resource, logins, old)))

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        account, ours = self.account(snapshot), (self.broker.id, self.namespace)
        if self.broker.login in account or any(accounts.marked_by(each.tags) != ours for each in account.values()):
            return Obstacle("it is no longer this resource's", is_temporary=False)
        name = max(account)
        left = {each: login for each, login in account.items() if each != name}
        return Write(self.key, f"delete {Key('user', name)}", ("users", name), None, left or None)

    def can_hand_over(self, resource: Resource[Any]) -> bool:
        return resource.namespace == self.namespace


def _with_password(login: User, password: str | None, salt: bytes) -> User:
    if password is None or login.accepts(password):
        return login
    return replace(login, password_hash=accounts.hashed(password, salt), hashing=accounts.HASHING)


def _events(user: Resource[UserSpec], logins: Logins, old: str | None) -> Iterator[Event]:
    """They follow from what the status said before, so one that a dying operator missed is posted by the next."""
    secret, before = accounts.secret_name(user), user.status.get("previousUsername")
    if old and old != before and logins.why is Why.UNKNOWN:
        message = (
            f"User {old!r} is on the broker, but no Secret here has its password, as after a rebuild of the cluster. "
            f"Secret {secret!r} holds a new login, {logins.username!r}. Give that to all clients. {logins.note}"
        )
        yield Event(EventReason.PASSWORD_UNKNOWN, message, warning=True)
    elif user.status.get("username") not in (None, logins.username):
        yield Event(EventReason.LOGIN_CHANGED, f"Secret {secret!r} now holds the login {logins.username!r}.")
    if before not in (None, old, logins.username):
        yield Event(EventReason.LOGIN_REMOVED, f"The old login {before!r} is gone from the broker.")


def _problems(_: Resource[UserSpec], spec: UserSpec) -> Iterator[Problem]:
    for key in (spec.secret_metadata and spec.secret_metadata.annotations) or ():
        if key.startswith(f"{GROUP}/"):
            yield Problem(("spec", "secretMetadata", "annotations", key), "is Warren's own: use another prefix")


def _expand(resource: Resource[UserSpec], spec: UserSpec, broker: BrokerFacts) -> DesiredResource:
    assert resource.broker
    name, vhost = resource.object_name, vhost_of(resource, broker)
    sources = {"password": spec.password_secret_ref, "password_hash": spec.password_hash_secret_ref}
    user = DesiredUser(
        name,
        spec,
        vhost,
        resource.namespace,
        broker,
        resource.broker.namespace,
        needs=tuple(Key("vhost", each) for each in (vhost, *spec.further_vhosts)),
        secret_refs={label: (ref.name, ref.key) for label, ref in sources.items() if ref},
    )
    return DesiredResource(resource, (user,), status_fields={"secretName": accounts.secret_name(resource)})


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
    problems=_problems,
    reads=(VHOSTS, USERS),
    on_server=True,
    not_for_tenants=_not_for_tenants,
    has_first_claim=_has_first_claim,
)
