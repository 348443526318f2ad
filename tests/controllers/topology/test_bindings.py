"""Warren can always find the bindings that it made."""

from tests.support import resource


def test_a_binding_is_on_record_before_it_is_made(watched, proxy):
    watched.settle(resource("Queue", "q"))
    records = []
    proxy.before(lambda _: records.append(watched.status("Binding", "b").get("bindings")), method="POST", path="amq")
    watched.settle(resource("Binding", "b", exchange="amq.direct", toQueue="q", routingKeys=["k"]))
    assert records == [[{"exchange": "amq.direct", "toQueue": "q", "routingKey": "k"}]]
