"""What the operator does with a queue that may have an old Raft log, or whose traffic is parked."""

from dataclasses import replace

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.api.risks import RiskReason
from warren.topology.model import parking
from warren.topology.model.objects import Binding, Entity, Key, RaftLog, Snapshot
from warren.topology.model.parking import mark_for
from warren.topology.model.steps import Bind, Declare, Delete, DeleteIfIdle, PutPolicy
from warren.topology.safety.overlay import after

JOBS, SOURCE = Key("queue", "jobs"), Entity(Key("exchange", "in"), "fanout")
QUEUE = parsed("Queue", "jobs", bindings=[{"exchange": "in", "routingKeys": [""]}], retry={"delays": ["1s"]})
CLAIMS, OWN = claims_of([QUEUE]), Binding("in", JOBS)
EMPTY = Snapshot({SOURCE.key: SOURCE})
SWITCH = Entity(parking.through(JOBS).ends[0], "fanout")


def marked(queue, log=None, *more):
    steps = [Declare(Entity(queue, "quorum")), Declare(mark_for(queue)), *more]
    return replace(after(EMPTY, steps), logs={queue: log} if log else {})


@pytest.mark.parametrize("name", ["jobs", "jobs.dlq"])
@pytest.mark.parametrize(
    ("log", "saying"), [(None, "Bring all its nodes back"), (RaftLog.OLD_AND_IN_USE, "stop its consumers")]
)
def test_a_marked_queue_gets_no_binding_and_is_not_deleted_until_its_log_is_known_to_be_fresh(name, log, saying):
    queue = Key("queue", name)
    run = simulated(CLAIMS, marked(queue, log))
    assert run.after.has(queue) and run.after.has(mark_for(queue).key)
    assert queue not in {binding.destination for binding in run.after.bindings}
    assert saying in run.outcomes[QUEUE.ref].verdict.message


def test_a_fresh_log_lets_the_bindings_in_and_the_mark_go():
    run = simulated(CLAIMS, marked(JOBS, RaftLog.FRESH))
    assert run.outcomes[QUEUE.ref].verdict.ready and not run.after.has(mark_for(JOBS).key)


def test_an_idle_queue_with_an_old_log_is_made_once_more_before_it_is_bound():
    steps = simulated(CLAIMS, marked(JOBS, RaftLog.OLD)).steps
    assert DeleteIfIdle((JOBS,), ()) in steps and Bind(OWN) not in steps


def test_a_queue_that_outlived_its_deletion_stays_in_service():
    run = simulated(CLAIMS, marked(JOBS, RaftLog.OLD, Bind(OWN)))
    assert run.outcomes[QUEUE.ref].verdict.ready and DeleteIfIdle((JOBS,), ()) not in run.steps


def test_parked_traffic_comes_back_after_the_policy_and_before_any_other_binding():
    steps = simulated(CLAIMS, marked(JOBS, RaftLog.FRESH, Declare(SWITCH))).steps
    policy = next(n for n, step in enumerate(steps) if isinstance(step, PutPolicy) and JOBS in step.added)
    binds = [step for step in steps if isinstance(step, Bind) and step.binding.destination == JOBS]
    assert binds[0] == Bind(parking.through(JOBS)) and steps.index(binds[0]) > policy and Bind(OWN) in binds


@pytest.mark.parametrize("queue_type", ["quorum", "classic"])
def test_a_queue_that_is_applied_again_tells_of_parked_messages_even_as_a_mismatch(queue_type):
    parked = Entity(Key("queue", parking.parking_name("jobs")), "quorum")
    snapshot = after(EMPTY, [Declare(each) for each in (Entity(JOBS, queue_type), parked, SWITCH)])
    assert [risk.reason for risk in simulated(CLAIMS, snapshot).risks[QUEUE.ref]] == [RiskReason.MESSAGES_PARKED]
    assert not simulated(CLAIMS, after(snapshot, [Delete(parked.key), Delete(SWITCH.key)])).risks[QUEUE.ref]
