"""The arguments and options that several commands share."""

import contextlib
import enum
import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from warren.api.syntax import is_name, is_namespace
from warren.cli import completion


class Output(enum.StrEnum):
    text = "text"
    json = "json"


def _url_check(scheme: str, port: int) -> Callable[[str | None], str | None]:
    def check(url: str | None) -> str | None:
        with contextlib.suppress(ValueError):
            parts = urlsplit(url or "")
            if url is None or (parts.scheme in (scheme, f"{scheme}s") and parts.hostname and parts.port != 0):
                return url
        # The URL is not quoted, as it may hold a password.
        raise typer.BadParameter(f"must look like {scheme}://localhost:{port}")

    return check


def _namespace(name: str | None) -> str | None:
    if name and not is_namespace(name):
        raise typer.BadParameter("must be a namespace: use lower-case letters, digits and '-'")
    return name


Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="YAML or JSON files, directories, or - for standard input.")
]
DefaultNamespace = Annotated[
    str, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace of resources that name none.")
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NS",
        help="The namespace; the kubeconfig's by default.",
        callback=_namespace,
        autocompletion=completion.namespaces,
    ),
]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context.")]
Format = Annotated[Output, typer.Option("--output", "-o", help="How to print the result.")]
ManagementUrl = Annotated[
    str | None,
    typer.Option(
        "--management-url",
        metavar="URL",
        envvar="WARREN_MANAGEMENT_URL",
        callback=_url_check("http", 15672),
        help="Reach RabbitMQ's management API here. With user:password@ in it, the Broker's Secret is not read.",
    ),
]
AmqpUrl = Annotated[
    str | None,
    typer.Option(
        "--amqp-url",
        metavar="URL",
        envvar="WARREN_AMQP_URL",
        callback=_url_check("amqp", 5672),
        help="Reach RabbitMQ's AMQP port here.",
    ),
]
BrokerName = Annotated[
    str | None, typer.Option("--broker", metavar="[NAMESPACE/]NAME", help="The Broker, where there are several.")
]
Login = Annotated[
    str | None,
    typer.Option(
        "--login",
        metavar="USER",
        envvar="WARREN_LOGIN",
        help="Log in to RabbitMQ as this User of the namespace, which needs the tag management, and not as the Broker.",
    ),
]


@dataclass(frozen=True)
class Access:
    """How to reach the cluster and RabbitMQ."""

    namespace: Namespace = None
    context: Context = None
    management_url: ManagementUrl = field(default=None, repr=False)
    amqp_url: AmqpUrl = field(default=None, repr=False)
    login: Login = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass such as `Access` as one parameter. Typer sees each field as an option."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in fields(group)})
        command(**values)

    flat = [p for name, p in parameters.items() if name not in groups]
    flat += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call


def rabbitmq_version(text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,3}(\.([0-9]{1,4}|x)){0,2}", text):
        raise typer.BadParameter("Give a version such as 3.13 or 4.")
    return text


def checked_namespace(name: str | None, option: str) -> str | None:
    if name is not None and not is_namespace(name):
        raise typer.BadParameter("A namespace has only lower-case letters, digits and '-'.", param_hint=option)
    return name


def broker_ref(text: str | None) -> dict[str, str] | None:
    if text is None:
        return None
    namespace, slash, name = text.rpartition("/")
    if not is_name(name):
        raise typer.BadParameter("Give the name of a Broker, such as rabbitmq/default.", param_hint="--broker")
    return {"name": name, **({"namespace": namespace} if slash and checked_namespace(namespace, "--broker") else {})}
