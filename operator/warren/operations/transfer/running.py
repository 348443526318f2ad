"""One transfer: the checks before it, its connections, and what to tell of it afterwards."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Protocol

from warren.api.versions import NATIVE_AMQP_1_0
from warren.broker.amqp import Amqp
from warren.messages import safety
from warren.messages.amqp10.session import Address
from warren.messages.exchange import delete_abandoned_exchanges
from warren.messages.headers import USER_ID, Purpose, Republisher
from warren.messages.progress import Progress
from warren.messages.queues import allowed_user_id
from warren.messages.safety import Hazard, Level, QueueSettings
from warren.messages.selection import Selection
from warren.messages.target import Send
from warren.messages.transfer import Discard, Inspect, Transfer
from warren.operations.errors import Failure
from warren.operations.transfer.queues import BrokerQueue
from warren.wording import counted


class Task(Protocol):
    progress: Progress

    def stop(self) -> None:
        """Stop once the messages in flight are settled."""


Watch = Callable[[str, Task, int | None], contextlib.AbstractAsyncContextManager[object]]
"""How a caller follows a task, and stops it. It gets a title such as "Moving" and the limit, and lasts for the task."""


def unwatched(*_: object) -> contextlib.AbstractAsyncContextManager[object]:
    return contextlib.nullcontext()


def warnings_of(hazards: Iterable[Hazard | None], force: bool) -> list[str]:
    """Raises `Failure` for a hazard that forbids the transfer."""
    found = [hazard for hazard in hazards if hazard]
    for hazard in found:
        if hazard.level is Level.NEVER:
            raise Failure(hazard.message)
        if hazard.level is Level.FORCE and not force:
            raise Failure(f"{hazard.message} Or accept that with --force.")
    return [hazard.message for hazard in found]


async def target_hazards(queue: BrokerQueue, keep_key: bool) -> list[Hazard | None]:
    flow, entity, _ = await queue.require()
    return safety.check_target(flow, entity, keep_key=keep_key)


def _amqp10(queue: BrokerQueue, amqp: Amqp) -> Address | None:
    version = queue.connection.identity.version
    return Address(amqp.endpoint, queue.vhost, version) if NATIVE_AMQP_1_0.include(version) else None


@contextlib.asynccontextmanager
async def sending_to(
    queue: BrokerQueue, purpose: Purpose, *, keep_key: bool, force: bool, exchange: str | None = None
) -> AsyncIterator[Send]:
    """With `exchange`, messages go through that exchange of the queue's vhost instead."""
    connection, settings = queue.connection, await queue.settings()
    with connection.explaining():
        republisher = Republisher(secrets.token_hex(6), await allowed_user_id(connection.management), purpose, keep_key)
        async with await connection.amqp(queue.vhost, f"warren: {purpose.name.lower()}") as amqp:
            if exchange is not None:
                yield Send(amqp, QueueSettings(exchange), republisher, None, _amqp10(queue, amqp), is_exchange=True)
                return
            await delete_abandoned_exchanges(connection.management, amqp, queue.vhost, queue.name)
            count = await amqp.count(queue.name)
            free_slots = None if force else safety.free_slots(settings, count.ready if count else 0)
            yield Send(amqp, settings, republisher, free_slots, _amqp10(queue, amqp))


async def run_transfer(
    queue: BrokerQueue,
    title: str,
    selection: Selection,
    action: Inspect | Discard | Send,
    *,
    limit: int | None,
    rate: float | None = None,
    total: int | None = None,
    body: bytes | None = None,
    watch: Watch = unwatched,
) -> Progress:
    settings = await queue.settings()
    with queue.connection.explaining():
        amqp = await queue.connection.amqp(queue.vhost, f"warren: {title.lower()}")
    transfer = Transfer(
        amqp, settings, selection, action, limit=limit, rate=rate, amqp10=_amqp10(queue, amqp), body=body
    )
    async with amqp, watch(title, transfer, limit):
        return await transfer.run(total)


def changes(progress: Progress) -> list[str]:
    """What consumers will find different in the messages that were sent."""
    notes = []
    if progress.without_user_id:
        notes.append(
            f"The user_id of {counted(progress.without_user_id, 'message')} is now in the header {USER_ID}: RabbitMQ "
            "takes another user's only from a user with the impersonator tag."
        )
    if progress.with_new_key:
        notes.append(f"The routing key of {counted(progress.with_new_key, 'message')} is now the queue's name.")
    if progress.dead_lettered:
        notes.append(
            f"{counted(progress.dead_lettered, 'message')} had no attempt left for a second reading, and went whole to "
            "the dead-letter queue instead."
        )
    if progress.on_last_attempt:
        notes.append(
            f"{counted(progress.on_last_attempt, 'message')} had no attempt left for a second reading, and went over "
            "AMQP 1.0. If one was published over 0-9-1, it has lost any header that is a table or an array."
        )
    return notes


def not_sent(progress: Progress) -> list[str]:
    """The selected messages that could not be sent, counted by cause."""
    frame = "which is 128 KiB or RabbitMQ's frame_max if that is less"
    return _by_cause(
        (progress.large_headers, f"whose headers do not fit in a frame, {frame}"),
        (progress.large_bodies, "whose body is larger than RabbitMQ's max_message_size or the target's maxBytes"),
        (progress.need_amqp10, "that only AMQP 1.0 keeps whole, for which the target needs RabbitMQ 4.0 or newer"),
        (progress.unreadable, "whose AMQP 1.0 encoding is not valid"),
    )


def passed_over(progress: Progress) -> list[str]:
    """The messages that were not examined, counted by cause."""
    return _by_cause(
        (progress.unreadable, "whose AMQP 1.0 encoding is not valid"),
        (progress.out_of_turn, "that came out of turn, as happens beside other consumers or with priorities"),
    )


def _by_cause(*causes: tuple[int, str]) -> list[str]:
    return [f"{counted(count, 'message')} {why}" for count, why in causes if count]
