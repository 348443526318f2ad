"""What a snapshot would be once RabbitMQ has taken some steps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Entity, Key, Snapshot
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
    for step in steps:
        match step:
            case Declare(entity):
                entities[entity.key] = entity
                touched.add(entity.key)
            case Delete() | DeleteIfIdle():
                entities = {key: entity for key, entity in entities.items() if key not in step.subjects}
                bindings = {b: key for b, key in bindings.items() if all(end in entities for end in b.ends)}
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
            case Write(key, result=result):
                written = {POLICY: policies, OPERATOR_POLICY: operator_policies}.get(key.kind)
                if written is None:
                    objects = {each: value for each, value in {**objects, key: result}.items() if value is not None}
                    continue
                written.pop(key.name, None)
                written.update({key.name: result} if result else {})
                touched.update(entities)
    changed = Snapshot(entities, bindings, policies, operator_policies)
    return replace(
        snapshot,
        entities={**entities, **_with_policies(changed, touched & entities.keys())},
        bindings=bindings,
        policies=policies,
        operator_policies=operator_policies,
        objects=objects,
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
