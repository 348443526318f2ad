"""A stream's segment size. RabbitMQ removes only whole segments, and reads their size only when it makes the stream.

It does not report the size that a stream has. So a stream's policy keeps the keys that the stream was made with, and
is the record of them. An argument would be a plainer one, but would refuse an application's own declare.
"""

from collections.abc import Iterator

from warren.api.base import Json
from warren.api.policy_keys import policy_key
from warren.api.units import age_in_seconds

SEGMENT_SIZE = "stream-max-segment-size-bytes"
_RABBITMQ_SEGMENT = 500_000_000
_SEGMENTS_IN_LIMIT = 10
_SMALLEST_SEGMENT = 4096
# An age says nothing of volume. A small segment lets a quiet stream expire, and costs a busy one many files.
_BYTES_FOR_A_SECOND, _SMALLEST_FOR_AGE, _LARGEST_FOR_AGE = 1000, 1_000_000, 50_000_000


def with_segment_size(definition: Json, arguments: Json) -> Json:
    """A new stream's policy keys, with a segment size at which its limits can act, unless it states one."""
    sizes = []
    if isinstance(most := definition.get("max-length-bytes"), int):
        sizes.append(max(most // _SEGMENTS_IN_LIMIT, _SMALLEST_SEGMENT))
    if age := age_in_seconds(definition.get("max-age")):
        sizes.append(min(max(age * _BYTES_FOR_A_SECOND, _SMALLEST_FOR_AGE), _LARGEST_FOR_AGE))
    if not sizes or min(sizes) >= _RABBITMQ_SEGMENT or f"x-{SEGMENT_SIZE}" in arguments:
        return definition
    return {SEGMENT_SIZE: min(sizes), **definition}


def as_made(definition: Json, present: Json) -> Json:
    """An existing stream's policy keys. Those that no edit can reach stay as its `present` policy has them."""
    fixed = {key: value for key, value in present.items() if not policy_key(key).live}
    return {key: value for key, value in definition.items() if policy_key(key).live} | fixed


def without_effect(stated: Json, definition: Json, arguments: Json) -> Iterator[str]:
    """What does not act on a stream with this policy and these arguments. `stated` is its `extraPolicy`."""
    for key, value in stated.items():
        if not policy_key(key).live and definition.get(key, arguments.get(f"x-{key}")) != value:
            yield f"RabbitMQ reads {key} only when it makes a stream, so this one does not have {value}"
    chosen = definition.get(SEGMENT_SIZE, arguments.get(f"x-{SEGMENT_SIZE}"))
    size = chosen if isinstance(chosen, int) else _RABBITMQ_SEGMENT
    cause = f"RabbitMQ removes only whole segments, and this stream's are {size:,} bytes"
    if isinstance(most := definition.get("max-length-bytes"), int) and most < size:
        yield f"maxBytes cannot act below one segment: {cause}"
    elif chosen is None and "max-age" in definition:
        yield f"maxAge cannot act until a segment is full: {cause}"
