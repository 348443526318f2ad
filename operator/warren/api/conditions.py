"""The reasons of conditions, and the one function that builds a status from a Verdict: a reason and its message."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from warren.api.base import Json
from warren.api.resource import Resource
from warren.api.risks import AT_RISK, Risk, RiskReason

MAX_MESSAGE = 1000


class Reason(StrEnum):
    READY = "Ready"
    """Warren read the broker back, and found the spec in effect."""
    BROKER_UNAVAILABLE = "BrokerUnavailable"
    """The Broker is missing or not ready, or calls to it keep failing. Read the Broker's own reason."""
    WAITING = "Waiting"
    """A vhost, exchange, queue, stream, Secret or workload that it names does not exist. Declare it, or correct the
    name. A vhost that the Broker's user has no permissions on looks missing.

    An edit would discard dead letters that the queue has not yet delivered, or messages wait for a retry. Repair the
    dead-letter route, or undo the edit.

    A write is [held](risks.md#held-writes) until a route exists. Make the resource that the message names Ready.

    The queue is not running or is [half made](promises.md#half-made-queues), a write failed or timed out, or drift is
    being repaired. Check RabbitMQ's nodes.

    A Worker's Jobs do not start. See their pods.

    For 20 s, the API server has failed on a Worker's workload or a Broker's Secret. The message quotes the error."""
    DEPTH_UNKNOWN = "DepthUnknown"
    """For 5 s, a Worker's queue has had no leader or no counts, or the list has failed. The count is not lowered."""
    LINK_DOWN = "LinkDown"
    """A shovel, or a link of an upstream, is declared and does not run. Check the URI, its login, the other broker, and
    that both ends exist. RabbitMQ keeps trying, and its log has the details."""
    INVALID = "Invalid"
    """A key of `extraPolicy` or `arguments` is not allowed there, `deadLetter.queue` forms a cycle, or the spec is over
    a [limit](limits.md#resources) or breaks a rule that its CRD did not check. Nothing is written. Correct the field
    that the message names.

    A Worker names a stream as a queue or the reverse, a kind with no `/scale`, a cron time that never occurs or a
    pattern that is too slow, or its `paused-replicas` is not a count."""
    NOT_ALLOWED = "NotAllowed"
    """The Broker's [`allow`](../guides/sharing.md) does not cover this namespace and vhost, or a Vhost or a privileged
    User is outside the Broker's namespace."""
    CONFLICT = "Conflict"
    """An older resource, another Broker id, an HPA or a ScaledObject has the object or the workload. Remove that owner,
    use another name, or [take it over](../guides/sharing.md#move-a-queue-to-another-cluster).

    A user, Secret or Deployment of that name exists, and Warren did not make it. Use another name, [adopt the
    user](user.md#adopt-a-user), or name the Deployment in `scaleTargetRef`.

    Adopting would drop or change a key of the object's present policy, so nothing is written. Put the key into a field
    or `extraPolicy`, or set `managePolicy: false` or `overridePolicies: true`. On an exchange, keys that only queues
    have do not count."""
    MISMATCH = "Mismatch"
    """The object exists with another type, lacks the spec's `arguments`, or is transient, exclusive or auto-delete.
    Nothing is written. Match the spec to it, or [replace the queue](../guides/replace.md)."""
    OVERRIDDEN = "Overridden"
    """Warren wrote its policy, but an argument, a policy of higher priority or an operator policy
    [overrides](policy.md#which-setting-wins) a field. List the argument in `arguments`, set the field to the value in
    the message, or change the other policy."""
    UNSUPPORTED = "Unsupported"
    """This RabbitMQ lacks a feature, and the rest is in effect. Upgrade it or remove the field. A Broker needs 3.13 or
    newer.

    A Shovel, an upstream or a Worker's `streams` lacks the plugin that the message names, or `amqpUrl`. Enable a plugin
    on every node.

    Warren [cannot tell](limits.md#other-peoples-patterns) whether an operator policy applies. Simplify its pattern."""
    REJECTED = "Rejected"
    """RabbitMQ or the API server refused a request, and the message quotes why. Check [the user's
    tags](broker.md#give-warren-a-user) and [the chart's `rbac`](../starting/install.md#what-the-operator-may-do).
    Warren keeps trying, for a Worker every 10 s."""
    WOULD_LOSE_MESSAGES = "WouldLoseMessages"
    """A write is [held](risks.md#held-writes), because it would lose messages or copy them without end. Follow the
    message, or accept the risk that it names."""
    PAUSED = "Paused"
    """It has the annotation [`warren.dev/paused`](promises.md#pausing). Remove that to go on."""
    INTERNAL_ERROR = "InternalError"
    """Warren has a bug. It tries again, and [other resources go on](../guides/sharing.md#isolation). Please report it,
    with the traceback from the operator's log."""
    # Only a Worker's conditions Reconciling and Stalled have these.
    ROLLING_OUT = "RollingOut"
    """A Worker's [new template](worker.md#roll-out-a-new-version) is not up yet. The Worker stays Ready."""
    ROLLOUT_FAILED = "RolloutFailed"
    """A Worker's Deployment has passed its progress deadline. The Worker stays Ready. See its pods with `warren
    status`, and correct the template or go back."""
    # Only a Broker has these.
    SECRET_MISSING = "SecretMissing"
    """A Broker's Secret, one of its keys, or its RabbitmqCluster is missing or may not be read."""
    UNREACHABLE = "Unreachable"
    """A Broker got no connection, no answer in time, or a 5xx. Check RabbitMQ, its Service and network policies."""
    TOKEN_UNAVAILABLE = "TokenUnavailable"
    """A Broker's OAuth 2 issuer gave no token. Its reply is never quoted. Check the issuer, `oauth2.tokenUrl` and
    network policies."""
    UNAUTHORIZED = "Unauthorized"
    """A Broker's password, client secret or token was refused, or its user lacks the `policymaker` tag. The message
    says if the name or password has a line break or stray white space."""
    TLS_FAILED = "TLSFailed"
    """A Broker's certificate was not accepted, on either side. Check the CA, the certificate's host names and expiry,
    and that the port speaks TLS."""
    NOT_RABBITMQ = "NotRabbitMQ"
    """Something else answered a Broker, or redirected it. Check the port and path prefix of `managementUrl`."""


