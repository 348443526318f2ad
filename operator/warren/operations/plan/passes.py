"""The operator's passes over one Broker, simulated on what it holds now."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from warren.api.conditions import Verdict, next_status
from warren.api.kinds import VHOST, WORKER
from warren.api.resource import Ref, Resource
from warren.broker.depth import read_totals
from warren.broker.errors import NotFound, Unauthorized
from warren.broker.snapshot import can_read, read_max_queues, read_snapshot, with_totals
from warren.operations.connection import BrokerConnection
from warren.operations.gather import members
from warren.operations.gather.claims import ClaimsMemory, ClaimsReader
from warren.operations.gather.details import StartWatch, with_contents, with_queue_states
from warren.operations.gather.members import Scope
from warren.operations.gather.other_brokers import OtherBrokers
from warren.operations.plan.cluster import PlannedCluster
from warren.topology import kinds
from warren.topology.claims.ownership import Claims, own_fault
from warren.topology.flow.routing import BUILT_IN
from warren.topology.kinds.vhost import MAX_QUEUES
from warren.topology.model.objects import Key, Snapshot
from warren.topology.plan.converge import Secrets
from warren.topology.report.simulate import Simulation, simulate
from warren.topology.report.status import unreadable


class SimulatedPass(NamedTuple):
    scope: Scope
    verdicts: dict[Ref, Verdict]
    simulation: Simulation | None = None
    """None if no resource is allowed there, or the vhost cannot be read."""


class Passes:
    def __init__(self, cluster: PlannedCluster, connection: BrokerConnection, secrets: Secrets) -> None:
        self._cluster = cluster
        self._connection = connection
        self._secrets = secrets
        self._other_brokers = OtherBrokers(cluster)
        self._server = Snapshot()
        """The vhosts and users, as the files would leave them."""
        self._new_vhosts: set[str] = set()

    async def run(self, touched: Collection[Resource[Any]]) -> list[SimulatedPass]:
        broker, done = self._connection.ref, []
        vhosts = {members.scope_of(self._cluster, resource).vhost for resource in touched}
        with self._connection.explaining():
            if None in vhosts:
                done.append(await self._on_server(Scope(broker, None)))
            for vhost in sorted(filter(None, vhosts | self._new_vhosts)):
                done.append(await self._pass(Scope(broker, vhost)))
        return done

    async def _on_server(self, scope: Scope) -> SimulatedPass:
        """A namespace's resources are allowed into its own vhost once its Vhost is Ready, which may take this pass."""
        done = await self._pass(scope)
        if self._set_statuses_of_vhosts(done):
            done = await self._pass(scope)
        if run := done.simulation:
            made = run.after.objects.keys() - run.before.objects
            self._server, self._new_vhosts = run.after, {key.name for key in made if key.kind == "vhost"}
        return done

    def _set_statuses_of_vhosts(self, done: SimulatedPass) -> bool:
        """Whether any Vhost gets its vhost, or loses it."""
        outcomes = done.simulation.outcomes if done.simulation else {}
        changed = False
        for vhost in (self._cluster.resources[ref] for ref in outcomes if ref.kind == VHOST.name):
            verdict = outcomes[vhost.ref].verdict
            changed |= vhost.owned != verdict.ready
            status = next_status(vhost.status, vhost.generation, verdict, {"owned": verdict.ready or None}, 0)
            self._cluster.put(replace(vhost, status=status))
        return changed

    async def _pass(self, scope: Scope) -> SimulatedPass:
        cluster = self._cluster
        named = await members.admit(cluster, members.in_scope(cluster, scope))
        verdicts = {resource.ref: verdict for resource, verdict in named.refused if resource.deleted_at is None}
        if not named.allowed:
            return SimulatedPass(scope, verdicts)
        try:
            snapshot = await self._read(scope.vhost, named.allowed)
        except (NotFound, Unauthorized):
            stopped = {each.ref: own_fault(each) or unreadable(scope.vhost) for each in named.allowed}
            return SimulatedPass(scope, verdicts | stopped)
        await self._try_other_brokers(scope)
        reader = ClaimsReader(cluster, self._other_brokers, self._connection, scope, ClaimsMemory())
        reader.seen(snapshot)
        try:
            run = await self._simulate(scope.vhost, await reader.claims(), snapshot)
        except Exception:
            if not await reader.quarantine():
                raise
            run = await self._simulate(scope.vhost, await reader.claims(), snapshot)
        return SimulatedPass(scope, verdicts | {ref: each.verdict for ref, each in run.outcomes.items()}, run)

    async def _read(self, vhost: str | None, resources: list[Resource[Any]]) -> Snapshot:
        if vhost in self._new_vhosts:
            return Snapshot(BUILT_IN)
        management = self._connection.management
        snapshot = await read_snapshot(management, vhost, kinds.types_read_for(resources))
        return with_totals(snapshot, await read_totals(management, vhost)) if vhost else snapshot

    async def _try_other_brokers(self, scope: Scope) -> None:
        """The operator knows from its own passes whether their logins can read this vhost."""
        await self._cluster.connect_beside(scope)
        for other in self._cluster.siblings(scope.broker):
            theirs = self._cluster.get(other)
            readable = await can_read(theirs.management, scope.vhost) if theirs else None
            self._other_brokers.can_read[scope._replace(broker=other)] = readable

    async def _simulate(self, vhost: str | None, claims: Claims, snapshot: Snapshot) -> Simulation:
        management = self._connection.management
        snapshot = await with_contents(management, snapshot, claims)
        if vhost is None:
            return await simulate(claims, snapshot, self._secrets)
        if vhost not in self._new_vhosts:
            snapshot = await with_queue_states(management, vhost, snapshot, claims, StartWatch())
        planned = self._server.objects.get(Key("vhost", vhost))
        limit = planned.limits.get(MAX_QUEUES) if planned else await read_max_queues(management, vhost)
        workers = [each for each in self._cluster.resources.values() if each.ref.kind == WORKER.name]
        return await simulate(claims, snapshot, self._secrets, workers, limit)
