"""`warren sandbox` and `warren demo`. They import the sandbox when they run, because it is an optional extra."""

import contextlib
import signal
import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from warren.operations.errors import Failure

if TYPE_CHECKING:
    from warren.sandbox.stack import Stack

Version = Literal["3.13", "4.2", "4.3"]


def sandbox(rabbitmq: Annotated[Version, typer.Option(help="The RabbitMQ release to run.")] = "4.3") -> None:
    """Run a private Kubernetes API, RabbitMQ and operator until Ctrl-C.

    All are local processes on loopback, fetched on first use. They need neither Docker nor root.

    Example: warren sandbox --rabbitmq 4.2
    """
    with running_stack(rabbitmq) as stack, contextlib.suppress(KeyboardInterrupt):
        broker = stack.rabbitmq
        typer.echo(
            "\nThe sandbox is ready, with a Broker named default. In another terminal:\n\n"
            f"  source {stack.write_shell_file()}\n"
            "  kubectl get warren\n\n"
            f"Kubeconfig       {stack.plane.kubeconfig}\n"
            f"Management page  {broker.management_url}  ({broker.username} / {broker.password})\n"
            f"AMQP             {broker.uri()}\n"
            f"Metrics          {stack.operator.url}/metrics\n"
            f"Operator's log   {stack.operator.log}\n\n"
            "There is no kubelet, so pods stay Pending. Ctrl-C stops everything and deletes its data."
        )
        while True:
            stack.check()
            time.sleep(0.5)


def demo() -> None:
    """Play a one-minute tour on a private sandbox, then clean up.

    It shows scaling from zero, a crashed worker, retries, a dead letter, and an edit of a live queue.

    Example: warren demo
    """
    with running_stack("4.3") as stack:
        from rich.console import Console

        from warren.sandbox.tour import Tour
        from warren.sandbox.workers import LocalWorkers

        with LocalWorkers(stack.plane.api, "mailer", stack.operator.directory) as workers:
            Tour(stack, workers, Console()).play()


@contextlib.contextmanager
def running_stack(rabbitmq: Version) -> Iterator["Stack"]:
    """Start the sandbox for a command, and turn whatever goes wrong with it into a message."""
    if not (find_spec("rattler") and find_spec("trustme")):
        raise Failure(
            "This command needs Warren's sandbox extra. Install Warren again with [sandbox] after its name "
            "or path, as in: pip install '.[sandbox]'"
        )
    from warren.sandbox import SandboxError
    from warren.sandbox.stack import running

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with running(rabbitmq, typer.echo) as stack:
            yield stack
    except BrokenPipeError:  # Of our own output, as in `warren demo | head`.
        raise
    except (SandboxError, ConnectionError, TimeoutError) as error:
        raise Failure(str(error)) from None
