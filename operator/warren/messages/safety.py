"""Whether reading one queue, or filling another, could make RabbitMQ discard a message. The flow model says."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

from warren.api import versions
from warren.api.units import format_duration
from warren.topology.flow.graph import Flow
from warren.topology.flow.losses import Intent, Losses
from warren.topology.flow.settings import AS_GOOD_AS_UNLIMITED, Death
from warren.topology.model.objects import Entity


@dataclass(frozen=True)
class QueueSettings:
    """What a transfer has to know about a queue at either of its ends."""

    name: str
    type: str = "quorum"
    auto_delete: bool = False
    single_consumer: bool = False
    accepts_consumer_timeout: bool = False
    """Whether a consumer may set `x-consumer-timeout`. Other queues refuse that argument."""
    delivery_limit: int | None = None
    most_returns: int | None = None
    """The delivery limit, where handing a message back after a survey counts towards it."""
    retry_delay: float = 0.0
    """The longest that it delays a message which is handed back, in seconds."""
    keeps_dead_letters: bool = False
    """Whether a message that passes the delivery limit can reach another queue."""
    max_length: int | None = None
    max_bytes: int | None = None
    overflow: str = "drop-head"

    @classmethod
    def of(cls, flow: Flow, queue: Entity, reported_limit: object = None) -> Self:
        """Newer versions of RabbitMQ report a delivery limit themselves. The lower of the two is assumed."""
        name, settings = queue.key.name, flow.settings(queue.key.name)
        limits = [int(settings.delivery_limit.value)] if settings.delivery_limit else []
        if type(reported_limit) is int and 0 <= reported_limit < AS_GOOD_AS_UNLIMITED:
            limits.append(reported_limit)
        lengths = {limit.key: int(limit.value) for limit in settings.length_limits}
        route = flow.dead_letter(name, Death.DELIVERY_LIMIT)
        surveys_count = versions.NATIVE_AMQP_1_0.include(flow.version) and versions.COUNTS_EVERY_RETURN.include(
            flow.version
        )
        return cls(
            name=name,
            type=queue.type,
            auto_delete=queue.auto_delete,
            single_consumer=bool(queue.arguments.get("x-single-active-consumer")),
            accepts_consumer_timeout=queue.type == "quorum" and versions.QUORUM_CONSUMER_TIMEOUTS.include(flow.version),
            delivery_limit=min(limits, default=None),
            most_returns=min(limits, default=None) if surveys_count else None,
            retry_delay=settings.longest_retry_delay,
            keeps_dead_letters=route is not None and not route.nowhere,
            max_length=lengths.get("max-length"),
            max_bytes=lengths.get("max-length-bytes"),
            overflow=settings.overflow,
        )


class Reading(Enum):
    INSPECT = auto()
    """Every message goes back."""
    SOME = auto()
    ALL = auto()
    """A message goes back only if the command is interrupted."""


class Level(Enum):
    ASK = auto()
    FORCE = auto()
    """Refused without --force."""
    NEVER = auto()


class Hazard(NamedTuple):
    level: Level
    message: str


def check_reading(
    queue: QueueSettings,
    reading: Reading,
    consumers: int,
    *,
    sending: bool = True,
    remedy: str = "To be safe, first give it deliveryLimit: -1.",
) -> Hazard | None:
    """`remedy` is the one for a delivery limit."""
    name = repr(queue.name)
    if queue.type == "stream":
        return Hazard(Level.NEVER, f"{name} is a stream, from which messages cannot be taken. Copy it with a shovel.")
    if queue.auto_delete:
        return Hazard(
            Level.NEVER,
            f"{name} is an auto-delete queue: RabbitMQ would delete it, with what is left in it, when this command "
            "stops reading. Drain it with its own consumer.",
        )
    if queue.single_consumer and consumers:
        return Hazard(Level.NEVER, f"{name} delivers to a single active consumer, and has one. Stop its consumers.")
    if queue.most_returns == 0 and sending and reading is not Reading.INSPECT:
        return Hazard(
            Level.FORCE,
            f"{name} has a delivery limit of 0, so this RabbitMQ shows each message only once: one that stays dies, "
            f"and one that was published over AMQP 1.0 loses properties. {remedy}",
        )
    routed = queue.keeps_dead_letters
    if queue.most_returns and not routed and sending and reading is Reading.ALL:
        return Hazard(
            Level.FORCE,
            f"{name} has a delivery limit of {queue.most_returns} and keeps no dead letters, so this RabbitMQ shows a "
            f"message on its last attempt only once, without its table and array headers. {remedy}",
        )
    if queue.delivery_limit is None or (routed and reading is Reading.ALL):
        return None
    when = (
        "if this command is interrupted, each message in flight"
        if reading is Reading.ALL
        else "each message that stays"
    )
    cost = "two attempts" if queue.most_returns and sending else "an attempt"
    message = (
        f"{name} has a delivery limit of {queue.delivery_limit}: {when} can be charged {cost}, and one that has "
        f"none left is {'dead-lettered' if routed else 'destroyed'}. {remedy}"
    )
    refused = reading is Reading.INSPECT or (reading is Reading.SOME and not routed)
    return Hazard(Level.FORCE if refused else Level.ASK, message)


def _discards_when_full(queue: QueueSettings) -> bool:
    """A full queue of this sort drops its oldest message, or dead-letters a copy of the one that it refuses."""
    return queue.type != "stream" and queue.overflow != "reject-publish"


def free_slots(queue: QueueSettings, ready: int) -> int | None:
    """How many messages may be sent, or None if the queue itself says when it is full."""
    return max(0, queue.max_length - ready) if _discards_when_full(queue) and queue.max_length is not None else None


def check_size_limit(queue: QueueSettings) -> Hazard | None:
    if _discards_when_full(queue) and queue.max_bytes is not None:
        return Hazard(
            Level.FORCE,
            f"{queue.name!r} holds at most {queue.max_bytes} bytes and its overflow is {queue.overflow}, so filling "
            "it discards messages. To be safe, first give it overflow: reject-publish.",
        )
    return None


def _check_delayed(queue: QueueSettings) -> Hazard | None:
    """Delayed messages count towards the length limit, and `free_slots` cannot see them."""
    if _discards_when_full(queue) and queue.max_length is not None and queue.retry_delay:
        return Hazard(
            Level.FORCE,
            f"{queue.name!r} delays retries, which count towards its length limit, and its overflow is "
            f"{queue.overflow}, so filling it discards messages. To be safe, first give it overflow: reject-publish.",
        )
    return None


def check_expiry(flow: Flow, queue: Entity, key: str | None) -> Hazard | None:
    """Whether messages that merely wait in the queue are lost. `key` is their routing key, if they share one."""
    name, settings = queue.key.name, flow.settings(queue.key.name)
    if settings.expires or queue.auto_delete:
        when = f"it is unused, by {settings.expires}" if settings.expires else "its last consumer stops"
        return Hazard(Level.ASK, f"RabbitMQ deletes {name!r}, with its messages, when {when}. Prefer another queue.")
    if settings.message_ttl is None:
        return None
    route = flow.dead_letter(name, Death.EXPIRED, key)
    if route is None:
        fate, remedy = "keeps no dead letters", "give it deadLetter.enabled: true"
    elif route.nowhere:
        fate, remedy = "its dead letters reach no queue", "correct its deadLetter"
    elif loss := Losses(flow, Intent()).on(route, settings.key_after(key)):
        fate, remedy = f"its dead letters go to {loss.queue!r}, which {loss.how}", "give them a queue that keeps them"
    else:
        return None
    return Hazard(
        Level.ASK,
        f"{name!r} discards a message that has waited {format_duration(int(settings.message_ttl.value))}, and {fate}. "
        f"To be safe, first {remedy}, or remove its TTL.",
    )


def check_dead_letter_route(flow: Flow, queue: Entity, key: str | None) -> Hazard | None:
    """Whether a message that arrives with this routing key, and then fails, is lost although the queue has a route."""
    name, settings = queue.key.name, flow.settings(queue.key.name)
    route = flow.dead_letter(name, Death.REJECTED, key)
    if route is None or not route.nowhere:
        return None
    lost = f"One that fails there goes to exchange {settings.dead_letter_exchange!r}, and reaches no queue"
    if key is None or settings.dead_letter_key is not None:
        return Hazard(Level.ASK, f"Messages are safe in {name!r} only until they fail. {lost}. Correct its deadLetter.")
    return Hazard(
        Level.ASK,
        f"Messages arrive in {name!r} with its name as their routing key. {lost} with that key. "
        "To be safe, leave out --no-keep-key, or first set deadLetter.routingKey.",
    )


def check_target(flow: Flow, queue: Entity, *, keep_key: bool) -> list[Hazard | None]:
    key = None if keep_key else queue.key.name
    settings = QueueSettings.of(flow, queue)
    size = check_size_limit(settings) or _check_delayed(settings)
    return [size, check_expiry(flow, queue, key), check_dead_letter_route(flow, queue, key)]
