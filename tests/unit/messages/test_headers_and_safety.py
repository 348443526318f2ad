from types import SimpleNamespace

import pytest

from warren.messages import safety
from warren.messages.headers import death_of
from warren.messages.safety import Level, QueueSettings, Reading
from warren.messages.selection import Selection
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Binding, Entity, Key, Policy, Snapshot


def vhost(policy, kind="quorum", arguments=None, *, version=(4, 3), bound=("k",), dlq=None, **traits):
    """The queue `q`, and a direct exchange `own` that leads to `dlq` for the keys in `bound`."""
    queue = Entity(Key("queue", "q"), kind, arguments or {}, policy="p", **traits)
    entities = [queue, Entity(Key("exchange", "own"), "direct"), Entity(Key("queue", "dlq"), "classic", dlq or {})]
    bindings = {Binding("own", Key("queue", "dlq"), key): key for key in bound}
    policies = {"p": Policy("p", "^q$", "queues", 0, policy)}
    return Flow(Snapshot({each.key: each for each in entities}, bindings, policies), version), queue


def died(queue="jobs", reason="rejected", **more):
    return {"x-last-death-queue": queue, "x-last-death-reason": reason, **more}


@pytest.mark.parametrize(
    ("selection", "headers", "selected"),
    [
        pytest.param(Selection(source="jobs"), died(), True, id="its own"),
        pytest.param(Selection(source="jobs", include_without_death=True), died("mail"), False, id="another queue's"),
        pytest.param(Selection(source="jobs"), {}, False, id="nobody's, in a shared queue"),
        pytest.param(Selection(source="jobs", include_without_death=True), {}, True, id="nobody's, in its own queue"),
        pytest.param(Selection(source="jobs"), {"x-death": [{"queue": "jobs"}]}, True, id="of an older RabbitMQ"),
        pytest.param(Selection(reasons=["unknown"]), {"x-death": [7, "x"]}, True, id="a garbled record"),
        pytest.param(Selection(reasons=["expired", "rejected"]), died(), True, id="any of the reasons"),
        pytest.param(Selection(headers=[("a", "1"), ("b", "true")]), {"a": 1, "b": True}, True, id="any type"),
        pytest.param(Selection(headers=[("a", "1"), ("b", "2")]), {"a": 1}, False, id="all of the headers"),
        pytest.param(Selection(headers=[("a", "")]), {}, False, id="absent is not empty"),
    ],
)
def test_selection(selection, headers, selected):
    assert (selection.is_from_source(headers) and selection.matches(SimpleNamespace(headers=headers))) is selected


@pytest.mark.parametrize(
    ("headers", "attempts"),
    [
        pytest.param(died(**{"x-acquired-count": 1, "x-delivery-count": 3}), 3, id="4.3 counts them"),
        pytest.param(died(reason="delivery_limit", **{"x-delivery-count": 9}), 6, id="before, that counts looks"),
        pytest.param(died(), 1, id="a rejection took at least one"),
        pytest.param(died(reason="expired"), None, id="nothing tells"),
    ],
)
def test_attempts(headers, attempts):
    assert death_of(headers, delivery_limit=5).attempts == attempts


@pytest.mark.parametrize(
    ("row", "policy", "version", "limit"),
    [
        pytest.param({}, {}, (4, 0), 20, id="4.x has a default"),
        pytest.param({}, {}, (3, 13), None, id="3.13 has none"),
        pytest.param({}, {"delivery-limit": -1}, (4, 0), None, id="unlimited"),
        pytest.param({}, {"delivery-limit": 2**31 - 1}, (3, 13), None, id="as good as unlimited"),
        pytest.param({"arguments": {"x-delivery-limit": 0}}, {"delivery-limit": -1}, (4, 0), 0, id="the smaller"),
        pytest.param({"delivery_limit": 4}, {"delivery-limit": -1}, (4, 3), 4, id="the broker's own word"),
        pytest.param({"type": "classic"}, {}, (4, 0), None, id="classic queues have none"),
    ],
)
def test_delivery_limit(row, policy, version, limit):
    flow, queue = vhost(policy, row.get("type", "quorum"), row.get("arguments"), version=version)
    assert QueueSettings.of(flow, queue, row.get("delivery_limit")).delivery_limit == limit


