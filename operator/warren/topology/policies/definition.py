"""From a Queue's fields to the keys of its policy."""

from typing import Any

from pydantic.alias_generators import to_snake

from warren.api.base import Json
from warren.api.names import DEAD_LETTER_SUFFIX, DeadLetterExchange
from warren.api.policy_keys import POLICY_KEYS, UNLIMITED, Version, policy_key
from warren.api.queue import DeadLetter, QueueSpec
from warren.api.versions import DEFAULT_DELIVERY_LIMIT
from warren.topology.policies.streams import with_segment_size

KEEPS_EVERYTHING = {"delivery-limit": UNLIMITED, "overflow": "reject-publish"}
"""The policy of the queues that Warren makes for another's sake."""
_ATTRIBUTES = [(key, [to_snake(part) for part in key.field.split(".")]) for key in POLICY_KEYS.values() if key.field]


def dead_letter_queue(name: str, spec: QueueSpec) -> str | None:
    """The queue that Warren routes this queue's dead letters to, if it does."""
    route = spec.dead_letter or DeadLetter()
    if not spec.manage_policy or spec.type == "stream" or route.enabled is False or route.exchange is not None:
        return None
    if route.queue is None and "x-dead-letter-exchange" in (spec.arguments or {}):
        return None
    return route.queue or name + DEAD_LETTER_SUFFIX


def stated_keys(spec: QueueSpec) -> Json:
    """The keys that the spec's fields set."""
    keys = {}
    for key, attributes in _ATTRIBUTES:
        value: Any = spec
        for attribute in attributes:
            value = value and getattr(value, attribute)
        if value is not None and spec.type in key.works_on:
            keys[key.name] = key.encoding.to_policy(value)
    if "delayed-retry-min" in keys:
        keys.setdefault("delayed-retry-max", keys["delayed-retry-min"])
    else:
        keys.pop("delayed-retry-type", None)  # With retry.delays, retry.when has its default and no effect.
    return keys


def queue_definition(name: str, spec: QueueSpec, version: Version, group: int = 0) -> tuple[Json, str | None]:
    """The queue's policy keys, and what this version of RabbitMQ made Warren leave out."""
    if not spec.manage_policy:
        return {}, None
    keys, arguments = {**(spec.extra_policy or {}), **stated_keys(spec)}, spec.arguments or {}
    if dead_letter_queue(name, spec):
        keys["dead-letter-exchange"] = DeadLetterExchange(group).name

    def default(key: str, value: Any) -> None:
        if f"x-{key}" not in arguments:
            keys.setdefault(key, value)

    if spec.type == "stream":
        keys = with_segment_size(keys, arguments)
    else:
        default("overflow", "reject-publish")
    if spec.type == "quorum":
        # A limit discards messages unless they have somewhere to go.
        default("delivery-limit", DEFAULT_DELIVERY_LIMIT if "dead-letter-exchange" in keys else UNLIMITED)
        if "dead-letter-exchange" in keys or "x-dead-letter-exchange" in arguments:
            keeps = keys.get("overflow", arguments.get("x-overflow")) == "reject-publish"
            default("dead-letter-strategy", "at-least-once" if keeps else "at-most-once")

    missing = {key.name: key.if_missing for key in map(policy_key, keys) if key.missing(spec.type, version)}
    kept = {key: value for key, value in keys.items() if key not in missing}
    return kept, "; ".join(dict.fromkeys(missing.values())) or None
