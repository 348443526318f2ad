"""A failed TLS handshake frees its buffer at once."""

import asyncio
import ssl
from types import SimpleNamespace

import aiohttp
import pytest

from tests.support.garbage import cycles
from warren.api.endpoint import Endpoint
from warren.broker.errors import BrokerError
from warren.broker.management import Management
from warren.kube.session import open_session


async def ask_rabbitmq(url):
    async with Management(Endpoint(url, None, "user", "password")) as management:
        await management.get("overview")


async def ask_kubernetes(url):
    async with open_session(SimpleNamespace(tls=ssl.create_default_context(), proxy=None)) as session:
        await session.get(url)


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"], ids=["hangs up", "speaks no TLS"])
@pytest.mark.parametrize("ask", [ask_rabbitmq, ask_kubernetes])
def test_a_failed_handshake_leaves_no_buffer_in_a_cycle(ask, answer):
    async def serve(reader, writer):
        await reader.read(1)
        writer.write(answer)
        writer.close()

    async def fails():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            try:
                await ask(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            except (BrokerError, aiohttp.ClientError):
                return True

    with cycles() as found:
        assert asyncio.run(fails())
    assert found["asyncio.sslproto.SSLProtocol"] == 0
