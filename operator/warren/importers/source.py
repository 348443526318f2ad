"""What the input declares, in RabbitMQ's terms, whichever format it came in."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from typing import Any, Literal, NamedTuple, Self, TypeVar

from pydantic import AliasChoices, Field, SkipValidation

from warren.api.base import Json
from warren.importers.schema import BadInput, Envelope, Input, InputModel, Origin, Table, read, unread_fields

INTERNAL = "Exports omit internal exchanges: if it is one, add an Exchange with its type and internal: true."


class Level(StrEnum):
    LOST = "not carried over"
    """It affects messages, so the command fails."""
    SOURCE_PROBLEM = "problem in the source"
    NOTE = "note"


class Note(NamedTuple):
    level: Level
    place: str
    message: str


class Declared(InputModel):
    """The fields have the names and defaults of a definitions export. Other formats override what differs."""

    origin: SkipValidation[Origin] = Field(Origin(Input({}, str)), exclude=True)
    vhost: str | None = None
    """None where the input does not say, as in an old export of a single vhost."""

    @property
    def kind(self) -> str:
        return type(self).__name__.strip("_").lower()

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class _Entity(Declared):
    name: str
    durable: bool = True
    auto_delete: bool = False
    exclusive: bool = False
    arguments: Table = {}

    @property
    def transient(self) -> bool:
        return not self.durable or self.auto_delete or self.exclusive


class Queue(_Entity):
    type: str | None = None


class Exchange(_Entity):
    type: str
    internal: bool = False


class Binding(Declared):
    # The second names are those of RabbitMQ 2.1 and before.
    exchange: str = Field(validation_alias=AliasChoices("source", "exchange"))
    destination: str = Field(validation_alias=AliasChoices("destination", "queue"))
    destination_type: Literal["queue", "exchange"] = "queue"
    routing_key: str = ""
    arguments: Table = {}

    @property
    def to_queue(self) -> bool:
        return self.destination_type == "queue"


class Policy(Declared):
    name: str
    pattern: str
    apply_to: str = Field("all", alias="apply-to")
    priority: int = 0
    definition: Table


class Permission(Declared):
    user: str
    exchange: str | None = None
    """Set if it is a topic permission."""
    configure: str = ""
    write: str = ""
    read: str = ""


class Login(IntEnum):
    """What the files show of a user's password. Where two disagree, the later one here holds."""

    UNKNOWN = auto()
    PASSWORD = auto()
    HASH = auto()
    NO_PASSWORD = auto()


@dataclass(slots=True)
class User:
    origin: Origin
    name: str
    tags: list[str]
    limits: Json
    login: Login
    password_secret: str | None = None
    password: str | None = field(default=None, repr=False)
    password_hash: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Link:
    origin: Origin
    component: str
    """RabbitMQ's word for it: shovel or federation-upstream."""
    vhost: str | None
    name: str
    definition: Json = field(repr=False)
    uri_secret: str | None = None
    """The Secret that has its URIs, if the definition does not."""


class SuperStream(NamedTuple):
    origin: Origin
    vhost: str | None
    name: str
    keys: list[str]


@dataclass(slots=True)
class Vhost:
    origin: Origin
    description: str | None = None
    default_queue_type: str | None = None
    limits: Json = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    tracing: bool = False


Key = tuple[str | None, str]
"""A vhost and a name."""

_Named = TypeVar("_Named", Queue, Exchange, Policy)
_Model = TypeVar("_Model", bound=InputModel)
TOOLS_OWN = ("kubectl.kubernetes.io/", "autoscaling.keda.sh/", "scaledobject.keda.sh/", "scaledjob.keda.sh/")


