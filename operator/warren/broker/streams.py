"""Where a stream's messages end, and how far its consumers have come.

A stored offset is an entry of the stream too, so the stream's count runs ahead of its last message. The management API
does not tell that message's offset. A consumer that starts at `last` gets the last chunk that has messages.
"""

import asyncio
from typing import Any

from warren.broker.amqp import Amqp
from warren.broker.management import Management

# A chunk has no more entries than this.
WHOLE_CHUNK = 65535
FIRST_MESSAGE_SECONDS = 2.0


async def has_stream_management(management: Management, deadline: float) -> bool:
    return "stream.js" in str(await management.get("extensions", deadline=deadline))


async def read_partitions(management: Management, vhost: str, super_stream: str, deadline: float) -> list[str]:
    rows = await management.rows("exchanges", vhost, super_stream, "bindings", "source", deadline=deadline)
    with management.expecting_fields():
        return sorted({row["destination"] for row in rows if "x-stream-partition-order" in (row["arguments"] or {})})


async def read_offset(management: Management, vhost: str, stream: str, consumer: str, deadline: float) -> int | None:
    """None if nothing is stored under that name."""
    tracking = await management.get("stream", vhost, stream, "tracking", deadline=deadline, type="offset")
    with management.expecting_fields():
        offset = (tracking["offsets"] or {}).get(consumer)
        return None if offset is None else int(offset)


async def read_last_chunk(amqp: Amqp, stream: str, most: int) -> tuple[int, int] | None:
    """The first and the last offset of up to `most` messages, from the start of the last chunk. It takes none away.

    None if no message comes. AMQP 0-9-1 cannot carry a compressed batch, and RabbitMQ 3.13 closes the connection.
    """
    offsets: list[int] = []
    delivered: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def on_message(_channel: object, _method: object, properties: Any, _body: bytes) -> None:
        if isinstance(offset := (properties.headers or {}).get("x-stream-offset"), int):
            offsets[1:] = [offset]
            if not delivered.done():
                delivered.set_result(None)

    channel = await amqp.channel()
    try:
        await channel.call(lambda done: channel.raw.basic_qos(prefetch_count=most, callback=done))
        await channel.call(
            lambda done: channel.raw.basic_consume(
                stream, on_message, arguments={"x-stream-offset": "last"}, callback=done
            )
        )
        ends: list[asyncio.Future[Any]] = [delivered, channel.closed]
        await asyncio.wait(ends, timeout=FIRST_MESSAGE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if offsets and most > 1:  # A chunk is delivered in one go, so this is answered after the whole of it.
            await channel.call(lambda done: channel.raw.basic_qos(prefetch_count=most, callback=done))
    finally:
        channel.close()
    return (offsets[0], offsets[-1]) if offsets else None
