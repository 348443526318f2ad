"""Parks the messages, makes the queue again, and brings them back. Any run goes on from what the broker has."""

import asyncio
import contextlib
import dataclasses
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from typing import NamedTuple

from warren.api import versions
from warren.broker.amqp import Amqp
from warren.broker.errors import Refused
from warren.broker.raft import DECLARE_SECONDS, Member, await_members, began_afresh, has_started
from warren.broker.snapshot import read_again, read_structure
from warren.broker.writer import run_steps
from warren.messages.exchange import declare_exclusive_queue, delete_abandoned_exchanges
from warren.operations.errors import Failure
from warren.operations.replace.moving import EMPTY_SECONDS, GaveUp, Mover, is_empty
from warren.operations.replace.prepare import Replacement, old_queue, refuse_under_alarm
from warren.operations.transfer.queues import BrokerQueue
from warren.operations.transfer.running import Watch, unwatched
from warren.topology.model import progress
from warren.topology.model.objects import Entity, Snapshot
from warren.topology.model.parking import through, unfinished
from warren.topology.model.steps import Declare, Delete, Step

STAGES = 7
_MOST_ROUNDS = 20
_MOST_REMAKES = 3
_MEMBERS_SECONDS = 30.0
_INHERITED = "may have taken over the Raft log of an earlier queue of that name"


class Update(NamedTuple):
    text: str
    stage: int | None = None
    """The stage that begins, from 1 to `STAGES`. None for a remark."""


class Undone(Failure):
    """The old queue had to stay, and all is as it was. Any other error after the first update leaves work to do."""


async def execute(job: Replacement, watch: Watch = unwatched) -> AsyncGenerator[Update, None]:
    with job.queue.connection.explaining():
        async with _locked(job) as lock:
            snapshot = await read_structure(job.queue.connection.management, job.queue.vhost)
            async for update in _Run(job, lock, snapshot, Mover(job.timeout, watch)).updates():
                yield update


@contextlib.asynccontextmanager
async def _locked(job: Replacement) -> AsyncIterator[Amqp]:
    """Of two commands at once, the later could delete the new queue for the old one."""
    async with await job.queue.connection.amqp(job.queue.vhost, "warren: replace") as amqp:
        try:
            await declare_exclusive_queue(await amqp.channel(), job.parking.lock)
        except Refused as error:
            if "RESOURCE_LOCKED" in str(error):
                raise Failure(f"Another command is replacing {job.queue.name!r}. Wait until it ends.") from None
            raise
        yield amqp


