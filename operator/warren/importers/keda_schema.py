"""KEDA's resources. Each field is read here, is known to change nothing, or has a note on what will differ."""

from typing import ClassVar

from pydantic import Field

from warren.api.base import Json
from warren.importers.schema import CamelCaseModel, Named

_POLLING = {"pollingInterval": "Warren looks at the queues several times a second, so it reacts sooner."}


class AuthenticationRef(Named):
    kind: str = "TriggerAuthentication"


class Trigger(CamelCaseModel):
    type: str
    metric_type: str = "AverageValue"
    metadata: Json = {}
    authentication_ref: AuthenticationRef | None = None
    accounted_for: ClassVar = {"name", "useCachedMetrics"}

    def text(self, key: str) -> str:
        value = self.metadata.get(key)
        return "" if value is None else str(value)

    def flag(self, key: str) -> bool:
        return is_true(self.text(key))

    def from_keda_1(self) -> "Trigger":
        """There, `host` and `apiHost` name variables of the workload, and `includeUnacked` chooses between them."""
        if self.type != "rabbitmq":
            return self
        over_http = self.flag("includeUnacked")
        host = self.text("apiHost" if over_http else "host")
        kept = {key: value for key, value in self.metadata.items() if key not in ("host", "apiHost", "includeUnacked")}
        kept |= {"host" if "://" in host else "hostFromEnv": host, "protocol": "http" if over_http else "amqp"}
        return self.model_copy(update={"metadata": kept})


def is_true(value: object) -> bool:
    """As Go reads it."""
    return str(value).lower() in ("true", "t", "1")


class Target(CamelCaseModel):
    api_version: str = "apps/v1"
    kind: str = "Deployment"
    name: str = ""
    env_source_container_name: str | None = None
    # The names of KEDA 1.
    deployment_name: str = ""
    container_name: str | None = None


class Fallback(CamelCaseModel):
    replicas: int
    behavior: str = "static"
    differences: ClassVar = {"failureThreshold": "Warren falls back once the depth has been unknown for 30 s."}


class RatePolicy(CamelCaseModel):
    type: str
    value: int
    period_seconds: int = Field(gt=0)


class Direction(CamelCaseModel):
    stabilization_window_seconds: int | None = None
    select_policy: str = "Max"
    policies: list[RatePolicy] = []
    differences: ClassVar = {"tolerance": "Warren follows every change of the wanted count, however small."}


class Behavior(CamelCaseModel):
    scale_up: Direction = Field(default_factory=Direction)
    scale_down: Direction = Field(default_factory=Direction)


class Autoscaler(CamelCaseModel):
    behavior: Behavior = Field(default_factory=Behavior)
    accounted_for: ClassVar = {"name"}


class Modifiers(CamelCaseModel):
    formula: str = ""
    accounted_for: ClassVar = {"target", "activationTarget", "metricType"}  # The formula's note covers them.


class Advanced(CamelCaseModel):
    horizontal_pod_autoscaler_config: Autoscaler = Field(default_factory=Autoscaler)
    restore_to_original_replica_count: bool = False
    scaling_modifiers: Modifiers = Field(default_factory=Modifiers)


class Scaled(CamelCaseModel):
    min_replica_count: int = 0
    max_replica_count: int = 100
    triggers: list[Trigger]


class ScaledObject(Scaled):
    scale_target_ref: Target
    idle_replica_count: int | None = None
    cooldown_period: int | None = None
    fallback: Fallback | None = None
    advanced: Advanced = Field(default_factory=Advanced)
    differences: ClassVar = _POLLING | {
        "initialCooldownPeriod": "A new Worker waits its scaleDownDelay, and no longer, before it scales down."
    }


class JobStrategy(CamelCaseModel):
    multiple_scalers_calculation: str = "max"
    differences: ClassVar = dict.fromkeys(
        ("strategy", "customScalingQueueLengthDeduction", "customScalingRunningJobPercentage", "pendingPodConditions"),
        "Warren starts a Job for each waiting message that no starting Job will take.",
    )


class ScaledJob(Scaled):
    job_target_ref: Json
    env_source_container_name: str | None = None
    successful_jobs_history_limit: int = 100
    failed_jobs_history_limit: int = 100
    scaling_strategy: JobStrategy = Field(default_factory=JobStrategy)
    differences: ClassVar = _POLLING | dict.fromkeys(
        ("rollout", "rolloutStrategy"), "Warren never stops a Job, so an edit reaches only new ones."
    )
