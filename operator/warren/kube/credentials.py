"""The values that objects on the broker take from Secrets, and the Secret that Warren writes for each User."""

import secrets as random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from warren import clock
from warren.api.conditions import Reason, Verdict, timestamp
from warren.api.endpoint import Endpoint
from warren.api.kinds import USER, WORKER, Kind
from warren.api.resource import Ref, Resource, T
from warren.api.user import ROTATE, Rotation, UserSpec
from warren.kube import rolling, secrets
from warren.kube.client import Kube
from warren.kube.errors import KubeError
from warren.kube.secrets import Secret
from warren.topology.kinds import accounts, logins
from warren.topology.kinds.logins import Given, Logins, Record, Situation, Stored
from warren.topology.kinds.user import DesiredUser
from warren.topology.model.desired import DesiredObject, DesiredResource, deletion_policy
from warren.topology.model.objects import Snapshot

Peers = Callable[[str], Awaitable[Sequence[str]]]
"""Who is connected to RabbitMQ with a login."""


class Resources(Protocol):
    def find(self, ref: Ref) -> Resource[Any] | None: ...

    def all(self, kind: Kind[T]) -> list[Resource[T]]: ...


@dataclass
class SecretVersions:
    """By namespace and name, the resource versions that a pass saw. None is for a Secret that was missing."""

    sources: dict[tuple[str, str], str | None] = field(default_factory=dict)
    written: dict[tuple[str, str], str | None] = field(default_factory=dict)


async def release_secret(kube: Kube, user: Resource[UserSpec], resources: Resources) -> None:
    """Have the Secret of a User that is about to go deleted with it, unless it is retained or another User names it."""
    name = accounts.secret_name(user)
    staying = (each for each in resources.all(USER) if each.namespace == user.namespace and each.deleted_at is None)
    if deletion_policy(user) != "Delete" or name in map(accounts.secret_name, staying):
        return
    secret = await secrets.find(kube, user.namespace, name)
    if secret and accounts.may_write_secret(user, secrets.written_for(secret), resources.find):
        await secrets.collect_with(kube, user, secret)


def _stored(secret: Secret) -> Stored:
    return Stored(secret.data.get("username", ""), secret.data.get("password") or None, Record.read(secret.annotations))


def _had_secret(user: Resource[UserSpec]) -> bool:
    """A status from before there was such a field is this resource's own."""
    return user.owned and user.status.get("secretWrittenFor", user.uid) == user.uid


