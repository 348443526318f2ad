"""Which resource has which object, as far as the resources alone decide it: the oldest claim on a name wins."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from warren.api.conditions import Reason, Verdict
from warren.api.resource import PAUSED, Ref, Resource
from warren.topology import kinds
from warren.topology.claims.default_limits import lift_default_limits
from warren.topology.kinds import dead_letter_groups
from warren.topology.model.desired import BrokerFacts, DesiredResource
from warren.topology.model.objects import Key, Subject
from warren.topology.model.records import Record


@dataclass(frozen=True)
class Claims:
    broker: BrokerFacts
    staying: tuple[DesiredResource, ...]
    """This Broker's resources, oldest first, without those that are being deleted."""
    leaving: tuple[DesiredResource, ...]
    on_other_brokers: tuple[DesiredResource, ...]
    """Resources that reach the same objects through another Broker."""
    holders: Mapping[Key, Resource[Any]]
    refused: Mapping[Ref, Verdict]
    dependents: Mapping[Subject, Ref]
    """What must not be removed yet, such as a vhost that is being deleted, each with a resource that names it."""

    @cached_property
    def dead_letter_groups(self) -> dict[str, int]:
        """By the queue's name."""
        groups = ((d.resource.object_name, dead_letter_groups.group_in(d)) for d in (*self.staying, *self.leaving))
        return {name: group for name, group in groups if group is not None}

    @cached_property
    def successors(self) -> list[DesiredResource]:
        """The resources that are refused only because their predecessor is still there."""
        waiting = ((d, d.predecessor) for d in self.staying if d.predecessor and not own_fault(d.resource))
        return [d for d, older in waiting if all(self.holders[key] is older for key in claimed_keys(d))]


def dead_letter_cycles(next_queue: Mapping[str, str]) -> list[tuple[str, ...]]:
    """The loops among queues that each name at most one dead-letter queue."""
    cycles, seen = [], set()
    for start in next_queue:
        trail: dict[str, int] = {}
        name = start
        while name in next_queue and name not in seen:
            seen.add(name)
            trail[name] = len(trail)
            name = next_queue[name]
        if name in trail:
            cycles.append(tuple(trail)[trail[name] :])
    return cycles


def own_fault(resource: Resource[Any]) -> Verdict | None:
    """What stops a resource whatever else there is."""
    if resource.paused:
        return Verdict(Reason.PAUSED, f"Warren leaves this resource alone. Remove the {PAUSED} annotation to resume.")
    problems = kinds.problems(resource)
    return Verdict(Reason.INVALID, "; ".join(map(str, problems))) if problems else None


def claimed_keys(desired: DesiredResource) -> list[Key]:
    if desired.objects:
        return [each.key for each in desired.objects if not each.implied]
    return [key] if (key := kinds.claimed_key(desired.resource)) else []


def _rank(desired: DesiredResource) -> tuple[bool, tuple[str, str, str]]:
    resource = desired.resource
    return not kinds.EXPANSIONS[resource.ref.kind].has_first_claim(resource), resource.age


def _holders(staying: Iterable[DesiredResource], others: Iterable[DesiredResource]) -> dict[Key, Resource[Any]]:
    holders: dict[Key, DesiredResource] = {}
    # Times tie within a second, and a name that sorts first is no reason to take an object from its owner.
    for desired in sorted(staying, key=lambda d: (_rank(d)[0], d.resource.created, not d.resource.owned, _rank(d))):
        for key in claimed_keys(desired):
            holders.setdefault(key, desired)
    # Anybody can write a Broker, so its resource counts only once its own credentials have got it the object.
    for other in sorted((each for each in others if each.resource.owned), key=_rank):
        for key in claimed_keys(other):
            holder = holders.setdefault(key, other)
            if _rank(other) < _rank(holder) and not holder.resource.takes_over:
                holders[key] = other
    return {key: desired.resource for key, desired in holders.items()}


def _lost_claim(desired: DesiredResource, holders: Mapping[Key, Resource[Any]]) -> Verdict | None:
    for key in claimed_keys(desired):
        if holders[key] is not desired.resource:
            remedy = "Delete one of the two, which hands it over, or use another name."
            return Verdict(Reason.CONFLICT, f"{holders[key].ref} is older and has {key}. {remedy}")
    return None


