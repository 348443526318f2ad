"""RabbitMQ's HTTP API: every call has a deadline, and every name is one path segment."""

import contextlib
import functools
import html
import json
import re
import ssl
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Self
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from warren import bounded_json, limits, tracebacks
from warren.api.base import Json
from warren.api.endpoint import Endpoint
from warren.broker import tokens
from warren.broker.errors import (
    BrokerError,
    NotFound,
    NotRabbitMQ,
    Refused,
    Unauthorized,
    Unreachable,
    WriteFailed,
)
from warren.broker.tls import ssl_context, tls_failure

CONNECT_SECONDS = 5.0
READ_SECONDS = 15.0
# A policy write takes seconds in a vhost with thousands of queues.
WRITE_SECONDS = 60.0
# A cluster that cannot agree in time, or reach a node, answers 400, as it does to a bad request.
_PASSING = re.compile(r"due to (a )?timeout|timed out|^timeout$|^Node .* could not be contacted|^Request to node ")
# RabbitMQ 4 takes 5,000 bytes for a binding, so none is spent on spaces or escapes.
_compact_json = functools.partial(json.dumps, separators=(",", ":"), ensure_ascii=False)
_NO_REASON_GIVEN = "RabbitMQ did not authorise the request. Check the user's password, tags and permissions."
# This path lists the queues of all vhosts, unless a header names the one that is meant.
_SHADOWED = ("queues", "detailed")


def _spelled(reason: object) -> str:
    """Some reasons are Erlang terms, in which text is a list of code points."""
    if not isinstance(reason, list):
        return str(reason)
    if all(type(part) is int and 32 <= part < 256 for part in reason):
        return bytes(reason).decode(errors="replace")
    return " ".join(map(_spelled, reason))


async def _count_connection(_: object, context: SimpleNamespace, __: object) -> None:
    context.trace_request_ctx.connections_made += 1


# One for all clients, because a TraceConfig is a reference cycle and each pass makes a client.
_TRACE = aiohttp.TraceConfig()
_TRACE.on_connection_create_end.append(_count_connection)


