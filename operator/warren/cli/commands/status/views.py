"""Puts together the two views of `warren status`: all queues, or one in full."""

import asyncio
import time
from dataclasses import replace

from warren.api.kinds import QUEUE
from warren.api.resource import Ref
from warren.cli.commands.status.causes import EXPECTED, CauseReason, Observation, causes
from warren.cli.commands.status.collect import Collector
from warren.cli.commands.status.observe import Observer
from warren.cli.commands.status.one_queue import QueueView, rates_of, worker_detail
from warren.cli.commands.status.overview import Overview, Problem, Row, in_order
from warren.operations.session import Session

MOST_EXAMINED = 500
"""The overview reads the statistics of this many queues at most, since each costs a request."""


async def all_queues(session: Session, all_namespaces: bool) -> Overview:
    """What cannot be read here only leaves a cause unnamed. The view of one queue lists it."""
    collector, observer = Collector(session, all_namespaces), Observer(session.kube)
    view = await collector.collect()

    async def problems_of(row: Row) -> list[Problem]:
        ref = Ref(QUEUE.name, row.namespace or "", row.name or "")
        seen, _ = await observer.queue(collector.source_of(ref, row), row, collector.workers_of(ref))
        # A long job looks like a hung consumer, so it counts only while other messages wait behind it.
        ignored = EXPECTED if row.ready else {*EXPECTED, CauseReason.CONSUMER_HUNG}
        return [Problem(*ref, c.reason, c.message) for c in causes(seen, time.time()) if c.reason not in ignored]

    busy = [row for row in view.queues if row.name and (row.ready != 0 or row.unacknowledged)]
    busy.sort(key=lambda row: -(row.ready or 0))
    found = [problem for each in await asyncio.gather(*map(problems_of, busy[:MOST_EXAMINED])) for problem in each]
    for connection in collector.connections.values():
        alarmed = Observation(alarms=await observer.alarms(connection))
        found += (Problem(*connection.ref, c.reason, c.message) for c in causes(alarmed, time.time()))
    return replace(view, problems=in_order([*view.problems, *found]))


async def one_queue(session: Session, name: str) -> QueueView:
    queue = await session.queue(name)
    collector, observer = Collector(session, all_namespaces=False), Observer(session.kube)
    view = await collector.collect_one(queue)
    (row,) = view.queues
    source = collector.source_of(queue.ref, row)
    seen, consumers = await observer.queue(source, row, collector.workers_of(queue.ref))
    if source:
        seen = replace(seen, alarms=await observer.alarms(source[0]))
    return QueueView(
        tuple(causes(seen, time.time())),
        view.problems,
        row,
        rates_of(seen.counters),
        consumers,
        tuple(map(worker_detail, seen.workers)),
        (*view.unread, *observer.unread),
    )
