"""What a quorum queue's members say of themselves, which RabbitMQ's list of queues does not show.

RabbitMQ abandons a declare over HTTP when the client hangs up. The queue may then be listed as running although its
members were never started, or never held an election. It takes no message, and declaring it again changes nothing.

A member that misses its queue's deletion lives on, and takes over the next queue of that name with the old Raft log.
That queue remembers sequence numbers which its publishers' channels have forgotten, so it confirms their messages
and drops them as duplicates.
"""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warren import clock
from warren.api.base import Json
from warren.broker.errors import BrokerError, NotFound, NotRabbitMQ, Unreachable
from warren.broker.management import Management
from warren.broker.queues import SETTINGS, QueueReader

# A declare that is still under way looks like one that was abandoned, so it is given this long.
DECLARE_SECONDS = 3.0
_POLL_SECONDS = 0.5
_ANSWER_SECONDS = 2.0
_SLOW_ANSWER_SECONDS = 5.0


class Member(NamedTuple):
    is_leader: bool
    term: int
    last_index: int


def began_afresh(earlier: Sequence[Member], later: Sequence[Member]) -> bool:
    """From two readings, since the log may grow during one. An election since the declare gives a false alarm."""
    led_to = max((member.last_index for member in later if member.is_leader), default=-1)
    return all(member.term <= 1 for member in later) and all(member.last_index <= led_to for member in earlier)


async def _member_rows(
    management: Management, vhost: str, queue: str, seconds: float = _SLOW_ANSWER_SECONDS
) -> list[Json] | None:
    """None if this node has not heard of the queue yet, or is too old to tell."""
    try:
        return await QueueReader(management, vhost, seconds).members(queue)
    except (NotFound, NotRabbitMQ):  # A path that RabbitMQ does not know may get a bare 404.
        return None


def _members(rows: list[Json] | None) -> list[Member] | None:
    """None unless every member answers, and one of them leads."""
    if rows is None:
        return None
    members = [
        Member(row.get("Raft State") == "leader", term, index)
        for row in rows
        if isinstance(term := row.get("Term"), int) and isinstance(index := row.get("Last Log Index"), int)
    ]
    return members if len(members) == len(rows) and any(member.is_leader for member in members) else None


async def has_started(management: Management, vhost: str, queue: str) -> bool | None:
    """False if all its nodes answer, and no member that runs has seen an election. None if that cannot be told."""
    if (rows := await _member_rows(management, vhost, queue, _ANSWER_SECONDS)) is None:
        return None
    if any(isinstance(term := row.get("Term"), int) and term > 0 for row in rows):
        return True
    return False if rows and all(row.get("Term") == 0 or row.get("Raft State") == "noproc" for row in rows) else None


async def has_fresh_log(management: Management, vhost: str, queue: str) -> bool | None:
    """None unless every member answers, and one of them leads."""
    earlier = _members(await _member_rows(management, vhost, queue))
    later = earlier and _members(await _member_rows(management, vhost, queue))
    return began_afresh(earlier, later) if earlier and later else None


async def _are_all_online(management: Management, vhost: str, queue: str) -> bool:
    """The best that older versions tell. A node that has just been cut off still counts as online."""
    row = await QueueReader(management, vhost).one(queue, SETTINGS)
    with management.expecting_fields():
        return bool(row.get("members")) and set(row["members"]) <= set(row.get("online") or ())


async def all_members_answer(management: Management, vhost: str, queues: Iterable[str]) -> bool:
    """Stops at the first that does not, since RabbitMQ waits for each member on a node that hangs."""
    try:
        for queue in queues:
            rows = await _member_rows(management, vhost, queue)
            if not (await _are_all_online(management, vhost, queue) if rows is None else _members(rows)):
                return False
    except BrokerError:
        return False
    return True


async def await_members(management: Management, vhost: str, queue: str, seconds: float) -> list[Member] | None:
    """None unless, within that time, every member answers and one of them leads."""
    deadline = clock.monotonic() + seconds
    while True:
        with contextlib.suppress(Unreachable):  # RabbitMQ waits for a member whose node hangs.
            if members := _members(await _member_rows(management, vhost, queue)):
                return members
        if clock.monotonic() >= deadline:
            return None
        await asyncio.sleep(_POLL_SECONDS)
