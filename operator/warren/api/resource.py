"""One resource as the rest of Warren sees it: a few metadata fields, a checked spec, and its status."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeGuard, TypeVar

from pydantic import ValidationError

from warren.api import size
from warren.api.base import GROUP, Json, Model
from warren.api.kinds import BROKER, KINDS, USER, WORKER, Kind, Named, S
from warren.api.risks import ACCEPT_RISK, RiskReason, named_reasons

PAUSED = f"{GROUP}/paused"
TAKE_OVER = f"{GROUP}/take-over"
FINALIZER = f"{GROUP}/deletion-policy"

T = TypeVar("T", bound=Model)


class Ref(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class Problem(NamedTuple):
    path: tuple[str | int, ...]
    message: str

    def __str__(self) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return f"{path.lstrip('.')}: {self.message}"


@dataclass(frozen=True, slots=True)
class Resource(Generic[S]):
    ref: Ref
    uid: str
    generation: int
    resource_version: str
    created: str
    deleted_at: float | None
    annotations: Mapping[str, str]
    """Only those that start with warren.dev/."""
    finalizers: tuple[str, ...]
    spec: S | None
    """None when there are problems."""
    problems: tuple[Problem, ...]
    status: Json
    # These three are read even from a spec with problems, so that the resource keeps its object meanwhile.
    broker: Ref | None
    vhost: str | None
    object_name: str

    @property
    def namespace(self) -> str:
        return self.ref.namespace

    @property
    def name(self) -> str:
        return self.ref.name

    @property
    def age(self) -> tuple[str, str, str]:
        """Sorts the oldest first. Timestamps tie within a second."""
        return (self.created, self.ref.namespace, self.ref.name)

    @property
    def paused(self) -> bool:
        return self.annotations.get(PAUSED) == "true"

    @property
    def takes_over(self) -> bool:
        return self.annotations.get(TAKE_OVER) == "true"

    @property
    def owned(self) -> bool:
        return self.status.get("owned") is True

    def accepts(self, reason: RiskReason) -> bool:
        return reason in named_reasons(self.annotations.get(ACCEPT_RISK, ""))


def is_kind(resource: Resource[Any], kind: Kind[T]) -> TypeGuard[Resource[T]]:
    return resource.ref.kind == kind.name


def _problems(error: ValidationError) -> tuple[Problem, ...]:
    found: dict[tuple[str | int, ...], str] = {}
    for detail in error.errors():
        path: tuple[str | int, ...] = ("spec", *detail["loc"])
        message = detail["msg"]
        if detail["type"] == "rule":
            path += tuple(filter(None, detail["ctx"]["field"].split(".")))
        elif detail["type"] == "extra_forbidden":
            message = "unknown field: check its spelling and indentation"
        elif detail["type"] == "missing":
            message = "is required: add it"
        elif detail["type"] == "model_type":
            message = "must be a mapping"
        elif path[-1] in ("int", "str"):
            path, message = path[:-1], "must be a whole number or a quantity such as 2Gi"
        found[path] = message
    return tuple(Problem(*item) for item in found.items())


def _check(kind: Kind[T], raw: Any, name: str) -> tuple[T | None, tuple[Problem, ...]]:
    try:
        spec = kind.spec.model_validate(raw)
    except ValidationError as error:
        return None, _problems(error)
    broken = tuple(
        Problem(tuple(rule.field.split(".")), rule.message) for rule in kind.rules if not rule.holds(Named(name, spec))
    )
    if not broken and (excess := size.excess_of_bindings(raw)):
        broken = (Problem(*excess),)
    return (None if broken else spec), broken


def refused_edits(old: Resource[Any], new: Resource[Any]) -> list[Problem]:
    """What the API server refuses in an update, though it would take it in a new resource."""
    if old.spec is None or new.spec is None:
        return []
    named = Named(old.object_name, old.spec), Named(new.object_name, new.spec)
    checks = [(rule, rule.field, named) for rule in KINDS[new.ref.kind].rules]
    checks += [(rule, f"spec.{rule.field}", (old.spec, new.spec)) for rule in new.spec.rules]
    return [
        Problem(tuple(path.split(".")), rule.message)
        for rule, path, values in checks
        if rule.allows_edit and not rule.allows_edit(*values)
    ]


def _text(raw: Any, *path: str) -> str | None:
    for key in path:
        raw = raw.get(key) if isinstance(raw, dict) else None
    return raw if isinstance(raw, str) and raw else None


def parse(
    body: Mapping[str, Any], namespace: str = "default", *, earlier: Resource[Any] | None = None
) -> Resource[Any]:
    """Read a manifest of one of Warren's kinds. A bad spec raises nothing: it gives `problems`.

    If `earlier` is a copy of the same generation, its checked spec is reused.
    """
    kind, metadata = KINDS[body["kind"]], body["metadata"]
    ref = Ref(kind.name, metadata.get("namespace") or namespace, metadata["name"])
    raw = {} if body.get("spec") is None else body["spec"]
    object_name = _text(raw, "name") or (f"{ref.namespace}.{ref.name}" if kind is USER else ref.name)
    if earlier and (earlier.uid, earlier.generation) == (metadata.get("uid"), metadata.get("generation")):
        spec, problems = earlier.spec, earlier.problems
    elif excess := size.excess_of(body):
        spec, problems = None, (Problem(*excess),)
    else:
        spec, problems = _check(kind, raw, object_name)
    broker = Ref(
        BROKER.name,
        _text(raw, "brokerRef", "namespace") or ref.namespace,
        _text(raw, "brokerRef", "name") or "default",
    )
    deleted = metadata.get("deletionTimestamp")
    return Resource(
        ref=ref,
        uid=metadata.get("uid") or "",
        generation=metadata.get("generation") or 0,
        resource_version=metadata.get("resourceVersion") or "",
        created=str(metadata.get("creationTimestamp") or ""),
        deleted_at=datetime.fromisoformat(str(deleted)).timestamp() if deleted else None,
        annotations={k: v for k, v in (metadata.get("annotations") or {}).items() if k.startswith(f"{GROUP}/")},
        finalizers=tuple(metadata.get("finalizers") or ()),
        spec=spec,
        problems=problems,
        status=size.usable_status(body),
        broker=None if kind in (BROKER, WORKER) else broker,
        vhost=_text(raw, "vhost"),
        object_name=object_name,
    )
