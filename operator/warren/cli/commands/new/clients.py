"""What each client library needs from a Queue and a User. `make clients` runs each against the real library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from warren.api.base import Json
from warren.operations.errors import Failure


class Document(NamedTuple):
    comment: str
    kind: str
    name: str
    spec: Json


def _topic(name: str, routing_key: str = "#") -> list[Document]:
    queue = {"retry": {"delays": ["10s", "1m", "10m"]}, "bindings": [{"exchange": name, "routingKeys": [routing_key]}]}
    return [
        Document("Publish jobs here.", "Exchange", name, {"type": "topic"}),
        Document(
            f"A job that fails is tried again after each delay, and then ends in {name}.dlq.", "Queue", name, queue
        ),
    ]


def _login(name: str, note: str, **rights: object) -> Document:
    spec = {"consume": [name], "publish": [name], **rights}
    return Document(f"Its login is in the Secret {name}-rabbitmq. {note}", "User", name, spec)


def _plain(name: str) -> list[Document]:
    return [*_topic(name), _login(name, "It may declare nothing, and has no need to.")]


def _declaring(name: str) -> list[Document]:
    return [*_topic(name), _login(name, "The library declares what it uses, so it may.", declare=True)]


def _celery(name: str) -> list[Document]:
    own = r"\.pidbox$|^celeryev(\..*)?$|^celery_delayed_"
    note = "The pattern is for Celery's remote control, events and countdowns."
    permissions = dict.fromkeys(("configure", "write", "read"), own)
    return [*_topic(name, routing_key=name), _login(name, note, declare=True, permissions=permissions)]


def _dramatiq(name: str) -> list[Document]:
    if name[0].isdigit():
        raise Failure("Dramatiq refuses a queue name that starts with a digit: choose another name.")
    delayed, failed = f"{name}.DQ", f"{name}.XQ"
    dead_lettering = {
        "type": "classic",
        "arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": failed},
        "deadLetter": {"queue": failed},
    }
    week = {"type": "classic", "arguments": {"x-message-ttl": 7 * 86_400_000}}
    return [
        Document(
            "For other programs: Dramatiq itself publishes straight to the queue.", "Exchange", name, {"type": "topic"}
        ),
        Document(
            "Dramatiq declares three classic queues, and their arguments must be exactly its own.",
            "Queue",
            name,
            {**dead_lettering, "bindings": [{"exchange": name, "routingKeys": ["#"]}]},
        ),
        Document(
            "Jobs that wait for a retry or a delay.", "Queue", f"{name}-delayed", {"name": delayed, **dead_lettering}
        ),
        Document(
            f"Dead letters. Dramatiq lets them expire after a week, and Warren then keeps them in {failed}.dlq.",
            "Queue",
            f"{name}-failed",
            {"name": failed, **week},
        ),
        _login(
            name,
            '"" lets it publish to any queue of the vhost.',
            consume=[name, delayed, failed],
            publish=["", name],
            declare=True,
        ),
    ]


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    topology: Callable[[str], list[Document]]
    command: str
    file: str = "worker.py"
    """Where the command expects the program, which is `programs/<name>.txt`."""
    consumes: tuple[str, ...] = ("",)
    """What follows the name in each Queue that the Worker follows."""


CLIENTS = {
    client.name: client
    for client in (
        Client("pika", "pika", _plain, "python worker.py"),
        Client("celery", "Celery", _celery, "celery --app worker worker --concurrency 1"),
        Client(
            "dramatiq", "Dramatiq", _dramatiq, "dramatiq worker --processes 1 --threads 1", consumes=("", "-delayed")
        ),
        Client("faststream", "FastStream", _declaring, "faststream run worker:app"),
        Client("amqplib", "amqplib", _plain, "node worker.mjs", "worker.mjs"),
        Client("nestjs", "NestJS", _declaring, "node dist/worker.js", "worker.ts"),
    )
}
