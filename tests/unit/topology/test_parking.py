"""After any prefix of the steps, a message reaches exactly one of the two queues, and a new run can go on."""

from dataclasses import replace

import pytest

from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Binding, Entity, Key, Snapshot
from warren.topology.model.parking import Parking, parking_name
from warren.topology.model.steps import Bind, Declare, Delete, Unbind

JOBS = Key("queue", "jobs")
PARKING = Parking(Entity(JOBS, "quorum"))
ENTITIES = [Entity(JOBS, "classic"), Entity(Key("exchange", "in"), "topic")]
BEFORE = Snapshot({each.key: each for each in ENTITIES}, {Binding("in", JOBS, key): key for key in ("a.*", "*.b")})


def after(snapshot, step):
    entities, bindings = dict(snapshot.entities), dict(snapshot.bindings)
    match step:
        case Declare(entity):
            entities[entity.key] = entity
        case Bind(binding):
            bindings[binding] = binding.routing_key
        case Unbind(binding):
            del bindings[binding]
        case Delete(key):
            del entities[key]
            bindings = {binding: value for binding, value in bindings.items() if key not in binding.ends}
    return replace(snapshot, entities=entities, bindings=bindings)


def states(snapshot, *phases):
    """The broker after each write. Only the first step of each plan is taken, as by runs that are killed."""
    for phase in phases:
        while steps := phase(snapshot):
            yield (snapshot := after(snapshot, steps[0]))


def delete_old(snapshot):
    return [Delete(JOBS)] if snapshot.has(JOBS) and snapshot.entities[JOBS].type == "classic" else []


def reached(snapshot, key):
    return Flow(snapshot, (4, 3)).router.follow("in", key, {}).queues


EVERY_STATE = list(states(BEFORE, PARKING.divert, delete_old, PARKING.declare, PARKING.restore, PARKING.remove))


@pytest.mark.parametrize("state", EVERY_STATE, ids=range(len(EVERY_STATE)))
def test_no_state_loses_or_copies_a_message_and_each_leads_back_to_the_same_bindings(state):
    for key in ("a.x", "x.b", "a.b"):
        assert reached(state, key) in ({"jobs"}, {parking_name("jobs")})
    assert not reached(state, "x.x")
    *_, last = state, *states(state, PARKING.declare, PARKING.restore, PARKING.remove)
    assert (set(last.bindings), set(last.entities)) == (set(BEFORE.bindings), set(BEFORE.entities))


def test_the_old_queue_gets_nothing_once_the_traffic_is_diverted():
    *_, diverted = states(BEFORE, PARKING.divert)
    assert reached(diverted, "a.b") == {parking_name("jobs")}


def test_long_names_fit_and_differ():
    names = {Parking(Entity(Key("queue", "é" * 127 + end), "quorum")).switch.name for end in "ab"}
    assert len(names) == 2 and all(len(name.encode()) <= 255 for name in names)
