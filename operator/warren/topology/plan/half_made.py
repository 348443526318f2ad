"""What to do about a quorum queue whose declare was cut short. `broker.raft` says how that comes about."""

from warren.api import versions
from warren.api.names import is_wait_queue
from warren.topology.claims.desired_state import DesiredState
from warren.topology.model.desired import DesiredEntity, DesiredResource
from warren.topology.model.objects import Key
from warren.topology.plan.made_again import marked_queues


def _new(state: DesiredState, keys: frozenset[Key]) -> list[Key]:
    """Those that Warren set out to declare, and has neither bound nor reported as its own since."""
    unbound = keys and keys - {binding.destination for binding in state.snapshot.bindings}
    marked = marked_queues(state.snapshot) if unbound else ()
    return [
        wanted.key
        for desired in (state.active if unbound else ())
        for wanted in state.managed_entities(desired)
        if wanted.key in unbound and (wanted.key in marked or _is_first(state, desired, wanted))
    ]


def _is_first(state: DesiredState, desired: DesiredResource, wanted: DesiredEntity) -> bool:
    has_policy = state.shared_policies.ours(wanted.key) or is_wait_queue(wanted.key.name)
    return bool(has_policy) and (wanted.implied or not desired.resource.owned)


def to_delete(state: DesiredState) -> list[Key]:
    """Any other queue that is not started may have run before, and have messages on disk."""
    return _new(state, state.snapshot.unstarted)


def to_configure(state: DesiredState) -> set[Key]:
    """Applying its policy afresh tells a queue all its settings. A message that came before would never expire."""
    if versions.STARTS_CONFIGURED.include(state.broker.version):
        return set()
    return set(_new(state, state.snapshot.unconfirmed))
