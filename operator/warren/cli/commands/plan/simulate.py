"""The operator's passes over one Broker, simulated on what it holds now. Nothing here writes."""

import contextlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from warren.api.base import Json
from warren.api.conditions import Verdict, next_status
from warren.api.default_vhost import vhost_of
from warren.api.kinds import BROKER, VHOST
from warren.api.resource import Ref, Resource
from warren.api.risks import Risk
from warren.broker.depth import read_totals
from warren.broker.errors import NotFound, Unauthorized
from warren.broker.snapshot import read_snapshot, with_totals
from warren.cli.commands.plan.secrets import SecretManifests, SimulatedCredentials
from warren.operations.connection import BrokerConnection
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.topology import kinds
from warren.topology.claims.addresses import address_of
from warren.topology.claims.admission import Members, admit
from warren.topology.claims.ownership import own_fault, resolve_claims
from warren.topology.flow.routing import BUILT_IN
from warren.topology.model.objects import Snapshot
from warren.topology.report.simulate import simulate
from warren.topology.report.status import unreadable


@dataclass
class Section:
    broker: Ref
    vhost: str | None
    """None for the vhosts and users themselves."""
    steps: list[str]


@dataclass
class Result:
    sections: list[Section] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    verdicts: dict[Ref, Verdict] = field(default_factory=dict)
    risks: dict[Ref, tuple[Risk, ...]] = field(default_factory=dict)


class Passes:
    def __init__(
        self,
        session: Session,
        connection: BrokerConnection,
        resources: Mapping[Ref, Resource[Any]],
        secrets: SecretManifests,
        result: Result,
    ) -> None:
        self._session = session
        self._connection = connection
        self._resources = resources
        self._credentials = SimulatedCredentials(session.kube, connection.management.endpoint, resources, secrets)
        self._result = result
        self._new_vhosts: set[str] = set()

    async def run(self, touched: Collection[Resource[Any]]) -> None:
        scopes = set(map(self._scope_of, touched))
        with self._connection.explaining():
            if None in scopes:
                await self._simulate(None)
            for vhost in sorted(filter(None, scopes | self._new_vhosts)):
                await self._simulate(vhost)

    def _vhost_of(self, resource: Resource[Any]) -> str:
        spec = self._resources[resource.broker].spec if resource.broker else None
        assert spec is not None
        return vhost_of(resource, spec)

    def _scope_of(self, resource: Resource[Any]) -> str | None:
        return None if resource.ref.kind in kinds.ON_THE_SERVER else self._vhost_of(resource)

    def _in_scope(self, broker: Ref, vhost: str | None) -> list[Resource[Any]]:
        return [r for r in self._resources.values() if r.broker == broker and self._scope_of(r) == vhost]

    async def _admit(self, resources: Iterable[Resource[Any]]) -> Members:
        session, known = self._session, self._resources
        # A namespace's Vhost is taken to get its vhost, until the simulation shows that it does not.
        declared = (r for r in known.values() if r.ref.kind == VHOST.name)
        vhosts = [replace(r, status=self._status_of(r.ref)) for r in declared]
        return await admit(
            resources,
            self._vhost_of,
            lambda broker, namespace, vhost, links: session.refusal(known[broker], namespace, vhost, links, vhosts),
            lambda broker, namespace: session.own_vhost_limits(known[broker], namespace),
        )

    def _status_of(self, vhost: Ref) -> Json:
        verdict = self._result.verdicts.get(vhost)
        return {"owned": True} if verdict is None else next_status({}, 0, verdict, {"owned": verdict.ready}, 0)

    async def _read(self, vhost: str | None, resources: list[Resource[Any]]) -> Snapshot:
        if vhost in self._new_vhosts:
            return Snapshot(BUILT_IN)
        management = self._connection.management
        snapshot = await read_snapshot(management, vhost, kinds.types_read_for(resources))
        return with_totals(snapshot, await read_totals(management, vhost)) if vhost else snapshot

    async def _simulate(self, vhost: str | None) -> None:
        connection, result = self._connection, self._result
        members = await self._admit(self._in_scope(connection.ref, vhost))
        result.verdicts.update((r.ref, verdict) for r, verdict in members.refused if r.deleted_at is None)
        if not members.allowed:
            return
        try:
            snapshot = await self._read(vhost, members.allowed)
        except (NotFound, Unauthorized):
            result.verdicts.update((r.ref, own_fault(r) or unreadable(vhost)) for r in members.allowed)
            return
        facts = connection.identity.facts(
            connection.ref, connection.spec, connection.management.endpoint.username, vhost
        )
        facts = facts._replace(own_vhosts=members.own_vhosts)
        claims = resolve_claims(members.allowed, facts, on_other_brokers=await self._on_other_brokers(vhost))
        run = await simulate(claims, snapshot, self._credentials)
        self._new_vhosts.update(key.name for key in run.after.objects.keys() - snapshot.objects if key.kind == "vhost")
        result.sections.append(Section(connection.ref, vhost, list(map(str, run.steps))))
        result.warnings += run.warnings
        result.risks.update(run.risks)
        result.verdicts.update((ref, outcome.verdict) for ref, outcome in run.outcomes.items())

    async def _on_other_brokers(self, vhost: str | None) -> list[Resource[Any]]:
        """The resources that reach the same objects through another Broker."""
        found = []
        for other in self._resources.values():
            if other.ref.kind == BROKER.name and other.spec and other.ref != self._connection.ref:
                theirs = self._in_scope(other.ref, vhost)
                if theirs and await self._same_rabbitmq(other):
                    found += (await self._admit(theirs)).allowed
        return found

    async def _same_rabbitmq(self, other: Resource[Any]) -> bool:
        if address_of(other) == address_of(self._resources[self._connection.ref]):
            return True
        with contextlib.suppress(Failure):
            return (await self._session.connect(other)).identity.cluster == self._connection.identity.cluster
        return False
