"""An AMQP 0-9-1 proxy that passes deliveries slowly, and all else at once.

A shovel or a federation link that reads through it has a backlog, yet starts and stops as quickly as ever.
"""

import asyncio
import collections
import contextlib
import struct
import threading

from warren.sandbox.ports import LOOPBACK

SECONDS_PER_DELIVERY = 0.4
_METHOD, _HEADER, _BODY = 1, 2, 3
_DELIVER = (60, 60)
_CANCELS = ((60, 30), (60, 31))
_CHANNEL_CLOSES = ((20, 40), (20, 41))


class SlowLink:
    """While `open` is true it withholds nothing. `withheld` counts the deliveries that it has delayed."""

    def __init__(self, port):
        self.open, self.withheld = False, 0
        self._target = port
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, LOOPBACK, 0)
        self.port = server.sockets[0].getsockname()[1]
        self._started.set()
        await self._stop.wait()
        server.close()

    async def _connect(self, from_link, to_link):
        from_broker, to_broker = await asyncio.open_connection(LOOPBACK, self._target)
        held = collections.deque()
        jobs = _copy(from_link, to_broker), self._sort(from_broker, to_link, held), self._release(to_link, held)
        tasks = [asyncio.create_task(job) for job in jobs]
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        to_link.close()
        to_broker.close()

    async def _sort(self, reader, writer, held):
        arriving = {}
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                head = await reader.readexactly(7)
                kind, channel, size = struct.unpack(">BHI", head)
                frame = head + await reader.readexactly(size + 1)
                method = struct.unpack_from(">HH", frame, 7) if kind == _METHOD else None
                if method == _DELIVER:
                    arriving[channel] = frame
                elif kind in (_HEADER, _BODY) and channel in arriving:
                    arriving[channel] += frame
                    if kind == _BODY:  # The matrix's messages have one body frame each.
                        held.append((channel, arriving.pop(channel)))
                        self.withheld += 1
                else:
                    if method in _CANCELS + _CHANNEL_CLOSES:  # No delivery may come after these.
                        for entry in [entry for entry in held if entry[0] == channel]:
                            held.remove(entry)
                            if method in _CANCELS:
                                writer.write(entry[1])
                    writer.write(frame)

    async def _release(self, writer, held):
        while True:
            await asyncio.sleep(0.05 if self.open else SECONDS_PER_DELIVERY)
            for _ in range(len(held) if self.open else min(1, len(held))):
                writer.write(held.popleft()[1])


async def _copy(reader, writer):
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
