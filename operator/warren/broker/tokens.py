"""OAuth 2 access tokens for a Broker: fetched with its client credentials, shared, and renewed before they expire.

A token is renewed in the background from half its life on, so no call waits for the issuer while one is valid, and an
issuer may be down for that long unnoticed. Nothing that the issuer says is quoted, since a reply may hold anything.
"""

import asyncio
import base64
import contextlib
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote_plus
from weakref import WeakKeyDictionary

import aiohttp

from warren import bounded_json, clock
from warren.api.base import Json
from warren.api.endpoint import OAuthClient
from warren.broker.errors import BrokerError, ClientRefused, IssuerNotTrusted, NoToken
from warren.broker.tls import issuer_ssl_context

FETCH_SECONDS = 5.0
RETRY_SECONDS = 1.0
UNSTATED_LIFE_SECONDS = 60.0
LONGEST_LIFE_SECONDS = 86_400.0
MAX_REPLY_BYTES = 2**18
_BEARER = re.compile(r"[A-Za-z0-9._~+/-]+=*")
_CHECK_CLIENT = "Check client-id and client-secret in the Secret of oauth2.clientSecretRef."
_REMEDIES = {
    "invalid_scope": "Check oauth2.scopes.",
    "invalid_request": "Check oauth2.scopes and oauth2.parameters.",
    "invalid_target": "Check the resource or audience in oauth2.parameters.",
    "unauthorized_client": "Check the client's secret, and that the issuer allows it the client credentials grant.",
    "unsupported_grant_type": "Check that the issuer allows the client credentials grant.",
}


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    renew_at: float
    usable_until: float


def life_of(token: str, expires_in: object, now: float) -> float:
    """In seconds. An issuer that caches tokens may repeat its `expires_in`, so a JWT's own expiry counts too."""
    lives = []
    with contextlib.suppress(ValueError):
        lives.append(float(str(expires_in)))
    with contextlib.suppress(ValueError, LookupError, TypeError, OverflowError):
        lives.append(float(bounded_json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]) - now)
    return min(min((life for life in lives if life > 0), default=UNSTATED_LIFE_SECONDS), LONGEST_LIFE_SECONDS)


async def _post(client: OAuthClient, *, login_in_form: bool) -> tuple[int, Json]:
    form, headers = {**dict(client.parameters), "grant_type": "client_credentials"}, {"Accept": "application/json"}
    if client.scopes:
        form["scope"] = " ".join(client.scopes)
    if login_in_form:
        form |= {"client_id": client.id, "client_secret": client.secret}
    else:
        headers["Authorization"] = aiohttp.encode_basic_auth(quote_plus(client.id), quote_plus(client.secret))
    url, content = client.token_url, b""
    tls = await asyncio.to_thread(issuer_ssl_context, client.ca) if url.startswith("https:") else True
    name = None if tls is True else client.server_name
    try:
        async with (
            asyncio.timeout(FETCH_SECONDS),
            aiohttp.ClientSession() as session,
            session.post(
                url, data=form, headers=headers, allow_redirects=False, ssl=tls, server_hostname=name
            ) as response,
        ):
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise NoToken(f"The reply of {url} is over {MAX_REPLY_BYTES >> 10} KiB. Check oauth2.tokenUrl.")
    except TimeoutError:
        raise NoToken(f"The token issuer {url} did not answer in time. Check it and the network.") from None
    except (aiohttp.ClientSSLError, ssl.SSLError):
        raise IssuerNotTrusted(
            f"TLS with the token issuer {url} failed. Check that its certificate names this host, and that its CA is "
            "the system's or in tls.caSecretRef."
        ) from None
    except (aiohttp.ClientError, OSError, ValueError):
        raise NoToken(f"There is no connection to the token issuer {url}. Check it and oauth2.tokenUrl.") from None
    try:
        reply = bounded_json.loads(content)
    except ValueError:
        reply = None
    return response.status, reply if isinstance(reply, dict) else {}


def _access_token(client: OAuthClient, status: int, reply: Json) -> str:
    url, value = client.token_url, reply.get("access_token")
    if status == 200 and isinstance(value, str) and _BEARER.fullmatch(value):
        return value
    if status in (400, 401, 403):
        remedy = _REMEDIES.get(str(reply.get("error")), _CHECK_CLIENT + client.stray_white_space)
        raise ClientRefused(f"The token issuer {url} refused the client with HTTP {status}. {remedy}")
    answer = f"HTTP {status}" + (", a redirect, which is not followed" if 300 <= status < 400 else " and no token")
    remedy = (
        "Check the issuer." if status >= 500 or status == 429 else "Check that oauth2.tokenUrl is its token endpoint."
    )
    raise NoToken(f"The token issuer {url} answered {answer}. {remedy}")


@dataclass
class _Supply:
    """What is known of one client's tokens. It must not refer to the client, or it would never be dropped."""

    token: Token | None = None
    fetching: asyncio.Task[None] | None = None
    failure: tuple[type[BrokerError], str] | None = None
    not_before: float = float("-inf")
    login_in_form: bool = False

    async def fetch(self, client: OAuthClient) -> None:
        asked_at, asked_at_wall = clock.monotonic(), clock.wall()
        try:
            # Issuers take the client's login either in a header or in the form, and do not say which.
            for in_form in (self.login_in_form, not self.login_in_form):
                status, reply = await _post(client, login_in_form=in_form)
                if status not in (400, 401, 403) or reply.get("error") == "invalid_scope":
                    break
            value = _access_token(client, status, reply)
        except BrokerError as error:
            self.failure = type(error), str(error)
        else:
            life = life_of(value, reply.get("expires_in"), asked_at_wall)
            self.token = Token(value, asked_at + life / 2, asked_at + life - min(life / 4, 30))
            self.failure, self.login_in_form = None, in_form
        self.not_before = clock.monotonic() + RETRY_SECONDS

    def renew(self, client: OAuthClient) -> asyncio.Task[None]:
        """The fetch that is running, a new one, or the last one if that has only just ended."""
        if self.fetching is None or (self.fetching.done() and clock.monotonic() >= self.not_before):
            self.fetching = asyncio.create_task(self.fetch(client))
        return self.fetching


_supplies: WeakKeyDictionary[OAuthClient, _Supply] = WeakKeyDictionary()


async def current(client: OAuthClient) -> Token:
    supply = _supplies.setdefault(client, _Supply())
    if supply.token and clock.monotonic() < supply.token.usable_until:
        if clock.monotonic() >= supply.token.renew_at:
            supply.renew(client)
        return supply.token
    await asyncio.shield(supply.renew(client))
    if supply.failure:
        kind, message = supply.failure
        raise kind(message)
    assert supply.token is not None
    return supply.token


def refused(client: OAuthClient) -> None:
    """RabbitMQ does not take the token, as after a change of signing keys, so the next call fetches another."""
    if (supply := _supplies.get(client)) and supply.token:
        supply.token = Token(supply.token.value, float("-inf"), float("-inf"))


def keep_renewing(client: OAuthClient, token: Token, update: Callable[[str], None]) -> asyncio.Task[None]:
    """For a connection that logged in with `token`: calls `update` with each later one, until it is cancelled."""

    async def renewing(token: Token) -> None:
        while True:
            await asyncio.sleep(max(token.renew_at - clock.monotonic(), RETRY_SECONDS / 4))
            with contextlib.suppress(BrokerError):  # If none comes in time, RabbitMQ ends the connection.
                last, token = token, await current(client)
                if token.value != last.value:
                    update(token.value)

    return asyncio.create_task(renewing(token))
