"""When a pass runs: after any change to its resources or its Broker, and once per resync interval."""

import asyncio
import contextlib
import logging
import math
import weakref
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from warren import clock
from warren.api.access import own_vhost_refusal
from warren.api.conditions import Event, EventReason, Reason, Verdict, internal_error
from warren.api.kinds import VHOST
from warren.api.resource import FINALIZER, Ref, Resource
from warren.broker.errors import BrokerError, NotFound, Unauthorized
from warren.broker.identity import confirm_login
from warren.broker.management import Management
from warren.broker.snapshot import vhosts_in_use
from warren.kube.credentials import SecretVersions
from warren.kube.errors import KubeError
from warren.operations.brokers import Connection
from warren.operations.gather import members
from warren.operations.gather.claims import ClaimsReader
from warren.operations.gather.members import Scope
from warren.operations.gather.other_brokers import OtherBrokers
from warren.runtime import metrics
from warren.runtime.controllers.context import Context
from warren.runtime.controllers.topology.drift_watch import DriftWatch, LastPass
from warren.runtime.controllers.topology.finalizers import Finalizers, PassHistory
from warren.runtime.controllers.topology.reconcile import Memory, Pass
from warren.runtime.controllers.topology.refusals import Refusals, report_all
from warren.runtime.controllers.topology.secret_watch import SecretWatch
from warren.runtime.leader import NotLeader
from warren.runtime.readings import Readings
from warren.runtime.status_writer import in_parallel
from warren.runtime.workqueue import WorkQueue, backoff
from warren.topology.model.marks import marks_of
from warren.topology.plan.planner import Plan
from warren.topology.report.status import unreadable

log = logging.getLogger(__name__)

AT_ONCE = 0.01
POLL_SECONDS = 1.0
DRAIN_POLL_SECONDS = 4.0
QUIET_AFTER_EDIT = 0.04
# The rest of the same apply may declare a new Queue's dead-letter queue, whose type cannot be changed later.
QUIET_AFTER_NEW = 0.4
# A wait that has lasted this long is looked at once per resync, like everything else.
EAGER_SECONDS = 90.0


@dataclass
class _State:
    memory: Memory = field(default_factory=Memory)
    failures: int = 0
    failed_at: float = -math.inf
    tried_at: float = -math.inf
    confirmed_at: float = field(default_factory=clock.monotonic)
    """When a pass last read the broker to its end."""
    unsettled_since: float | None = None
    is_behind: bool = False
    last_pass: LastPass | None = None


