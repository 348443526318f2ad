"""What a Worker's resource and pods say of it: whether it is paused, and why its pods do not start."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from warren.api.conditions import timestamp
from warren.api.resource import PAUSED, Resource
from warren.api.worker import PAUSED_REPLICAS, WorkerSpec
from warren.diagnosis.facts import FirstSeen, Pod
from warren.diagnosis.report import Cause, CauseReason
from warren.wording import counted

SLOW_START_SECONDS = 60


@dataclass(frozen=True)
class WorkerState:
    resource: Resource[WorkerSpec]
    pods: Sequence[Pod] | None = None
    """None if they were not read."""
    not_starting: Cause | None = None

    @property
    def desired(self) -> int:
        return self.resource.status.get("desiredReplicas") or 0

    @property
    def ready(self) -> int | None:
        return self.resource.status.get("readyReplicas") if self.pods is None else sum(pod.ready for pod in self.pods)

    @property
    def paused_by(self) -> str | None:
        """The annotation that pauses it."""
        if self.resource.paused:
            return PAUSED
        return PAUSED_REPLICAS if PAUSED_REPLICAS in self.resource.annotations else None

    @property
    def is_at_maximum(self) -> bool:
        return bool(self.resource.spec and self.desired >= self.resource.spec.max_replicas)

    @property
    def paused_for_failures(self) -> float | None:
        """The share of failures for which `pauseOnFailures` last changed its count."""
        last = self.resource.status.get("lastScale") or {}
        return last.get("failureRatio") if last.get("reason") == CauseReason.MESSAGES_FAILING else None


def lacks_pods(worker: Resource[WorkerSpec]) -> bool:
    """Whether its pods are worth reading."""
    return (worker.status.get("readyReplicas") or 0) < (worker.status.get("desiredReplicas") or 0)


def _lacks_consumers(worker: WorkerState, consumers: int) -> bool:
    """Jobs come and go, so some of them are always starting."""
    runs_jobs = worker.resource.spec and worker.resource.spec.job_template is not None
    return not (worker.ready or consumers) if runs_jobs else consumers < worker.desired


def why_pods_do_not_start(worker: WorkerState, consumers: int, first_seen: FirstSeen, now: float) -> Cause | None:
    """`consumers` are those of its queues."""
    resource, pods = worker.resource, worker.pods
    if worker.ready is None or worker.ready >= worker.desired:
        return None
    since = first_seen.at((resource.ref, CauseReason.PODS_NOT_STARTING), now)
    state = f"Worker {resource.name} has {worker.ready} of {counted(worker.desired, 'pod')} ready"
    scaled = datetime.fromisoformat((resource.status.get("lastScale") or {}).get("time") or resource.created)
    if pod := next((pod for pod in pods or () if pod.problem), None):
        message = f"{state}: {pod.name} {pod.problem}. See: kubectl describe pod -n {resource.namespace} {pod.name}"
    elif pods is None and _lacks_consumers(worker, consumers) and since and now - since > SLOW_START_SECONDS:
        message = f"{state}. See why: kubectl get pods -n {resource.namespace}"
    elif pods is not None and not pods and not consumers and now - scaled.timestamp() > SLOW_START_SECONDS:
        since = scaled.timestamp()
        message = (
            f"{state}, and none has been created. A quota or an admission rule may refuse them. "
            f"See: kubectl events -n {resource.namespace}"
        )
    else:
        return None
    return Cause(CauseReason.PODS_NOT_STARTING, message, timestamp(since) if since else None)
