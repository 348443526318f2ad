"""Queues' delivery counters and held dead letters. The broker pays for statistics, so few queues are read by name."""

import contextlib
from collections.abc import Collection, Mapping

from warren.api.base import Json
from warren.broker.depth import Totals
from warren.broker.errors import NotFound
from warren.broker.management import Management
from warren.broker.queues import STATISTICS, QueueReader
from warren.topology.flow.symptoms import Counts

MOST_READ_BY_NAME = 20
_COUNTERS = ("publish", "deliver_get", "redeliver", "ack")
_PRIORITIES = ("messages_ready_high", "messages_ready_normal")
_COLUMNS = ("name", "messages_dlx", "message_bytes", *_PRIORITIES, *(f"message_stats.{each}" for each in _COUNTERS))


def _count(row: object, key: str) -> int:
    """A counter is absent until first used, and all are with statistics disabled."""
    value = row.get(key) if isinstance(row, dict) else None
    return value if type(value) is int else 0


async def _rows(reader: QueueReader, names: Collection[str]) -> dict[str, Json]:
    if len(names) > MOST_READ_BY_NAME:
        return {str(row.get("name")): row for row in await reader.all(STATISTICS, _COLUMNS)}
    rows = {}
    for name in names:
        with contextlib.suppress(NotFound):
            rows[name] = await reader.one(name, STATISTICS, _COLUMNS)
    return rows


async def read_counts(
    management: Management, vhost: str, totals: Mapping[str, Totals], held: Mapping[str, int]
) -> dict[str, Counts]:
    """For the queues in `totals`. `held` has the held dead letters of those for which the totals show them."""
    rows, counts = await _rows(QueueReader(management, vhost), totals), {}
    for name, depth in totals.items():
        row = rows.get(name, {})
        stats = row.get("message_stats")
        dead = held.get(name, _count(row, "messages_dlx"))
        published, delivered, redelivered, acknowledged = (_count(stats, counter) for counter in _COUNTERS)
        size = _count(row, "message_bytes")
        mixed = all(_count(row, priority) for priority in _PRIORITIES)
        counts[name] = Counts(
            depth.messages, depth.ready, dead, published, delivered, redelivered, acknowledged, mixed, size
        )
    return counts
