"""`warren publish`."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO

import typer

from warren.cli.commands.dlq.options import PublishOptions
from warren.cli.errors import INTERRUPTED
from warren.cli.options import Output
from warren.cli.output import counted, note, print_json, say
from warren.cli.terminal import ask, in_terminal, interruptible, note_changes, warn_or_refuse
from warren.manifests.errors import UnreadableFile
from warren.manifests.files import label
from warren.messages.headers import Purpose
from warren.messages.json_lines import read_messages
from warren.messages.message import Message
from warren.messages.progress import Outcome, Progress
from warren.messages.publishing import Publishing
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.queues import BrokerQueue, locate
from warren.operations.transfer.running import BODY_TOO_LARGE, HEADERS_TOO_LARGE, sending_to, target_hazards

_BYTES_IN_MEMORY = 8 * 2**20
_LINES_NAMED = 20


async def publish_file(session: Session, name: str, file: str, options: PublishOptions) -> None:
    resource = await session.queue(name)
    # The checked messages wait in a temporary file: standard input cannot be read twice, and may outgrow memory.
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as checked:
        with interruptible():
            total = _check(file, resource.object_name, options.from_line, checked)
        queue = await locate(session, resource)
        warned = warn_or_refuse(await target_hazards(queue, keep_key=True), options.force)
        if options.dry_run or not total:
            return _print(queue.name, Progress(done=total), None, options)
        if warned and not options.yes:
            ask("Go on?")
        async with sending_to(queue, Purpose.PUBLISH, keep_key=True, force=options.force) as send:
            publishing = Publishing(send, _read_back(checked, total), total)
            async with in_terminal("Publishing", publishing):
                await publishing.run()
    _print(queue.name, publishing.progress, publishing.resume_at, options)
    return _explain_the_rest(queue, publishing)


def _check(file: str, default_key: str, from_line: int, checked: IO[bytes]) -> int:
    total = 0
    try:
        for line, message in read_messages(file, default_key):
            if line >= from_line:
                pickle.dump((line, message.routing_key, message.fields, message.body), checked)
                total += 1
    except UnreadableFile as error:
        raise Failure(f"{error}\nNothing was published.") from None
    except OSError as error:
        raise Failure(f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with room.") from None
    if not total:
        note(f"{label(file)} has no messages{f' from line {from_line} on' if from_line > 1 else ''}.")
    return total


def _read_back(checked: IO[bytes], total: int) -> Iterator[tuple[int, Message]]:
    checked.seek(0)
    for _ in range(total):
        line, *parts = pickle.load(checked)
        yield line, Message.of(*parts)


def _print(queue: str, progress: Progress, resume_at: int | None, options: PublishOptions) -> None:
    if options.output is Output.json:
        counts = {"messages": progress.done, "complete": progress.complete, "nextLine": resume_at}
        print_json({"action": "publish", "to": queue, "dryRun": options.dry_run, **counts})
    elif options.dry_run:
        say(f"Would publish {counted(progress.done, 'message')} to {queue!r}. Nothing was changed.")
    else:
        say(f"Published {counted(progress.done, 'message')} to {queue!r}.")
    note_changes(progress)


def _explain_the_rest(queue: BrokerQueue, publishing: Publishing) -> None:
    progress, problems = publishing.progress, []
    if lines := publishing.too_large:
        causes = {HEADERS_TOO_LARGE: progress.large_headers, BODY_TOO_LARGE: progress.large_bodies}
        skipped = "; ".join(f"{counted(count, 'message')} {why}" for why, count in causes.items() if count)
        named = ", ".join(map(str, lines[:_LINES_NAMED])) + (" and more" if len(lines) > _LINES_NAMED else "")
        problems.append(f"Skipped {'line' if len(lines) == 1 else 'lines'} {named}: {skipped}.")
    if progress.failure:
        problems.append(queue.connection.explain(progress.failure))
    elif progress.outcome is Outcome.FULL:
        problems.append(f"{queue.name!r} is full.")
    if publishing.resume_at:
        twice = " Messages that were in flight may then arrive twice." if progress.selected > progress.done else ""
        problems.append(f"To send the rest, run this again with --from-line {publishing.resume_at}.{twice}")
    if progress.outcome is Outcome.STOPPED:
        note(" ".join(problems))
        raise typer.Exit(INTERRUPTED)
    if problems:
        raise Failure(" ".join(problems))
