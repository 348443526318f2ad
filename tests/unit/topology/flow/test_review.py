"""When held dead letters are released, and what a finding does over passes and restarts."""

import asyncio
from dataclasses import replace

from tests.support.topology import parsed
from warren.api.conditions import Reason, Verdict, next_status, recorded_risks
from warren.api.risks import Risk, RiskReason
from warren.topology.claims.desired_state import DesiredState
from warren.topology.claims.ownership import resolve_claims
from warren.topology.flow.symptoms import Counts
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.objects import Snapshot
from warren.topology.report.review import Review
from warren.topology.report.simulate import simulate

READY = Verdict(Reason.READY, "")


def vhost(*resources, **depths):
    claims = resolve_claims(resources, BrokerFacts("id", 100))
    after = asyncio.run(simulate(claims, Snapshot())).after
    return DesiredState(claims, replace(after, messages=depths, set_aside={"work": depths["work"]}))


def with_limit(limit, **options):
    dead = parsed("Queue", "dead", deadLetter={"enabled": False}, **({"maxLength": limit} if limit else {}))
    return vhost(parsed("Queue", "work", deadLetter={"queue": "dead"}, **options), dead, work=5, dead=10)


def nudges(review, state, times):
    found = []
    for now in times:
        review.update(state)
        review.observe({"work": Counts(5, 0, held=5)}, now)
        found += [now] if review.to_release(now) else []
    return found


def test_held_dead_letters_are_nudged_from_when_their_way_opens_until_rabbitmqs_timer_has_passed():
    review = Review()
    assert nudges(review, with_limit(10), range(0, 100, 10)) == []
    assert nudges(review, with_limit(None), range(100, 1000, 10)) == list(range(100, 311, 30))
    assert not review.wants_a_look(1000)


def test_nothing_is_written_for_a_paused_queue():
    state = with_limit(None)
    paused = {"annotations": {"warren.dev/paused": "true"}}
    work = parsed("Queue", "work", deadLetter={"queue": "dead"}, metadata=paused, status={"owned": True})
    state = DesiredState(resolve_claims([work], state.broker), state.snapshot)
    assert nudges(Review(), state, range(0, 100, 10)) == []


def test_a_restart_keeps_a_finding_that_takes_time_to_show():
    held = Risk(RiskReason.DEAD_LETTERS_HELD, "Found earlier.")
    review, state = Review(), with_limit(None, status=next_status({}, 1, READY, {}, 0, [held]))
    nudges(review, state, [0])
    (work,) = (each for each in state.active if each.resource.name == "work")
    assert [risk.reason for risk in review.risks(work, 0)] == [held.reason]


def test_findings_are_read_back_from_a_status_and_cost_no_second_write():
    risks = (Risk(RiskReason.DEAD_LETTER_CYCLE, "About 'QueueExpires: x'."), Risk(RiskReason.AUTO_ACK, "Another."))
    status = next_status({}, 1, READY, {}, 0, risks)
    assert recorded_risks(status) == risks
    assert next_status(status, 1, READY, {}, 500, risks) == status
    assert [condition["type"] for condition in next_status(status, 1, READY, {}, 500)["conditions"]] == ["Ready"]


def test_retries_that_a_wait_queue_cannot_return_are_a_finding_on_their_queue():
    waiting, review = "warren.wait.work.1.1s", Review()
    state = vhost(parsed("Queue", "work", retry={"delays": ["1s"]}), work=0)
    (work,) = state.active

    def findings(now, held):
        depths = {"messages": {"work": 0, waiting: 5}, "set_aside": {"work": 0, waiting: held}}
        review.update(DesiredState(state.claims, replace(state.snapshot, **depths)))
        review.observe({name: Counts(5, 5 - held, held) for name in review.to_read()}, now)
        assert not review.to_release(now)  # It has no policy to write again.
        return [(risk.reason, waiting in risk.message) for risk in review.risks(work, now)]

    assert findings(0, held=0) == findings(100, held=5) == findings(150, held=5) == []
    assert findings(170, held=5) == [(RiskReason.DEAD_LETTERS_HELD, True)]
    assert findings(180, held=0) == []
