"""What a Broker's status records of the messages that stayed on a RabbitMQ which it led to before."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from warren.api.base import GROUP, Json, Model

DRAINED = f"{GROUP}/drained"


class QueueLeftBehind(Model):
    vhost: str = Field(description="Its vhost.")
    name: str = Field(description="Its name.")
    messages: int = Field(description="All its messages, unacknowledged ones too.")


class LeftBehind(Model):
    rabbitmq: str = Field(description="A digest of the earlier RabbitMQ cluster's id.")
    since: str = Field(description="When the Broker first led elsewhere.", json_schema_extra={"format": "date-time"})
    messages: int | None = Field(None, description="In declared queues at the last reading. Absent if there was none.")
    queues: list[QueueLeftBehind] | None = Field(None, description="The fullest of those queues.")


def left_behind_on(status: Mapping[str, Any]) -> dict[str, Json]:
    """By the digest of the RabbitMQ."""
    return {each["rabbitmq"]: each for each in status.get("leftBehind") or ()}


def drained_mark(left: Json) -> str:
    """The annotation's value. It has the time, so that it says nothing about a later move from the same RabbitMQ."""
    return f"{left['rabbitmq']}@{left['since']}"
