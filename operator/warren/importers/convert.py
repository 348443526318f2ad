"""From the input's documents to Warren's manifests, and notes on all that differs."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from warren.api.base import Json
from warren.api.kinds import KINDS
from warren.importers import bindings, by_products, definitions, keda, message_loss, super_streams, topology_operator
from warren.importers.clusters import on_one_cluster
from warren.importers.entities import Entities
from warren.importers.links import links
from warren.importers.neighbours import Neighbours
from warren.importers.policy_resources import drop_refused, policy_resources
from warren.importers.resources import ImportedResource, assign_names, limit_fields
from warren.importers.schema import BadInput, Input, Origin
from warren.importers.source import Level, Note, Source, listing
from warren.importers.users import users
from warren.topology.flow.routing import BUILT_IN
from warren.topology.report.refusals import refusals, versions_meant

_ORDER = list(KINDS)


@dataclass(frozen=True)
class Options:
    rabbitmq: str | None = None
    """The version that the manifests are for, and the source's too if it does not say."""
    vhost: str | None = None
    namespace: str | None = None
    broker: Json | None = None
    clusters: Collection[str] = ()
    users: bool = False
    secrets: bool = False


class Conversion(NamedTuple):
    manifests: list[Json]
    notes: list[Note]


def convert(documents: Sequence[Input], options: Options) -> Conversion:
    """Raises BadInput."""
    neighbours = Neighbours(documents, options.namespace)
    found = _read(documents, neighbours, options)
    source_major = _major(found.version) or _major(options.rabbitmq)
    versions = versions_meant(options.rabbitmq or found.version)
    entities = Entities(found, source_major=source_major, target_major=_major(options.rabbitmq) or source_major)
    queues = list(entities.queues())
    declared = [*entities.exchanges(), *queues]
    resources = super_streams.joined(found, [*declared, *bindings.attach(found, queues)])
    others = [
        *_vhosts(found),
        *users(found, wanted=options.users, with_secrets=options.secrets),
        *policy_resources(found, declared, versions),
        *links(found, with_secrets=options.secrets),
    ]
    resources += _move_to_broker_namespace(found, _valid(found, others), options)
    _note_refusals(found, resources, entities, options.rabbitmq)
    for imported in resources:
        imported.origin = imported.origin.placed(options.namespace)
    assign_names(resources)
    scalers = [each for each in documents if keda.recognises(each.body)]
    converter = keda.Workers(found, neighbours, options.namespace, options.vhost, options.broker)
    workers = _valid(found, converter.convert(scalers, queues))
    assign_names(workers)

    message_loss.report(found, entities.in_effect, source_major)
    _note_policies(found, entities, resources)
    if not options.broker:
        _note_namespaces(found, resources)
    _note_workers(found, workers)
    resources = sorted(resources + workers, key=lambda d: (_ORDER.index(d.kind), d.origin.namespace or "", d.name))
    if not resources and found.unreadable:
        raise BadInput(*found.unreadable)
    return Conversion(list(_manifests(resources, options)), found.all_notes())


def _read(documents: Sequence[Input], neighbours: Neighbours, options: Options) -> Source:
    found = Source(options.vhost)
    exports = [each for each in documents if definitions.recognises(each.body)]
    operator_resources = [each for each in documents if topology_operator.recognises(each.body)]
    if not (exports or operator_resources or any(keda.recognises(each.body) for each in documents)):
        raise BadInput("Nothing to import: expected a definitions export, or resources of rabbitmq.com or keda.sh.")
    for each in documents:
        if "kind" not in each.body and not definitions.recognises(each.body):
            message = "This is neither a definitions export nor a Kubernetes resource, so it is skipped."
            found.note(Level.NOTE, Origin(each), message)
    topology_operator.read_into(found, on_one_cluster(found, operator_resources, options.clusters), neighbours)
    # An export that names no vhost is taken to be of the one that the resources beside it are in.
    if len(named := {vhost for vhost, _ in (*found.queues, *found.exchanges)}) == 1:
        found.vhost = found.vhost or named.pop()
    for export in exports:
        definitions.read_into(found, export)
    by_products.leave_out(found)
    drop_refused(found)
    return found


def _note_refusals(found: Source, resources: list[ImportedResource], entities: Entities, target: str | None) -> None:
    """An old broker may hold what no supported one would make. That fails the import only if it is for a new one."""
    level = Level.LOST if target else Level.SOURCE_PROBLEM
    by_vhost = {
        vhost: {**BUILT_IN, **{key: entity for key, (entity, _) in objects.items()}}
        for vhost, objects in entities.in_effect.items()
    }
    for imported in (each for each in resources if each.kind not in ("Policy", "User")):
        for problem in refusals(imported.parsed()[0], versions_meant(target), by_vhost.get(imported.vhost, BUILT_IN)):
            name = imported.object_name or imported.preferred_name
            message = f"RabbitMQ {target or '3.13 and newer'} would refuse it: {problem}."
            found.note_about(level, imported.origin, imported.kind.lower(), name, message)


