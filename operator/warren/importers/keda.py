"""Turns KEDA's ScaledObjects and ScaledJobs with RabbitMQ triggers into Workers."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from warren.api.base import Json
from warren.api.resource import PAUSED
from warren.api.units import format_duration
from warren.api.worker import PAUSED_REPLICAS, WorkerSpec
from warren.importers.keda_schema import Direction, Scaled, ScaledJob, ScaledObject, is_true
from warren.importers.keda_triggers import KnownQueues, StaysWithKeda, Triggers
from warren.importers.keda_vhost import connection
from warren.importers.neighbours import Neighbours, dig, entries
from warren.importers.resources import ImportedResource
from warren.importers.schema import Input, Metadata, Origin, read
from warren.importers.source import TOOLS_OWN, Level, Source

_KEDA_DELAY = 300
_SHORTEST_DELAY = 15
_ANNOTATION = "autoscaling.keda.sh/"
_EXCLUDED_LABELS = "scaledjob.keda.sh/job-excluded-labels"


def recognises(body: Json) -> bool:
    return str(body.get("apiVersion")).startswith("keda.sh/") or _is_of_keda_1(body)


def _is_of_keda_1(body: Json) -> bool:
    return str(body.get("apiVersion")).startswith("keda.k8s.io/")


@dataclass
class Workers:
    found: Source
    neighbours: Neighbours
    namespace: str | None
    vhost: str | None
    """For triggers whose own the files do not show."""
    broker: Json | None

    def convert(self, documents: Sequence[Input], queues: Iterable[ImportedResource]) -> list[ImportedResource]:
        known, resources = KnownQueues(queues), []
        for document in documents:
            with self.found.skipping_bad_input():
                kind, origin = document.body.get("kind"), self.found.origin_of(document).placed(self.namespace)
                if kind not in ("ScaledObject", "ScaledJob"):
                    message = f"{kind} {origin.name} is left out: Workers use the Broker's credentials."
                    self.found.note(Level.NOTE, origin, message)
                elif imported := self._worker(kind, origin, known):
                    resources.append(imported)
        return resources

    def _worker(self, kind: str, origin: Origin, known: KnownQueues) -> ImportedResource | None:
        scaled: Scaled = self.found.read(ScaledObject if kind == "ScaledObject" else ScaledJob, origin.input, "spec")
        differences: list[str] = []
        container = self._container(scaled, origin)
        triggers = Triggers(
            known,
            lambda trigger: connection(trigger, self.neighbours, origin.namespace, container),
            origin.namespace,
            self.vhost,
            self.broker,
            isinstance(scaled, ScaledJob),
            differences,
        )
        try:
            for trigger in scaled.triggers:
                triggers.add(trigger.from_keda_1() if _is_of_keda_1(origin.input.body) else trigger)
            if isinstance(scaled, ScaledObject):
                spec = triggers.fields(scaled.max_replica_count) | _replica_fields(scaled, differences)
            elif isinstance(scaled, ScaledJob):
                spec = triggers.fields(scaled.max_replica_count, scaled.scaling_strategy.multiple_scalers_calculation)
                spec |= _job_fields(scaled, origin, differences)
        except StaysWithKeda as reason:
            level = Level.LOST if any(trigger.type == "rabbitmq" for trigger in scaled.triggers) else Level.NOTE
            self.found.note(level, origin, f"{kind} {origin.name} stays with KEDA: {reason}.")
            return None
        spec |= {"minReplicas": scaled.min_replica_count, "maxReplicas": scaled.max_replica_count}
        annotations = _annotations(read(Metadata, origin.input, "metadata").annotations, spec, differences)
        name = str(dig(spec, "scaleTargetRef", "name") or origin.name)
        for difference in differences:
            self.found.note_about(Level.NOTE, origin, "Worker", name, f"it {difference}.")
        # In the order of the model's fields, and without those that have their default.
        defaults = {field.alias or "": field.default for field in WorkerSpec.model_fields.values()}
        spec = {field: spec[field] for field, default in defaults.items() if spec.get(field) not in (None, default)}
        return ImportedResource("Worker", origin, name, spec, annotations=annotations)

    def _container(self, scaled: Scaled, origin: Origin) -> object:
        """The one in whose environment KEDA looks for a host."""
        pod, name = None, None
        if isinstance(scaled, ScaledJob):
            pod, name = dig(scaled.job_target_ref, "template"), scaled.env_source_container_name
        elif isinstance(scaled, ScaledObject):
            target = scaled.scale_target_ref
            name = target.env_source_container_name or target.container_name
            if workload := self.neighbours.find(target.kind, target.name or target.deployment_name, origin.namespace):
                pod = dig(workload.body, "spec", "template")
                self._note_pinned_replicas(workload)
        return next((each for each in entries(pod, "spec", "containers") if name in (None, dig(each, "name"))), None)

    def _note_pinned_replicas(self, workload: Input) -> None:
        """What was read from a cluster always has the field, whatever its manifest says."""
        metadata = workload.body.get("metadata")
        if dig(workload.body, "spec", "replicas") is not None and not dig(metadata, "uid"):
            message = (
                f"{dig(metadata, 'name')} sets replicas, so each apply of it undoes the scaling. Remove that field."
            )
            self.found.note(Level.SOURCE_PROBLEM, Origin(workload, ("spec", "replicas")), message)


def _annotations(given: Json, spec: Json, differences: list[str]) -> dict[str, str]:
    """Returns the Worker's annotations. One of KEDA's changes `spec` instead."""
    keda = {key.removeprefix(_ANNOTATION): str(value) for key, value in given.items() if key.startswith(_ANNOTATION)}
    replicas, paused = keda.pop("paused-replicas", None), keda.pop("paused", "false")
    if is_true(keda.pop("force-activation", None)):
        spec["minReplicas"] = max(1, spec["minReplicas"])
        differences.append("keeps at least one replica through minReplicas, in place of force-activation")
    for key, way in (("paused-scale-in", "down"), ("paused-scale-out", "up")):
        if is_true(keda.pop(key, None)):
            differences.append(f"scales {way} too, as it has no {key}. The annotation {PAUSED} stops both ways")
    differences += (f"has nothing for the annotation {key[:80]}, which this import does not know" for key in keda)
    if replicas is not None:
        return {PAUSED_REPLICAS: replicas}
    return {} if paused.lower() in ("false", "f", "0") else {PAUSED: "true"}  # KEDA pauses on any other word.


def _replica_fields(scaled: ScaledObject, differences: list[str]) -> Json:
    target, advanced = scaled.scale_target_ref, scaled.advanced
    behavior = advanced.horizontal_pod_autoscaler_config.behavior
    if advanced.scaling_modifiers.formula:
        differences.append("has no formula: it follows each trigger's own value, so check how far it scales")
    if advanced.restore_to_original_replica_count:
        differences.append(
            "leaves the count as it is when it is deleted. Remove restoreToOriginalReplicaCount before you delete "
            "the ScaledObject, or KEDA resets the count and may stop pods"
        )
    if scaled.idle_replica_count is not None:
        differences.append("has no idleReplicaCount: it keeps minReplicas even when idle")
    if behavior.scale_up.stabilization_window_seconds:
        differences.append("scales up at once, without a stabilization window")
    return {
        "scaleTargetRef": {
            **target.model_dump(by_alias=True, include={"api_version", "kind"}, exclude_defaults=True),
            "name": target.name or target.deployment_name,
        },
        "scaleUpLimit": _rate_limit(behavior.scale_up, "up", differences),
        "scaleDownLimit": _rate_limit(behavior.scale_down, "down", differences),
        "scaleDownDelay": format_duration(1000 * _delay(scaled.cooldown_period, behavior.scale_down, differences)),
        "fallbackReplicas": _fallback(scaled, differences),
    }


def _fallback(scaled: ScaledObject, differences: list[str]) -> int | None:
    """A Worker's own behaviour is KEDA's currentReplicasIfHigher, and without the field currentReplicas."""
    if scaled.fallback is None or scaled.fallback.behavior == "currentReplicas":
        return None
    if scaled.fallback.behavior != "currentReplicasIfHigher":
        differences.append("never lowers the count while the depth is unknown, not even to the fallback's replicas")
    if scaled.fallback.behavior == "currentReplicasIfLower":
        return None
    return min(scaled.fallback.replicas, scaled.max_replica_count)


def _rate_limit(direction: Direction, way: str, differences: list[str]) -> int | None:
    """Pods a minute. Of several policies, the HPA takes the one that allows most, unless it is told Min."""
    if direction.select_policy == "Disabled":
        differences.append(f"scales {way} too, which the HPA's behavior had disabled")
        return None
    pods = [60 * each.value / each.period_seconds for each in direction.policies if each.type == "Pods"]
    strictest = direction.select_policy == "Min"
    if len(pods) < len(direction.policies):
        differences.append(f"has no limit in percent on scaling {way}, so it may do so faster")
        pods = pods if strictest else []
    if not pods:
        return None
    limit = max(1, round(min(pods) if strictest else max(pods)))
    if any(each.period_seconds != 60 for each in direction.policies):
        differences.append(f"scales {way} by at most {limit} a minute, in place of the HPA's periods")
    return limit


def _delay(cooldown: int | None, scale_down: Direction, differences: list[str]) -> int:
    """KEDA has one delay for the last replica and another for the rest. The longer that is stated stands for both."""
    stated = [seconds for seconds in (cooldown, scale_down.stabilization_window_seconds) if seconds is not None]
    delay = max(_SHORTEST_DELAY, max(stated, default=_KEDA_DELAY))
    if {*stated, *[_KEDA_DELAY] * (2 - len(stated))} != {delay}:
        differences.append(f"waits {delay} s before any scaling down, for both the cooldown and the HPA's window")
    return delay


def _job_metadata(given: Metadata) -> Json:
    """KEDA gives each Job the labels and annotations of the ScaledJob."""
    excluded = str(given.annotations.get(_EXCLUDED_LABELS, "")).split(",")
    labels = {key: value for key, value in given.labels.items() if key not in excluded}
    annotations = {key: value for key, value in given.annotations.items() if not key.startswith(TOOLS_OWN)}
    return {field: values for field, values in (("labels", labels), ("annotations", annotations)) if values}


def _job_fields(scaled: ScaledJob, origin: Origin, differences: list[str]) -> Json:
    job = copy.deepcopy(scaled.job_target_ref)
    if isinstance(pod := dig(job, "template", "spec"), dict):
        pod.setdefault("restartPolicy", "OnFailure")  # KEDA's default. Kubernetes has none that a Job may have.
    if spare := scaled.min_replica_count:
        differences.append(
            f"runs at least {spare} Jobs, or one for each message if that is more. KEDA ran {spare} on top of those "
            "for messages, so fewer may now stand by"
        )
    differences.append("starts Jobs, so install the chart with rbac.jobs=true")
    differences.append("gives its Jobs and pods none of KEDA's own labels: change what selects scaledjob.keda.sh/name")
    metadata = _job_metadata(read(Metadata, origin.input, "metadata"))
    return {
        "jobTemplate": {**({"metadata": metadata} if metadata else {}), "spec": job},
        "jobHistory": {"succeeded": scaled.successful_jobs_history_limit, "failed": scaled.failed_jobs_history_limit},
    }
