"""Kopf, used for its watches alone.

Kopf runs in a thread with a loop of its own, because it takes the process's signals in the main thread and
cancels every younger task when it stops. There it can fail and be started again with no harm to the rest.
That is the one way back from any trouble: Kopf's own new login and orderly end can both lose a watch or hang.
Only `on.event` handlers are used: the other kinds write annotations and finalizers to each object.
"""

import asyncio
import contextlib
import gc
import logging
import threading
from collections.abc import Callable, Collection, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, cast

import aiohttp
import kopf

from warren import clock
from warren.api.base import GROUP, Json
from warren.kube import login
from warren.kube.client import PAGE, cause_of, path
from warren.kube.errors import KubeError
from warren.kube.login import Login
from warren.kube.session import open_session
from warren.kube.watch_replies import ShrinkingResponse
from warren.runtime.workqueue import backoff

log = logging.getLogger(__name__)

# The server ends each watch after this long, so one that died silently is noticed soon after.
WATCH_SECONDS = 25
WATCH_GRACE_SECONDS = 5
# Longer than any request and the pause after it. Kopf does not look again for a kind that it did not find at first.
LOST_SECONDS = 45.0


@dataclass(frozen=True)
class Watch:
    """`changed` and `deleted` are called in the main loop, with an object's body."""

    api_version: str
    plural: str
    changed: Callable[[Json], None]
    deleted: Callable[[Json], None]
    label_selector: str | None = None


class _NoDiffs(kopf.DiffBaseStorage):
    """Kopf copies and compares the body of each event for change handlers, even where there are none."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings(watches: Sequence[Watch]) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.persistence.diffbase_storage = _NoDiffs()
    # Kopf takes a finalizer of this name off whatever it watches. The default is that of other Kopf operators.
    settings.persistence.finalizer = f"{GROUP}/never-set"
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.2
    settings.queueing.exit_timeout = 0.2
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 30
    settings.networking.error_backoffs = (1, 1, 2, 3, *[5] * 12)
    settings.watching.chunk_size = PAGE
    settings.watching.reconnect_backoff = 0.5
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + WATCH_GRACE_SECONDS
    for watch in watches:
        if watch.label_selector:
            settings.watching.label_selectors[watch.api_version, watch.plural] = watch.label_selector
    return settings


class _LastRequests:
    """When each collection was last asked for. A watch that lives asks again and again."""

    def __init__(self, watches: Sequence[Watch], namespaces: Sequence[str]) -> None:
        scopes: Sequence[str | None] = namespaces or (None,)
        paths = (path(watch.api_version, watch.plural, scope) for watch in watches for scope in scopes)
        self._asked_at = dict.fromkeys(paths, clock.monotonic())
        self.listed_at = clock.monotonic()
        """When a list last came. Kopf asks for one whenever a watch cannot go on from where it was."""

    def note(self, url_path: str) -> None:
        # The server's own URL may have a path.
        self._asked_at.update({each: clock.monotonic() for each in self._asked_at if url_path.endswith(each)})

    def lost(self) -> list[str]:
        return [each for each, at in self._asked_at.items() if clock.monotonic() - at > LOST_SECONDS]


def _session(found: Login, last_requests: _LastRequests) -> aiohttp.ClientSession:
    """A session of Kopf's own making would keep its first token, and know nothing of `tls-server-name`.

    Kopf does not catch a KubeError, so one ends its run, and the next run logs in afresh.
    """

    async def prepare(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        last_requests.note(request.url.path)
        request.headers.update(await found.headers())
        request.server_hostname = found.server_name
        try:
            response = await send(request)
        except (aiohttp.ClientSSLError, aiohttp.ClientResponseError) as error:
            raise KubeError(0, cause_of(error)) from None
        if "watch" not in request.url.query:
            last_requests.listed_at = clock.monotonic()
        if found.refused_by(response.status):
            response.close()
            raise KubeError(response.status, found.plugin_failure or "The API server no longer takes the login.")
        return response

    return open_session(found, prepare, responses=ShrinkingResponse)


async def _cancel_other_tasks() -> None:
    """Again and again, since a watch that waits for an answer swallows its cancellation, and fails in a callback."""
    asyncio.get_running_loop().set_exception_handler(lambda *_: None)
    while others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=0.1)


StartLoop = Callable[[Coroutine[None, None, None]], None]
"""Runs a coroutine in a new event loop, beside the caller's and on the same clock."""


