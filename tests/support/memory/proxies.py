"""The in-memory forms of `HttpProxy` and `TcpProxy`. Their methods are described there."""

import asyncio
import json
from urllib.parse import urlsplit

from tests.support import http_proxy
from tests.support.memory.http import HttpServer, Reply


class _Proxy:
    def __init__(self, network, url):
        self._network, self._target = network, urlsplit(url).port
        self.port = network.free_port()
        self.url = url.replace(f":{self._target}", f":{self.port}")
        network.listen(self.port, self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._network.unlisten(self.port)
        self.heal()


class Fault(http_proxy.Fault):
    def __init__(self, act, **where):
        super().__init__(act, **where)
        self.held = []

    def lift(self):
        super().lift()
        while self.held:
            self.held.pop(0)()


class HttpProxy(_Proxy, HttpServer):
    def __init__(self, network, url):
        super().__init__(network, url)
        self.requests, self._faults = [], []

    writes = http_proxy.HttpProxy.writes

    def reply(self, status, body=None, headers=None, **where):
        body = {"error": "injected", "reason": "injected by the test"} if body is None else body
        return self._add(lambda request, client: client.answer(request, Reply(status, body, headers or {})), where)

    def rewrite(self, change, **where):
        def changed(reply):
            return reply._replace(body=change(json.loads(reply.content))) if reply.status == 200 else reply

        return self._add(lambda *exchange: self._relay(*exchange, changed), where)

    def delay(self, seconds, **where):
        later = self._network.timeline.servers.call_later
        return self._add(lambda *exchange: later(seconds, self._relay, *exchange), where)

    def hang(self, **where):
        fault = self._add(lambda *exchange: fault.held.append(lambda: self._relay(*exchange)), where)
        return fault

    def cut(self, **where):
        return self._add(lambda *exchange: self._relay(*exchange, cut=True), where)

    def before(self, call, **where):
        def act(request, client):
            call(request)
            self._relay(request, client)

        return self._add(act, where)

    def heal(self):
        while self._faults:
            self._faults.pop().lift()

    def disconnect(self):
        self._network.disconnect(self.port)

    def serve(self, request, connection):
        self.requests.append(request)
        fault = next((fault for fault in self._faults if fault.catches(request)), None)
        (fault.act if fault else self._relay)(request, connection)

    def _relay(self, request, client, change=lambda reply: reply, cut=False):
        try:
            server = self._network.listener(self._target)
        except ConnectionRefusedError:
            client.transport.close()
        else:
            client.answer(request, change(server.handle(request)), cut=cut)

    def _add(self, act, where):
        self._faults.append(Fault(act, **where))
        return self._faults[-1]


class TcpProxy(_Proxy):
    def __init__(self, network, url):
        super().__init__(network, url)
        self.accepted = 0
        self._links = []
        self._refusing = False
        self._held = None

    @property
    def open_connections(self):
        return sum(not link.transport.is_closing() for link in self._links)

    def hang(self):
        self._held = self._held or []

    def drop_silently(self):
        for link in self._links:
            link.swallowing = link.other.swallowing = True

    def cut(self):
        while self._links:
            link = self._links.pop()
            link.transport.close()
            link.other.transport.close()

    def refuse(self):
        self._refusing = True
        self.cut()

    def heal(self):
        held, self._held, self._refusing = self._held, None, False
        for action in held or ():
            action()

    def __call__(self):
        self.accepted += 1
        client, server = _Side(self), _Side(self)
        client.other, server.other = server, client
        try:
            if self._refusing:
                raise ConnectionRefusedError
            self._network.connect(self._target, self._network.timeline.servers, server)
        except ConnectionRefusedError:
            return _HangUp()
        self._links.append(client)
        return client

    def pass_on(self, action):
        if self._held is None:
            action()
        else:
            self._held.append(action)


class _Side(asyncio.Protocol):
    swallowing = False

    def __init__(self, proxy):
        self._proxy = proxy

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        if not self.swallowing:
            self._proxy.pass_on(lambda: self.other.transport.write(data))

    def connection_lost(self, _):
        if not self.swallowing:
            self._proxy.pass_on(self.other.transport.close)


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport):
        transport.close()
