"""What has lately happened on one queue, from RabbitMQ's statistics. They are sampled every 5 s."""

from dataclasses import dataclass
from typing import Any

from warren.api.base import Json
from warren.broker.management import Management
from warren.broker.queues import QueueReader, history

WINDOW_SECONDS = 45
_SAMPLE_SECONDS = 5


@dataclass(frozen=True)
class RecentCounts:
    """What happened within `WINDOW_SECONDS`."""

    published: int = 0
    delivered: int = 0
    acknowledged: int = 0
    redelivered: int = 0


@dataclass(frozen=True)
class Consumer:
    tag: str
    address: str | None
    user: str | None
    prefetch: int
    """0 is unlimited."""
    acknowledges: bool
    active: bool
    pod: str | None = None


@dataclass(frozen=True)
class Recent:
    row: Json
    """The queue as the management API gives it."""
    counters: RecentCounts | None
    """None if RabbitMQ keeps no rates, or the queue has not been used since its node started."""
    always_unacknowledged: bool
    """Whether consumers held messages at every sample of the window."""
    consumers: tuple[Consumer, ...]


async def read_recent(management: Management, vhost: str, queue: str) -> Recent:
    row = await QueueReader(management, vhost, deadline=10.0).one(queue, history(WINDOW_SECONDS, _SAMPLE_SECONDS))
    with management.expecting_fields():
        stats, held = row.get("message_stats"), _samples(row, "messages_unacknowledged")
        names = ("publish", "deliver_get", "ack", "redeliver")
        return Recent(
            row,
            RecentCounts(*(_growth(_samples(stats, name)) for name in names)) if stats else None,
            len(held) >= WINDOW_SECONDS // _SAMPLE_SECONDS and all(held),
            tuple(map(_consumer, row.get("consumer_details") or ())),
        )


def _samples(stats: Json, name: str) -> list[int]:
    """The newest comes first."""
    return [int(each["sample"]) for each in stats.get(f"{name}_details", {}).get("samples", ())]


def _growth(samples: list[int]) -> int:
    return max(0, samples[0] - samples[-1]) if samples else 0


def _consumer(details: Any) -> Consumer:
    channel = details.get("channel_details") or {}
    return Consumer(
        tag=str(details["consumer_tag"]),
        address=channel.get("peer_host"),
        user=channel.get("user"),
        prefetch=int(details.get("prefetch_count") or 0),
        acknowledges=bool(details.get("ack_required", True)),
        active=bool(details.get("active", True)),
    )


async def read_alarms(management: Management) -> tuple[str, ...]:
    """Each alarm in the cluster, such as "memory on rabbit@mq-0"."""
    reply = await management.get("health", "checks", "alarms")
    with management.expecting_fields():
        return tuple(f"{alarm['resource']} on {alarm['node']}" for alarm in reply.get("alarms") or ())
