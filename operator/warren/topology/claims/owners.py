"""Who has an object? RabbitMQ has no labels, so the evidence is of several kinds, and all of it is weighed here.

| Evidence                                           | Shows                                                    |
| -------------------------------------------------- | -------------------------------------------------------- |
| The oldest claim on its name (`ownership`)         | The resource that may write it                           |
| A shared policy that lists it, or a mark (`marks`) | The Broker id that has it, in any cluster                |
| The record in a resource's status (`records`)      | That this resource made or adopted it, and may delete it |

A vhost or a user carries its owner in a tag, which its kind reads.
"""

from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from warren.api.names import is_last_dead_letter_exchange, is_unroutable_exchange
from warren.api.resource import Resource
from warren.topology.claims.ownership import Claims
from warren.topology.model.desired import DesiredObject, DesiredResource
from warren.topology.model.marks import marked_by
from warren.topology.model.objects import Binding, Key, Snapshot
from warren.topology.policies.shared import SharedPolicies, is_warrens


class Owner(NamedTuple):
    resource: Resource[Any] | None
    """The one whose claim on the name wins."""
    other_broker: str | None
    """Another Broker id, if that has the object. When the policies of two list it, the lower id keeps it."""
    rivals: tuple[str, ...]
    """All the other Broker ids that list or mark it, whether or not they keep it."""

    @property
    def is_paused(self) -> bool:
        return self.resource is not None and self.resource.paused


class Owners:
    def __init__(self, claims: Claims, snapshot: Snapshot, shared_policies: SharedPolicies) -> None:
        self._claims = claims
        self._snapshot = snapshot
        self._policies = shared_policies

    def of(self, key: Key) -> Owner:
        our_id, listing, marking = self._claims.broker.id, self._policies.other_ids(key), marked_by(self._snapshot, key)
        marks = [marking] if marking and marking != our_id else []
        outranking = listing if listing and (not self._policies.ours(key) or listing[0] < our_id) else marks
        return Owner(self._claims.holders.get(key), outranking[0] if outranking else None, (*listing, *marks))

    def objects_of(self, desired: DesiredResource) -> dict[Key, str | None]:
        """What the resource's record covers here. Without a record, what the broker shows to be the resource's."""
        record = desired.record
        if record.exists:
            return {key: each for key, each in record.objects.items() if record.covers(key, self._snapshot)}
        return {w.key: w.type for w in desired.objects if w.goes_with_owner and self._shows_as_owned(desired, w)}

    def _shows_as_owned(self, desired: DesiredResource, wanted: DesiredObject) -> bool:
        listed = bool(self._policies.ours(wanted.key))
        if wanted.implied:  # Warren's dead-letter queue, left by an earlier release or by a resource of this name.
            return listed and bool(self.fallback_routes(desired))
        if not desired.resource.owned or desired.record.is_elsewhere or wanted.objection(self._snapshot):
            return False
        had_policy = is_warrens(desired.resource.status.get("policy") or "")
        return listed or not had_policy or not self._snapshot.has(wanted.key)

    def fallback_routes(self, desired: DesiredResource) -> set[Binding]:
        """Warren's bindings to its dead-letter or unroutable queue: the wanted one, and those of earlier routes."""
        wanted = desired.fallback_binding
        return self._fallback_routes.get(wanted._replace(source=""), set()) if wanted else set()

    @cached_property
    def _fallback_routes(self) -> dict[Binding, set[Binding]]:
        routes = defaultdict(set)
        for binding in self._snapshot.bindings:
            if is_last_dead_letter_exchange(binding.source) or is_unroutable_exchange(
                binding.source, self._claims.broker.id
            ):
                routes[binding._replace(source="")].add(binding)
        return routes
