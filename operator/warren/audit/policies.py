"""Which policy RabbitMQ gives a queue or exchange, and the policies that do less than they seem to."""

from collections.abc import Iterator
from typing import NamedTuple

from warren.api.policy_keys import Version, policy_key
from warren.audit import reasons
from warren.audit.reasons import Fault
from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Entity, Key, Policy, Snapshot, canonical
from warren.topology.policies.guard import GUARD
from warren.topology.policies.matching import Matcher
from warren.topology.policies.shared import is_warrens


class Contest(NamedTuple):
    """The policies whose pattern and `apply-to` take in one queue or exchange, highest priority first."""

    applicable: list[Policy]
    skipped: list[Policy]
    """RabbitMQ passes over these, since they have a key that the queue's type lacks."""
    in_doubt: Policy | None
    """The first whose pattern Warren cannot evaluate. Those after it have not been tried."""

    @classmethod
    def of(cls, matcher: Matcher, entity: Entity, version: Version) -> "Contest":
        matches = matcher.matching(entity)
        contest = cls([], [], next((each.policy for each in matches if each.doubt), None))
        for policy in (each.policy for each in matches if not each.doubt):
            (contest.skipped if _lacking(policy, entity, version) else contest.applicable).append(policy)
        return contest

    @property
    def winners(self) -> list[Policy]:
        """RabbitMQ takes any one of these. Each has a definition of its own."""
        tied = [each for each in self.applicable if each.priority == self.applicable[0].priority]
        return tied if len(tied) < 2 else list({canonical(each.definition): each for each in tied}.values())


def _lacking(policy: Policy, entity: Entity, version: Version) -> list[str]:
    return sorted(key for key in policy.definition if policy_key(key).skips_policy_on(entity.type, version))


def _missed(policy: Policy, winner: Policy | None, entity: Entity) -> str:
    """The policy's keys that would do something here, and that neither the winner nor an argument sets."""
    is_queue = entity.key.kind == "queue"
    given = {*(winner.definition if winner else ()), *(name.removeprefix("x-") for name in entity.arguments)}
    working = (
        key for key in policy.definition if (entity.type if is_queue else "exchange") in policy_key(key).works_on
    )
    return ", ".join(sorted(set(working) - given))


def _is_own(policy: Policy) -> bool:
    return is_warrens(policy.name) or policy.name == GUARD.name


def _of_entity(entity: Entity, contest: Contest, winner: Policy | None, version: Version) -> Iterator[Fault]:
    key, tied = entity.key, contest.winners
    if len(tied) > 1 and not all(map(_is_own, tied)):
        names = " and ".join(repr(each.name) for each in tied)
        message = f"The policies {names} match it with the same priority, and RabbitMQ may apply any one of them."
        yield Fault(reasons.POLICY_TIE, key, message)
    for policy in contest.skipped:
        if (not winner or policy.priority >= winner.priority) and (missed := _missed(policy, winner, entity)):
            lacking = ", ".join(_lacking(policy, entity, version))
            yield Fault(
                reasons.POLICY_SKIPPED,
                key,
                f"The policy {policy.name!r} has {lacking}, which {entity.type} queues lack. So RabbitMQ skips all of "
                f"it here, including {missed}.",
            )
    for policy in contest.applicable:
        if winner and policy.priority < winner.priority and (missed := _missed(policy, winner, entity)):
            message = (
                f"Only one policy applies, and that is {winner.name!r}. So {policy.name!r} does not give it {missed}."
            )
            yield Fault(reasons.POLICY_HIDDEN, key, message)


def _unused(snapshot: Snapshot, kind: str, contests: list[Contest]) -> Iterator[Fault]:
    if any(each.in_doubt for each in contests):
        return
    matched = {policy.name for each in contests for policy in (*each.applicable, *each.skipped)}
    used = {p.name for each in contests for p in each.applicable if p.priority == each.applicable[0].priority}
    for policy in (snapshot.policies if kind == POLICY else snapshot.operator_policies).values():
        if policy.name not in used and not _is_own(policy):
            why = "is outranked or skipped wherever it matches" if policy.name in matched else "matches nothing"
            yield Fault(reasons.POLICY_UNUSED, Key(kind, policy.name), f"It {why}, so it is in effect nowhere.")


def policy_faults(snapshot: Snapshot, version: Version) -> Iterator[Fault]:
    entities = [entity for entity in snapshot.entities.values() if entity.key.name]
    ordinary, imposed = Matcher(snapshot.policies), Matcher(snapshot.operator_policies)
    contests = [Contest.of(ordinary, entity, version) for entity in entities]
    for entity, contest in zip(entities, contests, strict=True):
        if entity.type and entity.running and not (contest.in_doubt or entity.policy == GUARD.name):
            yield from _of_entity(entity, contest, snapshot.policies.get(entity.policy or ""), version)
    if all(entity.type or entity.key.kind == "exchange" for entity in entities):
        yield from _unused(snapshot, POLICY, contests)
        yield from _unused(snapshot, OPERATOR_POLICY, [Contest.of(imposed, entity, version) for entity in entities])
