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
    BROKER_UNAVAILABLE = "BrokerUnavailable"
    WAITING = "Waiting"
    DEPTH_UNKNOWN = "DepthUnknown"
    LINK_DOWN = "LinkDown"
    INVALID = "Invalid"
    NOT_ALLOWED = "NotAllowed"
    CONFLICT = "Conflict"
    MISMATCH = "Mismatch"
    OVERRIDDEN = "Overridden"
    UNSUPPORTED = "Unsupported"
    REJECTED = "Rejected"
    WOULD_LOSE_MESSAGES = "WouldLoseMessages"
    PAUSED = "Paused"
    INTERNAL_ERROR = "InternalError"
    # Only a Worker's conditions Reconciling and Stalled have these.
    ROLLING_OUT = "RollingOut"
    ROLLOUT_FAILED = "RolloutFailed"
    # Only a Broker has these.
    SECRET_MISSING = "SecretMissing"
    UNREACHABLE = "Unreachable"
    TOKEN_UNAVAILABLE = "TokenUnavailable"
    UNAUTHORIZED = "Unauthorized"
    TLS_FAILED = "TLSFailed"
    NOT_RABBITMQ = "NotRabbitMQ"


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
    RELOCATED = "Relocated"
    POLICY_HIDDEN = "PolicyHidden"
    DELETED = "Deleted"
    RETAINED = "Retained"
    HANDED_OVER = "HandedOver"
    LOGIN_CHANGED = "LoginChanged"
    LOGIN_REMOVED = "LoginRemoved"
    PASSWORD_UNKNOWN = "PasswordUnknown"
    ROLLED = "Rolled"
    RESTART_NEEDED = "RestartNeeded"
    SCALED_UP = "ScaledUp"
    SCALED_DOWN = "ScaledDown"
    REPLICAS_OVERWRITTEN = "ReplicasOverwritten"
    BUSY_PODS_NOT_SPARED = "BusyPodsNotSpared"
    CONSUMERS_STALLED = "ConsumersStalled"
    THROUGHPUT_LIMITED = "ThroughputLimited"
    TARGET_WAIT_MISSED = "TargetWaitMissed"
    MESSAGES_FAILING = "MessagesFailing"
    JOBS_FAILING = "JobsFailing"
    ZERO_CHECK_LIMITED = "ZeroCheckLimited"
    PROBE_FAILED = "ProbeFailed"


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
