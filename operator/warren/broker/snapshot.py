"""Reading a vhost with a constant number of calls. A read that fails in part gives nothing."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from warren.api.base import Json
from warren.broker.channels import sees_all_channels
from warren.broker.depth import Totals
from warren.broker.errors import NotFound, NotRabbitMQ, Refused, Unauthorized
from warren.broker.management import Management
from warren.broker.queues import SETTINGS, QueueReader, is_stopped
from warren.topology.kinds import types_read_in_a_vhost
from warren.topology.kinds.vhost import MAX_QUEUES, parse_limits
from warren.topology.model.marks import MARKS, read_mark
from warren.topology.model.objects import OPERATOR_POLICY, Binding, Entity, Key, ObjectType, Policy, Snapshot
from warren.topology.model.steps import Bind, Declare, DeletePolicy, PutPolicy, Step, Unbind, Write
from warren.topology.policies import patterns
from warren.topology.policies.shared import prefix

MOST_READ_BY_NAME = 8
# How RabbitMQ lists a binding that a definitions file gave no routing key.
_NO_KEY = "undefined"
_COLUMNS = (
    "name",
    "type",
    "arguments",
    "durable",
    "auto_delete",
    "exclusive",
    "internal",
    "policy",
    "operator_policy",
    "state",
    "members",
)


def _typed(value: Any, *types: type) -> Any:
    """For use under `expecting_fields`. A wrong type would otherwise fail later, in the middle of planning."""
    if not isinstance(value, types):
        raise TypeError
    return value


def _entity(key: Key, row: Json) -> Entity:
    return Entity(
        key,
        sys.intern(row["type"]),
        _typed(row.get("arguments") or {}, dict),
        internal=key.kind == "exchange" and row.get("internal") is True,
        durable=row["durable"] is True,
        exclusive=row.get("exclusive") is True,
        policy=sys.intern(row["policy"]) if row.get("policy") else None,
        operator_policy=sys.intern(row["operator_policy"]) if row.get("operator_policy") else None,
        auto_delete=row.get("auto_delete") is True,
        running=not is_stopped(row),
        members=len(row.get("members") or ()) if row["type"] == "quorum" else 0,
    )


async def _entities(management: Management, vhost: str) -> dict[Key, Entity]:
    queues = await QueueReader(management, vhost).all(SETTINGS, _COLUMNS)
    exchanges = await management.rows("exchanges", vhost, disable_stats="true", columns=",".join(_COLUMNS))
    keyed = [(Key("queue", _typed(row["name"], str)), row) for row in queues]
    keyed += [(Key("exchange", _typed(row["name"], str)), row) for row in exchanges]
    return {key: _entity(key, row) for key, row in keyed}


async def _queues(management: Management, vhost: str, listed: Iterable[Entity]) -> dict[Key, Entity] | None:
    """None where the list has to tell: only that shows a node as down, and on RabbitMQ 3.13 a queue's policy."""
    queues = {}
    for before in listed:
        try:
            row = await QueueReader(management, vhost).one(before.key.name, SETTINGS)
        except NotFound:
            return None
        with management.expecting_fields():
            found = _entity(before.key, row)
        if not (found.policy and before.running):
            return None
        queues[found.key] = found
    return queues


async def _with_bindings(management: Management, vhost: str, snapshot: Snapshot) -> Snapshot:
    bindings, queue_names = {}, set()
    for row in await management.rows("bindings", vhost):
        source, to = _typed(row["source"], str), _typed(row["destination"], str)
        if not source:
            queue_names.add(to)
            continue
        destination = Key("queue" if row["destination_type"] == "queue" else "exchange", to)
        key = _NO_KEY if row["routing_key"] is None else _typed(row["routing_key"], str)
        binding = Binding.of(source, destination, key, _typed(row["arguments"] or {}, dict))
        bindings[binding] = _typed(row["properties_key"], str)
    return replace(snapshot, bindings=bindings, queue_names=frozenset(queue_names))


