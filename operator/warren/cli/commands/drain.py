"""`warren drain`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from warren.cli.errors import INTERRUPTED
from warren.cli.options import Context, Format, Namespace, Output
from warren.cli.output import note, print_json, say, table
from warren.operations.errors import Failure
from warren.wording import counted

if TYPE_CHECKING:
    from collections.abc import Mapping

    from warren.operations.drain.emptying import Drain, Place
    from warren.operations.session import Session

_FROM = "The Broker of the old RabbitMQ, as NAME or NAMESPACE/NAME. It needs no resources."
_TO = "The Broker on which the Queues are declared."
_FOLLOW = "Go on until it is stopped, while publishers still use the old RabbitMQ."


@dataclass(frozen=True)
class Options:
    old: Annotated[str, typer.Option("--from", metavar="BROKER", help=_FROM)]
    new: Annotated[str, typer.Option("--to", metavar="BROKER", help=_TO)]
    follow: Annotated[bool, typer.Option("--follow", help=_FOLLOW)] = False
    rate: Annotated[int | None, typer.Option(min=1, metavar="N", help="Messages a second.")] = None
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what each queue holds, and move nothing.")] = False
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Agree to every warning, also to later ones.")] = False
    force: Annotated[bool, typer.Option("--force", help="Go on where a queue's limits can destroy messages.")] = False
    output: Format = Output.text
    namespace: Namespace = None
    context: Context = None


def drain(options: Options) -> None:
    """Move the declared queues' messages from one RabbitMQ to another.

    It takes ready messages, dead letters and waiting retries from the vhosts of the same name, and ends when those
    queues have been empty for 10 s. If it is killed, run it again.

    \b
    Example:
      warren drain --from old --to default
    """
    from warren.cli import session
    from warren.cli.options import Access

    session.run(Access(options.namespace, options.context), lambda s: _drain(s, options))


async def _drain(session: "Session", options: Options) -> None:
    from warren.cli.terminal import ask, in_terminal, warn
    from warren.operations.drain.emptying import Drain
    from warren.operations.drain.routes import find_ends
    from warren.operations.transfer.jobs import Settings

    ends = await find_ends(session, options.old, options.new)
    for line in ends.notes:
        note(line)
    work = Drain(session, ends, Settings(rate=options.rate, force=options.force))
    holdings = await work.look()
    warnings = await work.prepare(holdings)
    warn(warnings)
    if options.dry_run:
        movable = (each for each in holdings if each.route.place not in work.problems)
        return _report(work, {each.route.place: each.ready + (each.others or 0) for each in movable}, options)
    agrees = options.yes or options.force
    if warnings and not agrees:
        ask("Go on?")
    try:
        async with in_terminal("Draining", work):
            async for line in work.run(follow=options.follow, agrees_to_all=agrees):
                note(line)
    except Failure as failure:
        moved = counted(work.moved.total(), "message")
        raise Failure(f"{failure}\nIt had moved {moved}. Run this again for the rest.") from None
    return _report(work, work.moved, options)


def _report(work: "Drain", counts: "Mapping[Place, int]", options: Options) -> None:
    rows = [(vhost, queue, count) for (vhost, queue), count in sorted(counts.items()) if count]
    total, left = sum(counts.values()), sorted((work.unmoved | work.problems).items())
    if options.output is Output.json:
        print_json(
            {
                "from": options.old,
                "to": options.new,
                "dryRun": options.dry_run,
                "messages": total,
                "queues": [{"vhost": vhost, "queue": queue, "messages": count} for vhost, queue, count in rows],
                "left": [{"vhost": vhost, "queue": queue, "why": why} for (vhost, queue), why in left],
                "complete": not work.problems and (options.dry_run or work.is_empty),
            }
        )
    else:
        say(*table(("VHOST", "QUEUE", "MESSAGES"), rows) if rows else ())
        what = f"{counted(total, 'message')} from {options.old} to {options.new}."
        say(f"Would move {what} Nothing was changed." if options.dry_run else f"Moved {what}")
    for (vhost, queue), why in left:
        note(f"Not moved: {queue!r} in vhost {vhost!r}. {why}")
    if work.problems:
        raise Failure(f"{counted(len(work.problems), 'queue')} cannot be emptied, as said above. Then run this again.")
    if work.is_stopped and not work.is_empty:
        raise typer.Exit(INTERRUPTED)
