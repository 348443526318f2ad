"""Gathers from the cluster all that bears on who has which object in one pass."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from warren.api.conditions import Verdict, internal_error
from warren.api.kinds import KINDS, VHOST, Kind
from warren.api.resource import Resource
from warren.broker.errors import Unreachable
from warren.operations.gather import members
from warren.operations.gather.cluster import Cluster, Connected
from warren.operations.gather.members import Scope
from warren.operations.gather.other_brokers import OtherBrokers
from warren.topology import kinds
from warren.topology.claims.ownership import Claims, own_fault, resolve_claims
from warren.topology.model.desired import BrokerFacts, DesiredResource
from warren.topology.model.objects import Snapshot
from warren.topology.model.records import Record
from warren.topology.policies.shared import broker_ids
from warren.topology.report import quarantine


@dataclass
class ClaimsMemory:
    last: Claims | None = None
    departed: dict[str, Resource[Any]] = field(default_factory=dict)
    """By uid, the resources that have gone since the last complete pass."""
    marked_ids: frozenset[str] = frozenset()
    """The other Broker ids that have policies in the vhost."""
    quarantined: dict[tuple[str, int], Verdict] = field(default_factory=dict)
    """By uid and generation, the resources on which Warren fails. An edit gives one another try."""


class ClaimsReader:
    def __init__(
        self,
        cluster: Cluster,
        other_brokers: OtherBrokers,
        connection: Connected,
        scope: Scope,
        memory: ClaimsMemory,
        unavailable: Verdict | None = None,
    ) -> None:
        self._cluster = cluster
        self._other_brokers = other_brokers
        self.connection = connection
        self.scope = scope
        self._memory = memory
        self._unavailable = unavailable
        self._facts = BrokerFacts()
        self._resources: list[Resource[Any]] = []
        self._departed: list[Resource[Any]] = []
        self._snapshot = Snapshot()

    def seen(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._memory.marked_ids = broker_ids(snapshot) - {self.connection.id}

    def rivals(self) -> tuple[list[Kind[Any]], set[str]]:
        """The kinds and namespaces of the resources that could claim something here. No namespace stands for all."""
        scopes = (self.scope, *self._other_brokers.of(self.scope, self._memory.marked_ids))
        names = kinds.IN_A_VHOST if self.scope.vhost else kinds.EXPANSIONS
        return [KINDS[name] for name in names], members.namespaces_of(self._cluster, scopes)

    async def claims(self) -> Claims:
        cluster, scope, connection, memory = self._cluster, self.scope, self.connection, self._memory
        others, undecided = await self._other_brokers.resources(self._other_brokers.of(scope, memory.marked_ids))
        named = await members.admit(cluster, members.in_scope(cluster, scope))
        leaving = [r.object_name for r in named.allowed if r.ref.kind == VHOST.name and r.deleted_at is not None]
        dependents = await self._other_brokers.dependents(scope.broker, leaving)
        if cluster.brokers.spec(scope.broker) != connection.spec:
            raise Unreachable(f"{scope.broker} changed during the pass.")  # Who is allowed may have changed with it.
        facts = connection.identity.facts(
            scope.broker, connection.spec, connection.management.endpoint.username, scope.vhost
        )
        self._facts = facts = facts._replace(own_vhosts=named.own_vhosts)
        self._departed = list(memory.departed.values())
        stopped = {r.ref: verdict for r in named.allowed if (verdict := memory.quarantined.get((r.uid, r.generation)))}
        # Without its spec a resource keeps its claim, and does nothing.
        self._resources = [replace(r, spec=None) if r.ref in stopped else r for r in named.allowed]
        claims = memory.last = resolve_claims(
            self._resources,
            facts,
            on_other_brokers=others,
            dependents={**undecided, **dependents},
            departed=[DesiredResource(r, record=Record.of(r, facts.location)) for r in self._departed],
            earlier=memory.last,
        )
        if self._unavailable:
            stopped |= {d.resource.ref: own_fault(d.resource) or self._unavailable for d in claims.staying}
        return replace(claims, refused={**claims.refused, **stopped}) if stopped else claims

    def finish(self) -> None:
        """The statuses now hold what was inherited."""
        for resource in self._departed:
            self._memory.departed.pop(resource.uid, None)

    async def quarantine(self) -> bool:
        """After an unexpected error, set aside the resources that cause one. False if there is none."""
        known = len(self._memory.quarantined)
        for found in quarantine.failing(self._resources, self._facts, self._snapshot):
            await asyncio.sleep(0)
            if found:
                resource, error = found
                verdict = internal_error(error, "planning this resource, which it leaves alone until its next edit")
                self._memory.quarantined[resource.uid, resource.generation] = verdict
        return len(self._memory.quarantined) > known
