"""A plain client of the API server, by kind and name. A request costs far less than starting kubectl."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

import yaml

from warren.sandbox.errors import HttpError, SandboxError
from warren.sandbox.web import Endpoint

Object = dict[str, Any]
Manifests = str | Mapping[str, Any] | Iterable[Mapping[str, Any]]


def documents(*manifests: Manifests) -> list[Object]:
    """Flatten YAML text, objects and lists of objects."""
    found: list[Object] = []
    for manifest in manifests:
        if isinstance(manifest, str):
            found += filter(None, yaml.safe_load_all(manifest))
        elif isinstance(manifest, Mapping):
            found.append(dict(manifest))
        else:
            found += map(dict, manifest)
    return found


class KubeApi:
    """`kind` is a kind such as "Queue", which prefers Warren's group, or "rabbitmq.com/v1beta1/Queue"."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._resources: dict[str, tuple[str, str, bool]] = {}

    def apply(
        self,
        *manifests: Manifests,
        namespace: str = "default",
        dry_run: bool = False,
        manager: str = "sandbox",
    ) -> list[Object]:
        """Server-side apply, refusing unknown fields. `namespace` is for objects that name none."""
        query = {"fieldManager": manager, "force": "true", "fieldValidation": "Strict"}
        if dry_run:
            query["dryRun"] = "All"
        applied = []
        for each in documents(*manifests):
            metadata = each["metadata"]
            path = self.path(
                f"{each['apiVersion']}/{each['kind']}", metadata["name"], metadata.get("namespace", namespace)
            )
            applied.append(
                self.endpoint.request("PATCH", path, each, query=query, content_type="application/apply-patch+yaml")
            )
        return applied

    def get(self, kind: str, name: str, namespace: str = "default") -> Any:
        return self.endpoint.request("GET", self.path(kind, name, namespace))

    def find(self, kind: str, name: str, namespace: str = "default") -> Any:
        """Like `get`, but None for what does not exist."""
        return self.endpoint.if_present("GET", self.path(kind, name, namespace))

    def items(self, kind: str, namespace: str | None = "default", **query: object) -> list[Object]:
        """All objects of a kind in a namespace, or with None in the cluster."""
        return list(self.endpoint.request("GET", self.path(kind, None, namespace), query=query)["items"])

    def patch(
        self,
        kind: str,
        name: str,
        patch: Mapping[str, Any],
        namespace: str = "default",
        subresource: str = "",
    ) -> Any:
        """A JSON merge patch, in which None removes a field."""
        path = self.path(kind, name, namespace) + (f"/{subresource}" if subresource else "")
        return self.endpoint.request(
            "PATCH",
            path,
            patch,
            query={"fieldValidation": "Strict"},
            content_type="application/merge-patch+json",
        )

    def delete(self, kind: str, name: str | None, namespace: str = "default") -> None:
        """Ask to delete one object, or with None all in the namespace. It may be gone already."""
        self.endpoint.if_present("DELETE", self.path(kind, name, namespace))

    def has_kind(self, kind: str) -> bool:
        if kind not in self._resources:
            self._discover()
        return kind in self._resources

    def path(self, kind: str, name: str | None, namespace: str | None) -> str:
        if not self.has_kind(kind):
            raise SandboxError(f"The API server has no kind {kind}.")
        root, plural, namespaced = self._resources[kind]
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{root}{scope}/{plural}" + (f"/{quote(name, safe='')}" if name else "")

    def _discover(self) -> None:
        groups = self.endpoint.request("GET", "/apis")["groups"]
        versions = ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]
        found: dict[str, tuple[str, str, bool]] = {}
        for version in sorted(versions, key=lambda version: not version.startswith("warren.dev/")):
            root = "/api/v1" if version == "v1" else f"/apis/{version}"
            try:
                resources = self.endpoint.request("GET", root)["resources"]
            except HttpError:  # A group that is just coming or going.
                continue
            for resource in resources:
                if "/" not in resource["name"]:
                    entry = (root, resource["name"], resource["namespaced"])
                    found[f"{version}/{resource['kind']}"] = entry
                    found.setdefault(resource["kind"], entry)
        self._resources = found
