"""Who may ask, and what a browser may do with an answer.

The token travels in the address or a header, never in a cookie: a browser would send a cookie to every other
server on loopback too, whatever its port.
"""

import secrets
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from warren import clock

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_LAUNCH_SECONDS = 60
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def _is_same(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)


def _is_loopback(host: str) -> bool:
    """Any port will do, so that a forwarded one works. A site that points its own name here is refused."""
    try:
        return urlsplit(f"//{host}").hostname in _LOOPBACK_NAMES
    except ValueError:
        return False


class Guard:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self._launch_token, self._launch_until = "", 0.0

    def launch_token(self) -> str:
        """One for the browser's command line, which other users of the machine can read. It works once."""
        self._launch_token, self._launch_until = secrets.token_urlsafe(24), clock.monotonic() + _LAUNCH_SECONDS
        return self._launch_token

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _is_loopback(host) or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="Only these pages may ask, at the address that warren dashboard printed.")
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not given and request.method == "GET":
            given = request.query.get("token", "")
        if clock.monotonic() < self._launch_until and _is_same(given, self._launch_token):
            self._launch_until = 0.0
            raise web.HTTPSeeOther(f"/?token={self.token}")
        if not _is_same(given, self.token):
            raise web.HTTPUnauthorized(
                text="The token is missing, or is of an earlier start. Open the address that warren dashboard printed."
            )
        return await handler(request)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
