"""AMQP in memory: the wire protocol as far as the operator's probes need it, and a client for tests."""

import asyncio
from collections import deque
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from pika import frame, spec

from tests.support.memory.http import NotInMemory
from tests.support.memory.vhosts import Queue
from tests.support.waiting import eventually
from warren.sandbox.ports import LOOPBACK


class AmqpConnection(asyncio.Protocol):
    def __init__(self, rabbitmq):
        self._rabbitmq = rabbitmq
        self._buffer = b""
        self._closing = set()
        self.user = self.vhost = None

    def connection_made(self, transport):
        self._transport = transport
        self._rabbitmq.connections.append(self)

    def connection_lost(self, _):
        self._rabbitmq.connections.remove(self)

    def data_received(self, data):
        self._buffer += data
        while True:
            length, received = frame.decode_frame(self._buffer)
            if received is None:
                return
            self._buffer = self._buffer[length:]
            match received:
                case frame.ProtocolHeader():
                    capabilities = {"capabilities": {"authentication_failure_close": True}}
                    self._send(0, spec.Connection.Start(server_properties=capabilities))
                case frame.Heartbeat():
                    self._transport.write(received.marshal())
                case _:
                    self._act(received.channel_number, received.method)

    def _act(self, channel, method):
        if reply := self._reply_to(channel, method):
            self._send(channel, reply)

    def _reply_to(self, channel, method):
        rabbitmq = self._rabbitmq
        match method:
            case spec.Connection.StartOk():
                response = method.response if isinstance(method.response, str) else method.response.decode()
                _, self.user, password = response.split("\0")
                if not rabbitmq.logs_in(self.user, password):
                    return spec.Connection.Close(403, "ACCESS_REFUSED - Login was refused", 0, 0)
                return spec.Connection.Tune(2047, 131072, 60)
            case spec.Connection.Open():
                self.vhost = rabbitmq.vhosts.get(method.virtual_host)
                if self.vhost is None or self.user not in self.vhost.permissions:
                    return spec.Connection.Close(530, "NOT_ALLOWED - access to vhost refused", 10, 40)
                return spec.Connection.OpenOk()
            case spec.Connection.Close():
                return spec.Connection.CloseOk()
            case spec.Connection.CloseOk():
                return self._transport.close()
            case spec.Channel.Open():
                return spec.Channel.OpenOk()
            case spec.Channel.Close():
                return spec.Channel.CloseOk()
            case spec.Connection.TuneOk() | spec.Channel.CloseOk():
                return self._closing.discard(channel)
            case spec.Queue.Declare(passive=True):
                return None if channel in self._closing else self._count(channel, method)
        raise NotInMemory(method)

    def _count(self, channel, method):
        queue = self.vhost.queues.get(method.queue)
        if queue is None:
            self._closing.add(channel)
            text = f"NOT_FOUND - no queue '{method.queue}' in vhost '{self.vhost.name}'"
            self._rabbitmq.log.append(text)
            return spec.Channel.Close(404, text, 50, 10)
        return spec.Queue.DeclareOk(queue.name, len(queue.ready), len(queue.consumers))

    def _send(self, channel, method):
        self._transport.write(frame.Method(channel, method).marshal())


class Message:
    def __init__(self, queue, body):
        self._queue = queue
        self.body = body.encode() if isinstance(body, str) else body
        self.redelivered = False

    @property
    def text(self):
        return self.body.decode()

    def ack(self):
        self._queue.ack(self)

    def reject(self, requeue=True):
        if not requeue:
            raise NotInMemory("dead letters")
        self._queue.requeue(self)


class Consumer:
    def __init__(self, client, queue, prefetch, auto_ack, address, seconds_each):
        self.queue, self.prefetch, self.auto_ack = queue, 0 if auto_ack else prefetch, auto_ack
        self.user, self.address = client.user, address
        self._loop, self._seconds_each = client.rabbitmq.loop, seconds_each
        self._deliveries = deque()
        queue.attach(self)

    def deliver(self, message):
        self._deliveries.append(message)
        if self._seconds_each is not None and len(self._deliveries) == 1:
            self._loop.call_later(self._seconds_each, self._finish)

    def _finish(self):
        if self in self.queue.consumers:
            done = self._deliveries.popleft()
            if self._deliveries:
                self._loop.call_later(self._seconds_each, self._finish)
            done.ack()

    def next(self, timeout=60):
        return eventually(self._deliveries.popleft, timeout)

    def close(self):
        if self in self.queue.consumers:
            self.queue.detach(self)


class Amqp:
    """Like the real servers' `world.amqp`, for the default exchange. Its calls take no time."""

    def __init__(self, rabbitmq, uri):
        self.rabbitmq = rabbitmq
        parts = urlsplit(uri)
        self.user, self._vhost = unquote(parts.username), unquote(parts.path[1:])
        assert rabbitmq.logs_in(self.user, unquote(parts.password))
        self._consumers = []
        rabbitmq.clients.add(self)

    @property
    def _queues(self):
        return self.rabbitmq.vhosts[self._vhost].queues

    def declare(self, name, arguments=None):
        arguments = arguments or {}
        queue = self._queues.setdefault(name, Queue(name, arguments.get("x-queue-type", "classic"), arguments))
        return SimpleNamespace(message_count=len(queue.ready), consumer_count=len(queue.consumers))

    def publish(self, queue, body=b""):
        self.publish_many(queue, [body])

    def publish_many(self, queue, bodies):
        for body in bodies:
            self._queues[queue].publish(Message(self._queues[queue], body))

    def publish_steadily(self, queue, per_second):
        """Until `.cancel()` is called on what this returns."""

        async def publish():
            while True:
                self.publish(queue)
                await asyncio.sleep(1 / per_second)

        return self.rabbitmq.loop.create_task(publish())

    def ready(self, name):
        return len(self._queues[name].ready)

    def consumers(self, name):
        return len(self._queues[name].consumers)

    def consume(self, name, prefetch=1, *, auto_ack=False, address=LOOPBACK, seconds_each=None):
        """With `seconds_each`, the consumer works through its messages by itself. `address` stands for a pod's."""
        self._consumers.append(Consumer(self, self._queues[name], prefetch, auto_ack, address, seconds_each))
        return self._consumers[-1]

    def take(self, name):
        """Gets one message and acknowledges it."""
        message = self._queues[name].take()
        message.ack()
        return message

    def drain(self, name):
        return [self.take(name) for _ in range(self.ready(name))]

    def close(self):
        self.rabbitmq.clients.discard(self)
        for consumer in self._consumers:
            consumer.close()
