"""Ports and connections in memory. Real clients (aiohttp, pika) send real bytes over them."""

import asyncio
import contextlib
import errno
import itertools
import socket
from collections import deque

from pika.adapters import asyncio_connection

from tests.support.memory.timeline import Loop
from tests.support.waiting import eventually
from warren.sandbox.ports import LOOPBACK

LATENCY = 0.0005


class Network:
    def __init__(self, timeline):
        self.timeline = timeline
        self.cut_off = set()
        """The loops that reach nothing."""
        self._listeners, self._serving = {}, {}
        self._ends = {}
        self._ports = itertools.count(20_000)

    def free_port(self):
        return next(self._ports)

    def run(self, coroutine):
        """Like `asyncio.run`, in a new loop that is on this network."""
        with contextlib.closing(Loop(self.timeline, self)) as loop:
            task = loop.start(coroutine)
            eventually(task.done, interval=0.002)
            return task.result()

    def resolve(self, host):
        """A Service's name leads to the one machine that there is."""
        if host in (LOOPBACK, "localhost") or host.endswith(".svc"):
            return LOOPBACK
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    def listen(self, port, listener, loop=None):
        """`listener()` gives the `asyncio.Protocol` of each new connection. It runs in `loop`, or the servers'."""
        self._listeners[port] = listener
        self._serving[port] = loop or self.timeline.servers

    def unlisten(self, port):
        self._listeners.pop(port, None)
        self.disconnect(port)

    def listener(self, port, loop=None):
        if port not in self._listeners or loop in self.cut_off:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        return self._listeners[port]

    def connect(self, port, loop, protocol):
        server = self.listener(port, loop)()
        near, far = _End(self, port, loop, protocol), _End(self, port, self._serving[port], server)
        near.peer, far.peer = far, near
        self._ends |= {near: None, far: None}
        server.connection_made(far)
        protocol.connection_made(near)
        return near

    def disconnect(self, port):
        for end in list(self._ends):
            if end.port == port and end.loop is self._serving[port]:
                end.close()

    def isolate(self, loop):
        self.cut_off.add(loop)
        for end in list(self._ends):
            if end.loop is loop:
                end.close(ConnectionResetError())


class _End(asyncio.Transport):
    def __init__(self, network, port, loop, protocol):
        super().__init__()
        self.port, self.loop, self.peer = port, loop, None
        self._network, self._protocol = network, protocol
        self._arrived = deque()
        self._closed = self._paused = False

    def write(self, data):
        if data and not self._closed:
            self._send(bytes(data))

    def close(self, error=None):
        if not self._closed:
            self._closed = True
            del self._network._ends[self]
            self._send(None)
            if not self.loop.is_closed():
                self.loop.call_soon(self._protocol.connection_lost, error)
            self._protocol = None

    abort = close

    def is_closing(self):
        return self._closed

    def pause_reading(self):
        self._paused = True

    def resume_reading(self):
        self._paused = False
        self.loop.call_soon(self._deliver)

    def get_write_buffer_size(self):
        return 0

    def get_protocol(self):
        return self._protocol

    def _send(self, data):
        """None ends the stream."""
        if not self.peer.loop.is_closed():
            self.peer.loop.call_later(LATENCY, self.peer._arrive, data)

    def _arrive(self, data):
        self._arrived.append(data)
        self._deliver()

    def _deliver(self):
        while self._arrived and not (self._paused or self._closed):
            if (data := self._arrived.popleft()) is None:
                self._protocol.eof_received()
                self.close()
            else:
                self._protocol.data_received(data)


class PikaServices(asyncio_connection._AsyncioIOServicesAdapter):
    """pika drives its sockets by itself, even under asyncio. This has it use the loop's connections."""

    def connect_socket(self, sock, resolved_addr, on_done):
        return self._schedule_and_wrap_in_io_ref(self._loop.sock_connect(sock, resolved_addr), on_done)

    def create_streaming_connection(self, protocol_factory, sock, on_done, ssl_context=None, server_hostname=None):
        connecting = self._loop.create_connection(protocol_factory, sock=sock, ssl=ssl_context)
        return self._schedule_and_wrap_in_io_ref(connecting, on_done)
