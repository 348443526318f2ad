"""`warren dashboard`. It imports the server when it runs, since the operator's image does not have it."""

import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from warren.cli.options import Access
from warren.cli.output import note, say
from warren.operations.errors import Failure

if TYPE_CHECKING:
    from warren.operations.session import Session


def dashboard(
    access: Access,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", show_default=False, help="A free one by default.")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse to replay, mend or drop messages.")] = False,
) -> None:
    """See the topology and its problems, and work dead letters, in a browser.

    It serves on loopback until Ctrl-C, with your own rights, and prints an address that holds a token. It shows every
    namespace if you may list them all, unless you give --namespace or --login. It is the extra warren[dashboard].

    \b
    Example:
      warren dashboard -n shop --read-only
    """
    if not find_spec("warren.dashboard"):
        raise Failure(
            "This command needs the extra warren[dashboard], which the operator's image leaves out. Install Warren "
            "on your own machine with [dashboard] after its name or path, as in: pip install '.[dashboard]'"
        )
    from warren.cli import session

    is_narrowed = bool(access.namespace or access.login)
    session.run(access, lambda s: _serve(s, port, is_narrowed=is_narrowed, read_only=read_only, browser=not no_browser))


async def _serve(session: "Session", port: int, *, is_narrowed: bool, read_only: bool, browser: bool) -> None:
    import asyncio
    import threading
    import webbrowser

    from warren.cli.terminal import note_stopping, on_interrupt
    from warren.dashboard.server import Dashboard, serving

    all_namespaces = not is_narrowed and await session.sees_all_namespaces()
    pages, interrupted = Dashboard(session, all_namespaces=all_namespaces, read_only=read_only), asyncio.Event()
    with on_interrupt(interrupted.set):
        async with serving(pages, port) as served:
            say(served.address)
            sys.stdout.flush()
            scope = "all namespaces" if all_namespaces else f"namespace {session.namespace}"
            note(f"That is the dashboard for {scope}. Whoever has the address acts with your rights. Ctrl-C ends it.")
            if browser:  # Some browsers return only when they are closed.
                threading.Thread(target=webbrowser.open, args=[served.launch_address()], daemon=True).start()
            await interrupted.wait()
            if pages.tasks.to_announce():
                note_stopping()
