"""Virtual time, shared by any number of event loops that take turns in the test's own thread.

Nothing runs but while the test waits, and a wait jumps from one timer to the next. Each operator has loops of its own,
so it can be frozen or killed like a process.
"""

import asyncio
import math
import socket
from datetime import UTC, datetime
from types import SimpleNamespace

from warren.clock import Clock

# A Monday, at noon.
EPOCH = datetime(2030, 1, 7, 12, tzinfo=UTC).timestamp()
_UPTIME = 1000.0
# As on a real clock, no two readings are equal, and a loop that never sleeps still reaches its deadline.
_READING_TAKES = 1e-6


class Timeline:
    """Has `monotonic` and `sleep`, like the module `time`."""

    def __init__(self):
        self._now = _UPTIME
        self.clock = Clock(self.monotonic, self.monotonic, self.wall)
        self.loops = []
        self._failures = []
        self.servers = Loop(self, network=None)
        self.servers.set_exception_handler(lambda _, context: self._failures.append(context["exception"]))

    def monotonic(self):
        self._now += _READING_TAKES
        return self._now

    def wall(self):
        return EPOCH + self.monotonic() - _UPTIME

    def sleep(self, seconds):
        """Lets everything else run for that long. An error in a server is raised here."""
        __tracebackhide__ = True
        until = self._now + seconds
        while self._now < until:
            loop = min(self.loops, key=Loop.due_at)
            if (due_at := loop.due_at()) > until:
                self._now = until
                return
            self._now = max(self._now, due_at)
            loop.step()
            if self._failures:
                raise self._failures.pop()


class Loop(asyncio.BaseEventLoop):
    """Its only I/O is the in-memory network, so nothing in it can reach a real server."""

    def __init__(self, timeline, network, process=None):
        super().__init__()
        self.time = timeline.monotonic
        self.timeline, self.network, self.process = timeline, network, process
        self.frozen = False
        self.signal_handlers = {}
        self._addresses = {}
        self._selector = SimpleNamespace(select=lambda timeout: ())
        timeline.loops.append(self)

    def due_at(self):
        if self.frozen:
            return math.inf
        if self._ready:
            return -math.inf
        return self._scheduled[0].when() if self._scheduled else math.inf

    def step(self):
        self.stop()
        self.run_forever()

    def start(self, main):
        """Like `asyncio.run`, but it returns the task at once."""

        async def run():
            try:
                return await main
            finally:
                while others := asyncio.all_tasks() - {asyncio.current_task()}:
                    for task in others:
                        task.cancel()
                    await asyncio.wait(others, timeout=0.1)
                await self.shutdown_asyncgens()

        return self.create_task(run())

    def close(self):
        if self in self.timeline.loops:
            self.timeline.loops.remove(self)
        super().close()

    def add_signal_handler(self, number, callback, *args):
        self.signal_handlers[number] = lambda: callback(*args)

    def remove_signal_handler(self, number):
        return self.signal_handlers.pop(number, None) is not None

    def run_in_executor(self, executor, function, *args):
        async def run():
            return function(*args)

        return self.create_task(run())

    async def getaddrinfo(self, host, port, **_):
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (self.network.resolve(host), port))]

    async def sock_connect(self, sock, address):
        """Clients make a socket of their own. It is never connected, and only stands for the address."""
        self.network.listener(address[1], self)
        self._addresses[sock] = address

    async def create_connection(self, protocol_factory, *, sock, ssl=None, **_):
        assert not ssl, "There is no TLS in memory. Test that on the real servers."
        sock.close()
        protocol = protocol_factory()
        return self.network.connect(self._addresses.pop(sock)[1], self, protocol), protocol

    async def create_server(self, protocol_factory, host, port, **_):
        self.network.listen(port, protocol_factory, self)
        return SimpleNamespace(sockets=(), close=lambda: self.network.unlisten(port))

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass
