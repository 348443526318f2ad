"""From the name of a Queue resource and the command's options to its dead letters."""

from typing import NamedTuple

from warren.api.names import DEAD_LETTER_SUFFIX
from warren.cli.commands.dlq.options import ReadOptions
from warren.messages.headers import Selection
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue, locate


class DeadLetters(NamedTuple):
    work_queue: BrokerQueue
    queue: BrokerQueue
    selection: Selection


def selection_of(options: ReadOptions, source: str | None = None, include_without_death: bool = False) -> Selection:
    headers = tuple(header.partition("=")[::2] for header in options.header or ())
    return Selection(tuple(options.reason or ()), headers, source, include_without_death, frozenset(options.id or ()))


async def dead_letters_of(session: Session, name: str, from_queue: str | None, options: ReadOptions) -> DeadLetters:
    queue = await session.queue(name)
    work_queue = await locate(session, queue)
    found = from_queue or queue.status.get("deadLetterQueue")
    if not found:
        why = "has no dead-letter queue of Warren's" if queue.owned else "names no dead-letter queue in its status yet"
        raise Failure(f"{queue.ref} {why}. If its dead letters end in some queue, name that with --from.")
    if found == work_queue.name:
        raise Failure(f"{found!r} is the Queue's own queue. Give --from the one that its dead letters end in.")
    # In a queue that is named after its source, a message that records no death belongs to that source.
    private = found == work_queue.name + DEAD_LETTER_SUFFIX
    return DeadLetters(work_queue, work_queue.in_same_vhost(found), selection_of(options, work_queue.name, private))
