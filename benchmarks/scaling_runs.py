"""One load under one controller, with the pods that work on it."""

import asyncio
import contextlib
import math
import threading
import time

import proton
from proton.utils import BlockingConnection

from benchmarks.wake_rig import Rig
from tests.support import resource
from tests.support.loads import POD_START, SCALE_DOWN_DELAY, Load
from tests.support.scaling import worker
from warren.api.worker import PAUSED_REPLICAS
from warren.broker.amqp import Amqp

MESSAGES_PER_REPLICA = 5
HPA_SECONDS = 15


class Pod:
    """On SIGTERM it cancels its consumer, finishes its job and exits."""

    def __init__(self, run: "Run", running: Rig, amqp: Amqp) -> None:
        self._run, self._stop = run, asyncio.Event()
        self._jobs: set[asyncio.Task[None]] = set()
        self.task = asyncio.create_task(self._live(running, amqp))

    def stop(self) -> None:
        self._stop.set()

    async def _live(self, running: Rig, amqp: Amqp) -> None:
        await asyncio.sleep(POD_START)
        if self._stop.is_set():
            return
        if self._run.amqp_1_0:
            threading.Thread(target=self._consume_over_amqp_1_0, args=(running.rabbitmq,), daemon=True).start()
            return
        channel = await amqp.channel(60)
        await channel.call(lambda done: channel.raw.basic_qos(prefetch_count=1, callback=done), 60)
        tag = channel.raw.basic_consume(self._run.name, self._deliver)
        await self._stop.wait()
        await channel.call(lambda done: channel.raw.basic_cancel(tag, callback=done), 60)
        await asyncio.gather(*self._jobs)
        channel.close()

    def _deliver(self, channel, method, _, body) -> None:
        self._jobs.add(job := asyncio.create_task(self._work(channel, method.delivery_tag, int(body))))
        job.add_done_callback(self._jobs.discard)

    async def _work(self, channel, tag: int, number: int) -> None:
        await asyncio.sleep(self._run.begin(number))
        if self._run.end():
            channel.basic_ack(tag)
        else:
            channel.basic_reject(tag, requeue=False)

    def _consume_over_amqp_1_0(self, broker) -> None:
        login = {"user": broker.username, "password": broker.password, "allowed_mechs": "PLAIN"}
        with contextlib.closing(BlockingConnection(broker.amqp_url, allow_insecure_mechs=True, **login)) as connection:
            receiver = connection.create_receiver(f"/queues/{self._run.name}", credit=0)
            while not self._stop.is_set():
                with contextlib.suppress(proton.Timeout):
                    message = receiver.receive(1)  # Its body is a view, which must not outlive it.
                    time.sleep(self._run.begin(int(bytes(message.body))))
                    self._run.end()
                    receiver.accept()


class Run:
    def __init__(self, name: str, load: Load, controller: str, *, amqp_1_0: bool = False) -> None:
        self.name, self.load, self.controller, self.messages = name, load, controller, load.messages()
        self.amqp_1_0 = amqp_1_0
        self.began = math.inf
        self.published = self.finished = self.failed = self.count = self._busy = self._hpa_wanted = 0
        self._paused = False
        self._counting = threading.Lock()
        self.waited: dict[int, float] = {}
        self.replicas: list[int] = []
        self.backlogs: list[int] = []
        self.pods: list[Pod] = []
        self.stopped: list[Pod] = []

    @property
    def now(self) -> float:
        return time.monotonic() - self.began

    @property
    def waits(self) -> list[tuple[float, float]]:
        """A message that was never delivered has waited until the end."""
        return [(at, self.waited.get(number, self.load.seconds - at)) for number, (at, _) in enumerate(self.messages)]

    def begin(self, number: int) -> float:
        """Returns the job's seconds."""
        arrived, size = self.messages[number]
        with self._counting:
            self.waited[number], self._busy = self.now - arrived, self._busy + 1
            return self.load.duration(size, self.now, self._busy)

    def end(self) -> bool:
        """Returns whether the job succeeded."""
        fails = int(self.now) in self.load.failing
        with self._counting:
            self._busy, self.finished, self.failed = self._busy - 1, self.finished + 1, self.failed + fails
        return not fails

    def manifests(self) -> list[dict]:
        settings = {"targetWait": f"{self.load.target_wait}s"} if self.controller == "targetWait" else {}
        scaled = worker(
            self.name,
            maxReplicas=self.load.max_replicas,
            messagesPerReplica=MESSAGES_PER_REPLICA,
            scaleDownDelay=f"{SCALE_DOWN_DELAY}s",
            **settings | ({"pauseOnFailures": {}} if settings and self.load.failing else {}),
        )
        queue = resource("Queue", self.name, type="classic" if self.load.job < 1 else "quorum")
        return [queue, *([] if self.controller == "HPA" else [scaled])]

    def publish(self, publisher, until: float) -> None:
        while self.published < len(self.messages) and self.messages[self.published][0] <= until:
            publisher.basic_publish("", self.name, str(self.published).encode())
            self.published += 1

    def tick(self, running: Rig, amqp: Amqp, publisher) -> None:
        self.publish(publisher, self.now)
        if self.now >= self.load.seconds:
            self.count = 0
        elif self.controller != "HPA":
            self.count = running.counts.seen[self.name][-1][1]
        while len(self.replicas) <= min(self.now, self.load.seconds - 1):
            self._each_second(running)
        self.pods += [Pod(self, running, amqp) for _ in range(self.count - len(self.pods))]
        while len(self.pods) > self.count:
            self.stopped.append(self.pods.pop())
            self.stopped[-1].stop()

    def _each_second(self, running: Rig) -> None:
        paused = len(self.replicas) in self.load.paused
        if self.controller != "HPA" and paused != self._paused:
            patch = {"metadata": {"annotations": {PAUSED_REPLICAS: "0" if paused else None}}}
            asyncio.get_running_loop().run_in_executor(None, running.plane.api.patch, "Worker", self.name, patch)
        if self.controller == "HPA" and paused:
            self.count = 0
        elif self.controller == "HPA" and len(self.replicas) % HPA_SECONDS == 1:
            self._apply_hpa_rule()
        self._paused = paused
        self.replicas.append(self.count)
        self.backlogs.append(self.published - self.finished)

    def _apply_hpa_rule(self) -> None:
        """A tolerance of 10%, at most twice the pods or four more at a time, and a stabilisation window of 15 s."""
        exact = (self.published - self.finished) / MESSAGES_PER_REPLICA
        wanted = self.count if abs(exact - self.count) <= 0.1 * self.count else math.ceil(exact)
        stable = max(wanted, min(self.count, self._hpa_wanted), 1)
        self.count = min(stable, max(2 * self.count, self.count + 4), self.load.max_replicas)
        self._hpa_wanted = wanted