def _major(version: str | None) -> int | None:
    match = re.match("[0-9]{1,4}", version or "")
    return int(match[0]) if match else None


def _valid(found: Source, resources: list[ImportedResource]) -> list[ImportedResource]:
    kept = []
    for imported in resources:
        if problems := imported.parsed()[1]:
            subject = f"The {imported.kind} for {imported.preferred_name!r}"
            message = f"{subject} is left out, as Warren would refuse it: {problems[0]}."
            found.note(Level.NOTE if imported.kind == "User" else Level.LOST, imported.origin, message)
        else:
            kept.append(imported)
    return kept


def _move_to_broker_namespace(
    found: Source, resources: list[ImportedResource], options: Options
) -> list[ImportedResource]:
    """Vhosts, operator policies and Users that adopt are allowed only in their Broker's namespace."""
    home = (options.broker or {}).get("namespace")
    for imported in resources:
        if not home or imported.origin.placed(options.namespace).namespace == home:
            continue
        kind, name = imported.kind, imported.object_name or ""
        if kind == "User":
            message = f"only the Broker's namespace may adopt it, so its User is in {home}. Put its Secret there."
            found.note_about(Level.NOTE, imported.origin, "user", name, message)
        if kind in ("Vhost", "User") or imported.spec.get("operator"):
            imported.origin = replace(imported.origin, namespace=home)
        elif kind != "Policy":
            message = "outside the Broker's namespace, a URI needs links: true in the Broker's allow list."
            found.note_about(Level.NOTE, imported.origin, kind, name, message)
    return resources


def _vhosts(found: Source) -> Iterator[ImportedResource]:
    for name, vhost in found.vhosts.items():
        spec = {
            "description": vhost.description if name != "/" else None,
            "defaultQueueType": vhost.default_queue_type if vhost.default_queue_type != "undefined" else None,
            "limits": limit_fields(found, vhost.origin, vhost.limits, ("max-connections", "max-queues")),
            "tags": [tag for tag in vhost.tags if not tag.startswith("warren:")],
            "tracing": vhost.tracing,
        }
        spec = {field: value for field, value in spec.items() if value}
        # Each broker has "/" from the start, and a Vhost needs an administrator.
        if name != "/" or vhost.origin.name or spec not in ({}, {"defaultQueueType": "classic"}):
            found.note_about(
                Level.NOTE,
                vhost.origin,
                "vhost",
                name,
                "a Vhost needs the Broker's user to be an administrator. Leave it out if the vhost exists.",
            )
            yield ImportedResource(
                "Vhost", vhost.origin, vhost.origin.name or ("root" if name == "/" else name), spec, None, name
            )


def _note_policies(found: Source, entities: Entities, resources: list[ImportedResource]) -> None:
    written = {(each.vhost, each.object_name) for each in resources if each.kind == "Policy"}
    unused = {(policy.vhost, policy.name) for policy in entities.policies.unused()}
    for key, policy in found.policies.items():
        if key in unused:
            outcome = "It becomes a Policy, for what applications declare." if key in written else "It is left out."
            message = f"in effect on nothing that is declared here. {outcome}"
        elif key in written:
            message = (
                "folded into the Queues and Exchanges that it is in effect on, and also a Policy, for what "
                "applications declare. Edit both, or leave the Policy out if there is nothing else."
            )
        else:
            message = "folded into the Queues and Exchanges that it is in effect on."
        found.note_about(Level.NOTE, policy.origin, "policy", policy.name, message)


def _note_namespaces(found: Source, resources: list[ImportedResource]) -> None:
    namespaces = sorted({imported.origin.namespace for imported in resources if imported.origin.namespace})
    if len(namespaces) > 1:
        found.note(
            Level.NOTE,
            None,
            f"Each of the namespaces {listing(namespaces)} needs a Broker named default. To share one, give "
            "--broker NAMESPACE/NAME and add them to its allow list.",
        )


def _note_workers(found: Source, workers: list[ImportedResource]) -> None:
    for worker in workers:
        if any("namespace" in queue for queue in worker.spec.get("queueRefs", ())):
            message = "its Queues are in another namespace, so add its own to their Broker's allow list."
            found.note_about(Level.NOTE, worker.origin, "Worker", worker.name, message)


def _manifests(resources: list[ImportedResource], options: Options) -> Iterator[Json]:
    # "/" goes without saying, unless other vhosts make it likely that the Broker's default is another.
    only_root = {imported.vhost for imported in resources} <= {"/", None}
    for imported in resources:
        common: Json = {"brokerRef": options.broker} if options.broker and imported.kind != "Worker" else {}
        common |= {"vhost": imported.vhost} if imported.vhost and not only_root else {}
        yield from imported.secret_manifests()
        yield imported.manifest(common=common)
