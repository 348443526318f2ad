from dataclasses import replace

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.topology.model.objects import Entity, Key, Policy, Snapshot

THEIRS = Key("queue", "theirs")
KEEPS = {"dead-letter-exchange": "x", "dead-letter-strategy": "at-least-once", "overflow": "reject-publish"}


def run(snapshot, *others, **spec):
    policy = parsed("Policy", "p", **{"pattern": ".*", "definition": {"max-length": 1}, **spec})
    result = simulated(claims_of([*others, policy]), snapshot)
    return result.outcomes[policy.ref].verdict.reason, result


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"priority": 99}, "Ready"),
        ({"priority": 100}, "Conflict"),
        ({"priority": 100, "pattern": r"\.dlq$"}, "Conflict"),
        ({"priority": 100, "pattern": "^other"}, "Ready"),
        ({"priority": 100, "applyTo": "classic_queues"}, "Ready"),
        ({"priority": 100, "pattern": "^x{,2}$"}, "Conflict"),
        ({"priority": 100, "operator": True}, "Ready"),
    ],
)
def test_a_queue_of_the_same_apply_keeps_warrens_policy(spec, reason):
    found, result = run(Snapshot(), parsed("Queue", "jobs"), **spec)
    assert found == reason
    assert all(
        queue.policy.startswith("warren:") for key, queue in result.after.entities.items() if key.kind == "queue"
    )


@pytest.mark.parametrize("edit", [{}, {"pattern": "^other", "definition": KEEPS}])
@pytest.mark.parametrize("held", [{"theirs": 3}, {}], ids=["some", "an unknown number"])
def test_an_edit_that_leaves_at_least_once_waits_for_held_dead_letters(edit, held):
    queue, policy = Entity(THEIRS, "quorum", policy="p"), Policy("p", ".*", "queues", 0, KEEPS)
    snapshot = Snapshot({THEIRS: queue}, policies={"p": policy})
    reason, result = run(replace(snapshot, set_aside=held), **edit)
    assert (reason, result.after.policies) == ("Waiting", {"p": policy})
    assert run(replace(snapshot, set_aside={"theirs": 0}), **edit)[0] == "Ready"
