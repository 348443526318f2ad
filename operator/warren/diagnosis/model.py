"""Puts the resources and the readings together into one diagnosis."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from warren.api.base import Model
from warren.api.conditions import Reason, timestamp
from warren.api.exchange import ExchangeSpec
from warren.api.kinds import EXCHANGE, FEDERATION_UPSTREAM, QUEUE, SHOVEL, SUPER_STREAM, WORKER, Kind
from warren.api.queue import QueueSpec
from warren.api.resource import Ref, Resource, is_kind
from warren.api.super_stream import SuperStreamSpec
from warren.api.worker import WorkerSpec
from warren.diagnosis import places, problems
from warren.diagnosis.causes import QueueState, alarm_cause, causes
from warren.diagnosis.facts import Facts, FirstSeen, VhostReading
from warren.diagnosis.history import Trend
from warren.diagnosis.report import (
    Cause,
    CauseReason,
    Diagnosis,
    ExchangeRow,
    LinkRow,
    Problem,
    QueueRow,
    Rates,
    RetainedObject,
    Role,
    State,
    SuperStreamRow,
    WorkerReplicas,
    WorkerRow,
)
from warren.diagnosis.workers import WorkerState, why_pods_do_not_start
from warren.scaling.observation import QueueId, VhostId
from warren.topology.model.objects import Key
from warren.wording import counted

T = TypeVar("T", bound=Model)


def diagnose(facts: Facts, first_seen: FirstSeen, now: float) -> Diagnosis:
    """Give the same `first_seen` each time, so that it can tell since when."""
    found = _Round(facts, first_seen, now).diagnosis()
    first_seen.end_round()
    return found


def _path(ref: Ref | None) -> str:
    return f"{ref.namespace}/{ref.name}" if ref else ""


def _role(reading: VhostReading, name: str, has_consumers: bool) -> Role:
    settings = reading.layout.flow.settings(name)
    if not settings.consumable:
        return Role.STREAM
    if name in reading.layout.holding_queues:
        return Role.HOLDING
    delays = settings.message_ttl and settings.dead_letter_exchange is not None and not has_consumers
    # With Warren's own route, what expires ends as a dead letter: that is a work queue with a deadline.
    return Role.DELAY if delays and Key("queue", name) not in reading.layout.dead_letter_queues else Role.WORK


class _Round:
    def __init__(self, facts: Facts, first_seen: FirstSeen, now: float) -> None:
        self._facts, self._first_seen, self._now = facts, first_seen, now
        resources = facts.resources
        self._states = {ref: found for ref, each in resources.items() if (found := problems.problem_of(each))}
        self._found: list[Problem] = []
        self._places = {ref: place for ref, each in resources.items() if (place := places.place_of(each, resources))}
        self._needs: defaultdict[Ref, set[Ref]] = defaultdict(set)
        self._needs.update({ref: {each.broker} for ref, each in resources.items() if each.broker})
        self._declared: dict[QueueId, Ref] = {}
        for queue in sorted(self._all(QUEUE), key=lambda each: (self._status(each) == Reason.CONFLICT, each.age)):
            if queue_id := self._id(queue):
                self._declared.setdefault(queue_id, queue.ref)
        self._stopped_links = {
            (self._places.get(each.ref), each.object_name): str(each.ref)
            for each in self._all(SHOVEL)
            if each.ref in self._states
        }
        self._followers: defaultdict[QueueId | Ref, list[WorkerState]] = defaultdict(list)
        self._workers = [self._follow(worker) for worker in self._all(WORKER)]

    def diagnosis(self) -> Diagnosis:
        facts = self._facts
        queues = [*map(self._queue, self._all(QUEUE)), *self._retained_queues()]
        workers = tuple(self._worker(*each) for each in self._workers)
        exchanges = tuple(map(self._exchange, self._all(EXCHANGE)))
        for broker, alarms in facts.alarms.items():
            if alarms:
                self._report(broker, alarm_cause(alarms))
        risks = (risk for resource in facts.resources.values() for risk in problems.risks_of(resource))
        return Diagnosis(
            problems.in_order([*self._states.values(), *self._found, *risks], self._needs),
            tuple(sorted(queues, key=lambda row: (row.urgency, row.namespace or "", row.name or row.queue))),
            workers,
            exchanges,
            tuple(map(self._super_stream, self._all(SUPER_STREAM))),
            tuple(
                LinkRow(*link.ref, *self._where(link), self._status(link))
                for link in (*self._all(SHOVEL), *self._all(FEDERATION_UPSTREAM))
            ),
            tuple(
                RetainedObject(kind, name, _path(where.broker), where.name)
                for where in sorted(facts.vhosts)
                for kind, name in facts.vhosts[where].layout.retained_objects
            ),
            dict(Counter(ref.kind for ref in facts.resources)),
            tuple(dict.fromkeys(facts.unread)),
        )

    def _all(self, kind: Kind[T]) -> list[Resource[T]]:
        return sorted((each for each in self._facts.resources.values() if is_kind(each, kind)), key=lambda r: r.ref)

    def _status(self, resource: Resource[Any]) -> str:
        return self._states[resource.ref].reason if resource.ref in self._states else Reason.READY.value

    def _where(self, resource: Resource[Any]) -> tuple[str, str | None]:
        place = self._places.get(resource.ref)
        return _path(resource.broker), place.name if place else None

    def _id(self, queue: Resource[Any]) -> QueueId | None:
        place = self._places.get(queue.ref)
        return QueueId(place, queue.object_name) if place else None

    def _reading(self, resource: Resource[Any]) -> VhostReading | None:
        place = self._places.get(resource.ref)
        return self._facts.vhosts.get(place) if place else None

    def _dated(self, subject: object, cause: Cause) -> Cause:
        if cause.since or not (first := self._first_seen.at((subject, cause.reason), self._now)):
            return cause
        return replace(cause, since=timestamp(first))

    def _report(self, ref: Ref, cause: Cause, about: str = "") -> None:
        # Pods that do not start are the Worker's problem, however many queues wait for them.
        if cause.needs_somebody and not (cause.reason is CauseReason.PODS_NOT_STARTING and cause.follows_from):
            since = self._dated((ref, about), cause).since
            self._found.append(Problem(*ref, cause.reason, about + cause.message, since, cause.follows_from))

    def _follow(self, worker: Resource[WorkerSpec]) -> tuple[WorkerState, list[Ref], list[QueueId]]:
        """The Worker, its Queues, and all its queues that can be located."""
        facts, spec = self._facts, worker.spec
        named = list(places.named_queues(worker, facts.resources, facts.vhosts))
        given = spec.queue_refs if spec else ()
        refs = [Ref(QUEUE.name, each.namespace or worker.namespace, each.name) for each in given]
        refs = list(dict.fromkeys([*refs, *filter(None, map(self._declared.get, named))]))
        known = [facts.resources[ref] for ref in refs if ref in facts.resources]
        ids = list(dict.fromkeys([*filter(None, map(self._id, known)), *named]))
        self._needs[worker.ref] = {
            *refs,
            *places.named_brokers(worker),
            *(queue.broker for queue in known if queue.broker),
        }
        consumers = sum(facts.depth(each).consumers or 0 for each in ids)
        state = WorkerState(worker, facts.pods.get(worker.ref))
        if cause := why_pods_do_not_start(state, consumers, self._first_seen, self._now):
            state = replace(state, not_starting=cause)
            self._report(worker.ref, cause)
        followed: list[QueueId | Ref] = [*refs, *ids]
        for queue in followed:
            self._followers[queue].append(state)
        return state, refs, ids

    def _queue(self, queue: Resource[QueueSpec]) -> QueueRow:
        queue_id, reading = self._id(queue), self._reading(queue)
        if reading and not reading.layout.flow.queue(queue.object_name) and queue.ref not in self._states:
            message = f"There is no queue {queue.object_name!r} on the broker. The operator restores it, if it runs."
            self._states[queue.ref] = Problem(*queue.ref, State.MISSING, message)
        row = QueueRow(
            queue.namespace,
            queue.name,
            queue.object_name,
            *self._where(queue),
            self._status(queue),
            dead_letter_queue=queue.status.get("deadLetterQueue"),
            workers=tuple(map(_replicas, self._followers.get(queue.ref, ()))),
        )
        if queue_id is None:
            return row
        row = self._measured(row, queue_id)
        if self._declared[queue_id] == queue.ref:  # Of two Queues that claim one queue, only one is told.
            for cause in row.causes:
                self._report(queue.ref, cause)
        return row

    def _measured(self, row: QueueRow, queue: QueueId) -> QueueRow:
        """The row with what was read of its queue."""
        reading = self._facts.vhosts.get(queue.vhost)
        entity = reading.layout.flow.queue(queue.name) if reading else None
        if reading is None or entity is None:
            return row
        flow, depth, history = reading.layout.flow, reading.depth(queue.name), reading.history(queue.name)
        workers, dead_letters = self._followers.get(queue, ()), reading.depth(row.dead_letter_queue).held
        links = (self._stopped_links.get((queue.vhost, shovel.name)) for shovel in flow.draining(queue.name))
        state = QueueState(
            depth,
            history,
            flow.settings(queue.name),
            _role(reading, queue.name, bool(workers or depth.consumers)) if entity.type else Role.WORK,
            entity.running,
            workers,
            f"warren dlq summary {row.name} -n {row.namespace}" if dead_letters and row.name else None,
            next(filter(None, links), None),
        )
        moved = history.flow if depth.ready is not None else None
        counts = (moved.published, moved.delivered, moved.acknowledged, moved.redelivered) if moved else ()
        trend = history.trend if depth.ready is not None else None
        return replace(
            row,
            ready=depth.ready,
            unacknowledged=depth.unacknowledged,
            delayed=depth.delayed,
            consumers=depth.consumers,
            dead_letters=dead_letters,
            role=state.role,
            rates=Rates(*(round(count / moved.seconds, 2) for count in counts)) if moved else None,
            rate_in=round(moved.rate_in, 2) if moved else None,
            rate_out=round(moved.rate_out, 2) if moved else None,
            failure_ratio=round(history.failure_ratio, 3) if moved and history.failure_ratio is not None else None,
            trend=trend,
            seconds_to_drain=math.ceil((depth.ready or 0) / history.drain_rate) if trend is Trend.DRAINING else None,
            standing_seconds=None if depth.ready is None else history.standing_seconds,
            causes=tuple(self._dated(queue, cause) for cause in causes(state)),
        )

    def _without_resource(self, queue: QueueId, status: str) -> QueueRow:
        reading = self._facts.vhosts.get(queue.vhost)
        dead = reading.layout.dead_letter_queues.get(Key("queue", queue.name)) if reading else None
        row = QueueRow(None, None, queue.name, _path(queue.vhost.broker), queue.vhost.name, status)
        return self._measured(replace(row, dead_letter_queue=dead), queue)

    def _retained_queues(self) -> Iterator[QueueRow]:
        for where, reading in self._facts.vhosts.items():
            for name in reading.layout.retained_queues:
                row = replace(self._without_resource(QueueId(where, name), State.RETAINED), causes=())
                if row.trend is Trend.GROWING and not row.consumers and QueueId(where, name) not in self._followers:
                    message = "It has no resource, but keeps filling. Apply its manifest again, or delete it."
                    cause = Cause(CauseReason.RETAINED_QUEUE_FILLING, message)
                    self._report(where.broker, cause, _about(where, name))
                    row = replace(row, causes=(self._dated(QueueId(where, name), cause),))
                yield row

    def _worker(self, worker: WorkerState, refs: list[Ref], ids: list[QueueId]) -> WorkerRow:
        resource, spec = worker.resource, worker.resource.spec
        others = {each: self._without_resource(each, Reason.READY) for each in ids if each not in self._declared}
        for queue, row in others.items():
            for cause in row.causes if self._followers[queue][0] is worker else ():
                self._report(resource.ref, cause, _about(queue.vhost, queue.name))
        depths = [self._facts.depth(each) for each in ids]
        is_known = ids and all(depth.ready is not None for depth in depths)
        return WorkerRow(
            resource.namespace,
            resource.name,
            self._status(resource),
            bool(worker.paused_by),
            resource.status.get("replicas"),
            resource.status.get("desiredReplicas"),
            worker.ready,
            spec.min_replicas if spec else None,
            spec.max_replicas if spec else None,
            resource.status.get("ratePerReplica"),
            resource.status.get("lastScale"),
            sum((depth.ready or 0) + (depth.unacknowledged or 0) for depth in depths) if is_known else None,
            tuple(map(_path, refs)),
            tuple(others.values()),
        )

    def _exchange(self, exchange: Resource[ExchangeSpec]) -> ExchangeRow:
        reading, queue = self._reading(exchange), exchange.spec.unroutable_queue if exchange.spec else None
        depth = reading.depth(queue) if reading else None
        if depth and depth.ready and not depth.consumers:
            message = (
                f"{counted(depth.ready, 'message')} in {queue!r} matched no binding. Correct the routing key, or add "
                f"the binding. See them: warren dlq summary exchange/{exchange.name} -n {exchange.namespace}"
            )
            self._report(exchange.ref, Cause(CauseReason.UNROUTABLE_MESSAGES, message))
        named = exchange.namespace, exchange.name, exchange.object_name
        return ExchangeRow(*named, *self._where(exchange), self._status(exchange), queue, depth.held if depth else None)

    def _super_stream(self, stream: Resource[SuperStreamSpec]) -> SuperStreamRow:
        reading, keys = self._reading(stream), stream.spec.keys if stream.spec else []
        stored = [reading.depth(f"{stream.object_name}-{key}").stored for key in keys] if reading else []
        messages = sum(filter(None, stored)) if stored and None not in stored else None
        named = stream.namespace, stream.name
        return SuperStreamRow(*named, *self._where(stream), self._status(stream), len(keys) or None, messages)


def _about(where: VhostId, queue: str) -> str:
    return f"Queue {queue!r} in vhost {where.name!r}: "


def _replicas(worker: WorkerState) -> WorkerReplicas:
    resource = worker.resource
    replicas, desired, ready = map(resource.status.get, ("replicas", "desiredReplicas", "readyReplicas"))
    return WorkerReplicas(resource.namespace, resource.name, replicas, desired, ready, bool(worker.paused_by))