class Credentials:
    """`warren plan` overrides the methods from `_find` on, so that it writes nothing."""

    def __init__(self, kube: Kube, endpoint: Endpoint, resources: Resources, peers: Peers) -> None:
        self._kube = kube
        self._endpoint = endpoint
        self._resources = resources
        self._peers = peers
        self.versions = SecretVersions()

    async def load(
        self, desired: DesiredResource, wanted: DesiredObject, snapshot: Snapshot, in_effect: Mapping[str, str] | None
    ) -> Mapping[str, str] | Verdict:
        try:
            if isinstance(wanted, DesiredUser):
                found = await self._login(
                    desired, wanted, snapshot, Logins.model_validate(in_effect) if in_effect else None
                )
                return found.values() if isinstance(found, Logins) else found
            return await self._values(desired.resource.namespace, wanted)
        except secrets.Missing as error:
            return Verdict(Reason.WAITING, str(error))
        except KubeError as error:
            return self._after_error(error, desired)

    async def _values(self, namespace: str, wanted: DesiredObject) -> dict[str, str]:
        values = {}
        for label, (name, key) in (wanted.secret_refs or {}).items():
            secret = await self._find(namespace, name)
            self.versions.sources[namespace, name] = secret.version if secret else None
            values[label] = (secret or await secrets.require(self._kube, namespace, name)).value(key)
        return values

    async def _given(self, namespace: str, wanted: DesiredUser) -> Given | Verdict | None:
        values, ref = await self._values(namespace, wanted), wanted.spec.password_hash_secret_ref
        if ref is None:
            return Given(values.get("password")) if wanted.spec.password_sources else None
        password_hash = "".join(values["password_hash"].split())
        if accounts.algorithm_of(password_hash) is None:
            message = f"The key {ref.key!r} of Secret {ref.name!r} is not a password hash of RabbitMQ's."
            return Verdict(Reason.INVALID, f"{message} Store the base64 text that `rabbitmqctl hash_password` prints.")
        return Given(None, password_hash, self.versions.sources[namespace, ref.name])

    async def _login(
        self, desired: DesiredResource, wanted: DesiredUser, snapshot: Snapshot, in_effect: Logins | None
    ) -> Logins | Verdict:
        """The Secret is written before the user, so that no password that is in use exists only on the broker."""
        user, older = desired.resource, desired.predecessor
        name = accounts.secret_name(user)
        present = await self._find(user.namespace, name)
        written_for = secrets.written_for(present) if present else None
        is_ours = present is None or accounts.may_write_secret(user, written_for, self._resources.find)
        if not is_ours and not (older and written_for == older.name):
            remedy = "Set another secretName, or delete it."
            return Verdict(Reason.CONFLICT, f"Secret {name!r} exists and is not this User's. {remedy}")
        if isinstance(given := await self._given(user.namespace, wanted), Verdict):
            return given
        is_successor = bool(older and older.deleted_at is None and self._resources.find(older.ref))
        holder, account = await self._holder(desired, present, is_successor), wanted.account(snapshot)
        situation = Situation(
            wanted.name,
            clock.wall(),
            random.token_urlsafe(24),
            account,
            {login: await self._peers(login) for login in account} if len(account) > 1 else {},
            _stored(holder) if holder else None,
            _had_secret(user),
            given,
            wanted.spec.rotation or Rotation(),
            user.annotations.get(ROTATE),
            in_effect.next_password if in_effect else None,
            is_successor,
        )
        if isinstance(decided := logins.decide(situation), Verdict):
            return decided
        found, record = decided
        if is_ours:
            was_lost = holder is None and bool(account)
            record = await self._write(user, wanted, found, record, present, was_lost, bool(in_effect or is_successor))
        return found.model_copy(update={"salt": random.token_hex(accounts.SALT_BYTES), "must_roll": bool(record.roll)})

    async def _holder(self, desired: DesiredResource, present: Secret | None, is_successor: bool) -> Secret | None:
        """The Secret with the password that running pods use: after a rename or an edit of `secretName`, another."""
        user, older = desired.resource, desired.predecessor
        if older and is_successor and (theirs := await self._recorded_secret(older)):
            return theirs
        name = accounts.secret_name(user)
        # One that is present may be left from an earlier use of the name, with a login that has been rotated since.
        if user.status.get("secretName", name) != name and (earlier := await self._recorded_secret(user)):
            if deletion_policy(user) == "Delete":
                await self._collect(user, earlier)
            return earlier
        return present or (await self._recorded_secret(older) if older else None)

    async def _recorded_secret(self, user: Resource[UserSpec]) -> Secret | None:
        found = await self._find(user.namespace, user.status.get("secretName") or accounts.secret_name(user))
        return found if found and secrets.written_for(found) == user.name else None

    async def _write(
        self,
        user: Resource[UserSpec],
        wanted: DesiredUser,
        found: Logins,
        record: Record,
        present: Secret | None,
        was_lost: bool,
        works: bool,
    ) -> Record:
        """Workloads are rolled only once the login `works`. A key that the Secret merely gains rolls nothing."""
        name = accounts.secret_name(user)
        data = accounts.binding_secret(self._endpoint, wanted.vhost, found.username or wanted.name, found.password)
        summary = accounts.BrokerSummary.of(wanted.broker, wanted.rights).model_dump_json()
        before, own = (present.data, Record.read(present.annotations)) if present else ({}, None)
        is_changed = was_lost or any(before[key] != data.get(key) for key in accounts.SECRET_KEYS if key in before)
        change = f"{timestamp(clock.wall())}/{random.token_hex(2)}" if is_changed else own and own.roll

        async def save(record: Record, over: Secret | None) -> Secret:
            notes = {accounts.BROKER_ANNOTATION: summary, logins.ANNOTATION: record.model_dump_json(exclude_none=True)}
            saved = await self._save(user, Secret(user.namespace, name, data, {"annotations": notes}), over)
            self.versions.written[user.namespace, name] = saved.version
            return saved

        saved = await save(record := record.but(roll=change), present)
        if change and works:
            await self._roll(user.namespace, name, change)
            await save(record := record.rolled(clock.wall()), saved)
        return record

    async def _find(self, namespace: str, name: str) -> Secret | None:
        return await secrets.find(self._kube, namespace, name)

    async def _save(self, user: Resource[UserSpec], wanted: Secret, present: Secret | None) -> Secret:
        return await secrets.save_for_user(self._kube, user, wanted, present)

    async def _collect(self, user: Resource[UserSpec], secret: Secret) -> None:
        await secrets.collect_with(self._kube, user, secret)

    async def _roll(self, namespace: str, secret: str, change: str) -> None:
        workers = [each for each in self._resources.all(WORKER) if each.namespace == namespace]
        await rolling.roll(self._kube, workers, secret, change)

    def _after_error(self, error: KubeError, desired: DesiredResource) -> Mapping[str, str] | Verdict:
        if error.status in (0, 401, 429):
            raise error  # The next resource would fare no better.
        name = desired.status_fields.get("secretName")
        what = f"Secret {name!r}" if name else "a Secret"
        if error.is_transient:
            return Verdict(Reason.WAITING, f"The API server failed on {what}: {error}. Warren tries again.")
        if "is being terminated" in str(error):
            return Verdict(Reason.WAITING, f"The namespace is being deleted, so {what} cannot be written.")
        remedy = " Install the chart with rbac.writeSecrets=true." if error.status == 403 else ""
        if "cannot set an ownerRef" in str(error):
            remedy = " This cluster guards owner references: grant Warren delete on Secrets."
        return Verdict(Reason.REJECTED, f"The API server refused {what}: {error}.{remedy}")
