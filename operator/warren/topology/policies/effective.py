"""What is in effect on a queue or exchange, once its policy, the operator policy and its arguments are merged.

RabbitMQ does not report the outcome, so its rules of precedence are repeated here.
"""

from typing import Any, NamedTuple

from warren.api.base import Json
from warren.api.policy_keys import NEWEST, UNLIMITED, Version, Wins, policy_key
from warren.api.units import age_in_seconds
from warren.topology.model.objects import Entity, Policy, Snapshot, canonical
from warren.topology.policies.matching import Match, Matcher
from warren.topology.policies.shared import is_warrens


class Value(NamedTuple):
    value: Any
    source: str


def _normal(key: str, value: Any) -> Any:
    if key == "delivery-limit" and isinstance(value, int) and value < 0:
        return UNLIMITED
    if key == "max-age" and (age := age_in_seconds(value)) is not None:
        return age
    return value


def same(key: str, one: Any, other: Any) -> bool:
    if type(one) is type(other) and isinstance(one, int | str | None) and one == other:
        return True
    return canonical(_normal(key, one)) == canonical(_normal(key, other))


def describe(key: str, value: Any) -> str:
    shown = "unlimited" if key == "delivery-limit" and _normal(key, value) == UNLIMITED else canonical(value)
    field = f" ({name})" if (name := policy_key(key).field) and name != key else ""
    return f"{key}{field} is {'unset' if value is None else shown}"


def acting_overflow(queue: Entity, overflow: Any) -> str:
    """A quorum queue lacks `reject-publish-dlx`, and takes it for `drop-head`."""
    lacking = (queue.type, overflow) == ("quorum", "reject-publish-dlx")
    return "drop-head" if overflow is None or lacking else str(overflow)


def _merge(key: str, present: Value, other: Value, wins: Wins | None) -> Value:
    """`present` comes from a policy, and `other` from an operator policy or an argument."""
    if other.value is None or present.value is None:
        return present if other.value is None else other
    if wins in (Wins.SMALLER, Wins.LARGER) and isinstance(present.value, int) and isinstance(other.value, int):
        return (min if wins is Wins.SMALLER else max)(present, other, key=lambda each: _normal(key, each.value))
    return present if wins is Wins.POLICY else other


def _first_match(matches: list[Match], entity: Entity) -> Match | None:
    """The first policy that applies, or an earlier one of which Warren cannot tell."""
    for match in matches:
        if match.doubt or not any(policy_key(key).skips_policy_on(entity.type) for key in match.policy.definition):
            return match
    return None


def _first_that_applies(matches: list[Match], entity: Entity) -> Policy | None:
    match = _first_match(matches, entity)
    return match.policy if match and not match.doubt else None


def lost_keys(hidden: Policy, definition: Json, kind: str) -> list[str]:
    """The keys of `hidden` that would no longer hold on a "queue" or an "exchange" with this definition."""
    relevant = (key for key in hidden.definition if policy_key(key).concerns(kind))
    return sorted(key for key in relevant if not same(key, hidden.definition[key], definition.get(key)))


class Effects:
    def __init__(self, snapshot: Snapshot, version: Version = NEWEST) -> None:
        self.version = version
        self._policies = snapshot.policies
        self._foreign = Matcher({name: policy for name, policy in snapshot.policies.items() if not is_warrens(name)})
        self._operator = Matcher(snapshot.operator_policies)

    def policy(self, entity: Entity) -> Policy | None:
        return self._policies.get(entity.policy) if entity.policy else None

    def foreign(self, entity: Entity) -> Policy | None:
        """The policy that would be in effect without Warren's. None also if `in_doubt` has one."""
        reported = self.policy(entity)
        if reported and not is_warrens(reported.name):
            return reported
        return _first_that_applies(self._foreign.matching(entity), entity)

    def operator_policy(self, entity: Entity) -> Policy | None:
        matches = self._operator.matching(entity)
        if len(matches) > 1:  # RabbitMQ breaks a tie as it likes.
            matches.sort(key=lambda each: (-each.policy.priority, each.policy.name != entity.operator_policy))
        return _first_that_applies(matches, entity)

    def in_doubt(self, entity: Entity, *, operator: bool) -> Match | None:
        """The operator policy, or else foreign policy, that applies if its pattern matches, which is not known."""
        match = _first_match((self._operator if operator else self._foreign).matching(entity), entity)
        return match if match and match.doubt else None

    def value(self, entity: Entity, key: str, definition: Json) -> Value:
        """What `key` comes to while a policy with this definition is attached."""
        found = Value(definition.get(key), "policy")
        if operator := self.operator_policy(entity):
            imposed = Value(operator.definition.get(key), f"operator policy {operator.name!r}")
            found = _merge(key, found, imposed, policy_key(key).operator_wins)
        argument = key if entity.key.kind == "exchange" else f"x-{key}"
        given = Value(entity.arguments.get(argument), f"argument {argument}")
        return _merge(key, found, given, policy_key(key).winner(entity.type, self.version))

    def now(self, entity: Entity, key: str) -> Any:
        policy = self.policy(entity)
        return self.value(entity, key, policy.definition if policy else {}).value

    def holds_dead_letters(self, entity: Entity, definition: Json) -> bool:
        """Whether, under this definition, the queue keeps a dead letter until its target has confirmed it."""
        return (
            entity.type == "quorum"
            and self.value(entity, "dead-letter-strategy", definition).value == "at-least-once"
            and self.value(entity, "overflow", definition).value == "reject-publish"
            and self.value(entity, "dead-letter-exchange", definition).value is not None
        )
