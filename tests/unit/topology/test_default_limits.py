import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.api.values import NEWEST
from warren.manifests.layout import Layout
from warren.topology.claims.ownership import resolve_claims
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Entity, Key, Snapshot


def queue(name, **spec):
    return parsed("Queue", name, **spec)


def shovel(**source):
    return parsed("Shovel", "s", source=source, destination={"exchange": "amq.fanout"})


def to(name):
    return {"deadLetter": {"exchange": "", "routingKey": name}}


def through_exchanges(returns_with):
    """Both ways by direct exchanges. The queue `wait` serves whichever queue has this key."""
    return [
        queue("q", deadLetter={"exchange": "retry"}, bindings=[{"exchange": "jobs", "routingKeys": ["q"]}]),
        queue(
            "wait",
            messageTTL="5s",
            deadLetter={"exchange": "jobs", "routingKey": returns_with},
            bindings=[{"exchange": "retry", "routingKeys": ["q"]}],
        ),
        *(parsed("Exchange", name, type="direct") for name in ("jobs", "retry")),
    ]


WAIT = queue("wait", messageTTL="5s", **to("q"))


def limit_in(flow, name):
    limit = flow.settings(name).delivery_limit
    return limit and limit.value


@pytest.mark.parametrize(
    ("resources", "limit"),
    [
        pytest.param([queue("q.dlq"), queue("q")], None, id="another's dead-letter queue has none"),
        pytest.param([queue("q.dlq", deliveryLimit=3), queue("q")], 3, id="a stated limit stands"),
        pytest.param([queue("q.dlq", arguments={"x-delivery-limit": 3}), queue("q")], 3, id="so does an argument"),
        pytest.param([queue("q.dlq")], 20, id="the name alone changes nothing"),
        pytest.param([queue("q.dlq"), queue("q", deadLetter={"enabled": False})], 20, id="no dead letters come"),
        pytest.param([queue("slow"), queue("q", deadLetter={"queue": "slow"})], 20, id="a named one may be for work"),
        pytest.param([queue("q"), shovel(queue="q")], None, id="a Shovel's source has none"),
        pytest.param([queue("q", deliveryLimit=3), shovel(queue="q")], 3, id="a source keeps a stated limit"),
        pytest.param([queue("q"), shovel(queue="q", uriSecretRef={"name": "far"})], 20, id="a source elsewhere"),
        pytest.param([queue("q", **to("wait")), WAIT], None, id="a loop of reject, TTL and return has none"),
        pytest.param([queue("q", deadLetter={"queue": "wait"}), WAIT], None, id="a loop by Warren's route"),
        pytest.param(through_exchanges("q"), None, id="a loop through exchanges"),
        pytest.param(through_exchanges("other"), 20, id="dead letters that go on to another queue"),
        pytest.param([queue("q", **to("end")), queue("end")], 20, id="a route of its own that ends"),
    ],
)
def test_the_operator_and_validate_agree_on_the_default_limit(resources, limit):
    name = resources[0].object_name
    (scope,) = Layout(resources).scopes.values()
    on_broker = Flow(simulated(claims_of(resources), Snapshot()).after, NEWEST)
    assert (limit_in(on_broker, name), limit_in(scope.flow, name)) == (limit, limit)


def test_queues_that_fail_over_to_each_other_stay_unlimited_from_pass_to_pass():
    pair = [queue("a", **to("b")), queue("b", **to("a"))]
    first = claims_of(pair)
    after = simulated(first, Snapshot()).after
    assert limit_in(Flow(after, NEWEST), "a") is None
    assert simulated(claims_of(pair, earlier=first), after).steps == ()


def test_a_loop_through_a_queue_that_no_resource_declares_is_a_finding():
    arguments = {"x-message-ttl": 5000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"}
    wait, work = Entity(Key("queue", "wait"), "classic", arguments), queue("q", **to("wait"))
    result = simulated(claims_of([work]), Snapshot(entities={wait.key: wait}))
    (risk,) = result.risks[work.ref]
    assert risk.reason == "DeadLetterCycle" and "deliveryLimit: -1" in risk.message


def test_a_declared_dead_letter_queue_keeps_its_own_route():
    after = simulated(claims_of([queue("q"), queue("q.dlq")]), Snapshot()).after
    assert Flow(after, NEWEST).dead_letter("q.dlq").queues == {"q.dlq.dlq"}


def test_the_limit_goes_when_a_shovel_comes_and_returns_when_it_goes():
    source, claims, snapshot, limits = queue("q"), claims_of([]), Snapshot(), []
    for resources in ([source], [source, shovel(queue="q")], [source]):
        claims = resolve_claims(resources, claims.broker, earlier=claims)
        snapshot = simulated(claims, snapshot).after
        limits.append(limit_in(Flow(snapshot, NEWEST), "q"))
    assert limits == [20, None, 20]
