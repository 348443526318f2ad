"""SuperStream: streams that share one name, and the exchange that partitions messages among them."""

from typing import Annotated, Literal

from pydantic import Field

from warren.api.base import Rule
from warren.api.common import InVhost, OverridePolicies
from warren.api.names import ExchangeName, Name
from warren.api.units import Duration, Size, at_least

DEFAULT_PARTITIONS = 3
MOST_PARTITIONS = 256

_PARTITIONS = f"(has(self.partitions) ? self.partitions : {DEFAULT_PARTITIONS})"
# No key holds a line break. Comparing the lists themselves would cost more than the API server allows a rule.
_KEYS = r"(self.routingKeys.join('\n') + '\n')"


class SuperStreamSpec(InVhost):
    name: ExchangeName | None = Field(None, description="The name on the broker; metadata.name by default. Immutable.")
    deletion_policy: Literal["Retain", "Delete"] = Field(
        "Retain",
        description="Whether deleting this resource deletes the exchange, and the streams with their messages.",
    )
    partitions: int | None = Field(
        None,
        ge=1,
        le=MOST_PARTITIONS,
        description="How many streams, named <name>-0 and so on; 3 by default. May only grow.",
    )
    routing_keys: list[Name] | None = Field(
        None,
        min_length=1,
        max_length=MOST_PARTITIONS,
        description="One stream <name>-<key> for each, instead of partitions. Keys may only be added at the end.",
    )
    max_age: Annotated[Duration, at_least("1s", "RabbitMQ counts it in seconds")] | None = Field(
        None, description="How long each stream keeps messages."
    )
    max_bytes: Size | None = Field(None, description="The most bytes that each stream keeps.")
    override_policies: OverridePolicies = False

    rules = (
        *InVhost.rules,
        Rule(
            "!(has(self.partitions) && has(self.routingKeys))",
            lambda s: s.partitions is None or s.routing_keys is None,
            "give either partitions or routingKeys, not both",
            "routingKeys",
        ),
        Rule.on_edit(
            f"{_PARTITIONS} >= {_PARTITIONS.replace('self', 'oldSelf')}",
            lambda old, new: (new.partitions or DEFAULT_PARTITIONS) >= (old.partitions or DEFAULT_PARTITIONS),
            "partitions may only grow, or the last streams would be left with unread messages: use a new name",
            "partitions",
        ),
        Rule.on_edit(
            "has(self.routingKeys) == has(oldSelf.routingKeys) && (!has(self.routingKeys)"
            f" || {_KEYS}.startsWith({_KEYS.replace('self', 'oldSelf')}))",
            lambda old, new: (new.routing_keys and new.routing_keys[: len(old.keys)]) == old.routing_keys,
            "routingKeys may only be added at the end, since clients rely on their order: keep the others as they were",
            "routingKeys",
        ),
    )

    @property
    def keys(self) -> list[str]:
        """The routing key of each partition, in order."""
        return self.routing_keys or [str(number) for number in range(self.partitions or DEFAULT_PARTITIONS)]