# These usually clear by themselves, and set Reconciling. The others need somebody to act, and set Stalled.
_TRANSIENT = {
    Reason.BROKER_UNAVAILABLE,
    Reason.WAITING,
    Reason.INTERNAL_ERROR,
    Reason.DEPTH_UNKNOWN,
    Reason.LINK_DOWN,
    Reason.ROLLING_OUT,
    Reason.SECRET_MISSING,
    Reason.UNREACHABLE,
    Reason.TOKEN_UNAVAILABLE,
}


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: Reason
    message: str
    unfinished: "Verdict | None" = None
    """What a release has to wait for, or fails on, although it has no bearing on Ready."""

    @property
    def ready(self) -> bool:
        return self.reason is Reason.READY

    @property
    def stalled(self) -> bool:
        return not self.ready and self.reason not in _TRANSIENT


class EventReason(StrEnum):
    """The events that report no condition. A new `Reason` or `RiskReason` is an event under its own name."""

    REPAIRED = "Repaired"
    """Warren restored something that was changed or lost on the broker. If it repeats, find who else writes there."""
    RELOCATED = "Relocated"
    """The Broker now leads to another RabbitMQ or vhost. The resource [owns](promises.md#deletion) only what it makes
    or adopts there."""
    POLICY_HIDDEN = "PolicyHidden"
    """Warren's policy takes precedence over somebody else's. The message names that, and the keys that no longer
    apply."""
    DELETED = "Deleted"
    """The resource was deleted, and its object is gone. The message names a dead-letter queue that stays because
    something else uses it."""
    RETAINED = "Retained"
    """The resource was deleted, and its object stays, or may if time ran out. The message says why."""
    HANDED_OVER = "HandedOver"
    """The resource was deleted, and another resource now owns its object."""
    LOGIN_CHANGED = "LoginChanged"
    """A User's Secret holds another login."""
    LOGIN_REMOVED = "LoginRemoved"
    """A User's [old login](user.md#rotate-the-password) has been deleted."""
    PASSWORD_UNKNOWN = "PasswordUnknown"
    """No Secret had the password of an existing user, so the User has [a new login](user.md#rebuild-a-cluster). Give it
    to all clients."""
    ROLLED = "Rolled"
    """The login or the address in a Secret that a Worker reads has changed, and Warren rolled its Deployment."""
    RESTART_NEEDED = "RestartNeeded"
    """Such a Secret has changed, but the Worker or its Deployment is paused, or it has none. Restart its pods."""
    SCALED_UP = "ScaledUp"
    """A Worker raised the count. The message has the backlog and the [rule](#scaling-rules)."""
    SCALED_DOWN = "ScaledDown"
    """A Worker lowered the count."""
    REPLICAS_OVERWRITTEN = "ReplicasOverwritten"
    """[Something else](../guides/gitops.md#replicas) set the count. The message names the writer, except after a scale
    to zero, of which Kubernetes keeps no record. At most one in 5 minutes."""
    BUSY_PODS_NOT_SPARED = "BusyPodsNotSpared"
    """Warren could not tell [which pods are idle](../guides/scaling.md#idle-pods-go-first). Once an hour for each
    cause."""
    CONSUMERS_STALLED = "ConsumersStalled"
    """Messages wait, and none has ended for a minute or three jobs' time, whichever is longer. With no consumer left 10
    s are enough, but the first pod after zero has a minute to start. Once it has learned a rate, Warren adds no
    replica. Look for consumers that hang, crash or do not start."""
    THROUGHPUT_LIMITED = "ThroughputLimited"
    """More replicas would finish no more. The message has the count and rate of the
    [peak](../guides/scaling.md#the-peak-of-throughput). Look at a database or service that the consumers share."""
    TARGET_WAIT_MISSED = "TargetWaitMissed"
    """The estimated wait is above `targetWait` at `maxReplicas`. Raise that, or find why jobs are slow."""
    MESSAGES_FAILING = "MessagesFailing"
    """Four in five deliveries have failed for 10 s, so Warren adds no replicas, or
    [`pauseOnFailures`](../guides/scaling.md#pause-while-messages-fail) has stopped the Worker. Read the consumers'
    logs."""
    JOBS_FAILING = "JobsFailing"
    """A Worker's [Jobs](worker.md#start-a-job-for-each-message) keep failing, so new ones are delayed. Read their pods'
    logs."""
    ZERO_CHECK_LIMITED = "ZeroCheckLimited"
    """RabbitMQ 3.13.0 to 3.13.6 do not show a queue's log. The [check before zero](../guides/scaling.md#going-to-zero)
    then goes by counters, which miss a job that began in the last 5 s. Upgrade RabbitMQ."""
    PROBE_FAILED = "ProbeFailed"
    """AMQP does not work, so scaling up is seconds late: check the Broker's `amqpUrl`. Once an hour for each cause, and
    the message of `Ready` says so while it lasts."""


