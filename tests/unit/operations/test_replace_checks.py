"""What `warren replace` refuses before it begins, and where messages go that expire while they are parked."""

import asyncio
from dataclasses import replace

import pytest

from tests.support.terminal import death
from tests.support.topology import claims_of, parsed, simulated
from warren.messages.safety import Level, QueueSettings
from warren.messages.selection import Selection
from warren.operations.replace import checks
from warren.operations.replace.checks import Backlog
from warren.topology.flow.graph import Flow
from warren.topology.kinds import expand
from warren.topology.model.objects import Binding, Entity, Key, Policy, Snapshot
from warren.topology.model.parking import ExpiryRoute, Parking, parking_name
from warren.topology.model.steps import Bind, Declare
from warren.topology.safety.overlay import after

JOBS, DUE = Key("queue", "jobs"), Key("queue", "due")
EXCHANGES = [Entity(Key("exchange", name), kind) for name, kind in (("out", "direct"), ("sorted", "headers"))]
AROUND = after(Snapshot(), [*map(Declare, [*EXCHANGES, Entity(DUE, "quorum")]), Bind(Binding("out", DUE, "k"))])
FACTS = claims_of([]).broker
EMPTY = Backlog(0, 0)
OFF = {"deadLetter": {"enabled": False}}


def vhost(**old):
    """With a classic queue `jobs` that Warren manages."""
    return simulated(claims_of([parsed("Queue", "jobs", type="classic", **old)]), AROUND).after


def judged(snapshot, backlog=EMPTY, version=FACTS.version, **new):
    queue, facts = parsed("Queue", "jobs", **new), FACTS._replace(version=version)
    entity, now = expand(queue, facts).main.entity, Flow(snapshot, version)
    later = asyncio.run(checks.forecast(queue, facts, snapshot, entity))
    parking = Parking(entity, checks.expiry_route("jobs", now, later.flow))
    found = filter(None, checks.hazards(parking, now, later, backlog))
    return parking.expiry_route, " ".join(each.message for each in found if each.level is Level.NEVER)


def to(exchange, key=None):
    return {"deadLetter": {"exchange": exchange, **({"routingKey": key} if key else {})}}


@pytest.mark.parametrize(
    ("old", "new", "route"),
    [
        pytest.param(to("", "due"), to("", "due"), ExpiryRoute("", "due"), id="a delay queue's go to its target"),
        pytest.param(to("out"), to("out"), ExpiryRoute("out"), id="an exchange gets them with their own key"),
        pytest.param({}, {}, ExpiryRoute("", "jobs.dlq"), id="a default Queue's go to its dead-letter queue"),
        pytest.param(
            {"retry": {"delays": ["1s"]}}, {}, ExpiryRoute("", "jobs.dlq"), id="they do not go through retries"
        ),
        pytest.param(OFF, to("out", "k"), ExpiryRoute("out", "k"), id="without a route now, the new one serves"),
        pytest.param(to("out", "x"), {}, ExpiryRoute("", "jobs.dlq"), id="a route that leads nowhere is not copied"),
        pytest.param(OFF, OFF, None, id="a queue that keeps no dead letters keeps none meanwhile"),
    ],
)
def test_messages_that_expire_while_they_are_parked(old, new, route):
    assert judged(vhost(**old), **new) == (route, "")


def test_the_dead_letters_of_the_parking_queue_count_as_the_queues_own():
    assert Selection(source="jobs").is_from_source(death(parking_name("jobs"), "expired"))
    assert not Selection(source="jobs").is_from_source(death(parking_name("other"), "expired"))


@pytest.mark.parametrize(
    ("given", "saying"),
    [
        ({"backlog": Backlog(5, 5000), "maxBytes": 1200}, "Raise maxBytes"),
        ({"backlog": Backlog(5, None), "maxBytes": 1200}, "does not tell how many bytes"),
        ({"backlog": Backlog(5), "maxLength": 4}, "Raise maxLength"),
        (to("missing"), "exchange 'missing' does not exist"),
        (to("", "missing"), "queue 'missing' does not exist"),
        ({"version": (3, 13, 6)}, "This is RabbitMQ 3.13.6, and only 3.13.7 or newer"),
    ],
)
def test_what_could_not_be_finished_is_refused(given, saying):
    assert saying in judged(vhost(), **given)[1]


def test_a_backlog_that_just_fits_is_not_refused():
    assert judged(vhost(), Backlog(5, 1200), (3, 13, 7), maxBytes=1200, maxLength=5)[1] == ""


def test_a_limit_that_an_operator_policy_gives_the_new_queue_counts_too():
    limit = Policy("house", "^jobs$", "quorum_queues", 0, {"max-length": 4})
    assert "would take 4" in judged(replace(vhost(), operator_policies={"house": limit}), Backlog(5))[1]


def test_a_new_queue_that_the_operator_would_not_adopt_is_refused():
    foreign = Policy("theirs", "^jobs$", "quorum_queues", 0, {"max-length": 4})
    by_hand = after(replace(AROUND, policies={"theirs": foreign}), [Declare(Entity(JOBS, "classic"))])
    assert "overridePolicies" in judged(by_hand)[1]


def test_a_route_that_picks_several_queues_by_the_name_of_this_one_is_refused():
    match = {"x-match": "all-with-x", "x-last-death-queue": "jobs"}
    also = Entity(Key("queue", "also"), "quorum")
    binds = [Bind(Binding.of("sorted", key, "", match)) for key in (DUE, also.key)]
    assert "routed by its name" in judged(after(vhost(**to("sorted")), [Declare(also), *binds]), **to("sorted"))[1]


@pytest.mark.parametrize(
    ("traits", "level"),
    [
        pytest.param({"delivery_limit": 20, "most_returns": 20}, Level.NEVER, id="a last attempt could be altered"),
        pytest.param({"delivery_limit": 0, "most_returns": 0}, Level.NEVER, id="every attempt is the last"),
        pytest.param({"delivery_limit": 20}, Level.ASK, id="only an interruption costs an attempt"),
    ],
)
def test_a_delivery_limit_without_a_route_gets_a_remedy_that_works_for_a_mismatch(traits, level):
    hazard = checks.of_emptying(QueueSettings("jobs", **traits))
    assert hazard.level is level and "apply its present type and arguments" in hazard.message
