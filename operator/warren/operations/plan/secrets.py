"""The Secrets as they would be once the files are applied and the operator has written those of the Users."""

import base64
from collections.abc import Mapping
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Verdict
from warren.api.endpoint import Endpoint
from warren.api.resource import Ref, Resource
from warren.api.user import UserSpec
from warren.kube.client import Kube
from warren.kube.credentials import Credentials
from warren.kube.errors import KubeError
from warren.kube.secrets import USER_ANNOTATION, Secret
from warren.topology.model.desired import DesiredObject, DesiredResource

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

    def __init__(
        self, kube: Kube, endpoint: Endpoint, resources: Mapping[Ref, Resource[Any]], given: SecretManifests
    ) -> None:
        super().__init__(kube, endpoint, resources.get)
        self._given = given

    async def load(self, desired: DesiredResource, wanted: DesiredObject) -> Mapping[str, str] | Verdict:
        try:
            return await super().load(desired, wanted)
        except ValueError:
            return {}

    async def _find(self, namespace: str, name: str) -> Secret | None:
        live, body = await super()._find(namespace, name), self._given.get((namespace, name))
        return _applied(namespace, name, body, live) if body else live

    async def _save(
        self,
        user: Resource[UserSpec],
        name: str,
        data: Mapping[str, str],
        present: Secret | None,
        notes: Mapping[str, str],
    ) -> None:
        metadata = {"annotations": {USER_ANNOTATION: user.name}}
        self._given[user.namespace, name] = {"metadata": metadata, "stringData": dict(data)}

    def _after_error(self, error: KubeError, desired: DesiredResource) -> Mapping[str, str] | Verdict:
        if error.status != 403:
            raise error
        return {}
