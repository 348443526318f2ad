"""A client's manifests as one YAML file, with its worker program in the opening comment."""

from importlib.resources import files

from warren.api.base import API_VERSION
from warren.api.resource import parse
from warren.cli.commands.new.clients import Client, Document
from warren.manifests.writing import to_yaml
from warren.operations.errors import Failure


def _worker(name: str, client: Client) -> Document:
    container = {
        "name": "worker",
        "image": f"example.com/{name}:1",
        "command": client.command.split(),
        "env": [{"name": "AMQP_URL", "valueFrom": {"secretKeyRef": {"name": f"{name}-rabbitmq", "key": "uri"}}}],
    }
    spec = {
        "queueRefs": [{"name": name + suffix} for suffix in client.consumes],
        "maxReplicas": 10,
        "messagesPerReplica": 5,
        "template": {"spec": {"terminationGracePeriodSeconds": 60, "containers": [container]}},
    }
    return Document("Put in your image, and a grace period that is longer than your longest job.", "Worker", name, spec)


def _yaml(document: Document) -> str:
    manifest = {
        "apiVersion": API_VERSION,
        "kind": document.kind,
        "metadata": {"name": document.name},
        "spec": document.spec,
    }
    if problems := parse(manifest).problems:
        raise Failure(f"{document.kind} {document.name}: {problems[0]}")
    return f"---\n# {document.comment}\n{to_yaml(manifest)}"


def render(name: str, client: Client) -> str:
    program = files(__package__).joinpath("programs", f"{client.name}.txt").read_text(encoding="utf-8")
    opening = [
        f"# For {client.title}. This {client.file} has the settings that it needs. Your code goes into handle(job).",
        "#",
        *(f"#   {line}".rstrip() for line in program.replace("NAME", name).splitlines()),
        "#",
        f"# docs/guides/clients/{client.name}.md in Warren's manual explains them, and shows how to send a job.",
    ]
    documents = [*client.topology(name), _worker(name, client)]
    return "".join([*(f"{line}\n" for line in opening), *map(_yaml, documents)])
