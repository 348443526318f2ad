"""A Worker's findings for the condition AtRisk, most of them from how its queues' consumers have subscribed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from warren.api.resource import Ref
from warren.api.risks import Risk, RiskReason
from warren.api.units import format_duration
from warren.scaling.observation import QueueId, Sample


def consumer_timeout(queue: str, timeout: float, grace_period: float) -> Risk:
    return Risk(
        RiskReason.CONSUMER_TIMEOUT,
        f"The pods' grace period of {format_duration(int(grace_period * 1000))} is longer than the consumer timeout "
        f"of {format_duration(int(timeout * 1000))} on queue {queue!r}. RabbitMQ takes back a job that runs past the "
        "timeout, and it is done twice. Raise the Queue's consumerTimeout, or shorten the grace period.",
    )


def left_behind(broker: Ref) -> Risk:
    return Risk(
        RiskReason.MESSAGES_LEFT_BEHIND,
        f"{broker} now leads to another RabbitMQ. Messages that stayed on the earlier one are not in this Worker's "
        "backlog, so no replica runs for them. Move them with warren drain, as that Broker's status says.",
    )


def _auto_ack(queue: str) -> Risk:
    return Risk(
        RiskReason.AUTO_ACK,
        f"A consumer of queue {queue!r} does not acknowledge messages. Warren cannot see its jobs, so it may stop a "
        "busy pod, and that pod's messages are lost. Acknowledge each message yourself, after its job.",
    )


@dataclass(frozen=True, slots=True)
class Subscriptions:
    """What consumers last showed. It outlasts them, or a finding would vanish whenever its Worker is at zero."""

    auto_ack: Risk | None = None
    timeouts: Mapping[QueueId, float] = field(default_factory=dict)
    """The timeout of each queue's last consumers, if no policy set it."""

    def after(self, samples: Mapping[QueueId, Sample]) -> "Subscriptions":
        consumed = {
            queue: each.activity for queue, each in samples.items() if each.activity and each.activity.consumers
        }
        if not consumed:
            return self
        timeouts = {queue: timeout for queue, timeout in self.timeouts.items() if queue in samples}
        for queue, activity in consumed.items():
            timeouts[queue] = math.inf if samples[queue].policy_timeout else activity.consumer_timeout
        return Subscriptions(next((_auto_ack(q.name) for q, each in consumed.items() if each.auto_ack), None), timeouts)

    def risks(self, samples: Mapping[QueueId, Sample], grace_period: float | None) -> list[Risk] | None:
        """None while a queue cannot be read, so that the findings on record stay."""
        if not all(sample.totals for sample in samples.values()):
            return None
        found = [self.auto_ack] if self.auto_ack else []
        for queue, sample in samples.items():
            timeout = sample.policy_timeout or self.timeouts.get(queue, math.inf)
            if sample.activity and sample.activity.consumers:  # A consumer keeps the timeout that it began with.
                timeout = min(timeout, sample.activity.consumer_timeout)
            if grace_period and grace_period > timeout:
                return [*found, consumer_timeout(queue.name, timeout, grace_period)]
        return found
