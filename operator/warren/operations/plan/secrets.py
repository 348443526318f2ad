"""The Secrets as they would be once the files are applied and the operator has written those of the Users."""

import base64
import functools
from collections.abc import Mapping

from warren.api.base import Json
from warren.api.conditions import Verdict
from warren.api.resource import Resource
from warren.api.user import UserSpec
from warren.broker.connections import peers_of
from warren.broker.management import Management
from warren.kube.client import Kube
from warren.kube.credentials import Credentials, Resources
from warren.kube.errors import KubeError
from warren.kube.secrets import USER_ANNOTATION, Secret
from warren.topology.kinds.accounts import SECRET_KEYS
from warren.topology.model.desired import DesiredObject, DesiredResource
from warren.topology.model.objects import Snapshot

SecretManifests = dict[tuple[str, str], Json]
"""By namespace and name."""


def _table(body: Json, key: str) -> Json:
    return found if isinstance(found := body.get(key), dict) else {}


def _applied(namespace: str, name: str, body: Json, live: Secret | None) -> Secret:
    """Raises ValueError for data that is not base64, as in an encrypted manifest."""
    data = {
        **(live.data if live else {}),
        **{
            key: base64.b64decode("".join(str(text or "").split()), validate=True).decode(errors="replace")
            for key, text in _table(body, "data").items()
        },
        **{key: str(text or "") for key, text in _table(body, "stringData").items()},
    }
    annotations = _table(live.metadata if live else {}, "annotations") | _table(body["metadata"], "annotations")
    return Secret(namespace, name, data, {"annotations": annotations})


class SimulatedCredentials(Credentials):
    """A value that cannot be read from here is left out, and the broker's is then taken as right."""

    def __init__(self, kube: Kube, management: Management, resources: Resources, given: SecretManifests) -> None:
        super().__init__(kube, management.endpoint, resources, functools.partial(peers_of, management))
        self._manifests = given

    async def load(
        self, desired: DesiredResource, wanted: DesiredObject, snapshot: Snapshot, in_effect: Mapping[str, str] | None
    ) -> Mapping[str, str] | Verdict:
        try:
            return await super().load(desired, wanted, snapshot, in_effect)
        except ValueError:
            return {}

    async def _find(self, namespace: str, name: str) -> Secret | None:
        live, body = await super()._find(namespace, name), self._manifests.get((namespace, name))
        return _applied(namespace, name, body, live) if body else live

    async def _save(self, user: Resource[UserSpec], wanted: Secret, present: Secret | None) -> Secret:
        metadata = {"annotations": {**wanted.annotations, USER_ANNOTATION: user.name}}
        data = {**dict.fromkeys(SECRET_KEYS, ""), **wanted.data}
        self._manifests[user.namespace, wanted.name] = {"metadata": metadata, "stringData": data}
        return wanted

    async def _collect(self, user: Resource[UserSpec], secret: Secret) -> None:
        pass

    async def _roll(self, namespace: str, secret: str, change: str) -> None:
        pass

    def _after_error(self, error: KubeError, desired: DesiredResource) -> Mapping[str, str] | Verdict:
        if error.status != 403:
            raise error
        return {}
