"""Messages that are between two places when the upgrade comes. Each class puts them there, and later sees them arrive.

Nothing here knows the names of Warren's own exchanges and queues, since an upgrade may change those.
"""

from tests.compatibility.state import far_vhost
from tests.support import eventually
from tests.support.topology import fill, put_queue, reject_all, texts

# RabbitMQ by itself tries a held dead letter again after three minutes.
_HELD_AT_MOST = 200


class HeldDeadLetters:
    """Made while no operator runs, which would put the dead-letter queue back at once."""

    def __init__(self, world):
        self.world = world
        world.api.delete("queues", world.vhost, "held.dlq")
        self.sent = {queue: fill(world, queue, 3) for queue in ("held", "held-for-exchange")}
        for queue in self.sent:
            reject_all(world, queue, 3)

    def arrive(self):
        world = self.world
        put_queue(world, "failed")
        world.api.post("bindings", world.vhost, "e", "failures", "q", "failed")
        for queue, target in (("held", "held.dlq"), ("held-for-exchange", "failed")):
            eventually(lambda target=target: world.queue(target) and world.amqp.ready(target) >= 3, _HELD_AT_MOST)
            assert sorted(set(texts(world, target, 3))) == self.sent[queue]


class WaitingRetries:
    """Each message is in its long wait, after which one short wait is left."""

    _KEYS_AND_FAILURES = (
        ("retrying", "retry.quorum", 2),
        ("retrying-classic", "retry.classic", 1),
        ("retained-retrying", "retry.retained", 2),
    )
    _BODIES = ("a", "b", "c")
    _LONG_WAIT = 45

    def __init__(self, world):
        self.world = world
        for queue, key, failures in self._KEYS_AND_FAILURES:
            world.amqp.publish_many(key, self._BODIES, exchange="amq.topic")
            reject_all(world, queue, failures * len(self._BODIES))

    def arrive(self):
        """A message that had lost its count would come back more often, and one that skipped a wait less often."""
        for queue, key, _ in self._KEYS_AND_FAILURES:
            consumer = self.world.amqp.consume(queue)
            deliveries = []
            for _ in range(2 * len(self._BODIES)):
                message = consumer.next(timeout=2 * self._LONG_WAIT)
                deliveries.append((message.text, message.method.routing_key))
                message.reject(requeue=False)
            assert sorted(deliveries) == sorted(2 * [(body, key) for body in self._BODIES]), queue
            # The consumer stays and rejects no more, so a further retry would never be a dead letter.
            assert texts(self.world, f"{queue}.dlq", len(self._BODIES)) == list(self._BODIES), queue
            consumer.close()


class LinkBacklogs:
    """Far more than the slow link passes during a test, behind each kind of shovel and of federation."""

    _BODIES = tuple(f"m{number}" for number in range(1000))

    def __init__(self, servers):
        self.world, self._slow_link = servers.world, servers.slow_link
        vhost = far_vhost(self.world)
        self._far = far = self.world.connect(vhost)
        for exchange in ("amq.fanout", "news"):
            eventually(lambda name=exchange: self.world.api.get("exchanges", vhost, name, "bindings", "source"))
            far.publish_many("all", self._BODIES, exchange=exchange)
        for queue in ("outbox", "federated"):
            far.publish_many(queue, self._BODIES)

    def arrive(self):
        assert self._far.ready("outbox"), "The backlog was gone before the upgrade was over, so this shows nothing."
        self._slow_link.open = True
        for queue in ("shovelled", "tapped", "news", "federated"):
            # A consumer, since a federated queue pulls only for one. A link may repeat a message.
            consumer, missing = self.world.amqp.consume(queue, prefetch=100), set(self._BODIES)
            while missing and (message := consumer.poll(60)):
                missing.discard(message.text)
                message.ack()
            assert len(missing) == 0, queue
            consumer.close()


def put_under_way(servers, release):
    """With no operator running."""
    found = [HeldDeadLetters(servers.world)]
    if release.has_links_and_retries:
        found += [LinkBacklogs(servers), WaitingRetries(servers.world)]
    return found
