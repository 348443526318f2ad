"""Plays the Job controller and the pods of a Worker with a `jobTemplate`, and sends it messages."""

import contextlib
import itertools
import time

from tests.support.amqp import Nacked, Returned
from tests.support.scaling import end_job
from tools.chaos import promises
from tools.chaos.run import DISTURBANCES
from tools.chaos.tenant import BATCH


class Jobs:
    def __init__(self, run, tenant, ledger):
        self._run, self._tenant, self._ledger, self._world = run, tenant, ledger, tenant.world
        self._random, self._numbers = run.random(f"Jobs of {tenant.name}"), itertools.count()
        self._started, self._sent, self._done = set(), set(), set()
        self._unserved = set()
        """The Jobs that have yet to do a message, or to find none."""

    def start(self):
        self._run.repeat(self._send, every=15, until=self._run.faults_over)
        self._run.repeat(self._start_pods, every=1, until=self._run.over)

    def finish(self):
        def describe():
            left, status = sorted(self._sent - self._done), self._world.status("Worker", BATCH)
            return f"{self._tenant.name}: no Job took {left}: {status}"

        self._run.expect(promises.NO_LOSS, lambda: self._sent <= self._done, describe)
        if not self._done:
            self._run.violate("the harness works", f"{self._tenant.name} ran no Job")

    def _send(self):
        with self._ledger.session() as amqp, contextlib.suppress(Nacked, Returned):
            for _ in range(self._random.randint(1, 3)):
                amqp.publish(BATCH, id := f"batch-{next(self._numbers)}")
                self._sent.add(id)

    def _start_pods(self):
        for name in {job["metadata"]["name"] for job in self._world.items("batch/v1/Job")} - self._started:
            self._started.add(name)
            self._unserved.add(name)
            self._run.spawn(self._run_pod, name, self._random.uniform(1, 6))

    def _found_none(self, name):
        """A `basic.get` in a partition can take a message and lose the reply. Warren is not at fault."""
        waiting, jobs = sorted(self._sent - self._done), sorted(self._unserved)
        self._unserved.discard(name)
        detail = f"{self._tenant.name}: {name} found none, with the messages {waiting} for the Jobs {jobs}"
        if len(waiting) < len(jobs):
            self._run.violate(promises.NO_DOUBLE_START, detail)
        else:
            self._run.count("Jobs whose message RabbitMQ did not hand over")
            self._run.log(detail)

    def _run_pod(self, name, pending):
        time.sleep(pending)
        asked = False
        while not asked:
            with self._ledger.session() as amqp:
                channel = amqp.channel()
                method, _, body = channel.basic_get(BATCH, timeout=60)
                asked = True
                if method is None:
                    self._found_none(name)
                else:
                    time.sleep(1)
                    self._unserved.discard(name)
                    self._done.add(body.decode())
                    channel.basic_ack(method.delivery_tag)
                    channel.close()
        self._run.count("Jobs")
        while True:
            try:
                return end_job(self._world, name, "Complete")
            except DISTURBANCES:
                time.sleep(1)
