"""What a free-form map can hold in JSON, but not in the AMQP table that RabbitMQ keeps it in."""

from collections.abc import Iterator
from typing import Any

from warren.api.names import MAX_NAME_BYTES, byte_length
from warren.api.resource import Problem


def table_problems(path: tuple[str | int, ...], value: Any) -> Iterator[Problem]:
    if value is None:
        yield Problem(path, "RabbitMQ cannot store null: give a value, or remove the key")
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:
        yield Problem(path, "is too large for RabbitMQ: quote it")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from table_problems((*path, index), item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if byte_length(key) > MAX_NAME_BYTES:
                yield Problem(path, f"a key is over {MAX_NAME_BYTES} bytes: shorten it")
            yield from table_problems((*path, key), item)
