"""The `warren` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import re
import sys
from typing import Annotated

import typer

from warren import __version__
from warren.cli.commands.audit import audit
from warren.cli.commands.dashboard import dashboard
from warren.cli.commands.dlq import command as dlq
from warren.cli.commands.drain import drain
from warren.cli.commands.export import export
from warren.cli.commands.graph import graph
from warren.cli.commands.import_ import import_
from warren.cli.commands.new.command import new
from warren.cli.commands.plan.command import plan
from warren.cli.commands.replace.command import replace
from warren.cli.commands.route import route
from warren.cli.commands.run import run
from warren.cli.commands.sandbox import demo, sandbox
from warren.cli.commands.status.command import status
from warren.cli.commands.validate import validate
from warren.cli.options import with_option_groups
from warren.manifests.errors import ManifestError
from warren.operations.errors import Failure
from warren.wording import printable

_KUBECTL_FLAG = re.compile(
    r"(?P<bare>-[no]|--(namespace|context|output))|-[no].+|--(namespace|context|output)=.*|-A|--all-namespaces"
)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    audit,
    new,
    import_,
    export,
    validate,
    route,
    graph,
    plan,
    status,
    dashboard,
    dlq.move,
    dlq.publish,
    replace,
    drain,
    run,
    sandbox,
    demo,
):
    app.command(command.__name__.rstrip("_"))(with_option_groups(command))
app.add_typer(dlq.app, name="dlq")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"warren {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """RabbitMQ queues, routing and workers as Kubernetes resources.

    \b
    Example:
      warren demo
    """


def command_first(arguments: list[str]) -> list[str]:
    """kubectl takes `-n team` before the command as well as after it, so the same goes here."""
    count = 0
    while count < len(arguments) and (flag := _KUBECTL_FLAG.fullmatch(arguments[count])):
        count += 2 if flag["bare"] else 1
    rest = arguments[count:]
    end = rest.index("--") if "--" in rest else len(rest)
    return [*rest[:end], *arguments[:count], *rest[end:]] if rest else arguments


def main() -> None:
    atexit.register(gc.freeze)  # Python's last collection would take a sixth of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Any name may turn up, whatever the terminal can show.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(command_first(sys.argv[1:]))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # As in `warren status | head`. Python would try to flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(1)
    except (Failure, ManifestError) as failure:
        message = printable(str(failure), keep="\n")
        print(f"error: {message}", file=sys.stderr)
        sys.exit(1)
