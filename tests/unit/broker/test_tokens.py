"""Fetching and renewing OAuth 2 tokens, from an issuer on loopback and on a clock that the test sets."""

import asyncio
import base64
import json
import ssl
from dataclasses import replace

import pytest
import trustme
from pika import frame, spec

from tests.support.issuer import CLIENT, Issuer
from warren import clock
from warren.api.endpoint import Endpoint, OAuthClient
from warren.broker import tokens
from warren.broker.amqp import Amqp
from warren.broker.errors import NoToken, Unreachable
from warren.broker.management import Management


def jwt(claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


@pytest.mark.parametrize(
    ("token", "expires_in", "life"),
    [
        pytest.param("opaque", 300, 300, id="as the issuer states"),
        pytest.param("opaque", "3599", 3599, id="stated as text"),
        pytest.param(jwt({"exp": 1020}), None, 20, id="only the token tells"),
        pytest.param(jwt({"exp": 1020}), 3600, 20, id="a cached token has less left than is stated"),
        pytest.param(jwt({"exp": 900}), 60, 60, id="our clock is ahead"),
        pytest.param(jwt(["no claims"]), "nan", 60, id="nothing tells"),
        pytest.param("opaque", 1e300, 86_400, id="one for ever is renewed all the same"),
    ],
)
def test_the_life_of_a_token(token, expires_in, life):
    assert tokens.life_of(token, expires_in, now=1000) == life


@pytest.fixture
def issuer():
    with Issuer(life=100) as issuer:
        yield issuer


def client_of(issuer):
    return OAuthClient(issuer.url, *CLIENT.values(), ("a", "b"), (("audience", "rabbitmq"),))


@pytest.mark.parametrize("in_form", [False, True], ids=["login in a header", "login in the form"])
def test_many_calls_share_one_token(issuer, in_form):
    issuer.login_in_form, client = in_form, client_of(issuer)

    async def many():
        return {token.value for token in await asyncio.gather(*(tokens.current(client) for _ in range(20)))}

    assert [*asyncio.run(many())] == issuer.tokens
    assert issuer.requests[-1].items() >= {"scope": "a b", "audience": "rabbitmq"}.items()


def test_a_token_outlasts_an_outage_of_the_issuer_until_it_expires(issuer):
    now, client = [0], client_of(issuer)

    async def at(seconds):
        now[0] = seconds
        token = await tokens.current(client)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return issuer.tokens.index(token.value)

    async def story():
        assert [await at(0), await at(49), await at(51), await at(52)] == [0, 0, 0, 1]
        issuer.reply = 503, b""
        assert await at(110) == 1
        with pytest.raises(NoToken, match="HTTP 503"):
            await at(150)
        issuer.reply = None
        assert await at(152) == 2

    with clock.given(clock.Clock(lambda: now[0], lambda: now[0], lambda: 0)):
        asyncio.run(story())


@pytest.mark.parametrize(
    ("reply", "reason", "saying"),
    [
        ((401, {"error": "PRIVATE", "error_description": "PRIVATE"}), "Unauthorized", "Check client-id"),
        ((400, {"error": "invalid_scope"}), "Unauthorized", "Check oauth2.scopes"),
        ((307, b"PRIVATE"), "TokenUnavailable", "a redirect, which is not followed"),
        ((200, b"<html>PRIVATE"), "TokenUnavailable", "no token"),
        ((200, {"access_token": "PRIVATE\r\nHost: other"}), "TokenUnavailable", "no token"),
        ((200, b"PRIVATE" * 40_000), "TokenUnavailable", "over 256 KiB"),
    ],
    ids=["a wrong secret", "a wrong scope", "a redirect", "a page", "no bearer token", "too long"],
)
def test_a_failure_names_its_cause_and_quotes_nothing(issuer, reply, reason, saying):
    issuer.reply = reply
    with pytest.raises(NoToken, match=saying) as raised:
        asyncio.run(tokens.current(client_of(issuer)))
    assert raised.value.reason == reason
    assert "PRIVATE" not in str(raised.value)
    assert len(issuer.requests) <= (2 if reason == "Unauthorized" else 1)


def test_a_secret_with_a_line_break_is_named_as_the_cause(issuer):
    with pytest.raises(NoToken, match="client-secret has a line break"):
        asyncio.run(tokens.current(replace(client_of(issuer), secret=CLIENT["client-secret"] + "\n")))


def test_the_issuer_is_trusted_through_the_brokers_ca_or_the_systems(tmp_path, monkeypatch):
    ca, server = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(server)
    other = trustme.CA().cert_pem.bytes().decode()
    with Issuer(tls=server) as issuer:
        assert asyncio.run(tokens.current(replace(client_of(issuer), ca=ca.cert_pem.bytes().decode())))
        with pytest.raises(NoToken, match="TLS with the token issuer"):
            asyncio.run(tokens.current(client_of(issuer)))
        ca.cert_pem.write_to_path(tmp_path / "system.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
        assert asyncio.run(tokens.current(replace(client_of(issuer), ca=other)))


async def over_amqp(endpoint):
    await Amqp.connect(endpoint, "/")


async def over_http(endpoint):
    async with Management(endpoint) as management:
        await management.get("overview")


@pytest.mark.parametrize(
    ("log_in", "length", "words"),
    [
        pytest.param(over_amqp, 5000, "5,000 bytes. Raise RabbitMQ's initial_frame_max", id="over the first frame"),
        pytest.param(over_amqp, 1000, "Check amqpUrl", id="a short token is not blamed"),
        pytest.param(over_http, 5000, "the token is too long", id="over the size of a header"),
    ],
)
def test_a_token_that_is_too_long_is_named_as_the_cause(issuer, log_in, length, words):
    issuer.reply = 200, json.dumps({"access_token": "t" * length}).encode()

    async def refuse(reader, writer):
        if await reader.readexactly(8) == frame.ProtocolHeader().marshal():
            writer.write(frame.Method(0, spec.Connection.Start(server_properties={})).marshal())
            await reader.readuntil(b"en_US")
        else:
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    async def story():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            await log_in(Endpoint(f"http://{address}", f"amqp://{address}", "", "", oauth2=client_of(issuer)))

    with pytest.raises(Unreachable, match=words):
        asyncio.run(story())