class Management:
    """`fence` is called before each write, and raises when this process may no longer write."""

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        fence: Callable[[], None] = lambda: None,
        connections: int = 32,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.endpoint = endpoint
        self._fence = fence
        self._tls = tls or (ssl_context(endpoint) if endpoint.management_url.startswith("https:") else None)
        try:
            self._basic_login = aiohttp.encode_basic_auth(endpoint.username, endpoint.password)
        except ValueError:
            raise Unauthorized("A user name with ':' cannot log in over HTTP. Use another user.") from None
        self.connections_made = 0
        self.may_read_parameters = True
        """False for a command's login without the policymaker tag, which does without links and marks."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=connections, ssl=self._tls or True),
            headers={"Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            json_serialize=_compact_json,
            trace_configs=[_TRACE],
        )

    def pinned(self) -> "Management":
        """A client with a single connection, so that its calls reach one node even behind a balancer.

        That holds until `connections_made` grows: RabbitMQ closes a connection that has been idle for 5 s.
        """
        return Management(self.endpoint, fence=self._fence, connections=1, tls=self._tls)

    async def close(self) -> None:
        await self._session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def get(self, *path: str, deadline: float = READ_SECONDS, **query: str) -> Any:
        return await self._request("GET", path, deadline, query=query)

    async def rows(self, *path: str, deadline: float = READ_SECONDS, **query: str) -> list[Json]:
        rows = await self._request("GET", path, deadline, query=query, max_bytes=limits.BROKER_LIST_BYTES)
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise self._not_rabbitmq(f"something other than a list of {path[0]}")
        return rows

    @contextlib.contextmanager
    def expecting_fields(self) -> Iterator[None]:
        """For code that takes replies apart, and counts on their being as RabbitMQ gives them."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError):
            raise NotRabbitMQ(
                f"A reply from {self.endpoint.management_url} lacks fields. Check any proxy before it."
            ) from None

    async def put(self, *path: str, body: Json) -> None:
        await self._request("PUT", path, WRITE_SECONDS, body=body)

    async def post(self, *path: str, body: Json) -> None:
        await self._request("POST", path, WRITE_SECONDS, body=body)

    async def delete(self, *path: str, query: dict[str, str] | None = None) -> None:
        """What is already gone counts as deleted."""
        try:
            await self._request("DELETE", path, WRITE_SECONDS, query=query)
        except NotFound:
            return

    def _url(self, path: Sequence[str], query: dict[str, str] | None) -> URL:
        if {"", ".", ".."} & set(path):
            raise Refused("RabbitMQ's API cannot address an object named '', '.' or '..'.")
        segments = "/".join(quote(segment, safe="") for segment in path)
        suffix = f"?{urlencode(query)}" if query else ""
        return URL(f"{self.endpoint.management_url.rstrip('/')}/api/{segments}{suffix}", encoded=True)

    async def _request(
        self,
        method: str,
        path: tuple[str, ...],
        deadline: float,
        *,
        query: dict[str, str] | None = None,
        body: Json | None = None,
        max_bytes: int = limits.BROKER_OBJECT_BYTES,
    ) -> Any:
        client = self.endpoint.oauth2
        login = f"Bearer {(await tokens.current(client)).value}" if client else self._basic_login
        if method != "GET":
            self._fence()
        where = self.endpoint.management_url
        if self._session.closed:  # Work of several calls can outlast the client that it began with.
            raise Unreachable(f"Warren has closed its connection to {where}.")
        try:
            async with self._session.request(
                method,
                self._url(path, query),
                json=body,
                headers={"Authorization": login, **({"X-Vhost": path[1]} if path == _SHADOWED else {})},
                allow_redirects=False,
                server_hostname=self.endpoint.server_name if self._tls else None,
                timeout=aiohttp.ClientTimeout(total=deadline, sock_connect=CONNECT_SECONDS),
                trace_request_ctx=self,
            ) as response:
                content = await self._read(response, path[0], max_bytes)
        except TimeoutError as error:
            tracebacks.drop(error)
            raise Unreachable(f"{where} did not answer in time. Check RabbitMQ and the network.") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            tracebacks.drop(error)
            raise self._connection_error(error) from None
        return self._interpret(method, response.status, content)

    async def _read(self, response: aiohttp.ClientResponse, what: str, max_bytes: int) -> bytearray:
        content, values = bytearray(), 0
        async for chunk in response.content.iter_any():
            content += chunk
            values += bounded_json.most_values(chunk)
            too_long = max(len(content), response.content_length or 0) > max_bytes
            if too_long or values > limits.BROKER_LIST_VALUES:
                limit = f"{max_bytes >> 20} MiB" if too_long else f"{limits.BROKER_LIST_VALUES:,} values"
                raise NotRabbitMQ(
                    f"The reply of {self.endpoint.management_url} about {what} is over the limit of {limit}. "
                    "Check that managementUrl leads to RabbitMQ, or spread the objects over more vhosts."
                )
        return content

    def _interpret(self, method: str, status: int, content: bytearray) -> Any:
        if status < 300 and method != "GET":
            return None
        try:
            reply = bounded_json.loads(content)
        except ValueError:
            reply = None
        if (status == 200 and reply is not None) or (status == 503 and isinstance(reply, dict) and "alarms" in reply):
            return reply
        # Only RabbitMQ's own errors are quoted: any other server's page is not ours to pass on.
        own = isinstance(reply, dict) and {"error", "reason"} <= set(reply)
        words = " ".join(html.unescape(_spelled(reply["reason"])).split()) if own else None
        if status == 401:
            raise Unauthorized(_NO_REASON_GIVEN if words in (None, "", "Not_Authorized") else words)
        if status == 404 and words:
            raise NotFound(words)
        # A bare 500 is a crash of this one request, as when a refusal would quote a name that is not ASCII.
        if method != "GET" and (status == 500 or (status == 400 and _PASSING.search(words or ""))):
            raise WriteFailed(words or "HTTP 500, with no reason given")
        if words and 400 <= status < 500:
            raise Refused(words)
        if status == 431 and self.endpoint.oauth2:
            raise Unreachable(
                f"{self.endpoint.management_url} answered HTTP 431, so the token is too long for it. "
                "Have the issuer put fewer scopes and claims into the token."
            )
        if status >= 500 or status in (408, 429):
            raise Unreachable(
                f"{self.endpoint.management_url} answered HTTP {status}. Check RabbitMQ and any proxy before it."
            )
        if method != "GET" and status >= 400 and status != 404:
            raise Refused(
                f"HTTP {status}, with no reason given. Check that the name is not one of the API's own paths, and "
                "that any proxy lets this write through with its URL unchanged."
            )
        raise self._not_rabbitmq(
            f"HTTP {status}" + (", a redirect, which is not followed" if 300 <= status < 400 else "")
        )

    def _not_rabbitmq(self, answer: str) -> NotRabbitMQ:
        return NotRabbitMQ(
            f"{self.endpoint.management_url} answered {answer}, unlike RabbitMQ's management API. "
            "Check the scheme, port and path prefix of managementUrl."
        )

    def _connection_error(self, error: Exception) -> BrokerError:
        where = self.endpoint.management_url
        cause: BaseException | None = error
        while cause is not None and (not isinstance(cause, ssl.SSLError) or isinstance(cause, aiohttp.ClientError)):
            cause = cause.__cause__
        if cause is not None:
            return tls_failure(where, cause)
        if isinstance(error, aiohttp.ClientResponseError):
            return self._not_rabbitmq("something other than HTTP")
        if isinstance(error, aiohttp.ClientConnectorError):
            problem = (
                "its host name is unknown" if isinstance(error, aiohttp.ClientConnectorDNSError) else "no connection"
            )
            return Unreachable(f"Cannot reach {where}: {problem}. Check managementUrl, and that RabbitMQ is running.")
        hint = ", and whether it asks for tls.clientCertSecretRef" if self._tls else ""
        return Unreachable(f"The connection to {where} broke off. Check that RabbitMQ is running{hint}.")
