"""Replies for Kopf, which decodes and queues objects itself. Oversized ones are shrunk before it sees them."""

import json
from collections.abc import AsyncIterator
from typing import Any, cast

import aiohttp

from warren import bounded_json, limits, tracebacks
from warren.api.size import shrink
from warren.kube.session import Response


class ShrinkingResponse(Response):
    async def start(self, connection: Any) -> aiohttp.ClientResponse:
        await super().start(connection)
        if self.status == 200 and "watch" in self.url.query:
            self.content = cast(aiohttp.StreamReader, _Events(self.content))
        return self

    async def json(self, **_: Any) -> Any:
        body = await super().json()
        for item in body.get("items") or () if isinstance(body, dict) else ():
            shrink(item)
        return body


class _Events:
    """Takes the place of a watch's stream, which has one event on each line."""

    def __init__(self, stream: aiohttp.StreamReader) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def iter_chunked(self, _: int) -> AsyncIterator[bytes]:
        pending = bytearray()
        try:
            async for chunk in self._stream.iter_any():
                pending += chunk
                if b"\n" in chunk:
                    *lines, pending = pending.split(b"\n")
                    for line in lines:
                        yield _shrunk(line) + b"\n"
        except aiohttp.ClientPayloadError as error:
            # The stream keeps its error, so that one must not get a traceback which leads back to the stream.
            tracebacks.drop(error)
            raise aiohttp.ClientPayloadError(*error.args) from None


def _shrunk(line: bytearray) -> bytes:
    if len(line) < limits.SPEC_VALUES and not bounded_json.is_too_deep(line):
        return bytes(line)
    event = bounded_json.loads(line)
    shrink(event["object"])
    return json.dumps(event).encode()
