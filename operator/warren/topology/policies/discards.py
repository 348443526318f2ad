"""Which messages a change to a vhost would discard or dead-letter, for the warnings of `warren plan`."""

import math
from collections.abc import Iterator

from warren.api import versions
from warren.api.names import is_wait_queue
from warren.api.policy_keys import POLICY_KEYS, Version
from warren.api.units import age_in_seconds
from warren.topology.model.objects import Key, Snapshot
from warren.topology.policies.effective import Effects, describe, same


def _bound(limit: object) -> float:
    """A limit as a number, where a smaller one keeps fewer messages."""
    number = limit if isinstance(limit, int) else age_in_seconds(limit)
    return math.inf if number is None or number < 0 else number


def new_discards(before: Snapshot, after: Snapshot, version: Version) -> Iterator[tuple[Key, str]]:
    was, will = Effects(before, version), Effects(after, version)
    for key, old in before.entities.items():
        if key.kind != "queue":
            continue
        count = before.messages.get(key.name)
        if count == 0 and is_wait_queue(key.name):
            continue
        queue = f"{key} ({'unknown depth' if count is None else f'{count} messages'})"
        new = after.entities.get(key)
        if new is None:
            yield key, f"The {queue} is deleted."
            continue
        routed = will.now(new, "dead-letter-exchange") is not None
        drops = will.now(new, "overflow") in (None, "drop-head")
        starts_dropping = drops and was.now(old, "overflow") not in (None, "drop-head")
        if was.now(old, "dead-letter-exchange") is not None and not routed:
            yield key, f"The {queue} stops dead-lettering: what is rejected or expires is discarded."
        holds = {"always": True, "dropping the oldest": drops, "not dead-lettering": not routed}
        for name, limit in POLICY_KEYS.items():
            if limit.discards is None or not holds[limit.discards.when]:
                continue
            earlier, value = was.now(old, name), will.now(new, name)
            if name == "delivery-limit" and earlier is None:
                earlier = versions.default_delivery_limit(version)
            starts = starts_dropping and limit.discards.when == "dropping the oldest"
            if value is not None and (starts or _bound(value) < _bound(earlier)) and not same(name, value, -1):
                outcome = limit.discards.outcome.format(fate="dead-lettered" if routed else "discarded")
                yield key, f"On {queue}, {describe(name, value)} from now on: {outcome}."
