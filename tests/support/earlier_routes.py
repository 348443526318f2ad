"""A vhost as Warren 0.1 left it: internal exchanges, and one dead-letter exchange for all queues."""

import json
import re
from dataclasses import replace

from tests.support.topology import claims_of, simulated
from warren.topology.model.objects import Binding, Key, Snapshot
from warren.topology.policies.guard import GUARD
from warren.topology.policies.shared import Settings, digest, prefix


def _renamed(text):
    return re.sub(r"(warren\.(?:dlx|retry))\.[0-9]+\b", r"\1", text).replace("warren.alternate.", "warren.unroutable.")


def _key(key):
    return Key(key.kind, _renamed(key.name))


def _table(table):
    return json.loads(_renamed(json.dumps(table)))


def left_by_0_1(resources, broker_id="id", **facts):
    made = simulated(claims_of(resources, id=broker_id, **facts), Snapshot()).after
    entities, policies = {}, {}
    for each in (each for each in made.policies.values() if each != GUARD):
        settings = Settings.of(each.apply_to, each.priority, _table(each.definition))
        name = f"{prefix(broker_id)}{digest(settings)}:{len(policies)}"
        policies[each.name] = replace(each, name=name, definition=settings.definition)
    for each in made.entities.values():
        key, policy = _key(each.key), policies.get(each.policy)
        internal = each.internal or (key.kind == "exchange" and key.name.startswith("warren."))
        arguments = _table(each.arguments)
        entities[key] = replace(each, key=key, arguments=arguments, internal=internal, policy=policy and policy.name)
    bindings = (Binding.of(_renamed(b.source), _key(b.destination), b.routing_key, b.arguments) for b in made.bindings)
    return Snapshot(entities, dict.fromkeys(bindings, ""), {each.name: each for each in policies.values()})


def put_on_broker(world, snapshot):
    api, vhost = world.api, world.vhost
    for each in snapshot.policies.values():
        fields = {"pattern": each.pattern, "apply-to": each.apply_to, "priority": each.priority}
        api.put("policies", vhost, each.name, definition=each.definition, **fields)
    for key, each in snapshot.entities.items():
        if key.kind == "queue":
            api.put("queues", vhost, key.name, durable=True, arguments={**each.arguments, "x-queue-type": each.type})
        else:
            fields = {"type": each.type, "internal": each.internal, "arguments": each.arguments}
            api.put("exchanges", vhost, key.name, durable=True, **fields)
    for each in snapshot.bindings:
        ends = ("e", each.source, each.destination.kind[0], each.destination.name)
        api.post("bindings", vhost, *ends, routing_key=each.routing_key, arguments=each.arguments)
