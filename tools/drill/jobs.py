"""An application in one thread: it publishes and consumes at rates that a fault can change at any time."""

import contextlib
import itertools
import threading
from collections.abc import Callable
from typing import Self

from tests.support import World
from tests.support.amqp import Consumer, Message
from warren.sandbox import HttpError

TICK_SECONDS = 0.25
TICKS_TO_START_A_POD = 12
_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Jobs:
    """`arrive` and `finish` are messages a tick, the latter for each consumer."""

    def __init__(self, world: World, queue: str = "jobs", *, arrive: int = 0, finish: int = 4) -> None:
        self.arrive, self.finish, self.prefetch = arrive, finish, 4
        self.consumers: Callable[[], int] = lambda: 1
        self.settle: Callable[[Message], None] = Message.ack
        self.restarts = 0
        """How many consumers to replace, one a tick, as a rollout does."""
        self._world, self._queue, self._amqp = world, queue, world.connect()
        self._running: list[Consumer] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _start_pods(self) -> None:
        """No kubelet runs here. A pod becomes ready only while the application runs."""
        for pod in self._world.items("Pod", fieldSelector="status.phase=Pending"):
            with contextlib.suppress(HttpError):
                self._world.patch("Pod", pod["metadata"]["name"], {"status": _READY}, subresource="status")

    def _run(self) -> None:
        ticks = itertools.count()
        while not self._stop.wait(TICK_SECONDS):
            if next(ticks) % TICKS_TO_START_A_POD == 0:
                self._start_pods()
            self._amqp.publish_many(self._queue, [b"job"] * self.arrive)
            wanted = self.consumers()
            if len(self._running) > wanted or (self.restarts and self._running):
                self.restarts = max(0, self.restarts - 1)
                self._running.pop(0).close()
            while len(self._running) < wanted:
                self._running.append(self._amqp.consume(self._queue, self.prefetch))
            for consumer in self._running:
                for _ in range(self.finish):
                    if message := consumer.poll():
                        self.settle(message)
