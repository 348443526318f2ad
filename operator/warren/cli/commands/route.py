"""`warren route`: the queues that a message would reach."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warren.cli.options import DefaultNamespace, Files, Format, Output
from warren.cli.output import note, print_json, say
from warren.operations.errors import Failure

if TYPE_CHECKING:
    from warren.manifests.layout import Layout, Scope


def route(
    files: Files,
    exchange: Annotated[
        str,
        typer.Option("--exchange", "-x", metavar="NAME", help="Its name on the broker; '' is the default exchange."),
    ],
    key: Annotated[str, typer.Option("--key", "-k", metavar="KEY", help="The routing key.")] = "",
    header: Annotated[
        list[str] | None,
        typer.Option(
            "--header", "-H", metavar="K=V", help="A header. V is JSON if it can be, such as 5 or true, else text."
        ),
    ] = None,
    vhost: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if several have the exchange.")] = None,
    namespace: DefaultNamespace = "default",
    output: Format = Output.text,
) -> None:
    """List the queues that a message reaches, without a broker.

    Follows exchange-to-exchange bindings and alternate exchanges.

    \b
    Example:
      warren route topology/ --exchange orders --key eu.paid --header priority=5
    """
    from warren.manifests.layout import Layout
    from warren.manifests.loading import load_valid
    from warren.topology.flow.routing import parse_header

    try:
        headers = dict(map(parse_header, header or ()))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--header") from None
    layout = Layout(load_valid(files, namespace).resources)
    scope = _scope(layout, exchange, vhost, namespace)
    found = scope.flow.router.route(exchange, key, headers)
    queues = sorted(found.queues)
    if output is Output.json:
        print_json({"vhost": scope.vhost, "queues": queues, "unknownExchanges": sorted(found.unknown)})
    else:
        say(*queues)
    for queue in queues:
        for shovel in scope.flow.draining(queue):
            onward = scope.flow.shovelled(shovel, key)
            ends = ", ".join(map(repr, scope.flow.reached(onward))) or "no known queue" if onward else "its URI"
            note(f"The shovel {shovel.name!r} moves it on from {queue!r} to {ends}.")
    for name in _compared_with_another_type(scope, headers):
        note(f'A binding has {name!r} with the same spelling but another type, and 5 does not match "5".')
    if found.unknown:
        raise Failure(
            f"The message also reaches {', '.join(map(repr, sorted(found.unknown)))}, and where it goes from there "
            "is not known: the files do not declare that exchange, or a plugin does its routing."
        )
    if not queues:
        note("No queue gets this message: RabbitMQ drops it, or returns it if it is mandatory.")


def _compared_with_another_type(scope: "Scope", headers: dict[str, Any]) -> set[str]:
    return {
        name
        for binding in scope.bindings
        for name, value in binding.arguments.items()
        if name in headers and (value == json.dumps(headers[name]) or headers[name] == json.dumps(value))
    }


def _scope(layout: "Layout", exchange: str, vhost: str | None, namespace: str) -> "Scope":
    from warren.topology.flow.routing import BUILT_IN
    from warren.topology.model.objects import Key

    start = Key("exchange", exchange)
    everywhere = exchange == "" or start in BUILT_IN
    within = [scope for scope in layout.scopes.values() if vhost in (None, scope.vhost)]
    scopes = [scope for scope in within if everywhere or start in scope.entities]
    if not scopes:
        names = {w.main.entity.key for scope in within for w in scope.resources if w.main}
        known = ", ".join(sorted(repr(each.name) for each in names if each.kind == "exchange")[:20])
        where = "" if vhost is None else f" in vhost {vhost!r}"
        raise Failure(f"The files declare no {start}{where}." + (f" They have {known}." if known else ""))
    if len({scope.vhost for scope in scopes}) == 1:
        scopes = [s for s in scopes if any(w.resource.namespace == namespace for w in s.resources)] or scopes
    if len(scopes) > 1:
        titles = "; ".join(map(layout.title, scopes))
        raise Failure(f"Several vhosts have the {start}: {titles}. Choose with --vhost, and between Brokers with -n.")
    entity = scopes[0].entities.get(start) or BUILT_IN.get(start)
    if entity and entity.internal:
        raise Failure(f"The {start} is internal, so RabbitMQ refuses to publish to it. Start at one that leads there.")
    return scopes[0]
