import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.api.values import NEWEST
from warren.manifests.layout import Layout
from warren.topology.claims.ownership import resolve_claims
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Snapshot


def queue(name, **spec):
    return parsed("Queue", name, **spec)


def shovel(**source):
    return parsed("Shovel", "s", source=source, destination={"exchange": "amq.fanout"})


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
    ],
)
def test_the_operator_and_validate_agree_on_the_default_limit(resources, limit):
    name = resources[0].object_name
    (scope,) = Layout(resources).scopes.values()
    on_broker = Flow(simulated(claims_of(resources), Snapshot()).after, NEWEST)
    assert (limit_in(on_broker, name), limit_in(scope.flow, name)) == (limit, limit)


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
