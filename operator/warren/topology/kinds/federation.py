"""Which queues and exchanges are federated, and from which upstreams."""

from warren.api.base import Json
from warren.api.policy_keys import federates
from warren.topology.kinds.links import UPSTREAM, Link
from warren.topology.model.objects import Entity, Key, Snapshot
from warren.topology.policies.shared import is_warrens


def federated(snapshot: Snapshot) -> dict[Key, Json]:
    """Each queue and exchange that RabbitMQ gives links, with the keys of its policy."""
    definitions = {name: each.definition for name, each in snapshot.policies.items() if federates(each.definition)}
    entities = snapshot.entities.values() if definitions else ()
    return {each.key: definitions[each.policy] for each in entities if each.policy in definitions and _can_link(each)}


def _can_link(entity: Entity) -> bool:
    return bool(entity.key.name) and not entity.internal and entity.type != "stream"


def upstreams_of(snapshot: Snapshot, definition: Json) -> dict[Key, Link]:
    """The upstreams that a federating policy may use. A set or a pattern is taken to hold them all."""
    named = definition.get("federation-upstream")
    return {key: link for key, link in snapshot.objects.items() if key.kind == UPSTREAM and named in (None, key.name)}


def served_by(snapshot: Snapshot, upstream: str) -> list[Key]:
    """The queues and exchanges that are sure to have a link to this upstream."""
    return [
        key
        for key, keys in federated(snapshot).items()
        if keys.get("federation-upstream") == upstream or keys.get("federation-upstream-set") == "all"
    ]


def unlinked(snapshot: Snapshot, upstream: Key) -> list[Key]:
    """Those that Warren's own policies federate from this upstream, and for which RabbitMQ lists no link at all.

    RabbitMQ stops and starts links within the request that writes a policy or an upstream. If the client goes away
    between the two, nothing starts them again.
    """
    link: Link | None = snapshot.objects.get(upstream)
    if link is None or link.serving is None:
        return []
    missing = (key for key in served_by(snapshot, upstream.name) if str(key) not in link.serving)
    return [key for key in missing if is_warrens(snapshot.entities[key].policy or "")]
