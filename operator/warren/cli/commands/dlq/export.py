"""`dlq export`."""

import sys

from warren.cli.commands.dlq import reading
from warren.cli.commands.dlq.options import ReadOptions
from warren.cli.output import counted, note
from warren.messages.json_lines import to_line
from warren.messages.message import Message
from warren.operations.errors import Failure
from warren.operations.session import Session


async def export_dead_letters(session: Session, name: str, from_queue: str | None, options: ReadOptions) -> None:
    look = await reading.prepare(session, name, from_queue, options)
    letters = look.letters
    try:
        progress = await reading.read(look, options, _write, whole=True, bar=not sys.stdout.isatty())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Failure(f"Cannot write the export: {error.strerror}. The messages are still in their queue.") from None
    note(f"Exported {counted(progress.done, 'message')}, and took none out of {letters.queue.name!r}.")
    reading.finish(look, progress)
    if progress.unreadable or progress.out_of_turn:
        raise Failure("The export is not complete. Run it again.")
    if options.id and not progress.done:
        raise Failure(f"No {letters.noun} in {letters.queue.name!r} has that --id and meets the other options.")


def _write(message: Message) -> None:
    # It bypasses the buffer of sys.stdout, which would fail a second time at exit if the disk is full.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(to_line(message))
