"""Which of a Worker's replicas consume already, told from the number of consumers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

CONSUMERS_MEMORY = 300.0
STOPPING_SECONDS = 60.0
# A count and its consumers belong together once neither has changed for this long.
SETTLED_SECONDS = 10.0


class Batch(NamedTuple):
    """Replicas that were requested together, or messages that arrived together."""

    at: float
    size: float


def take_first(batches: tuple[Batch, ...], count: float) -> tuple[Batch, ...]:
    """The batches that remain once `count` members have left from the front."""
    for index, batch in enumerate(batches):
        if batch.size > count + 1e-9:
            return (Batch(batch.at, batch.size - count), *batches[index + 1 :])
        count -= batch.size
    return ()


def take_last(batches: tuple[Batch, ...], count: float) -> tuple[Batch, ...]:
    return take_first(batches[::-1], count)[::-1]


@dataclass(frozen=True, slots=True)
class Consumers:
    """How many consumers a replica has, and how many are not the Worker's."""

    each: int = 1
    each_at: float = -math.inf
    others: int = 0
    highest: int = 0
    """The highest recent count. Pods that were told to stop go on consuming for a while."""
    highest_at: float = -math.inf
    latest: tuple[int, int] = (0, 0)
    """A count and its consumers."""
    latest_since: float = math.inf
    settled: tuple[int, int] | None = None

    def after(self, count: int, consumers: int, now: float) -> "Consumers":
        highest, highest_at = self.highest, self.highest_at
        if count >= highest or now - highest_at > STOPPING_SECONDS:
            highest, highest_at = count, now
        each, each_at, others = self.each, self.each_at, min(self.others, consumers) if highest else consumers
        latest, settled = (count, consumers), self.settled
        since = min(now, self.latest_since) if latest == self.latest else now
        if now - since >= SETTLED_SECONDS and latest != settled:
            if settled and settled[0] != count:
                slope, rest = divmod(consumers - settled[1], count - settled[0])
                if slope > 0 and not rest and consumers >= slope * count:
                    each, each_at, others = slope, now, consumers - slope * count
            settled = latest
        seen = max(1, round((consumers - others) / highest)) if highest and consumers > others else 0
        if seen >= each or (seen and count == highest and now - each_at > CONSUMERS_MEMORY):
            each, each_at = seen, now
        return Consumers(each, each_at, others, highest, highest_at, latest, since, settled)


@dataclass(frozen=True, slots=True)
class Replicas:
    """A ready pod may not have connected yet."""

    count: int = 0
    working: float = 0.0
    starting: tuple[Batch, ...] = ()
    start_seconds: float = 5.0
    consumers: Consumers = Consumers()

    @property
    def others(self) -> int:
        """The consumers that are not the Worker's, counted as replicas."""
        return round(self.consumers.others / self.consumers.each)

    def after(self, count: int, consumers: int, now: float) -> "Replicas":
        learned = self.consumers.after(count, consumers, now)
        working = min(count, (consumers - learned.others) / learned.each)
        starting = take_last(self.starting, max(0, self.count - count))
        started = sum(batch.size for batch in starting) + max(0, count - self.count) - (count - working)
        start_seconds = self.start_seconds
        if starting and working > self.working:
            start_seconds += (now - starting[0].at - start_seconds) * min(0.5, (working - self.working) / 4)
        starting = take_first((*starting, Batch(now, max(0, count - self.count))), max(0.0, started))
        starting = tuple(batch for batch in (*starting, Batch(now, -started)) if batch.size > 1e-9)
        return Replicas(count, working, starting, start_seconds, learned)
