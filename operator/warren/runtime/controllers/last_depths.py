"""The last depths of each Broker's declared queues, for the day when it leads to another RabbitMQ."""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from warren.api.endpoint import Endpoint
from warren.api.resource import Ref
from warren.broker.depth import Totals, read_totals
from warren.broker.errors import BrokerError
from warren.broker.identity import identify
from warren.broker.management import Management
from warren.operations.gather.cluster import Connected
from warren.topology.model.records import Location
from warren.topology.report.left_behind import Depths

# The new RabbitMQ is not used until this is over.
LAST_LOOK_SECONDS = 3.0


def digest_of(cluster: str) -> str:
    return Location.of(cluster, None).rabbitmq


@dataclass
class _Reading:
    endpoint: Endpoint
    depths: dict[str, dict[str, int]] = field(default_factory=dict)

    def update(self, vhost: str, queues: Iterable[str], totals: Mapping[str, Totals]) -> None:
        """A queue whose depth is unknown for now keeps its last one."""
        before = self.depths.get(vhost, {})
        self.depths[vhost] = {name: totals[name].messages if name in totals else before.get(name, 0) for name in queues}


class LastDepths:
    def __init__(self) -> None:
        self._readings: dict[Ref, dict[str, _Reading]] = {}
        """By Broker, then by the digest of the RabbitMQ."""

    def note(
        self, broker: Ref, connection: Connected, vhost: str, queues: Iterable[str], totals: Mapping[str, Totals]
    ) -> None:
        readings, endpoint = self._readings.setdefault(broker, {}), connection.management.endpoint
        reading = readings.setdefault(digest_of(connection.identity.cluster), _Reading(endpoint))
        reading.endpoint = endpoint
        reading.update(vhost, queues, totals)

    def keep_only(self, broker: Ref, rabbitmq: str | None) -> None:
        if (reading := self._readings.pop(broker, {}).get(rabbitmq or "")) and rabbitmq:
            self._readings[broker] = {rabbitmq: reading}

    async def of(self, broker: Ref, rabbitmq: str) -> Depths | None:
        """They can be a resync interval old, so the earlier RabbitMQ is asked once more, if it still answers."""
        if (reading := self._readings.get(broker, {}).get(rabbitmq)) is None:
            return None
        with contextlib.suppress(BrokerError, TimeoutError):
            async with asyncio.timeout(LAST_LOOK_SECONDS), Management(reading.endpoint) as management:
                if digest_of((await identify(management)).cluster) == rabbitmq:
                    for vhost, queues in list(reading.depths.items()):
                        reading.update(vhost, queues, await read_totals(management, vhost))
        return reading.depths
