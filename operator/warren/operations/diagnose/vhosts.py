"""Reads the counts of all queues of a vhost, with two calls however many there are."""

import contextlib
from collections.abc import Mapping

from warren import clock
from warren.broker.depth import read_totals
from warren.broker.errors import BrokerError
from warren.broker.management import Management
from warren.broker.snapshot import with_totals
from warren.broker.statistics import Statistics, read_statistics
from warren.diagnosis.facts import Depth, Layout, VhostReading, histories_after
from warren.diagnosis.history import SAMPLE_SECONDS, TREND_SECONDS, Sample
from warren.topology.kinds import wait_queues

LOOK_BACK_SECONDS = TREND_SECONDS + 2 * SAMPLE_SECONDS
MOST_LOOKED_BACK = 4000
"""The samples of more queues than this could pass the limit on the size of a reply."""


async def read_vhost(
    management: Management,
    vhost: str,
    layout: Layout,
    earlier: VhostReading | None,
    statistics: Mapping[str, Statistics] | None = None,
) -> VhostReading:
    """The first reading asks RabbitMQ for its own last minute. Later ones add to that, which costs it far less."""
    totals, now, snapshot = await read_totals(management, vhost), clock.wall(), layout.flow.snapshot
    if statistics is None:
        statistics = {}
        with contextlib.suppress(BrokerError):  # Statistics are the first to fail on a busy broker. Depths need none.
            back = 0 if earlier or len(totals) > MOST_LOOKED_BACK else LOOK_BACK_SECONDS
            statistics = await read_statistics(management, vhost, now, back)
    delayed = wait_queues.delayed(with_totals(snapshot, totals))
    depths, samples = {}, {}
    for name in (key.name for key in snapshot.entities if key.kind == "queue"):
        found = statistics.get(name, Statistics())
        if total := totals.get(name):
            depths[name] = Depth(
                total.ready, total.unacknowledged, delayed.get(name), found.consumers, found.ready_bytes
            )
            samples[name] = found.samples or (Sample(now, total.ready, total.unacknowledged),)
        else:
            depths[name] = Depth(consumers=found.consumers, stored=found.messages)
    return VhostReading(layout, depths, histories_after(earlier.histories if earlier else {}, depths, samples))
