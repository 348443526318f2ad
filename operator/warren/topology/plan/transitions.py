"""The settings that each name should have right now. An edit that would lose messages is deferred or staged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from warren.api.conditions import Reason, Verdict
from warren.api.policy_keys import federates, is_federation_key
from warren.api.versions import KEEPS_REFUSING_WITHOUT_A_LIMIT
from warren.topology.claims.desired_state import DesiredState
from warren.topology.model.desired import DesiredEntity
from warren.topology.model.objects import Entity, Key
from warren.topology.model.progress import TOTALS_AGE, Progress
from warren.topology.policies.dialect import no_delivery_limit
from warren.topology.policies.shared import Settings, digest

# A classic queue reads its policy some time after the write, and must see the first stage before the second.
STAGE_SECONDS = 1.0
_LIMITS = ("max-length", "max-length-bytes")
_RAISED = 2**53


@dataclass
class Transitions:
    targets: dict[Key, Settings | None] = field(default_factory=dict)
    deferred: dict[Key, Verdict] = field(default_factory=dict)
    timed: set[Key] = field(default_factory=set)
    """Queues whose clock in `Progress.deferred_for` should run."""


def _would_drop_held_dead_letters(state: DesiredState, wanted: DesiredEntity, found: Entity) -> bool:
    effects = state.effects
    present = policy.definition if (policy := effects.policy(found)) else {}
    if present == wanted.definition:
        return False
    if not wanted.definition and not state.shared_policies.ours(found.key):
        return False
    after = wanted.definition or (other.definition if (other := effects.foreign(found)) else {})
    return effects.holds_dead_letters(found, present) and not effects.holds_dead_letters(found, after)


def _wait_for_held_dead_letters(state: DesiredState, key: Key, waited: float) -> Verdict | None:
    held = state.snapshot.set_aside.get(key.name)
    if held == 0 and waited >= TOTALS_AGE:
        return None
    holding = "holds dead letters or delayed retries" if held else "may hold dead letters; Warren is checking"
    return Verdict(
        Reason.WAITING,
        f"Leaving at-least-once discards undelivered dead letters, and {key} {holding}. The edit takes effect once "
        "none is left: make sure that their route exists and has room, or undo the edit.",
    )


def _first_stage(state: DesiredState, wanted: DesiredEntity) -> Settings | None:
    """A classic queue applies a new limit before a new `overflow`, and would drop its backlog in between."""
    definition = wanted.definition
    if wanted.entity.type != "classic" or definition.get("overflow") == "drop-head":
        return None
    if "overflow" not in definition or not any(limit in definition for limit in _LIMITS):
        return None
    unlimited = {key: value for key, value in definition.items() if key not in _LIMITS}
    return Settings.of(wanted.entity.apply_to, state.broker.priority, unlimited)


def _raised_first(state: DesiredState, wanted: DesiredEntity) -> Settings | None:
    """Or the senders that the queue has refused, its own wait queues among them, would stay refused."""
    definition = wanted.definition
    if not KEEPS_REFUSING_WITHOUT_A_LIMIT.include(state.broker.version) or wanted.entity.type != "quorum":
        return None
    if definition.get("overflow") != "reject-publish" or any(limit in definition for limit in _LIMITS):
        return None
    present = (shared.policy.definition for shared in state.shared_policies.ours(wanted.key))
    if not any(each.get(limit, _RAISED) != _RAISED for each in present for limit in _LIMITS):
        return None
    return Settings.of(wanted.entity.apply_to, state.broker.priority, {**definition, "max-length": _RAISED})


def _decide_one(
    state: DesiredState, wanted: DesiredEntity, found: Entity, progress: Progress, result: Transitions
) -> None:
    key, target = found.key, state.settings(wanted)
    ours = state.shared_policies.ours(key)
    placed = target and state.shared_policies.holding(key, target)
    if not found.running:
        return
    if placed and len(ours) == 1:
        result.targets[key] = target
        return
    if not placed and not all(map(state.snapshot.has, wanted.needs)):
        return
    waited = progress.deferred_for.get(key, 0.0)
    if _would_drop_held_dead_letters(state, wanted, found):
        result.timed.add(key)
        if verdict := _wait_for_held_dead_letters(state, key, waited):
            result.deferred[key] = verdict
            return
    if not placed and (stage := _first_stage(state, wanted)):
        staged = [shared.settings for shared in ours] == [stage]
        # While two policies of equal priority list the queue, either may be the one in effect.
        may_drop = (shared.policy.definition.get("overflow") for shared in ours)
        dropping = not {None, "drop-head"}.isdisjoint((state.effects.now(found, "overflow"), *may_drop))
        outranked = (other := state.effects.foreign(found)) and other.priority > state.broker.priority
        if staged:
            result.timed.add(key)
        if not outranked and (waited < STAGE_SECONDS if staged else dropping):
            result.deferred[key] = Verdict(Reason.WAITING, "overflow is set first, so that the limit drops nothing.")
            target = stage
    result.targets[key] = (not placed and _raised_first(state, wanted)) or target


def _for_new(state: DesiredState, wanted: DesiredEntity) -> Settings | None:
    """An exchange is federated only once it is bound: its queue on the upstream may have a backlog from earlier."""
    settings = state.settings(wanted)
    if not settings or wanted.key.kind != "exchange" or not federates(wanted.definition):
        return settings
    if (shared := state.shared_policies.holding(wanted.key, settings)) and len(shared.members) > 1:
        return settings  # Taking it out would restart the others' links.
    rest = {key: value for key, value in wanted.definition.items() if not is_federation_key(key)}
    return Settings.of(settings.apply_to, settings.priority, rest) if rest else None


def _restore_edited(state: DesiredState, result: Transitions) -> None:
    """Give the retained members of a hand-edited policy its settings back, if those are still known."""
    known = [*result.targets.values(), *(shared.settings for shared in state.shared_policies.own)]
    by_digest = {digest(settings): settings for settings in set(known) if settings}
    for shared in state.shared_policies.own:
        if not shared.intact and shared.digest in by_digest:
            for key in shared.members:
                if key not in state.claims.holders and key not in state.objects:
                    result.targets.setdefault(key, by_digest[shared.digest])


def _keep_unlimited(state: DesiredState, result: Transitions) -> None:
    """On 3.13 an unlimited queue has no delivery-limit key. After an upgrade, that would mean a limit of 20."""
    unlimited = no_delivery_limit(state.broker.version, state.broker.mixed_versions)
    for shared in state.shared_policies.own if unlimited else ():
        settings = shared.settings
        if not settings or settings.apply_to != "quorum_queues" or "delivery-limit" in shared.policy.definition:
            continue
        target = Settings.of(settings.apply_to, settings.priority, {**settings.definition, "delivery-limit": unlimited})
        for key in shared.members:
            found = state.snapshot.entities.get(key)
            left_alone = key in state.objects or state.owners.of(key).is_paused
            if found and found.running and "x-delivery-limit" not in found.arguments and not left_alone:
                result.targets.setdefault(key, target)


def _change_form(state: DesiredState, result: Transitions) -> None:
    """When `compactPatterns` changes, the names that no active resource has move to the new form as well."""
    for shared in state.shared_policies.own:
        if shared.intact and not state.shared_policies.is_current(shared):
            for key in shared.members:
                found = state.snapshot.entities.get(key)
                alike = all(each.settings == shared.settings for each in state.shared_policies.ours(key))
                if found and found.running and alike:
                    result.targets.setdefault(key, shared.settings)


def decide(state: DesiredState, progress: Progress, rerouted: Mapping[Key, Settings]) -> Transitions:
    """`rerouted` has the new settings of retained objects."""
    result = Transitions(dict(rerouted))
    for key, wanted in state.entities.items():
        if found := state.snapshot.entities.get(key):
            _decide_one(state, wanted, found, progress, result)
        else:
            result.targets[key] = _for_new(state, wanted)
    for shared in state.shared_policies.own:
        for key in shared.members:
            if key in state.objects or (owner := state.owners.of(key)).is_paused:
                continue
            if key not in state.snapshot.entities or owner.other_broker:
                result.targets[key] = None
    _restore_edited(state, result)
    _keep_unlimited(state, result)
    _change_form(state, result)
    for subject in progress.failed:
        if isinstance(subject, Key):
            result.targets.pop(subject, None)
    return result
