"""Every reading of queues from the management API. What a row holds, and how fresh it is, depends on the query."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from warren.api.base import Json
from warren.broker.management import READ_SECONDS, Management

View = Mapping[str, str]

SETTINGS: View = {"disable_stats": "true"}
"""Fresh, and with no counts. Its list has every queue, with a leader or without."""
TOTALS: View = {**SETTINGS, "enable_queue_totals": "true"}
"""Adds counts of messages, up to 5 s old. Its list silently omits a queue that has no leader."""
STATISTICS: View = {}
"""Adds counters and consumers. All is up to 5 s old, the policy too, and it costs the broker most."""

_STOPPED = ("down", "minority", "stopped", "crashed", "terminated", "timeout", "noproc")


def history(seconds: int, every: int) -> View:
    """Statistics with the samples of the last `seconds`."""
    window = {"age": str(seconds), "incr": str(every)}
    return {f"{what}_{key}": value for what in ("lengths", "msg_rates") for key, value in window.items()}


def is_stopped(row: Json) -> bool:
    """Such a queue would say that it is empty, and that it has no policy."""
    return row.get("state") in _STOPPED


def _query(view: View, columns: Iterable[str]) -> dict[str, Any]:
    return {**view, "columns": wanted} if (wanted := ",".join(columns)) else {**view}


@dataclass(frozen=True)
class QueueReader:
    management: Management
    vhost: str
    deadline: float = READ_SECONDS

    async def all(self, view: View, columns: Iterable[str]) -> list[Json]:
        return await self.management.rows("queues", self.vhost, deadline=self.deadline, **_query(view, columns))

    async def one(self, name: str, view: View, columns: Iterable[str] = ()) -> Json:
        """Raises NotFound if there is no such queue."""
        row = await self.management.get("queues", self.vhost, name, deadline=self.deadline, **_query(view, columns))
        with self.management.expecting_fields():
            return {**(row or {})}  # A queue that has none of the columns comes as an empty list.

    async def members(self, name: str) -> list[Json]:
        """What each member of a quorum queue says of itself, at this moment."""
        return await self.management.rows("queues", "quorum", self.vhost, name, "status", deadline=self.deadline)

    async def bindings(self, name: str) -> list[Json]:
        return await self.management.rows("queues", self.vhost, name, "bindings", deadline=self.deadline)
