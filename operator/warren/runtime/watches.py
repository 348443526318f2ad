"""Kopf, used for its watches alone.

Kopf runs in a thread with a loop of its own, because it takes the process's signals in the main thread and
cancels every younger task when it stops. There it can fail and be started again with no harm to the rest.
Only `on.event` handlers are used: the other kinds write annotations and finalizers to each object.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import aiohttp
import kopf

from warren.api.base import GROUP, Json
from warren.kube import login
from warren.kube.client import LOGIN_GAP, PAGE, cause_of
from warren.kube.errors import KubeError
from warren.runtime.workqueue import backoff

log = logging.getLogger(__name__)

# The server ends each watch after this long, so one that died silently is noticed soon after.
WATCH_SECONDS = 25
WATCH_GRACE_SECONDS = 5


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


async def _connect(context: str | None) -> kopf.AiohttpSession:
    """A session of Kopf's own making would keep its first token, and know nothing of `tls-server-name`."""
    found = await login.load(context)

    async def prepare(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        request.headers.update(await found.headers())
        request.server_hostname = found.server_name
        try:
            return await send(request)
        except aiohttp.ClientSSLError as error:
            # Kopf would try for ever with the same authority. This ends its run, and the next logs in afresh.
            raise KubeError(0, cause_of(error)) from None

    connector = aiohttp.TCPConnector(ssl=found.tls, limit=0)
    session = aiohttp.ClientSession(connector=connector, proxy=found.proxy, middlewares=[prepare])
    return kopf.AiohttpSession(server=found.server, aiohttp_session=session)


class Watcher:
    def __init__(self, watches: Sequence[Watch], namespaces: Sequence[str], context: str | None) -> None:
        self._watches = watches
        self._namespaces = namespaces
        self._context = context

    async def run(self) -> None:
        failures = 0
        while True:
            started = time.monotonic()
            cause = await self._run_once()
            failures = failures + 1 if time.monotonic() - started < 60 else 1
            log.warning("The watches stopped, and start again: %s", cause)
            await asyncio.sleep(backoff(failures))

    async def _run_once(self) -> str:
        """Returns why Kopf has ended."""
        loop = asyncio.get_running_loop()
        ended: asyncio.Queue[str] = asyncio.Queue()
        stop = threading.Event()

        def to_main(callback: Callable[[Any], None], value: Any) -> None:
            if not stop.is_set():
                loop.call_soon_threadsafe(callback, value)

        async def main() -> None:
            # The end is told from inside, since `asyncio.run` does not return while Kopf's helper waits for `stop`.
            try:
                await self._kopf(to_main, stop)
            except BaseException as error:
                to_main(ended.put_nowait, cause_of(error))
            else:
                to_main(ended.put_nowait, "Kopf has ended.")

        threading.Thread(target=lambda: asyncio.run(main()), name="kopf", daemon=True).start()
        try:
            return await ended.get()
        finally:
            stop.set()

    async def _kopf(self, to_main: Callable[[Callable[[Json], None], Any], None], stop: threading.Event) -> None:
        registry = kopf.OperatorRegistry()
        pause = 0.0

        @kopf.on.login(registry=registry, backoff=LOGIN_GAP)
        async def log_in(**_: Any) -> kopf.AiohttpSession:
            """Called again after each 401, and until it succeeds: Kopf would hang on a login that failed for good."""
            nonlocal pause
            await asyncio.sleep(pause)
            pause = LOGIN_GAP
            return await _connect(self._context)

        def register(watch: Watch) -> None:
            @kopf.on.event(watch.api_version, watch.plural, id=watch.plural, registry=registry)
            async def forward(event: kopf.RawEvent, **_: Any) -> None:
                to_main(watch.deleted if event["type"] == "DELETED" else watch.changed, event["object"])

        for watch in self._watches:
            register(watch)
        await kopf.operator(
            registry=registry,
            settings=_settings(self._watches),
            standalone=True,
            # Or Kopf makes one up from a DNS lookup and the user's name, which a pod's uid need not have.
            identity=cast(Any, "warren"),
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
            stop_flag=stop,
        )