@dataclass
class Source:
    vhost: str | None = None
    """For what names none."""
    version: str | None = None
    default_queue_type: str | None = None
    """That of the whole broker."""
    vhosts: dict[str, Vhost] = field(default_factory=dict)
    queues: dict[Key, Queue] = field(default_factory=dict)
    exchanges: dict[Key, Exchange] = field(default_factory=dict)
    policies: dict[Key, Policy] = field(default_factory=dict)
    operator_policies: dict[Key, Policy] = field(default_factory=dict)
    bindings: list[Binding] = field(default_factory=list)
    users: dict[str, User] = field(default_factory=dict)
    permissions: list[Permission] = field(default_factory=list)
    links: dict[tuple[str, str | None, str], Link] = field(default_factory=dict)
    super_streams: list[SuperStream] = field(default_factory=list)
    typed_by_key_only: set[Key] = field(default_factory=set)
    """Queues of a definitions file with a `type`, but without the argument that RabbitMQ takes the type from."""
    unreadable: list[str] = field(default_factory=list)
    """The problems of objects that were skipped."""
    _notes: list[Note] = field(default_factory=list)
    _about: dict[tuple[Level, str, str], tuple[Origin | None, dict[str, None]]] = field(default_factory=dict)

    def read(self, model: type[_Model], document: Input, *path: str | int) -> _Model:
        """Notes every field that the model does not account for, but never its value. Raises BadInput."""
        value = read(model, document, *path)
        for at, outcome in unread_fields(value, path):
            name = ".".join(step[:80] for step in at if isinstance(step, str))
            self.note_about(Level.NOTE, Origin(document, at), "field", name, f"left out. {outcome}")
        return value

    def read_or_skip(self, model: type[_Model], document: Input, *path: str | int) -> _Model | None:
        with self.skipping_bad_input():
            return self.read(model, document, *path)
        return None

    def origin_of(self, resource: Input) -> Origin:
        """Raises BadInput."""
        metadata = self.read(Envelope, resource).metadata
        origin = Origin(resource, (), metadata.name, metadata.namespace or None)
        marks = (*metadata.labels, *metadata.annotations) if resource.body.get("kind") != "RabbitmqCluster" else ()
        if any(not key.startswith(TOOLS_OWN) for key in marks):
            message = "its labels and annotations are not copied, as most say which tool owns it."
            self.note_about(Level.NOTE, origin, "resource", metadata.name, message)
        return origin

    @contextlib.contextmanager
    def skipping_bad_input(self) -> Iterator[None]:
        """One object that cannot be read does not stop the others."""
        try:
            yield
        except BadInput as error:
            self.unreadable += error.problems

    def note(self, level: Level, origin: Origin | None, message: str) -> None:
        self._notes.append(Note(level, str(origin or ""), message))

    def note_about(self, level: Level, origin: Origin | None, kind: str, name: str, message: str) -> None:
        """The same message about several objects becomes one note, at the place of the first."""
        self._about.setdefault((level, kind, message), (origin, {}))[1][name] = None

    def all_notes(self) -> list[Note]:
        """The most serious notes come last, where a terminal leaves them in view."""
        notes = list(dict.fromkeys(self._notes))
        notes += (Note(Level.LOST, "", f"{problem}. The object is left out.") for problem in self.unreadable)
        for (level, kind, message), (origin, names) in self._about.items():
            subject = listing(list(names), most=8 if level is Level.NOTE else len(names))
            each = f"Each of the {kind.replace('policy', 'policie')}s" if len(names) > 1 else f"The {kind}"
            notes.append(Note(level, str(origin or ""), f"{each} {subject}: {message}"))
        return sorted(notes, key=lambda note: -list(Level).index(note.level))

    def add_queue(self, queue: Queue) -> None:
        """Its type may be a field, an argument, or Erlang's name for it. An export may complete a manifest."""
        arguments, key = dict(queue.arguments), (queue.vhost, queue.name)
        stated = (queue.type, arguments.pop("x-queue-type", None))
        kinds = (str(each).removeprefix("rabbit_").removesuffix("_queue") for each in stated if each)
        kind = next((each for each in kinds if each != "undefined"), None)
        if first := self.queues.get(key):
            self.queues[key] = first.replace(type=first.type or kind)
            kind = kind or first.type
        self.declare(self.queues, queue.replace(type=kind, arguments=arguments))

    def add_link(self, link: Link) -> None:
        """The first is kept: resources are read before exports, and have their Secrets already."""
        self.links.setdefault((link.component, link.vhost, link.name), link)

    def declare(self, table: dict[Key, _Named], item: _Named) -> None:
        """As on a broker, a queue or exchange stays as it was first declared, and a policy is replaced."""
        key = (item.vhost, item.name)
        first = table.setdefault(key, item)
        if first is item or vars(first.replace(origin=item.origin)) == vars(item):
            return
        if isinstance(item, Policy):
            table[key] = item
            outcome = (
                f"A broker holds only one: this one is used, and the pattern {first.pattern!r} of the other is not. "
                "Check which is on your broker, or rename one to get both."
            )
        else:
            outcome = "The first is used, as a broker would."
        self.note(
            Level.SOURCE_PROBLEM,
            item.origin,
            f"The {item.kind} {item.name!r} is declared differently at {first.origin}. {outcome}",
        )


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
