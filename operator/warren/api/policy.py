"""Policy: settings for the queues and exchanges that applications declare themselves."""

from typing import Annotated, Literal

from pydantic import Field

from warren.api.base import Rule, immutable
from warren.api.common import NEW_RESOURCE, InVhost
from warren.api.names import FreeForm, Name, byte_length
from warren.api.status import MarkedStatus
from warren.api.units import INT32_MAX

FREE_FOR_POLICY = Rule(
    "!self.startsWith('warren:')",
    lambda name: not name.startswith("warren:"),
    "is reserved (warren:* are Warren's own policies): choose another name",
)
_Pattern = Annotated[
    str,
    Field(max_length=2048),
    Rule(
        "size(bytes(self)) <= 1024",
        lambda pattern: byte_length(pattern) <= 1024,
        "must be at most 1024 bytes in UTF-8, which is RabbitMQ's limit: split it over two Policies",
    ),
]


class PolicySpec(InVhost):
    name: Annotated[Name, FREE_FOR_POLICY] | None = Field(
        None,
        description="The name on the broker; metadata.name by default. Immutable. Names that start with warren: are "
        "reserved.",
    )
    deletion_policy: Literal["Retain", "Delete"] = Field(
        "Retain", description="Whether deleting this resource deletes the policy."
    )
    pattern: _Pattern = Field(
        description="A regular expression of up to 1,024 bytes. It matches anywhere in a name unless you anchor it."
    )
    apply_to: Literal["queues", "classic_queues", "quorum_queues", "streams", "exchanges", "all"] = Field(
        "queues", description="The kind of object that it applies to."
    )
    priority: int = Field(
        0,
        ge=-INT32_MAX,
        le=INT32_MAX,
        description="Of the policies that match an object, only the highest applies. Outside the Broker's namespace "
        "it must be below the Broker's policyPriority.",
    )
    definition: FreeForm = Field(description="RabbitMQ's policy keys, in RabbitMQ's units.")
    operator: bool = Field(
        False,
        description="An operator policy, which caps all others, Warren's included. Only in the Broker's namespace, "
        "and the Broker's user needs the administrator tag. Immutable.",
    )

    rules = (
        *InVhost.rules,
        immutable("operator", NEW_RESOURCE),
        Rule(
            "!self.operator || !(self.applyTo in ['exchanges', 'all'])",
            lambda s: not s.operator or s.apply_to not in ("exchanges", "all"),
            "an operator policy applies only to queues: use queues, or a type of queue",
            "applyTo",
        ),
    )


class PolicyStatus(MarkedStatus):
    governs: int | None = Field(None, description="How many queues and exchanges it is in effect on.")
    outranked: int | None = Field(
        None,
        description="How many it matches that another policy takes. RabbitMQ skips it for a queue whose type lacks "
        "one of its keys, and that queue is in neither count.",
    )
