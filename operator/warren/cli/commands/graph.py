"""`warren graph`: the topology as a diagram's source."""

import sys
from typing import Annotated, Literal

import typer

from warren.cli.options import DefaultNamespace, Files
from warren.operations.errors import Failure

Format = Literal["mermaid", "dot"]


def graph(
    files: Files,
    output: Annotated[Format, typer.Option("--output", "-o", "--format", help="The diagram's language.")] = "mermaid",
    vhost: Annotated[str | None, typer.Option(metavar="NAME", help="Draw only this vhost.")] = None,
    namespace: DefaultNamespace = "default",
) -> None:
    """Draw exchanges, queues, dead-letter routes and workers, as Mermaid or DOT.

    \b
    Example:
      warren graph topology/ -o dot | dot -Tsvg > topology.svg
    """
    from warren.manifests import diagram
    from warren.manifests.graph import build
    from warren.manifests.layout import Layout
    from warren.manifests.loading import load_valid

    drawn = build(Layout(load_valid(files, namespace).resources), vhost)
    if not drawn.nodes:
        where = "" if vhost is None else f" in vhost {vhost!r}"
        raise Failure(f"Nothing to draw: the files have no Queue, Exchange, Binding or Worker{where}.")
    # UTF-8 whatever the locale, as that is what the renderers read.
    sys.stdout.buffer.write((diagram.dot if output == "dot" else diagram.mermaid)(drawn).encode())
