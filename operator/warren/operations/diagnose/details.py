"""What is known of one Queue beside its diagnosis: settings, conditions, events and rollouts. It asks no broker."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from warren.api.policy_keys import POLICY_KEYS, UNLIMITED, policy_key
from warren.api.resource import Ref, Resource
from warren.diagnosis.facts import Facts
from warren.diagnosis.places import place_of
from warren.kube.client import Kube, path
from warren.kube.errors import KubeError
from warren.operations.connection import explain
from warren.operations.diagnose.pods import selector_of
from warren.topology.flow.graph import Flow
from warren.topology.flow.settings import RABBITMQ_DEFAULT
from warren.topology.model.objects import canonical
from warren.topology.policies.effective import Effects
from warren.topology.policies.shared import is_warrens

MOST_WORKERS = 5
MOST_EVENTS = 50
_REVISION = "deployment.kubernetes.io/revision"


@dataclass(frozen=True)
class SettingInEffect:
    name: str
    value: str
    source: str


@dataclass(frozen=True)
class ConditionOf:
    subject: str
    type: str
    status: str
    reason: str
    message: str
    since: str | None


@dataclass(frozen=True)
class EventOf:
    subject: str
    time: str
    warning: bool
    reason: str
    message: str


@dataclass(frozen=True)
class Rollout:
    time: str
    text: str


@dataclass
class QueueDetails:
    settings: list[SettingInEffect] = field(default_factory=list)
    conditions: list[ConditionOf] = field(default_factory=list)
    events: list[EventOf] = field(default_factory=list)
    """The latest first."""
    rollouts: list[Rollout] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def _shown(key: str, value: Any) -> str:
    if key == "delivery-limit" and isinstance(value, int) and not 0 <= value < UNLIMITED:
        return "unlimited"
    value = policy_key(key).encoding.to_field(value)
    return (value or '""') if isinstance(value, str) else canonical(value)


def settings_in_effect(flow: Flow, queue: Resource[Any]) -> list[SettingInEffect]:
    """By RabbitMQ's names. Each comes from an argument, a policy, an operator policy or RabbitMQ itself."""
    entity = flow.queue(queue.object_name)
    if entity is None or not entity.running:
        return []
    effects = Effects(flow.snapshot, flow.version)
    policy, imposed = effects.policy(entity), effects.operator_policy(entity)
    definition = policy.definition if policy else {}
    arguments = {name.removeprefix("x-"): name for name in entity.arguments if name != "x-queue-type"}
    stated = queue.spec.model_dump(by_alias=True, exclude_unset=True) if queue.spec else {}

    def of_policy(key: str) -> str:
        if policy and not is_warrens(policy.name):
            return f"policy {policy.name!r}"
        name = "extraPolicy" if key in (stated.get("extraPolicy") or ()) else policy_key(key).field
        if key.startswith("dead-letter-"):
            name = "deadLetter"
        return f"the Queue's {name}" if name and name.partition(".")[0] in stated else "Warren's default"

    found = [SettingInEffect("type", entity.type, "the queue's declaration")]
    for key in sorted({*definition, *(imposed.definition if imposed else ()), *arguments}):
        value, source = effects.value(entity, key, definition)
        if key in arguments and key not in POLICY_KEYS:
            value, source = entity.arguments[arguments[key]], f"argument {arguments[key]}"
        if value is not None:
            found.append(SettingInEffect(key, _shown(key, value), of_policy(key) if source == "policy" else source))
    if (limit := flow.settings(queue.object_name).delivery_limit) and limit.source == RABBITMQ_DEFAULT:
        found.append(SettingInEffect(limit.key, str(limit.value), limit.source))
    return found


def _subject(resource: Resource[Any]) -> str:
    return f"{resource.ref.kind} {resource.name}"


def _conditions(resource: Resource[Any]) -> Iterator[ConditionOf]:
    for each in resource.status.get("conditions") or ():
        reason, message, since = each.get("reason", ""), each.get("message", ""), each.get("lastTransitionTime")
        yield ConditionOf(_subject(resource), each["type"], each["status"], reason, message, since)


async def _events(kube: Kube, resource: Resource[Any]) -> list[EventOf]:
    bodies = kube.items(path("v1", "events", resource.namespace), fieldSelector=f"involvedObject.uid={resource.uid}")
    return [
        EventOf(
            _subject(resource),
            each.get("lastTimestamp") or each["metadata"]["creationTimestamp"],
            each.get("type") == "Warning",
            each.get("reason", ""),
            each.get("message", ""),
        )
        async for each in bodies
    ]


async def _rollouts(kube: Kube, worker: Resource[Any]) -> list[Rollout]:
    """Each new template of a Deployment gets a ReplicaSet."""
    selector = await selector_of(kube, worker) if worker.spec and worker.spec.job_template is None else None
    if selector is None:
        return []
    found = []
    async for each in kube.items(path("apps/v1", "replicasets", worker.namespace), labelSelector=selector):
        metadata, containers = each["metadata"], each["spec"]["template"]["spec"]["containers"]
        if (revision := (metadata.get("annotations") or {}).get(_REVISION, "1")) != "1":
            images = ", ".join(container.get("image", "") for container in containers)
            found.append(Rollout(metadata["creationTimestamp"], f"{worker.name}: revision {revision}, with {images}"))
    return found


async def read_details(kube: Kube, facts: Facts, ref: Ref, workers: Sequence[Ref]) -> QueueDetails:
    """A lookup that fails is listed, and the rest is still told."""
    queue, details = facts.resources[ref], QueueDetails()
    if (place := place_of(queue, facts.resources)) and place in facts.vhosts:
        details.settings = settings_in_effect(facts.vhosts[place].layout.flow, queue)

    @contextlib.contextmanager
    def noting_errors(what: str) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            details.unread.append(f"{what} could not be read. {explain(error)}")

    for resource in (queue, *(facts.resources[each] for each in workers[:MOST_WORKERS])):
        details.conditions += _conditions(resource)
        with noting_errors("Events"):
            details.events += await _events(kube, resource)
        with noting_errors("Rollouts"):
            details.rollouts += await _rollouts(kube, resource) if resource is not queue else []
    details.events = sorted(details.events, key=lambda each: each.time)[::-1][:MOST_EVENTS]
    details.unread = list(dict.fromkeys(details.unread))
    return details
