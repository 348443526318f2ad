"""`dlq replay`, `dlq drop` and `move`: check, ask, transfer, and report what became of every message."""

from dataclasses import astuple, dataclass

import typer

from warren.broker.depth import read_totals
from warren.broker.snapshot import with_totals
from warren.cli.commands.dlq import resolve
from warren.cli.commands.dlq.options import SendOptions, TransferOptions
from warren.cli.errors import INTERRUPTED
from warren.cli.options import Output
from warren.cli.output import counted, note, print_json, say
from warren.cli.terminal import ask, in_terminal, note_changes, warn_or_refuse
from warren.messages import safety
from warren.messages.headers import Purpose, Selection
from warren.messages.progress import Outcome, Progress
from warren.messages.safety import Reading
from warren.messages.target import Send
from warren.messages.transfer import Discard, Inspect
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue, locate
from warren.operations.transfer.running import (
    BODY_TOO_LARGE,
    HEADERS_TOO_LARGE,
    run_transfer,
    sending_to,
    target_hazards,
)
from warren.topology.kinds import wait_queues


@dataclass(frozen=True)
class Job:
    verb: str
    doing: str
    did: str
    source: BrokerQueue
    target: BrokerQueue | None
    selection: Selection
    options: TransferOptions

    @property
    def reading(self) -> Reading:
        return Reading.SOME if self.selection.is_partial or self.options.limit else Reading.ALL

    def describe(self, count: int) -> str:
        to = f" to {self.target.name!r}" if self.target else ""
        return f"{counted(count, 'message')} from {self.source.name!r}{to}"

    async def run(self, action: Discard | Send, limit: int | None, total: int | None = None) -> Progress:
        rate = self.options.rate
        return await run_transfer(
            self.source, self.doing, self.selection, action, limit=limit, rate=rate, total=total, watch=in_terminal
        )


async def replay_dead_letters(session: Session, queue: str, from_queue: str | None, options: SendOptions) -> None:
    dead = await resolve.dead_letters_of(session, queue, from_queue, options)
    job = Job("replay", "Replaying", "Replayed", dead.queue, dead.work_queue, dead.selection, options)
    await _send(job, Purpose.REPLAY, options.keep_key)


async def move_messages(session: Session, source: str, target: str, options: SendOptions) -> None:
    queues = [await session.find_queue(name) for name in (source, target)]
    start, end = [await locate(session, queue) if queue else None for queue in queues]
    known = start or end
    if known is None:
        raise await session.no_such_queue(target)
    start, end = start or known.in_same_vhost(source), end or known.in_same_vhost(target)
    if start.same_as(end):
        raise Failure(f"FROM and TO are both the queue {start.name!r}. Name two different queues.")
    job = Job("move", "Moving", "Moved", start, end, resolve.selection_of(options), options)
    await _send(job, Purpose.MOVE, options.keep_key)


async def drop_dead_letters(session: Session, queue: str, from_queue: str | None, options: TransferOptions) -> None:
    dead = await resolve.dead_letters_of(session, queue, from_queue, options)
    job = Job("drop", "Dropping", "Dropped", dead.queue, None, dead.selection, options)
    settings = await job.source.settings()
    ready, consumers = astuple(await job.source.count())
    if options.dry_run:
        return await _dry_run(job, settings, consumers, ready)
    warn_or_refuse([safety.check_reading(settings, job.reading, consumers)], options.force)
    limit, total = options.limit, ready
    if not options.yes and ready:
        if settings.delivery_limit is None:
            found = await run_transfer(
                job.source, "Counting", job.selection, Inspect(lambda _: None), limit=limit, watch=in_terminal
            )
            if found.failure or found.outcome is Outcome.STOPPED or not found.done:
                found.done = 0
                return await _report(job, found)
            # What arrives while the question is open is not what the user agreed to.
            limit, total = found.done, found.total
            ask(f"Drop {job.describe(found.done)} for good?")
        else:
            ask(f"Drop up to {job.describe(min(ready, limit or ready))} for good?")
    return await _report(job, await job.run(Discard(), limit, total))


