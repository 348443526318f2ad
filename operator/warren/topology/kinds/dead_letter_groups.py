"""Which queues share a dead-letter exchange.

A headers exchange compares each message with all its bindings, so a vhost's queues are split into groups, each with
exchanges of its own. A policy names one exchange, so queues of different groups cannot share a policy. That is why
groups are filled one after the other, and not by a hash of the name: a small vhost has one, and no more policies than
it would have without groups.

A Queue's status names its exchange, and it stays there. A Queue whose status is lost may get another group, and then
moves as safely as for any other change of route.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from warren.api.names import DeadLetterExchange
from warren.api.queue import QueueSpec
from warren.api.resource import Resource
from warren.topology.model.desired import DesiredResource
from warren.topology.policies.definition import dead_letter_queue

GROUP_SIZE = 50


def _group_of(exchange: object) -> int | None:
    found = DeadLetterExchange.named(exchange)
    return found.group if found else None


def recorded_group(queue: Resource[Any]) -> int | None:
    return _group_of(queue.status.get("deadLetterExchange"))


def group_in(expanded: DesiredResource) -> int | None:
    return _group_of(expanded.fallback_binding and expanded.fallback_binding.source)


def assign(resources: Iterable[Resource[Any]], earlier: Mapping[str, int]) -> dict[str, int]:
    """By the queue's name. `resources` come oldest first, and `earlier` has groups that no status may show yet."""
    queues = [
        each
        for each in resources
        if isinstance(each.spec, QueueSpec) and dead_letter_queue(each.object_name, each.spec)
    ]
    names = {each.object_name for each in queues}
    groups = {each.object_name: group for each in reversed(queues) if (group := recorded_group(each)) is not None}
    groups |= {name: group for name, group in earlier.items() if name in names}
    sizes = Counter(groups.values())
    places = (group for group in itertools.count() for _ in range(GROUP_SIZE - sizes[group]))
    # Names that sort together make the shortest patterns.
    return groups | dict(zip(sorted(names - groups.keys()), places, strict=False))
