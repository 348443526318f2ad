"""`warren replace`: park the messages, make the queue again, and bring them back. `messages.parking` has the design."""

import asyncio
import contextlib
import dataclasses
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence

import typer

from warren.api import versions
from warren.api.conditions import Reason
from warren.api.queue import QueueSpec
from warren.api.resource import Resource
from warren.broker.amqp import Amqp
from warren.broker.depth import read_totals
from warren.broker.errors import Refused
from warren.broker.raft import DECLARE_SECONDS, Member, await_members, began_afresh, has_started
from warren.broker.snapshot import read_again, read_structure
from warren.broker.writer import run_steps
from warren.cli.commands.replace import checks
from warren.cli.commands.replace.options import ReplaceOptions
from warren.cli.commands.replace.pausing import Pausing
from warren.cli.errors import INTERRUPTED
from warren.cli.output import counted, note, say
from warren.cli.terminal import ask, in_terminal, note_changes, warn_or_refuse
from warren.messages import safety
from warren.messages.exchange import declare_exclusive_queue, delete_abandoned_exchanges
from warren.messages.headers import Purpose, Selection
from warren.messages.progress import Outcome
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue, locate
from warren.operations.transfer.running import run_transfer, sending_to
from warren.topology.flow.graph import Flow
from warren.topology.kinds import expand
from warren.topology.model import progress
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.objects import Entity, Snapshot, canonical
from warren.topology.model.parking import REPLACING, Parking
from warren.topology.model.steps import Declare, Delete, Step

# RabbitMQ's count of unacknowledged messages can be 5 s old, so a queue is empty once it has said so for longer.
_EMPTY_SECONDS = 6.0
_MOST_ROUNDS = 20
_MOST_REMAKES = 3
_MEMBERS_SECONDS = 30.0
_INHERITED = "may have taken over the Raft log of an earlier queue of that name"


class _CannotReplace(Failure):
    """The old queue has to stay. All that was done so far is undone."""


async def replace_queues(session: Session, names: Sequence[str], options: ReplaceOptions) -> None:
    """Every queue is checked before any is touched."""
    jobs = []
    for name in dict.fromkeys(names):
        resource = await session.queue(name)
        job = _Replacement(session, resource, await locate(session, resource), options)
        with job.queue.connection.explaining():
            if await job.describe():
                jobs.append(job)
    if not jobs:
        return
    say(
        "",
        "Publishing through exchanges goes on. These cannot be protected:",
        "  A message that is published to the queue by its name while it is deleted is lost.",
        "  Messages that arrive meanwhile may overtake older ones.",
        "  A consumer that no Worker runs is cancelled, and has to subscribe again.",
        "  An application that declares the queue with its old type or arguments then gets a 406.",
    )
    if options.dry_run:
        say("Nothing was changed.")
        return
    for job in jobs:
        await job.pausing.check_permissions()
    if not options.yes:
        ask(f"Replace {counted(len(jobs), 'queue')}?")
    for job in jobs:
        await job.run()


