"""`warren export`: manifests as a definitions file, for a RabbitMQ with no Kubernetes beside it."""

from typing import Annotated

import typer

from warren.cli.options import BrokerName, DefaultNamespace, Files, broker_ref, rabbitmq_version
from warren.cli.output import note, print_json


def export(
    files: Files,
    rabbitmq: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION", callback=rabbitmq_version, help="The RabbitMQ that will load it; by default the newest."
        ),
    ] = None,
    admin: Annotated[
        str | None,
        typer.Option(
            metavar="USER:PASSWORD", envvar="WARREN_EXPORT_ADMIN", help="Add an administrator with all permissions."
        ),
    ] = None,
    secrets: Annotated[
        bool, typer.Option("--secrets", help="Take passwords and links' URIs from the Secrets among the files.")
    ] = False,
    broker: BrokerName = None,
    namespace: DefaultNamespace = "default",
) -> None:
    """Print a definitions file that gives an empty RabbitMQ what the operator would.

    It needs no cluster. Notes go to standard error. If a resource would not become Ready, it prints no file and exits
    with 1.

    \b
    Example:
      warren export topology/ --rabbitmq 4.2 --admin guest:guest > definitions.json
    """
    import asyncio

    from warren.api.kinds import BROKER
    from warren.api.resource import Ref
    from warren.importers.neighbours import Neighbours
    from warren.importers.schema import Input
    from warren.manifests.loading import fail_on, load_valid
    from warren.operations.export import planning

    user, _, password = (admin or "").partition(":")
    if admin is not None and not (user and password):
        raise typer.BadParameter("Give a name and a password, such as guest:guest.", param_hint="--admin")
    named, manifests = broker_ref(broker), load_valid(files, namespace)
    options = planning.Options(
        rabbitmq,
        Ref(BROKER.name, named.get("namespace", namespace), named["name"]) if named else None,
        Neighbours((Input(each.body, each.location) for each in manifests.others if secrets), namespace),
        (user, password) if admin else None,
    )
    result = asyncio.run(planning.export(manifests.resources, options))
    fail_on(f"{manifests.documents[ref].start}: {ref}: {problem}" for ref, problem in result.problems.items())
    print_json(result.definitions)
    for ref, message in result.unsupported.items():
        note(f"{ref}: {message}")
    how = "Add its Secret to the files" + ("" if secrets else ", and give --secrets")
    for ref in result.without_password:
        note(f"{ref} has no password. {how}.")
    for ref in result.without_uris:
        note(f"{ref} is left out, as it has no URIs. {how}.")
    if not admin:
        note("RabbitMQ makes no default user when it loads definitions at boot. --admin USER:PASSWORD adds one.")
