"""Reads the statistics, alarms and pods that can explain why a queue's messages are not moving."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from warren.api.resource import Ref, Resource
from warren.api.worker import WorkerSpec
from warren.broker.errors import BrokerError
from warren.broker.queues import is_stopped
from warren.broker.recent import Consumer, read_alarms, read_recent
from warren.cli.commands.status.causes import Observation, WorkerState
from warren.cli.commands.status.overview import Row
from warren.cli.commands.status.pods import read_pods
from warren.kube.client import Kube
from warren.kube.errors import KubeError
from warren.messages.safety import QueueSettings
from warren.operations.connection import BrokerConnection, explain

_CONCURRENT_READS = 8


class Observer:
    """Each Worker's pods and each Broker's alarms are read once, however many queues ask."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._workers: dict[Ref, WorkerState] = {}
        self._alarms: dict[Ref, tuple[str, ...]] = {}
        self._slots = asyncio.Semaphore(_CONCURRENT_READS)
        self.unread: list[str] = []

    async def alarms(self, connection: BrokerConnection) -> tuple[str, ...]:
        if connection.ref not in self._alarms:
            self._alarms[connection.ref] = ()
            with self._noting_errors(f"The alarms of {connection.ref}"):
                self._alarms[connection.ref] = await read_alarms(connection.management)
        return self._alarms[connection.ref]

    async def worker(self, resource: Resource[WorkerSpec]) -> WorkerState:
        if resource.ref not in self._workers:
            pods = None
            with self._noting_errors(f"The pods of {resource.ref}"):
                async with self._slots:
                    pods = await read_pods(self._kube, resource, time.time())
            self._workers[resource.ref] = WorkerState(resource, pods)
        return self._workers[resource.ref]

    async def queue(
        self, source: tuple[BrokerConnection, QueueSettings] | None, row: Row, resources: Sequence[Resource[WorkerSpec]]
    ) -> tuple[Observation, tuple[Consumer, ...]]:
        """`source` is None if the queue is missing, or its RabbitMQ cannot be reached."""
        workers = tuple([await self.worker(resource) for resource in resources])
        seen = Observation(row.ready, row.unacknowledged, row.consumers, workers=workers)
        if source is None or row.vhost is None:
            return seen, ()
        connection, seen = source[0], replace(seen, settings=source[1])
        with self._noting_errors(f"The statistics of queue {row.queue!r}"):
            async with self._slots:
                recent = await read_recent(connection.management, row.vhost, row.queue)
            seen = replace(
                seen,
                ready_bytes=recent.row.get("message_bytes_ready"),
                running=not is_stopped(recent.row),
                counters=recent.counters,
                always_unacknowledged=recent.always_unacknowledged,
            )
            pods = {address: pod.name for worker in workers for pod in worker.pods or () for address in pod.addresses}
            return seen, tuple(replace(each, pod=pods.get(_unmapped(each.address))) for each in recent.consumers)
        return seen, ()

    @contextlib.contextmanager
    def _noting_errors(self, what: str) -> Iterator[None]:
        try:
            yield
        except (BrokerError, KubeError) as error:
            self.unread.append(f"{what}: {explain(error) if isinstance(error, KubeError) else error}")


def _unmapped(address: str | None) -> str:
    """RabbitMQ may show an IPv4 address in its IPv6 form."""
    return (address or "").removeprefix("::ffff:")
