"""The check before a Worker's last replica is stopped.

A message that an idle consumer takes at once is never ready, so the probe misses it. The totals show it seconds
later, or never if jobs are short. So each queue that may have consumers is checked once more: a classic queue must
be empty at that moment, and a quorum queue's log must not have grown since before the totals were taken.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from warren.scaling.observation import Observation, QueueId, Sample

# RabbitMQ renews a quorum queue's totals every 5 s.
TOTALS_LAG = 6.0
# A log's position is first read this long before scaleDownDelay ends, so that the check adds no delay.
LEAD = 10.0
RETRY_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class ZeroCheck:
    """Throughout, `final` says that scaleDownDelay has ended, and only this check keeps the last replica."""

    positions: Mapping[QueueId, tuple[int | None, float]] = field(default_factory=dict)
    """The end of each quorum queue's log, and when it was first seen there."""
    not_before: float = 0.0

    def due(self, seen: Observation, final: bool, now: float) -> tuple[QueueId, ...]:
        """The queues to read now."""

        def is_due(queue: QueueId, sample: Sample) -> bool:
            if queue in self.positions:
                return final and sample.read_at >= self.positions[queue][1] + TOTALS_LAG
            return final or sample.type == "quorum"

        return tuple(
            queue for queue in _consumed(seen) if now >= self.not_before and is_due(queue, seen.samples[queue])
        )

    def after(self, seen: Observation, final: bool, now: float) -> tuple["ZeroCheck", bool]:
        """Take in `seen.checks`. Returns the next state, and whether every queue is idle."""
        positions, idle = dict(self.positions), set()
        for queue in self.due(seen, final, now):
            if seen.checks is None or queue not in seen.checks:
                continue
            if seen.samples[queue].type != "quorum":
                if not seen.checks[queue]:
                    idle.add(queue)
            elif queue in positions and positions[queue][0] == seen.checks[queue]:
                idle.add(queue)
            else:
                positions[queue] = (seen.checks[queue], now)
        all_idle = final and idle.issuperset(_consumed(seen))
        not_before = self.not_before if all_idle or seen.checks is None else now + RETRY_SECONDS
        return ZeroCheck(positions, not_before), all_idle


def _consumed(seen: Observation) -> list[QueueId]:
    queues = {queue: sample for queue, sample in seen.samples.items() if sample.type != "stream"}
    return [queue for queue, sample in queues.items() if sample.probed is None or sample.probed.consumers]