@dataclass(frozen=True, slots=True)
class Event:
    reason: EventReason | Reason | RiskReason
    message: str
    warning: bool = False


def invalid(resource: Resource[Any]) -> Verdict:
    return Verdict(Reason.INVALID, "; ".join(map(str, resource.problems)))


def internal_error(error: BaseException, doing: str) -> Verdict:
    """Only the type is shown, since the error's own text may hold anything."""
    return Verdict(
        Reason.INTERNAL_ERROR,
        f"Warren failed with {type(error).__name__} while {doing}. This is a bug in Warren: please report it, with "
        "the traceback from the operator's log.",
    )


def timestamp(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def ready_condition(status: Mapping[str, Any]) -> Json | None:
    return next((c for c in status.get("conditions") or () if c["type"] == "Ready"), None)


def recorded_risks(status: Mapping[str, Any]) -> tuple[Risk, ...]:
    """The findings in a status. The message of `AtRisk` has a line for each, which starts with its reason."""
    held = (c for c in status.get("conditions") or () if (c["type"], c["status"]) == (AT_RISK, "True"))
    lines = (line.partition(": ") for condition in held for line in condition["message"].split("\n"))
    return tuple(
        Risk(RiskReason(reason), text) for reason, _, text in lines if reason in RiskReason.__members__.values()
    )


def _shortened(message: str) -> str:
    """The remedy comes last, so the middle gives way."""
    if len(message) <= MAX_MESSAGE:
        return message
    return f"{message[: MAX_MESSAGE // 2]}…{message[-MAX_MESSAGE // 2 + 1 :]}"


def next_status(
    status: Json, generation: int, verdict: Verdict, fields: Mapping[str, Any], now: float, risks: Iterable[Risk] = ()
) -> Json:
    """The status with this verdict, these findings and these fields, where None removes a field.

    It equals the present status when nothing changed, so that the caller can skip the write.
    """
    earlier = {c["type"]: c for c in status.get("conditions") or ()}

    def condition(name: str, state: str, reason: StrEnum, message: str) -> Json:
        unchanged = earlier.get(name, {}).get("status") == state
        return {
            "type": name,
            "status": state,
            "reason": reason.value,
            "message": message,
            "observedGeneration": generation,
            "lastTransitionTime": earlier[name]["lastTransitionTime"] if unchanged else timestamp(now),
        }

    message = _shortened(verdict.message)
    conditions = [condition("Ready", str(verdict.ready), verdict.reason, message)]
    if problems := [each for each in (verdict, verdict.unfinished) if each and not each.ready]:
        worst = max(problems, key=lambda each: each.stalled)
        name = "Stalled" if worst.stalled else "Reconciling"
        conditions.append(condition(name, "True", worst.reason, _shortened(worst.message)))
    if found := list(risks):
        lines = (f"{risk.reason}: {_shortened(' '.join(risk.message.splitlines()))}" for risk in found)
        conditions.append(condition(AT_RISK, "True", found[0].reason, "\n".join(lines)))
    status = {
        **status,
        **fields,
        "observedGeneration": generation,
        "conditions": conditions,
    }
    return {key: value for key, value in status.items() if value is not None}
