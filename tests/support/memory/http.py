"""HTTP for the in-memory servers, each of which is a function from a request to a reply."""

import asyncio
import itertools
import json
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import aiohttp

from tests.support import http_proxy
from warren.sandbox import HttpError
from warren.sandbox.web import Endpoint

_connections = itertools.count(1)


@dataclass
class Request(http_proxy.Request):
    headers: dict = field(default_factory=dict, repr=False)

    @property
    def segments(self):
        return [unquote(segment) for segment in self.path.partition("?")[0].strip("/").split("/")]

    @property
    def query(self):
        return dict(parse_qsl(self.path.partition("?")[2]))


class Reply(NamedTuple):
    status: int
    body: object = None
    """Bytes, JSON, None, or for a stream a function that is given the Connection."""
    headers: dict = {}

    @property
    def content(self):
        if isinstance(self.body, bytes | None):
            return self.body or b""
        return json.dumps(self.body).encode()


class NotInMemory(Exception):
    """The in-memory server does not do this. Add it, with a contract test, or use the real server."""


class HttpServer:
    """Subclasses give `handle(request)`, or `serve` to answer later or not at all."""

    def __call__(self):
        return Connection(self)

    def serve(self, request, connection):
        connection.answer(request, self.handle(request))


class Connection(asyncio.Protocol):
    def __init__(self, server):
        self._server, self._buffer, self._number = server, b"", next(_connections)

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self._buffer += data
        head, is_complete, body = self._buffer.partition(b"\r\n\r\n")
        if not is_complete:
            return
        first, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        if len(body) >= int(headers.get("content-length", 0)):
            self._buffer = b""
            method, path, _ = first.split(" ")
            self._server.serve(Request(method, path, body, self._number, headers=headers), self)

    def answer(self, request, reply, *, cut=False):
        request.status = reply.status
        if callable(reply.body):
            self._begin(reply, "Transfer-Encoding: chunked")
            reply.body(self)
            return
        content = reply.content
        if not cut:
            self._begin(reply, f"Content-Length: {len(content)}", content)
            return
        if content:
            self._begin(reply, f"Content-Length: {len(content)}", content[: len(content) // 2])
        self.transport.close()

    def send_chunk(self, chunk):
        """An empty one ends the stream."""
        self.transport.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _begin(self, reply, framing, content=b""):
        headers = {"Content-Type": "application/json", **reply.headers}
        lines = [f"HTTP/1.1 {reply.status} -", framing, *(f"{name}: {value}" for name, value in headers.items())]
        self.transport.write("\r\n".join([*lines, "", ""]).encode() + content)


@dataclass(frozen=True)
class DirectEndpoint(Endpoint):
    """For the test's own calls, which take no time."""

    network: object = None

    def request(self, method, path, body=None, *, query=None, content_type="application/json"):
        headers = {"authorization": self.authorization, "content-type": content_type}
        target = path + (f"?{urlencode(query)}" if query else "")
        request = Request(method, target, b"" if body is None else json.dumps(body).encode(), 0, headers=headers)
        reply = self.network.listener(urlsplit(self.url).port).handle(request)
        found = json.loads(reply.content or b"null")
        if reply.status >= 400:
            raise HttpError(reply.status, str(found.get("message") or found.get("reason")))
        return found


@dataclass(frozen=True)
class ServedEndpoint(Endpoint):
    """For the test's calls to a server of the operator's, which give text."""

    network: object = None

    def request(self, method, path):
        async def call():
            async with aiohttp.request(method, self.url + path) as response:
                return response.status, await response.text()

        status, text = self.network.run(call())
        if status >= 400:
            raise HttpError(status, text)
        return text
