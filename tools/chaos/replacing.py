"""Keeps changing what RabbitMQ cannot change on one queue, and runs `warren replace`, which is often killed."""

import contextlib
import itertools
import subprocess
import time

from tests.support.terminal import started
from tools.chaos import promises
from tools.chaos.run import DISTURBANCES
from tools.chaos.tenant import REPLACED

_PAUSE_SECONDS = 60


class Replacing:
    def __init__(self, run, tenant):
        self._run, self._tenant = run, tenant
        self._random = run.random(f"replacements of {tenant.name}")

    def keep_replacing(self):
        numbers, finished = itertools.count(1), True
        while not self._run.faults_over.wait(_PAUSE_SECONDS if finished else 10):
            if not self._tenant.uses_new_features.is_set():
                continue
            with contextlib.suppress(*DISTURBANCES):
                if finished:
                    self._tenant.world.apply(self._tenant.replaced_queue(next(numbers)))
                finished = self._replace(self._random.choice([self._random.uniform(3, 30), 300]), self._run.faults_over)

    def finish(self):
        if not self._replace(300, self._run.over):
            self._run.violate(promises.REPLACE, f"{self._tenant.name}: see the log above")

    def _replace(self, seconds, interrupted):
        deadline = time.monotonic() + seconds
        command = ("replace", REPLACED, "--yes", "--timeout", 60)
        with started(self._tenant.world, *command, stderr=subprocess.STDOUT) as process:
            while process.poll() is None and time.monotonic() < deadline and not interrupted.wait(0.2):
                pass
            process.kill()
            said, code = process.stdout.read(), process.wait()
        outcome = "finished" if code == 0 else "killed" if code < 0 else "stopped by a fault"
        self._run.count(f"replacements {outcome}")
        self._run.log(f"{self._tenant.name}: warren replace {outcome}: {said.strip().splitlines()[-2:]}")
        if "Traceback" in said:
            self._run.violate(promises.NO_CRASH, said)
        return code == 0
