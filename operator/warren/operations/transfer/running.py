"""One transfer: the checks before it, its connections, and what to tell of it afterwards."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Protocol

from warren.messages import safety
from warren.messages.exchange import delete_abandoned_exchanges
from warren.messages.headers import USER_ID, Purpose, Republisher, Selection
from warren.messages.progress import Progress
from warren.messages.queues import allowed_user_id
from warren.messages.safety import Hazard, Level
from warren.messages.target import Send
from warren.messages.transfer import Discard, Inspect, Transfer
from warren.operations.errors import Failure
from warren.operations.transfer.queues import BrokerQueue
from warren.operations.wording import counted

HEADERS_TOO_LARGE = "whose headers do not fit in a frame, which is 128 KiB or RabbitMQ's frame_max if that is less"
BODY_TOO_LARGE = "whose body is larger than RabbitMQ's max_message_size or the target's maxBytes"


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


@contextlib.asynccontextmanager
async def sending_to(queue: BrokerQueue, purpose: Purpose, *, keep_key: bool, force: bool) -> AsyncIterator[Send]:
    connection, settings = queue.connection, await queue.settings()
    with connection.explaining():
        republisher = Republisher(secrets.token_hex(6), await allowed_user_id(connection.management), purpose, keep_key)
        async with await connection.amqp(queue.vhost, f"warren: {purpose.name.lower()}") as amqp:
            await delete_abandoned_exchanges(connection.management, amqp, queue.vhost, queue.name)
            count = await amqp.count(queue.name)
            free_slots = None if force else safety.free_slots(settings, count.ready if count else 0)
            yield Send(amqp, settings, republisher, free_slots)


async def run_transfer(
    queue: BrokerQueue,
    title: str,
    selection: Selection,
    action: Inspect | Discard | Send,
    *,
    limit: int | None,
    rate: float | None = None,
    total: int | None = None,
    watch: Watch = unwatched,
) -> Progress:
    settings = await queue.settings()
    with queue.connection.explaining():
        amqp = await queue.connection.amqp(queue.vhost, f"warren: {title.lower()}")
    transfer = Transfer(amqp, settings, selection, action, limit=limit, rate=rate)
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
    return notes


def not_sent(progress: Progress) -> list[str]:
    """The selected messages that could not be sent, counted by cause."""
    causes = {HEADERS_TOO_LARGE: progress.large_headers, BODY_TOO_LARGE: progress.large_bodies}
    return [f"{counted(count, 'message')} {why}" for why, count in causes.items() if count]
