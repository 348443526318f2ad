"""The options that `warren dlq`, `warren move` and `warren publish` share."""

import contextlib
import enum
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from warren import clock
from warren.cli.options import Format, Output

if TYPE_CHECKING:
    from warren.messages.selection import Selection


class DeathReason(enum.StrEnum):
    rejected = "rejected"
    delivery_limit = "delivery_limit"
    expired = "expired"
    maxlen = "maxlen"
    unknown = "unknown"


def _key_value_pairs(headers: list[str] | None) -> list[str] | None:
    if any(header.find("=") < 1 for header in headers or ()):
        raise typer.BadParameter("must be KEY=VALUE, such as tenant=acme")
    return headers


def _positive(rate: float | None) -> float | None:
    if rate is not None and not 0 < rate < 1e9:
        raise typer.BadParameter("must be a number of messages a second above 0, such as 50 or 0.5")
    return rate


def _moment(text: str) -> datetime:
    from warren.api.units import seconds

    with contextlib.suppress(ValueError):
        return datetime.fromtimestamp(clock.wall(), UTC) - timedelta(seconds=seconds(text))
    with contextlib.suppress(ValueError):
        if (time := datetime.fromisoformat(text.upper())).tzinfo:
            return time
    raise typer.BadParameter("must be a time ago, such as 90m or 2d, or a time with its zone: 2026-03-02T09:00:00Z")


def _not_empty(text: str | None) -> str | None:
    if text == "":  # As from a shell variable that is not set. It would select every message.
        raise typer.BadParameter("must not be empty")
    return text


def _grouping(by: str) -> str:
    from warren.messages.summary import grouping

    try:
        grouping(by)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return by


_REASON = f"Only messages that died of this: {', '.join(DeathReason)}. May be repeated."
_HEADER = "Only messages with this header. May be repeated."
_ID = "Only the message with this ID, as dlq list shows it. May be repeated."
_ROUTING_KEY = "Only messages whose original routing key matches this topic pattern, such as order.#"
_SINCE = "Only messages that last died at or after this: a time ago, such as 2h, or an RFC 3339 time."
_UNTIL = "Only messages that last died before this."
_BODY = "Only messages with this text in their body."
_KEEP_KEY = "Whether consumers see each message's original routing key, or else the queue's name."
_BY = "What to group by: routing-key, reason, type, hour or header:NAME."

By = Annotated[str, typer.Option("--by", metavar="KEY", callback=_grouping, help=_BY)]
Force = Annotated[bool, typer.Option("--force", help="Go on where a queue's limits can destroy messages.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count what would be done, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask no question.")]


@dataclass(frozen=True)
class Selectors:
    id: Annotated[list[str] | None, typer.Option("--id", metavar="ID", help=_ID)] = None
    reason: Annotated[list[DeathReason] | None, typer.Option(metavar="WHY", help=_REASON)] = None
    header: Annotated[list[str] | None, typer.Option(metavar="K=V", callback=_key_value_pairs, help=_HEADER)] = None
    routing_key: Annotated[str | None, typer.Option(metavar="PATTERN", help=_ROUTING_KEY)] = None
    since: Annotated[datetime | None, typer.Option(metavar="TIME", parser=_moment, help=_SINCE)] = None
    until: Annotated[datetime | None, typer.Option(metavar="TIME", parser=_moment, help=_UNTIL)] = None
    body_contains: Annotated[str | None, typer.Option(metavar="TEXT", callback=_not_empty, help=_BODY)] = None
    force: Force = False

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise typer.BadParameter("--since must be earlier than --until, as in --since 2h --until 1h")

    def selection(self) -> "Selection":
        from warren.messages.selection import Selection

        return Selection(
            reasons=tuple(self.reason or ()),
            headers=tuple(header.partition("=")[::2] for header in self.header or ()),
            ids=frozenset(self.id or ()),
            routing_key=self.routing_key,
            since=self.since,
            until=self.until,
            body_contains=os.fsencode(self.body_contains) if self.body_contains else None,
        )


@dataclass(frozen=True)
class ReadOptions(Selectors):
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many messages.")] = None


@dataclass(frozen=True)
class TransferOptions(ReadOptions):
    rate: Annotated[float | None, typer.Option(metavar="N", callback=_positive, help="Messages a second.")] = None
    dry_run: DryRun = False
    yes: Yes = False
    output: Format = Output.text


@dataclass(frozen=True)
class SendOptions(TransferOptions):
    keep_key: Annotated[bool, typer.Option("--keep-key/--no-keep-key", help=_KEEP_KEY)] = True


@dataclass(frozen=True)
class PublishOptions:
    from_line: Annotated[int, typer.Option(min=1, metavar="N", help="Skip the lines before this one.")] = 1
    dry_run: DryRun = False
    yes: Yes = False
    force: Force = False
    output: Format = Output.text
