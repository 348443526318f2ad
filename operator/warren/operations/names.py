"""The names in one of the cluster's collections, for shell completion."""

import asyncio

from warren.kube.client import Kube, path
from warren.kube.errors import KubeError

_SECONDS = 3.0


def names(context: str | None, api_version: str, plural: str, namespaced: bool, namespace: str | None) -> list[str]:
    """Those of a collection's items, or none after an error."""

    async def read() -> list[str]:
        async with asyncio.timeout(_SECONDS), await Kube.connect(context) as kube:
            within = (namespace or kube.namespace) if namespaced else None
            return [item["metadata"]["name"] async for item in kube.items(path(api_version, plural, within))]

    try:
        return asyncio.run(read())
    except (KubeError, OSError):
        return []