class _Replacement:
    _snapshot: Snapshot
    _amqp: Amqp

    def __init__(
        self, session: Session, resource: Resource[QueueSpec], queue: BrokerQueue, options: ReplaceOptions
    ) -> None:
        self.queue, self._resource, self._timeout = queue, resource, options.timeout
        self._management, self._version = queue.connection.management, queue.connection.identity.version
        desired = expand(resource, BrokerFacts(version=self._version)).main
        if desired is None:
            raise Failure(f"{resource.ref} is not valid: {'; '.join(map(str, resource.problems))}")
        self._desired = desired
        self._parking = Parking(desired.entity, resource.status.get("deadLetterQueue"))
        self._parked = queue.in_same_vhost(self._parking.queue.key.name)
        self.pausing = Pausing(session, resource, options.timeout)

    def _differs(self) -> bool:
        found = self._snapshot.entities.get(self._desired.key)
        if found and not found.type:
            raise Failure(
                f"RabbitMQ does not say what type {self.queue.name!r} has, as happens while its node is down. "
                "Try again when it is back."
            )
        return self._desired.objection(self._snapshot) is not None

    def _has_begun(self) -> bool:
        return REPLACING in self._resource.annotations or self._snapshot.has(self._parking.queue.key)

    async def describe(self) -> bool:
        """Say what would be done, and refuse what cannot be. False if there is nothing to do."""
        ref, name = self._resource.ref, self.queue.name
        self._snapshot = await read_structure(self._management, self.queue.vhost)
        if not self._differs() and not self._has_begun():
            say(f"{ref}: there is nothing to replace.")
            return False
        if not self._has_begun() and (reason := await self.pausing.current_reason()) != Reason.MISMATCH:
            raise Failure(f"{ref} is {reason}, and only a Queue that is Mismatch can be replaced. See: warren status")
        await self.pausing.find(self.queue)
        if not self._differs():
            say(f"{ref}: an earlier replacement of {name!r} is unfinished.")
            return True
        old, count = self._snapshot.entities[self._desired.key], await self.queue.count()
        bindings = counted(len(self._parking.bindings(self._snapshot)), "binding")
        say(
            f"{ref}: {name!r} is {_described(old)}, and becomes {_described(self._desired.entity)}.",
            f"  It has {counted(count.ready, 'ready message')}, {bindings} and {counted(count.consumers, 'consumer')}.",
            *(f"  {worker.ref} goes to zero replicas meanwhile." for worker in self.pausing.workers),
        )
        hazards = [
            safety.check_reading(await self.queue.settings(), safety.Reading.ALL, consumers=0),
            *checks.of_topology(Flow(self._snapshot, self._version), self._parking, self._desired, count.ready),
            *await checks.of_publishers(self.queue),
        ]
        warn_or_refuse(hazards, force=False)
        return True

    async def run(self) -> None:
        given_up = None
        async with self._lock():
            try:
                with self.queue.connection.explaining():
                    self._snapshot = await read_structure(self._management, self.queue.vhost)
                    if self._snapshot.has(self._desired.key):
                        await delete_abandoned_exchanges(
                            self._management, self._amqp, self.queue.vhost, self.queue.name
                        )
                    differs = self._differs()
                    needs_proof = differs or self._snapshot.has(self._parking.unproven.key)
                    try:
                        if differs:
                            await self._remove_old_queue()
                    except _CannotReplace as error:
                        given_up = error
                    if needs_proof and not given_up:
                        await self._prove_new_queue(declared=differs)
                    await self._bring_back()
            except BaseException:
                note(f"The replacement is unfinished. To go on, run: warren replace {self._resource.name}")
                raise
        if given_up:
            raise Failure(f"{given_up} {self.queue.name!r} was not replaced, and has its messages and bindings back.")
        say(f"Replaced {self.queue.name!r}.")

    @contextlib.asynccontextmanager
    async def _lock(self) -> AsyncIterator[None]:
        """Of two commands at once, the later could delete the new queue for the old one."""
        with self.queue.connection.explaining():
            amqp = await self.queue.connection.amqp(self.queue.vhost, "warren: replace")
        async with amqp:
            try:
                await declare_exclusive_queue(await amqp.channel(), self._parking.lock)
            except Refused as error:
                if "RESOURCE_LOCKED" in str(error):
                    raise Failure(f"Another command is replacing {self.queue.name!r}. Wait until it ends.") from None
                raise
            self._amqp = amqp
            yield

    async def _remove_old_queue(self) -> None:
        self._step(1, "Pausing the Queue, its Bindings and its Workers")
        trial = dataclasses.replace(self._desired.entity, key=self._parking.trial)
        try:
            await self._write([Delete(trial.key), Declare(trial), Delete(trial.key)])
            await self.pausing.pause()
            self._step(2, f"Sending new messages to {self._parked.name!r}")
            await self._prove_parking_queue()
            await self._converge(self._parking.divert)
        except Failure as error:
            raise _CannotReplace(str(error)) from None
        self._step(3, "Moving the messages there, and waiting for those that consumers hold")
        await self._empty(self.queue, self._parked)
        old = self._snapshot.entities.get(self._desired.key)
        if not (classic := old is not None and old.type == "classic"):
            await self._members(self.queue)
        await self._write([Declare(self._parking.unproven)])
        self._snapshot = await read_again(self._management, self.queue.vhost, self._snapshot)
        if self._parking.divert(self._snapshot):
            raise _CannotReplace("Somebody has changed its bindings meanwhile. Stop whatever declares them.")
        if self._amqp.closed.done():
            raise self._amqp.closed.result()  # The lock has gone with the connection.
        if (await self.queue.count()).ready:
            raise _CannotReplace("A message has arrived by the queue's name. Stop that publisher.")
        self._step(4, "Making the queue again")
        only_if_empty = {"if-empty": "true"} if classic else None  # Quorum queues do not know it.
        await self._management.delete("queues", self.queue.vhost, self.queue.name, query=only_if_empty)
        await self._write([Declare(self._desired.entity)])

    async def _members(self, queue: BrokerQueue) -> list[Member]:
        seconds = min(self._timeout, _MEMBERS_SECONDS)
        if members := await await_members(self._management, queue.vhost, queue.name, seconds):
            return members
        raise _CannotReplace(f"Not all members of {queue.name!r} answer. Try again when all of its nodes are up.")

    async def _finish_declare(self, queue: Entity) -> None:
        """For a quorum queue that nothing is routed to yet. A run that was killed may have left it half made."""
        where = self._management, self.queue.vhost, queue.key.name
        if await has_started(*where) is False:
            await asyncio.sleep(DECLARE_SECONDS)
            if await has_started(*where) is False:
                await self._write([Delete(queue.key), Declare(queue)])

    async def _is_new(self, queue: BrokerQueue) -> bool:
        return began_afresh(await self._members(queue), await self._members(queue))

    async def _prove_parking_queue(self) -> None:
        self._snapshot = await read_again(self._management, self.queue.vhost, self._snapshot)
        if self._snapshot.has(self._parking.inflow):
            return
        queue, remakes = self._parking.queue, 0
        await self._write([Declare(queue)])
        await self._finish_declare(queue)
        while not await self._is_new(self._parked):
            if (remakes := remakes + 1) > _MOST_REMAKES or (await self._parked.count()).ready:
                raise _CannotReplace(f"{self._parked.name!r} {_INHERITED}. Run the command again.")
            await self._write([Delete(queue.key), Declare(queue)])

    async def _prove_new_queue(self, *, declared: bool) -> None:
        """Until this is done, all messages stay parked: there is no old queue to give them back to."""
        await self._converge(lambda now: [] if now.has(self._desired.key) else [Declare(self._desired.entity)])
        if self._desired.entity.type == "quorum":
            await self._finish_declare(self._desired.entity)
            if not declared and not versions.STARTS_CONFIGURED.include(self._version):
                note(f"The last run may have left {self.queue.name!r} half made, so it is made once more.")
                await self._remove_old_queue()
        remakes = 0
        while self._desired.entity.type == "quorum" and not await self._is_new(self.queue):
            if (remakes := remakes + 1) > _MOST_REMAKES:
                raise Failure(f"{self.queue.name!r} still {_INHERITED}. Check RabbitMQ's nodes.")
            note(f"{self.queue.name!r} {_INHERITED}, so it is made once more.")
            self._snapshot = await read_again(self._management, self.queue.vhost, self._snapshot)
            await self._remove_old_queue()
        await self._write([Delete(self._parking.unproven.key)])

    async def _bring_back(self) -> None:
        self._step(5, "Restoring its bindings, and resuming the Queue and its Workers")
        await self._converge(self._parking.restore)
        await self.pausing.resume(await_policy=not self._differs())
        if self._snapshot.has(self._parking.queue.key):
            self._step(6, "Moving the messages back")
            await self._empty(self._parked, self.queue)
        self._step(7, "Removing the parking queue")
        await self._converge(lambda snapshot: self._parking.restore(snapshot) or self._parking.remove(snapshot))
        await self.pausing.finish()

    def _step(self, number: int, doing: str) -> None:
        note(f"[{number}/7] {doing}")

    async def _write(self, steps: Sequence[Step]) -> None:
        for step in steps:
            outcome = progress.Progress()
            await run_steps(self._management, self.queue.vhost, [step], outcome, None, until=math.inf)
            for verdict in outcome.failed.values():
                raise Failure(f"{verdict.message.rstrip('.')}.")

    async def _converge(self, next_steps: Callable[[Snapshot], Sequence[Step]]) -> None:
        for _ in range(_MOST_ROUNDS):
            self._snapshot = await read_again(self._management, self.queue.vhost, self._snapshot)
            if not (steps := next_steps(self._snapshot)):
                return
            await self._write(steps)
        raise Failure("Somebody keeps changing its bindings. Stop whatever declares them.")

    async def _empty(self, source: BrokerQueue, target: BrokerQueue) -> None:
        """Move messages until `source` has none of any kind."""
        started = empty_since = time.monotonic()
        published: int | None = None
        deadline = None
        while time.monotonic() - empty_since < _EMPTY_SECONDS:
            if ready := (await source.count()).ready:
                await self._move(source, target)
            totals = (await read_totals(self._management, source.vhost)).get(source.name)
            deadline = deadline or time.monotonic() + _EMPTY_SECONDS + self._timeout
            if ready or totals is None or totals.messages:
                empty_since = time.monotonic()
                if empty_since > deadline:
                    raise _CannotReplace(
                        f"{source.name!r} is not empty after {self._timeout} s: consumers hold messages, or some wait "
                        "for a retry or for their dead-letter route. Stop the consumers, or raise --timeout."
                    )
            if source is self.queue and time.monotonic() - started > 2 * _EMPTY_SECONDS:
                earlier, published = published, await checks.count_published(source)
                if earlier is not None and published > earlier:
                    raise _CannotReplace("Messages keep arriving by the queue's name. Stop that publisher.")
            await asyncio.sleep(0.5)

    async def _move(self, source: BrokerQueue, target: BrokerQueue) -> None:
        # The queue of this name may be another by now, so both are read again.
        source, target = source.in_same_vhost(source.name), target.in_same_vhost(target.name)
        async with sending_to(target, Purpose.PARK, keep_key=True, force=False) as send:
            moved = await run_transfer(source, "Moving", Selection(), send, limit=None, watch=in_terminal)
        note_changes(moved)
        if moved.outcome is Outcome.STOPPED:
            raise typer.Exit(INTERRUPTED)
        if moved.failure:
            raise moved.failure
        if moved.outcome is Outcome.FULL:
            raise _CannotReplace(f"{target.name!r} is full.")
        if not moved.complete:
            raise _CannotReplace(f"A message in {source.name!r} is too large to publish. Take it with a consumer.")


def _described(queue: Entity) -> str:
    arguments = {key: value for key, value in queue.arguments.items() if key != "x-queue-type"}
    return f"{queue.type} with {canonical(arguments)}" if arguments else queue.type
