"""The default signal: the backlog divided by `messagesPerReplica`, rounded up.

The totals count every message but are seconds old. The probe is fresh but sees only ready messages, and reports
zero for a queue that has no leader. So the probe can raise a backlog, and only the totals can lower it.
"""

import math
from collections.abc import Iterable

from warren.scaling.causes import Cause
from warren.scaling.decision import Choice
from warren.scaling.observation import Observation, QueueId, Sample


def backlog(sample: Sample) -> int:
    """Ready and unacknowledged messages. Without totals this is only a lower bound."""
    totals, probed = sample.totals, sample.probed
    if totals is None:
        return probed.ready if probed else 0
    # Unacknowledged messages become ready again when their consumers leave, and must not count twice.
    fresh = probed.ready + (totals.unacknowledged if probed.consumers else 0) if probed else 0
    return max(totals.ready + totals.unacknowledged, fresh)


def delayed(sample: Sample) -> int:
    """Messages that wait for a retry."""
    totals = sample.totals
    return max(0, totals.messages - totals.ready - totals.unacknowledged) if totals else 0


def combined_backlog(seen: Observation) -> int:
    backlogs = map(backlog, seen.samples.values())
    return max(backlogs, default=0) if seen.settings.combine_max else sum(backlogs)


def for_backlog(seen: Observation, queues: Iterable[QueueId]) -> Choice:
    # Integer arithmetic, because floats that should add up to exactly 1 can come out just above it.
    unit = math.lcm(*seen.messages_per_replica.values())
    shared = single = 0
    for queue in queues:
        sample = seen.samples[queue]
        needed = backlog(sample) * (unit // seen.messages_per_replica[queue])
        if sample.single_active_consumer:
            single += min(needed, unit)
        else:
            shared += min(needed, unit) if sample.one_at_a_time else needed
    useful = min(single, _useful_replicas(seen) * unit) if single else 0
    return Choice(-(-(shared + useful) // unit), Cause.SINGLE if useful < single and not shared else Cause.BACKLOG)


def _useful_replicas(seen: Observation) -> int:
    """How many replicas can get work from the queues that have a single active consumer.

    Replicas that subscribe to all of them leave all the work to the first. So the first is started alone, and more
    follow only if it leaves queues without a consumer.
    """
    queues = [sample for sample in seen.samples.values() if sample.single_active_consumer]
    fewest = min(sample.consumers for sample in queues if backlog(sample))
    if fewest:
        return max(1, -(-seen.current // fewest))
    # The probe could catch a replica between two of its subscriptions. The statistics are older.
    has_started = any(each.activity and each.activity.consumers for each in queues)
    return len(queues) if has_started and seen.current else 1


def for_federation(seen: Observation) -> Choice:
    """A federated queue pulls messages from its upstream only while it has a consumer."""
    return Choice(1 if any(sample.federated for sample in seen.samples.values()) else 0, Cause.FEDERATED)


def for_retries(seen: Observation) -> Choice:
    return Choice(1 if any(map(delayed, seen.samples.values())) else 0, Cause.RETRY)
