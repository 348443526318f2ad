"""The rules that compare an edit with what is stored, as `warren plan` applies them."""

import pytest

from tests.support.topology import parsed
from warren.api import crd
from warren.api.kinds import KINDS
from warren.api.resource import refused_edits


@pytest.mark.parametrize(
    ("kind", "old", "new", "field"),
    [
        ("Queue", {}, {"name": "r"}, None),
        ("Queue", {}, {"name": "other"}, "name"),
        ("Queue", {}, {"vhost": "/"}, "vhost"),
        ("Queue", {}, {"brokerRef": {"name": "default"}}, None),
        ("Queue", {}, {"brokerRef": {"namespace": "ns"}}, "brokerRef"),
        ("User", {}, {"name": "ns.r"}, "name"),
        ("SuperStream", {}, {"partitions": 4}, None),
        ("SuperStream", {"partitions": 4}, {}, "partitions"),
        ("SuperStream", {"partitions": 2}, {"routingKeys": ["0", "1"]}, "routingKeys"),
        ("SuperStream", {"routingKeys": ["a"]}, {}, "routingKeys"),
        ("SuperStream", {"routingKeys": ["a"]}, {"routingKeys": ["a", "b"]}, None),
        ("SuperStream", {"routingKeys": ["a"]}, {"routingKeys": ["b", "a"]}, "routingKeys"),
    ],
)
def test_an_edit_is_refused_as_by_the_api_server(kind, old, new, field):
    problems = refused_edits(parsed(kind, "r", **old), parsed(kind, "r", **new))
    assert [problem.path[1] for problem in problems] == ([field] if field else [])


@pytest.mark.parametrize("kind", KINDS.values(), ids=str)
def test_each_rule_that_looks_at_the_stored_resource_has_its_python_form(kind):
    def count(schema):
        if isinstance(schema, dict):
            return ("oldSelf" in str(schema.get("rule"))) + sum(map(count, schema.values()))
        return sum(map(count, schema)) if isinstance(schema, list) else 0

    assert count(crd.definition(kind)) == sum(bool(rule.allows_edit) for rule in (*kind.rules, *kind.spec.rules))
