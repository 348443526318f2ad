"""`warren audit`: what is wrong with a whole RabbitMQ. It only reads, and needs no manifests."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from warren.cli.options import Access, BrokerName, Format, Output, broker_ref, rabbitmq_version
from warren.cli.output import counted, print_json, say
from warren.operations.errors import Failure

if TYPE_CHECKING:
    from warren.audit.inventory import Inventory
    from warren.audit.report import Finding, Report
    from warren.operations.session import Session

_MOST_SHOWN = 5


def audit(
    access: Access,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="A definitions export, or - for standard input.")
    ] = None,
    rabbitmq: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            callback=rabbitmq_version,
            help="Add what blocks or changes in an upgrade to this version.",
        ),
    ] = None,
    broker: BrokerName = None,
    everything: Annotated[
        bool, typer.Option("--all", help="List every finding and name, not just the first few.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if there is a finding.")] = False,
    output: Format = Output.text,
) -> None:
    """Find where a RabbitMQ loses messages, and what blocks its upgrade.

    Reads a definitions export; or the broker at --management-url, with no cluster; or else a Broker of the cluster.
    It changes nothing.

    \b
    Example:
      warren audit --management-url http://guest:guest@localhost:15672 --rabbitmq 4.3
    """
    from warren.audit import report as reports

    if file and broker:
        raise typer.BadParameter("Give a file or a Broker, not both.", param_hint="--broker")
    report = reports.audit(_read_file(file) if file else _read_live(access, broker), rabbitmq)
    if output is Output.json:
        findings = list(map(_as_json, report.findings))
        counts = {"vhosts": report.vhosts, "queues": report.queues}
        print_json({"rabbitmq": report.release, **counts, "findings": findings, "unseen": report.unseen})
    else:
        say(*_lines(report, None if everything else _MOST_SHOWN))
    raise typer.Exit(int(strict and bool(report.findings)))


def _read_file(file: str) -> "Inventory":
    from warren.audit import definitions
    from warren.importers.schema import BadInput, Input
    from warren.manifests.documents import read_documents
    from warren.manifests.loading import fail_on

    documents, unreadable = read_documents([file])
    fail_on(unreadable)
    try:
        return definitions.read([Input(each.body, each.location) for each in documents])
    except BadInput as error:
        fail_on(error.problems)
        raise


def _read_live(access: Access, broker: str | None) -> "Inventory":
    import asyncio

    from warren.cli.session import run
    from warren.operations.audit import read_at, read_broker

    url, named = access.management_url, broker_ref(broker) or {}
    if url and not (named or access.login or access.context or access.namespace):
        if not urlsplit(url).username:
            raise Failure(
                "The management URL has no login. Write it as http://USER:PASSWORD@HOST:15672, or give --broker to "
                "use that Broker's."
            )
        return asyncio.run(read_at(url))
    found = []

    async def read(session: "Session") -> None:
        found.append(await read_broker(session, named.get("namespace"), named.get("name")))

    run(access, read)
    return found[0]


def _as_json(finding: "Finding") -> dict[str, object]:
    return {
        "severity": finding.reason.severity,
        "reason": finding.reason.name,
        "vhost": finding.vhost,
        "objects": [key._asdict() for key in finding.objects],
        "message": finding.message,
        "remedy": finding.reason.remedy,
    }


def _wrapped(text: str, indent: int) -> list[str]:
    margin = " " * indent
    return textwrap.wrap(
        text, 110, initial_indent=margin, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
    )


def _subject(finding: "Finding", most: int | None) -> str:
    by_kind = groupby(finding.objects[:most], key=lambda key: key.kind)
    shown = "; ".join(f"{kind} {', '.join(repr(key.name) for key in keys)}" for kind, keys in by_kind)
    more = len(finding.objects[most:]) if most else 0
    return f"{shown}{f' and {more:,} more' if more else ''} in vhost {finding.vhost!r}" if shown else "the cluster"


def _lines(report: "Report", most: int | None) -> Iterator[str]:
    severities = Counter(finding.reason.severity for finding in report.findings)
    totals = ", ".join(f"{count:,} {severity}" for severity, count in severities.items())
    size = f"{counted(report.vhosts, 'vhost')}, {counted(report.queues, 'queue')}"
    outcome = f"{counted(len(report.findings), 'finding')} ({totals})" if totals else "no findings"
    yield f"RabbitMQ {report.release or 'of unknown version'}, {size}: {outcome}"
    for reason, group in groupby(report.findings, key=lambda finding: finding.reason):
        findings = list(group)
        yield from ("", f"{reason.severity.upper()}: {reason.name}")
        for finding in findings[:most]:
            yield from (*_wrapped(f"{_subject(finding, most)}:", 2), *_wrapped(finding.message, 4))
        if most and findings[most:]:
            yield f"  {len(findings) - most:,} more like these, which --all lists."
        yield from _wrapped(f"Remedy: {reason.remedy}", 2)
    if report.unseen:
        yield from ("", "Not seen:", *(line for each in report.unseen for line in _wrapped(each, 2)))
