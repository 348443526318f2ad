"""Exchange: an exchange, and what happens to messages that match none of its bindings."""

from typing import Annotated

from pydantic import Field

from warren.api.base import Rule
from warren.api.common import DeletionPolicy, ExtraPolicy, InVhost, OverridePolicies
from warren.api.names import ExchangeName, FreeForm, QueueName, matching

ExchangeType = Annotated[
    str,
    Field(max_length=128),
    matching(
        "(direct|fanout|topic|headers|x-[A-Za-z0-9_.-]+)",
        "must be direct, fanout, topic, headers, or a plugin's type, which starts with x-",
    ),
]


class ExchangeSpec(InVhost):
    name: ExchangeName | None = Field(None, description="The name on the broker; metadata.name by default. Immutable.")
    deletion_policy: DeletionPolicy = Field(
        "Retain",
        description="What deleting this resource does to the exchange: Retain keeps it, IfIdle deletes it if "
        "no binding is left, Delete deletes it with its bindings.",
    )
    type: ExchangeType = Field(
        description="direct, fanout, topic, headers, or a plugin's type. RabbitMQ cannot change it later."
    )
    internal: bool = Field(
        False,
        description="Only other exchanges may publish to it. Set only at creation. A definitions export of "
        "RabbitMQ 4.3 then does not restore.",
    )
    durable: bool | None = Field(
        None,
        description="False lets a restart delete it. True by default. Set only at creation. Warren makes it again "
        "within one resyncInterval, and publishes fail until then.",
    )
    auto_delete: bool | None = Field(
        None,
        description="RabbitMQ deletes it with its last binding. False by default. Set only at creation. Warren makes "
        "it again, as it does a transient one.",
    )
    arguments: FreeForm | None = Field(None, description="Arguments, used only when the exchange is created.")
    alternate_exchange: ExchangeName | None = Field(
        None, description="The exchange that gets messages which match no binding."
    )
    unroutable_queue: QueueName | None = Field(
        None, description="A quorum queue that keeps messages which match no binding, instead of alternateExchange."
    )
    extra_policy: ExtraPolicy = None
    override_policies: OverridePolicies = False

    rules = (
        *InVhost.rules,
        Rule(
            "!(has(self.alternateExchange) && has(self.unroutableQueue))",
            lambda s: s.alternate_exchange is None or s.unroutable_queue is None,
            "give either alternateExchange or unroutableQueue, not both",
            "unroutableQueue",
        ),
    )
