"""Runs a transfer in a terminal: the warnings before it, its progress bar, and Ctrl-C."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from rich import progress as bars
from rich.console import Console

from warren.cli.output import note
from warren.messages.progress import Progress
from warren.operations.errors import Failure
from warren.operations.transfer.running import Task

_REFRESH_SECONDS = 0.1


@contextlib.contextmanager
def _on_signals(handler: Callable[[int, Any], object], *numbers: int) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def interruptible() -> contextlib.AbstractContextManager[None]:
    """Let Ctrl-C end a blocking read. asyncio would wait until the read is over."""
    return _on_signals(signal.default_int_handler, signal.SIGINT)


def ask(question: str) -> None:
    """Raise unless the user says yes. It blocks the event loop, so no message may be held meanwhile."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    with interruptible():
        answer = sys.stdin.readline() if sys.stdin and not sys.stdin.closed else ""
    if not answer or not sys.stdin.isatty():
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        hint = "" if answer else " There was no answer: to go on without one, give --yes."
        raise Failure(f"Nothing was changed.{hint}")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"warning: {warning}")


def on_interrupt(*steps: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    """The first Ctrl-C or SIGTERM has the event loop take these steps. A second ends the process."""
    loop = asyncio.get_running_loop()

    def interrupted(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        for step in steps:
            loop.call_soon_threadsafe(step)

    return _on_signals(interrupted, signal.SIGINT, signal.SIGTERM)


def note_stopping() -> None:
    note("Stopping when the messages in flight are settled. Ctrl-C again stops at once.")


@contextlib.asynccontextmanager
async def in_terminal(title: str, task: Task, limit: int | None = None, *, bar: bool = True) -> AsyncIterator[None]:
    """Show the task's progress, and let Ctrl-C stop it in good order."""
    display = asyncio.create_task(_display(title, task.progress, limit, bar))
    try:
        with on_interrupt(note_stopping, task.stop):
            yield
    finally:
        display.cancel()
        await asyncio.gather(display, return_exceptions=True)


async def _display(title: str, progress: Progress, limit: int | None, show_bar: bool) -> None:
    columns = bars.TextColumn(title), bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    console, blocked, waiting = Console(stderr=True), None, None
    hidden = not (show_bar and console.is_terminal)
    # Rich would send what is printed meanwhile, such as an export, to standard error.
    with bars.Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False, disable=hidden
    ) as bar:
        task = bar.add_task(title, total=None)
        while True:
            completed, total = progress.steps(limit)
            bar.update(task, total=total or None, completed=completed, refresh=True)
            if progress.blocked and not blocked:
                note(f"RabbitMQ blocks publishers ({progress.blocked}). Waiting for that to end.")
            if progress.waiting and not waiting:
                note(progress.waiting)
            blocked, waiting = progress.blocked, progress.waiting
            await asyncio.sleep(_REFRESH_SECONDS)
