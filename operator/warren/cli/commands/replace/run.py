"""Shows what `warren replace` would do, asks, and follows it."""

import contextlib
from collections.abc import Iterator, Sequence

import typer

from warren.cli.commands.replace.options import ReplaceOptions
from warren.cli.errors import INTERRUPTED
from warren.cli.output import counted, note, say
from warren.cli.terminal import ask, in_terminal, warn
from warren.operations.replace.execute import STAGES, Undone, execute
from warren.operations.replace.moving import Stopped
from warren.operations.replace.prepare import Replacement, prepare
from warren.operations.session import Session
from warren.topology.model.objects import Entity, canonical

_UNPROTECTED = (
    "",
    "Publishing through exchanges goes on. These cannot be protected:",
    "  A message that is published to the queue by its name while it is deleted is lost.",
    "  Messages that arrive meanwhile may overtake older ones.",
    "  A consumer that no Worker runs is cancelled, and has to subscribe again.",
    "  An application that declares the queue with its old type or arguments then gets a 406.",
)


async def replace_queues(session: Session, names: Sequence[str], options: ReplaceOptions) -> None:
    """Every queue is checked before any is touched."""
    jobs = []
    for name in dict.fromkeys(names):
        resource = await session.queue(name)
        if job := await prepare(session, resource, options.timeout):
            say(*_summary(job))
            warn(job.warnings)
            jobs.append(job)
        else:
            say(f"{resource.ref}: there is nothing to replace.")
    if not jobs:
        return
    say(*_UNPROTECTED)
    if options.dry_run:
        say("Nothing was changed.")
        return
    for job in jobs:
        await job.pausing.check_permissions()
    if not options.yes:
        ask(f"Replace {counted(len(jobs), 'queue')}?")
    for job in jobs:
        await _follow(job)


def _summary(job: Replacement) -> Iterator[str]:
    ref, name = job.resource.ref, job.queue.name
    if (old := job.old) is None:
        yield f"{ref}: an earlier replacement of {name!r} is unfinished."
        return
    yield f"{ref}: {name!r} is {_described(old.entity)}, and becomes {_described(job.desired.entity)}."
    ready, bindings = counted(old.ready, "ready message"), counted(old.bindings, "binding")
    yield f"  It has {ready}, {bindings} and {counted(old.consumers, 'consumer')}."
    for worker in job.pausing.workers:
        yield f"  {worker.ref} goes to zero replicas for a moment, once its running jobs are finished."


def _described(queue: Entity) -> str:
    arguments = {key: value for key, value in queue.arguments.items() if key != "x-queue-type"}
    return f"{queue.type} with {canonical(arguments)}" if arguments else queue.type


async def _follow(job: Replacement) -> None:
    has_begun = False
    try:
        async with contextlib.aclosing(execute(job, in_terminal)) as updates:
            async for update in updates:
                has_begun = True
                note(f"[{update.stage}/{STAGES}] {update.text}" if update.stage else update.text)
    except BaseException as error:
        if has_begun and not isinstance(error, Undone):
            note(f"The replacement is unfinished. To go on, run: warren replace {job.resource.name}")
        if isinstance(error, Stopped):
            raise typer.Exit(INTERRUPTED) from None
        raise
    say(f"Replaced {job.queue.name!r}.")
