"""Each resource's status, from what the broker was last seen to hold."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from warren.api.base import Json
from warren.api.conditions import Event, EventReason, Reason, Verdict
from warren.api.risks import Risk
from warren.topology.kinds.upstream_names import missing_upstream
from warren.topology.model.desired import DesiredEntity, DesiredResource
from warren.topology.model.marks import DesiredMark, marked_by
from warren.topology.model.objects import Binding, Key, Subject
from warren.topology.plan.adoption import is_adopted, record_after
from warren.topology.plan.planner import Plan
from warren.topology.policies.shared import is_warrens
from warren.topology.report.notes import notes_on
from warren.topology.report.policy_status import hidden_policy, policy_faults
from warren.topology.safety.holds import Hold

_RELOCATED = Event(
    EventReason.RELOCATED,
    "The Broker now leads to another RabbitMQ or vhost. This resource owns only what it makes or adopts there, "
    "and what it had before stays where it is.",
    warning=True,
)


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    fields: Json = field(default_factory=dict)
    events: tuple[Event, ...] = ()


def unreadable(vhost: str | None) -> Verdict:
    """When RabbitMQ refuses to list a vhost or, for None, its users. It answers alike for missing and forbidden."""
    if vhost is None:
        remedy = "Vhosts and Users need the administrator tag on the Broker's user: add it."
        return Verdict(Reason.REJECTED, f"RabbitMQ refused to list its users. {remedy}")
    return Verdict(
        Reason.WAITING,
        f"Vhost {vhost!r} does not exist, or the Broker's user has no permissions on it. "
        "Declare it with a Vhost, or grant them.",
    )


def _needed(desired: DesiredResource) -> list[Subject]:
    """All that must exist for the resource to be in effect, each after what it depends on."""
    own = [subject for each in desired.objects if not each.implied for subject in (*each.needs, each.key)]
    return [
        *own,
        *(subject for binding in (*desired.retry_bindings, *desired.bindings) for subject in (*binding.ends, binding)),
    ]


def _holds_on(plan: Plan, desired: DesiredResource) -> list[Hold]:
    """Those that keep its manifest from being in effect, first the ones that need somebody."""
    served = {each.key for each in desired.objects if plan.left_undone(each)} if plan.holds else set()
    holds = (plan.holds[each] for each in desired.subjects if each in plan.holds and each not in served)
    return sorted(holds, key=lambda hold: bool(hold.until)) if plan.holds else []


def held_risks(plan: Plan, desired: DesiredResource) -> list[Risk]:
    """What the held steps of this resource would bring about, and what those of others would do to its link."""
    if not plan.holds or desired.resource.ref in plan.state.refused:
        return []
    key = desired.objects[0].key if desired.objects else None
    concerned = any(key in hold.links for hold in plan.holds.values())
    others = (hold for each in plan.state.active if concerned for hold in _holds_on(plan, each) if key in hold.links)
    return [hold.risk for hold in (*_holds_on(plan, desired), *others) if hold.risk and not hold.until]


def _faults(plan: Plan, desired: DesiredResource) -> Iterator[Verdict]:
    failed, needed = plan.progress.failed, _needed(desired)
    for subject in (*needed, *desired.record.bindings) if failed else ():
        if subject in failed:
            yield failed[subject]
    yield from (hold.verdict for hold in _holds_on(plan, desired))
    yield from plan.made_again.faults(desired)
    for subject in needed:
        if not plan.snapshot.has(subject):
            ours = isinstance(subject, Binding) or subject in plan.state.objects
            remedy = "Warren creates it once all that it needs is there" if ours else "Declare it, or correct the name"
            yield Verdict(Reason.WAITING, f"The {subject} does not exist yet. {remedy}.")
    for wanted in plan.state.managed(desired):
        for step in plan.pending_writes(wanted):
            yield Verdict(Reason.WAITING, f"Warren has yet to {step}.")
    yield from policy_faults(plan, desired)
    for wanted in desired.objects:
        yield from wanted.faults(plan.snapshot)
    yield from missing_upstream(desired.resource, plan.snapshot)
    if desired.unsupported:
        remedy = "Remove it, or use a RabbitMQ that has it."
        yield Verdict(Reason.UNSUPPORTED, f"{desired.unsupported}. The rest is in effect. {remedy}")


def _took_over(desired: DesiredResource, has_it_alone: bool) -> Json:
    """Once set, it stays for as long as the annotation does."""
    resource = desired.resource
    return {"tookOver": (resource.takes_over and (has_it_alone or resource.status.get("tookOver"))) or None}


def _entity_fields(plan: Plan, desired: DesiredResource, main: DesiredEntity) -> Json:
    snapshot, resource = plan.snapshot, desired.resource
    found = snapshot.entities.get(main.key)
    fields = _took_over(desired, is_adopted(plan, main) and not plan.state.owners.of(main.key).rivals)
    if found is None or found.running:
        fields["policy"] = found and found.policy
    if main.key.kind == "queue":
        name = desired.fallback_queue
        in_place = plan.state.owners.fallback_routes(desired) or resource.status.get("deadLetterQueue") == name
        fields["deadLetterQueue"] = name if in_place else None
        fields["deadLetterExchange"] = desired.fallback_binding.source if desired.fallback_binding else None
        if not (name and in_place and Key("queue", name) in snapshot.entities):
            fields["deadLetters"] = None
        elif name in snapshot.messages:
            fields["deadLetters"] = snapshot.messages[name]
    return fields


def _fields_when_refused(plan: Plan, desired: DesiredResource, refusal: Verdict) -> Json:
    state = plan.state
    fields: Json = {}
    found = plan.snapshot.entities.get(desired.main.key) if desired.main else None
    if found and found.running:
        fields["policy"] = found.policy
    if desired.record.is_elsewhere:
        return {**fields, "owned": None, "deadLetterQueue": None, "deadLetters": None}
    if refusal.reason is Reason.CONFLICT and not any(each.objection(plan.snapshot) for each in desired.objects):
        given_up = replace(desired.record, objects={}).for_status(state.broker.location)
        return {**fields, "owned": None, **(given_up if desired.record.exists else {})}
    if refusal.reason is Reason.MISMATCH and desired.objects[0].key not in state.owners.objects_of(desired):
        return {**fields, "owned": None}
    return fields


def _as_successor(plan: Plan, desired: DesiredResource) -> Verdict | None:
    """Ready, if its spec is in effect through the older resource. GitOps tools prune that one only after this is."""
    if not desired.predecessor or plan.state.refused[desired.resource.ref].reason is not Reason.CONFLICT:
        return None
    if not any(each is desired for each in plan.state.claims.successors):
        return None
    if any(each.objection(plan.snapshot) for each in desired.objects) or next(_faults(plan, desired), None):
        return None
    if plan.progress.successors.get(desired.resource.ref) is False:
        return None
    older = desired.predecessor.ref
    return Verdict(Reason.READY, f"The {desired.objects[0].key} is as declared. {older} owns it until that is deleted.")


def outcome_of(plan: Plan, desired: DesiredResource) -> Outcome:
    state, resource = plan.state, desired.resource
    if refusal := state.refused.get(resource.ref):
        return Outcome(_as_successor(plan, desired) or refusal, _fields_when_refused(plan, desired, refusal))
    fault, record = next(_faults(plan, desired), None), record_after(plan, desired)
    fields = record.for_status(state.broker.location)
    events: tuple[Event, ...] = (_RELOCATED,) if desired.record.is_elsewhere else ()
    if not desired.objects:
        return Outcome(fault or Verdict(Reason.READY, "The bindings are in place."), fields, events)
    own = desired.objects[0].report(resource, plan.snapshot, plan.progress.secrets.get(desired.objects[0].key, {}))
    if is_adopted(plan, desired.objects[0]):
        fields |= {"owned": True, **desired.status_fields, **desired.objects[0].status(plan.snapshot), **own.fields}
        events += own.events
    elif desired.objects[0].key not in record.objects:
        fields["owned"] = None
    hidden, warning = hidden_policy(state, desired)
    if desired.main:
        fields |= {**_entity_fields(plan, desired, desired.main), "hiddenPolicy": hidden}
    if isinstance(mark := desired.objects[-1], DesiredMark):
        settled = fault is None or fault.reason is Reason.LINK_DOWN
        fields |= _took_over(desired, settled and marked_by(plan.snapshot, mark.mark.on) == state.broker.id)
    is_news = hidden and hidden != resource.status.get("hiddenPolicy")
    events += (Event(EventReason.POLICY_HIDDEN, warning, warning=True),) if is_news else ()
    note = f" {warning}" if warning and is_warrens(fields.get("policy") or "") else ""
    notes = (*notes_on(state, desired), *map(plan.left_undone, desired.objects), own.note)
    note += "".join(f" {each}" for each in notes if each)
    ready = Verdict(Reason.READY, f"The {desired.objects[0].key} is as declared.{note}")
    return Outcome(fault or ready, fields, events)
