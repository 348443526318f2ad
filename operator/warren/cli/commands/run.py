"""`warren run`: the operator."""

from typing import Annotated, Literal

import typer

from warren.api.syntax import is_namespace
from warren.operations.errors import Failure

LogLevel = Literal["debug", "info", "warning", "error"]


def _address(listen: str) -> tuple[str, int]:
    host, colon, port = listen.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise typer.BadParameter("must be HOST:PORT, such as 127.0.0.1:8080 or :8080", param_hint="--listen")
    return host.strip("[]"), int(port)


def run(
    namespace: Annotated[
        list[str] | None,
        typer.Option("--namespace", "-n", metavar="NS", help="Watch only this namespace. May be repeated."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics here.")
    ] = None,
    leader_elect: Annotated[bool, typer.Option("--leader-elect", help="Act only while holding a Lease.")] = False,
    lease: Annotated[str, typer.Option(metavar="[NS/]NAME", help="The Lease for --leader-elect.")] = "warren",
    context: Annotated[str | None, typer.Option(help="The kubeconfig context.")] = None,
    log_format: Annotated[Literal["text", "json"], typer.Option(help="How to write logs.")] = "text",
    log_level: Annotated[LogLevel, typer.Option(help="The least level to log.")] = "info",
) -> None:
    """Run the operator.

    \b
    Example:
      warren run --listen 127.0.0.1:8080
    """
    address = _address(listen) if listen else None
    for name in namespace or ():
        if not is_namespace(name):
            raise typer.BadParameter(f"{name!r} is no namespace: repeat the option for each", param_hint="--namespace")
    if not all(map(is_namespace, lease.split("/", 1))):
        raise typer.BadParameter("must be NAME or NAMESPACE/NAME, such as warren/warren", param_hint="--lease")

    import gc
    from asyncio.sslproto import SSLProtocol

    from warren.cli import session
    from warren.runtime import app, logs

    logs.configure(log_level, log_format)
    # A pass makes many short-lived objects. By default the collector would walk all that is imported, again and again.
    gc.freeze()
    # asyncio and Kopf leave cycles for each connection and event. By default, those that lived for a while would wait
    # hours for a collection of their generation. A full one still waits until the heap has grown by a quarter.
    gc.set_threshold(5_000, 0, 0)
    # Each watch has a TLS connection, and after an outage the dead ones linger beside the new. With asyncio's buffer of
    # 256 KiB for each, every outage could raise the process's memory by megabytes. A TLS record has 16 KiB at most.
    SSLProtocol.max_size = 32 * 1024
    options = app.Options(tuple(dict.fromkeys(namespace or ())), context, address, leader_elect, lease)
    try:
        session.complete(app.run(options))
    except OSError as error:
        if address is None:
            raise
        raise Failure(f"Cannot listen on {listen}: {error.strerror}. Choose another --listen.") from None
