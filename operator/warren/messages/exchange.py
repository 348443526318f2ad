"""A temporary exchange that delivers to one queue, whatever a message's routing key.

The default exchange needs the queue's name as the key, and any other exchange may have other bindings. So a command
that keeps routing keys declares a fanout of its own. While it runs, it holds an exclusive queue of the same name. That
is how a later command tells an exchange in use from one that a killed command left behind.
"""

import contextlib
import secrets

from warren.broker.amqp import Amqp, Channel
from warren.broker.errors import BrokerError, Refused
from warren.broker.management import Management
from warren.broker.queues import QueueReader
from warren.messages.source import CALL_SECONDS

PREFIX = "warren.send."


async def declare_exclusive_queue(channel: Channel, name: str) -> None:
    """It exists for as long as the connection does, and no other connection can declare it."""
    classic = {"x-queue-type": "classic"}
    await channel.call(lambda done: channel.raw.queue_declare(name, exclusive=True, arguments=classic, callback=done))


async def declare_exchange(amqp: Amqp, queue: str) -> str:
    """Raises `Unauthorized` unless the user also has the right to publish to it."""
    name, channel = PREFIX + secrets.token_hex(6), await amqp.channel(CALL_SECONDS)
    raw = channel.raw
    await declare_exclusive_queue(channel, name)
    await channel.call(lambda done: raw.exchange_declare(name, "fanout", auto_delete=True, callback=done))
    try:
        await channel.call(lambda done: raw.queue_bind(queue, name, callback=done), CALL_SECONDS)
        # There is no such binding. Removing it needs the right to write, which only a message would test otherwise.
        await channel.call(lambda done: raw.exchange_unbind(name, name, callback=done), CALL_SECONDS)
    except Refused:
        await delete_exchange(amqp, name)
        raise
    channel.close()
    return name


async def delete_exchange(amqp: Amqp, name: str) -> None:
    """An exchange that cannot be deleted does no harm, and the next command tries again."""
    with contextlib.suppress(BrokerError):
        channel = await amqp.channel()
        await channel.call(lambda done: channel.raw.exchange_delete(name, callback=done))
        channel.close()


async def delete_abandoned_exchanges(management: Management, amqp: Amqp, vhost: str, queue: str) -> None:
    for binding in await QueueReader(management, vhost).bindings(queue):
        if (name := str(binding.get("source"))).startswith(PREFIX):
            with contextlib.suppress(Refused):  # The exclusive queue is locked, so its command still runs.
                if await amqp.count(name) is None:
                    await delete_exchange(amqp, name)
