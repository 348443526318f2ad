"""The text of `warren status QUEUE`."""

from collections.abc import Iterator

from warren.cli.commands.status.words import duration, finding, number, rate
from warren.cli.output import counted, table
from warren.diagnosis.causes import HUNG_SECONDS
from warren.diagnosis.history import RATE_SECONDS, Trend
from warren.diagnosis.report import Consumer, QueueDiagnosis, QueueRow, Role, WorkerRow

_CONSUMERS_SHOWN = 20
_BEHIND_A_SCALE = {
    "backlog": "backlog {:,}",
    "arrivalRate": "{:g} arriving a second",
    "ratePerReplica": "{:g} a second for each replica",
    "estimatedWaitSeconds": "a wait of about {:g} s",
}


def queue_lines(view: QueueDiagnosis) -> list[str]:
    row = view.queue
    where = f" in vhost {row.vhost!r}" if row.vhost else ""
    lines = [f"Queue {row.namespace}/{row.name} ({row.queue!r}{where}): {row.status}", ""]
    if view.causes:
        heading = "What needs attention:" if any(each.needs_somebody for each in view.causes) else "Why messages wait:"
        lines += [heading, *(f"  {finding(cause)}" for cause in view.causes)]
    else:
        lines.append(_summary(row))
    if view.problems:
        lines += ["", "Problems:", *(f"  {each.kind} {each.name}: {finding(each)}" for each in view.problems)]
    lines += ["", *(f"{name + ':':<14}{text}" for name, text in _facts(row))]
    if view.consumers:
        shown = map(_consumer_cells, view.consumers[:_CONSUMERS_SHOWN])
        lines += ["", *table(("POD", "ADDRESS", "USER", "PREFETCH", "ACK", "ACTIVE", "CONSUMER"), shown)]
    if len(view.consumers) > _CONSUMERS_SHOWN:
        lines.append(f"and {len(view.consumers) - _CONSUMERS_SHOWN:,} more, which -o json shows")
    for worker in view.workers:
        lines += ["", *_worker_lines(worker)]
    return lines


def _summary(row: QueueRow) -> str:
    dead = f" {counted(row.dead_letters, 'message')} failed for good." if row.dead_letters else ""
    return _state(row) + dead


def _state(row: QueueRow) -> str:
    if row.role is Role.STREAM:
        return "It is a stream: messages stay when they are read, so it has no backlog."
    if row.ready is None:
        return "Whether messages are moving is not known."
    if row.role is Role.DELAY:
        return "It is a delay queue: messages wait here until their TTL ends, so it needs no consumer."
    if row.role is Role.HOLDING and not row.consumers:
        return "It keeps dead letters or unroutable messages, so it needs no consumer."
    if row.seconds_to_drain is not None:
        return f"The backlog is draining, and will be gone in about {duration(row.seconds_to_drain)}."
    if row.rate_out:
        waits = row.ready or row.unacknowledged or row.delayed
        return "Messages are moving." if waits else "Messages are moving, and none is waiting."
    if row.ready or row.unacknowledged:
        return f"No cause of a stall shows. A hung consumer shows after {HUNG_SECONDS} s."
    return "Messages are waiting for their retries." if row.delayed else "The queue is empty."


def _facts(row: QueueRow) -> Iterator[tuple[str, str]]:
    if row.role is not Role.STREAM:
        trend = f", {row.trend}" if row.trend in (Trend.GROWING, Trend.DRAINING) else ""
        yield "Messages", f"{number(row.ready)} ready, {number(row.unacknowledged)} unacknowledged{trend}"
    if row.rates:
        rates = f"{rate(row.rate_in)} in, {rate(row.rate_out)} finished, {rate(row.rates.redelivered)} redelivered"
        yield "Per second", f"{rates} (last {RATE_SECONDS} s)"
    if row.failure_ratio:
        yield "Failing", f"{row.failure_ratio:.0%} of deliveries"
    if row.delayed:
        yield "Retries", f"{row.delayed:,} waiting"
    if row.dead_letter_queue:
        hint = f". See them: warren dlq summary {row.name}" if row.dead_letters else ""
        yield "Dead letters", f"{number(row.dead_letters)} in {row.dead_letter_queue!r}{hint}"
    yield "Consumers", number(row.consumers)


def _consumer_cells(each: Consumer) -> tuple[object, ...]:
    ack, active = "manual" if each.acknowledges else "auto", "yes" if each.active else "no"
    return each.pod, each.address, each.user, each.prefetch or "unlimited", ack, active, each.tag


def _worker_lines(worker: WorkerRow) -> Iterator[str]:
    yield (
        f"Worker {worker.name}: {number(worker.ready_replicas)} of {number(worker.desired_replicas)} pods ready, "
        f"minimum {worker.min_replicas}, maximum {worker.max_replicas}{', paused' if worker.paused else ''}"
    )
    if worker.rate_per_replica is not None:
        yield f"  One replica handles about {worker.rate_per_replica:g} messages a second."
    if last := worker.last_scale:
        change = f"from {last['fromReplicas']} to {counted(last['toReplicas'], 'replica')} at {last['time']}"
        numbers = ", ".join(text.format(last[key]) for key, text in _BEHIND_A_SCALE.items() if key in last)
        yield f"  Last scaled {change}: {last['reason']}" + (f" ({numbers})" if numbers else "")
