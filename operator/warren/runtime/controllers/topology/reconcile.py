"""One pass: read the resources and the broker, converge, and report. It is the live broker of `topology.converge`."""

import asyncio
import functools
import logging
import math
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from warren import clock
from warren.api.conditions import Reason, Verdict
from warren.api.kinds import WORKER
from warren.api.units import seconds
from warren.broker import idle
from warren.broker.connections import peers_of
from warren.broker.depth import Totals, read_totals
from warren.broker.management import Management
from warren.broker.pinned import PinnedBroker
from warren.broker.snapshot import with_totals
from warren.kube.credentials import Credentials, SecretVersions
from warren.kube.errors import KubeError
from warren.operations.gather.claims import ClaimsMemory, ClaimsReader
from warren.operations.gather.details import StartWatch, with_contents, with_logs, with_queue_states
from warren.runtime.controllers.context import Context
from warren.runtime.controllers.topology.finalizers import Finalizers
from warren.runtime.controllers.topology.made_again import DeletedQueues
from warren.runtime.controllers.topology.report import Report
from warren.runtime.controllers.topology.risks import RiskWatch
from warren.runtime.status_writer import in_parallel
from warren.topology import kinds
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import Claims
from warren.topology.model.desired import DesiredResource
from warren.topology.model.objects import Binding, Key, Snapshot, Subject
from warren.topology.model.progress import Progress
from warren.topology.model.records import Record
from warren.topology.model.steps import Declare, Delete, DeleteIfIdle, Step, bindings_of, removes
from warren.topology.plan import deletion
from warren.topology.plan.adoption import records_to_write_first
from warren.topology.plan.converge import converge
from warren.topology.plan.hash_rings import keeping_rings
from warren.topology.plan.planner import Plan

log = logging.getLogger(__name__)

T = TypeVar("T")

# A pass that has written for this long reports, and the next goes on with the latest resources.
BUDGET_SECONDS = 30.0
# How long after a write without an answer its binding may still appear.
IN_DOUBT_SECONDS = 600.0
_OVERTAKEN = Verdict(Reason.WAITING, "A newer change came during the pass. Warren turns to it next.")
_UNRECORDED = Verdict(Reason.WAITING, "What Warren makes has to be recorded in the status first. It tries again.")


@dataclass
class Memory:
    """What one pass leaves for the next. Losing it only restarts some waits."""

    claims: ClaimsMemory = field(default_factory=ClaimsMemory)
    in_doubt_since: dict[Binding, float] = field(default_factory=dict)
    totals: Mapping[str, Totals] = field(default_factory=dict)
    totals_at: float = -math.inf
    deferred_since: dict[Subject, float] = field(default_factory=dict)
    idle_since: dict[Key, float] = field(default_factory=dict)
    draining: Collection[Key] = ()
    rerouted: set[Key] = field(default_factory=set)
    is_damaged: bool = False
    """Whether one of Warren's policies was seen to be deleted or changed since the last pass."""
    risks: RiskWatch = field(default_factory=RiskWatch)
    starts: StartWatch = field(default_factory=StartWatch)
    deleted: DeletedQueues = field(default_factory=DeletedQueues)
    secrets: SecretVersions = field(default_factory=SecretVersions)


def _keep_clocks(clocks: dict[T, float], running: Collection[T]) -> dict[T, float]:
    now = clock.monotonic()
    return {key: clocks.get(key, now) for key in running}


def _is_edit(desired: DesiredResource) -> bool:
    return desired.resource.owned and desired.resource.status.get("observedGeneration") != desired.resource.generation


def _likely_binding(claims: Claims) -> Binding | None:
    """One that is declared and, by its resource's status, exists."""
    for desired in claims.staying:
        if desired.resource.ref not in claims.refused:
            binding, status = desired.fallback_binding, desired.resource.status
            recorded = status.get("deadLetterExchange"), status.get("deadLetterQueue")
            if binding and recorded == (binding.source, binding.destination.name):
                return binding
            if desired.bindings and desired.bindings[0] in desired.record.bindings:
                return desired.bindings[0]
    return None


