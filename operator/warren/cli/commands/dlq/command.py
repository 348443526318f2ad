"""The arguments and help of `warren dlq`, `warren move` and `warren publish`."""

from typing import Annotated

import typer

from warren.cli import completion
from warren.cli.commands.dlq.options import By, PublishOptions, ReadOptions, Selectors, SendOptions, TransferOptions
from warren.cli.options import Access, Format, Output, with_option_groups

_EITHER = "A Queue resource, or else a queue's name on the broker."
Queue = Annotated[str, typer.Argument(metavar="QUEUE", help="The Queue resource.", autocompletion=completion.queues)]
Origin = Annotated[
    str,
    typer.Argument(
        metavar="QUEUE",
        help="The Queue resource, or exchange/NAME for an Exchange's unroutable messages.",
        autocompletion=completion.queues,
    ),
]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="NAME", help="Read this queue on the broker, not the one in the Queue's status."),
]

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Inspect a Queue's dead letters, send them back, or discard them.\n\n\b\nExample:\n  warren dlq list emails",
)


@app.command("list")
@with_option_groups
def list_(
    queue: Origin, options: ReadOptions, access: Access, from_: From = None, output: Format = Output.text
) -> None:
    """Show a Queue's dead letters. They stay where they are.

    \b
    Example:
      warren dlq list emails --reason delivery_limit --limit 20
    """
    from warren.cli import session
    from warren.cli.commands.dlq.listing import list_dead_letters

    session.run(access, lambda s: list_dead_letters(s, queue, from_, options, output))


@app.command()
@with_option_groups
def summary(
    queue: Origin,
    options: ReadOptions,
    access: Access,
    by: By = "routing-key",
    from_: From = None,
    output: Format = Output.text,
) -> None:
    """Count a Queue's dead letters in groups, the largest first. They stay where they are.

    \b
    Example:
      warren dlq summary emails --by header:tenant --since 2h
    """
    from warren.cli import session
    from warren.cli.commands.dlq.listing import summarize_dead_letters

    session.run(access, lambda s: summarize_dead_letters(s, queue, from_, by, options, output))


@app.command()
@with_option_groups
def show(queue: Origin, selectors: Selectors, access: Access, from_: From = None, output: Format = Output.text) -> None:
    """Show the first selected dead letter with its properties, headers, deaths and body.

    \b
    Example:
      warren dlq show emails --id job-17
    """
    from warren.cli import session
    from warren.cli.commands.dlq.show import show_dead_letter

    options = ReadOptions(**vars(selectors), limit=1)
    session.run(access, lambda s: show_dead_letter(s, queue, from_, options, output))


@app.command()
@with_option_groups
def export(queue: Origin, options: ReadOptions, access: Access, from_: From = None) -> None:
    """Write a Queue's dead letters as JSON Lines. They stay where they are.

    To send them again, edited or not, use warren publish.

    \b
    Example:
      warren dlq export emails --reason rejected > failed.jsonl
    """
    from warren.cli import session
    from warren.cli.commands.dlq.export import export_dead_letters

    session.run(access, lambda s: export_dead_letters(s, queue, from_, options))


@app.command()
@with_option_groups
def replay(queue: Origin, options: SendOptions, access: Access, from_: From = None) -> None:
    """Send a Queue's dead letters back to it, and to no other queue.

    Unroutable messages go through their exchange again, and those that still match no binding stay.

    \b
    Example:
      warren dlq replay emails --header tenant=acme --rate 50
    """
    from warren.cli import session
    from warren.cli.commands.dlq.replay import replay_dead_letters

    session.run(access, lambda s: replay_dead_letters(s, queue, from_, options))


@app.command()
@with_option_groups
def drop(queue: Origin, options: TransferOptions, access: Access, from_: From = None) -> None:
    """Discard a Queue's dead letters for good. It counts them and asks first.

    \b
    Example:
      warren dlq drop emails --reason expired
    """
    from warren.cli import session
    from warren.cli.commands.dlq.replay import drop_dead_letters

    session.run(access, lambda s: drop_dead_letters(s, queue, from_, options))


def move(
    source: Annotated[str, typer.Argument(metavar="FROM", help=_EITHER, autocompletion=completion.queues)],
    target: Annotated[str, typer.Argument(metavar="TO", help=_EITHER, autocompletion=completion.queues)],
    options: SendOptions,
    access: Access,
) -> None:
    """Move messages from one queue to another, those that wait for a retry included.

    One of the two may be a queue with no resource, such as a retained one, in the other's vhost.

    \b
    Example:
      warren move emails emails-v2
    """
    from warren.cli import session
    from warren.cli.commands.dlq.replay import move_messages

    session.run(access, lambda s: move_messages(s, source, target, options))


def publish(
    queue: Queue,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file of JSON Lines, or - for standard input.")],
    options: PublishOptions,
    access: Access,
) -> None:
    """Publish messages from a file to one Queue, and to no other queue.

    Each line is a message, such as {"body": "hello"} or a line of dlq export. All lines are checked first.

    \b
    Example:
      warren publish emails failed.jsonl
    """
    from warren.cli import session
    from warren.cli.commands.dlq.publish import publish_file

    session.run(access, lambda s: publish_file(s, queue, file, options))
