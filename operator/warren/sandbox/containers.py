"""What a kubelet makes of a container's spec: its environment and its command line."""

import base64
import re
from collections.abc import Mapping

from warren.sandbox.errors import SandboxError
from warren.sandbox.kubeapi import KubeApi, Object

_REFERENCE = re.compile(r"\$\$|\$\(([^)]+)\)")


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    """`$(NAME)` is a variable's value if there is one, and `$$` is a dollar sign."""
    return _REFERENCE.sub(lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


def _data(api: KubeApi, kind: str, reference: Object, namespace: str) -> dict[str, str]:
    found = api.find(kind, reference["name"], namespace)
    data = dict((found or {}).get("data") or {})
    if not reference.get("optional") and (found is None or ("key" in reference and reference["key"] not in data)):
        key = f" with the key {reference['key']!r}" if "key" in reference else ""
        raise SandboxError(f"There is no {kind} {reference['name']!r}{key} in namespace {namespace}. Apply one")
    if kind == "Secret":
        return {key: base64.b64decode(value).decode(errors="surrogateescape") for key, value in data.items()}
    return data


def environment_of(api: KubeApi, container: Object, namespace: str, pod: str) -> dict[str, str]:
    """Raises `SandboxError` while a Secret or ConfigMap is missing. Of a pod's fields, only its names have a value."""
    variables: dict[str, str] = {}
    for source in container.get("envFrom") or ():
        for field, kind in (("configMapRef", "ConfigMap"), ("secretRef", "Secret")):
            data = _data(api, kind, source[field], namespace) if field in source else {}
            variables |= {source.get("prefix", "") + key: value for key, value in data.items()}
    for variable in container.get("env") or ():
        name, source = variable["name"], variable.get("valueFrom") or {}
        if reference := source.get("secretKeyRef") or source.get("configMapKeyRef"):
            data = _data(api, "Secret" if "secretKeyRef" in source else "ConfigMap", reference, namespace)
            variables |= {name: data[reference["key"]]} if reference["key"] in data else {}
        elif source:
            path = source.get("fieldRef", {}).get("fieldPath")
            variables[name] = {"metadata.name": pod, "metadata.namespace": namespace}.get(path, "")
        else:
            variables[name] = _expanded(variable.get("value", ""), variables)
    return variables


def command_of(container: Object, variables: Mapping[str, str]) -> list[str]:
    """Raises `SandboxError` if only the image knows it."""
    if not container.get("command"):
        raise SandboxError("Its first container has no command, and the sandbox runs no images. Give it one")
    return [_expanded(word, variables) for word in (*container["command"], *(container.get("args") or ()))]
