"""A tenant's applications."""

import contextlib
import itertools
import time

from tests.support.amqp import Nacked, Returned
from tools.chaos import promises
from tools.chaos.ledger import Ledger
from tools.chaos.run import DISTURBANCES
from tools.chaos.tenant import DEAD_LETTER_QUEUES, FLAKY, LONG_JOBS, QUEUES, RELAY, REPLACED


class Traffic:
    def __init__(self, run, tenant, cluster):
        self._run, self._tenant, self._world = run, tenant, tenant.world
        self.ledger = Ledger(run, tenant.name, tenant.world, cluster)
        self._job_in_hand = False

    def start(self):
        self._publishers = [self._run.spawn(self._publish, number) for number in range(2)]
        for name in QUEUES:
            self._run.spawn(self._consume, name)
        self._run.spawn(self._work_long_jobs)
        self._run.repeat(self._watch_replicas, every=0.5, until=self._run.over)

    def stop_publishing(self):
        """A last message goes through federation, since RabbitMQ makes the link's queue in its own time.

        A partition can leave that queue with no process, or with no binding until the link checks for that.
        """
        for publisher in self._publishers:
            publisher.join()

        def is_taken():
            with self.ledger.session(self._tenant.upstream) as amqp:
                self.ledger.publish(amqp, "federated", "federated", "amq.direct")
            return "federated" in self.ledger.confirmed

        self._run.expect(promises.RECOVERY, is_taken, lambda: f"{self._tenant.name}: the upstream takes no message")

    def collect(self):
        """Empty the queues with no consumer into the ledger."""
        self.ledger.collect([*DEAD_LETTER_QUEUES, REPLACED, FLAKY, f"{FLAKY}.dlq"])

    def _redeclare(self, amqp, name):
        amqp.declare(name, {"x-queue-type": "quorum"})
        self._run.count("redeclares by applications")

    def _publish(self, number):
        random, numbers = self._run.random(f"publisher {number} of {self._tenant.name}"), itertools.count()
        while not self._run.faults_over.is_set():
            with self.ledger.session() as amqp:
                while not self._run.faults_over.wait(0.1):
                    key = random.choice([*QUEUES, "roaming", RELAY, REPLACED])
                    id = f"{'poison' if random.random() < 0.1 else 'job'}-{number}-{next(numbers)}"
                    self.ledger.publish(amqp, key, id, "jobs")
                    if random.random() < 0.03:
                        self._redeclare(amqp, random.choice(QUEUES))

    def _consume(self, name):
        random = self._run.random(f"consumer of {name} of {self._tenant.name}")
        while not self._run.over.is_set():
            with self.ledger.session() as amqp:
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
                        self.ledger.acknowledge(message)

    def _work_long_jobs(self):
        """Wake the Worker `slow` from zero with one job, and hold that for longer than its scaleDownDelay."""
        random = self._run.random(f"long jobs of {self._tenant.name}")
        while not self._run.faults_over.is_set():
            while self._replicas() != 0:
                with self.ledger.session() as amqp:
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
                with self.ledger.session() as amqp:
                    consumer = amqp.consume(LONG_JOBS)
                    while consumer.channel.is_open and time.monotonic() < done:
                        time.sleep(0.5)
            self._job_in_hand = False
            self._run.count("long jobs held")

    def _send_long_job(self):
        with self.ledger.session() as amqp, contextlib.suppress(Nacked, Returned):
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