class TopologyController:
    def __init__(self, context: Context, finalizers: Finalizers, readings: Readings) -> None:
        self._context = context
        self._finalizers = finalizers
        self._other_brokers = OtherBrokers(context)
        self._states: dict[Scope, _State] = {}
        self._to_search: set[Ref] = set()
        """Brokers whose RabbitMQ has yet to be searched for vhosts that hold only retained objects."""
        self._locks: weakref.WeakValueDictionary[object, asyncio.Lock] = weakref.WeakValueDictionary()
        self._in_pass: set[Scope] = set()
        self.refusals = Refusals(context, finalizers)
        self._readings = readings
        self.queue: WorkQueue[Scope] = WorkQueue("pass of", self._handle)
        self.drift = DriftWatch(context.brokers, self._passes_of, self._drifted)
        self.secrets = SecretWatch(context, self._secrets_of, self.queue.add)
        finalizers.history_of = self._history_of

    async def run(self) -> None:
        self._context.cache.subscribe(self._resource_changed)
        self._context.brokers.subscribe(self._broker_changed)
        for broker in self._context.cache.brokers_named():
            self._broker_changed(broker)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.refusals.queue.run())
            tasks.create_task(self.drift.queue.run())
            tasks.create_task(self.secrets.queue.run())
            await self.queue.run()

    def _passes_of(self, broker: Ref) -> dict[str, LastPass | None]:
        return {
            scope.vhost: None if scope in self._in_pass else state.last_pass
            for scope, state in self._states.items()
            if scope.broker == broker and scope.vhost
        }

    def _secrets_of(self, broker: Ref) -> SecretVersions | None:
        state = self._states.get(Scope(broker, None))
        return state.memory.secrets if state else None

    def _drifted(self, scope: Scope, is_damaged: bool) -> None:
        self._states[scope].memory.is_damaged |= is_damaged
        self.queue.add(scope)

    def _history_of(self, resource: Resource[Any]) -> PassHistory:
        state = self._states.get(members.scope_of(self._context, resource))
        return PassHistory(state.is_behind, state.failed_at, state.tried_at) if state else PassHistory()

    def _resource_changed(self, resource: Resource[Any]) -> None:
        if resource.broker is None:
            return
        scope = members.scope_of(self._context, resource)
        if resource.owned and scope in self._states and self._context.cache.latest(resource) is None:
            self._states[scope].memory.claims.departed[resource.uid] = resource
        quiet = QUIET_AFTER_EDIT if resource.status.get("conditions") else QUIET_AFTER_NEW
        for each in (scope, *filter(self._states.__contains__, self._other_brokers.of(scope))):
            self.queue.add(each, quiet=quiet if scope.vhost else 0.0, source=resource.namespace)
        if resource.ref.kind == VHOST.name and resource.object_name == resource.namespace:
            self.queue.add(Scope(resource.broker, resource.namespace))

    def _broker_changed(self, broker: Ref) -> None:
        self._to_search.add(broker)
        self.drift.queue.add(broker)
        self.secrets.queue.add(broker)
        named = (members.scope_of(self._context, each) for each in members.on_broker(self._context, broker))
        is_up = isinstance(self._context.brokers.get(broker), Connection)
        for scope in {Scope(broker, None), *named, *(scope for scope in self._states if scope.broker == broker)}:
            self.queue.add(scope)
            if is_up:
                self._other_brokers.can_read.pop(scope, None)
            elif scope in self._in_pass:
                self.refusals.queue.add(scope)

    async def _handle(self, scope: Scope) -> float | None:
        context = self._context
        connection = context.brokers.get(scope.broker)
        if connection is None:
            return POLL_SECONDS
        resources = members.in_scope(context, scope)
        named = await members.admit(context, resources)
        if named.refused:
            self.refusals.queue.add(scope)
        if not resources:
            self._other_brokers.can_read.pop(scope, None)
        # If the API server refuses a finalizer, the pass goes ahead all the same, and the error is raised after it.
        (error,) = await asyncio.gather(self._finalizers.sync(named.allowed), return_exceptions=True)
        delay = await self._reconcile(scope, connection, named.allowed)
        if error:
            raise error
        if scope.vhost is None and isinstance(connection, Connection) and not await self._search(connection):
            return delay or connection.resync
        return delay or (context.brokers.resync(scope.broker) if resources else None)

    async def _reconcile(
        self, scope: Scope, connection: Connection | Verdict, allowed: list[Resource[Any]]
    ) -> float | None:
        context = self._context
        if isinstance(connection, Verdict):
            self._to_search.discard(scope.broker)
            last = context.brokers.for_deletions(scope.broker)
            if last and any(each.deleted_at is not None and FINALIZER in each.finalizers for each in allowed):
                return await self._pass(scope, last, allowed, connection)
            self._forget(scope)
            await report_all(context, allowed, connection)
            return None
        if not (scope.vhost or allowed):
            self._forget(scope)
            return None
        before = self._own_vhosts(allowed)
        try:
            return await self._pass(scope, connection, allowed)
        finally:
            for namespace, _ in before ^ self._own_vhosts(allowed):
                self.queue.add(Scope(scope.broker, namespace))
                self.queue.add(scope)

    def _own_vhosts(self, resources: list[Resource[Any]]) -> set[tuple[str, Verdict | None]]:
        """Whether each tenant has its own vhost, on which its other resources depend."""
        vhosts = (self._context.cache.latest(each) for each in resources if each.ref.kind == VHOST.name)
        return {
            (vhost.namespace, own_vhost_refusal(vhost.broker, vhost.namespace, [vhost]))
            for vhost in vhosts
            if vhost and vhost.broker and vhost.broker.namespace != vhost.namespace
        }

    async def _search(self, connection: Connection) -> bool:
        """False if it has to be tried again."""
        if connection.ref in self._to_search:
            self._to_search.discard(connection.ref)
            try:
                vhosts = await vhosts_in_use(connection.management, connection.id)
            except BrokerError:
                self._to_search.add(connection.ref)
                return False
            for scope in {Scope(connection.ref, vhost) for vhost in vhosts} - self._states.keys():
                self.queue.add(scope)
        return True

    @contextlib.asynccontextmanager
    async def _turn(self, scope: Scope, connection: Connection) -> AsyncIterator[Management]:
        """Two Brokers with one id on one RabbitMQ share their policies, and would undo each other's writes.

        A cluster's id alone would let a fake hold the lock, so they must have a namespace or an address in common.
        """
        shared = (connection.identity.cluster, connection.id, scope.vhost)
        by_namespace = self._locks.setdefault((*shared, "namespace", scope.broker.namespace), asyncio.Lock())
        by_address = self._locks.setdefault((*shared, self._context.brokers.address(scope.broker)), asyncio.Lock())
        self._in_pass.add(scope)
        try:
            async with by_namespace, by_address, connection.management.pinned() as management:
                yield management
        finally:
            self._in_pass.discard(scope)

    async def _pass(
        self, scope: Scope, connection: Connection, allowed: list[Resource[Any]], unavailable: Verdict | None = None
    ) -> float | None:
        """With `unavailable`, the pass only carries out deletions, and the other resources get that verdict."""
        state, started = self._states.setdefault(scope, _State()), clock.monotonic()
        reader = ClaimsReader(self._context, self._other_brokers, connection, scope, state.memory.claims, unavailable)
        try:
            async with self._turn(scope, connection) as management:
                work = Pass(self._context, self._finalizers, reader, management, state.memory)
                try:
                    plan = await work.run()
                except (NotFound, Unauthorized):
                    await confirm_login(management)
                    await self._unreadable(scope, allowed)
                    return None
                finally:
                    state.is_behind = work.ran_out_of_time
                    for vhost in work.changed_vhosts():
                        self.queue.add(Scope(scope.broker, vhost))
                if scope.vhost:
                    self._readings.passed(connection, scope.vhost, plan.state)
        except BrokerError as error:
            state.failed_at = clock.monotonic()
            return await self._failed(scope, connection, allowed, error)
        except (KubeError, NotLeader):
            state.failed_at = clock.monotonic()
            raise
        except Exception as error:
            state.tried_at = started
            return await self._crashed(scope, reader, allowed, error)
        self._other_brokers.can_read[scope] = True
        state.failures, state.tried_at, state.confirmed_at = 0, started, clock.monotonic()
        took = clock.monotonic() - started
        metrics.pass_took("topology" if scope.vhost else "server", took)
        state.last_pass = LastPass(plan.snapshot.policies, work.reading_took)
        if state.is_behind:
            return AT_ONCE
        if not allowed and not plan.state.shared_policies.own and not marks_of(plan.snapshot, connection.id):
            self._forget(scope)
            return None
        # Counted from the start, so that drift goes unseen for no longer than the interval.
        resync = max(connection.resync - took, connection.resync / 4)
        return min(self._soon(state, plan) or resync, resync, state.memory.risks.next_look())

    def _soon(self, state: _State, plan: Plan) -> float | None:
        """A short delay while something is waiting for time to pass rather than for an event."""
        now, entities = clock.monotonic(), plan.snapshot.entities
        stopped = any(key in entities and not entities[key].running for key in plan.state.entities)
        stopped = stopped or not plan.made_again.unproven.isdisjoint(plan.state.entities)
        stopped = stopped or any(any(each.faults(plan.snapshot)) for each in plan.state.objects.values())
        state.unsettled_since = (state.unsettled_since or now) if stopped or plan.progress.failed else None
        if any(not deletion.event for deletion in plan.deletions.values()):
            return POLL_SECONDS
        if any(now - since < EAGER_SECONDS for since in state.memory.deferred_since.values()):
            return POLL_SECONDS
        if any(now - state.memory.idle_since.get(key, -math.inf) < EAGER_SECONDS for key in plan.draining.unbound):
            return DRAIN_POLL_SECONDS
        return max(POLL_SECONDS, now - state.unsettled_since) if state.unsettled_since else None

    async def _unreadable(self, scope: Scope, allowed: list[Resource[Any]]) -> None:
        self._forget(scope)
        self._other_brokers.can_read[scope] = False
        verdict = unreadable(scope.vhost)
        await report_all(self._context, allowed, verdict)
        if scope.vhost:
            event = Event(EventReason.RETAINED, f"Nothing was deleted. {verdict.message}", warning=True)
            leaving = (each for each in allowed if each.deleted_at is not None and FINALIZER in each.finalizers)
            await in_parallel(self._finalizers.release(resource, event) for resource in leaving)

    async def _failed(
        self, scope: Scope, connection: Connection, allowed: list[Resource[Any]], error: BrokerError
    ) -> float:
        """Have the Broker checked, and say when to try again. One quick failure alone changes no status."""
        context, state = self._context, self._states[scope]
        self._other_brokers.can_read.setdefault(scope, None)
        state.failures += 1
        state.memory.idle_since.clear()
        self._readings.forget(scope.broker, scope.vhost)
        context.brokers.recheck(scope.broker, error)
        is_stale = clock.monotonic() - state.confirmed_at > 2 * connection.resync
        if (state.failures > 1 or is_stale) and context.brokers.get(scope.broker) == connection:
            verdict = Verdict(Reason.BROKER_UNAVAILABLE, f"A call to RabbitMQ failed: {error}")
            await report_all(context, allowed, verdict)
        return min(connection.resync, backoff(state.failures))

    async def _crashed(
        self, scope: Scope, reader: ClaimsReader, allowed: list[Resource[Any]], error: Exception
    ) -> float:
        """Go on without the resources that cause the error. If none does by itself, all are told of it."""
        log.error("The pass of %s failed", scope, exc_info=error)
        metrics.internal_error()
        self._other_brokers.can_read.setdefault(scope, None)
        self._readings.forget(scope.broker, scope.vhost)
        if await reader.quarantine():
            return AT_ONCE
        await report_all(self._context, allowed, internal_error(error, "working on this vhost"))
        self._states[scope].failures += 1
        return backoff(self._states[scope].failures)

    def _forget(self, scope: Scope) -> None:
        self._states.pop(scope, None)
        self._readings.forget(scope.broker, scope.vhost)
