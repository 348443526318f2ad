"""What the threads of a run share: the clock, the counts and the list of broken promises."""

import contextlib
import random
import threading
import time
import traceback
from collections import Counter

from pika.exceptions import AMQPError

from tests.support import eventually
from warren.sandbox import HttpError

# What a fault may do to any of our own calls.
DISTURBANCES = (AMQPError, HttpError, OSError)
_PATIENCE = 90


class Run:
    def __init__(self, seed):
        self.seed = seed
        self.counts = Counter()
        self.violations = []
        self.upgraded = threading.Event()
        self.faults_over = threading.Event()
        self.over = threading.Event()
        self._began = time.monotonic()
        self._lock = threading.Lock()

    def random(self, purpose):
        """A generator for each purpose, so that the threads' timing does not change their choices."""
        return random.Random(f"{self.seed}:{purpose}")

    def log(self, text):
        with self._lock:
            print(f"{time.strftime('%T')} {time.monotonic() - self._began:7.1f} s  {text}", flush=True)

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def violate(self, promise, evidence):
        self.violations.append((promise, evidence))
        self.log(f"VIOLATION of '{promise}': {evidence}")

    def expect(self, promise, condition, describe):
        """For after the faults: the promise is broken unless the condition comes true soon."""
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.violate(promise, describe())
                return
            time.sleep(0.5)

    def spawn(self, work, *args):
        """Run in a thread, whose crash fails the run instead of quietly making it easier."""

        def guarded():
            try:
                work(*args)
            except Exception:
                if not self.over.is_set():
                    self.violate("the harness works", traceback.format_exc())

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def repeat(self, step, *, every, until):
        """Call `step` in a thread until the event is set, shrugging off what faults do to it."""

        def loop():
            while not until.wait(every):
                with contextlib.suppress(*DISTURBANCES):
                    step()

        return self.spawn(loop)


def insist(action):
    """Our own steps suffer from the other faults too."""

    def succeeds():
        with contextlib.suppress(*DISTURBANCES):
            action()
            return True

    eventually(succeeds, 180, interval=1)
