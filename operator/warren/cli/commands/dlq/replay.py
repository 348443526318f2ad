"""`dlq replay`, `dlq drop` and `move`: warn, ask, and report what became of every message."""

import typer

from warren.cli.commands.dlq.options import SendOptions, TransferOptions
from warren.cli.errors import INTERRUPTED
from warren.cli.options import Output
from warren.cli.output import counted, note, print_json, say
from warren.cli.terminal import ask, in_terminal, warn
from warren.messages.progress import Outcome
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.jobs import Job, Result, Settings, drop_of, move_by_name, replay_of
from warren.operations.transfer.letters import find_dead_letters


def _settings(options: TransferOptions, keep_key: bool = True) -> Settings:
    return Settings(options.limit, options.rate, options.force, keep_key)


async def replay_dead_letters(session: Session, name: str, from_queue: str | None, options: SendOptions) -> None:
    letters = await find_dead_letters(session, name, options.selection(), from_queue)
    await _send(await replay_of(letters, _settings(options, options.keep_key)), options)


async def move_messages(session: Session, source: str, target: str, options: SendOptions) -> None:
    job = await move_by_name(session, source, target, options.selection(), _settings(options, options.keep_key))
    await _send(job, options)


async def drop_dead_letters(session: Session, name: str, from_queue: str | None, options: TransferOptions) -> None:
    job = drop_of(await find_dead_letters(session, name, options.selection(), from_queue), _settings(options))
    warnings, ready, _ = await job.prepare(only_count=options.dry_run)
    warn(warnings)
    if options.dry_run:
        return _report(job, await job.count(in_terminal), options)
    agreed = None
    if ready and not options.yes and await job.counts_for_free():
        found = await job.count(in_terminal)
        agreed = found.progress
        if agreed.ended_early or not agreed.done:
            agreed.done = 0
            return _report(job, found, options)
        ask(f"Drop {job.describe(agreed.done)} for good?")
    elif ready and not options.yes:
        ask(f"Drop up to {job.describe(min(ready, options.limit or ready))} for good?")
    return _report(job, await job.run(in_terminal, agreed, most=ready), options)


async def _send(job: Job, options: SendOptions) -> None:
    warnings, ready, others = await job.prepare(only_count=options.dry_run)
    warn(warnings)
    if options.dry_run:
        return _report(job, await job.count(in_terminal), options)
    if warnings and ready and not (options.yes or options.force):
        ask("Go on?")
    if others:
        did = job.verb.did.lower()
        note(f"{job.source.name!r} has {counted(others, 'other consumer')}. What they take is not {did}.")
    return _report(job, await job.run(in_terminal), options)


def _report(job: Job, result: Result, options: TransferOptions) -> None:
    done, left = result.progress.done, result.remaining
    if options.output is Output.json:
        names = {"action": job.verb.do, "from": job.source.name, "to": job.target_name, "dryRun": options.dry_run}
        print_json({**names, "messages": done, "remaining": left, "complete": result.complete})
    elif options.dry_run:
        say(f"Would {job.verb.do} {job.describe(done)}. Nothing was changed.")
    else:
        say(f"{job.verb.did} {job.describe(done)}." + (f" {job.source.name!r} now holds {left:,}." if left else ""))
    for line in result.notes:
        note(line)
    if result.problem:
        raise Failure(result.problem)
    if result.progress.outcome is Outcome.STOPPED:
        raise typer.Exit(INTERRUPTED)
