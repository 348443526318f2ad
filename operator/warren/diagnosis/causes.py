"""Why the messages of one queue fail or wait. Each check takes what was read, and claims nothing of what was not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from warren.api import versions
from warren.api.conditions import ready_condition, timestamp
from warren.diagnosis.facts import Depth
from warren.diagnosis.history import ENOUGH, RATE_SECONDS, History, Trend
from warren.diagnosis.report import Cause, CauseReason, Role
from warren.diagnosis.workers import SLOW_START_SECONDS, WorkerState
from warren.topology.flow.settings import QueueSettings
from warren.wording import counted

HUNG_SECONDS = 45
UNCOUNTED_HUNG_SECONDS = 900
"""Without counters, a backlog that stands may as well be one that is worked on as fast as it grows."""


@dataclass(frozen=True)
class QueueState:
    depth: Depth
    history: History = field(default_factory=History)
    settings: QueueSettings = field(default_factory=QueueSettings)
    role: Role = Role.WORK
    running: bool = True
    workers: Sequence[WorkerState] = ()
    dead_letters_command: str | None = None
    """The command that shows its dead letters, if it has any."""
    stopped_link: str | None = None
    """A Shovel that should take its messages, and is not Ready."""


def alarm_cause(alarms: Sequence[str]) -> Cause:
    return Cause(
        CauseReason.BROKER_ALARM,
        f"RabbitMQ blocks all publishers, because of an alarm: {', '.join(alarms)}. A consumer that publishes on the "
        "same connection stops too. Free that resource, or raise its limit.",
    )


def causes(queue: QueueState) -> list[Cause]:
    """In the order in which to mend them."""
    if not queue.running:
        message = "The queue has no leader, or its node is down. Bring RabbitMQ's nodes back."
        return [Cause(CauseReason.QUEUE_DOWN, message)]
    found = [*filter(None, (_full(queue), _failing(queue) or _hung(queue)))]
    is_explained = any(cause.reason is not CauseReason.QUEUE_FULL for cause in found)
    of_workers = [cause for worker in queue.workers for cause in _of_worker(queue, worker)]
    if is_explained or of_workers:
        return found + of_workers
    return [*found, *filter(None, [_no_consumer(queue) or _falling_behind(queue) or _at_maximum(queue)])]


def _since(moment: float | None) -> str | None:
    return None if moment is None else timestamp(moment)


def _full(queue: QueueState) -> Cause | None:
    ready, size = queue.depth.ready, queue.depth.ready_bytes
    limits = {limit.key: int(limit.value) for limit in queue.settings.length_limits}
    if not ready:
        return None
    if ready >= limits.get("max-length", ready + 1):
        limit = f"maxLength of {limits['max-length']:,}"
    elif size and "max-length-bytes" in limits and size + size / ready > limits["max-length-bytes"]:
        limit = f"maxBytes of {limits['max-length-bytes']:,}"  # One more message of the usual size would not fit.
    else:
        return None
    fate = "it refuses new messages" if queue.settings.refuses_when_full else "each new message pushes out the oldest"
    return Cause(CauseReason.QUEUE_FULL, f"The queue is at its {limit}, so {fate}. Add consumers, or raise the limit.")


def _failing(queue: QueueState) -> Cause | None:
    history, flow = queue.history, queue.history.flow
    look = f", and what has failed for good: {queue.dead_letters_command}" if queue.dead_letters_command else "."
    remedy = f"Check the consumers' logs{look}"
    for worker in queue.workers:
        if (share := worker.paused_for_failures) and queue.depth.ready and not (flow and flow.acknowledged):
            message = (
                f"{share:.0%} of deliveries failed, so pauseOnFailures has stopped Worker {worker.resource.name}. "
                f"It resumes once a trial with one replica succeeds. {remedy}"
            )
            return Cause(CauseReason.MESSAGES_FAILING, message, worker.resource.status["lastScale"]["time"])
    if not (flow and history.is_failing):
        return None
    limit = int(setting.value) if (setting := queue.settings.delivery_limit) else versions.DEFAULT_DELIVERY_LIMIT
    in_play = max(0, flow.delivered - flow.redelivered) + max(1, queue.depth.unacknowledged or 0)
    if flow.redelivered > (limit + 1) * in_play and not (queue.settings.longest_retry_delay or flow.growth < 0):
        message = (
            f"The same messages come back again and again, {flow.redelivered / flow.seconds:,.0f} times a second: a "
            "consumer keeps requeueing them, or crashes. Check its log, and have it reject a failing message without "
            "requeueing."
        )
        return Cause(CauseReason.REDELIVERY_LOOP, message, _since(history.failing_since))
    message = f"{history.failure_ratio:.0%} of the deliveries of the last {RATE_SECONDS} s failed. {remedy}"
    return Cause(CauseReason.MESSAGES_FAILING, message, _since(history.failing_since))


def _hung(queue: QueueState) -> Cause | None:
    depth, history = queue.depth, queue.history
    if not depth.unacknowledged or not history.stuck_from or not history.stuck_from.unacknowledged:
        return None
    rates = [rate for worker in queue.workers if (rate := worker.resource.status.get("ratePerReplica"))]
    patience = max([HUNG_SECONDS if history.flow else UNCOUNTED_HUNG_SECONDS, *(3 / rate for rate in rates)])
    if (history.stuck_seconds if history.flow else history.standing_seconds) < patience:
        return None
    return Cause(
        CauseReason.CONSUMER_HUNG,
        f"Consumers hold {counted(depth.unacknowledged, 'message')} and finish none. Unless a job takes that long, "
        "they hang or never acknowledge. Check their logs: a restart returns the messages.",
        _since(history.stuck_from.at),
        # A long job looks the same, so it counts only while other messages wait behind it.
        needs_somebody=bool(depth.ready) or depth.unacknowledged > max(1, depth.consumers or 0),
        follows_from=queue.stopped_link,
    )


def _of_worker(queue: QueueState, worker: WorkerState) -> Iterator[Cause]:
    resource = worker.resource
    if worker.not_starting:
        yield replace(worker.not_starting, follows_from=str(resource.ref))
    elif worker.paused_by and queue.depth.ready:
        yield Cause(
            CauseReason.WORKER_PAUSED,
            f"Worker {resource.name} is paused. To let it scale: "
            f"kubectl annotate -n {resource.namespace} ww {resource.name} {worker.paused_by}-",
            needs_somebody=False,
        )


def _falling_behind(queue: QueueState) -> Cause | None:
    history, flow = queue.history, queue.history.flow
    if not (history.growing_since and flow and flow.acknowledged and queue.depth.ready):
        return None
    remedy = "Add consumers, or find out why jobs are slow."
    for worker in queue.workers:
        name = f"Worker {worker.resource.name}"
        if worker.is_at_maximum:
            remedy = f"{name} is at its maxReplicas of {worker.desired}. Raise that, or find out why jobs are slow."
        else:
            remedy = f"See what keeps {name} at {counted(worker.desired, 'replica')}: kubectl describe -n "
            remedy += f"{worker.resource.namespace} ww {worker.resource.name}"
    message = f"The backlog grows: {flow.rate_in:,.1f} messages arrive a second, and {flow.rate_out:,.1f} are finished."
    return Cause(CauseReason.FALLING_BEHIND, f"{message} {remedy}", _since(history.growing_since))


def _at_maximum(queue: QueueState) -> Cause | None:
    worker = next((worker for worker in queue.workers if worker.is_at_maximum), None)
    if worker is None or not queue.depth.ready or queue.history.trend is Trend.DRAINING:
        return None
    return Cause(
        CauseReason.WORKER_AT_MAXIMUM,
        f"Worker {worker.resource.name} is at its maxReplicas of {worker.desired}, with "
        f"{counted(queue.depth.ready, 'message')} waiting. Raise maxReplicas if that is too slow.",
        needs_somebody=queue.history.always_waiting >= ENOUGH,
    )


def _no_consumer(queue: QueueState) -> Cause | None:
    depth, history = queue.depth, queue.history
    # A client that polls with basic.get holds messages without being a consumer.
    if not depth.ready or depth.consumers or depth.unacknowledged:
        return None
    if depth.consumers is None and history.standing_seconds < UNCOUNTED_HUNG_SECONDS:
        return None
    if queue.role is not Role.WORK and not queue.workers:
        return None
    why, is_meant, follows_from = "No Worker in sight follows it: start a consumer, or add a Worker.", False, None
    if queue.stopped_link:
        why, follows_from = f"{queue.stopped_link} should take them, and is not Ready.", queue.stopped_link
    for worker in queue.workers:
        why, is_meant, follows_from = _why_no_replica_consumes(worker, depth.ready)
    return Cause(
        CauseReason.NO_CONSUMER,
        f"The queue has {counted(depth.ready, 'message')} waiting and no consumer. {why}",
        _since(history.stuck_from.at if history.stuck_from else None),
        needs_somebody=not is_meant and history.stuck_seconds >= SLOW_START_SECONDS,
        follows_from=follows_from,
    )


def _why_no_replica_consumes(worker: WorkerState, ready: int) -> tuple[str, bool, str | None]:
    """Also whether its spec asks for that, and the resource whose problem it is."""
    resource, spec = worker.resource, worker.resource.spec
    name, condition = f"Worker {resource.name}", ready_condition(resource.status) or {}
    if condition.get("status") == "False":
        return f"{name} is not Ready ({condition['reason']}): {condition['message']}", False, str(resource.ref)
    if worker.ready:
        remedy = "Check their logs, and the vhost and queue that they use."
        return f"{name} has ready pods, but none subscribes. {remedy}", False, None
    if worker.desired:
        return f"The pods of {name} are not ready yet.", False, None
    if spec and (spec.activation_threshold or 0) >= ready:
        threshold = f"activationThreshold of {spec.activation_threshold:,}"
        return f"{name} is at zero replicas, and starts above its {threshold}.", True, None
    if spec and any(schedule.max_replicas == 0 for schedule in spec.schedules or ()):
        return f"{name} is at zero replicas, where a schedule may hold it.", True, None
    return f"{name} is at zero replicas. If it stays there, check that the operator runs.", False, None
