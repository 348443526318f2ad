"""Plays the pod of a Worker with `pauseOnFailures`, whose every job fails until Warren has paused it."""

import contextlib
import itertools
import time

from tools.chaos import promises
from tools.chaos.run import DISTURBANCES
from tools.chaos.tenant import FLAKY

_BACKLOG = 20
_JOBS_BETWEEN_OUTAGES = 40


class Outages:
    def __init__(self, run, tenant, ledger):
        self._run, self._tenant, self._ledger = run, tenant, ledger
        self._numbers, self._state = itertools.count(), "waiting for the upgrade"

    def start(self):
        self._thread = self._run.spawn(self._play)

    def finish(self):
        """The outage that is under way has to end in a pause, and the Worker has to come back from that."""
        self._run.expect(
            promises.PAUSE,
            lambda: not self._thread.is_alive(),
            lambda: f"{self._tenant.name} is {self._state}: {self._tenant.world.status('Worker', FLAKY)}",
        )

    def _play(self):
        self._run.upgraded.wait()
        while True:
            self._state = "failing"
            self._work_while_scaled_up(lambda message: message.reject(requeue=False))
            self._run.count("pauses on failures")
            self._state = "recovering"
            self._work_while_scaled_up(self._ledger.acknowledge, _JOBS_BETWEEN_OUTAGES)
            if self._run.faults_over.is_set():
                return

    def _work_while_scaled_up(self, settle, most=float("inf")):
        """The Worker has a `minReplicas` of one, so only a pause takes it to zero."""
        while not self._replicas():
            time.sleep(0.5)
        done = 0
        while done < most and self._replicas() != 0:
            with self._ledger.session() as amqp:
                for _ in range(_BACKLOG - amqp.ready(FLAKY)):
                    self._send(amqp)
                consumer = amqp.consume(FLAKY)
                while done < most and self._replicas() != 0 and (message := consumer.poll(5)):
                    time.sleep(0.25)
                    settle(message)
                    done += 1
                    self._send(amqp)

    def _send(self, amqp):
        self._ledger.publish(amqp, FLAKY, f"flaky-{next(self._numbers)}")

    def _replicas(self):
        with contextlib.suppress(*DISTURBANCES):
            return self._tenant.world.replicas(FLAKY)
        return None
