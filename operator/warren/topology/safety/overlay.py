"""What a snapshot would be once RabbitMQ has taken the steps of one stage."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Entity, Key, Snapshot, Subject
from warren.topology.model.steps import (
    Bind,
    Declare,
    Delete,
    DeleteIfIdle,
    DeletePolicy,
    PutPolicy,
    Step,
    Unbind,
    Write,
)
from warren.topology.policies.effective import Effects
from warren.topology.policies.shared import SharedPolicies


def after(snapshot: Snapshot, steps: Sequence[Step]) -> Snapshot:
    """A name that a step adds to a policy has that policy, even while an older one of equal priority lists it too."""
    entities, bindings = dict(snapshot.entities), dict(snapshot.bindings)
    policies, objects = dict(snapshot.policies), dict(snapshot.objects)
    operator_policies = dict(snapshot.operator_policies)
    touched: set[Key] = set()
    deleted: set[Subject] = set()
    for step in steps:
        match step:
            case Declare(entity):
                entities[entity.key] = entity
                touched.add(entity.key)
            case Delete() | DeleteIfIdle():
                deleted.update(step.subjects)
            case Bind(binding):
                bindings[binding] = ""
            case Unbind(binding):
                bindings.pop(binding, None)
            case PutPolicy(policy):
                policies[policy.name] = policy
                touched.update(step.subjects)
                entities |= {key: replace(entities[key], policy=policy.name) for key in step.added if key in entities}
            case DeletePolicy(name):
                policies.pop(name, None)
                touched.update(step.subjects)
            case Write(key, result=result) if key.kind in (POLICY, OPERATOR_POLICY):
                written = policies if key.kind == POLICY else operator_policies
                written.pop(key.name, None)
                written.update({key.name: result} if result else {})
                touched.update(entities)
            case Write(key, result=result):
                objects[key] = result
    if deleted:
        entities = {key: entity for key, entity in entities.items() if key not in deleted}
        bindings = {binding: key for binding, key in bindings.items() if deleted.isdisjoint(binding.ends)}
    changed = Snapshot(entities, bindings, policies, operator_policies)
    return replace(
        snapshot,
        entities={**entities, **_with_policies(changed, touched & entities.keys())},
        bindings=bindings,
        policies=policies,
        operator_policies=operator_policies,
        objects={key: each for key, each in objects.items() if each is not None},
    )


def _with_policies(snapshot: Snapshot, keys: Iterable[Key]) -> dict[Key, Entity]:
    """These queues and exchanges, each with the policy that RabbitMQ gives it."""
    if not keys:
        return {}
    shared_policies, effects = SharedPolicies(snapshot, ""), Effects(snapshot)

    def attach(entity: Entity) -> Entity:
        listed = [s.policy for s in shared_policies.of(entity.key) if s.policy.apply_to == entity.apply_to]
        candidates = [*listed, *filter(None, [effects.foreign(replace(entity, policy=None))])]
        winner = max(candidates, key=lambda each: (each.priority, each.name == entity.policy), default=None)
        return replace(entity, policy=winner.name if winner else None)

    return {key: attach(snapshot.entities[key]) for key in keys}
