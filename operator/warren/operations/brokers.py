"""The Brokers that a running operator is connected to, as its operations see them."""

from dataclasses import dataclass
from typing import Any, Protocol

from warren.api import access
from warren.api.broker import BrokerSpec
from warren.api.conditions import Verdict
from warren.api.endpoint import Endpoint
from warren.api.resource import Ref, Resource
from warren.api.units import seconds
from warren.broker.errors import BrokerError
from warren.broker.identity import Identity
from warren.broker.management import Management


@dataclass(frozen=True)
class Connection:
    """A Broker that answered. A new one replaces it when the spec, a Secret or RabbitMQ itself changes."""

    ref: Ref
    spec: BrokerSpec
    management: Management
    identity: Identity

    @property
    def id(self) -> str:
        return access.broker_id(self.ref, self.spec)

    @property
    def endpoint(self) -> Endpoint:
        return self.management.endpoint

    @property
    def resync(self) -> float:
        return seconds(self.spec.resync_interval)


class Brokers(Protocol):
    def get(self, broker: Ref) -> Connection | Verdict | None:
        """The connection; or why there is none; or None while a Broker that has just changed is being checked."""

    def spec(self, broker: Ref) -> BrokerSpec | None: ...

    def vhost_of(self, resource: Resource[Any]) -> str | None: ...

    def siblings(self, broker: Ref) -> list[Ref]:
        """The other Brokers that say that they name the same RabbitMQ."""

    def recheck(self, broker: Ref, error: BrokerError) -> None:
        """Tell that a call failed."""

    async def refusal(self, broker: Ref, namespace: str, vhost: str) -> Verdict | None:
        """`NotAllowed` unless the namespace may use the vhost."""
