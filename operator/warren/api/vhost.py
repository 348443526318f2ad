"""Vhost: a virtual host and its limits."""

from typing import Annotated

from pydantic import Field

from warren.api.base import Model, Rule
from warren.api.common import DeletionPolicy, OnBroker, QueueType
from warren.api.names import Name, matching
from warren.api.units import INT32_MAX

# RabbitMQ splits tags at commas and trims them. Those that start with warren: are Warren's own.
VhostTag = Annotated[
    str,
    Field(max_length=64),
    matching(
        "[!-+.-~-]([ -+.-~-]*[!-+.-~-])?", "must be ASCII text without commas or outer spaces, such as production"
    ),
    Rule("!self.startsWith('warren:')", lambda tag: not tag.startswith("warren:"), "is reserved: leave out warren:"),
]


class Limits(Model):
    max_connections: int | None = Field(
        None, ge=-1, le=INT32_MAX, description="The most client connections; -1 is unlimited."
    )
    max_queues: int | None = Field(
        None,
        ge=-1,
        le=INT32_MAX,
        description="The most queues, dead-letter queues included; -1 is unlimited.",
    )


class VhostSpec(OnBroker):
    name: Name | None = Field(None, description="The name on the broker; metadata.name by default. Immutable.")
    deletion_policy: DeletionPolicy = Field(
        "Retain",
        description="What deleting this resource does to the vhost: Retain keeps it, IfIdle deletes it if it "
        "has no queue, Delete deletes it and its contents unless a resource still names it.",
    )
    description: str | None = Field(None, max_length=1024, description="The description. Unchanged if omitted.")
    default_queue_type: QueueType | None = Field(
        None, description="The type of queues declared without one. Unchanged if omitted."
    )
    tags: list[VhostTag] | None = Field(
        None, max_length=32, description="The vhost's tags. Unchanged if omitted. [] removes them."
    )
    tracing: bool | None = Field(
        None,
        description="Copies each publish and delivery to amq.rabbitmq.trace. Unchanged if omitted. It slows the "
        "broker. On a cluster, Warren sets it on the nodes that managementUrl leads to.",
    )
    limits: Limits | None = Field(
        None, description="If set, any limit that it omits is removed. If omitted, the limits are unchanged."
    )