@pytest.mark.parametrize(
    ("traits", "levels"),
    [
        pytest.param({}, [None, None, None], id="no limit"),
        pytest.param({"delivery_limit": 3}, [Level.FORCE, Level.FORCE, Level.ASK], id="a limit that destroys"),
        pytest.param(
            {"delivery_limit": 3, "keeps_dead_letters": True},
            [Level.FORCE, Level.ASK, None],
            id="one that dead-letters",
        ),
        pytest.param(
            {"delivery_limit": 3, "most_returns": 3}, [Level.FORCE] * 3, id="one that a survey counts towards"
        ),
        pytest.param({"single_consumer": True}, [Level.NEVER] * 3, id="another consumer is the active one"),
    ],
)
def test_hazards_of_looking_taking_some_and_taking_all(traits, levels):
    hazards = [safety.check_reading(QueueSettings("q", **traits), reading, consumers=1) for reading in Reading]
    assert [hazard and hazard.level for hazard in hazards] == levels


def test_hazards_of_a_target():
    assert safety.check_size_limit(QueueSettings("q", max_bytes=9)).level is Level.FORCE
    assert not safety.check_size_limit(QueueSettings("q", max_bytes=9, overflow="reject-publish"))


OWN = {"dead-letter-exchange": "own"}
KEYED = {**OWN, "dead-letter-routing-key": "k"}
TTL = {"message-ttl": 1000}


@pytest.mark.parametrize(
    ("target", "keep_key", "saying"),
    [
        pytest.param(vhost({}), False, None, id="a plain queue"),
        pytest.param(
            vhost(OWN), False, "leave out --no-keep-key", id="its name as the key matches no dead-letter binding"
        ),
        pytest.param(vhost(OWN), True, None, id="the original key may"),
        pytest.param(vhost(OWN, bound=["q"]), False, None, id="its name does"),
        pytest.param(vhost(KEYED), False, None, id="the route has a key of its own"),
        pytest.param(vhost(KEYED, bound=[]), True, "Correct its deadLetter", id="the route leads nowhere"),
        pytest.param(vhost(TTL), True, "waited 1s, and keeps no dead letters", id="a TTL that discards"),
        pytest.param(vhost(TTL | KEYED), True, None, id="a TTL that dead-letters"),
        pytest.param(vhost(TTL | KEYED, dlq={"x-message-ttl": 5}), True, "'dlq', which discards", id="lost later on"),
        pytest.param(vhost({"expires": 1000}), True, "when it is unused", id="the queue expires"),
        pytest.param(vhost({}, "classic", auto_delete=True), True, "last consumer", id="auto-delete"),
    ],
)
def test_a_target_that_can_lose_the_messages_is_asked_about(target, keep_key, saying):
    hazards = filter(None, safety.check_target(*target, keep_key=keep_key))
    assert [(hazard.level, saying in hazard.message) for hazard in hazards] == ([(Level.ASK, True)] if saying else [])


@pytest.mark.parametrize(("overflow", "levels"), [("drop-head", [Level.FORCE]), ("reject-publish", [])])
def test_the_room_in_a_target_that_delays_retries_is_not_known(overflow, levels):
    target = vhost({"max-length": 5, "overflow": overflow, "delayed-retry-type": "all", "delayed-retry-min": 1000})
    assert [hazard.level for hazard in safety.check_target(*target, keep_key=True) if hazard] == levels


def test_a_dead_letter_route_that_leads_nowhere_keeps_nothing():
    assert QueueSettings.of(*vhost(KEYED)).keeps_dead_letters
    assert not QueueSettings.of(*vhost(KEYED, bound=[])).keeps_dead_letters