class Pass:
    def __init__(
        self,
        context: Context,
        finalizers: Finalizers,
        reader: ClaimsReader,
        management: Management,
        memory: Memory,
    ) -> None:
        connection, scope = reader.connection, reader.scope
        self._context = context
        self._reader = reader
        self._finalizers = finalizers
        self._report = Report(context.status_writer, finalizers, scope.broker)
        self._connection = connection
        self._scope = scope
        self._management = management
        self._broker = PinnedBroker(management, scope.vhost, connection.id)
        self._memory = memory
        recent = {b for b, since in memory.in_doubt_since.items() if clock.monotonic() - since < IN_DOUBT_SECONDS}
        self._progress = Progress(rerouted=memory.rerouted, in_doubt=recent)
        self._kube_error: KubeError | None = None
        self._until = math.inf
        self._telling_losses: asyncio.Task[bool] | None = None
        self.reading_took = 0.0
        self.ran_out_of_time = self._has_relisted = self._has_declared = False

    async def run(self) -> Plan:
        """Raises BrokerError if a read fails or a write gets no answer, and reports nothing then."""
        context, memory = self._context, self._memory
        peers = functools.partial(peers_of, self._management)
        credentials = Credentials(context.kube, self._management.endpoint, context.cache, peers)
        started = clock.monotonic()
        try:
            plan = await self._first_plan()
            self.reading_took = clock.monotonic() - started
            plan = await converge(plan, self, credentials)
            memory.secrets = credentials.versions
        except asyncio.CancelledError:
            if self._telling_losses:
                self._telling_losses.cancel()
            raise
        finally:
            memory.in_doubt_since = _keep_clocks(memory.in_doubt_since, self._progress.in_doubt)
            if self._telling_losses:
                await self._telling_losses  # Or it could overwrite what the pass reports at its end.
        if not plan.steps:
            memory.starts.converged()
        if self._has_declared:
            plan = plan.again(await self._with_totals(plan.snapshot))
        memory.deferred_since = _keep_clocks(memory.deferred_since, plan.timed)
        memory.draining = plan.watched
        memory.rerouted.clear()
        if vhost := self._scope.vhost:
            declared = (each.key for desired in plan.state.claims.staying for each in desired.entities)
            queues = (key.name for key in declared if key.kind == "queue")
            context.brokers.last_depths.note(self._scope.broker, self._connection, vhost, queues, memory.totals)
            workers = context.cache.all(WORKER)
            memory.rerouted |= await memory.risks.update(self._management, vhost, plan.state, memory.totals, workers)
        await self._kube(self._report.statuses(plan, memory.risks.review, self.ran_out_of_time))
        await self._kube(self._report.deletions(plan))
        if self._kube_error:
            raise self._kube_error
        self._reader.finish()
        return plan

    def changed_vhosts(self) -> list[str]:
        return [key.name for key in self._progress.written if key.kind == "vhost"]

    async def _first_plan(self) -> Plan:
        memory, claims = self._memory, await self._reader.claims()
        await self._read_clocks(claims)
        # An edit or a repair nearly always writes, so it catches up first and spares itself a second read.
        edited = any(_is_edit(desired) and desired.resource.ref not in claims.refused for desired in claims.staying)
        will_write, memory.is_damaged = edited or memory.is_damaged, False
        if will_write:
            await self._broker.catch_up(_likely_binding(claims))
        types = kinds.types_read_for(desired.resource for desired in (*claims.staying, *claims.leaving))
        snapshot = await with_contents(self._management, await self._broker.read(types), claims)
        if (
            edited
            and clock.monotonic() - memory.totals_at < seconds(self._connection.spec.resync_interval)
            and not memory.deferred_since
        ):
            snapshot = with_totals(snapshot, memory.totals)
        else:
            snapshot = await self._with_totals(snapshot)
        self._reader.seen(snapshot)
        if vhost := self._scope.vhost:
            memory.deleted.see(snapshot)
            snapshot = await with_queue_states(self._management, vhost, snapshot, claims, memory.starts)
        plan = Plan(DesiredState(claims, snapshot), self._progress)
        if (
            plan.steps
            and not will_write
            and (plan.state.shared_policies.own or any(d.resource.owned for d in claims.staying))
        ):
            declared = (binding for d in plan.state.active for binding in (d.fallback_binding, *d.bindings) if binding)
            await self._broker.catch_up(next(filter(snapshot.has, declared), None))
            return plan.again(await self._broker.read_again(snapshot))
        return plan

    async def _read_clocks(self, claims: Claims) -> None:
        """The clocks are read before the broker is, so that a wait never seems longer than what was seen of it."""
        memory, now, vhost = self._memory, clock.monotonic(), self._scope.vhost
        names = [key.name for key in (*deletion.queues_to_watch(claims), *memory.draining)]
        idle_names = await idle.idle_queues(self._management, vhost, names) if vhost and names else ()
        memory.idle_since = _keep_clocks(memory.idle_since, [Key("queue", name) for name in idle_names])
        self._progress = replace(
            self._progress,
            deferred_for={key: now - since for key, since in memory.deferred_since.items()},
            idle_for={key: now - since for key, since in memory.idle_since.items()},
            leaving_for={each.resource.ref: self._finalizers.waited(each.resource) for each in claims.leaving},
        )

    async def _with_totals(self, snapshot: Snapshot) -> Snapshot:
        if self._scope.vhost:
            self._memory.totals = await read_totals(self._management, self._scope.vhost)
            self._memory.totals_at = clock.monotonic()
        return with_totals(snapshot, self._memory.totals)

    async def prepare(self, plan: Plan) -> Plan | None:
        if clock.monotonic() >= self._until:
            self.ran_out_of_time = True
            return None
        if not self._telling_losses:
            # Beside the repair, so that a queue is not left without its policy until the API server has answered.
            self._telling_losses = asyncio.create_task(self._kube(self._report.losses(plan)))
        while snapshot := await self._broker.read_after_reconnect(plan.snapshot):
            plan = plan.again(snapshot)
        if removes(plan.steps):
            # The cache may be behind, and not yet show a resource that claims what is about to be removed.
            if not await self._kube(self._context.cache.relist(*self._reader.rivals())):
                return None
            plan = await self._confirm_removals(plan)
        await self._record_first(plan)
        return plan

    async def apply(self, plan: Plan, steps: Sequence[Step]) -> Plan:
        for step in steps:
            log.debug("%s: %s", self._scope, step)
        declares = [step for step in steps if isinstance(step, Declare)]
        self._has_declared |= bool(declares)
        self._until = min(self._until, clock.monotonic() + BUDGET_SECONDS)
        snapshot = await self._write(plan, steps)
        self._memory.starts.declared(
            step.entity.key for step in declares if plan.progress.allows(step) and snapshot.has(step.entity.key)
        )
        # After an IfIdle deletion whose last look failed, the statuses say what to bind again.
        claims = (
            await self._reader.claims() if any(isinstance(step, DeleteIfIdle) for step in steps) else plan.state.claims
        )
        return Plan(DesiredState(claims, snapshot), plan.progress)

    async def _write(self, plan: Plan, steps: Sequence[Step]) -> Snapshot:
        snapshot, vhost = plan.snapshot, self._scope.vhost
        if not vhost or not any(isinstance(step, Declare | Delete | DeleteIfIdle) for step in steps):
            return await self._broker.write(snapshot, steps, plan.progress, self._until)
        if marks := await self._memory.deleted.marks_before(self._management, vhost, plan.state, steps):
            snapshot = await self._broker.write(snapshot, marks, plan.progress, math.inf)
        snapshot = await self._broker.write(snapshot, steps, plan.progress, self._until)
        return await with_logs(self._management, vhost, snapshot)

    async def _confirm_removals(self, plan: Plan) -> Plan:
        """Check removals against the resources just listed: the cache may not have shown one that claims the object.

        The pass takes on their new work only once, or a steady flow of edits would keep it from ever ending.
        """
        claims = await self._reader.claims()
        fresh = Plan(DesiredState(claims, await with_contents(self._management, plan.snapshot, claims)), plan.progress)
        if not self._has_relisted:
            self._has_relisted = True
            return fresh
        agreed = {str(step) for stage in fresh.removals() for step in keeping_rings(stage, fresh.snapshot)}
        for step in plan.steps:
            if str(step) not in agreed:
                plan.progress.fail(step, _OVERTAKEN)
        return plan

    async def _kube(self, work: Awaitable[None]) -> bool:
        """Trouble with the API server holds up only what depends on it, and is raised when the pass ends."""
        try:
            await work
        except KubeError as error:
            self._kube_error = error
            return False
        return True

    async def _record_first(self, plan: Plan) -> None:
        """Write the records of ownership that the steps need, and hold back any step whose record is missing."""
        cache, location = self._context.cache, plan.state.broker.location
        records = list(records_to_write_first(plan))
        unrecorded = {desired.resource.ref: subjects for desired, _, subjects in records}

        async def write(desired: DesiredResource, record: Record) -> None:
            # One that came during this pass has no finalizer yet, and could go without a trace.
            await self._kube(self._finalizers.sync(filter(None, [cache.latest(desired.resource)])))
            if latest := cache.latest(desired.resource):
                merged = Record.of(latest, location).merged(record)
                await self._context.status_writer.record(latest, merged.for_status(location))
            # A resource that was deleted meanwhile may already have been let go, as one that made nothing.
            if (latest := cache.latest(desired.resource)) and latest.deleted_at == desired.resource.deleted_at:
                plan.progress.recorded[latest.ref] = record
                del unrecorded[latest.ref]

        await self._kube(in_parallel(write(desired, record) for desired, record, _ in records))
        blocked: set[Subject] = set().union(*unrecorded.values())
        for step in plan.steps if blocked else ():
            if not blocked.isdisjoint((*step.subjects, *bindings_of(step))):
                plan.progress.fail(step, _UNRECORDED)
