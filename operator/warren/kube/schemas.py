"""Whether the cluster's CRDs have all that this version reads and writes.

The API server drops the fields that a CRD lacks, so an operator on older CRDs would lose what it records in status.
It reads the OpenAPI document, which every login may, since it has no right to read CRDs.
"""

import functools
from collections.abc import Iterator

from warren.api import crd
from warren.api.base import API_VERSION, GROUP, VERSION, Json
from warren.kube.client import Kube
from warren.kube.errors import KubeError

_PREFIX = ".".join((*reversed(GROUP.split(".")), VERSION))
_definitions = functools.cache(crd.definitions)


async def missing_fields(kube: Kube) -> list[str]:
    """Such as `Queue.spec.retry`. Nothing where the cluster does not publish its schemas to this login."""
    try:
        document = await kube.request("GET", f"/openapi/v3/apis/{API_VERSION}")
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        return []
    missing: list[str] = []
    for definition in _definitions():
        kind, (version,) = definition["spec"]["names"]["kind"], definition["spec"]["versions"]
        served = document["components"]["schemas"].get(f"{_PREFIX}.{kind}", {}).get("properties", {})
        for part in ("spec", "status"):
            wanted = version["schema"]["openAPIV3Schema"]["properties"][part]
            missing += _missing(f"{kind}.{part}", wanted, served.get(part))
    return missing


def _missing(path: str, wanted: Json, served: Json | None) -> Iterator[str]:
    if served is None:
        yield path
    elif "items" in wanted:
        yield from _missing(path, wanted["items"], served.get("items"))
    else:
        for name, field in wanted.get("properties", {}).items():
            yield from _missing(f"{path}.{name}", field, served.get("properties", {}).get(name))
