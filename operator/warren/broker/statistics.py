"""Queues' counters and consumers, and the broker's alarms. RabbitMQ samples its statistics every 5 s."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from warren.api.base import Json
from warren.api.worker import mapping_at
from warren.broker.management import Management
from warren.broker.queues import STATISTICS, QueueReader, history
from warren.diagnosis.history import SAMPLE_SECONDS, Sample
from warren.diagnosis.report import Consumer
from warren.scaling.observation import Counters

_DEPTHS = ("messages_ready", "messages_unacknowledged")
_COUNTERS = ("publish", "deliver_get", "ack", "redeliver", "deliver_no_ack", "get_no_ack")
_SERIES = (*_DEPTHS, *(f"message_stats.{counter}" for counter in _COUNTERS))
_COLUMNS = ("name", "consumers", "messages", "message_bytes_ready", *_SERIES)


class Statistics(NamedTuple):
    """None is unknown, as for a new queue, and for all while statistics are disabled."""

    consumers: int | None = None
    messages: int | None = None
    ready_bytes: int | None = None
    samples: tuple[Sample, ...] = ()
    """The oldest comes first."""


async def read_statistics(management: Management, vhost: str, now: float, back: int = 0) -> dict[str, Statistics]:
    """Of all queues, in one call. With `back`, each has the samples of that many seconds, and not just the latest."""
    columns = (*_COLUMNS, *(f"{series}_details.samples" for series in _SERIES if back))
    rows = await QueueReader(management, vhost).all(history(back, SAMPLE_SECONDS) if back else STATISTICS, columns)
    with management.expecting_fields():
        return {row["name"]: _statistics(row, now) for row in rows}


async def read_one(
    management: Management, vhost: str, queue: str, now: float, back: int
) -> tuple[Statistics, tuple[Consumer, ...]]:
    row = await QueueReader(management, vhost).one(queue, history(back, SAMPLE_SECONDS) if back else STATISTICS)
    with management.expecting_fields():
        return _statistics(row, now), tuple(map(_consumer, row.get("consumer_details") or ()))


async def read_alarms(management: Management) -> tuple[str, ...]:
    """Each alarm in the cluster, such as "memory on rabbit@mq-0"."""
    reply = await management.get("health", "checks", "alarms")
    with management.expecting_fields():
        return tuple(f"{alarm['resource']} on {alarm['node']}" for alarm in reply.get("alarms") or ())


def _statistics(row: Json, now: float) -> Statistics:
    stats = mapping_at(row, "message_stats")
    sources = [*((row, key) for key in _DEPTHS), *((stats, key) for key in _COUNTERS)]
    samples = []
    if all(key in row for key in _DEPTHS):
        series = [_series(source, key) for source, key in sources]
        for age in reversed(range(max(1, len(series[0])))):
            values = [each[age] if age < len(each) else 0 for each in series]
            if not series[0]:
                values = [int(source.get(key, 0)) for source, key in sources]
            ready, held, published, delivered, acknowledged, redelivered, *automatic = values
            counters = Counters(published, delivered, acknowledged + sum(automatic), redelivered) if stats else None
            samples.append(Sample(now - age * SAMPLE_SECONDS, ready, held, counters, sum(automatic)))
    counts = (row.get(key) for key in ("consumers", "messages", "message_bytes_ready"))
    consumers, messages, ready_bytes = (count if type(count) is int else None for count in counts)
    return Statistics(consumers, messages, ready_bytes, tuple(samples))


def _series(source: Mapping[str, Any], key: str) -> list[int]:
    """The newest comes first. RabbitMQ begins with the interval that is under way, which would lower the rates."""
    return [int(each["sample"]) for each in mapping_at(source, f"{key}_details").get("samples", ())][1:]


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
