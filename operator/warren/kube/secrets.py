"""Reading and writing Secrets. They are always read by name, so Warren needs no right to list or watch them."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from warren.api.base import API_VERSION, Json
from warren.api.kinds import USER
from warren.api.resource import Resource
from warren.api.user import SecretMetadata, UserSpec
from warren.kube.client import Kube, path
from warren.topology.kinds.accounts import SECRET_KEYS


class Missing(Exception):
    """A Secret, one of its keys, or another object that credentials come from is not there."""


@dataclass(frozen=True)
class Secret:
    namespace: str
    name: str
    data: Mapping[str, str] = field(repr=False)
    metadata: Json = field(repr=False)

    @property
    def version(self) -> str | None:
        return self.metadata.get("resourceVersion")

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.metadata.get("annotations") or {}

    def value(self, key: str) -> str:
        if not self.data.get(key):
            raise Missing(f"Secret {self.namespace}/{self.name} has no value for the key {key!r}. Add it.")
        return self.data[key]


async def find(kube: Kube, namespace: str, name: str) -> Secret | None:
    body = await kube.get(path("v1", "secrets", namespace, name))
    return None if body is None else _parse(namespace, name, body)


def _parse(namespace: str, name: str, body: Json) -> Secret:
    data = {key: base64.b64decode(text or "").decode(errors="replace") for key, text in body.get("data", {}).items()}
    return Secret(namespace, name, data, body["metadata"])


async def require(kube: Kube, namespace: str, name: str) -> Secret:
    secret = await find(kube, namespace, name)
    if secret is None:
        raise Missing(f"Secret {namespace}/{name} does not exist. Create it, or correct the name.")
    return secret


USER_ANNOTATION = "warren.dev/user"
_FROM_SPEC = "warren.dev/secret-metadata"
"""Lists the labels and annotations that came from the User, so that those which it drops are removed."""


def written_for(secret: Secret) -> str | None:
    """The name of the User that this Secret was written for. A uid would not survive a restore from backup."""
    return secret.annotations.get(USER_ANNOTATION)


def _changes(present: Mapping[str, str], wanted: Mapping[str, str], ours: Iterable[str]) -> dict[str, str | None]:
    """A merge patch that leaves other people's keys alone."""
    dropped: dict[str, str | None] = {key: None for key in ours if key in present and key not in wanted}
    return dropped | {key: value for key, value in wanted.items() if present.get(key) != value}


def _other_owners(secret: Secret) -> list[Json]:
    """A patch replaces the whole list, and other controllers may have put themselves on it."""
    owners = secret.metadata.get("ownerReferences", [])
    return [each for each in owners if (each["apiVersion"], each["kind"]) != (API_VERSION, USER.name)]


async def save_for_user(kube: Kube, user: Resource[UserSpec], wanted: Secret, present: Secret | None) -> Secret:
    """Write a User's Secret, if it differs.

    It has no owner. The garbage collector would take it as soon as a foreground deletion begins, or a restored User
    has another uid, although the login lives on. `collect_with` gives it one when the time has come.
    """
    given = (user.spec and user.spec.secret_metadata) or SecretMetadata()
    labels, notes = given.labels or {}, given.annotations or {}
    listed = ",".join(sorted([*(f"label:{key}" for key in labels), *(f"annotation:{key}" for key in notes)]))
    notes = {**notes, **wanted.annotations, USER_ANNOTATION: user.name, **({_FROM_SPEC: listed} if listed else {})}
    before = present or Secret(wanted.namespace, wanted.name, {}, {})
    earlier = [entry.partition(":") for entry in before.annotations.get(_FROM_SPEC, "").split(",")]
    labelled, annotated = ([key for kind, _, key in earlier if kind == each] for each in ("label", "annotation"))
    data = _changes(before.data, wanted.data, SECRET_KEYS)
    metadata: Json = {
        "labels": _changes(before.metadata.get("labels") or {}, labels, labelled),
        "annotations": _changes(before.annotations, notes, [*annotated, _FROM_SPEC]),
    }
    if (others := _other_owners(before)) != before.metadata.get("ownerReferences", []):
        metadata["ownerReferences"] = others
    elif present and not (data or any(metadata.values())):
        return present
    body = {"data": {key: text and base64.b64encode(text.encode()).decode() for key, text in data.items()}}
    collection = path("v1", "secrets", user.namespace)
    if present:
        metadata["resourceVersion"] = present.version
        written = await kube.merge_patch(f"{collection}/{wanted.name}", {**body, "metadata": metadata})
    else:
        metadata["name"] = wanted.name
        written = await kube.create(collection, {**body, "metadata": metadata, "type": "servicebinding.io/rabbitmq"})
    return _parse(wanted.namespace, wanted.name, written)


async def collect_with(kube: Kube, user: Resource[UserSpec], secret: Secret) -> None:
    """Have the garbage collector delete the Secret with the User. Warren itself has no right to delete Secrets."""
    owner = {"apiVersion": API_VERSION, "kind": user.ref.kind, "name": user.name, "uid": user.uid}
    owners = [*_other_owners(secret), owner]
    if owners != secret.metadata.get("ownerReferences"):
        metadata = {"ownerReferences": owners, "resourceVersion": secret.version}
        await kube.merge_patch(path("v1", "secrets", secret.namespace, secret.name), {"metadata": metadata})
