"""The connections of one world's applications, and what became of each message that they sent."""

import contextlib
import time

from pika.exceptions import ChannelClosedByBroker

from tests.support.amqp import Amqp, Nacked, Returned
from tools.chaos import promises
from tools.chaos.run import DISTURBANCES


class Ledger:
    """`acknowledged` is what consumers did, and `found` what lay in a queue after the faults."""

    def __init__(self, run, name, world, cluster):
        self.name, self._run, self._world, self._port = name, run, world, cluster.amqp.port
        self.confirmed, self.acknowledged, self.found = {}, set(), set()

    @contextlib.contextmanager
    def session(self, vhost=None):
        """A connection to any node. A disturbance ends the block."""
        amqp = Amqp(self._world.uri(vhost).replace(f":{self._world.rabbitmq.amqp_port}/", f":{self._port}/"))
        try:
            yield amqp
        except DISTURBANCES as error:
            if isinstance(error, ChannelClosedByBroker) and error.reply_code == 406:
                self._run.violate(promises.NO_406, error.reply_text)
            time.sleep(0.5)
        finally:
            amqp.close()

    def publish(self, amqp, key, id, exchange=""):
        try:
            amqp.publish(key, id, exchange=exchange)
        except (Returned, Nacked) as refusal:
            self._run.count(f"messages {type(refusal).__name__.lower()}")
        else:
            self.confirmed[id] = f"{key} at {time.strftime('%T')}"

    def acknowledge(self, message):
        self.acknowledged.add(message.text)
        message.ack()

    def collect(self, queues, vhost=None):
        with self.session(vhost) as amqp:
            for name in (name for name in queues if self._world.queue(name, vhost) and amqp.ready(name)):
                consumer = amqp.consume(name, prefetch=500)
                while message := consumer.poll(1):
                    self.found.add(message.text)
                    message.ack()
                consumer.close()

    def search(self):
        """Empty every queue of the world's vhosts. Returns how many of the missing messages each one had."""
        places = {}
        for vhost in (each["name"] for each in self._world.api.get("vhosts")):
            with contextlib.suppress(*DISTURBANCES):
                for name in self._release(vhost) if vhost.startswith(self._world.id) else ():
                    before = len(self.missing())
                    self.collect([name], vhost)
                    if found := before - len(self.missing()):
                        places[f"{name} in {vhost}"] = found
        return places

    def _release(self, vhost):
        """Close the vhost's connections, since a dead consumer may hold messages. Returns its queues."""
        api = self._world.api
        rows = api.get("queues", vhost, columns="name,type,state,messages,messages_ready,consumers")
        self._run.log(f"{self.name}: left in {vhost}: {[row for row in rows if row.get('messages') != 0]}")
        for connection in api.get("vhosts", vhost, "connections"):
            with contextlib.suppress(*DISTURBANCES):
                api.delete("connections", connection["name"])
        return [row["name"] for row in rows if row["type"] != "stream"]

    def missing(self):
        seen = self.acknowledged | self.found
        return {id: when for id, when in self.confirmed.copy().items() if id not in seen}