async def _send(job: Job, purpose: Purpose, keep_key: bool) -> None:
    assert job.target is not None
    options, source = job.options, await job.source.settings()
    ready, consumers = astuple(await job.source.count())
    on_arrival = await target_hazards(job.target, keep_key)
    if options.dry_run:
        warn_or_refuse(on_arrival, options.force)
        return await _dry_run(job, source, consumers, ready)
    warned = warn_or_refuse([safety.check_reading(source, job.reading, consumers), *on_arrival], options.force)
    if warned and ready and not options.yes:
        ask("Go on?")
    if consumers:
        note(f"{source.name!r} has {counted(consumers, 'other consumer')}. What they take is not {job.did.lower()}.")
    if waiting := await _waiting_for_retry(job.source):
        note(f"{source.name!r} also holds {counted(waiting, 'message')} set aside for a retry. Run this again later.")
    async with sending_to(job.target, purpose, keep_key=keep_key, force=options.force) as send:
        progress = await job.run(send, options.limit)
    return await _report(job, progress)


async def _waiting_for_retry(queue: BrokerQueue) -> int:
    snapshot = (await queue.require()).flow.snapshot
    with queue.connection.explaining():
        totals = await read_totals(queue.connection.management, queue.vhost)
    return wait_queues.delayed(with_totals(snapshot, totals)).get(queue.name, 0)


async def _dry_run(job: Job, source: safety.QueueSettings, consumers: int, ready: int) -> None:
    limit = job.options.limit
    if not job.selection.is_partial and job.selection.source is None:  # Every message is meant, so none need be read.
        warn_or_refuse([safety.check_reading(source, job.reading, consumers)], job.options.force)
        progress = Progress(total=ready, done=min(ready, limit or ready))
    else:
        warn_or_refuse([safety.check_reading(source, Reading.INSPECT, consumers)], job.options.force)
        progress = await run_transfer(
            job.source, "Counting", job.selection, Inspect(lambda _: None), limit=limit, watch=in_terminal
        )
    await _report(job, progress)


async def _report(job: Job, progress: Progress) -> None:
    dry_run, source = job.options.dry_run, job.source
    try:
        left: int | None = (await source.count()).ready
    except Failure:
        left = None
    if job.options.output is Output.json:
        print_json(
            {
                "action": job.verb,
                "from": source.name,
                "to": job.target and job.target.name,
                "dryRun": dry_run,
                "messages": progress.done,
                "remaining": left,
                "complete": progress.complete,
            }
        )
    elif dry_run:
        say(f"Would {job.verb} {job.describe(progress.done)}. Nothing was changed.")
    else:
        say(f"{job.did} {job.describe(progress.done)}." + (f" {source.name!r} now holds {left:,}." if left else ""))
    if progress.foreign:
        note(f"Left alone: {counted(progress.foreign, 'message')} that did not die in {job.selection.source!r}.")
    note_changes(progress)
    if progress.failure:
        copies = " Messages that were in flight may now be in both queues." if job.target and progress.selected else ""
        cause = source.connection.explain(progress.failure).rstrip(".")
        raise Failure(f"{cause}. The rest are still in {source.name!r}.{copies}")
    if progress.outcome is Outcome.FULL and job.target:
        raise Failure(
            f"{job.target.name!r} is full. The rest are still in {source.name!r}: "
            "run this again when there is room, or slow it down with --rate."
        )
    if progress.outcome is Outcome.STOPPED:
        raise typer.Exit(INTERRUPTED)
    too_large = {HEADERS_TOO_LARGE: progress.large_headers, BODY_TOO_LARGE: progress.large_bodies}
    if stayed := [f"{counted(count, 'message')} {why}" for why, count in too_large.items() if count]:
        raise Failure(f"Left in {source.name!r}: {'; '.join(stayed)}. Take such messages with a consumer of your own.")
    if job.selection.ids and not progress.done:
        raise Failure(f"No message in {source.name!r} has that --id and meets the other options.")
