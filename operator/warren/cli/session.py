"""Builds a command's clients from its options, and runs it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from warren.broker.errors import BrokerError
from warren.cli.options import Access
from warren.kube.client import Kube
from warren.kube.errors import KubeError
from warren.operations.connection import GivenUrls, explain
from warren.operations.errors import Failure
from warren.operations.session import Session


def run(given: Access, work: Callable[[Session], Awaitable[None]]) -> None:
    """Connect to the cluster and do the work. An error of Kubernetes or RabbitMQ becomes a `Failure`."""
    logging.getLogger("pika").setLevel(logging.CRITICAL + 1)  # It logs tracebacks of what it then raises.
    urls = GivenUrls(given.management_url, given.amqp_url)

    async def main() -> None:
        async with await Kube.connect(given.context) as kube:
            session = Session(kube, given.namespace or kube.namespace, urls, given.login)
            async with session.stack:
                await session.login()
                await work(session)

    try:
        asyncio.run(main())
    except KubeError as error:
        raise Failure(explain(error)) from None
    except BrokerError as error:
        raise Failure(str(error)) from None