def _with_predecessor(desired: DesiredResource, holders: Mapping[Key, Resource[Any]]) -> DesiredResource:
    resource = desired.resource
    holder = holders.get(desired.objects[0].key, resource) if desired.objects else resource
    alike = (holder.ref.kind, holder.namespace, holder.broker) == (
        resource.ref.kind,
        resource.namespace,
        resource.broker,
    )
    return replace(desired, predecessor=holder) if alike and holder is not resource else desired


def _on_cycles(active: Iterable[DesiredResource]) -> Iterator[tuple[Ref, Verdict]]:
    queues = {each.main.key.name: each for each in active if each.main and each.main.key.kind == "queue"}
    next_queue = {name: each.fallback_queue for name, each in queues.items() if each.fallback_queue}
    for cycle in dead_letter_cycles(next_queue):
        path = " → ".join(map(repr, (*cycle, cycle[0])))
        message = (
            f"spec.deadLetter.queue: dead letters would go round in a cycle, {path}. Point one of these elsewhere."
        )
        for name in cycle:
            yield queues[name].resource.ref, Verdict(Reason.INVALID, message)


def _expanded(resources: Iterable[Resource[Any]], broker: BrokerFacts, earlier: Claims | None) -> list[DesiredResource]:
    known = {each.resource.ref: each for each in earlier.staying} if earlier and earlier.broker == broker else {}

    oldest_first = sorted(resources, key=lambda each: each.age)
    earlier_groups = earlier.dead_letter_groups if earlier and earlier.broker.location == broker.location else {}
    groups = dead_letter_groups.assign(oldest_first, earlier_groups)

    def expand(resource: Resource[Any]) -> DesiredResource:
        desired = known.get(resource.ref)
        if desired is None or desired.resource.spec is not resource.spec:
            desired = kinds.expand(resource, broker._replace(dead_letter_group=groups.get(resource.object_name)))
        elif desired.resource is resource and desired.predecessor is None:
            return desired
        return replace(desired, resource=resource, record=Record.of(resource, broker.location), predecessor=None)

    return [expand(resource) for resource in oldest_first]


def _inheriting(staying: list[DesiredResource], gone: list[DesiredResource]) -> Iterator[DesiredResource]:
    """After a rename, the new resource takes on the old one's bindings, and so removes those that it does not list."""
    left = {(each.resource.namespace, kinds.claimed_key(each.resource)): each for each in gone}
    for desired in staying:
        key = kinds.claimed_key(desired.resource) if left else None
        if key and (old := left.get((desired.resource.namespace, key))):
            bindings = tuple(dict.fromkeys((*desired.record.bindings, *old.record.bindings)))
            desired = replace(desired, record=replace(desired.record, bindings=bindings), predecessor=old.resource)
        yield desired


def resolve_claims(
    resources: Iterable[Resource[Any]],
    broker: BrokerFacts,
    *,
    on_other_brokers: Iterable[Resource[Any]] = (),
    dependents: Mapping[Subject, Ref] = {},
    departed: Iterable[DesiredResource] = (),
    earlier: Claims | None = None,
) -> Claims:
    """`resources` are those of one Broker that are allowed in one vhost, or else its Vhosts and Users.

    The `departed` are those that have gone since the last complete pass.
    `earlier` claims keep each queue in its dead-letter group, and spare expanding again the specs that are unchanged.
    """
    others = tuple(
        replace(kinds.expand(resource), record=Record.of(resource, broker.location))
        for resource in on_other_brokers
        if resource.deleted_at is None
    )
    everyone = lift_default_limits(_expanded(resources, broker, earlier), broker, others)
    leaving = tuple(desired for desired in everyone if desired.resource.deleted_at is not None)
    gone = [desired for desired in (*departed, *leaving) if not desired.resource.paused]
    staying = tuple(_inheriting([desired for desired in everyone if desired.resource.deleted_at is None], gone))
    holders = _holders(staying, others)
    staying = tuple(_with_predecessor(desired, holders) for desired in staying)
    refused = {
        desired.resource.ref: verdict
        for desired in staying
        if (verdict := own_fault(desired.resource) or _lost_claim(desired, holders))
    }
    refused.update(_on_cycles([desired for desired in staying if desired.resource.ref not in refused]))
    return Claims(broker, staying, leaving, others, holders, refused, dependents)
