"""A Policy expands to one policy or operator policy. It never takes an object from one of Warren's shared policies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from warren.api.base import Json
from warren.api.conditions import Reason, Verdict
from warren.api.default_vhost import vhost_of
from warren.api.policy import PolicySpec
from warren.api.resource import Problem, Resource
from warren.topology.kinds.amqp_tables import table_problems
from warren.topology.kinds.links import is_tenant
from warren.topology.model.desired import BrokerFacts, DesiredObject, DesiredResource, Expansion, Obstacle
from warren.topology.model.marks import mark_for
from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Entity, Key, Policy, Snapshot, canonical
from warren.topology.model.steps import Step, Write
from warren.topology.policies import guard
from warren.topology.policies.effective import Effects
from warren.topology.policies.matching import Matcher
from warren.topology.policies.shared import SharedPolicies, is_warrens

_LIMITS = ("max-length", "max-length-bytes")
# A classic queue reads its policy some time after the write, and must see the first stage before the second.
_STAGE_SECONDS = 1.0


def _same(one: Policy | None, other: Policy) -> bool:
    return one is not None and canonical(one.body) == canonical(other.body)


@dataclass(frozen=True)
class DesiredPolicy(DesiredObject):
    policy: Policy
    operator: bool
    vhost: str
    below: int | None
    """For a tenant, the priority that it must stay under."""

    @property
    def key(self) -> Key:
        return Key(OPERATOR_POLICY if self.operator else POLICY, self.policy.name)

    def objection(self, snapshot: Snapshot) -> Verdict | None:
        if self.below is not None and self.policy.priority >= self.below:
            rule = f"Outside the Broker's namespace, priority must be below the Broker's policyPriority, {self.below}"
            return Verdict(Reason.NOT_ALLOWED, f"{rule}. Lower it.")
        if not self.operator and (verdict := self._takes_from_warren(snapshot)):
            return verdict
        if _same(snapshot.policy(self.key), self.policy):
            return None
        for queue in leaving_at_least_once(snapshot, snapshot.with_policy(self.key, self.policy)):
            if is_warrens(queue.policy or ""):
                harm = f"This would turn off at-least-once dead-lettering on {queue.key}, which Warren manages"
                return Verdict(Reason.CONFLICT, f"{harm}. Narrow the pattern, or leave overflow out.")
        return None

    def _takes_from_warren(self, snapshot: Snapshot) -> Verdict | None:
        policy = self.policy
        if policy.priority >= guard.GUARD.priority and policy.apply_to in ("all", "exchanges"):
            reserved = f"Priority {policy.priority} is kept for the policy that guards Warren's own exchanges"
            return Verdict(Reason.CONFLICT, f"{reserved}. Lower it.")
        if not any(is_warrens(name) and other.priority <= policy.priority for name, other in snapshot.policies.items()):
            return None
        matcher = Matcher({policy.name: policy})
        for shared in (each for each in SharedPolicies(snapshot, "").shared if each.policy.priority <= policy.priority):
            for key in filter(snapshot.has, shared.members):
                if matcher.matching(snapshot.entities[key]):  # A pattern that is in doubt counts.
                    return Verdict(
                        Reason.CONFLICT,
                        f"At priority {policy.priority} this policy can take {key} from Warren's own, which has "
                        f"{shared.policy.priority}, and with it settings such as its dead-letter route. Warren does "
                        "not write it. Narrow the pattern or lower the priority, or use extraPolicy on that resource.",
                    )
        return None

    def writes(self, snapshot: Snapshot, secrets: Mapping[str, str]) -> Iterator[Step]:
        found, policy = snapshot.policy(self.key), self.policy
        if _same(found, policy):
            return
        stage = replace(policy, definition={k: v for k, v in policy.definition.items() if k not in _LIMITS})
        if self._would_drop_backlog(snapshot) and not _same(found, stage):
            what = f"write {self.key} without its limits first, so that they drop nothing"
            yield Write(self.key, what, self._path, stage.body, stage, pause=_STAGE_SECONDS)
        else:
            what = f"{'update' if found else 'create'} {self.key} {canonical(policy.definition)}"
            yield Write(self.key, what, self._path, policy.body, policy)

    def _would_drop_backlog(self, snapshot: Snapshot) -> bool:
        """A classic queue applies a new limit before a new `overflow`, and drops its oldest messages in between."""
        definition, effects = self.policy.definition, Effects(snapshot)
        if definition.get("overflow", "drop-head") == "drop-head" or definition.keys().isdisjoint(_LIMITS):
            return False
        classic = (entity for entity in self._matched(snapshot) if entity.type == "classic")
        return any(effects.now(entity, "overflow") in (None, "drop-head") for entity in classic)

    def removal(self, snapshot: Snapshot, if_idle: bool) -> Step | Obstacle:
        return Write(self.key, f"delete {self.key}", self._path)

    def status(self, snapshot: Snapshot) -> Json:
        effects, name = Effects(snapshot), self.policy.name
        winners = [
            (found.name if (found := effects.operator_policy(entity)) else None) if self.operator else entity.policy
            for entity in self._matched(snapshot)
        ]
        return {"governs": winners.count(name), "outranked": sum(each not in (name, None) for each in winners)}

    def _matched(self, snapshot: Snapshot) -> list[Entity]:
        """Also those for which Warren cannot decide the pattern."""
        matcher = Matcher({self.policy.name: self.policy})
        others = (entity for key, entity in snapshot.entities.items() if key.name and not guard.covers(key))
        return [entity for entity in others if matcher.matching(entity)]

    @property
    def _path(self) -> tuple[str, ...]:
        return "operator-policies" if self.operator else "policies", self.vhost, self.policy.name


def leaving_at_least_once(before: Snapshot, after: Snapshot) -> Iterator[Entity]:
    """The queues that would discard their undelivered dead letters, if a policy that is not Warren's changed so."""
    was, will = Effects(before), Effects(after)
    for queue in before.entities.values():
        present = was.policy(queue)
        if was.holds_dead_letters(queue, present.definition if present else {}):
            coming = present if is_warrens(queue.policy or "") else will.foreign(replace(queue, policy=None))
            if not will.holds_dead_letters(queue, coming.definition if coming else {}):
                yield queue


def _expand(resource: Resource[PolicySpec], spec: PolicySpec, broker: BrokerFacts) -> DesiredResource:
    policy = DesiredPolicy(
        Policy(resource.object_name, spec.pattern, spec.apply_to, spec.priority, spec.definition),
        spec.operator,
        vhost_of(resource, broker),
        broker.priority if is_tenant(resource) and broker.id else None,
    )
    return DesiredResource(resource, (policy, mark_for(policy.key, resource, broker)))


def _problems(resource: Resource[PolicySpec], spec: PolicySpec) -> Iterator[Problem]:
    yield from table_problems(("spec", "definition"), spec.definition)
    if not spec.definition:
        yield Problem(("spec", "definition"), "is empty, which RabbitMQ refuses: give at least one key")


def _not_for_tenants(policy: Resource[PolicySpec]) -> tuple[str, str] | None:
    return ("An operator policy is", "Move it there") if policy.spec and policy.spec.operator else None


EXPANSION = Expansion(_expand, POLICY, _problems, not_for_tenants=_not_for_tenants)
