"""Reads what `warren status` shows. A lookup that fails is listed, and the rest is still shown."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from warren.api import access
from warren.api.broker import BrokerSpec
from warren.api.conditions import Reason, ready_condition
from warren.api.default_vhost import vhost_of
from warren.api.kinds import BROKER, EXCHANGE, KINDS, QUEUE, WORKER, Kind
from warren.api.queue import QueueSpec
from warren.api.resource import Ref, Resource
from warren.api.worker import WorkerSpec
from warren.broker.amqp import Count
from warren.broker.depth import read_totals
from warren.broker.errors import BrokerError, NotFound, Unauthorized
from warren.broker.snapshot import read_consumers, read_snapshot, vhosts_in_use, with_totals
from warren.cli.commands.status.overview import (
    Depth,
    Overview,
    Row,
    VhostId,
    VhostState,
    overview,
    workers_by_queue,
)
from warren.kube.errors import KubeError
from warren.messages.safety import QueueSettings
from warren.operations.connection import BrokerConnection, explain
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.topology.flow.graph import Flow
from warren.topology.kinds import expand, wait_queues
from warren.topology.model.desired import DesiredResource
from warren.topology.model.objects import Key, Snapshot
from warren.topology.policies.shared import dead_letter_source
from warren.topology.report.retained import retained_objects, retained_queues

_CONCURRENT_COUNTS = 16


class Collector:
    def __init__(self, session: Session, all_namespaces: bool) -> None:
        self._session = session
        self._namespace = None if all_namespaces else session.namespace
        self._resources: list[Resource[Any]] = []
        self._unread: list[str] = []
        self._vhosts: dict[Ref, VhostId] = {}
        self._states: dict[VhostId, VhostState] = {}
        self._owners: list[Resource[Any]] = []
        self._sees_all = all_namespaces
        self._lists_retained = True
        self._seen_everywhere: dict[str, bool] = {}
        self._workers: Mapping[Ref, list[Resource[WorkerSpec]]] = {}
        self._flows: dict[VhostId, Flow] = {}
        self.connections: dict[Ref, BrokerConnection] = {}

    def workers_of(self, queue: Ref) -> list[Resource[WorkerSpec]]:
        return self._workers.get(queue, [])

    def source_of(self, queue: Ref, row: Row) -> tuple[BrokerConnection, QueueSettings] | None:
        """None unless the Queue's queue was found on its RabbitMQ."""
        where = self._vhosts.get(queue)
        if where is None or (flow := self._flows.get(where)) is None or (entity := flow.queue(row.queue)) is None:
            return None
        return self.connections[where.broker], QueueSettings.of(flow, entity)

    async def collect_one(self, queue: Resource[QueueSpec]) -> Overview:
        """The Queue with its Broker and its Workers, in whichever namespace the user may see them."""
        self._lists_retained = False
        self._resources.append(queue)
        with self._noting_errors("Workers"):
            workers, _ = await self._session.all_visible(WORKER, {queue.namespace})
            self._resources += workers
        view = await self._read_brokers([queue])
        related = {queue.ref, queue.broker, *(worker.ref for worker in self.workers_of(queue.ref))}
        return replace(view, problems=tuple(p for p in view.problems if Ref(p.kind, p.namespace, p.name) in related))

    async def collect(self) -> Overview:
        queues = await self._session.all(QUEUE, self._namespace)
        self._resources += queues
        marked = []
        for kind in KINDS.values():
            if kind is not QUEUE:
                with self._noting_errors(kind.plural.capitalize()):
                    self._resources += await self._session.all(kind, self._namespace)
                    if kind.is_marked:
                        marked.append(kind)
        self._owners = [r for r in self._resources if r.ref.kind in (QUEUE.name, EXCHANGE.name)]
        if self._namespace:
            with contextlib.suppress(KubeError):
                self._owners = [*await self._session.all(QUEUE, None), *await self._session.all(EXCHANGE, None)]
                self._sees_all = True
        for kind in marked:
            await self._find_owners(kind)
        return await self._read_brokers(queues)

    async def _read_brokers(self, queues: list[Resource[QueueSpec]]) -> Overview:
        by_broker: defaultdict[Ref | None, list[Resource[Any]]] = defaultdict(list)
        for queue in queues:
            by_broker[queue.broker].append(queue)
        for ref in set(filter(None, by_broker)) - {resource.ref for resource in self._resources}:
            with self._noting_errors(ref):
                self._resources.append(await self._session.broker(ref))
        self._workers = workers_by_queue(self._resources)
        brokers = [resource for resource in self._resources if resource.ref.kind == BROKER.name]
        self._session.check_overrides(brokers)
        await asyncio.gather(*(self._broker(broker, by_broker[broker.ref]) for broker in brokers))
        return overview(self._resources, self._vhosts, self._states, sorted(self._unread))

    async def _find_owners(self, kind: Kind[Any]) -> None:
        found = [resource for resource in self._resources if resource.ref.kind == kind.name]
        self._seen_everywhere[kind.name] = self._namespace is None
        if self._namespace:
            with contextlib.suppress(KubeError):
                found = await self._session.all(kind, None)
                self._seen_everywhere[kind.name] = True
        self._owners += found

    @contextlib.contextmanager
    def _noting_errors(self, what: object) -> Iterator[None]:
        try:
            yield
        except (Failure, KubeError) as error:
            self._unread.append(f"{what}: {explain(error) if isinstance(error, KubeError) else error}")

    async def _broker(self, broker: Resource[BrokerSpec], queues: list[Resource[Any]]) -> None:
        ref = broker.ref
        with self._noting_errors(ref):
            if broker.spec is None:
                return
            wanted = self._locate(broker.spec, queues)
            connection = self.connections[ref] = await self._session.connect(broker)
            if self._lists_retained and self._namespace in (None, ref.namespace):
                with connection.explaining():
                    for vhost in await vhosts_in_use(connection.management, connection.id):
                        wanted.setdefault(vhost, set())
            for vhost, names in wanted.items():
                with self._noting_errors(f"{ref}, vhost {vhost!r}"), connection.explaining():
                    self._states[VhostId(ref, vhost)] = await self._vhost(connection, vhost, names)

    def _locate(self, spec: BrokerSpec, queues: list[Resource[Any]]) -> dict[str, set[str]]:
        """The names to look at, by vhost."""
        wanted: defaultdict[str, set[str]] = defaultdict(set)
        for queue in queues:
            if queue.broker and (ready_condition(queue.status) or {}).get("reason") != Reason.NOT_ALLOWED:
                where = self._vhosts[queue.ref] = VhostId(queue.broker, vhost_of(queue, spec))
                wanted[where.vhost].update(filter(None, (queue.object_name, queue.status.get("deadLetterQueue"))))
        return wanted

    async def _vhost(self, connection: BrokerConnection, vhost: str, names: set[str]) -> VhostState:
        try:
            snapshot = await read_snapshot(connection.management, vhost, ())
        except (NotFound, Unauthorized):
            raise Failure("It does not exist, or the Broker's user has no permissions on it.") from None
        self._flows[VhostId(connection.ref, vhost)] = Flow(snapshot, connection.identity.version)
        retained = self._retained(connection, vhost, snapshot) if self._lists_retained else {}
        totals = await read_totals(connection.management, vhost)
        queues = {key.name: entity for key, entity in snapshot.entities.items() if key.kind == "queue"}
        # A queue with no leader would answer that it is empty, and a stream's count is not a backlog.
        wanted = {*names, *retained, *filter(None, retained.values())}
        fresh = await self._counts(connection, vhost, wanted & totals.keys())
        consumers: dict[str, int | None] = {name: count.consumers for name, count in fresh.items()}
        if not (wanted & queues.keys()) <= fresh.keys():
            sampled = await read_consumers(connection.management, vhost)
            consumers = {name: None if sampled is None else sampled[name] for name in queues} | consumers
        depths, delayed = {}, wait_queues.delayed(with_totals(snapshot, totals))
        for name in queues:
            if total := totals.get(name):
                ready = fresh[name].ready if name in fresh else total.ready
                depths[name] = Depth(ready, total.unacknowledged, delayed.get(name), consumers.get(name))
            else:
                depths[name] = Depth(consumers=consumers.get(name))
        return VhostState(depths, retained, self._retained_objects(connection, vhost, snapshot))

    def _owners_in(self, connection: BrokerConnection, vhost: str) -> Iterator[DesiredResource]:
        for each in self._owners:
            if each.broker == connection.ref and vhost_of(each, connection.spec) == vhost:
                yield expand(each)

    def _retained_objects(self, connection: BrokerConnection, vhost: str, snapshot: Snapshot) -> list[tuple[str, str]]:
        """Only of the kinds whose resources were all seen, or one that another namespace declares would be listed."""
        known = [kind for kind, everywhere in self._seen_everywhere.items() if everywhere or not connection.spec.allow]
        found = retained_objects(snapshot, connection.id, self._owners_in(connection, vhost))
        return [(kind, name) for kind, name in found if kind in known]

    def _retained(self, connection: BrokerConnection, vhost: str, snapshot: Snapshot) -> dict[str, str | None]:
        names = retained_queues(snapshot, connection.id, self._owners_in(connection, vhost))
        shared = any(access.lists_vhost(entry, vhost) or entry.own_vhost for entry in connection.spec.allow or ())
        if names and shared and not self._sees_all:
            self._unread.append(
                f"Retained queues of {connection.ref}, vhost {vhost!r}: other namespaces may use it, "
                "and you lack the permission to list queues.warren.dev and exchanges.warren.dev across the cluster."
            )
            return {}
        routes = {dead_letter_source(binding): binding.destination.name for binding in snapshot.bindings}
        return {name: routes.get(Key("queue", name)) for name in names}

    async def _counts(self, connection: BrokerConnection, vhost: str, names: Collection[str]) -> dict[str, Count]:
        """Exact counts over AMQP. Where that fails, the caller uses the management API's, which are seconds old."""
        counts: dict[str, Count] = {}
        if not names or not connection.has_amqp:
            return counts
        waiting = list(names)

        async def work() -> None:
            while waiting:
                if count := await amqp.count(name := waiting.pop()):
                    counts[name] = count

        with contextlib.suppress(BrokerError, Failure):
            async with await connection.amqp(vhost, "warren: status") as amqp:
                await asyncio.gather(*(work() for _ in range(_CONCURRENT_COUNTS)), return_exceptions=True)
        return counts
