"""Prints the overview or one queue, once or again and again."""

import dataclasses
import functools
import sys
import time
from typing import Any, NamedTuple

import typer
from pydantic.alias_generators import to_camel
from rich.live import Live
from rich.text import Text

from warren.cli.commands.status.one_queue import queue_lines
from warren.cli.commands.status.overview import overview_lines
from warren.cli.options import Output
from warren.cli.output import print_json, say
from warren.diagnosis.report import Diagnosis, QueueDiagnosis
from warren.operations.diagnose.observer import Observer
from warren.operations.diagnose.watching import diagnoses
from warren.operations.session import Session
from warren.wording import printable

_json_key = functools.cache(to_camel)


class Options(NamedTuple):
    queue: str | None
    all_namespaces: bool
    everything: bool
    output: Output
    watch: bool


def as_json(view: Diagnosis | QueueDiagnosis) -> dict[str, Any]:
    return dataclasses.asdict(view, dict_factory=lambda items: {_json_key(key): value for key, value in items})


async def show(session: Session, options: Options) -> None:
    views = diagnoses(Observer(session, all_namespaces=options.all_namespaces), options.queue)

    def lines(view: Diagnosis | QueueDiagnosis) -> list[str]:
        if isinstance(view, QueueDiagnosis):
            found = queue_lines(view)
        else:
            namespace = None if options.all_namespaces else session.namespace
            found = overview_lines(view, namespace, everything=options.everything)
        return [*found, "", "Could not read:", *(f"  {line}" for line in view.unread)] if view.unread else found

    if options.watch and options.output is Output.text and sys.stdout.isatty():
        with Live(screen=True, auto_refresh=False) as live:
            async for view in views:
                screen = [f"{time.strftime('%H:%M:%S')}  Ctrl-C ends this.", *lines(view)]
                live.update(Text("\n".join(map(printable, screen))), refresh=True)
    shown = None
    async for view in views:
        if view != shown and options.output is Output.json:
            print_json(as_json(view), indent=None if options.watch else 2)
        elif view != shown:
            say(*([""] if shown else []), *lines(view))
            sys.stdout.flush()
        shown = view
        if not options.watch:
            raise typer.Exit(1 if view.unread else 0)
