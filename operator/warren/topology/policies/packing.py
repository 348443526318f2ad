"""Which policy lists which name.

A name moves by an addition, a read, and then a removal: `removals` drops a name only when it sees it in its new
policy, because a moment without a policy destroys held dead letters. Nothing is repacked for tidiness.
"""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from warren.api.policy_keys import federates
from warren.topology.model.objects import Key, Policy
from warren.topology.model.steps import DeletePolicy, PutPolicy
from warren.topology.policies import patterns
from warren.topology.policies.shared import Settings, SharedPolicies, SharedPolicy, digest, prefix

Targets = Mapping[Key, Settings | None]
"""The settings that each name should have, or None for no policy. A name that is absent stays as it is."""


def _names(members: Iterable[Key]) -> list[str]:
    return [key.name for key in members]


def _policy(name: str, settings: Settings, pattern: str) -> Policy:
    return Policy(name, pattern, settings.apply_to, settings.priority, settings.definition)


def _with_pattern(shared: SharedPolicy, pattern: str) -> Policy:
    return (
        _policy(shared.policy.name, shared.settings, pattern)
        if shared.settings
        else replace(shared.policy, pattern=pattern)
    )


def _is_compact(shared_policies: SharedPolicies, shared: SharedPolicy) -> bool:
    """A policy in the other form keeps it while it empties: as a plain list, a compact one's names may not fit."""
    if shared.broker_id == shared_policies.broker_id and shared_policies.has_brokers_form(shared):
        return shared_policies.compact
    return not patterns.has_form(shared.policy.pattern, compact=False) and (shared.exact or shared_policies.compact)


def _fill(waiting: list[Key], members: Collection[Key], compact: bool) -> list[Key]:
    """Take from the start of `waiting` what fits beside `members`. An empty policy takes one name at least."""

    def overflows(count: int) -> bool:
        return not patterns.fits(_names((*members, *waiting[:count])), compact)

    most = min(len(waiting), patterns.MAX_PATTERN_BYTES)
    count = 0 if overflows(1) else bisect.bisect(range(1, most + 1), False, key=overflows)
    taken = waiting[: count if members else max(count, 1)]
    del waiting[: len(taken)]
    return taken


def _place(shared_policies: SharedPolicies, settings: Settings, keys: list[Key]) -> Iterator[PutPolicy]:
    waiting, compact = sorted(keys), shared_policies.compact
    # Each write of a policy restarts the federation links of all its members, so a federated object shares none.
    alone = federates(settings.definition)
    roomiest_first = sorted(
        (
            shared
            for shared in shared_policies.own
            if shared.settings == settings and shared_policies.is_current(shared) and not alone
        ),
        key=lambda shared: len(shared.policy.pattern),
    )
    for shared in roomiest_first:
        if waiting and (added := _fill(waiting, shared.members, compact)):
            pattern = patterns.written(_names((*shared.members, *added)), compact)
            yield PutPolicy(_with_pattern(shared, pattern), added=tuple(added))
    used = {shared.policy.name for shared in shared_policies.own}
    names = (f"{prefix(shared_policies.broker_id)}{digest(settings)}:{number}" for number in itertools.count())
    while waiting:
        added = [waiting.pop(0)] if alone else _fill(waiting, (), compact)
        name = next(name for name in names if name not in used)
        yield PutPolicy(_policy(name, settings, patterns.written(_names(added), compact)), added=tuple(added))


def additions(shared_policies: SharedPolicies, targets: Targets) -> list[PutPolicy]:
    """The writes that put each name into a policy with its target settings."""
    waiting: defaultdict[Settings, list[Key]] = defaultdict(list)
    for key, settings in targets.items():
        if settings and not shared_policies.holding(key, settings):
            waiting[settings].append(key)
    return [step for settings, keys in sorted(waiting.items()) for step in _place(shared_policies, settings, keys)]


def removals(
    shared_policies: SharedPolicies, targets: Targets, taken_over: Collection[Key] = ()
) -> list[PutPolicy | DeletePolicy]:
    """The writes that take each name out of the policies that it no longer needs.

    The policies of other Broker ids lose only the names in `taken_over`.
    """

    def leaves(key: Key, shared: SharedPolicy) -> bool:
        if key not in targets or (shared.broker_id != shared_policies.broker_id and key not in taken_over):
            return False
        settings = targets[key]
        return settings is None or shared_policies.holding(key, settings) not in (None, shared)

    steps: list[PutPolicy | DeletePolicy] = []
    for shared in shared_policies.shared:
        removed = tuple(key for key in shared.members if leaves(key, shared))
        staying = [key for key in shared.members if key not in removed]
        if not removed and (shared.exact or shared.broker_id != shared_policies.broker_id):
            continue
        if staying:
            pattern = patterns.written(_names(staying), _is_compact(shared_policies, shared))
            steps.append(PutPolicy(_with_pattern(shared, pattern), removed=removed))
        else:
            steps.append(DeletePolicy(shared.policy.name, removed))
    return steps


def rewrites(shared_policies: SharedPolicies, keys: Collection[Key]) -> list[PutPolicy]:
    """Writes that change a pattern but not its meaning.

    RabbitMQ ignores an unchanged write. A changed one attaches a policy that missed its queue, starts a missing
    federation link, and makes a queue send the dead letters that it holds at once rather than minutes later.
    """
    steps = []
    for shared in shared_policies.own:
        if reapplied := tuple(key for key in shared.members if key in keys):
            pattern = patterns.reworded(shared.policy.pattern, _is_compact(shared_policies, shared))
            steps.append(PutPolicy(_with_pattern(shared, pattern), reapplied=reapplied))
    return steps
