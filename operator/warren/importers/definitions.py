"""Reads a definitions export, of a whole broker or of one vhost, from the management API or rabbitmqctl."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AliasChoices, BeforeValidator, Field

from warren.api.base import Json
from warren.importers import source
from warren.importers.schema import BadInput, Input, InputModel, Origin, Table, read
from warren.importers.source import Level, Login, Source

_LISTS = ("queues", "exchanges", "bindings", "policies", "vhosts")
_MOVES_MESSAGES = "Warren has no kind for it. It keeps working on the broker that has it; on another, set it up again."

_Model = TypeVar("_Model", bound=InputModel)
_Entry = TypeVar("_Entry", bound=source.Declared)


def _tags(given: Any) -> list[str]:
    """Older versions write one text with commas."""
    tags = given if isinstance(given, list) else str(given).split(",")
    return [text for tag in tags if (text := str(tag).strip())]


_Tags = Annotated[list[str], BeforeValidator(_tags)]


class _Policy(source.Policy):
    """A policy as the value of a parameter, which has the name."""

    name: str = ""


class _Parameter(source.Declared):
    component: str
    name: str = Field(validation_alias=AliasChoices("name", "key"))
    accounted_for: ClassVar = {"value"}  # Its form depends on the component.


class _Value(InputModel):
    value: Table = {}


class _VhostMetadata(InputModel):
    description: str | None = None
    default_queue_type: str | None = None
    tags: _Tags = []


class _VhostSettings(_VhostMetadata):
    metadata: _VhostMetadata = Field(default_factory=_VhostMetadata)
    tracing: bool = False
    limits: Table = {}


class _Vhost(_VhostSettings):
    name: str


class _User(InputModel):
    name: str
    tags: _Tags = []
    administrator: bool = False
    limits: Table = {}
    password: Any = Field(None, repr=False)
    password_hash: Any = Field(None, repr=False)
    accounted_for: ClassVar = {"hashing_algorithm"}


class _Global(InputModel):
    name: str
    accounted_for: ClassVar = {"value"}


class _Export(_VhostSettings):
    """The entries of the lists are read one by one, so that a bad one does not stop the others."""

    rabbit_version: str | None = Field(None, validation_alias=AliasChoices("rabbit_version", "rabbitmq_version"))
    original_vhost_name: str | None = None
    vhosts: list[Any] = []
    queues: list[Any] = []
    exchanges: list[Any] = []
    bindings: list[Any] = []
    policies: list[Any] = []
    parameters: list[Any] = []
    global_parameters: list[Any] = []
    users: list[Any] = []
    permissions: list[Any] = []
    topic_permissions: list[Any] = []
    accounted_for: ClassVar = {
        *("rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format"),
        *("original_cluster_name", "explanation"),
    }


def _value(parameter: Origin) -> Json:
    return read(_Value, parameter.input, *parameter.path).value


def recognises(body: Json) -> bool:
    if "apiVersion" in body or "kind" in body:
        return False
    return "rabbit_version" in body or any(isinstance(body.get(key), list) for key in (*_LISTS, "users", "parameters"))


def read_into(found: Source, document: Input) -> None:
    if export := found.read_or_skip(_Export, document):
        _Reader(found, document, export).read()


class _Reader:
    def __init__(self, found: Source, document: Input, export: _Export) -> None:
        self._found, self._document, self._export = found, document, export
        self._home = export.original_vhost_name or found.vhost
        self._listed: set[str] = set()
        topology = (*export.queues, *export.exchanges, *export.bindings, *export.policies)
        self._names_vhosts = any(isinstance(entry, dict) and entry.get("vhost") for entry in topology)

    def read(self) -> None:
        found, export = self._found, self._export
        found.version = found.version or export.rabbit_version
        if export.original_vhost_name:
            self._add_vhost(Origin(self._document), export.original_vhost_name, export)
        for origin, vhost in self._entries("vhosts", _Vhost):
            self._listed.add(vhost.name)
            self._add_vhost(origin, vhost.name, vhost)
        for queue in self._in_vhosts("queues", source.Queue):
            found.add_queue(queue)
            if queue.type and "x-queue-type" not in queue.arguments:
                found.typed_by_key_only.add((queue.vhost, queue.name))
        for exchange in self._in_vhosts("exchanges", source.Exchange):
            found.declare(found.exchanges, exchange)
        found.bindings += self._in_vhosts("bindings", source.Binding)
        for policy in self._in_vhosts("policies", source.Policy):
            found.declare(found.policies, policy)
        for parameter in self._in_vhosts("parameters", _Parameter):
            with found.skipping_bad_input():
                self._add_parameter(parameter)
        for origin, user in self._entries("users", _User):
            self._add_user(origin, user)
        for section in ("permissions", "topic_permissions"):
            found.permissions += self._in_vhosts(section, source.Permission)
        names = [each.name for _, each in self._entries("global_parameters", _Global)]
        if names := [name for name in names if not name.startswith("warren:")]:
            message = f"Global parameters are left out, as they belong to the server: {source.listing(names)}."
            found.note(Level.NOTE, Origin(self._document, ("global_parameters",)), message)

    def _entries(self, section: str, model: type[_Model]) -> Iterator[tuple[Origin, _Model]]:
        for index in range(len(getattr(self._export, section))):
            if entry := self._found.read_or_skip(model, self._document, section, index):
                yield Origin(self._document, (section, index)), entry

    def _in_vhosts(self, section: str, model: type[_Entry]) -> Iterator[_Entry]:
        for origin, entry in self._entries(section, model):
            vhost = entry.vhost or self._home
            if vhost is None and self._names_vhosts:
                raise BadInput(f"{origin}: this entry names no vhost, though others do: add one, or give --vhost")
            if vhost and self._listed and vhost not in self._listed and vhost not in ("/", self._home):
                message = "used, but not among the vhosts. Check its spelling."
                self._found.note_about(Level.SOURCE_PROBLEM, origin, "vhost", vhost, message)
            yield entry.replace(origin=origin, vhost=vhost)

    def _add_vhost(self, origin: Origin, name: str, given: _VhostSettings) -> None:
        vhost, metadata = self._found.vhosts.setdefault(name, source.Vhost(origin)), given.metadata
        vhost.description = given.description or metadata.description or vhost.description
        vhost.default_queue_type = metadata.default_queue_type or given.default_queue_type or vhost.default_queue_type
        vhost.tags = given.tags or metadata.tags or vhost.tags
        vhost.tracing |= given.tracing
        vhost.limits.update(given.limits)

    def _add_user(self, origin: Origin, given: _User) -> None:
        tags = [*given.tags, *(["administrator"] if given.administrator else [])]
        login = Login.PASSWORD if given.password or given.password_hash else Login.NO_PASSWORD
        if given.password is None and given.password_hash is None and "password_hash" not in origin.value():
            login = Login.UNKNOWN  # An export that was cleaned of hashes.
        user = source.User(origin, given.name, tags, given.limits, login)
        if first := self._found.users.get(given.name):  # The Topology Operator's User knows the Secret.
            user.origin, user.password_secret = first.origin, first.password_secret
            user.login = max(first.login, login)
        if given.password_hash:
            user.password_hash = given.password_hash if isinstance(given.password_hash, str) else None
        elif isinstance(given.password, str):
            user.password = given.password
        self._found.users[given.name] = user

    def _add_parameter(self, parameter: _Parameter) -> None:
        found, origin, vhost = self._found, parameter.origin, parameter.vhost
        match parameter.component:
            case "operator_policy" | "policy":
                table = found.policies if parameter.component == "policy" else found.operator_policies
                rule = found.read(_Policy, origin.input, *origin.path, "value")
                found.declare(table, rule.replace(origin=origin, vhost=vhost, name=parameter.name))
            case "shovel" | "federation-upstream":
                found.add_link(source.Link(origin, parameter.component, vhost, parameter.name, _value(origin)))
            case "vhost-limits" if vhost:
                found.vhosts.setdefault(vhost, source.Vhost(origin)).limits.update(_value(origin))
            case "vhost-limits":
                message = "The vhost's limits are left out, as the export does not name it. Give --vhost."
                found.note(Level.NOTE, origin, message)
            case _:  # Never its value, which may hold a password.
                found.note(Level.LOST, origin, f"The {parameter.component} {parameter.name!r}: {_MOVES_MESSAGES}")
