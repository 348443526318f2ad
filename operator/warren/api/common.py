"""Fields that the kinds which stand for an object on the broker have in common."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from warren.api.base import Model, Rule, immutable
from warren.api.names import FreeForm, Name, NamespaceName, ObjectName, RoutingKey

DeletionPolicy = Literal["Retain", "IfIdle", "Delete"]
QueueType = Literal["quorum", "classic", "stream"]

NEW_RESOURCE = "apply a new resource with the new value, then delete this one"

MOST_BINDINGS = 256
"""The limit on a Queue's `bindings`, and on the routing keys of each."""

RoutingKeys = Annotated[
    list[RoutingKey],
    Field(
        min_length=1,
        max_length=MOST_BINDINGS,
        description="One binding is made for each key. A topic exchange reads them as patterns.",
    ),
]
BindingArguments = Annotated[
    FreeForm | None,
    Field(
        description="Binding arguments. For a headers exchange: x-match and the headers. Values keep their types, so "
        '1 is not "1".'
    ),
]
ExtraPolicy = Annotated[
    FreeForm | None,
    Field(description="Other policy keys, passed to RabbitMQ as they are. A key that has a field is refused."),
]
OverridePolicies = Annotated[
    bool, Field(description="Adopt an existing object even if keys of its current policy will no longer apply.")
]


class SecretRef(Model):
    name: ObjectName = Field(description="The name of the Secret, in this resource's namespace.")


class BrokerRef(Model):
    name: ObjectName = Field("default", description="The name of the Broker.")
    namespace: NamespaceName | None = Field(
        None, description="The Broker's namespace, by default this one. The Broker must allow this namespace."
    )


class OnBroker(Model):
    broker_ref: BrokerRef = Field(BrokerRef.model_construct(), description="The Broker to use. Immutable.")

    rules: ClassVar[tuple[Rule, ...]] = (immutable("brokerRef", NEW_RESOURCE),)

    @property
    def further_vhosts(self) -> list[str]:
        """The vhosts that it reaches besides its own. The Broker must allow each."""
        return []

    @property
    def has_uri(self) -> bool:
        """Whether it makes RabbitMQ connect to an address of its choice. The Broker must allow links for that."""
        return False


class InVhost(OnBroker):
    vhost: Name | None = Field(None, description="The vhost; the Broker's defaultVhost by default. Immutable.")

    rules: ClassVar[tuple[Rule, ...]] = (*OnBroker.rules, immutable("vhost", NEW_RESOURCE))
