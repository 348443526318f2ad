"""Prints the overview or one queue, once or again and again."""

import asyncio
import dataclasses
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

import typer
from pydantic.alias_generators import to_camel
from rich.live import Live
from rich.text import Text

from warren.cli.commands.status import views
from warren.cli.commands.status.one_queue import QueueView, number, queue_lines
from warren.cli.commands.status.overview import RETAINED, Overview, Problem, Row, WorkerReplicas
from warren.cli.options import Output
from warren.cli.output import counted, print_json, printable, say, table
from warren.kube.errors import KubeError
from warren.operations.connection import explain
from warren.operations.errors import Failure
from warren.operations.session import Session

WATCH_SECONDS = 2.0
_NAMES_SHOWN = 3


def as_json(view: Overview | QueueView) -> dict[str, Any]:
    return dataclasses.asdict(view, dict_factory=lambda items: {to_camel(key): value for key, value in items})


def _problems(problems: tuple[Problem, ...], all_namespaces: bool) -> list[str]:
    grouped: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for p in problems:
        grouped[p.kind, p.reason, p.message].append(f"{p.namespace}/{p.name}" if all_namespaces else p.name)
    lines = []
    for (kind, reason, message), names in grouped.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        lines.append(f"  {kind} {', '.join(names[:_NAMES_SHOWN])}{more}: {reason}. {message}")
    return lines


def _worker(worker: WorkerReplicas) -> str:
    text = f"{worker.name} {number(worker.replicas)}/{number(worker.desired_replicas)}"
    ready = worker.ready_replicas
    return f"{text} ({ready} ready)" if ready is not None and ready < (worker.replicas or 0) else text


def _cells(row: Row) -> dict[str, str | None]:
    return {
        "NAMESPACE": row.namespace,
        "QUEUE": row.name or row.queue,
        "VHOST": row.vhost,
        "STATUS": row.status,
        "READY": number(row.ready),
        "UNACKED": number(row.unacknowledged),
        "DELAYED": number(row.delayed),
        "CONSUMERS": number(row.consumers),
        "DEAD": number(row.dead_letters) if row.dead_letter_queue else None,
        "WORKERS": ", ".join(map(_worker, row.workers)) or None,
    }


def overview_lines(view: Overview, namespace: str | None) -> list[str]:
    """`namespace` is None for all of them."""
    rows = view.queues
    retained = sum(row.status == RETAINED for row in rows)
    # Queues may share a dead-letter queue.
    dead = sum({(row.broker, row.vhost, row.dead_letter_queue): row.dead_letters or 0 for row in rows}.values())
    parts = [counted(len(rows) - retained, "Queue") + (f" in namespace {namespace}" if namespace else "")]
    parts += [counted(count, noun) for count, noun in ((len(view.problems), "problem"), (dead, "dead letter")) if count]
    lines = [", ".join(parts) + (f", {retained:,} retained" if retained else "")]
    if view.problems:
        lines += ["", "Problems:", *_problems(view.problems, namespace is None)]
    if rows:
        useful = {
            "NAMESPACE": namespace is None,
            "VHOST": len({row.vhost for row in rows} - {None}) > 1,
            "DELAYED": any(row.delayed for row in rows),
        }
        cells = list(map(_cells, rows))
        headings = [heading for heading in cells[0] if useful.get(heading, True)]
        lines += ["", *table(headings, ([row[heading] for heading in headings] for row in cells))]
    if retained:
        lines += ["", "A retained queue has no resource, but keeps filling. Apply its manifest again, or delete it."]
    if view.retained:
        lines += [
            "",
            "Retained, and still in effect with no resource. Apply the manifest again, or delete it on RabbitMQ:",
        ]
        lines += [
            f"  {each.kind} {each.name!r} in vhost {each.vhost!r} of Broker {each.broker}" for each in view.retained
        ]
    return lines


def _lines(view: Overview | QueueView, namespace: str | None) -> list[str]:
    lines = queue_lines(view) if isinstance(view, QueueView) else overview_lines(view, namespace)
    return [*lines, "", "Could not read:", *(f"  {line}" for line in view.unread)] if view.unread else lines


async def _views(session: Session, queue: str | None, all_namespaces: bool) -> AsyncIterator[Overview | QueueView]:
    """An error in the first reading is raised. A later one is shown in its view, and the watch goes on."""

    async def read() -> Overview | QueueView:
        return await (views.all_queues(session, all_namespaces) if queue is None else views.one_queue(session, queue))

    view = await read()
    took = 0.0
    while True:
        yield view
        await asyncio.sleep(max(WATCH_SECONDS, 2 * took))
        if view.unread:  # A pod may have been replaced, or a password changed.
            await session.disconnect()
        start = time.monotonic()
        try:
            view = await read()
        except (KubeError, Failure) as error:
            view = Overview((), (), (explain(error) if isinstance(error, KubeError) else str(error),))
        took = time.monotonic() - start


async def show(session: Session, queue: str | None, *, all_namespaces: bool, output: Output, watch: bool) -> None:
    namespace = None if all_namespaces else session.namespace
    if watch and output is Output.text and sys.stdout.isatty():
        with Live(screen=True, auto_refresh=False) as live:
            async for view in _views(session, queue, all_namespaces):
                lines = [f"{time.strftime('%H:%M:%S')}  Ctrl-C ends this.", *_lines(view, namespace)]
                live.update(Text("\n".join(map(printable, lines))), refresh=True)
    shown = None
    async for view in _views(session, queue, all_namespaces):
        if view != shown and output is Output.json:
            print_json(as_json(view), indent=None if watch else 2)
        elif view != shown:
            say(*([""] if shown else []), *_lines(view, namespace))
            sys.stdout.flush()
        shown = view
        if not watch:
            raise typer.Exit(1 if view.unread else 0)
