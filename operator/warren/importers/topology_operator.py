"""Reads the resources of RabbitMQ's Messaging Topology Operator, with the defaults that it gives them."""

import re
from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field
from pydantic.alias_generators import to_snake

from warren.api.base import Json
from warren.importers import source, super_streams
from warren.importers.neighbours import Neighbours, dig
from warren.importers.schema import CamelCaseModel, Input, Named, Origin, Table, read
from warren.importers.source import Level, Source

_LASTING_TYPES = ("quorum", "stream")


class _Spec(CamelCaseModel):
    # One note covers what deleting does, and `clusters` reads the reference.
    accounted_for: ClassVar = {"rabbitmqClusterReference", "deletionPolicy", "deleteIfEmpty", "deleteIfUnused"}


class _InVhost(_Spec):
    vhost: str | None = "/"


class _Queue(_InVhost, source.Queue):
    pass


class _Exchange(_InVhost, source.Exchange):
    type: str = "direct"
    durable: bool = False


class _Binding(_InVhost, source.Binding):
    destination_type: Literal["queue", "exchange"] = "exchange"


class _Policy(_InVhost, source.Policy):
    apply_to: str = ""


class _SuperStream(_InVhost):
    name: str = ""
    partitions: int = Field(3, ge=0, le=10_000)
    routing_keys: list[str] = []


class _Link(_InVhost):
    name: str
    uri_secret: Named
    passed_on: ClassVar[set[str]]
    """The other fields. Each is one of RabbitMQ's keys, in camel case."""

    def definition(self) -> Json:
        """The operator sends no field that is zero or empty."""
        given = self.model_extra or {}
        return {
            to_snake(key).replace("_", "-"): value for key, value in given.items() if key in self.passed_on and value
        }


class _Shovel(_Link):
    passed_on = {
        *("ackMode", "addForwardHeaders", "deleteAfter", "prefetchCount", "reconnectDelay"),
        *(f"{end}{key}" for end in ("src", "dest") for key in ("Queue", "QueueArgs", "Exchange", "ExchangeKey")),
        *("srcProtocol", "srcAddress", "srcConsumerArgs", "srcDeleteAfter", "srcPrefetchCount"),
        *("destProtocol", "destAddress", "destAddForwardHeaders", "destAddTimestampHeader"),
        *("destApplicationProperties", "destMessageAnnotations", "destProperties", "destPublishProperties"),
    }
    accounted_for: ClassVar = _Spec.accounted_for | passed_on


class _Federation(_Link):
    passed_on = {
        *("ackMode", "exchange", "expires", "maxHops", "messageTTL", "prefetch-count", "queue", "queueType"),
        *("reconnectDelay", "resourceCleanupMode", "trustUserId"),
    }
    accounted_for: ClassVar = _Spec.accounted_for | passed_on


class _Limits(CamelCaseModel):
    connections: int | None = None
    channels: int | None = None
    queues: int | None = None

    def by_rabbitmqs_names(self) -> Json:
        return {f"max-{name}": value for name, value in vars(self).items() if value is not None}


class _Vhost(_Spec):
    name: str
    default_queue_type: str | None = None
    tags: list[str] = []
    tracing: bool = False
    limits: _Limits = Field(default_factory=_Limits)


class _User(_Spec):
    tags: list[str] = []
    import_credentials_secret: Named | None = None
    limits: _Limits = Field(default_factory=_Limits)


class _UserStatus(CamelCaseModel):
    username: str | None = None
    credentials: Named | None = None


class _Patterns(source.Permission):
    user: str = ""


class _Permission(_InVhost):
    user: str | None = None
    user_reference: Named | None = None
    permissions: _Patterns


class _Cluster(CamelCaseModel):
    image: str = ""
    rabbitmq: Table = {}


def recognises(body: Json) -> bool:
    return str(body.get("apiVersion")).startswith("rabbitmq.com/")


def read_into(found: Source, documents: Sequence[Input], neighbours: Neighbours) -> None:
    reader = _Reader(found, neighbours)
    # A Permission may name its user through a User, so those come first.
    for document in sorted(documents, key=lambda document: document.body.get("kind") != "User"):
        with found.skipping_bad_input():
            reader.read(found.origin_of(document))
    if any(document.body.get("kind") != "RabbitmqCluster" for document in documents):
        found.note(
            Level.NOTE,
            None,
            "Deleting one of the Topology Operator's resources deletes its object by default. Deleting one of these "
            "keeps it, unless it is a binding or you set deletionPolicy.",
        )


