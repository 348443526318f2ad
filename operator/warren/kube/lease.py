"""A Lease, written with optimistic concurrency: of two processes that read one version, only one can write."""

from dataclasses import dataclass
from datetime import UTC, datetime

from warren import clock
from warren.api.base import Json
from warren.kube.client import Kube, path

# Short, so that one request that hangs leaves time for another before the Lease expires.
DEADLINE = 4.0


@dataclass(frozen=True)
class Record:
    body: Json

    @property
    def version(self) -> str:
        return str(self.body["metadata"]["resourceVersion"])

    @property
    def holder(self) -> str | None:
        return self.body.get("spec", {}).get("holderIdentity") or None

    @property
    def seconds(self) -> int | None:
        return self.body.get("spec", {}).get("leaseDurationSeconds") or None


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

    async def write(self, over: Record | None, holder: str | None, seconds: int) -> Record:
        """Create the Lease or replace `over`. Losing the race is a KubeError with status 409."""
        body = over.body if over else {"metadata": {"name": self._name}}
        now = datetime.fromtimestamp(clock.wall(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {**body.get("spec", {}), "holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now}
        if holder and holder != (over and over.holder):
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        method, target = ("PUT", self._path) if over else ("POST", self._collection)
        return Record(await self._kube.request(method, target, body={**body, "spec": spec}, deadline=DEADLINE))
