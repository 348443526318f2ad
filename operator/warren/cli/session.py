"""Builds a command's clients from its options, and runs it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from warren.cli.options import Access
from warren.kube.client import Kube
from warren.operations.connection import EXPECTED_ERRORS, GivenUrls, explain
from warren.operations.errors import Failure
from warren.operations.session import Session


def run(given: Access, work: Callable[[Session], Awaitable[None]]) -> None:
    """Connect to the cluster and do the work."""
    logging.getLogger("pika").setLevel(logging.CRITICAL + 1)  # It logs tracebacks of what it then raises.
    urls = GivenUrls(given.management_url, given.amqp_url)

    async def main() -> None:
        async with await Kube.connect(given.context) as kube:
            session = Session(kube, given.namespace or kube.namespace, urls, given.login)
            async with session.stack:
                await session.login()
                await work(session)

    complete(main())


def complete(work: Coroutine[Any, Any, None]) -> None:
    """Run it to its end. An error of Kubernetes or RabbitMQ becomes a `Failure`."""
    try:
        asyncio.run(work)
    except EXPECTED_ERRORS as error:
        raise Failure(explain(error)) from None
