"""A client of the API server that sends and returns plain JSON.

The client library is used only to log in. Its generated models are not used: Warren reads a few fields of each object,
and building models for thousands of them costs more than the requests.
"""

import asyncio
import contextlib
import json
import math
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlencode

import aiohttp

from warren import clock
from warren.api.base import API_VERSION, Json
from warren.api.kinds import KINDS
from warren.api.resource import Ref
from warren.kube import login
from warren.kube.errors import KubeError
from warren.kube.login import Login
from warren.kube.session import open_session

FIELD_MANAGER = "warren"
DEADLINE = 15.0
PAGE = 250
# A login can run a credential plugin, so requests that are refused within this many seconds share one.
MIN_LOGIN_INTERVAL = 2.0
MAX_ATTEMPTS = 4


def path(api_version: str, plural: str, namespace: str | None, *rest: str) -> str:
    """The URL path of a collection, or with `rest` of an object or its subresource."""
    root = ["api", "v1"] if api_version == "v1" else ["apis", *api_version.split("/", 1)]
    scope = ["namespaces", namespace] if namespace else []
    return "".join(f"/{quote(part, safe='')}" for part in (*root, *scope, plural, *rest))


def resource_path(ref: Ref, *subresource: str) -> str:
    return path(API_VERSION, KINDS[ref.kind].plural, ref.namespace, ref.name, *subresource)


def cause_of(error: BaseException) -> str:
    """Why a request failed. aiohttp's own messages can include a proxy's password, and its reprs the token."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"HTTP {error.status}, {error.message}"
    if isinstance(error, aiohttp.ClientConnectorError) and not isinstance(error, aiohttp.ClientSSLError):
        # Its own text has the repr of the TLS context.
        return f"no connection to {error.host}:{error.port} ({error.os_error})"
    return str(error) or ("no answer in time" if isinstance(error, TimeoutError) else type(error).__name__)


class _Reply(NamedTuple):
    status: int
    """0 when no answer came."""
    body: Json | None
    cause: str
    stale_login: bool = False
    retry_after: int | None = None


class Kube:
    """`fence` is called before each write, and raises when this process may no longer write."""

    def __init__(self, found: Login, context: str | None, fence: Callable[[], None]) -> None:
        self.login = found
        self.namespace = found.namespace
        self._context = context
        self._fence = fence
        self._session = open_session(found, connections=100)
        self._logging_in = asyncio.Lock()
        self._logged_in_again_at = -math.inf

    @classmethod
    async def connect(cls, context: str | None = None, *, fence: Callable[[], None] = lambda: None) -> Self:
        return cls(await login.load(context), context, fence)

    async def close(self) -> None:
        await self._session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        deadline: float = DEADLINE,
    ) -> Json:
        if method != "GET":
            query = {"fieldManager": FIELD_MANAGER, **(query or {})}
        target = path + (f"?{urlencode(query)}" if query else "")
        data = None if body is None else json.dumps(body).encode()
        for attempts_left in reversed(range(MAX_ATTEMPTS)):
            used, started = self.login, clock.monotonic()
            reply = await self._send(used, method, target, data, content_type, deadline)
            deadline -= clock.monotonic() - started
            if 200 <= reply.status < 300 and reply.body is not None:
                return reply.body
            pause = reply.retry_after or 0
            if not attempts_left or deadline <= pause:
                break
            if reply.stale_login and await self._log_in_again(used):
                continue
            await asyncio.sleep(pause)
            deadline -= pause
            # A write is not retried here: after the pause, the state that it was based on may have changed.
            if reply.retry_after is None or method != "GET":
                break
        if reply.status in (401, 403) and used.plugin_failure:
            raise KubeError(0, used.plugin_failure)
        raise KubeError(reply.status if reply.status >= 400 else 0, (reply.body or {}).get("message") or reply.cause)

    async def _send(
        self, using: Login, method: str, target: str, data: bytes | None, content_type: str, deadline: float
    ) -> _Reply:
        headers = [("Accept", "application/json"), ("Content-Type", content_type), *await using.headers()]
        if method != "GET":
            self._fence()
        try:
            async with self._session.request(
                method,
                using.server + target,
                headers=headers,
                data=data,
                ssl=using.tls,
                server_hostname=using.server_name,
                timeout=aiohttp.ClientTimeout(total=deadline),
            ) as response:
                body = None
                with contextlib.suppress(ValueError):
                    body = await response.json()
        except (aiohttp.ClientError, OSError) as error:
            cause = f"Cannot reach the API server at {using.server}: {cause_of(error)}"
            return _Reply(0, None, cause, stale_login=isinstance(error, aiohttp.ClientSSLError))
        status, wait = response.status, response.headers.get("Retry-After", "")
        return _Reply(
            status,
            body if isinstance(body, dict) else None,
            f"The API server answered HTTP {status}.",
            stale_login=using.refused_by(status),
            retry_after=int(wait) if wait.isdecimal() and (status == 429 or status >= 500) else None,
        )

    async def _log_in_again(self, used: Login) -> bool:
        """Reload the login, since tokens and certificates expire. Returns whether there is a newer one."""
        async with self._logging_in:
            if self.login is used and clock.monotonic() - self._logged_in_again_at >= MIN_LOGIN_INTERVAL:
                try:
                    self.login = await login.load(self._context)
                finally:
                    self._logged_in_again_at = clock.monotonic()
        return self.login is not used

    async def get(self, path: str) -> Json | None:
        try:
            return await self.request("GET", path)
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    async def items(self, path: str, **query: str) -> AsyncIterator[Json]:
        """Every object of a collection, fetched a page at a time."""
        query["limit"] = str(PAGE)
        while True:
            page = await self.request("GET", path, query=query)
            for item in page.get("items") or ():
                yield item
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def create(self, path: str, body: Json) -> Json:
        return await self.request("POST", path, body=body)

    async def merge_patch(self, path: str, body: Json) -> Json:
        return await self.request("PATCH", path, body=body, content_type="application/merge-patch+json")

    async def json_patch(self, path: str, operations: list[Json]) -> Json:
        return await self.request("PATCH", path, body=operations, content_type="application/json-patch+json")

    async def apply(self, path: str, body: Json) -> Json:
        query = {"force": "true"}
        return await self.request("PATCH", path, query=query, body=body, content_type="application/apply-patch+yaml")
