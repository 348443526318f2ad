"""One row's publishers and consumers. They share a thread, since a pika connection belongs to one."""

import collections
import contextlib
import itertools
import threading
import time

import pika
from pika.exceptions import AMQPChannelError, ConnectionClosedByBroker, NackError, UnroutableError

from tests.matrix.ledger import flow_of

TICK = 0.25
_SLOW_TICK = 1  # While a row only waits, its traffic is to cost little.
_SECONDS_AT_SPEED = 12
BACKLOG = 20
_PREFETCH = 5


class Traffic:
    """Each flow sends a backlog, and then a message each tick. The consumer settles as many, so the backlog stays.

    A flow publishes as mandatory only until it has found its route. From then on the route is Warren's to keep.
    """

    def __init__(self, scene, ledger, uri, far_uri):
        self.scene, self.ledger = scene, ledger
        self.begin("start")
        self.publishing, self.rejected = True, 0
        self.routed = set()
        self._uris = {False: uri, True: far_uri} if far_uri else {False: uri}
        self._connections, self._publishers = {}, {}
        self._consumer, self._in_hand = None, collections.deque()
        self._numbers, self._sent_backlog = itertools.count(), set()
        self._failing = {flow.name for flow in scene.flows if flow.fails}
        self._stop, self._turn, self._error = threading.Event(), threading.Lock(), None
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        for connection in self._connections.values():
            if connection.is_open:
                connection.close()

    def _connection(self, far=False):
        """RabbitMQ closes the whole connection of a client that subscribes to a quorum queue as it comes or goes."""
        if far not in self._connections or not self._connections[far].is_open:
            self._connections[far] = pika.BlockingConnection(pika.URLParameters(f"{self._uris[far]}?heartbeat=0"))
        return self._connections[far]

    def begin(self, step):
        self.step, self._slow_from = step, time.monotonic() + _SECONDS_AT_SPEED

    def slow_down(self):
        self._slow_from = 0

    def pause(self):
        with self._turn:
            self.publishing = False
            self.routed.clear()

    def depth(self, queue):
        with self._turn, self._connection().channel() as channel:
            return channel.queue_declare(queue, passive=True).method.message_count

    def collect(self, queues, patience):
        """Stop, and take all from these `(far, name, is_stream)` until nothing is missing, or nothing more comes."""
        self._stop.set()
        self._thread.join()
        if self._error:
            raise self._error
        if self._consumer and self._consumer.is_open:
            self._consumer.close()
        for far, name, is_stream in queues:
            channel = self._connection(far).channel()
            channel.basic_qos(prefetch_count=500)
            channel.basic_consume(name, self._receive, arguments={"x-stream-offset": "first"} if is_stream else None)
        seen, since = None, time.monotonic()
        while time.monotonic() - since < (patience if self.ledger.lost() else 1):
            for connection in self._connections.values():
                connection.sleep(0.1)
            if seen != (seen := len(self.ledger.received)):
                since = time.monotonic()

    def _receive(self, channel, method, _properties, body):
        self.ledger.received[body.decode()] += 1
        channel.basic_ack(method.delivery_tag)

    def _run(self):
        try:
            last = 0
            while not self._stop.wait(TICK):
                if (now := time.monotonic()) > self._slow_from and now - last < _SLOW_TICK:
                    continue
                last = now
                with self._turn:
                    for flow in self.scene.flows if self.publishing else ():
                        self._publish(flow)
                    if self.scene.consumed:
                        with contextlib.suppress(
                            AMQPChannelError, ConnectionClosedByBroker
                        ):  # The queue is not there at the moment.
                            self._consume()
        except Exception as error:
            self._error = error

    def _publish(self, flow):
        self._send(flow)
        if flow.name in self.routed and flow.name not in self._sent_backlog:
            self._sent_backlog.add(flow.name)
            for _ in range(BACKLOG):
                self._send(flow)

    def _send(self, flow):
        channel = self._publishers.get(flow.far)
        if not (channel and channel.is_open):
            channel = self._publishers[flow.far] = self._connection(flow.far).channel()
            channel.confirm_delivery()
        body = f"{flow.name} {next(self._numbers)}"
        properties = pika.BasicProperties(delivery_mode=2, expiration=flow.expiration)
        with contextlib.suppress(NackError, UnroutableError, AMQPChannelError, ConnectionClosedByBroker):
            channel.basic_publish(flow.exchange, flow.key, body, properties, mandatory=flow.name not in self.routed)
            self.ledger.confirmed[body] = self.step
            self.routed.add(flow.name)

    def _consume(self):
        self._connection().process_data_events(0)
        channel = self._consumer
        if not (channel and channel.is_open and channel.consumer_tags):  # It subscribes again at once when cancelled.
            self._in_hand.clear()
            if channel and channel.is_open:
                channel.close()
            channel = self._consumer = self._connection().channel()
            channel.basic_qos(prefetch_count=_PREFETCH)
            channel.basic_consume(self.scene.consumed, lambda _, method, __, body: self._in_hand.append((method, body)))
        for _ in range(min(len(self.scene.flows), len(self._in_hand))):
            method, body = self._in_hand.popleft()
            if flow_of(body.decode()) in self._failing:
                channel.basic_reject(method.delivery_tag, requeue=False)
                self.rejected += 1
            else:
                self._receive(channel, method, None, body)
