"""The values that objects on the broker take from Secrets, and the Secret that Warren writes for each User."""

import secrets as random
from collections.abc import Callable, Mapping
from typing import Any

from warren.api.conditions import Reason, Verdict
from warren.api.endpoint import Endpoint
from warren.api.resource import Ref, Resource
from warren.api.user import UserSpec
from warren.kube import secrets
from warren.kube.client import Kube
from warren.kube.errors import KubeError
from warren.kube.secrets import Secret
from warren.topology.kinds import accounts
from warren.topology.kinds.user import DesiredUser
from warren.topology.model.desired import DesiredObject, DesiredResource


class Credentials:
    """`warren plan` overrides `_find`, `_save` and `_after_error`, so that it writes nothing."""

    def __init__(self, kube: Kube, endpoint: Endpoint, find_resource: Callable[[Ref], Resource[Any] | None]) -> None:
        self._kube = kube
        self._endpoint = endpoint
        self._find_resource = find_resource

    async def load(self, desired: DesiredResource, wanted: DesiredObject) -> Mapping[str, str] | Verdict:
        try:
            if isinstance(wanted, DesiredUser):
                return await self._login(desired, wanted)
            return await self._values(desired.resource.namespace, wanted)
        except secrets.Missing as error:
            return Verdict(Reason.WAITING, str(error))
        except KubeError as error:
            return self._after_error(error, desired)

    async def _values(self, namespace: str, wanted: DesiredObject) -> dict[str, str]:
        values = {}
        for label, (name, key) in (wanted.secret_refs or {}).items():
            secret = await self._find(namespace, name) or await secrets.require(self._kube, namespace, name)
            values[label] = secret.value(key)
        return values

    async def _login(self, desired: DesiredResource, wanted: DesiredUser) -> Mapping[str, str] | Verdict:
        """The Secret is written before the user, so that no password exists only on the broker."""
        user, older = desired.resource, desired.predecessor
        name = accounts.secret_name(user)
        present = await self._find(user.namespace, name)
        written_for = secrets.written_for(present) if present else None
        is_ours = present is None or accounts.may_write_secret(user, written_for, self._find_resource)
        if not is_ours and not (older and written_for == older.name):
            remedy = "Set another secretName, or delete it."
            return Verdict(Reason.CONFLICT, f"Secret {name!r} exists and is not this User's. {remedy}")
        given = (await self._values(user.namespace, wanted)).get("password")
        holder = (
            present or await self._earlier_secret(user, name) or (older and await self._earlier_secret(older, name))
        )
        password = given or (holder and holder.data.get("password")) or random.token_urlsafe(24)
        if is_ours:
            data = accounts.binding_secret(self._endpoint, wanted.vhost, wanted.name, password)
            summary = accounts.BrokerSummary.of(wanted.broker, wanted.rights).model_dump_json()
            await self._save(user, name, data, present, {accounts.BROKER_ANNOTATION: summary})
        return {"password": password, "salt": random.token_hex(accounts.SALT_BYTES)}

    async def _earlier_secret(self, user: Resource[UserSpec], name: str) -> Secret | None:
        """The one from before a rename or an edit of `secretName`, whose password running pods still use."""
        earlier = user.status.get("secretName", name)
        found = await self._find(user.namespace, earlier) if earlier != name else None
        return found if found and secrets.written_for(found) == user.name else None

    async def _find(self, namespace: str, name: str) -> Secret | None:
        return await secrets.find(self._kube, namespace, name)

    async def _save(
        self,
        user: Resource[UserSpec],
        name: str,
        data: Mapping[str, str],
        present: Secret | None,
        notes: Mapping[str, str],
    ) -> None:
        await secrets.save_for_user(self._kube, user, name, data, present, notes)

    def _after_error(self, error: KubeError, desired: DesiredResource) -> Mapping[str, str] | Verdict:
        if error.status in (0, 401, 429):
            raise error  # The next resource would fare no better.
        name = desired.status_fields.get("secretName")
        what = f"Secret {name!r}" if name else "a Secret"
        if error.passing:
            return Verdict(Reason.WAITING, f"The API server failed on {what}: {error}. Warren tries again.")
        if "is being terminated" in str(error):
            return Verdict(Reason.WAITING, f"The namespace is being deleted, so {what} cannot be written.")
        remedy = " Install the chart with rbac.writeSecrets=true." if error.status == 403 else ""
        if "cannot set an ownerRef" in str(error):
            remedy = " This cluster guards owner references: grant Warren delete on Secrets."
        return Verdict(Reason.REJECTED, f"The API server refused {what}: {error}.{remedy}")
