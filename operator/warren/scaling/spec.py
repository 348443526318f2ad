"""From a Worker's spec and annotations to the settings in force at this moment."""

from collections.abc import Mapping

from warren.api.conditions import Reason, Verdict
from warren.api.units import INT32_MAX, seconds
from warren.api.worker import PAUSED_REPLICAS, WorkerSpec
from warren.scaling.causes import Cause
from warren.scaling.observation import PauseOnFailures, Settings
from warren.scaling.signals.schedule import active


def settings_of(spec: WorkerSpec, annotations: Mapping[str, str], wall_time: float) -> Settings | Verdict:
    text = annotations.get(PAUSED_REPLICAS)
    if text is not None and not (text.isascii() and text.isdecimal() and len(text) <= 10 and int(text) <= INT32_MAX):
        message = f'The annotation {PAUSED_REPLICAS} is {text[:40]!r}. Give a count such as "0", or remove it.'
        return Verdict(Reason.INVALID, message)
    schedules, pause = active(spec.schedules or (), wall_time), spec.pause_on_failures
    maxima = [each.max_replicas for each in schedules if each.max_replicas is not None]
    return Settings(
        minimum=spec.min_replicas,
        maximum=spec.max_replicas,
        delay=seconds(spec.scale_down_delay),
        fallback=spec.fallback_replicas,
        paused_at=None if text is None else int(text),
        scheduled_minimum=max((each.min_replicas or 0 for each in schedules), default=0),
        target_wait=seconds(spec.target_wait) if spec.target_wait else None,
        rate_per_replica=spec.rate_per_replica,
        combine_max=spec.combine == "max",
        activation_threshold=spec.activation_threshold or 0,
        up_limit=spec.scale_up_limit,
        down_limit=spec.scale_down_limit,
        pause_on_failures=PauseOnFailures(pause.ratio, seconds(pause.retry_after)) if pause else None,
    ).at_most(min(maxima, default=None), Cause.SCHEDULE)