def _completed(snapshot: Snapshot) -> Snapshot:
    """Adds the queues that the list left out, and counts a binding with no key as one with the empty key."""
    keys = (Key("queue", name) for name in snapshot.queue_names)
    unlisted = {key: Entity(key, "", running=False) for key in keys if key not in snapshot.entities}
    keyless = {
        binding._replace(routing_key=""): properties_key
        for binding, properties_key in snapshot.bindings.items()
        if binding.routing_key == _NO_KEY
        and (source := snapshot.entities.get(binding.ends[0]))
        and source.type in ("headers", "fanout")
    }
    entities = {**snapshot.entities, **unlisted} if unlisted else snapshot.entities
    return replace(
        snapshot, entities=entities, bindings={**keyless, **snapshot.bindings} if keyless else snapshot.bindings
    )


async def _policies(management: Management, collection: str, vhost: str) -> dict[str, Policy]:
    policies = {}
    for row in await management.rows(collection, vhost):
        name, pattern, apply_to = (_typed(row[field], str) for field in ("name", "pattern", "apply-to"))
        policies[name] = Policy(name, pattern, apply_to, _typed(row["priority"], int, float), dict(row["definition"]))
    return policies


async def read_again(
    management: Management, vhost: str, snapshot: Snapshot, *, entities: bool = True, bindings: bool = True
) -> Snapshot:
    """A snapshot with its policies, and the parts asked for, read afresh."""
    with management.expecting_fields():
        if bindings:
            snapshot = await _with_bindings(management, vhost, snapshot)
        if entities:
            listed = await _entities(management, vhost)
            snapshot = replace(snapshot, entities=listed, unstarted=snapshot.unstarted.intersection(listed))
        if entities or bindings:
            snapshot = _completed(snapshot)
        # Last, because a policy is written before its queue and its binding: whatever another Broker id has
        # just made is then seen with the policy that marks it.
        return replace(snapshot, policies=await _policies(management, "policies", vhost))


def queues_moved(snapshot: Snapshot, steps: Sequence[Step]) -> set[Key]:
    """The queues whose policy these steps change. Empty if they may change anything else."""
    moved: set[Key] = set()
    for step in steps:
        if not isinstance(step, PutPolicy | DeletePolicy):
            return set()
        old = snapshot.policies.get(step.policy.name if isinstance(step, PutPolicy) else step.name)
        if old and not patterns.listed(old.pattern)[1]:
            return set()  # A pattern that was edited by hand may cover anything.
        moved.update(step.subjects)
    return moved if all(key.kind == "queue" and snapshot.has(key) for key in moved) else set()


def may_change_bindings(snapshot: Snapshot, steps: Sequence[Step]) -> bool:
    """A binding that was listed just before its end was deleted is gone, which shows only when that is made again."""
    if not all(isinstance(step, Declare | PutPolicy | DeletePolicy) for step in steps):
        return True
    made = {step.entity.key for step in steps if isinstance(step, Declare)}
    return bool(made) and any(not made.isdisjoint(binding.ends) for binding in snapshot.bindings)


async def read_back(management: Management, vhost: str, snapshot: Snapshot, steps: Sequence[Step]) -> Snapshot:
    """A snapshot with all that these steps can have changed read afresh."""
    if any(isinstance(step, Write) and step.key.kind == OPERATOR_POLICY for step in steps):
        with management.expecting_fields():
            snapshot = replace(snapshot, operator_policies=await _policies(management, "operator-policies", vhost))
    moved = [snapshot.entities[key] for key in queues_moved(snapshot, steps)]
    if len(moved) <= MOST_READ_BY_NAME and (queues := await _queues(management, vhost, moved)):
        snapshot = replace(snapshot, entities={**snapshot.entities, **queues})
        return await read_again(management, vhost, snapshot, entities=False, bindings=False)
    return await read_again(
        management,
        vhost,
        snapshot,
        entities=not all(isinstance(step, Bind | Unbind) for step in steps),
        bindings=may_change_bindings(snapshot, steps),
    )


def with_totals(snapshot: Snapshot, totals: Mapping[str, Totals]) -> Snapshot:
    return replace(
        snapshot,
        messages={name: each.messages for name, each in totals.items()},
        set_aside={name: max(0, each.messages - each.ready - each.unacknowledged) for name, each in totals.items()},
    )


