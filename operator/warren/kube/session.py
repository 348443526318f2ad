"""The HTTP session for all traffic to the API server: it uses the kubeconfig's proxy, and bounds what it decodes.

Anyone who may create a resource decides what is in a list, so one huge or deeply nested object must not cost the
others their page.
"""

from typing import Any

import aiohttp
import aiohttp_socks

from warren import bounded_json, limits, tracebacks
from warren.kube.login import Login

_SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)


class Response(aiohttp.ClientResponse):
    page: bytearray | None = None
    """The body, if it was read to check its size."""

    async def json(self, **_: Any) -> Any:
        return bounded_json.loads(await self.read() if self.page is None else self.page)


class _SmallPages:
    """Asks for fewer objects when a page is too large, and for more again once the pages are small."""

    def __init__(self) -> None:
        self._fewer: dict[str, int] = {}

    async def __call__(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if "limit" not in request.url.query or "watch" in request.url.query:
            return await send(request)
        path, wanted = request.url.path, int(request.url.query["limit"])
        count = min(wanted, self._fewer.get(path, wanted))
        while True:
            # Lowered beforehand, so that a page which takes the server too long is smaller the next time too.
            self._fewer[path] = fewer = max(1, count // 32)
            request.url = request.url.update_query(limit=count)
            response = await send(request)
            assert isinstance(response, Response)
            if response.status != 200:
                break
            # etcd bounds the size of a single object.
            response.page = await _read(response, limits.PAGE_BYTES if count > 1 else None)
            if response.page is not None:
                break
            count = fewer
        self._fewer[path] = count * 2 if len(response.page or b"") < limits.PAGE_BYTES // 4 else count
        if self._fewer[path] >= wanted:
            del self._fewer[path]
        return response


async def _read(response: aiohttp.ClientResponse, most: int | None) -> bytearray | None:
    content = bytearray()
    async with response:
        async for chunk in response.content.iter_any():
            content += chunk
            if most and len(content) > most:
                return None
    return content


async def _socks_errors(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except (*_SOCKS_ERRORS, EOFError) as error:
        raise aiohttp.ClientConnectionError(f"the SOCKS proxy failed: {error}") from None


async def _no_cycles(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except (aiohttp.ClientError, OSError) as error:
        tracebacks.drop(error)
        raise


def open_session(
    login: Login, *middlewares: aiohttp.ClientMiddlewareType, responses: type[Response] = Response, connections: int = 0
) -> aiohttp.ClientSession:
    """`connections` is the most that are open at once, or 0 for any number."""
    options: dict[str, Any] = {"ssl": login.tls, "limit": connections}
    scheme, _, address = (login.proxy or "").partition("://")
    if socks := scheme.startswith("socks5"):
        # As in kubectl, the proxy resolves the server's name.
        connector: aiohttp.BaseConnector = aiohttp_socks.ProxyConnector.from_url(
            f"socks5://{address}", rdns=True, **options
        )
    else:
        connector = aiohttp.TCPConnector(**options)
    return aiohttp.ClientSession(
        connector=connector,
        proxy=None if socks else login.proxy,
        response_class=responses,
        middlewares=[*middlewares, _no_cycles, _SmallPages(), _socks_errors],
    )
