"""Reading and writing Secrets. They are always read by name, so Warren needs no right to list or watch them."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field

from warren.api.base import API_VERSION, Json
from warren.api.resource import Resource
from warren.api.user import UserSpec
from warren.kube.client import Kube, path


class Missing(Exception):
    """A Secret, one of its keys, or another object that credentials come from is not there."""


@dataclass(frozen=True)
class Secret:
    namespace: str
    name: str
    data: Mapping[str, str] = field(repr=False)
    metadata: Json = field(repr=False)

    def value(self, key: str) -> str:
        if not self.data.get(key):
            raise Missing(f"Secret {self.namespace}/{self.name} has no value for the key {key!r}. Add it.")
        return self.data[key]


async def find(kube: Kube, namespace: str, name: str) -> Secret | None:
    body = await kube.get(path("v1", "secrets", namespace, name))
    if body is None:
        return None
    data = {key: base64.b64decode(text or "").decode(errors="replace") for key, text in body.get("data", {}).items()}
    return Secret(namespace, name, data, body["metadata"])


async def require(kube: Kube, namespace: str, name: str) -> Secret:
    secret = await find(kube, namespace, name)
    if secret is None:
        raise Missing(f"Secret {namespace}/{name} does not exist. Create it, or correct the name.")
    return secret


USER_ANNOTATION = "warren.dev/user"


def written_for(secret: Secret) -> str | None:
    """The name of the User that this Secret was written for. A uid would not survive a restore from backup."""
    name: str | None = secret.metadata.get("annotations", {}).get(USER_ANNOTATION)
    return name


async def save_for_user(
    kube: Kube,
    user: Resource[UserSpec],
    name: str,
    data: Mapping[str, str],
    present: Secret | None,
    notes: Mapping[str, str],
) -> None:
    """Write a User's Secret, if it differs. It is deleted with the User, unless that has `Retain`."""
    assert user.spec is not None
    owner = {"apiVersion": API_VERSION, "kind": user.ref.kind, "name": user.name, "uid": user.uid}
    found = present.metadata.get("ownerReferences", []) if present else []
    # A patch replaces the whole list, and other controllers may have put themselves on it.
    others = [each for each in found if (each["apiVersion"], each["kind"]) != (API_VERSION, user.ref.kind)]
    owners = [*others, owner] if user.spec.deletion_policy == "Delete" else others
    metadata: Json = {"name": name, "annotations": {**notes, USER_ANNOTATION: user.name}, "ownerReferences": owners}
    body = {"metadata": metadata, "data": {k: base64.b64encode(v.encode()).decode() for k, v in data.items()}}
    if present is None:
        await kube.create(path("v1", "secrets", user.namespace), {**body, "type": "servicebinding.io/rabbitmq"})
    elif (
        not data.items() <= present.data.items()
        or {each["uid"] for each in found} != {each["uid"] for each in owners}
        or not metadata["annotations"].items() <= present.metadata.get("annotations", {}).items()
    ):
        metadata["resourceVersion"] = present.metadata["resourceVersion"]
        await kube.merge_patch(path("v1", "secrets", user.namespace, name), body)
