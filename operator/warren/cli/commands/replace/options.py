"""The options of `warren replace`."""

from dataclasses import dataclass
from typing import Annotated

import typer

_TIMEOUT = "Seconds to wait for the operator, for consumers to finish their messages, and for an alarm to end."


@dataclass(frozen=True)
class ReplaceOptions:
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")] = False
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask no question.")] = False
    timeout: Annotated[int, typer.Option(min=1, metavar="N", help=_TIMEOUT)] = 300
