"""Which messages a change to a vhost would discard or dead-letter, for the warnings of `warren plan`."""

import math
from collections.abc import Iterator

from warren.api import versions
from warren.api.names import is_wait_queue
from warren.api.policy_keys import POLICY_KEYS, Version
from warren.api.units import age_in_seconds
from warren.topology.model.objects import Key, Snapshot
from warren.topology.policies.effective import Effects, acting_overflow, describe, same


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
        drops = acting_overflow(new, will.now(new, "overflow")) == "drop-head"
        starts_dropping = drops and acting_overflow(old, was.now(old, "overflow")) != "drop-head"
        if was.now(old, "dead-letter-exchange") is not None and not routed:
            yield key, f"The {queue} stops dead-lettering: what is rejected or expires is discarded."
        if new.type == "classic" and not drops and count:
            # Its size in bytes is not known here.
            for name, holds_more in (("max-length", count), ("max-length-bytes", math.inf)):
                if _bound(most := will.now(new, name)) < min(holds_more, _bound(was.now(old, name))):
                    yield key, f"On {queue}, {describe(name, most)} from now on: a restart discards what is beyond it."
        holds = {"always": True, "dropping the oldest": drops, "not dead-lettering": not routed}
        for name, limit in POLICY_KEYS.items():
            if limit.discards is None or not holds[limit.discards.when]:
                continue
            earlier, value = was.now(old, name), will.now(new, name)
            if name == "delivery-limit":
                default = versions.default_delivery_limit(version) if new.type == "quorum" else None
                earlier, value = (default if each is None else each for each in (earlier, value))
            starts = starts_dropping and limit.discards.when == "dropping the oldest"
            if value is not None and (starts or _bound(value) < _bound(earlier)) and not same(name, value, -1):
                outcome = limit.discards.outcome.format(fate="dead-lettered" if routed else "discarded")
                yield key, f"On {queue}, {describe(name, value)} from now on: {outcome}."
