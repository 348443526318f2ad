"""The schema of what Warren reports. At run time a status is plain JSON."""

from typing import Literal

from pydantic import Field

from warren.api.base import Model
from warren.api.names import FreeForm


class Condition(Model):
    type: str = Field(description="Ready, Reconciling, Stalled or AtRisk.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="The cause, as one word that scripts can rely on.")
    message: str = Field(description="The cause and the remedy.")
    observed_generation: int | None = Field(None, description="The generation that this is about.")
    last_transition_time: str = Field(
        description="When the status last changed.", json_schema_extra={"format": "date-time"}
    )


class Status(Model):
    # Without a default, Flux treats a resource as ready before Warren has seen it.
    observed_generation: int = Field(-1, description="The generation that this status is about.")
    conditions: list[Condition] | None = Field(
        None,
        description="Ready, Reconciling and Stalled, as kstatus reads them, and AtRisk if messages can be lost.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )


class OwnedObject(Model):
    kind: str = Field(description="What it is on the broker, such as queue or user.")
    name: str = Field(description="Its name on the broker.")
    type: str | None = Field(None, description="The type of a queue or an exchange.")


class Ownership(Model):
    rabbitmq: str = Field(description="A digest of the RabbitMQ cluster's id.")
    vhost: str | None = Field(None, description="The vhost, for objects that are in one.")
    objects: list[OwnedObject] | None = Field(None, description="What the resource's deletionPolicy applies to.")


class RecordingStatus(Status):
    ownership: Ownership | None = Field(
        None, description="What this resource made or adopted, and where. Its bindings are in the same place."
    )


class OwnerStatus(RecordingStatus):
    owned: bool | None = Field(
        None, description="This resource created or adopted its object, so its deletionPolicy applies."
    )


class MarkedStatus(OwnerStatus):
    took_over: bool | None = Field(None, description="The take-over annotation has been used.")


class HeldBinding(Model):
    exchange: str = Field(description="The source exchange.")
    to_queue: str | None = Field(None, description="The destination, if it is a queue.")
    to_exchange: str | None = Field(None, description="The destination, if it is an exchange.")
    routing_key: str = Field(description="The routing key.")
    arguments: FreeForm | None = Field(None, description="The binding's arguments.")


class BindingHolderStatus(RecordingStatus):
    bindings: list[HeldBinding] | None = Field(
        None, description="The bindings that Warren manages for this resource. It never removes any other."
    )


class ShovelStatus(BindingHolderStatus, MarkedStatus):
    pass


class PolicyHolderStatus(BindingHolderStatus, OwnerStatus):
    policy: str | None = Field(None, description="The policy in effect.")
    hidden_policy: str | None = Field(None, description="Another policy whose keys Warren's policy overrides.")
    took_over: bool | None = Field(None, description="The take-over annotation has been used.")
