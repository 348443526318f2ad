"""What an in-memory RabbitMQ holds. Messages go straight to a queue: nothing is routed, limited or dead-lettered."""

import functools
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import pcre2

from warren import clock

STATISTICS_SECONDS = 5
_BUILT_IN_EXCHANGES = {
    "": "direct",
    "amq.direct": "direct",
    "amq.fanout": "fanout",
    "amq.headers": "headers",
    "amq.match": "headers",
    "amq.topic": "topic",
}
_APPLIES_TO = {"classic": "classic_queues", "quorum": "quorum_queues", "stream": "streams"}


@functools.lru_cache(maxsize=2**16)
def matches(pattern, name):
    return _compiled(pattern).search(name.encode()) is not None


@functools.lru_cache(maxsize=1024)
def _compiled(pattern):
    return pcre2.compile(pattern.encode())


class Statistics(NamedTuple):
    ready: int = 0
    unacknowledged: int = 0
    counters: dict = {}
    consumers: tuple = ()
    """Each consumer, with the number of messages that it holds."""


class Queue:
    def __init__(self, name, type, arguments, durable=True, auto_delete=False):
        self.name, self.type, self.durable, self.auto_delete = name, type, durable, auto_delete
        self.arguments = {**arguments, "x-queue-type": type}
        self.ready = deque()
        self.held = {}
        """Each message that is not acknowledged yet, with its consumer."""
        self.consumers = []
        self.counters = Counter()
        self.log_index = 1
        self._sampled, self._sampled_in = Statistics(), None

    def now(self):
        holding = Counter(self.held.values())
        consumers = tuple((consumer, holding[consumer]) for consumer in self.consumers)
        return Statistics(len(self.ready), len(self.held), dict(self.counters), consumers)

    def statistics(self):
        """The queue as it was when RabbitMQ last took its samples."""
        if (period := clock.monotonic() // STATISTICS_SECONDS) != self._sampled_in:
            self._sampled, self._sampled_in = self.now(), period
        return self._sampled

    def publish(self, message):
        self._before_change("publish")
        self.ready.append(message)
        self._dispatch()

    def attach(self, consumer):
        self._before_change()
        self.consumers.append(consumer)
        self._dispatch()

    def detach(self, consumer):
        self._before_change()
        self.consumers.remove(consumer)
        for message in [message for message, holder in self.held.items() if holder is consumer]:
            self.requeue(message)

    def take(self, consumer=None):
        self._before_change("deliver_get")
        message = self.ready.popleft()
        self.counters["redeliver"] += message.redelivered
        if consumer and consumer.auto_ack:
            self.counters["deliver_no_ack"] += 1
        else:
            self.held[message] = consumer
        return message

    def ack(self, message):
        self._before_change("ack")
        del self.held[message]
        self._dispatch()

    def requeue(self, message):
        self._before_change()
        del self.held[message]
        message.redelivered = True
        self.ready.appendleft(message)
        self._dispatch()

    def _before_change(self, *counters):
        self.statistics()
        self.counters.update(counters)
        self.log_index += 1

    def _dispatch(self):
        def has_room(consumer):
            return not consumer.prefetch or sum(each is consumer for each in self.held.values()) < consumer.prefetch

        single = self.arguments.get("x-single-active-consumer")
        while self.ready and (consumer := next(filter(has_room, self.consumers[: 1 if single else None]), None)):
            if not single:
                self.consumers.append(self.consumers.pop(self.consumers.index(consumer)))
            consumer.deliver(self.take(consumer))


def exchange_row(name, type, durable=True, auto_delete=False, internal=False, arguments=None):
    settings = {"durable": durable, "auto_delete": auto_delete, "internal": internal, "arguments": arguments or {}}
    return {"name": name, "type": type, **settings}


@dataclass
class Vhost:
    name: str
    settings: dict = field(default_factory=dict)
    limits: dict = field(default_factory=dict)
    queues: dict = field(default_factory=dict)
    exchanges: dict = field(default_factory=lambda: {n: exchange_row(n, t) for n, t in _BUILT_IN_EXCHANGES.items()})
    bindings: dict = field(default_factory=dict)
    """Rows, by source, type of destination, destination and properties key."""
    policies: dict = field(default_factory=dict)
    operator_policies: dict = field(default_factory=dict)
    parameters: dict = field(default_factory=dict)
    permissions: dict = field(default_factory=dict)
    topic_permissions: dict = field(default_factory=dict)

    def __post_init__(self):
        self.exchanges["amq.rabbitmq.trace"] = exchange_row("amq.rabbitmq.trace", "topic", internal=True)

    def remove(self, kind, name):
        """A queue or an exchange, with its bindings."""
        del (self.queues if kind == "queue" else self.exchanges)[name]
        self.bindings = {
            key: row for key, row in self.bindings.items() if (kind, name) not in (("exchange", key[0]), key[1:3])
        }

    def policies_of(self, name, queue_type=None):
        """The policy and the operator policy of a queue or, with no type, of an exchange. Either may be None."""
        kinds = ("all", "queues", _APPLIES_TO[queue_type]) if queue_type else ("all", "exchanges")
        return [
            max(
                (each for each in policies.values() if each["apply-to"] in kinds and matches(each["pattern"], name)),
                key=lambda each: each["priority"],
                default=None,
            )
            for policies in (self.policies, self.operator_policies)
        ]
