"""`warren sandbox` and `warren demo`. They import the sandbox when they run, because it is an optional extra."""

import contextlib
import functools
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from warren.operations.errors import Failure

if TYPE_CHECKING:
    from warren.manifests.loading import Manifests
    from warren.sandbox.stack import Stack

Version = Literal["3.13", "4.2", "4.3"]
_APPLY = "Manifests to apply and wait for: a file, a directory, or - for standard input. May be repeated."
_PLUGIN = "One of RabbitMQ's plugins to enable, such as rabbitmq_stream. May be repeated."
_RUN_WORKERS = "Run each Worker's command as local processes, as many as it is scaled to."


def sandbox(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="What to run in it.")] = None,
    rabbitmq: Annotated[Version, typer.Option(help="The RabbitMQ release to run.")] = "4.3",
    apply: Annotated[list[str] | None, typer.Option(metavar="FILE", help=_APPLY)] = None,
    plugin: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_PLUGIN)] = None,
    run_workers: Annotated[bool, typer.Option("--run-workers", help=_RUN_WORKERS)] = False,
) -> None:
    """Run a private Kubernetes API, RabbitMQ and operator, for one command or until Ctrl-C.

    All are local processes on loopback, fetched on first use. They need neither Docker nor root. A command gets
    KUBECONFIG and AMQP_URL, and its exit code is passed on.

    \b
    Example:
      warren sandbox --apply topology.yaml --run-workers -- pytest
    """
    from warren.manifests.loading import load_valid

    say = functools.partial(typer.echo, err=bool(command))  # Standard output is the command's.
    manifests = load_valid(apply) if apply else None
    with running_stack(rabbitmq, plugin or (), manifests, say) as stack:
        from warren.sandbox.command import run_to_end

        kubelet = None
        if run_workers:
            from warren.sandbox.kubelet import Kubelet

            kubelet = Kubelet(stack.plane.api, stack.environment(), say)

        def tend() -> None:
            stack.check()
            if kubelet:
                kubelet.sync()

        with kubelet or contextlib.nullcontext():
            if command:
                raise typer.Exit(run_to_end(command, stack.environment(), tend))
            with contextlib.suppress(KeyboardInterrupt):
                _describe(stack, run_workers)
                while True:
                    tend()
                    time.sleep(0.5)


def _describe(stack: "Stack", run_workers: bool) -> None:
    broker = stack.rabbitmq
    pods = "Workers run as local processes" if run_workers else "There is no kubelet, so pods stay Pending"
    typer.echo(
        "\nThe sandbox is ready, with a Broker named default. In another terminal:\n\n"
        f"  source {stack.write_shell_file()}\n"
        "  kubectl get warren\n\n"
        f"Kubeconfig       {stack.plane.kubeconfig}\n"
        f"Management page  {broker.management_url}  ({broker.username} / {broker.password})\n"
        f"AMQP             {stack.variables['AMQP_URL']}\n"
        f"Metrics          {stack.operator.url}/metrics\n"
        f"Operator's log   {stack.operator.log}\n\n"
        f"{pods}. Ctrl-C stops everything and deletes its data."
    )


def demo() -> None:
    """Play a one-minute tour on a private sandbox, then clean up.

    It shows scaling from zero, a crashed worker, retries, a dead letter, and an edit of a live queue.

    \b
    Example:
      warren demo
    """
    with running_stack("4.3") as stack:
        from rich.console import Console

        from warren.sandbox.tour import Tour
        from warren.sandbox.workers import LocalWorkers

        with LocalWorkers(stack.plane.api, "mailer", stack.operator.directory) as workers:
            Tour(stack, workers, Console()).play()


@contextlib.contextmanager
def running_stack(
    rabbitmq: Version,
    plugins: Sequence[str] = (),
    manifests: "Manifests | None" = None,
    say: Callable[[str], None] = typer.echo,
) -> Iterator["Stack"]:
    """Start the sandbox for a command, and turn whatever goes wrong with it into a message."""
    if not (find_spec("rattler") and find_spec("trustme")):
        raise Failure(
            "This command needs Warren's sandbox extra. Install Warren again with [sandbox] after its name "
            "or path, as in: pip install '.[sandbox]'"
        )
    from warren.sandbox import SandboxError
    from warren.sandbox.command import STOP_SIGNALS
    from warren.sandbox.stack import running

    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        with running(rabbitmq, say, plugins, manifests) as stack:
            yield stack
    except BrokenPipeError:  # Of our own output, as in `warren demo | head`.
        raise
    except (SandboxError, ConnectionError, TimeoutError) as error:
        raise Failure(str(error)) from None
