"""The options of `warren status`."""

from typing import Annotated

import typer

from warren.cli import completion
from warren.cli.options import Access, Format, Output


def status(
    access: Access,
    queue: Annotated[
        str | None, typer.Argument(metavar="[QUEUE]", help="Show this Queue in full.", autocompletion=completion.queues)
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date until Ctrl-C.")] = False,
    output: Format = Output.text,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Shorten no list, however long.")] = False,
) -> None:
    """Show what needs attention, and then queues with depth, rates, dead letters and workers.

    Streams, links, unroutable messages and what was retained when its resource was deleted are shown too. For one
    Queue, it first says why its messages fail or wait, if they do.

    \b
    Example:
      warren status -A --watch
      warren status emails
    """
    if queue is not None and all_namespaces:
        raise typer.BadParameter("a Queue is in one namespace: give -n instead", param_hint="--all-namespaces")

    from warren.cli import session
    from warren.cli.commands.status import render

    options = render.Options(queue, all_namespaces, everything, output, watch)
    session.run(access, lambda s: render.show(s, options))
