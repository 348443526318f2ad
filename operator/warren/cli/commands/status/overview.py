"""The text of `warren status`: what needs somebody, then a table for each kind that moves messages."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from warren.api.conditions import Reason
from warren.cli.commands.status.words import finding, number, rate, trend
from warren.cli.output import counted, table
from warren.diagnosis.report import Diagnosis, Problem, QueueRow, Role, State, WorkerReplicas, WorkerRow

MOST_ROWS = 30
MOST_PROBLEMS = 15
_NAMES_SHOWN = 3
# These columns appear only when some row has something to say in them.
_OPTIONAL = ("DELAYED", "IN/S", "OUT/S", "FAILING", "TREND")

Cells = Mapping[str, object]


def overview_lines(view: Diagnosis, namespace: str | None, *, everything: bool = False) -> list[str]:
    """`namespace` is None for all of them. Without `everything`, long lists give way to a count."""
    lines = [_headline(view, namespace)]
    if view.problems:
        lines += ["", "Problems:", *_problems(view.problems, namespace is None, everything)]
    queues = view.queues if everything or len(view.queues) <= MOST_ROWS else sorted(view.queues, key=_urgency)
    shown = {(each.namespace, each.name) for row in view.queues for each in row.workers}
    workers = [each for each in view.workers if each.other_queues or (each.namespace, each.name) not in shown]
    exchanges = [each for each in view.exchanges if each.unroutable_queue]
    tables: dict[str, list[Cells]] = {
        "queue": [_queue(row) for row in queues],
        "Worker": [_worker(row) for row in sorted(workers, key=lambda row: -(row.backlog or 0))],
        "SuperStream": [
            _named("SUPERSTREAM", row.namespace, row.name, row.vhost, row.status)
            | {"PARTITIONS": row.partitions, "MESSAGES": number(row.messages)}
            for row in view.super_streams
        ],
        "Exchange": [
            _named("EXCHANGE", row.namespace, row.name, row.vhost, row.status)
            | {"UNROUTABLE": number(row.unroutable_messages)}
            for row in sorted(exchanges, key=lambda row: -(row.unroutable_messages or 0))
        ],
        "link": [
            _named("LINK", row.namespace, f"{row.kind.lower()}/{row.name}", row.vhost, row.status)
            for row in sorted(view.links, key=lambda row: row.status == Reason.READY)
        ],
    }
    for noun, rows in tables.items():
        if rows:
            lines += ["", *_table(rows if everything else rows[:MOST_ROWS], namespace is None)]
        if len(rows) > MOST_ROWS and not everything:
            lines.append(f"and {counted(len(rows) - MOST_ROWS, f'more {noun}')}, which --all shows")
    if any(row.status == State.RETAINED for row in view.queues):
        lines += ["", "A retained queue has no resource, but keeps filling. Apply its manifest again, or delete it."]
    if view.retained:
        lines += [
            "",
            "Retained, and still in effect with no resource. Apply the manifest again, or delete it on RabbitMQ:",
        ]
        objects = [f"  {o.kind} {o.name!r} in vhost {o.vhost!r} of Broker {o.broker}" for o in view.retained]
        lines += objects if everything else _at_most(objects, MOST_ROWS)
    return lines


def _headline(view: Diagnosis, namespace: str | None) -> str:
    retained = sum(row.status == State.RETAINED for row in view.queues)
    # Queues may share a dead-letter queue, and Exchanges a queue for unroutable messages.
    dead = {(row.broker, row.vhost, row.dead_letter_queue): row.dead_letters or 0 for row in view.queues}
    unroutable = {(row.broker, row.vhost, row.unroutable_queue): row.unroutable_messages or 0 for row in view.exchanges}
    counts = {
        "problem": sum(not problem.follows_from for problem in view.problems),
        "dead letter": sum(dead.values()),
        "unroutable message": sum(unroutable.values()),
    }
    parts = [counted(len(view.queues) - retained, "Queue") + (f" in namespace {namespace}" if namespace else "")]
    parts += [counted(count, noun) for noun, count in counts.items() if count]
    retained += len(view.retained)
    return ", ".join(parts) + (f", {retained:,} retained" if retained else "")


def _at_most(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"  and {len(lines) - most:,} more, which --all shows"]


def _problems(problems: Sequence[Problem], all_namespaces: bool, everything: bool) -> Iterator[str]:
    own = [problem for problem in problems if everything or not problem.follows_from]
    # Among many, one message stands for all of its reason, so that a rare problem is not pushed off the screen.
    is_crowded = len(own) > MOST_PROBLEMS and not everything
    groups: defaultdict[tuple[str, str, str], list[Problem]] = defaultdict(list)
    for problem in own:
        groups[problem.kind, problem.reason, "" if is_crowded else problem.message].append(problem)
    lines = []
    for group in groups.values():
        names = list(dict.fromkeys(f"{p.namespace}/{p.name}" if all_namespaces else p.name for p in group))
        count = len(names) if everything else _NAMES_SHOWN if len({p.message for p in group}) == 1 else 1
        more = f" and {len(names) - count:,} more" if len(names) > count else ""
        lines.append(f"  {group[0].kind} {', '.join(names[:count])}{more}: {finding(group[0])}")
    yield from lines if everything else _at_most(lines, MOST_PROBLEMS)
    consequences = Counter(problem.follows_from for problem in problems if problem.follows_from and not everything)
    if consequences:
        source = next(iter(consequences)) if len(consequences) == 1 else "these"
        yield f"  {counted(consequences.total(), 'more problem')} will go with the trouble of {source}: see --all."


def _urgency(row: QueueRow) -> tuple[object, ...]:
    return row.urgency, -(row.ready or 0), -(row.rate_in or 0)


def _table(rows: Sequence[Cells], all_namespaces: bool) -> list[str]:
    useful = {heading: any(row.get(heading) not in (None, "0", "?") for row in rows) for heading in _OPTIONAL}
    useful["IN/S"] = useful["OUT/S"] = useful["IN/S"] or useful["OUT/S"]
    useful |= {"NAMESPACE": all_namespaces, "VHOST": len({row.get("VHOST") for row in rows} - {None}) > 1}
    headings = [heading for heading in rows[0] if useful.get(heading, True)]
    return table(headings, ([row[heading] for heading in headings] for row in rows))


def _named(heading: str, namespace: str | None, name: str, vhost: str | None, status: str) -> dict[str, object]:
    return {"NAMESPACE": namespace, heading: name, "VHOST": vhost, "STATUS": status}


def _replicas(worker: WorkerReplicas | WorkerRow) -> str:
    if worker.paused:
        return "paused" if worker.replicas is None else f"{worker.replicas:,} (paused)"
    text, ready = f"{number(worker.replicas)}/{number(worker.desired_replicas)}", worker.ready_replicas
    return f"{text} ({ready} ready)" if ready is not None and ready < (worker.replicas or 0) else text


def _queue(row: QueueRow) -> Cells:
    status = f"{row.status} ({row.role})" if row.role in (Role.DELAY, Role.STREAM) else row.status
    counts = {"READY": row.ready, "UNACKED": row.unacknowledged, "DELAYED": row.delayed}
    return {
        **_named("QUEUE", row.namespace, row.name or row.queue, row.vhost, status),
        **{heading: None if row.role is Role.STREAM else number(count) for heading, count in counts.items()},
        "IN/S": rate(row.rate_in),
        "OUT/S": rate(row.rate_out),
        "FAILING": f"{row.failure_ratio:.0%}" if (row.failure_ratio or 0) >= 0.01 else None,
        "TREND": trend(row),
        "CONSUMERS": number(row.consumers),
        "DEAD": number(row.dead_letters) if row.dead_letter_queue else None,
        "WORKERS": ", ".join(f"{worker.name} {_replicas(worker)}" for worker in row.workers) or None,
    }


def _worker(row: WorkerRow) -> Cells:
    names = [*(name.partition("/")[2] for name in row.queues), *(queue.queue for queue in row.other_queues)]
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return _named("WORKER", row.namespace, row.name, None, row.status) | {
        "REPLICAS": _replicas(row),
        "BACKLOG": number(row.backlog),
        "QUEUES": ", ".join(names[:_NAMES_SHOWN]) + more or None,
    }
