"""The live drawing, on a broker that has just what the resources declare, and some bindings besides."""

from dataclasses import replace

import pytest

from tests.support import resource
from warren.api.resource import parse
from warren.diagnosis.facts import Depth, Facts, Layout, VhostReading
from warren.diagnosis.report import Diagnosis
from warren.manifests.layout import Layout as Declared
from warren.operations.diagnose.details import settings_in_effect
from warren.operations.diagnose.drawing import Drawings
from warren.scaling.observation import VhostId
from warren.topology.flow.graph import Flow
from warren.topology.model.objects import Binding, Key, Policy


def bound(*pairs):
    return [{"exchange": exchange, "routingKeys": [key]} for exchange, key in pairs]


RESOURCES = [
    parse(each)
    for each in (
        resource("Broker", "default", managementUrl="http://mq:15672", credentialsSecretRef={"name": "mq"}),
        resource("Exchange", "orders", type="topic", unroutableQueue="lost"),
        resource("Exchange", "europe", type="topic"),
        resource("Binding", "europe", exchange="orders", toExchange="europe", routingKeys=["eu.#"]),
        resource("Queue", "paid", retry={"delays": ["1s"]}, bindings=bound(("orders", "us.*"), ("europe", "*.paid"))),
        resource("Queue", "old", maxLength=50, bindings=bound(("orders", "old"))),
        resource("Shovel", "retire", source={"queue": "old"}, destination={"queue": "paid"}),
        resource("Worker", "cashier", queueRefs=[{"name": "paid"}], scaleTargetRef={"name": "cashier"}),
    )
]
(SCOPE,) = Declared(RESOURCES).scopes.values()


def flow_with(**changes):
    return Flow(replace(SCOPE.flow.snapshot, **changes), SCOPE.flow.version)


def draw(*, with_undeclared=True):
    flow = flow_with(bindings={**SCOPE.flow.snapshot.bindings, Binding("europe", Key("queue", "theirs"), "eu.spy"): ""})
    reading = VhostReading(Layout(flow), {"paid": Depth(3, 1, 2)})
    facts = Facts({each.ref: each for each in RESOURCES}, {VhostId(RESOURCES[0].ref, "/"): reading})
    return Drawings(with_undeclared=with_undeclared).of(facts, Diagnosis(), "default/default", "/")


def test_it_has_depths_and_none_of_warrens_plumbing():
    nodes = {node.name: node.messages for node in draw().nodes}
    assert nodes.keys() == {"orders", "europe", "paid", "old", "lost", "paid.dlq", "old.dlq", "cashier", "theirs"}
    assert (nodes["paid"], nodes["old"]) == (6, None)


@pytest.mark.parametrize(
    ("key", "steps"),
    [
        pytest.param("eu.paid", {"orders europe", "europe paid", "paid cashier"}, id="only the binding that matches"),
        pytest.param("eu.sent", {"orders europe"}, id="a match that leads nowhere is not unroutable"),
        pytest.param("asia", {"orders lost"}, id="unroutable"),
        pytest.param("old", {"orders old", "old paid"}, id="on through a shovel"),
    ],
)
def test_a_trace_lights_the_edges_that_the_message_takes(key, steps):
    drawing = draw()
    lit = [drawing.edges[index] for index in drawing.trace("orders", key, {}).edges]
    assert {f"{drawing.by_id[edge.start].name} {drawing.by_id[edge.end].name}" for edge in lit} == steps


def test_a_tenant_is_not_told_the_name_of_a_queue_that_it_does_not_declare():
    drawing = draw(with_undeclared=False)
    trace = drawing.trace("orders", "eu.spy", {})
    assert "theirs" not in repr((drawing.nodes, drawing.edges, trace))
    assert trace.notes == ["It reaches 1 queue that no resource here declares."]


def test_a_setting_is_shown_with_the_source_that_wins():
    flow = flow_with(operator_policies={"cap": Policy("cap", ".*", "queues", 0, {"max-length": 10})})
    queue = next(each for each in RESOURCES if each.name == "old")
    shown = {each.name: (each.value, each.source) for each in settings_in_effect(flow, queue)}
    assert shown["max-length"] == ("10", "operator policy 'cap'")
