"""The events that explain a Worker's replica count."""

from warren.api.conditions import Event, EventReason
from warren.api.worker import PAUSED_REPLICAS
from warren.scaling.causes import Cause
from warren.scaling.decision import FALLBACK_AFTER, Decision
from warren.scaling.observation import Observation
from warren.scaling.status import rounded

_RULES = {
    Cause.BACKLOG: "that is the count it calls for",
    Cause.TARGET_WAIT: "that is the count that meets targetWait",
    Cause.RATE: "that is the count that the arrival rate calls for",
    Cause.STALLED: "more replicas are not added while no message is finished",
    Cause.LIMITED: "more replicas did not raise the throughput, so the best count and those near it are tried",
    Cause.MEASURING: "the count rises further once throughput is seen to follow it",
    Cause.TRYING_FEWER: "fewer replicas are tried, to see whether they slow each other",
    Cause.FAILING: "deliveries are failing",
    Cause.SINGLE: "one replica is the active consumer of several queues, so more would get no work",
    Cause.FEDERATED: "a federated queue pulls messages only while it has a consumer",
    Cause.INACTIVE: "that is not above activationThreshold",
    Cause.SCHEDULE: "a schedule sets that bound",
    Cause.UP_LIMIT: "scaleUpLimit allows no more in this minute",
    Cause.DOWN_LIMIT: "scaleDownLimit allows no fewer in this minute",
    Cause.LONG_JOBS: "the pods that may be in the middle of a long job are kept",
    Cause.JOBS_FAILING: "new Jobs wait because the last ones failed",
    Cause.RETRY: "a message that waits for its retry keeps one replica",
    Cause.IN_USE: "a queue that is still in use keeps one replica",
    Cause.MINIMUM: "minReplicas allows no fewer",
    Cause.MAXIMUM: "maxReplicas allows no more",
    Cause.DELAY: "that is the highest count wanted within scaleDownDelay",
    Cause.UNKNOWN: "the count holds until it is known",
    Cause.FALLBACK: f"fallbackReplicas applies after {FALLBACK_AFTER:.0f} s of that",
    Cause.PAUSED: f"the annotation {PAUSED_REPLICAS} sets the count",
}
_TROUBLES = {
    Cause.STALLED: Event(
        EventReason.CONSUMERS_STALLED,
        "Messages are waiting, and none has been acknowledged for much longer than a job should take. "
        "Check whether the consumers hang, crash or fail to start. If jobs have only become slower, the count "
        "follows when the first one ends.",
        warning=True,
    ),
    Cause.FAILING: Event(
        EventReason.MESSAGES_FAILING,
        "Most deliveries fail, so no replicas are added. Check the consumers' logs. "
        "pauseOnFailures would stop them meanwhile.",
        warning=True,
    ),
    Cause.JOBS_FAILING: Event(
        EventReason.JOBS_FAILING,
        "Jobs keep failing, so new ones are started after a growing delay. Check their pods' logs.",
        warning=True,
    ),
}


def warnings(seen: Observation, decision: Decision) -> list[Event]:
    """What is wrong although the Worker is Ready."""
    found = [_trouble(seen, decision, decision.trouble)] if decision.trouble else []
    target, rates = seen.settings.target_wait, decision.rates
    if (
        target
        and rates
        and rates.wait > target
        and decision.cause is Cause.MAXIMUM
        and not (found or decision.measuring)
    ):
        message = "Messages wait longer than targetWait at maxReplicas. Raise it, or find out why jobs are slow."
        found.append(Event(EventReason.TARGET_WAIT_MISSED, message, warning=True))
    errors = {queue: sample.probe_error for queue, sample in seen.samples.items() if sample.probe_error}
    if why := next((error for queue, error in errors.items() if queue.consumer), None):
        found.append(Event(EventReason.PROBE_FAILED, why, warning=True))
    elif why := next(iter(errors.values()), None):
        message = f"Scaling up is seconds late, as depth comes from the management API alone. {why}"
        found.append(Event(EventReason.PROBE_FAILED, message, warning=True))
    return found


def _trouble(seen: Observation, decision: Decision, cause: Cause) -> Event:
    if cause is Cause.LIMITED and (peak := decision.peak):
        message = (
            f"More replicas do not help: throughput was best with {peak.replicas}, at {peak.rate:g} messages a second. "
            "Warren stays near that count, and tries more now and then. Check what the consumers share, such as a "
            "database."
        )
        return Event(EventReason.THROUGHPUT_LIMITED, message, warning=True)
    if cause is Cause.FAILING and seen.settings.pause_on_failures and decision.failure_share:
        message = (
            f"{decision.failure_share:.0%} of deliveries failed, so pauseOnFailures has stopped the consumers. Warren "
            "tries with one replica from time to time, and resumes when that succeeds. Check the consumers' logs."
        )
        return Event(EventReason.MESSAGES_FAILING, message, warning=True)
    return _TROUBLES[cause]


def scaled(workload: str, before: int, decision: Decision) -> Event:
    backlog = "unknown" if decision.backlog is None else decision.backlog
    rule = _RULES[decision.cause]
    if decision.backlog is None and decision.cause is Cause.BACKLOG:
        rule = "the messages that could be counted call for that many"
    figures = ""
    if rates := decision.rates:
        figures = (
            f" {rounded(rates.arrivals):g} messages arrive a second, one replica handles "
            f"{rounded(rates.per_replica):g}, and the estimated wait is {rates.wait:.1f} s."
        )
    return Event(
        EventReason.SCALED_UP if decision.replicas > before else EventReason.SCALED_DOWN,
        f"Scaled {workload} from {before} to {decision.replicas}: the backlog is {backlog}, and {rule} "
        f"({decision.cause}).{figures}",
    )


def overwritten(workload: str, writer: str | None, found: int, replicas: int) -> Event:
    who = f"The field manager {writer!r}" if writer else "Something else"
    return Event(
        EventReason.REPLICAS_OVERWRITTEN,
        f"{who} set {workload} to {found} replicas, where Warren had set {replicas}. Remove replicas from the "
        f"workload's manifest; to hold a count, annotate this Worker with {PAUSED_REPLICAS}.",
        warning=True,
    )
