"""Values and errors as the pages get them. web/src/types.ts describes the same shapes."""

import dataclasses
import functools
import json
import logging
from typing import Any

from pydantic.alias_generators import to_camel

from warren.api.base import Json
from warren.operations import connection

log = logging.getLogger(__name__)


@functools.cache
def _keys(kind: Any) -> list[tuple[str, str]]:
    return [(to_camel(each.name), each.name) for each in dataclasses.fields(kind)]


def as_json(value: Any) -> Json:
    """The fields of a dataclass. `encode` converts those inside it."""
    return {key: getattr(value, name) for key, name in _keys(value.__class__)}


def encode(value: object) -> bytes:
    return json.dumps(value, default=as_json, separators=(",", ":")).encode()


def explain(error: Exception) -> str:
    """An unexpected error is logged, since its text may hold anything."""
    if isinstance(error, connection.EXPECTED_ERRORS):
        return connection.explain(error)
    log.error("Warren met an unexpected error.", exc_info=error)
    return f"Warren met an unexpected {type(error).__name__}. The terminal of warren dashboard has the details."
