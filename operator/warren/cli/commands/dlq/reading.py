"""What the commands that only look share: the warnings before, the progress bar, and the notes afterwards."""

import functools
from collections.abc import Callable

import typer

from warren.cli.commands.dlq.options import ReadOptions
from warren.cli.errors import INTERRUPTED
from warren.cli.output import counted, note
from warren.cli.terminal import in_terminal, warn
from warren.messages.message import Message
from warren.messages.progress import Outcome, Progress
from warren.operations.session import Session
from warren.operations.transfer.letters import find_dead_letters
from warren.operations.transfer.looking import Look, prepare_look


async def prepare(session: Session, name: str, from_queue: str | None, options: ReadOptions) -> Look:
    letters = await find_dead_letters(session, name, options.selection(), from_queue)
    look = await prepare_look(letters, force=options.force)
    warn(look.warnings)
    if others := look.other_consumers:
        note(f"{letters.queue.name!r} has {counted(others, 'other consumer')}. What they hold is not shown.")
    return look


async def read(
    look: Look, options: ReadOptions, see: Callable[[Message], None], *, whole: bool = False, bar: bool = True
) -> Progress:
    return await look.run(see, limit=options.limit, whole=whole, watch=functools.partial(in_terminal, bar=bar))


def heading(look: Look, progress: Progress) -> str:
    letters = look.letters
    if progress.examined < progress.total:
        return f"Showing {progress.done:,} of the {counted(progress.total, 'message')} in {letters.queue.name!r}"
    return f"{counted(progress.done, letters.noun)} of {letters.origin!r} in {letters.queue.name!r}"


def totals(look: Look, progress: Progress) -> dict[str, object]:
    """The keys that each report in JSON starts with."""
    letters = look.letters
    origin, queue = ("exchange", "unroutableQueue") if letters.are_unroutable else ("queue", "deadLetterQueue")
    unread = progress.total - progress.examined
    return {origin: letters.origin, queue: letters.queue.name, "count": progress.done, "unread": unread}


def finish(look: Look, progress: Progress) -> None:
    for line in look.not_shown(progress):
        note(line)
    if progress.outcome is Outcome.STOPPED:
        raise typer.Exit(INTERRUPTED)
