"""`warren publish`."""

import typer

from warren.cli.commands.dlq.options import PublishOptions
from warren.cli.errors import INTERRUPTED
from warren.cli.options import Output
from warren.cli.output import counted, note, print_json, say
from warren.cli.terminal import ask, in_terminal, interruptible, warn
from warren.manifests.files import label
from warren.messages.progress import Outcome, Progress
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.files import CheckedMessages, Published, publish
from warren.operations.transfer.queues import locate
from warren.operations.transfer.running import changes, target_hazards, warnings_of


async def publish_file(session: Session, name: str, file: str, options: PublishOptions) -> None:
    resource, start = await session.queue(name), options.from_line
    with CheckedMessages() as messages:
        with interruptible():
            messages.read(file, resource.object_name, start)
        if not messages.count:
            note(f"{label(file)} has no messages{f' from line {start} on' if start > 1 else ''}.")
        queue = await locate(session, resource)
        warnings = warnings_of(await target_hazards(queue, keep_key=True), options.force)
        warn(warnings)
        if options.dry_run or not messages.count:
            return _report(queue.name, Published(Progress(done=messages.count)), options)
        if warnings and not (options.yes or options.force):
            ask("Go on?")
        return _report(queue.name, await publish(queue, messages, force=options.force, watch=in_terminal), options)


def _report(queue: str, published: Published, options: PublishOptions) -> None:
    progress, next_line, problem = published
    if options.output is Output.json:
        counts = {"messages": progress.done, "complete": progress.complete, "nextLine": next_line}
        print_json({"action": "publish", "to": queue, "dryRun": options.dry_run, **counts})
    elif options.dry_run:
        say(f"Would publish {counted(progress.done, 'message')} to {queue!r}. Nothing was changed.")
    else:
        say(f"Published {counted(progress.done, 'message')} to {queue!r}.")
    for line in changes(progress):
        note(line)
    if progress.outcome is Outcome.STOPPED:
        note(problem or "")
        raise typer.Exit(INTERRUPTED)
    if problem:
        raise Failure(problem)
