"""The keys in effect on a queue, as the fields of a Queue.

Warren's defaults are safer than RabbitMQ's, but they are not the same. Wherever one would change what happens
to a message, the field is written out with the value that the queue had.
"""

from collections.abc import Callable
from typing import Any

from warren.api.base import Json
from warren.api.names import DEAD_LETTER_SUFFIX, DeadLetterExchange, is_dead_letter_exchange
from warren.api.policy_keys import MILLISECONDS, POLICY_KEYS, UNLIMITED
from warren.api.versions import DEFAULT_DELIVERY_LIMIT
from warren.importers.source import Level
from warren.topology.model.objects import Entity

AddNote = Callable[[Level, str], None]

_duration = MILLISECONDS.to_field
# The other fields have defaults, or depend on each other.
_PLAIN_FIELDS = {
    key.field: key
    for key in POLICY_KEYS.values()
    if key.field and "." not in key.field and key.field not in ("deliveryLimit", "overflow")
}


def queue_fields(
    queue: Entity, policy: Json, *, limits_by_default: bool, warren_queue: str | None, add_note: AddNote
) -> Json:
    """`policy` has only keys that no argument beats. `warren_queue` is where Warren already sends dead letters."""
    keys = dict(policy)
    simple = {f: key.encoding.to_field(keys.pop(key.name)) for f, key in _PLAIN_FIELDS.items() if key.name in keys}
    if queue.type == "stream":
        return {**simple, **({"extraPolicy": keys} if keys else {})}
    given = {key.removeprefix("x-"): value for key, value in queue.arguments.items()}
    effective = {**given, **policy}
    overflow = _overflow(queue, keys.pop("overflow", None), effective, add_note)
    route = _route(queue, keys, given, warren_queue)
    routed = "dead-letter-exchange" in effective

    strategy = keys.pop("dead-letter-strategy", None)
    would_hold = (overflow or effective.get("overflow") or "reject-publish") == "reject-publish"
    held = strategy == "at-least-once" or "dead-letter-strategy" in given
    if queue.type == "quorum" and would_hold and not held:
        route["strategy"] = "at-most-once"
    if not routed:
        route = {"enabled": False}
    elif not route and ("messageTTL" in simple or overflow == "drop-head"):
        route = {"enabled": True}

    limit = keys.pop("delivery-limit", None)
    if queue.type == "quorum" and limit is None and "delivery-limit" not in given:
        limit = DEFAULT_DELIVERY_LIMIT if limits_by_default else -1
    if type(limit) is int and not 0 <= limit < UNLIMITED:
        # Unlimited is Warren's default only where its policy has no route.
        limit = -1 if "exchange" in route or "dead-letter-exchange" in policy else None
    retry = _retry(queue, keys) or _delays(policy.get("dead-letter-exchange"))
    fields = {"deliveryLimit": limit, "retry": retry, "deadLetter": route or None, **simple}
    fields |= {"overflow": overflow, "extraPolicy": keys or None}
    return {field: value for field, value in fields.items() if value is not None}


def _overflow(queue: Entity, stated: Any, effective: Json, add_note: AddNote) -> Any:
    """None where Warren's default, or the argument, comes to the same."""
    if queue.type == "quorum" and stated == "reject-publish-dlx":
        add_note(
            Level.SOURCE_PROBLEM, "quorum queues lack reject-publish-dlx, so RabbitMQ uses drop-head. That is kept."
        )
        stated = "drop-head"
    asks_to_hold = queue.type == "quorum" and effective.get("dead-letter-strategy") == "at-least-once"
    if asks_to_hold and effective.get("overflow") != "reject-publish":
        add_note(
            Level.SOURCE_PROBLEM,
            "at-least-once needs overflow reject-publish, so RabbitMQ uses at-most-once. That is kept.",
        )
    matters = asks_to_hold or "max-length" in effective or "max-length-bytes" in effective
    if matters and "overflow" not in effective:
        return "drop-head"
    return None if stated == "reject-publish" and "x-overflow" not in queue.arguments else stated


def _route(queue: Entity, keys: Json, given: Json, warren_queue: str | None) -> Json:
    exchange, key = keys.pop("dead-letter-exchange", None), keys.pop("dead-letter-routing-key", None)
    if is_dead_letter_exchange(exchange) and warren_queue:
        return {} if warren_queue == queue.key.name + DEAD_LETTER_SUFFIX else {"queue": warren_queue}
    if key is not None:
        return {"exchange": given.get("dead-letter-exchange") if exchange is None else exchange, "routingKey": key}
    return {} if exchange is None else {"exchange": exchange}


def _delays(exchange: Any) -> Json | None:
    """The name of Warren's retry exchange ends in its delays."""
    found = DeadLetterExchange.named(exchange)
    return {"delays": found.delays.split("-")} if found and found.delays else None


def _retry(queue: Entity, keys: Json) -> Json | None:
    names = [f"delayed-retry-{part}" for part in ("type", "min", "max")]
    stated = {name: keys.pop(name) for name in names if name in keys}
    if queue.type != "quorum" or not stated:
        return None
    when, least, most = (stated.get(name, queue.arguments.get(f"x-{name}")) for name in names)
    if when in (None, "disabled") or not least:
        return None
    retry = {"minDelay": _duration(least), "maxDelay": _duration(most) if most != least else None}
    retry["when"] = when if when != "all" else None
    return {field: value for field, value in retry.items() if value is not None}
