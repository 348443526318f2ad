"""The pure scaler in a closed loop with a model of one queue and its pods.

The model has RabbitMQ's delays: probes four times a second, totals and counters that are renewed every 5 s, at other
moments. The counters are absent until the first message, and are read only as often as the scaler asks.
"""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tests.support.loads import POD_START, SCALE_DOWN_DELAY
from tests.support.scaler import observe, settle
from warren.scaling.observation import Activity, Count, Counters, Sample, Settings, Totals
from warren.scaling.step import State

TICK = 0.25
CRASH_SECONDS = 10


class Message(NamedTuple):
    arrived: float
    size: float
    redelivered: bool = False


@dataclass
class Consumer:
    starts: float
    held: deque = field(default_factory=deque)
    done_at: float = math.inf
    stopping: bool = False
    ours: bool = True


class Simulation:
    """Tests change the model by overriding `duration`, `counters` or `each_second`.

    `others` are consumers that are not the Worker's. With `amqp_1_0`, consumers feed no counter. A job that fails is
    rejected for good, or with `on_failure` it is requeued or its pod crashes.
    """

    def __init__(
        self,
        load,
        *,
        prefetch=1,
        consumers_per_pod=1,
        pod_start=POD_START,
        others=0,
        amqp_1_0=False,
        on_failure="reject",
        **settings,
    ):
        self.load, self.prefetch, self.consumers_per_pod, self.pod_start = load, prefetch, consumers_per_pod, pod_start
        self.amqp_1_0, self.on_failure = amqp_1_0, on_failure
        defaults = {"minimum": 0, "maximum": load.max_replicas, "delay": SCALE_DOWN_DELAY}
        self.settings, self.state = Settings(**defaults | {"target_wait": load.target_wait} | settings), State()
        self.arriving, self.ready = deque(Message(*each) for each in load.messages()), deque()
        self.consumers = [Consumer(0, ours=False) for _ in range(others)]
        self.count = self.published = self.delivered = self.acknowledged = self.redelivered = self.failures = 0
        self.waits, self.replicas, self.decisions, self.backlogs, self.finished = [], [], [], [], []
        self.template = "first"

    def duration(self, size, now):
        return self.load.duration(size, now, sum(bool(each.held) for each in self.consumers))

    def fails(self, message, now):
        return int(now) in self.load.failing

    def counters(self, now):
        if self.amqp_1_0:
            return Counters(self.published) if self.published else None
        return Counters(self.published, self.delivered, self.acknowledged, self.redelivered) if self.published else None

    def each_second(self, now):
        pass

    def run(self):
        totals = renewed_totals = Totals(0, 0, 0)
        activity = renewed = Activity()
        read_at = -math.inf
        for tick in range(int(self.load.seconds / TICK)):
            now, phase = tick * TICK, tick + 7 * self.load.seed
            self._work_until(now)
            consumers = sum(each.starts <= now and not each.stopping for each in self.consumers)
            held = sum(len(each.held) for each in self.consumers)
            if (phase + 3 * self.load.seed) % 20 == 0:
                renewed_totals = Totals(len(self.ready) + held, len(self.ready), held)
            if phase % 20 == 0:
                prefetch = self.prefetch if consumers and not self.amqp_1_0 else math.inf
                uncounted = self.amqp_1_0 and consumers > 0
                renewed = Activity(now, self.counters(now), consumers, prefetch, uncounted_consumers=uncounted)
            if tick % 8 == 0:
                totals = renewed_totals
            settings = replace(self.settings, paused_at=0) if int(now) in self.load.paused else self.settings
            sample = Sample(totals, Count(len(self.ready), consumers), "quorum", now, activity=activity)
            seen = observe(sample, settings=settings, current=self.count, shares=[5], template=self.template)
            if seen.activity_interval is None:
                activity, read_at = None, -math.inf
            elif now - read_at >= seen.activity_interval + (tick % 2) * TICK:
                activity, read_at = renewed._replace(read_at=now), now
            self.state, decision = settle(self.state, seen, now, lambda queues: dict.fromkeys(queues, self.delivered))
            self._scale(decision.replicas, now)
            if tick % 4 == 0:
                self.replicas.append(self.count)
                self.decisions.append(decision)
                self.backlogs.append(len(self.ready) + held)
                self.finished.append(self.acknowledged)
                self.each_second(now)
        self.waits += [(each.arrived, self.load.seconds - each.arrived) for each in self.ready]
        return self

    def restart_operator(self, now):
        """Only what the Worker's status holds is kept."""
        measured = self.state.measured
        self.state = State.starting(measured.learned_rate, measured.peak)

    def _scale(self, count, now):
        self.count, running = count, [each for each in self.consumers if each.ours and not each.stopping]
        wanted = count * self.consumers_per_pod
        self.consumers += [Consumer(now + self.pod_start) for _ in range(wanted - len(running))]
        for consumer in running[wanted:]:
            consumer.stopping = True
            self._return(consumer, keep=1)

    def _return(self, consumer, keep):
        while len(consumer.held) > keep:
            self.ready.appendleft(consumer.held.pop()._replace(redelivered=True))

    def _work_until(self, end):
        now = end - TICK
        self.consumers = [each for each in self.consumers if each.held or not each.stopping]
        while now < end:
            self._deliver(now)
            arrival = self.arriving[0].arrived if self.arriving else math.inf
            now = min([end, arrival, *[each.done_at for each in self.consumers]])
            while self.arriving and self.arriving[0].arrived <= now:
                self.ready.append(self.arriving.popleft())
                self.published += 1
            for consumer in [each for each in self.consumers if each.done_at <= now]:
                self._finish(consumer, now)
        self._deliver(end)

    def _finish(self, consumer, now):
        consumer.done_at, failed = math.inf, self.fails(consumer.held[0], now)
        self.failures += failed
        self.acknowledged += not failed
        if failed and self.on_failure == "crash":
            self._return(consumer, keep=0)
            consumer.starts = now + CRASH_SECONDS
        elif failed and self.on_failure == "requeue":
            self.ready.appendleft(consumer.held.popleft()._replace(redelivered=True))
        else:
            consumer.held.popleft()

    def _deliver(self, now):
        takers = [each for each in self.consumers if each.starts <= now and not each.stopping]
        while self.ready and (free := [each for each in takers if len(each.held) < self.prefetch]):
            message = self.ready.popleft()
            min(free, key=lambda each: len(each.held)).held.append(message)
            self.delivered += 1
            self.redelivered += message.redelivered
        for consumer in takers:
            if consumer.held and consumer.done_at == math.inf:
                message = consumer.held[0]
                self.waits.append((message.arrived, now - message.arrived))
                consumer.done_at = now + self.duration(message.size, now)
