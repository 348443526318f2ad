"""A tenant's applications, and the ledger of what became of each message."""

import contextlib
import itertools
import time

from pika.exceptions import ChannelClosedByBroker

from tests.support.amqp import Amqp, Nacked, Returned
from tools.chaos import promises
from tools.chaos.run import DISTURBANCES
from tools.chaos.tenant import DEAD_LETTER_QUEUES, LONG_JOBS, QUEUES, RELAY, REPLACED


class Traffic:
    def __init__(self, run, tenant, cluster):
        self._run, self._tenant, self._world = run, tenant, tenant.world
        self._uri = self._world.uri().replace(f":{self._world.rabbitmq.amqp_port}/", f":{cluster.amqp.port}/")
        self.confirmed, self.acknowledged, self.dead = {}, set(), set()
        self._job_in_hand = False

    def start(self):
        self.publishers = [self._run.spawn(self._publish, number) for number in range(2)]
        for name in QUEUES:
            self._run.spawn(self._consume, name)
        self._run.spawn(self._work_long_jobs)
        self._run.repeat(self._watch_replicas, every=0.5, until=self._run.over)

    def unaccounted(self):
        """Empty the queues with no consumer into the ledger, and return the confirmed messages not seen since."""
        with self.session() as amqp:
            for name in (*DEAD_LETTER_QUEUES, REPLACED):
                if self._world.queue(name):
                    consumer = amqp.consume(name, prefetch=500)
                    while letter := consumer.poll(1):
                        (self.acknowledged if name == REPLACED else self.dead).add(letter.text)
                        letter.ack()
                    consumer.close()
        return {id: when for id, when in self.confirmed.items() if id not in self.acknowledged and id not in self.dead}

    def send_through_federation(self):
        """Only after the faults, since RabbitMQ makes the link's queue on the upstream in its own time."""
        self._world.connect(self._tenant.upstream).publish("federated", "federated", exchange="amq.direct")
        self.confirmed["federated"] = "on the upstream"

    @contextlib.contextmanager
    def session(self):
        """A connection to any node. A disturbance ends the block."""
        amqp = Amqp(self._uri)
        try:
            yield amqp
        except DISTURBANCES as error:
            if isinstance(error, ChannelClosedByBroker) and error.reply_code == 406:
                self._run.violate(promises.NO_406, error.reply_text)
            time.sleep(0.5)
        finally:
            amqp.close()

    def _redeclare(self, amqp, name):
        amqp.declare(name, {"x-queue-type": "quorum"})
        self._run.count("redeclares by applications")

    def _publish(self, number):
        random, numbers = self._run.random(f"publisher {number} of {self._tenant.name}"), itertools.count()
        while not self._run.faults_over.is_set():
            with self.session() as amqp:
                while not self._run.faults_over.wait(0.1):
                    key = random.choice([*QUEUES, "roaming", RELAY, REPLACED])
                    id = f"{'poison' if random.random() < 0.1 else 'job'}-{number}-{next(numbers)}"
                    try:
                        amqp.publish(key, id, exchange="jobs")
                    except (Returned, Nacked) as refusal:
                        self._run.count(f"messages {type(refusal).__name__.lower()}")
                    else:
                        self.confirmed[id] = f"{key} at {time.strftime('%T')}"
                    if random.random() < 0.03:
                        self._redeclare(amqp, random.choice(QUEUES))

    def _consume(self, name):
        random = self._run.random(f"consumer of {name} of {self._tenant.name}")
        while not self._run.over.is_set():
            with self.session() as amqp:
                self._redeclare(amqp, name)
                consumer = amqp.consume(name, prefetch=10)
                # Silence may mean that the broker cancelled us, so it ends the session too.
                while message := consumer.poll(5):
                    luck = random.random()
                    if luck < 0.005:
                        self._run.count("consumer crashes")
                        break
                    if luck < 0.15 or message.text.startswith("poison"):
                        message.reject(requeue=random.random() < 0.5)
                    else:
                        self.acknowledged.add(message.text)
                        message.ack()

    def _work_long_jobs(self):
        """Wake the Worker `slow` from zero with one job, and hold that for longer than its scaleDownDelay."""
        random = self._run.random(f"long jobs of {self._tenant.name}")
        while not self._run.faults_over.is_set():
            while self._replicas() != 0:
                with self.session() as amqp:
                    consumer = amqp.consume(LONG_JOBS)
                    while leftover := consumer.poll(3):
                        leftover.ack()
            while not self._send_long_job():
                pass
            while not self._replicas():
                time.sleep(0.5)
            self._job_in_hand = True
            done = time.monotonic() + random.uniform(25, 60)
            while time.monotonic() < done:
                with self.session() as amqp:
                    consumer = amqp.consume(LONG_JOBS)
                    while consumer.channel.is_open and time.monotonic() < done:
                        time.sleep(0.5)
            self._job_in_hand = False
            self._run.count("long jobs held")

    def _send_long_job(self):
        with self.session() as amqp, contextlib.suppress(Nacked, Returned):
            amqp.publish(LONG_JOBS)
            return True
        return False

    def _replicas(self):
        with contextlib.suppress(*DISTURBANCES):
            return self._world.replicas("slow")
        return None

    def _watch_replicas(self):
        if self._job_in_hand and self._replicas() == 0 and self._job_in_hand:
            self._job_in_hand = False
            self._run.violate(promises.NO_ZERO, f"{self._tenant.name}: {self._world.status('Worker', 'slow')}")
