"""The ConfigMaps and Secrets that a pod reads."""

from collections.abc import Iterator

_KINDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
}


def read_by(part: object) -> Iterator[tuple[str, str]]:
    """The kind and name of each that is in `env`, `envFrom`, a volume or a projected volume, anywhere in `part`."""
    if isinstance(part, list):
        for each in part:
            yield from read_by(each)
    elif isinstance(part, dict):
        for key, each in part.items():
            if key in _KINDS and isinstance(each, dict):
                yield _KINDS[key], str(each.get("name") or each.get("secretName"))
            else:
                yield from read_by(each)
