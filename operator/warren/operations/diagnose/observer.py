"""Reads a cluster and its brokers, and diagnoses them. A lookup that fails is listed, and the rest is still told.

    observer = Observer(session, all_namespaces=True)
    diagnosis = await observer.everything()

Call it again and again: it keeps its readings, from which it knows rates, trends and since when.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from warren import clock
from warren.api import access
from warren.api.broker import BrokerSpec
from warren.api.default_vhost import vhost_of
from warren.api.following import followed_queues
from warren.api.kinds import BROKER, EXCHANGE, KINDS, QUEUE, SUPER_STREAM, WORKER, Kind
from warren.api.resource import Ref, Resource, is_kind
from warren.broker.errors import BrokerError, NotFound, Unauthorized
from warren.broker.snapshot import read_snapshot, vhosts_in_use
from warren.broker.statistics import read_alarms, read_one
from warren.diagnosis import places
from warren.diagnosis.facts import Facts, FirstSeen, Layout, Pod, VhostReading
from warren.diagnosis.model import diagnose
from warren.diagnosis.report import Cause, CauseReason, Consumer, Diagnosis, QueueDiagnosis
from warren.diagnosis.workers import lacks_pods
from warren.kube.errors import KubeError
from warren.operations.connection import EXPECTED_ERRORS, BrokerConnection, explain
from warren.operations.diagnose.pods import read_pods
from warren.operations.diagnose.vhosts import read_vhost
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.scaling.observation import VhostId
from warren.topology.flow.graph import Flow
from warren.topology.kinds import expand

MOST_COUNTED_EXACTLY = 200
"""In a vhost with more queues than this, counts come from the lists alone, and are up to 5 s old."""
MOST_WORKERS_EXAMINED = 20
"""Of the Workers that lack ready replicas, this many have their pods read."""
ONE_QUEUE_LOOK_BACK_SECONDS = 600
_CONCURRENT_COUNTS = 16


class Observer:
    """`exact` also counts a small vhost's queues over AMQP, at the price of a connection for each reading."""

    def __init__(self, session: Session, *, all_namespaces: bool = False, exact: bool = True) -> None:
        self._session = session
        self._namespace = None if all_namespaces else session.namespace
        self._exact = exact
        self._first_seen: defaultdict[str | None, FirstSeen] = defaultdict(FirstSeen)
        self._earlier: defaultdict[str | None, Mapping[VhostId, VhostReading]] = defaultdict(dict)
        self.facts = Facts({})
        """What the last diagnosis was made from: the resources, and each vhost's flow model."""

    async def everything(self) -> Diagnosis:
        reading = await self._begin(None)
        await reading.list_resources()
        await reading.read_brokers()
        await reading.read_pods([each for each in reading.of(WORKER) if lacks_pods(each)][:MOST_WORKERS_EXAMINED])
        return self._diagnose(None, reading)

    async def one_queue(self, name: str) -> QueueDiagnosis:
        """The Queue with its Broker, its consumers and its Workers, in whichever namespace the user may see them."""
        queue, reading = await self._session.queue(name), await self._begin(name)
        await reading.find_workers(queue)
        await reading.read_brokers()
        await reading.read_pods(reading.of(WORKER))
        found = self._diagnose(name, reading)
        (row,) = found.queues
        alarms = [each for each in found.problems if each.reason == CauseReason.BROKER_ALARM]
        causes = (*(Cause(CauseReason.BROKER_ALARM, each.message, each.since) for each in alarms), *row.causes)
        told = {cause.reason for cause in causes}
        pods = {address: pod.name for pods in reading.pods.values() for pod in pods for address in pod.addresses}
        return QueueDiagnosis(
            causes,
            tuple(problem for problem in found.problems if problem.reason not in told),
            row,
            row.rates,
            # RabbitMQ may show an IPv4 address in its IPv6 form.
            tuple(replace(c, pod=pods.get((c.address or "").removeprefix("::ffff:"))) for c in reading.consumers),
            tuple(replace(worker, backlog=None, other_queues=()) for worker in found.workers),
            found.unread,
        )

    async def _begin(self, queue: str | None) -> "_Reading":
        if self.facts.unread:  # A pod may have been replaced, or a password changed.
            await self._session.disconnect()
        return _Reading(self._session, self._namespace, self._exact, self._earlier[queue])

    def _diagnose(self, queue: str | None, reading: "_Reading") -> Diagnosis:
        self._earlier[queue] = reading.vhosts
        self.facts = Facts(reading.resources, reading.vhosts, reading.alarms, reading.pods, sorted(reading.unread))
        return diagnose(self.facts, self._first_seen[queue], clock.wall())