async def read_structure(management: Management, vhost: str) -> Snapshot:
    """All but the depths. Raises NotFound or Unauthorized for a vhost that is missing or closed to this user."""
    with management.expecting_fields():
        operator_policies = await _policies(management, "operator-policies", vhost)
    return await read_again(management, vhost, Snapshot(operator_policies=operator_policies))


async def _rows_of(management: Management, vhost: str | None, object_type: ObjectType, path: str) -> list[Json] | None:
    if path.startswith("parameters/") and not management.may_read_parameters:
        return []
    within = [vhost] if vhost and not (object_type.vhost_of or object_type.in_other_vhosts) else []
    try:
        rows = await management.rows(*path.split("/"), *within, disable_stats="true")
    except (Refused, NotRabbitMQ):  # A path that no plugin serves may get a bare 404 or 400.
        if path not in object_type.optional:
            raise
        return None
    if object_type.in_other_vhosts:
        return [row for row in rows if row.get("vhost") != vhost]
    return [row for row in rows if object_type.vhost_of(row) == vhost] if vhost and object_type.vhost_of else rows


async def _objects(management: Management, vhost: str | None, types: Iterable[ObjectType]) -> dict[Key, Any]:
    read = defaultdict[bool, dict[str, list[Json] | None]](dict)
    objects = {}
    for each in types:
        rows = read[each.in_other_vhosts]
        for path in each.lists:
            if path not in rows:
                is_moot = path in each.optional and rows.get(each.lists[0]) == []
                rows[path] = None if is_moot else await _rows_of(management, vhost, each, path)
        with management.expecting_fields():
            parsed = each.parse(*(rows[path] for path in each.lists))
        objects.update({Key(each.name, name): found for name, found in parsed.items()})
    return objects


async def read_objects(management: Management, vhost: str | None, types: Sequence[ObjectType]) -> dict[Key, Any]:
    """The objects of these types in a vhost or, for None, on the whole server. Each list is read once.

    In a vhost, Warren's marks are read too, its links, and the objects of each type that has a mark.
    """
    marks = await _objects(management, vhost, [MARKS]) if vhost else {}
    further = types_read_in_a_vhost({mark.on.kind for mark in marks.values()}) if vhost else []
    return marks | await _objects(management, vhost, dict.fromkeys([*types, *further]))


async def read_snapshot(management: Management, vhost: str | None, types: Sequence[ObjectType]) -> Snapshot:
    """A vhost without its depths or, for None, the server."""
    snapshot = await read_structure(management, vhost) if vhost else Snapshot()
    return replace(snapshot, objects=await read_objects(management, vhost, types))


async def can_read(management: Management, vhost: str | None) -> bool:
    """Whether this user may list a vhost or, for None, the server's users."""
    try:
        await management.rows(*(("policies", vhost) if vhost else ("users",)), columns="name")
    except (NotFound, Unauthorized):
        return False
    return True


async def read_max_queues(management: Management, vhost: str) -> int | None:
    """None where there is no limit, or this user may not see it."""
    try:
        rows = await management.rows("vhost-limits", vhost)
    except Refused:
        return None
    with management.expecting_fields():
        return parse_limits(rows[0]).get(MAX_QUEUES) if rows else None


async def read_consumers(management: Management, vhost: str) -> Counter[str] | None:
    """Consumers by queue, seconds old. None where statistics are disabled, or this user is shown only its own."""
    try:
        if not await sees_all_channels(management):
            return None
        rows = await management.rows("consumers", vhost, columns="queue.name")
    except Refused:
        return None
    with management.expecting_fields():
        return Counter(row.get("queue", {}).get("name") for row in rows)


async def vhosts_with_policies(management: Management, prefix: str) -> set[str]:
    rows = await management.rows("policies", columns="name,vhost")
    return {str(row.get("vhost")) for row in rows if str(row.get("name")).startswith(prefix)}


async def vhosts_in_use(management: Management, broker_id: str) -> set[str]:
    """Those in which this Broker has left a policy or a mark."""
    marks = filter(None, map(read_mark, await _rows_of(management, None, MARKS, *MARKS.lists) or ()))
    marked = {mark.vhost for mark in marks if mark.broker_id == broker_id}
    return marked | await vhosts_with_policies(management, prefix(broker_id))
