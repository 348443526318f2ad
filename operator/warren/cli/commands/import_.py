"""`warren import`: other tools' descriptions of a topology, as Warren's manifests."""

import sys
from collections import Counter
from typing import Annotated

import typer

from warren.cli.options import Files, broker_ref, checked_namespace, rabbitmq_version
from warren.cli.output import counted, note
from warren.operations.errors import Failure


def import_(
    files: Files,
    rabbitmq: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            callback=rabbitmq_version,
            help="The RabbitMQ that the manifests are for; by default the export's.",
        ),
    ] = None,
    vhost: Annotated[
        str | None, typer.Option(metavar="NAME", help="The vhost of an export or a KEDA trigger that names none.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace of resources that have none.")
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="[NAMESPACE/]NAME", help="Write this brokerRef; by default none is written.")
    ] = None,
    cluster: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAMESPACE/]NAME", help="Take only the Topology Operator's resources for this RabbitmqCluster."
        ),
    ] = None,
    users: Annotated[
        bool, typer.Option("--users", help="Convert users too. Each then needs a Secret with its password.")
    ] = False,
    secrets: Annotated[
        bool,
        typer.Option("--secrets", help="Write Secrets with an export's URIs, passwords and hashes. Keep them safe."),
    ] = False,
) -> None:
    """Convert a definitions export, or Topology Operator and KEDA manifests.

    The manifests go to standard output, and notes to standard error. Exits with 1 if something that affects
    messages could not be carried over, or if there was nothing to write.

    \b
    Example:
      warren import definitions.json > topology.yaml
    """
    from warren.importers.convert import Options, convert
    from warren.importers.schema import BadInput, Input
    from warren.importers.source import Level
    from warren.manifests.documents import read_documents
    from warren.manifests.loading import fail_on
    from warren.manifests.writing import to_yaml

    namespace = checked_namespace(namespace, "--namespace")
    options = Options(rabbitmq, vhost, namespace, broker_ref(broker), cluster or (), users, secrets)
    documents, unreadable = read_documents(files)
    fail_on(unreadable)
    try:
        manifests, notes = convert([Input(each.body, each.location) for each in documents], options)
    except BadInput as error:
        fail_on(error.problems)
        raise
    for manifest in manifests:
        sys.stdout.buffer.write(f"---\n{to_yaml(manifest)}".encode())
    for each in notes:
        note(": ".join(filter(None, (each.place, each.level, each.message))))
    kinds = Counter(manifest["kind"] for manifest in manifests)
    note(f"Wrote {', '.join(counted(count, kind) for kind, count in kinds.items()) or 'nothing'}.")
    if any(each.level is Level.LOST for each in notes):
        raise Failure(f"The manifests do not behave quite as the source does: see the lines with '{Level.LOST}'.")
    if not manifests:
        raise Failure("Nothing in the files could become a resource. Any notes above say why.")
