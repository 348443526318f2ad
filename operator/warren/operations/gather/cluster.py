"""What gathering asks of a cluster. The operator answers from its cache, and `warren plan` from lists and files."""

from collections.abc import Mapping
from typing import Any, Protocol

from warren.api.broker import BrokerSpec
from warren.api.conditions import Verdict
from warren.api.resource import Ref, Resource
from warren.api.vhost import Limits
from warren.broker.identity import Identity
from warren.broker.management import Management


class Connected(Protocol):
    """A Broker that answered."""

    @property
    def spec(self) -> BrokerSpec: ...

    @property
    def id(self) -> str: ...

    @property
    def identity(self) -> Identity: ...

    @property
    def management(self) -> Management: ...


class Resources(Protocol):
    def on_broker(self, broker: Ref) -> Mapping[str | None, Mapping[Ref, Resource[Any]]]:
        """The resources that name this Broker, by their `vhost` field."""


class KnownBrokers(Protocol):
    def spec(self, broker: Ref) -> BrokerSpec | None: ...

    def get(self, broker: Ref) -> object:
        """A `Verdict` if the Broker is known not to work."""

    def address(self, broker: Ref) -> object: ...

    def siblings(self, broker: Ref) -> list[Ref]:
        """The other Brokers that say that they name the same RabbitMQ."""

    async def refusal(self, broker: Ref, namespace: str, vhost: str, links: bool = False) -> Verdict | None: ...

    async def own_vhost_limits(self, broker: Ref, namespace: str) -> Limits | None: ...


class Cluster(Protocol):
    @property
    def cache(self) -> Resources: ...

    @property
    def brokers(self) -> KnownBrokers: ...
