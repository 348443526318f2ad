"""What a resource once had on the broker, by its status, and has no longer."""

from typing import NamedTuple

from warren.api.conditions import Reason, ready_condition
from warren.api.names import is_shovel_buffer
from warren.topology.flow.graph import Flow
from warren.topology.model.desired import DesiredEntity, DesiredResource
from warren.topology.model.objects import Binding, Key, Subject
from warren.topology.model.parking import unfinished
from warren.topology.model.records import Record
from warren.topology.plan.planner import Plan
from warren.topology.policies.shared import prefix


class Loss(NamedTuple):
    kind: str
    description: str
    subject: Subject | None = None


def was_ready(desired: DesiredResource) -> bool:
    ready = ready_condition(desired.resource.status) or {}
    return ready.get("status") == "True" and ready.get("observedGeneration") == desired.resource.generation


def _was_held(desired: DesiredResource) -> bool:
    ready = ready_condition(desired.resource.status) or {}
    return ready.get("reason") in (Reason.WAITING, Reason.WOULD_LOSE_MESSAGES)


def losses(plan: Plan, desired: DesiredResource) -> list[Loss]:
    state, resource, status = plan.state, desired.resource, desired.resource.status
    if desired.main and desired.main.key.kind == "queue" and unfinished(plan.snapshot, desired.main.key):
        return []  # `warren replace` has taken its bindings and its policy away on purpose.
    # A status that is behind the spec says nothing certain about routes: an edit may have come and gone since.
    current = status.get("observedGeneration") == resource.generation
    recorded = set(Record.of(resource, None).bindings)
    had: list[Subject] = [b for b in desired.bindings if current and b in recorded]
    if desired.main and resource.owned:
        had.insert(0, desired.main.key)
        had_route = was_ready(desired) or status.get("deadLetterQueue") == desired.fallback_queue
        is_moving = state.owners.fallback_routes(desired) - {desired.fallback_binding}
        if current and desired.fallback_binding and had_route and not is_moving:
            had += dict.fromkeys((*desired.main.needs, *(desired.retry_bindings if was_ready(desired) else ())))
    found = [
        Loss("binding" if isinstance(subject, Binding) else subject.kind, str(subject), subject)
        for subject in had
        if not plan.snapshot.has(subject)
    ]
    had_policy = str(status.get("policy")).startswith(prefix(state.broker.id))
    for wanted in state.managed(desired):
        key, ours = wanted.key, state.shared_policies.ours(wanted.key)
        if not isinstance(wanted, DesiredEntity):
            differs = current and resource.owned and not _was_held(desired) and plan.pending_writes(wanted)
            if differs and not wanted.is_planned(plan.snapshot, plan.progress.secrets.get(key, {})):
                found.append(Loss(key.kind, str(key)))
        elif is_shovel_buffer(key.name) and not recorded:
            continue  # The shovel has had none so far.
        elif wanted.definition and (was_ready(desired) or (had_policy and wanted is desired.main)):
            broken = not ours or not all(shared.intact for shared in ours) or plan.missed_its_policy(key)
            found += [Loss("policy", f"the policy of {key}")] if broken else []
    return found


def describe(lost: list[Loss]) -> str:
    return ", ".join(loss.description for loss in lost) + ", lost or changed on the broker"


def likely_cause(flow: Flow, lost: list[Loss]) -> str:
    """A further sentence, if RabbitMQ itself deletes one of these queues. It does not tell whether it did."""
    for subject in (loss.subject for loss in lost):
        if isinstance(subject, Key) and subject.kind == "queue" and (expires := flow.settings(subject.name).expires):
            return f" The {subject} probably expired, with its messages: it has {expires}."
    return ""
