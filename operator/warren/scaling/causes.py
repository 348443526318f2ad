"""The names of the rules, as events and status give them."""

from enum import StrEnum


class Cause(StrEnum):
    """The rule that set a count."""

    BACKLOG = "Backlog"
    TARGET_WAIT = "TargetWait"
    RATE = "ArrivalRate"
    STALLED = "ConsumersStalled"
    LIMITED = "ThroughputLimited"
    MEASURING = "MeasuringThroughput"
    TRYING_FEWER = "TryingFewerReplicas"
    FAILING = "MessagesFailing"
    SINGLE = "SingleActiveConsumer"
    FEDERATED = "FederatedQueue"
    INACTIVE = "ActivationThreshold"
    SCHEDULE = "Schedule"
    UP_LIMIT = "ScaleUpLimit"
    DOWN_LIMIT = "ScaleDownLimit"
    LONG_JOBS = "LongJobs"
    JOBS_FAILING = "JobsFailing"
    RETRY = "RetryPending"
    IN_USE = "QueueInUse"
    MINIMUM = "MinReplicas"
    MAXIMUM = "MaxReplicas"
    DELAY = "ScaleDownDelay"
    UNKNOWN = "DepthUnknown"
    FALLBACK = "FallbackReplicas"
    PAUSED = "PausedReplicas"
