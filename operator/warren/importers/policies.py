"""Which policy is in effect on a queue or exchange, with notes on policies that RabbitMQ skips or that tie."""

from collections import defaultdict
from collections.abc import Iterable

from warren.api.policy_keys import policy_key
from warren.importers import source
from warren.importers.source import Level, Source
from warren.topology.model.objects import Entity, Policy, canonical
from warren.topology.policies import matching, pattern_index


class Policies:
    def __init__(self, found: Source, policies: Iterable[source.Policy]) -> None:
        self._found = found
        self._unused: dict[source.Key, source.Policy] = {}
        self._doubted: set[source.Key] = set()
        self._budget = matching.Budget()
        self._ranked: dict[str | None, list[source.Policy]] = defaultdict(list)
        # RabbitMQ breaks a tie as it likes. The longer pattern is more likely the one that was meant.
        for policy in sorted(policies, key=lambda policy: (-policy.priority, -len(policy.pattern), policy.name)):
            self._ranked[policy.vhost].append(policy)
            self._unused[policy.vhost, policy.name] = policy
        self._index = {
            vhost: pattern_index.Index([p.pattern for p in ranked]) for vhost, ranked in self._ranked.items()
        }

    def in_effect(self, vhost: str | None, entity: Entity) -> source.Policy | None:
        winner = None
        subject = entity.key.kind, entity.key.name
        for position in self._index[vhost].candidates(entity.key.name) if vhost in self._index else ():
            policy = self._ranked[vhost][position]
            if winner and policy.priority < winner.priority:
                break
            if not matching.covers(policy.apply_to, entity.apply_to) or not self._matches(policy, entity.key.name):
                continue
            if lacking := sorted(key for key in policy.definition if policy_key(key).skips_policy_on(entity.type)):
                message = (
                    f"the policy {policy.name!r} has {', '.join(lacking)}, which {entity.type} queues lack, so "
                    "RabbitMQ skips all of it there. It is not applied here either."
                )
                self._found.note_about(Level.SOURCE_PROBLEM, policy.origin, *subject, message)
            elif winner is None:
                winner = policy
            elif canonical(policy.definition) != canonical(winner.definition):
                message = (
                    f"the policies {winner.name!r} and {policy.name!r} both match with the same priority, and RabbitMQ "
                    f"may take either. {winner.name!r} is used: check that your broker does the same."
                )
                self._found.note_about(Level.SOURCE_PROBLEM, policy.origin, *subject, message)
        if winner:
            self._unused.pop((vhost, winner.name), None)
        return winner

    def unused(self) -> list[source.Policy]:
        return list(self._unused.values())

    def _matches(self, policy: source.Policy, name: str) -> bool:
        try:
            return self._budget.matches(policy.pattern, name)
        except matching.Undecided as doubt:
            message = (
                f"The pattern of the policy {policy.name!r} {doubt}. Warren cannot tell all that it applies to, "
                "so its settings may be missing. Simplify it."
            )
            if (policy.vhost, policy.name) not in self._doubted:
                self._doubted.add((policy.vhost, policy.name))
                self._found.note(Level.LOST, policy.origin, message)
            return False


def plain(policy: source.Policy) -> Policy:
    return Policy(policy.name, policy.pattern, policy.apply_to, policy.priority, policy.definition)
