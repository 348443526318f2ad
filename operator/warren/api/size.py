"""Checks a resource against the limits of size, which a CRD cannot express for free-form fields."""

import json
import re
from collections.abc import Mapping
from typing import Any

import re2

from warren import limits
from warren.api.base import GROUP, Json
from warren.api.worker import MAX_PATTERN_LENGTH, compile_pattern

Excess = tuple[tuple[str, ...], str]
"""The path of a field, and a message."""

_REMOVED_FOR = f"{GROUP}/excess"
_BYTES_FOR_A_BINDING = len('{"exchange":"","toQueue":"","routingKey":"","arguments":},')
_INSTRUCTIONS_FOR_A_CLASS = 1_000
_INSTRUCTIONS_FOR_A_BAD_PATTERN = 25_000


def excess_of(body: Mapping[str, Any]) -> Excess | None:
    if _REMOVED_FOR in body:
        return tuple(body[_REMOVED_FOR][0]), body[_REMOVED_FOR][1]
    return _excess(body.get("spec")) or _excess_of_patterns(body.get("spec"))


def _excess(spec: Any) -> Excess | None:
    """Stops at the first limit that is crossed, and does not recurse."""
    values = size = 0
    for field, top in spec.items() if isinstance(spec, dict) else ():
        path, pending = ("spec", field), [(top, 1)]
        while pending:
            value, depth = pending.pop()
            if isinstance(value, dict | list):
                if depth > limits.SPEC_DEPTH:
                    return path, f"is nested more than {limits.SPEC_DEPTH} levels deep, which is the limit: flatten it"
                values += len(value)
                if values > limits.SPEC_VALUES:
                    return path, f"takes the spec over its limit of {limits.SPEC_VALUES:,} values: shorten it"
                children = [*value, *value.values()] if isinstance(value, dict) else value
                pending += ((child, depth + 1) for child in children)
            elif isinstance(value, str):
                size += len(value.encode(errors="replace"))
                if size > limits.SPEC_BYTES:
                    return path, f"takes the spec over its limit of {limits.SPEC_BYTES >> 10} KiB of text: shorten it"
    return None


def _excess_of_patterns(spec: Any) -> Excess | None:
    """A short pattern can take 50 ms to compile. This stops at the limit, where validation would go on to the last."""
    entries = spec.get("queues") if isinstance(spec, dict) else None
    size, most = 0, limits.WORKER_PATTERN_INSTRUCTIONS
    for entry in entries if isinstance(entries, list) else ():
        pattern = entry.get("pattern") if isinstance(entry, dict) else None
        size += _instructions(pattern) if isinstance(pattern, str) and len(pattern) <= MAX_PATTERN_LENGTH else 0
        if size > most:
            remedy = r"use fewer repetitions such as {1,500}, and fewer classes such as \pL"
            return ("spec", "queues"), f"has patterns of over {most:,} RE2 instructions, which is the limit: {remedy}"
    return None


def _instructions(pattern: str) -> int:
    """A Unicode class is slow to parse, even where little of it is left in the program."""
    classes = _INSTRUCTIONS_FOR_A_CLASS * len(re.findall(r"\\[pP]", pattern))
    try:
        return classes + int(compile_pattern(pattern).programsize)
    except (re2.error, UnicodeError):  # Validation tells of that.
        return classes + _INSTRUCTIONS_FOR_A_BAD_PATTERN


def excess_of_bindings(spec: Json) -> Excess | None:
    """For a valid spec. Its status would repeat the exchange and the arguments for each routing key."""
    count = size = 0
    for entry in spec.get("bindings") or ([spec] if "exchange" in spec else ()):
        keys = entry.get("routingKeys") or [""]
        shared = [entry.get(field) for field in ("exchange", "toQueue", "toExchange", "arguments") if field in entry]
        count += len(keys)
        size += _bytes(keys) + len(keys) * (_bytes(shared) + _BYTES_FOR_A_BINDING)
    path = ("spec", "bindings" if "bindings" in spec else "routingKeys")
    remedy = "spread the routing keys over several Binding resources"
    if count > limits.BINDINGS:
        return path, f"makes {count:,} bindings, and the limit for one resource is {limits.BINDINGS:,}: {remedy}"
    if size > limits.BINDINGS_BYTES:
        limit = limits.BINDINGS_BYTES >> 10
        return path, f"would take {size >> 10:,} KiB in the status, and the limit is {limit} KiB: {remedy}"
    return None


def _bytes(value: Any) -> int:
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str).encode(errors="replace"))


def usable_status(body: Mapping[str, Any]) -> Json:
    """The status without recorded bindings whose arguments are over the limits. Those stay on the broker."""
    status: Json = body.get("status") or {}
    recorded = status.get("bindings") if isinstance(status, dict) else None
    if not isinstance(recorded, list):
        return status
    kept = [each for each in recorded if not (isinstance(each, dict) and "arguments" in each and _excess(each))]
    return status if len(kept) == len(recorded) else {**status, "bindings": kept}


def shrink(body: Json) -> None:
    """Remove what `parse` would not keep from a resource that waits to be parsed. It then parses the same."""
    if not str(body.get("apiVersion")).startswith(f"{GROUP}/"):
        return
    body["metadata"].pop("managedFields", None)
    body["status"] = usable_status(body)
    if excess := excess_of(body):
        body[_REMOVED_FOR] = excess
        body["spec"] = {key: body["spec"][key] for key in ("name", "vhost", "brokerRef") if key in body["spec"]}