class _Run:
    def __init__(self, job: Replacement, lock: Amqp, snapshot: Snapshot, mover: Mover) -> None:
        self._job, self._lock, self._snapshot, self._mover = job, lock, snapshot, mover
        self._queue, self._new, self._parking, self._pausing = job.queue, job.desired.entity, job.parking, job.pausing
        self._parked = job.queue.in_same_vhost(job.parking.queue.key.name)
        self._management = job.queue.connection.management

    async def updates(self) -> AsyncIterator[Update]:
        queue, given_up = self._queue, None
        differs = old_queue(self._job.desired, self._snapshot) is not None
        is_unproven = self._snapshot.has(self._parking.unproven.key)
        if differs and not unfinished(self._snapshot, self._new.key):
            await refuse_under_alarm(queue)  # It may have begun while the user was asked, or during an earlier queue.
        if self._snapshot.has(self._new.key):
            await delete_abandoned_exchanges(self._management, self._lock, queue.vhost, queue.name)
        if differs:
            await self._pausing.release_workers()  # An earlier run may have left them at zero.
            try:
                async for update in self._make_again():
                    yield update
            except GaveUp as error:
                if is_unproven:  # What stands there may be an earlier run's new queue, which has no policy.
                    raise
                given_up = error
        if given_up:
            yield Update(f"{given_up} Undoing what was done.")
        elif differs or is_unproven or not self._snapshot.has(self._new.key):
            async for update in self._prove_new_queue(declared=differs):
                yield update
        async for update in self._bring_back(to_old_queue=given_up is not None):
            yield update
        if given_up:
            raise Undone(f"{given_up} {queue.name!r} was not replaced, and has its messages and bindings back.")

    async def _make_again(self) -> AsyncIterator[Update]:
        yield Update("Pausing the Queue and its Bindings", 1)
        trial = dataclasses.replace(self._new, key=self._parking.trial)
        with _giving_up():
            await self._write([Delete(trial.key), Declare(trial), Delete(trial.key)])
            await self._pausing.pause()
        yield Update(f"Sending new messages to {self._parked.name!r}", 2)
        with _giving_up():
            await self._prove_parking_queue()
            await self._converge(self._parking.divert)
        yield Update("Moving the messages there, and waiting for those that consumers hold", 3)
        async for remark in self._mover.empty(self._queue, self._parked, parking=True):
            yield Update(remark)
        yield Update("Stopping its Workers, and making the queue again", 4)
        if self._pausing.workers:
            with _giving_up():
                async for remark in self._pausing.await_other_jobs():
                    yield Update(remark)
                await self._pausing.stop_workers()
            await asyncio.sleep(EMPTY_SECONDS)  # One of them may just have taken a message that came by name.
        await self._delete_old_queue()
        await self._write([Declare(self._new)])

    async def _delete_old_queue(self) -> None:
        old = self._snapshot.entities.get(self._new.key)
        if not (classic := old is not None and old.type == "classic"):
            await self._members(self._queue)
        await self._converge(self._parking.mark)
        if self._parking.divert(self._snapshot):
            raise GaveUp("Somebody has changed its bindings meanwhile. Stop whatever declares them.")
        if self._lock.closed.done():
            raise self._lock.closed.result()  # The lock has gone with the connection.
        if not await is_empty(self._queue):
            raise GaveUp("A message has arrived by the queue's name. Stop that publisher.")
        only_if_empty = {"if-empty": "true"} if classic else None  # Quorum queues do not know it.
        await self._management.delete("queues", self._queue.vhost, self._queue.name, query=only_if_empty)

    async def _members(self, queue: BrokerQueue) -> list[Member]:
        seconds = min(self._job.timeout, _MEMBERS_SECONDS)
        if members := await await_members(self._management, queue.vhost, queue.name, seconds):
            return members
        raise GaveUp(f"Not all members of {queue.name!r} answer. Try again when all of its nodes are up.")

    async def _finish_declare(self, queue: Entity) -> None:
        """For a quorum queue that nothing is routed to yet. A run that was killed may have left it half made."""
        where = self._management, self._queue.vhost, queue.key.name
        if await has_started(*where) is False:
            await asyncio.sleep(DECLARE_SECONDS)
            if await has_started(*where) is False:
                await self._write([Delete(queue.key), Declare(queue)])

    async def _is_new(self, queue: BrokerQueue) -> bool:
        return began_afresh(await self._members(queue), await self._members(queue))

    async def _prove_parking_queue(self) -> None:
        await self._read()
        if self._snapshot.has(self._parking.inflow):
            return
        queue, remakes = self._parking.queue, 0
        if not self._snapshot.has(queue.key):  # An earlier run's may have another dead-letter route.
            await self._write([Declare(queue)])
        await self._finish_declare(queue)
        while not await self._is_new(self._parked):
            if (remakes := remakes + 1) > _MOST_REMAKES or (await self._parked.count()).ready:
                raise GaveUp(f"{self._parked.name!r} {_INHERITED}. Run the command again.")
            await self._write([Delete(queue.key), Declare(queue)])

    async def _prove_new_queue(self, *, declared: bool) -> AsyncIterator[Update]:
        """Until this is done, all messages stay parked: there is no old queue to give them back to."""
        name, is_quorum, remakes = self._queue.name, self._new.type == "quorum", 0
        await self._converge(self._parking.declare)
        if is_quorum:
            await self._finish_declare(self._new)
        half_made = not declared and not versions.STARTS_CONFIGURED.include(self._queue.connection.identity.version)
        while is_quorum and (half_made or not await self._is_new(self._queue)):
            if (remakes := remakes + 1) > _MOST_REMAKES:
                raise Failure(f"{name!r} still {_INHERITED}. Check RabbitMQ's nodes.")
            doubt = f"The last run may have left {name!r} half made" if half_made else f"{name!r} {_INHERITED}"
            yield Update(f"{doubt}, so it is made once more.")
            async for update in self._make_again():
                yield update
            half_made = False
        await self._write([Delete(self._parking.unproven.key)])

    async def _bring_back(self, *, to_old_queue: bool) -> AsyncIterator[Update]:
        yield Update("Resuming the Queue, and restoring its bindings and its Workers", 5)
        await self._pausing.resume()
        if not to_old_queue:
            await self._pausing.await_operator("back in service", self._is_in_service)
        await self._converge(self._parking.restore)
        await self._pausing.release_workers()
        if self._snapshot.has(self._parking.queue.key):
            yield Update("Moving the messages back", 6)
            async for remark in self._mover.empty(self._parked, self._queue, parking=False):
                yield Update(remark)
        yield Update("Removing the parking queue", 7)
        await self._converge(lambda snapshot: self._parking.restore(snapshot) or self._parking.remove(snapshot))
        await self._pausing.finish()

    async def _is_in_service(self) -> bool:
        """The operator binds the switch to the queue once its policy and its dead-letter route are in effect."""
        await self._read()
        return self._snapshot.has(through(self._new.key)) or not self._snapshot.has(self._parking.switch)

    async def _read(self) -> None:
        self._snapshot = await read_again(self._management, self._queue.vhost, self._snapshot)

    async def _write(self, steps: Sequence[Step]) -> None:
        for step in steps:
            outcome = progress.Progress()
            await run_steps(self._management, self._queue.vhost, [step], outcome, None, until=math.inf)
            for verdict in outcome.failed.values():
                raise Failure(f"{verdict.message.rstrip('.')}.")

    async def _converge(self, next_steps: Callable[[Snapshot], Sequence[Step]]) -> None:
        for _ in range(_MOST_ROUNDS):
            await self._read()
            if not (steps := next_steps(self._snapshot)):
                return
            await self._write(steps)
        raise Failure("Somebody keeps changing its bindings. Stop whatever declares them.")


@contextlib.contextmanager
def _giving_up() -> Iterator[None]:
    """For a step whose failure is no reason to leave the messages parked."""
    try:
        yield
    except Failure as error:
        raise GaveUp(str(error)) from None
