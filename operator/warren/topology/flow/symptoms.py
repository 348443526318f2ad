"""The risks that only a queue's counts show: dead letters that stay held, messages that loop, and too many of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from warren.api import versions
from warren.api.policy_keys import Version
from warren.api.risks import Risk, RiskReason
from warren.topology.flow.settings import QueueSettings

HELD_SECONDS = 60.0
# Without a limit, a message that has come back more often than the default limit allows is taken to be looping.
_USUAL_LIMIT = versions.DEFAULT_DELIVERY_LIMIT
_FEWEST_REDELIVERIES = 10
_WINDOW_SECONDS = 60.0
_QUIET_SECONDS = 15.0
_OVERDUE_SECONDS = 30.0


class Counts(NamedTuple):
    """One reading of a queue. The four from `published` on only ever grow, until RabbitMQ restarts."""

    messages: int
    ready: int
    held: int = 0
    published: int = 0
    delivered: int = 0
    redelivered: int = 0
    acknowledged: int = 0
    mixes_priorities: bool = False
    """It has ready messages of both high and normal priority."""
    size: int = 0
    """The bytes in the bodies of all its messages."""

    @property
    def in_hand(self) -> int:
        """Those that a consumer holds, or that wait for a retry."""
        return max(0, self.messages - self.ready - self.held)


@dataclass(frozen=True)
class History:
    """What is remembered of a queue between readings."""

    last: Counts
    base: Counts
    """The reading that redeliveries are counted from."""
    base_at: float
    redelivered_at: float
    held_since: float | None = None
    looping: bool = False
    mixed_since: float | None = None

    def is_stuck(self, now: float) -> bool:
        return self.held_since is not None and now - self.held_since > HELD_SECONDS


def may_loop(settings: QueueSettings, version: Version) -> bool:
    """Whether a message can return to this queue without counting towards a limit."""
    return settings.consumable and (
        settings.delivery_limit is None or not versions.COUNTS_EVERY_RETURN.include(version)
    )


def _more_than_a_limit_allows(base: Counts, counts: Counts, limit: int) -> bool:
    redelivered = counts.redelivered - base.redelivered
    settled = max(
        counts.delivered - base.delivered - redelivered,
        counts.acknowledged - base.acknowledged,
        base.messages + counts.published - base.published - counts.messages,
    )
    # While consumers are at work, a returned message is soon in hand again. Otherwise it may be any of the backlog.
    unsettled = max(base.in_hand, counts.in_hand) if base.in_hand and counts.in_hand else counts.messages
    return redelivered >= _FEWEST_REDELIVERIES and redelivered > (limit + 1) * (max(0, settled) + unsettled)


def resume(recorded: Iterable[Risk], counts: Counts, now: float) -> History:
    """A history to start from. What an earlier operator found stands until the readings disprove it."""
    reasons = {risk.reason for risk in recorded}
    held_since = now - HELD_SECONDS - 1 if RiskReason.DEAD_LETTERS_HELD in reasons else None
    return History(counts, counts, now, now, held_since, looping=RiskReason.ENDLESS_REDELIVERY in reasons)


def observe(history: History, counts: Counts, settings: QueueSettings, now: float) -> History:
    if counts.redelivered < history.last.redelivered:
        history = replace(history, base=counts, base_at=now)
    held_since = None
    if counts.held and settings.holds_dead_letters:
        held_since = now if history.held_since is None or counts.held < history.last.held else history.held_since
    redelivered_at = now if counts.redelivered > history.last.redelivered else history.redelivered_at
    mixed_since = (now if history.mixed_since is None else history.mixed_since) if counts.mixes_priorities else None
    history = replace(
        history, last=counts, held_since=held_since, redelivered_at=redelivered_at, mixed_since=mixed_since
    )

    limit = int(settings.delivery_limit.value) if settings.delivery_limit else _USUAL_LIMIT
    if not counts.messages or now - redelivered_at > _QUIET_SECONDS + 2 * settings.longest_retry_delay:
        return replace(history, base=counts, base_at=now, looping=False)
    if _more_than_a_limit_allows(history.base, counts, limit):
        return replace(history, base=counts, base_at=now, looping=True)
    long_enough = _WINDOW_SECONDS + 2 * max(limit + 1, _FEWEST_REDELIVERIES) * settings.longest_retry_delay
    if now - history.base_at > long_enough and (history.looping or counts.acknowledged > history.base.acknowledged):
        return replace(history, base=counts, base_at=now, looping=False)
    return history


def may_hold_retries_back(messages: int, version: Version) -> bool:
    """Whether a wait queue this deep can have a message that is due behind one that is not."""
    return messages > 1 and versions.TWO_PRIORITIES_IN_TURN.include(version)


def of_wait_queue(name: str, history: History, settings: QueueSettings, version: Version, now: float) -> list[Risk]:
    """Only the next message can expire. While two priorities take turns at that, each holds the other up."""
    delay = int(settings.message_ttl.value) / 1000 if settings.message_ttl else 0.0
    mixed_for = 0.0 if history.mixed_since is None else now - history.mixed_since
    if history.is_stuck(now):
        message = (
            f"Retries have been due for over a minute, and are still in the wait queue {name!r}. RabbitMQ could not "
            "put them back, and tries again within 6 minutes. Check that this queue is running and not full."
        )
    elif mixed_for > delay + _OVERDUE_SECONDS and may_hold_retries_back(history.last.messages, version):
        message = (
            f"Retries come back late from the wait queue {name!r}, which holds messages of both high and normal "
            "priority. This RabbitMQ lets them out in turns, so those that are due wait behind those that are not. "
            "None is lost. Upgrade to RabbitMQ 4.3, or give messages with a priority above 4 a queue of their own."
        )
    else:
        return []
    return [Risk(RiskReason.DEAD_LETTERS_HELD, message)]


def _over_a_limit(counts: Counts, settings: QueueSettings) -> list[Risk]:
    """A classic queue starts with `drop-head`, and applies its limits before it reads its `overflow`."""
    has = {"max-length": counts.messages, "max-length-bytes": counts.size}
    return [
        Risk(
            RiskReason.OVER_LENGTH_LIMIT,
            f"It holds more than {limit}. If its node restarts, RabbitMQ drops the oldest messages beyond that, "
            "whatever the overflow. Raise the limit until consumers have caught up, or use a quorum queue.",
        )
        for limit in settings.length_limits
        if settings.is_classic and settings.refuses_when_full and has[limit.key] > int(limit.value)
    ]


def symptoms(history: History, settings: QueueSettings, version: Version, now: float) -> list[Risk]:
    found = _over_a_limit(history.last, settings)
    if history.is_stuck(now):
        found.append(
            Risk(
                RiskReason.DEAD_LETTERS_HELD,
                "It has held dead letters that it cannot deliver for over a minute. No consumer sees them, and they "
                "count towards its length limit. Check that its dead-letter queue is bound, running and not full.",
            )
        )
    if history.looping and may_loop(settings, version):
        cause = (
            "RabbitMQ does not count basic.nack towards the delivery limit. Have consumers use basic.reject, or nack "
            "without requeueing"
            if settings.delivery_limit
            else "it has no delivery limit. Have consumers reject without requeueing, or give a quorum queue a "
            "deliveryLimit"
        )
        message = f"Messages come back again and again, and never become dead letters: {cause}."
        found.append(Risk(RiskReason.ENDLESS_REDELIVERY, message))
    return found
