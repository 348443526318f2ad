"""A Lease, written with optimistic concurrency: of two processes that read one version, only one can write.

It also keeps older operators out, since they would undo the migrations of a newer one. Releases up to format 2 know
nothing of that. But they wait for as long as a Lease has a holder and says that it lasts, so this one always names a
holder, and says that it lasts for ever. Later releases go by the format in its annotation, and by a term of their own.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from warren import clock
from warren.api.base import GROUP, Json
from warren.kube.client import Kube, path

# Short, so that one request that hangs leaves time for another before the Lease expires.
DEADLINE = 4.0

FORMAT = 3
"""The version of what Warren stores. Raise it with each change that an earlier release would misread or undo."""
NOBODY = "nobody older than Warren 0.2.0"
"""The holder of a Lease that was given up. An older operator logs that this one leads."""
_FORMAT_KEY = f"{GROUP}/format"
_FOR_EVER = 2**31 - 1


@dataclass(frozen=True)
class Record:
    body: Json

    @property
    def version(self) -> str:
        return str(self.body["metadata"]["resourceVersion"])

    @property
    def holder(self) -> str | None:
        holder = self.body.get("spec", {}).get("holderIdentity")
        return holder if holder and holder != NOBODY else None

    @property
    def is_of_a_newer_release(self) -> bool:
        stated: str = self.body["metadata"].get("annotations", {}).get(_FORMAT_KEY, "")
        return stated.isdecimal() and int(stated) > FORMAT


class Lease:
    def __init__(self, kube: Kube, namespace: str, name: str) -> None:
        self._kube = kube
        self._name = name
        self._collection = path("coordination.k8s.io/v1", "leases", namespace)
        self._path = path("coordination.k8s.io/v1", "leases", namespace, name)
        self.title = f"Lease {namespace}/{name}"

    async def read(self) -> Record:
        """A missing Lease is a KubeError with status 404."""
        return Record(await self._kube.request("GET", self._path, deadline=DEADLINE))

    async def write(self, over: Record | None, holder: str | None) -> Record:
        """Create the Lease or replace `over`. Losing the race is a KubeError with status 409."""
        body: Json = over.body if over else {"metadata": {"name": self._name}}
        now = datetime.fromtimestamp(clock.wall(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        annotations = {**body["metadata"].get("annotations", {}), _FORMAT_KEY: str(FORMAT)}
        body = {**body, "metadata": {**body["metadata"], "annotations": annotations}}
        spec = {
            **body.get("spec", {}),
            "holderIdentity": holder or NOBODY,
            "leaseDurationSeconds": _FOR_EVER,
            "renewTime": now,
        }
        if holder and holder != (over and over.holder):
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        method, target = ("PUT", self._path) if over else ("POST", self._collection)
        return Record(await self._kube.request(method, target, body={**body, "spec": spec}, deadline=DEADLINE))