class _Reader:
    def __init__(self, found: Source, neighbours: Neighbours) -> None:
        self._found, self._neighbours = found, neighbours
        self._usernames: dict[tuple[str | None, str | None], str] = {}

    def read(self, origin: Origin) -> None:
        found, document = self._found, origin.input
        match kind := document.body.get("kind"):
            case "Queue":
                self._queue(origin, found.read(_Queue, document, "spec"))
            case "Exchange":
                exchange = found.read(_Exchange, document, "spec")
                found.declare(found.exchanges, exchange.replace(origin=origin, internal=False))
            case "Binding":
                self._binding(origin, found.read(_Binding, document, "spec"))
            case "Policy" | "OperatorPolicy":
                policy = found.read(_Policy, document, "spec")
                table, apply_to = (found.policies, "all") if kind == "Policy" else (found.operator_policies, "queues")
                found.declare(table, policy.replace(origin=origin, apply_to=policy.apply_to or apply_to))
            case "SuperStream":
                self._super_stream(origin, found.read(_SuperStream, document, "spec"))
            case "Shovel" | "Federation":
                link = found.read(_Shovel if kind == "Shovel" else _Federation, document, "spec")
                component = "shovel" if kind == "Shovel" else "federation-upstream"
                found.add_link(
                    source.Link(origin, component, link.vhost, link.name, link.definition(), link.uri_secret.name)
                )
            case "Vhost":
                v = found.read(_Vhost, document, "spec")
                limits = v.limits.by_rabbitmqs_names()
                found.vhosts[v.name] = source.Vhost(origin, None, v.default_queue_type, limits, v.tags, v.tracing)
            case "User":
                self._user(origin, found.read(_User, document, "spec"))
            case "Permission" | "TopicPermission":
                self._permission(origin, found.read(_Permission, document, "spec"))
            case "RabbitmqCluster":
                self._cluster(origin, read(_Cluster, document, "spec"))
            case _:
                message = "Warren has no kind for it. Keep it with the Topology Operator, or leave it on the broker."
                found.note(Level.LOST, origin, f"{kind} {origin.name}: {message}")

    def _queue(self, origin: Origin, queue: _Queue) -> None:
        """Older versions of the operator take a missing `durable` for false. Newer ones write true into it."""
        lasting = (queue.type or queue.arguments.get("x-queue-type")) in _LASTING_TYPES
        if "durable" not in queue.model_fields_set and not lasting:
            if dig(origin.input.body, "metadata", "uid"):
                queue = queue.replace(durable=False)
            else:
                message = (
                    "durable is not stated, so true is taken. Older versions of the Topology Operator take false, "
                    "which will show as a Mismatch: import the output of kubectl get -o yaml to be sure."
                )
                self._found.note_about(Level.NOTE, origin, "queue", queue.name, message)
        self._found.add_queue(queue.replace(origin=origin, exclusive=False))

    def _binding(self, origin: Origin, binding: _Binding) -> None:
        if "destination_type" not in binding.model_fields_set:
            message = "destinationType is not stated, which the Topology Operator takes for exchange. That is kept."
            self._found.note_about(Level.NOTE, origin, "Binding", origin.name or "", message)
        self._found.bindings.append(binding.replace(origin=origin))

    def _super_stream(self, origin: Origin, stream: _SuperStream) -> None:
        name = origin.name or ""
        if stream.name != name:
            message = "the Topology Operator names it after metadata.name, and not spec.name. That is kept."
            self._found.note_about(Level.SOURCE_PROBLEM, origin, "super stream", name, message)
        keys = stream.routing_keys or [str(index) for index in range(stream.partitions)]
        super_streams.add_parts(self._found, source.SuperStream(origin, stream.vhost, name, keys))

    def _user(self, origin: Origin, user: _User) -> None:
        status = read(_UserStatus, origin.input, "status")
        reference = status.credentials or user.import_credentials_secret
        generated = f"{origin.name}-user-credentials"
        secret = reference.name if reference else generated
        data = self._neighbours.data("Secret", secret, origin.namespace)
        name = status.username or (data or {}).get("username")
        if not name:
            self._found.note(
                Level.NOTE,
                origin,
                f"User {origin.name} is left out, as its name on the broker is not known. To carry it over, import "
                f"the output of kubectl get -o yaml with --users, or add the Secret {secret} to the files.",
            )
            return
        self._usernames[origin.namespace, origin.name] = name
        login = source.Login.UNKNOWN
        if data and "passwordHash" in data:  # A hash beats a password.
            login = source.Login.HASH if data["passwordHash"] else source.Login.NO_PASSWORD
        elif data and data.get("password"):
            login = source.Login.PASSWORD
        elif data and secret != generated:  # It gives only the name, and the operator makes up a password.
            login, secret = source.Login.PASSWORD, generated
        self._found.users[name] = source.User(origin, name, user.tags, user.limits.by_rabbitmqs_names(), login, secret)

    def _permission(self, origin: Origin, grant: _Permission) -> None:
        reference = grant.user_reference
        if user := grant.user or (reference and self._usernames.get((origin.namespace, reference.name))):
            self._found.permissions.append(grant.permissions.replace(origin=origin, vhost=grant.vhost, user=user))
        else:
            message = "is left out, as its user's name is not known. Import it together with its User."
            self._found.note(Level.NOTE, origin, f"{origin.input.body['kind']} {origin.name} {message}")

    def _cluster(self, origin: Origin, cluster: _Cluster) -> None:
        tag = re.search(r":(\d+(?:\.\d+)*)[^/:]*(?:@.*)?$", cluster.image)
        self._found.version = self._found.version or (tag[1] if tag else None)
        config = str(cluster.rabbitmq.get("additionalConfig"))
        for default in re.findall(r"(?m)^[ \t]*default_queue_type[ \t]*=[ \t]*(\w+)", config):
            self._found.default_queue_type = default
        self._found.note(
            Level.NOTE,
            origin,
            f"RabbitmqCluster {origin.name} stays with the Cluster Operator. "
            f"A Broker names it with rabbitmqClusterRef: {{name: {origin.name}}}.",
        )