def in_a_thread(main: Coroutine[None, None, None]) -> None:
    threading.Thread(target=asyncio.run, args=(main,), name="kopf", daemon=True).start()


class Watcher:
    def __init__(
        self,
        watches: Sequence[Watch],
        namespaces: Sequence[str],
        context: str | None,
        start_loop: StartLoop = in_a_thread,
    ) -> None:
        self._start_loop = start_loop
        self._watches = watches
        self._namespaces = namespaces
        self._context = context
        self._last_requests = _LastRequests(watches, namespaces)

    @property
    def gapless_since(self) -> float:
        """What was deleted before this time may not have been reported."""
        return self._last_requests.listed_at

    async def run(self) -> None:
        failures = 0
        while True:
            started = clock.monotonic()
            cause = await self._run_once()
            failures = failures + 1 if clock.monotonic() - started < 60 else 1
            log.warning("The watches stopped, and start again: %s", cause)
            await asyncio.sleep(backoff(failures))
            gc.collect()  # What a run of Kopf leaves, its TLS connections included, is all in reference cycles.

    async def _run_once(self) -> str:
        """Returns why Kopf has ended, without waiting for its thread."""
        loop = asyncio.get_running_loop()
        ended: asyncio.Queue[str] = asyncio.Queue()
        stop = threading.Event()
        self._last_requests = last_requests = _LastRequests(self._watches, self._namespaces)

        def to_main(callback: Callable[[Any], None], value: Any) -> None:
            if not stop.is_set():
                loop.call_soon_threadsafe(callback, value)

        async def main() -> None:
            async with contextlib.AsyncExitStack() as stack:
                try:
                    found = await login.load(self._context)
                    session = await stack.enter_async_context(_session(found, last_requests))
                    stack.push_async_callback(_cancel_other_tasks)
                    server = kopf.AiohttpSession(server=found.server, aiohttp_session=session)
                    # Nothing else keeps them from the garbage collector until they are cancelled.
                    tasks = await self._start_kopf(server, to_main)
                    cause = await _first_trouble(tasks, last_requests, stop)
                except BaseException as error:
                    cause = cause_of(error)
                to_main(ended.put_nowait, cause)

        self._start_loop(main())
        try:
            return await ended.get()
        finally:
            stop.set()

    async def _start_kopf(
        self, server: kopf.AiohttpSession, to_main: Callable[[Callable[[Json], None], Any], None]
    ) -> Collection[asyncio.Task[Any]]:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def log_in(**_: Any) -> kopf.AiohttpSession:
            return server

        def register(watch: Watch) -> None:
            @kopf.on.event(watch.api_version, watch.plural, id=watch.plural, registry=registry)
            async def forward(event: kopf.RawEvent, **_: Any) -> None:
                to_main(watch.deleted if event["type"] == "DELETED" else watch.changed, event["object"])

        for watch in self._watches:
            register(watch)
        return await kopf.spawn_tasks(
            registry=registry,
            settings=_settings(self._watches),
            standalone=True,
            # Or Kopf makes one up from a DNS lookup and the user's name, which a pod's uid need not have.
            identity=cast(Any, "warren"),
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
        )


async def _first_trouble(
    tasks: Collection[asyncio.Task[Any]], last_requests: _LastRequests, stop: threading.Event
) -> str:
    while not stop.is_set():
        done, _ = await asyncio.wait(tasks, timeout=1, return_when=asyncio.FIRST_COMPLETED)
        if done:
            error = done.pop().exception()
            return cause_of(error) if error else "Kopf has ended."
        if lost := last_requests.lost():
            return f"Nothing watches {', '.join(lost)}."
    return "Warren is stopping."
