"""The routes. A GET answers from what is known already or from Kubernetes, and whatever reads messages is a POST."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator
from importlib.resources import files
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from warren.api.base import Json
from warren.dashboard.guard import Guard, add_headers
from warren.dashboard.letters import Letters
from warren.dashboard.monitor import Monitor
from warren.dashboard.replies import encode, explain
from warren.dashboard.requests import Subject, TaskRequest
from warren.dashboard.tasks import Tasks
from warren.operations.connection import EXPECTED_ERRORS
from warren.operations.errors import Failure
from warren.operations.session import Session
from warren.operations.transfer.showing import MOST_SHOWN_BYTES
from warren.topology.flow.routing import parse_header

_HOST = "127.0.0.1"
_CHUNK_BYTES = 2**18
_MEDIA_TYPES = {
    "index.html": "text/html",
    "app.js": "text/javascript",
    "app.css": "text/css",
    "icon.svg": "image/svg+xml",
    "licenses.txt": "text/plain",
}
# A comma ends a header, unless it is in quotes or in a list.
_HEADER = re.compile(r'(?:"[^"]*"|\[[^\][]*\]|[^,])+')


def _json(value: object) -> web.Response:
    return web.Response(body=encode(value), content_type="application/json")


def _headers(text: str) -> Json:
    try:
        return dict(parse_header(pair.strip()) for pair in _HEADER.findall(text) if pair.strip())
    except ValueError as error:
        raise Failure(f"{error} Write headers as in: region=eu, priority=5") from None


@web.middleware
async def _explaining(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the request"
        raise web.HTTPBadRequest(text=f"Correct {where}: {problem['msg'].removeprefix('Value error, ')}.") from None
    except EXPECTED_ERRORS as error:
        raise web.HTTPBadRequest(text=explain(error).encode(errors="backslashreplace").decode()) from None


class Dashboard:
    def __init__(self, session: Session, *, all_namespaces: bool, read_only: bool) -> None:
        self._namespace = None if all_namespaces else session.namespace
        self._read_only = read_only
        self.guard, self.tasks = Guard(), Tasks()
        self.monitor = Monitor(session, all_namespaces=all_namespaces, read_only=read_only)
        self._letters = Letters(session, self.tasks)

    def application(self) -> web.Application:
        # In JSON, a byte of a mended body can take six.
        app = web.Application(middlewares=[self.guard.check, _explaining], client_max_size=8 * MOST_SHOWN_BYTES)
        app.on_response_prepare.append(add_headers)
        app.add_routes(
            [
                web.get("/{name:[a-z.]*}", self._static),
                web.get("/api/state", self._state),
                web.get("/api/queues/{namespace}/{name}", self._queue),
                web.get("/api/topology", self._topology),
                web.get("/api/tasks", self._announced),
                web.get("/api/tasks/{id}", self._task),
                web.get("/api/tasks/{id}/file", self._file),
                web.post("/api/tasks", self._start),
                web.post("/api/tasks/{id}/confirm", self._confirm),
                web.post("/api/tasks/{id}/stop", self._stop),
                web.post("/api/looks/forget", self._forget),
            ]
        )
        return app

    async def _static(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in _MEDIA_TYPES:
            raise web.HTTPNotFound
        content = (files("warren.dashboard") / "static" / name).read_bytes()
        if name == "index.html":
            content = content.replace(b"TOKEN", self.guard.token.encode())
        return web.Response(body=content, content_type=_MEDIA_TYPES[name], charset="utf-8")

    def _version(self, request: web.Request) -> dict[str, str]:
        """Ends the request if the page has the answer from this reading already."""
        tag = f'"{self.monitor.version}"'
        if request.headers.get("If-None-Match") == tag:
            raise web.HTTPNotModified(headers={"ETag": tag})
        return {"ETag": tag, "Content-Type": "application/json"}

    async def _state(self, request: web.Request) -> web.Response:
        return web.Response(headers=self._version(request), body=self.monitor.state)

    async def _queue(self, request: web.Request) -> web.Response:
        return web.Response(headers=self._version(request), body=encode(await self.monitor.queue(**request.match_info)))

    async def _topology(self, request: web.Request) -> web.Response:
        headers, query, message = self._version(request), request.query, None
        if "exchange" in query:
            message = query["exchange"], query.get("key", ""), _headers(query.get("headers", ""))
        drawing = self.monitor.topology(query.get("broker", ""), query.get("vhost", ""), message)
        return web.Response(headers=headers, body=encode(drawing))

    async def _announced(self, _: web.Request) -> web.Response:
        return _json([task.as_json() for task in self.tasks.to_announce()])

    async def _task(self, request: web.Request) -> web.Response:
        return _json(self.tasks.get(request.match_info["id"]).as_json())

    async def _file(self, request: web.Request) -> web.StreamResponse:
        task = self.tasks.get(request.match_info["id"])
        if not (task.file and task.result):
            raise web.HTTPNotFound(text="This task has no file.")
        disposition = f'attachment; filename="{task.result()["name"]}"'
        response = web.StreamResponse(headers={"Content-Disposition": disposition})
        response.content_type, response.content_length = "application/octet-stream", task.file.seek(0, os.SEEK_END)
        await response.prepare(request)
        for start in range(0, response.content_length, _CHUNK_BYTES):
            task.file.seek(start)  # Another download may have moved it.
            await response.write(task.file.read(_CHUNK_BYTES))
        return response

    async def _start(self, request: web.Request) -> web.Response:
        asked = TaskRequest.model_validate_json(await request.read())
        if self._read_only and asked.takes_messages:
            raise web.HTTPForbidden(
                text="This dashboard is read-only. To change messages, start it without --read-only."
            )
        if self._namespace not in (None, asked.subject.namespace):
            raise web.HTTPForbidden(text=f"This dashboard is for namespace {self._namespace}. Start another with -n.")
        return _json(self.tasks.start(asked, self._letters.work).as_json())

    async def _confirm(self, request: web.Request) -> web.Response:
        self.tasks.get(request.match_info["id"]).confirm()
        return _json({})

    async def _stop(self, request: web.Request) -> web.Response:
        self.tasks.get(request.match_info["id"]).stop()
        return _json({})

    async def _forget(self, request: web.Request) -> web.Response:
        self.tasks.forget(self.tasks.looks_at(Subject.model_validate_json(await request.read())))
        return _json({})


class Served(NamedTuple):
    root: str
    guard: Guard

    @property
    def address(self) -> str:
        return f"{self.root}?token={self.guard.token}"

    def launch_address(self) -> str:
        return f"{self.root}?token={self.guard.launch_token()}"


@contextlib.asynccontextmanager
async def serving(dashboard: Dashboard, port: int) -> AsyncIterator[Served]:
    """On leaving, each task first settles the messages that it has in flight."""
    runner = web.AppRunner(dashboard.application(), access_log=None, shutdown_timeout=1)
    await runner.setup()
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(dashboard.tasks.close)
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, _HOST, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise Failure(f"Cannot listen on {_HOST}:{port}: {cause}. Give another --port, or none.") from None
        for loop in (dashboard.monitor.run(), dashboard.tasks.keep_tidy()):
            stack.callback(asyncio.create_task(loop).cancel)
        yield Served(f"http://{_HOST}:{runner.addresses[0][1]}/", dashboard.guard)
