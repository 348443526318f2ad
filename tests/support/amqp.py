"""What an application does, over pika's thread-safe connection."""

import queue
import threading
import time
from dataclasses import dataclass

import pika


class Returned(Exception):
    """A mandatory message reached no queue."""


class Nacked(Exception):
    """The broker refused a message."""


@dataclass(frozen=True)
class Message:
    channel: object
    method: object
    properties: pika.BasicProperties
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def headers(self):
        return self.properties.headers or {}

    def ack(self):
        self.channel.basic_ack(self.method.delivery_tag)

    def reject(self, requeue=True):
        self.channel.basic_reject(self.method.delivery_tag, requeue=requeue)

    def nack(self, requeue=True):
        self.channel.basic_nack(self.method.delivery_tag, requeue=requeue)


class Consumer:
    """Collects deliveries, which stay unacknowledged until the test settles them."""

    def __init__(self, channel, name, prefetch, arguments=None):
        self.channel = channel
        self._deliveries = queue.Queue()
        channel.basic_qos(prefetch_count=prefetch)
        channel.basic_consume(name, lambda *delivery: self._deliveries.put(Message(*delivery)), arguments=arguments)

    def next(self, timeout=60):
        message = self.poll(timeout)
        assert message, f"No delivery in {timeout} s"
        return message

    def poll(self, timeout=0):
        try:
            return self._deliveries.get(timeout=timeout)
        except queue.Empty:
            return None

    def close(self):
        self.channel.close()


class Amqp:
    """One connection, opened on first use and again after it was lost."""

    def __init__(self, uri):
        self.uri = uri
        self._connection = None
        self._publishing = None
        self._lock = threading.RLock()

    def channel(self):
        with self._lock:
            if self._connection is None or not self._connection.is_open:
                self._connection = pika.Connection(pika.URLParameters(self.uri), timeout=60)
                self._publishing = None
            return self._connection.channel(timeout=60)

    def publish(self, routing_key, body=b"", *, exchange="", mandatory=True, **properties):
        """Publish a persistent message and wait for its confirm. Raises Returned or Nacked."""
        self.publish_many(routing_key, [body], exchange=exchange, mandatory=mandatory, **properties)

    def publish_many(self, routing_key, bodies, *, exchange="", mandatory=True, **properties):
        with self._lock:
            if self._publishing is None or not (self._connection.is_open and self._publishing.channel.is_open):
                self._publishing = _Confirms(self.channel())
            sent = pika.BasicProperties(**{"delivery_mode": 2, **properties})
            self._publishing.publish(exchange, routing_key, bodies, sent, mandatory)

    def declare(self, name, arguments=None, **options):
        """Declare a durable queue as an application would. A 406 raises pika's ChannelClosedByBroker."""
        channel = self.channel()
        try:
            return channel.queue_declare(name, arguments=arguments, timeout=60, **{"durable": True, **options}).method
        finally:
            channel.abort()

    def _counts(self, name):
        """RabbitMQ answers with zeros for a quorum queue that takes over 0.25 s, so those are asked for again."""
        for _ in range(10):
            asked = time.monotonic()
            counts = self.declare(name, passive=True)
            if counts.message_count or counts.consumer_count or time.monotonic() - asked < 0.25:
                break
        return counts

    def ready(self, name):
        return self._counts(name).message_count

    def consumers(self, name):
        return self._counts(name).consumer_count

    def consume(self, name, prefetch=1, arguments=None):
        return Consumer(self.channel(), name, prefetch, arguments)

    def drain(self, name):
        """Take and acknowledge all that is ready now."""
        channel = self.channel()
        messages = []
        while (got := channel.basic_get(name, timeout=60))[0] is not None:
            messages.append(Message(channel, *got))
            messages[-1].ack()
        channel.close()
        return messages

    def close(self):
        if self._connection is not None:
            self._connection.abort()


class _Confirms:
    def __init__(self, channel):
        self.channel = channel
        self._sent = 0
        self._replies = queue.Queue()
        channel.add_on_return_callback(lambda _, method, *rest: self._replies.put(method))
        channel.confirm_delivery(lambda frame: self._replies.put(frame.method))

    def publish(self, exchange, routing_key, bodies, properties, mandatory):
        pending, failure = set(), None
        for body in bodies:
            self.channel.basic_publish(exchange, routing_key, body, properties, mandatory)
            self._sent += 1
            pending.add(self._sent)
        while pending:
            reply = self._reply()
            if isinstance(reply, pika.spec.Basic.Return):
                failure = Returned(f"{exchange!r} has no route for {routing_key!r}")
                continue
            if isinstance(reply, pika.spec.Basic.Nack):
                failure = Nacked(f"The broker refused a message for {routing_key!r}")
            pending.discard(reply.delivery_tag)
            if reply.multiple:
                pending = {tag for tag in pending if tag > reply.delivery_tag}
        if failure:
            raise failure

    def _reply(self):
        for _ in range(600):
            try:
                return self._replies.get(timeout=0.1)
            except queue.Empty:
                if not self.channel.is_open:
                    # pika has no public way to ask why the broker closed a channel.
                    raise self.channel._channel._closing_reason from None
        raise TimeoutError("No confirm in 60 s")
