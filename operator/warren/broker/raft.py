"""What a quorum queue's members say of themselves, which RabbitMQ's list of queues does not show.

RabbitMQ abandons a declare over HTTP when the client hangs up. The queue may then be listed as running although its
members were never started, or never held an election. It takes no message, and declaring it again changes nothing.

A member that misses its queue's deletion lives on, and takes over the next queue of that name with the old Raft log.
That queue remembers sequence numbers which its publishers' channels have forgotten, so it confirms their messages
and drops them as duplicates.
"""

import asyncio
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warren import clock
from warren.broker.errors import BrokerError, NotFound
from warren.broker.management import Management

# A declare that is still under way looks like one that was abandoned, so it is given this long.
DECLARE_SECONDS = 3.0
_POLL_SECONDS = 0.5
_ANSWER_SECONDS = 2.0


class Member(NamedTuple):
    is_leader: bool
    term: int
    last_index: int


def began_afresh(earlier: Sequence[Member], later: Sequence[Member]) -> bool:
    """From two readings, since the log may grow during one. An election since the declare gives a false alarm."""
    led_to = max((member.last_index for member in later if member.is_leader), default=-1)
    return all(member.term <= 1 for member in later) and all(member.last_index <= led_to for member in earlier)


async def _read_members(management: Management, vhost: str, queue: str) -> list[Member] | None:
    try:
        rows = await management.rows("queues", "quorum", vhost, queue, "status")
    except NotFound:  # This node may not have heard of the declare yet.
        return None
    members = [
        Member(row.get("Raft State") == "leader", term, index)
        for row in rows
        if isinstance(term := row.get("Term"), int) and isinstance(index := row.get("Last Log Index"), int)
    ]
    return members if len(members) == len(rows) and any(member.is_leader for member in members) else None


async def has_started(management: Management, vhost: str, queue: str) -> bool | None:
    """False if all its nodes answer, and no member that runs has seen an election. None if that cannot be told."""
    try:
        rows = await management.rows("queues", "quorum", vhost, queue, "status", deadline=_ANSWER_SECONDS)
    except NotFound:
        return None
    if any(isinstance(term := row.get("Term"), int) and term > 0 for row in rows):
        return True
    return False if rows and all(row.get("Term") == 0 or row.get("Raft State") == "noproc" for row in rows) else None


async def all_members_answer(management: Management, vhost: str, queues: Iterable[str]) -> bool:
    """Stops at the first that does not, since RabbitMQ waits for each member on a node that hangs."""
    try:
        for queue in queues:
            if await _read_members(management, vhost, queue) is None:
                return False
    except BrokerError:
        return False
    return True


async def await_members(management: Management, vhost: str, queue: str, seconds: float) -> list[Member] | None:
    """None unless, within that time, every member answers and one of them leads."""
    deadline = clock.monotonic() + seconds
    while (members := await _read_members(management, vhost, queue)) is None and clock.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return members
