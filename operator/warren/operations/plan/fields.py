"""How two specs differ, in the terms of their manifests."""

import json
import math
from collections.abc import Iterator

import yaml

from warren.api.base import Json, Model

# People put passwords into these, and a plan may be posted to a pull request.
_NOT_SHOWN = ("template", "jobTemplate", "extra")


def _fields(spec: Model | None) -> Json:
    return spec.model_dump(mode="json", exclude_none=True) if spec else {}


def _shown(value: object) -> str:
    if value is None:
        return "unset"
    if isinstance(value, dict | list):
        return yaml.safe_dump(
            value, default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
        ).strip()
    return value if isinstance(value, str) and value else json.dumps(value)


def stated(spec: Model) -> list[str]:
    """The fields of a new resource that are not at their defaults."""
    fields = spec.model_dump(mode="json", exclude_none=True, exclude_defaults=True)
    return [name if name in _NOT_SHOWN else f"{name}: {_shown(value)}" for name, value in fields.items()]


def changed(old: Model | None, new: Model | None) -> list[str]:
    return list(_differences((), _fields(old), _fields(new)))


def _differences(path: tuple[str, ...], old: object, new: object) -> Iterator[str]:
    name = ".".join(path)
    if old == new:
        return
    if isinstance(old or {}, dict) and isinstance(new or {}, dict) and (old or new):
        was, will = (each if isinstance(each, dict) else {} for each in (old, new))
        for key in {**was, **will}:
            yield from _differences((*path, key), was.get(key), will.get(key))
    elif path[0] in _NOT_SHOWN:
        yield f"{name} changes"
    elif isinstance(old, list) and isinstance(new, list) and any(isinstance(each, dict) for each in (*old, *new)):
        yield from (f"{name} loses {_shown(each)}" for each in old if each not in new)
        yield from (f"{name} gains {_shown(each)}" for each in new if each not in old)
    else:
        yield f"{name}: {_shown(old)} → {_shown(new)}"
