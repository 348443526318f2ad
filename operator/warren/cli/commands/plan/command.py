"""`warren plan`."""

import enum
from typing import TYPE_CHECKING, Annotated

import typer

from warren.cli.options import Access, Files
from warren.cli.output import print_json, say

if TYPE_CHECKING:
    from warren.operations.session import Session


class Form(enum.StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


def plan(
    files: Files,
    access: Access,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 on a warning, or if a resource would not be Ready.")
    ] = False,
    steps: Annotated[
        bool, typer.Option("--steps", help="Also list each write, with Warren's own bindings and policies.")
    ] = False,
    output: Annotated[Form, typer.Option("--output", "-o", help="How to print the result.")] = Form.text,
) -> None:
    """Show what applying these files would do to each resource and its messages.

    It runs the operator's own planner. Nothing is written, to RabbitMQ or to Kubernetes.

    \b
    Example:
      warren plan topology.yaml
    """
    from warren.cli import session
    from warren.cli.commands.plan import render
    from warren.manifests.loading import load_valid
    from warren.operations.plan.forecast import forecast

    async def show(opened: "Session") -> None:
        found = await forecast(opened, load_valid(files, opened.namespace))
        if output is Form.json:
            print_json(render.as_json(found))
        else:
            say(*(render.as_text if output is Form.text else render.as_markdown)(found, steps))
        if strict and (found.warnings or any(entry.problem for entry in found.entries)):
            raise typer.Exit(1)

    session.run(access, show)
