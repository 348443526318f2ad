"""A policy's keys as one RabbitMQ needs them written."""

from warren.api import versions
from warren.api.base import Json
from warren.api.names import is_last_dead_letter_exchange
from warren.api.policy_keys import UNLIMITED, Version


def no_delivery_limit(version: Version, mixed_versions: bool) -> int | None:
    """How to say "no delivery limit", where None is to leave the key out.

    Before 4.3, a requeued message goes to the back of a quorum queue only if it has no limit at all. With a huge
    one, a message that always fails comes straight back, and blocks its consumer.
    """
    if not versions.LIMITS_DELIVERIES_BY_DEFAULT.include(version):
        return None
    return -1 if versions.UNLIMITED_AS_MINUS_ONE.include(version) and not mixed_versions else UNLIMITED


def with_no_limit_as(definition: Json, unlimited: int | None) -> Json:
    if unlimited == UNLIMITED or definition.get("delivery-limit") != UNLIMITED:
        return definition
    return {key: value for key, value in {**definition, "delivery-limit": unlimited}.items() if value is not None}


def routed_by_name(definition: Json, dead_letter_queue: str | None) -> Json:
    """For RabbitMQ 3.13 without `message_containers`, which does not set the header that Warren routes by."""
    if dead_letter_queue is None or not is_last_dead_letter_exchange(definition.get("dead-letter-exchange")):
        return definition
    return {**definition, "dead-letter-exchange": "", "dead-letter-routing-key": dead_letter_queue}
