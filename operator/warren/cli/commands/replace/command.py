"""The arguments and help of `warren replace`."""

from typing import Annotated

import typer

from warren.cli import completion
from warren.cli.commands.replace.options import ReplaceOptions
from warren.cli.options import Access


def replace(
    queues: Annotated[
        list[str],
        typer.Argument(metavar="QUEUE...", help="Queues that are Mismatch.", autocompletion=completion.queues),
    ],
    options: ReplaceOptions,
    access: Access,
) -> None:
    """Make a queue again with its spec's type and arguments, under the same name.

    It keeps its messages and bindings, and publishing through exchanges goes on. If the command is interrupted, run
    it again.

    \b
    Example:
      warren replace emails --dry-run
    """
    from warren.cli import session
    from warren.cli.commands.replace.run import replace_queues

    session.run(access, lambda s: replace_queues(s, queues, options))
