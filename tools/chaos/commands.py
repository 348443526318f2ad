"""Runs `warren replace` and `warren drain` again and again, and kills half of those runs."""

import contextlib
import itertools
import subprocess
import time

from tests.support.terminal import started
from tools.chaos import promises
from tools.chaos.run import DISTURBANCES
from tools.chaos.tenant import QUEUES, REPLACED

_PAUSE_SECONDS = 60
_LONGEST_SECONDS = 300


class _Command:
    """Once the command has finished, `_make_work` gives it something new to do."""

    arguments: tuple

    def __init__(self, run, tenant):
        self._run, self._tenant, self._name = run, tenant, f"warren {self.arguments[0]}"
        self._random = run.random(f"{self._name} of {tenant.name}")

    def keep_running(self):
        self._run.upgraded.wait()
        numbers, finished, pause = itertools.count(1), True, 0
        while not self._run.faults_over.wait(pause):
            with contextlib.suppress(*DISTURBANCES):
                if finished:
                    self._make_work(next(numbers))
                seconds = self._random.choice([self._random.uniform(3, 30), _LONGEST_SECONDS])
                finished = self._run_for(seconds, self._run.faults_over)
            pause = _PAUSE_SECONDS if finished else 10

    def finish(self):
        if not self._run_for(_LONGEST_SECONDS, self._run.over):
            self._run.violate(promises.COMMANDS, f"{self._tenant.name}: see {self._name} in the log above")

    def _run_for(self, seconds, interrupted):
        deadline = time.monotonic() + seconds
        with started(self._tenant.world, *self.arguments, stderr=subprocess.STDOUT) as process:
            while process.poll() is None and time.monotonic() < deadline and not interrupted.wait(0.2):
                pass
            process.kill()
            said, code = process.stdout.read(), process.wait()
        outcome = "finished" if code == 0 else "killed" if code < 0 else "stopped by a fault"
        self._run.count(f"runs of {self._name} {outcome}")
        self._run.log(f"{self._tenant.name}: {self._name} {outcome}: {said.strip().splitlines()[-2:]}")
        if "Traceback" in said:
            self._run.violate(promises.NO_CRASH, said)
        return code == 0


class Replacing(_Command):
    """Keeps changing what RabbitMQ cannot change on one queue."""

    arguments = ("replace", REPLACED, "--yes", "--timeout", 60)

    def _make_work(self, number):
        self._tenant.world.apply(self._tenant.replaced_queue(number))


class Draining(_Command):
    """Keeps filling the tenant's queues on an `old` RabbitMQ, which itself meets no fault."""

    arguments = ("drain", "--from", "old", "--to", "default", "--yes", "--rate", 20)

    def __init__(self, run, tenant, ledger, old):
        super().__init__(run, tenant)
        world = tenant.world
        old.api.put("vhosts", world.vhost)
        world.put_secret("old", username=old.username, password=old.password)
        address = {"managementUrl": old.management_url, "amqpUrl": old.amqp_url}
        world.apply(world.broker("old", credentialsSecretRef={"name": "old"}, resyncInterval=None, **address))
        self._ledger, self._old = ledger, world.connect(uri=old.uri(world.vhost))

    def _make_work(self, number):
        for name in QUEUES:
            self._old.declare(name, {"x-queue-type": "quorum"})
            ids = [f"drained-{name}-{number}-{each}" for each in range(100)]
            self._old.publish_many(name, ids)
            self._ledger.confirmed |= dict.fromkeys(ids, f"{name} on the old RabbitMQ")
