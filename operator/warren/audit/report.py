"""From an inventory to its findings: only those that hold however the inventory is read, grouped, and worst first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from warren.api import versions
from warren.api.policy_keys import QUEUE_TYPES, Version
from warren.audit import reasons, upgrade
from warren.audit.inventory import Inventory, Vhost
from warren.audit.messages import backlog_faults, message_faults
from warren.audit.policies import policy_faults
from warren.audit.reasons import Fault, Reason
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Entity, Key, Snapshot
from warren.topology.report.refusals import versions_meant

_OLDEST = versions.TESTED[0]


class Finding(NamedTuple):
    reason: Reason
    vhost: str | None
    """None for the cluster as a whole."""
    message: str
    objects: list[Key]


class Report(NamedTuple):
    release: str | None
    vhosts: int
    queues: int
    findings: list[Finding]
    unseen: list[str]


def audit(inventory: Inventory, upgrade_to: str | None = None) -> Report:
    sources, unseen = versions_meant(inventory.release), list(inventory.unseen)
    target = versions_meant(upgrade_to)[-1] if upgrade_to else None
    found: list[tuple[str | None, Fault]] = []
    if len(sources) > 1:
        unseen.append("RabbitMQ's version is not stated, so only what holds on every version from 3.13 is reported.")
    elif target:
        found += ((None, fault) for fault in upgrade.cluster_faults(sources[0], target, inventory.feature_flags))
    if sources[0][:2] < _OLDEST[:2]:
        unseen.append(f"RabbitMQ {inventory.release} is taken to behave as 3.13, the oldest that Warren is tested on.")
        sources = [_OLDEST]
    if target and target < sources[0]:
        unseen.append(f"RabbitMQ {upgrade_to} is older than this one, so there is no upgrade to check.")
        target = None
    for vhost in inventory.vhosts:
        if odd := sorted({each.type for each in vhost.readings[0].entities.values() if _has_odd_type(each)}):
            unseen.append(
                f"Queues of the type {' and '.join(map(repr, odd))} in the vhost {vhost.name!r} were not judged. "
                f"Unless a plugin adds it, RabbitMQ has only {', '.join(QUEUE_TYPES)}."
            )
        judged = replace(vhost, readings=list(map(_without_odd_types, vhost.readings))) if odd else vhost
        found += ((vhost.name, fault) for fault in _faults(judged, sources, target))
    queues = (each for vhost in inventory.vhosts for each in vhost.readings[0].entities.values())
    count = sum(each.key.kind == "queue" and bool(each.type) for each in queues)
    return Report(inventory.release, len(inventory.vhosts), count, _grouped(found), unseen)


def _has_odd_type(entity: Entity) -> bool:
    return entity.key.kind == "queue" and entity.type not in ("", *QUEUE_TYPES)


def _without_odd_types(snapshot: Snapshot) -> Snapshot:
    entities = {key: Entity(key, "") if _has_odd_type(each) else each for key, each in snapshot.entities.items()}
    return replace(snapshot, entities=entities)


def _faults(vhost: Vhost, sources: Sequence[Version], target: Version | None) -> Iterator[Fault]:
    present = _in_all(_present(reading, version) for reading in vhost.readings for version in sources)
    yield from present
    if target:
        known = {(fault.reason, fault.about) for fault in present}
        coming = _in_all(_coming(reading, sources[0], target) for reading in vhost.readings)
        yield from (fault for fault in coming if (fault.reason, fault.about) not in known)
    if vhost.backlogs:
        yield from backlog_faults(Flow(vhost.readings[0], sources[0]), vhost.backlogs)
    for binding in vhost.dangling:
        message = "The file binds it but does not declare it. Unless it exists, RabbitMQ stops loading the file there."
        yield Fault(reasons.DANGLING_BINDING, binding.destination, message)
    for name, stated in vhost.ignored_types.items():
        message = f"Its type is {stated}, but RabbitMQ ignores that key when it loads a file, and takes the default."
        yield Fault(reasons.TYPE_IGNORED, Key("queue", name), message)


def _present(snapshot: Snapshot, version: Version) -> Iterator[Fault]:
    yield from message_faults(Flow(snapshot, version))
    yield from policy_faults(snapshot, version)
    yield from upgrade.refusal_faults(snapshot, version)


def _coming(snapshot: Snapshot, source: Version, target: Version) -> Iterator[Fault]:
    after = Flow(snapshot, target)
    yield from upgrade.refusal_faults(snapshot, target)
    yield from upgrade.change_faults(Flow(snapshot, source), after)
    for fault in message_faults(after):
        yield fault._replace(message=f"On RabbitMQ {upgrade.series(target)}: {fault.message}")


def _in_all(readings: Iterator[Iterable[Fault]]) -> list[Fault]:
    """The faults that each reading has, in the words of the first."""
    faults = list(next(readings))
    for reading in readings if faults else ():
        confirmed = {(fault.reason, fault.about) for fault in reading}
        faults = [fault for fault in faults if (fault.reason, fault.about) in confirmed]
    return faults


def _grouped(found: Iterable[tuple[str | None, Fault]]) -> list[Finding]:
    groups: defaultdict[tuple[Reason, str | None, str], set[Key]] = defaultdict(set)
    for vhost, fault in found:
        groups[fault.reason, vhost, fault.message].add(fault.about)
    rank = {reason: position for position, reason in enumerate(reasons.REASONS)}
    findings = [Finding(*group, sorted(keys) if group[1] is not None else []) for group, keys in groups.items()]
    return sorted(findings, key=lambda f: (rank[f.reason], -len(f.objects), f.vhost or "", f.objects, f.message))
