"""`warren validate`: the API server's verdict without a cluster, and what only shows between resources."""

from typing import Annotated

import typer

from warren.cli.options import DefaultNamespace, Files, Format, Output, rabbitmq_version
from warren.cli.output import counted, print_json, say


def validate(
    files: Files,
    namespace: DefaultNamespace = "default",
    allow_dangling: Annotated[
        bool, typer.Option("--allow-dangling", help="Only warn of references to what the files do not declare.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    rabbitmq: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            callback=rabbitmq_version,
            help="Fail on what this RabbitMQ refuses; by default on what every supported version does.",
        ),
    ] = None,
    output: Format = Output.text,
) -> None:
    """Check manifests without a cluster or a broker.

    Finds what the API server or RabbitMQ would refuse, dangling references, duplicate claims and dead-letter cycles.

    \b
    Example:
      warren validate topology/
    """
    from warren.manifests.broker_rules import check_for_broker
    from warren.manifests.layout import Layout
    from warren.manifests.lint import Severity, check
    from warren.manifests.loading import load
    from warren.manifests.renamed import check_renamed
    from warren.topology.report.refusals import versions_meant

    manifests = load(files, namespace)
    lenient = {Severity.WARNING, Severity.DANGLING} if allow_dangling else {Severity.WARNING}
    layout = Layout(manifests.resources)
    found = (
        *check(layout, lambda ref: manifests.documents[ref].start),
        *check_for_broker(layout, versions_meant(rabbitmq)),
        *check_renamed(layout, manifests.others),
    )
    findings = [
        manifests.diagnostic(finding.ref, finding.problem, warning=finding.severity in lenient)
        for finding in found
        if manifests.complete or finding.severity is not Severity.DANGLING
    ]
    diagnostics = sorted(manifests.errors + findings, key=lambda each: each.location)
    warnings = sum(each.warning for each in diagnostics)
    errors = len(diagnostics) - warnings
    failed = bool(errors or (strict and warnings))
    if output is Output.json:
        problems = [
            {**each.location._asdict(), "severity": "warning" if each.warning else "error", "message": each.message}
            for each in diagnostics
        ]
        print_json({"valid": not failed, "resources": len(manifests.resources), "problems": problems})
    else:
        counts = {"resource": len(manifests.resources), "error": errors, "warning": warnings}
        say(*map(str, diagnostics), ", ".join(counted(count, noun) for noun, count in counts.items()))
    raise typer.Exit(int(failed))
