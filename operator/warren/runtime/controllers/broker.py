"""The live connection of each Broker, checked once per resync interval and whenever a loop sees it fail."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from warren import clock
from warren.api import access, versions
from warren.api.base import Json
from warren.api.broker import BrokerSpec
from warren.api.conditions import Reason, Verdict, invalid
from warren.api.endpoint import Endpoint
from warren.api.kinds import BROKER, QUEUE
from warren.api.resource import FINALIZER, Ref, Resource
from warren.api.units import seconds
from warren.api.vhost import Limits
from warren.broker.errors import BrokerError
from warren.broker.identity import identify
from warren.broker.management import WRITE_SECONDS, Management
from warren.kube import endpoints
from warren.kube.client import Kube, path
from warren.kube.errors import LASTING_SECONDS, KubeError
from warren.kube.secrets import Missing
from warren.operations.brokers import Connection
from warren.operations.gather import allow_list, members
from warren.runtime import metrics
from warren.runtime.cache import Cache
from warren.runtime.controllers.last_depths import LastDepths, digest_of
from warren.runtime.status_writer import StatusWriter
from warren.runtime.workqueue import WorkQueue, backoff, note_progress
from warren.topology.claims.addresses import address_of
from warren.topology.report import left_behind

MIN_CHECK_GAP = 1.0
# A check waits for as long as the resync interval, within these bounds, so that Ready does not long outlive it.
CHECK_SECONDS = (5.0, 10.0)
# Resources that are deleted together with their Broker are marked within this time of it.
TOGETHER_SECONDS = 1.0
LAST_CONNECTION_SECONDS = 90.0


@dataclass
class _State:
    management: Management | None = None
    connection: Connection | None = None
    verdict: Verdict | None = None
    cluster: str | None = None
    address: object = None
    failures: int = 0
    checked_at: float = 0.0
    unread_since: float = math.inf
    """Since when the API server has failed to give its Secrets, with no connection to go on with."""


class BrokerController:
    def __init__(self, kube: Kube, cache: Cache, status_writer: StatusWriter, fence: Callable[[], None]) -> None:
        self._kube = kube
        self._cache = cache
        self._status_writer = status_writer

        def before_write() -> None:
            fence()
            note_progress()

        self._fence = before_write
        self._states: dict[Ref, _State] = {}
        self._last: dict[Ref, tuple[Connection, float]] = {}
        self._labels: dict[str, tuple[float, Mapping[str, str] | None]] = {}
        self._listeners: list[Callable[[Ref], None]] = []
        self._closing: set[asyncio.Task[None]] = set()
        self.last_depths = LastDepths()
        self.queue: WorkQueue[Ref] = WorkQueue("check of", self._check)

    def subscribe(self, listener: Callable[[Ref], None]) -> None:
        """Hear of each Broker whose connection came, went or was replaced."""
        self._listeners.append(listener)

    def get(self, broker: Ref) -> Connection | Verdict | None:
        """The connection; or why there is none; or None while a Broker that has just changed is being checked."""
        resource = self._cache.find(broker)
        state = self._states.get(broker)
        if resource is None:
            gone = Verdict(Reason.BROKER_UNAVAILABLE, f"{broker} does not exist. Create it, or correct brokerRef.")
            return None if state and state.connection else gone
        if state is None or state.verdict is None or (state.connection and state.connection.spec != resource.spec):
            return None
        if state.connection:
            return state.connection
        return Verdict(
            Reason.BROKER_UNAVAILABLE, f"{broker} is not ready ({state.verdict.reason}). Its status says why."
        )

    def for_deletions(self, broker: Ref) -> Connection | None:
        """The last connection of a Broker that was deleted, or lost its Secret, together with its resources."""
        self._last = {ref: last for ref, last in self._last.items() if clock.monotonic() < last[1]}
        return self._last[broker][0] if broker in self._last else None

    def spec(self, broker: Ref) -> BrokerSpec | None:
        if resource := self._cache.find(broker):
            return resource.spec
        last = self._states.get(broker, _State()).connection or self.for_deletions(broker)
        return last.spec if last else None

    def resync(self, broker: Ref) -> float | None:
        spec = self.spec(broker)
        return seconds(spec.resync_interval) if spec else None

    def vhost_of(self, resource: Resource[Any]) -> str | None:
        return members.vhost_of(self, resource)

    def cluster(self, broker: Ref) -> str | None:
        """The RabbitMQ that this Broker last reached."""
        return state.cluster if (state := self._states.get(broker)) else None

    def siblings(self, broker: Ref) -> list[Ref]:
        """The other Brokers that say that they name the same RabbitMQ. One that leads to a fake can say so too."""
        cluster = self.cluster(broker)
        return [ref for ref, state in self._states.items() if ref != broker and cluster and state.cluster == cluster]

    def address(self, broker: Ref) -> object:
        return self._states[broker].address if broker in self._states else broker

    def recheck(self, broker: Ref, error: BrokerError) -> None:
        """Tell that a call failed, so that the Secrets are read again and the status follows."""
        metrics.broker_error(broker, error.reason)
        state = self._states.get(broker)
        if state and state.connection and clock.monotonic() - state.checked_at > MIN_CHECK_GAP:
            self.queue.add(broker)

    async def refusal(self, broker: Ref, namespace: str, vhost: str, links: bool = False) -> Verdict | None:
        """`NotAllowed` unless the namespace may use the vhost. None too while the Broker is missing."""
        spec = self.spec(broker)
        if spec is None:
            return None
        on_server = self._cache.on_broker(broker).get(None, {}).values()
        return await allow_list.refusal(broker, spec, namespace, vhost, links, on_server, self._labels_for)

    async def own_vhost_limits(self, broker: Ref, namespace: str) -> Limits | None:
        spec = self.spec(broker)
        return access.own_vhost_limits(spec, namespace, await self._labels_for(spec, namespace)) if spec else None

    async def _labels_for(self, spec: BrokerSpec, namespace: str) -> Mapping[str, str] | None:
        if self._cache.namespaces or not any(entry.namespace_selector for entry in spec.allow or ()):
            return None
        return await self._namespace_labels(namespace, seconds(spec.resync_interval) / 2)

    async def run(self) -> None:
        self._cache.subscribe(lambda r: self.queue.add(r.ref) if r.ref.kind == BROKER.name else None)
        for broker in self._cache.all(BROKER):
            self.queue.add(broker.ref)
        try:
            await self.queue.run()
        finally:
            for task in self._closing:
                task.cancel()
            clients = [state.management.close() for state in self._states.values() if state.management]
            await asyncio.gather(*clients, *self._closing, return_exceptions=True)

    async def _namespace_labels(self, namespace: str, max_age: float) -> Mapping[str, str] | None:
        read_at, labels = self._labels.get(namespace, (None, None))
        if read_at is None or clock.monotonic() - read_at > max_age:
            try:
                body = await self._kube.get(path("v1", "namespaces", None, namespace))
                labels = body["metadata"].get("labels", {}) if body else None
            except KubeError as error:
                if error.is_transient and read_at is None:
                    raise
                labels = labels if error.is_transient else None
            self._labels[namespace] = (clock.monotonic(), labels)
        return labels

    async def _check(self, ref: Ref) -> float | None:
        broker = self._cache.find(ref)
        if broker is None:
            if last := self._states.get(ref, _State()).connection:
                await asyncio.sleep(TOGETHER_SECONDS)
                await self._keep_for_deletions(last)
            self._retire(self._states.pop(ref, _State()).management)
            self.last_depths.keep_only(ref, None)
            self._notify(ref)
            return None
        state = self._states.setdefault(ref, _State())
        before = (state.connection, state.verdict and state.verdict.reason)
        connection, verdict = await self._connect(broker, state)
        rabbitmq, records = await self._left_behind(broker, connection)
        if connection:
            self._last.pop(ref, None)
        elif state.connection and state.connection.spec == broker.spec and verdict.reason is Reason.SECRET_MISSING:
            await self._keep_for_deletions(state.connection)
        if state.address != address_of(broker):
            state.address, state.cluster = address_of(broker), None
        state.connection, state.verdict = connection, verdict
        state.checked_at = clock.monotonic()
        state.failures = 0 if state.connection else state.failures + 1
        state.cluster = state.connection.identity.cluster if state.connection else state.cluster
        if before != (state.connection, state.verdict.reason):
            self._notify(ref)
        version = {"version": state.connection.identity.release} if state.connection else {}
        fields = {**version, "rabbitmq": rabbitmq, "leftBehind": records or None}
        await self._status_writer.report(broker, state.verdict, fields, left_behind.broker_risks(broker, records))
        self.last_depths.keep_only(ref, rabbitmq)
        if broker.spec is None:
            return None
        resync = seconds(broker.spec.resync_interval)
        return resync if state.connection else min(resync, backoff(state.failures))

    async def _left_behind(
        self, broker: Resource[BrokerSpec], connection: Connection | None
    ) -> tuple[str | None, list[Json]]:
        """The RabbitMQ that it last reached, and the records of earlier ones. One write of the status has both."""
        before, new = broker.status.get("rabbitmq"), None
        present = digest_of(connection.identity.cluster) if connection else before
        if before and before != present:
            depths = await self.last_depths.of(broker.ref, before)
            resources = (each for group in self._cache.on_broker(broker.ref).values() for each in group)
            if depths or any(each.kind == QUEUE.name for each in resources):
                new = left_behind.record_of(before, depths, clock.wall())
        return present, left_behind.still_left(broker, present, new)

    async def _keep_for_deletions(self, connection: Connection) -> None:
        """A namespace takes its Broker and Secret away at once, while its other resources still need them."""
        ref = connection.ref
        resources = (each for group in self._cache.on_broker(ref).values() for each in group.values())
        together = any(each.deleted_at is not None and FINALIZER in each.finalizers for each in resources)
        if not together:
            with contextlib.suppress(KubeError):
                body = await self._kube.get(path("v1", "namespaces", None, ref.namespace))
                together = bool(body and body["metadata"].get("deletionTimestamp"))
        if together:
            self._last[ref] = connection, clock.monotonic() + LAST_CONNECTION_SECONDS

    async def _connect(self, broker: Resource[BrokerSpec], state: _State) -> tuple[Connection | None, Verdict]:
        if broker.spec is None:
            return None, invalid(broker)
        unread_since, state.unread_since = min(state.unread_since, clock.monotonic()), math.inf
        try:
            endpoint = await self._endpoint(broker, state)
            if state.management is None or state.management.endpoint != endpoint:
                fresh = Management(endpoint, fence=self._fence)
                self._retire(state.management)
                state.management = fresh
            identity = await identify(
                state.management, sorted((*CHECK_SECONDS, seconds(broker.spec.resync_interval)))[1]
            )
        except KubeError as error:
            state.unread_since = unread_since
            if clock.monotonic() - unread_since < LASTING_SECONDS:
                raise
            return None, Verdict(Reason.WAITING, f"The API server keeps failing on what this Broker names: {error}")
        except Missing as error:
            return None, Verdict(Reason.SECRET_MISSING, str(error))
        except BrokerError as error:
            metrics.broker_error(broker.ref, error.reason)
            return None, Verdict(error.reason, str(error))
        if not versions.SUPPORTED.include(identity.version):
            message = f"RabbitMQ {identity.release} cannot route Warren's dead letters. Upgrade to 3.13 or newer."
            return None, Verdict(Reason.UNSUPPORTED, message)
        message = f"Connected to RabbitMQ {identity.release}."
        if self._cache.namespaces and any(entry.namespace_selector for entry in broker.spec.allow or ()):
            message += (
                " This operator watches listed namespaces and cannot read their labels, so a namespaceSelector"
                " matches nothing: list the namespaces in allow."
            )
        return Connection(broker.ref, broker.spec, state.management, identity), Verdict(Reason.READY, message)

    async def _endpoint(self, broker: Resource[BrokerSpec], state: _State) -> Endpoint:
        assert broker.spec is not None
        try:
            return await endpoints.resolve(self._kube, broker.namespace, broker.spec)
        except KubeError as error:
            if not error.is_transient:
                raise Missing(f"Warren may not read what this Broker names: {error}. Grant it that.") from None
            if state.connection and state.connection.spec == broker.spec:
                return state.connection.endpoint  # The API server's trouble says nothing about RabbitMQ.
            raise

    def _retire(self, management: Management | None) -> None:
        """Close a client once the calls that still use it have had their time."""

        async def close_later(client: Management) -> None:
            try:
                await asyncio.sleep(WRITE_SECONDS)
            finally:
                await client.close()

        if management:
            task = asyncio.create_task(close_later(management))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    def _notify(self, broker: Ref) -> None:
        for listener in self._listeners:
            listener(broker)
