"""What `dlq list`, `dlq show` and `dlq export` share: reading dead letters and leaving them in their queue."""

import functools
from collections.abc import Callable

import typer

from warren.cli.commands.dlq.options import ReadOptions
from warren.cli.commands.dlq.resolve import DeadLetters
from warren.cli.errors import INTERRUPTED
from warren.cli.output import counted, note
from warren.cli.terminal import in_terminal, warn_or_refuse
from warren.messages.message import Message
from warren.messages.progress import Outcome, Progress
from warren.messages.safety import Reading, check_reading
from warren.messages.transfer import Inspect
from warren.operations.errors import Failure
from warren.operations.transfer.running import run_transfer


async def read(
    dead: DeadLetters, options: ReadOptions, see: Callable[[Message], None], *, bar: bool = True
) -> Progress:
    consumers = (await dead.queue.count()).consumers
    warn_or_refuse([check_reading(await dead.queue.settings(), Reading.INSPECT, consumers)], options.force)
    if consumers:
        note(f"{dead.queue.name!r} has {counted(consumers, 'other consumer')}. What they hold is not shown.")
    progress = await run_transfer(
        dead.queue,
        "Reading",
        dead.selection,
        Inspect(see),
        limit=options.limit,
        watch=functools.partial(in_terminal, bar=bar),
    )
    if progress.failure:
        raise Failure(dead.queue.connection.explain(progress.failure))
    return progress


def finish(dead: DeadLetters, progress: Progress) -> None:
    if progress.foreign:
        note(f"Not shown: {counted(progress.foreign, 'message')} that did not die in {dead.work_queue.name!r}.")
    if progress.outcome is Outcome.STOPPED:
        raise typer.Exit(INTERRUPTED)