class _Reading:
    def __init__(
        self, session: Session, namespace: str | None, exact: bool, earlier: Mapping[VhostId, VhostReading]
    ) -> None:
        self._session, self._namespace, self._exact, self._earlier = session, namespace, exact, earlier
        self._only: Resource[Any] | None = None
        self._owners: list[Resource[Any]] = []
        """Resources of any namespace that can have an object, so that it is not taken for retained."""
        self._seen_everywhere: set[str] = set()
        self.resources: dict[Ref, Resource[Any]] = {}
        self.vhosts: dict[VhostId, VhostReading] = {}
        self.alarms: dict[Ref, tuple[str, ...]] = {}
        self.pods: dict[Ref, tuple[Pod, ...]] = {}
        self.consumers: tuple[Consumer, ...] = ()
        self.unread: list[str] = []

    def of(self, kind: Kind[Any]) -> list[Resource[Any]]:
        return [each for each in self.resources.values() if each.ref.kind == kind.name]

    @contextlib.contextmanager
    def _noting_errors(self, what: object) -> Iterator[None]:
        try:
            yield
        except EXPECTED_ERRORS as error:
            self.unread.append(f"{what}: {explain(error)}")

    async def list_resources(self) -> None:
        await self._list(QUEUE)
        for kind in KINDS.values():
            if kind is not QUEUE:
                with self._noting_errors(kind.plural.capitalize()):
                    await self._list(kind)
        named = [each.broker for kind in (QUEUE, EXCHANGE, SUPER_STREAM) for each in self.of(kind)]
        named += [broker for worker in self.of(WORKER) for broker in places.named_brokers(worker)]
        await self._find_brokers(set(filter(None, named)))

    async def _list(self, kind: Kind[Any]) -> None:
        found, can_own = None, kind in (QUEUE, EXCHANGE) or kind.is_marked
        if can_own:
            with contextlib.suppress(KubeError):
                found = await self._session.all(kind, None)
                self._seen_everywhere.add(kind.name)
        if found is None:
            found = await self._session.all(kind, self._namespace)
        self._owners += found if can_own else ()
        self.resources |= {each.ref: each for each in found if self._namespace in (None, each.namespace)}

    async def find_workers(self, queue: Resource[Any]) -> None:
        self._only = self.resources[queue.ref] = queue
        await self._find_brokers(set(filter(None, [queue.broker])))
        with self._noting_errors("Workers"):
            workers, _ = await self._session.all_visible(WORKER, {queue.namespace})
            self.resources |= {each.ref: each for each in workers if queue.ref in followed_queues(each, self.resources)}

    async def _find_brokers(self, refs: set[Ref]) -> None:
        for ref in refs - self.resources.keys():
            with self._noting_errors(ref):
                self.resources[ref] = await self._session.broker(ref)

    async def read_pods(self, workers: Collection[Resource[Any]]) -> None:
        """In the overview, pods that cannot be read only leave a cause unnamed."""

        async def read(worker: Resource[Any]) -> None:
            with self._noting_errors(f"The pods of {worker.ref}") if self._only else contextlib.suppress(KubeError):
                if worker.spec and (pods := await read_pods(self._session.kube, worker, clock.wall())) is not None:
                    self.pods[worker.ref] = pods

        await asyncio.gather(*map(read, workers))

    async def read_brokers(self) -> None:
        wanted: defaultdict[VhostId, set[str]] = defaultdict(set)
        for each in self.resources.values():
            if is_kind(each, WORKER) and not self._only:
                for where, entry in places.named_entries(each, self.resources):
                    wanted[where].update(filter(None, [entry.name]))
            elif (names := _queues_of(each)) is not None and (place := places.place_of(each, self.resources)):
                wanted[place].update(filter(None, names))
        self._session.check_overrides(brokers := self.of(BROKER))
        await asyncio.gather(*(self._broker(broker, wanted) for broker in brokers if broker.spec))

    async def _broker(self, broker: Resource[BrokerSpec], wanted: Mapping[VhostId, set[str]]) -> None:
        ref = broker.ref
        with self._noting_errors(ref):
            connection = await self._session.connect(broker)
            vhosts = {where.name for where in wanted if where.broker == ref}
            if not self._only and self._namespace in (None, ref.namespace):
                with connection.explaining():
                    vhosts |= await vhosts_in_use(connection.management, connection.id)
            with self._noting_errors(f"The alarms of {ref}") if self._only else contextlib.suppress(BrokerError):
                self.alarms[ref] = await read_alarms(connection.management)
            for where in (VhostId(ref, vhost) for vhost in sorted(vhosts)):
                with self._noting_errors(f"{ref}, vhost {where.name!r}"), connection.explaining():
                    self.vhosts[where] = await self._vhost(connection, where, wanted.get(where, set()))

    async def _vhost(self, connection: BrokerConnection, where: VhostId, names: set[str]) -> VhostReading:
        management, vhost, earlier = connection.management, where.name, self._earlier.get(where)
        try:
            flow = Flow(await read_snapshot(management, vhost, ()), connection.identity.version)
        except (NotFound, Unauthorized):
            raise Failure("It does not exist, or the Broker's user has no permissions on it.") from None
        if self._only is None:
            reading = await read_vhost(management, vhost, self._layout(connection, vhost, flow), earlier)
        else:
            name, statistics = self._only.object_name, {}
            if flow.queue(name):
                with self._noting_errors(f"The statistics of queue {name!r}"):
                    back = 0 if earlier else ONE_QUEUE_LOOK_BACK_SECONDS
                    statistics[name], self.consumers = await read_one(management, vhost, name, clock.wall(), back)
            reading = await read_vhost(management, vhost, Layout(flow), earlier, statistics)
        retained = set(reading.layout.retained_queues)
        dead = {queue for source, queue in reading.layout.dead_letter_queues.items() if source.name in retained}
        return await self._counted_exactly(connection, vhost, reading, {*names, *retained, *dead})

    def _layout(self, connection: BrokerConnection, vhost: str, flow: Flow) -> Layout:
        """Nothing is called retained that a resource out of the user's sight may declare."""
        spec = connection.spec
        owners = [
            expand(each) for each in self._owners if (each.broker, vhost_of(each, spec)) == (connection.ref, vhost)
        ]
        layout = Layout.of(flow, connection.id, owners)
        objects = [each for each in layout.retained_objects if each[0] in self._seen_everywhere or not spec.allow]
        shared = any(access.lists_vhost(entry, vhost) or entry.own_vhost for entry in spec.allow or ())
        if layout.retained_queues and shared and not {QUEUE.name, EXCHANGE.name} <= self._seen_everywhere:
            self.unread.append(
                f"Retained queues of {connection.ref}, vhost {vhost!r}: other namespaces may use it, "
                "and you lack the permission to list queues.warren.dev and exchanges.warren.dev across the cluster."
            )
            return Layout(flow, (), objects)
        return Layout(flow, layout.retained_queues, objects)

    async def _counted_exactly(
        self, connection: BrokerConnection, vhost: str, reading: VhostReading, names: set[str]
    ) -> VhostReading:
        """Where AMQP fails, the counts of the management API stay."""
        # A queue with no leader would answer that it is empty, and a stream's count is not a backlog.
        waiting, depths = [name for name in names if reading.depth(name).ready is not None], dict(reading.depths)
        if not (self._exact and connection.has_amqp and 0 < len(waiting) <= MOST_COUNTED_EXACTLY):
            return reading

        async def work() -> None:
            while waiting:
                if count := await amqp.count(name := waiting.pop()):
                    depths[name] = depths[name]._replace(ready=count.ready, consumers=count.consumers)

        with contextlib.suppress(BrokerError, Failure):
            async with await connection.amqp(vhost, "warren: status") as amqp:
                await asyncio.gather(*(work() for _ in range(_CONCURRENT_COUNTS)), return_exceptions=True)
        return replace(reading, depths=depths)


def _queues_of(resource: Resource[Any]) -> list[str | None] | None:
    """The queues whose counts are shown for it. None if its vhost need not be read for it."""
    if is_kind(resource, QUEUE):
        return [resource.object_name, resource.status.get("deadLetterQueue")]
    if is_kind(resource, EXCHANGE):
        return [resource.spec.unroutable_queue if resource.spec else None]
    return [] if is_kind(resource, SUPER_STREAM) else None
