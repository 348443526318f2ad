"""Lays the files over the cluster's resources, and simulates the passes that applying them would start."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from warren.api.base import Json
from warren.api.kinds import BROKER, KINDS, USER, VHOST, WORKER
from warren.api.resource import Ref, Resource, refused_edits
from warren.manifests.loading import Manifests, fail_on
from warren.operations.connection import BrokerConnection
from warren.operations.plan.cluster import PlannedCluster
from warren.operations.plan.entries import Entry, entries
from warren.operations.plan.overlay import overlay
from warren.operations.plan.passes import Passes, SimulatedPass
from warren.operations.plan.secrets import SimulatedCredentials
from warren.operations.session import Session

_UNSEEN = (
    "You may not list Warren's resources across the cluster, so claims and bindings from other namespaces "
    "are left out of this plan."
)


@dataclass(frozen=True)
class Forecast:
    entries: Sequence[Entry]
    other_warnings: Sequence[str]
    """Those that are about no resource."""
    passes: Sequence[SimulatedPass]

    @property
    def warnings(self) -> list[str]:
        return [*(text for entry in self.entries for text in entry.warnings), *self.other_warnings]


def _others(manifests: Manifests, kind: str) -> Iterator[Json]:
    bodies = (document.body for document in manifests.others)
    return (body for body in bodies if body.get("kind") == kind and isinstance(body.get("metadata"), dict))


async def _live(session: Session, given: Sequence[Resource[Any]]) -> tuple[dict[Ref, Resource[Any]], bool]:
    """The cluster's resources, and whether those are all that can claim something."""
    live, complete = {}, True
    for kind in KINDS.values():
        found, everywhere = await session.all_visible(kind, {resource.namespace for resource in given})
        live.update({resource.ref: resource for resource in found})
        complete &= everywhere or kind is WORKER
    for ref in {resource.broker for resource in given if resource.broker} - live.keys():
        if broker := await session.find(BROKER, ref.namespace, ref.name):
            live[ref] = broker
    return live, complete


def _touched(
    given: Sequence[Resource[Any]], live: dict[Ref, Resource[Any]], after: dict[Ref, Resource[Any]]
) -> dict[Ref, list[Resource[Any]]]:
    """By Broker. An edit of a Broker, of its allow list or its priority say, reaches every resource that names it."""
    edited = {r.ref for r in given if r.ref.kind == BROKER.name and (r.ref not in live or live[r.ref].spec != r.spec)}
    touched, in_files = defaultdict(list, {ref: list[Resource[Any]]() for ref in edited}), {r.ref for r in given}
    for resource in after.values():
        if resource.broker and (resource.ref in in_files or resource.broker in edited):
            touched[resource.broker].append(resource)
    return touched


def _leave_out_hidden(cluster: PlannedCluster, connection: BrokerConnection, touched: list[Resource[Any]]) -> list[str]:
    """Takes out the resources whose objects this login cannot see, and which would seem to be missing."""
    if not connection.identity.digest:
        connection.require_policymaker("Without --login, a plan reads which RabbitMQ this is")
    hidden = {kind.name for kind in KINDS.values() if kind.is_marked} | {USER.name, VHOST.name}
    touched[:] = [each for each in touched if each.ref.kind not in hidden]
    for resources in cluster.on_broker(connection.ref).values():
        for ref in [ref for ref in resources if ref.kind in hidden - {VHOST.name}]:
            cluster.forget(ref)
    return [
        f"This login lacks the policymaker tag, so what these kinds do on {connection.ref} is left out of this plan: "
        f"{', '.join(sorted(hidden))}."
    ]


async def forecast(session: Session, manifests: Manifests) -> Forecast:
    """Raises for an edit that the API server would refuse."""
    given = manifests.resources
    live, complete = await _live(session, given)
    fail_on(manifests.diagnostic(r.ref, p) for r in given if r.ref in live for p in refused_edits(live[r.ref], r))
    after = overlay(live.values(), given)
    for metadata in (body["metadata"] for body in _others(manifests, "Namespace")):
        if isinstance(labels := metadata.get("labels"), dict):
            session.new_labels[str(metadata.get("name"))] = labels
    secrets = {
        (str(body["metadata"].get("namespace") or session.namespace), str(body["metadata"].get("name"))): body
        for body in _others(manifests, "Secret")
    }
    touched, cluster = _touched(given, live, after), PlannedCluster(session, after)
    session.check_overrides(after[ref] for ref in touched if ref in after)
    passes, is_shared, left_out = [], False, list[str]()
    for ref in sorted(touched):
        connection = await cluster.connect(ref)
        if not connection.identity.is_policymaker:
            left_out += _leave_out_hidden(cluster, connection, touched[ref])
        credentials = SimulatedCredentials(session.kube, connection.management, cluster, secrets)
        passes += await Passes(cluster, connection, credentials).run(touched[ref])
        is_shared |= bool(connection.spec.allow)
    runs = (each.simulation for each in passes if each.simulation)
    warnings = [text for run in runs for about, text in run.warnings if about is None]
    warnings += left_out
    warnings += [_UNSEEN] if is_shared and not complete else []
    return Forecast(entries(live, after, manifests.documents, passes), warnings, passes)
