"""What Warren leaves on brokers and in statuses. Later releases have to find it, so it must not change unnoticed."""

from tests.support.topology import claims_of, parsed, simulated
from warren.topology.kinds import accounts
from warren.topology.model.objects import Binding, Key, Snapshot


def test_policies_exchanges_and_bindings():
    resources = [parsed("Queue", "a.b"), parsed("Exchange", "x", type="topic", unroutableQueue="lost")]
    made = simulated(claims_of(resources, id="ns.default"), Snapshot()).after
    assert {name: policy.pattern for name, policy in made.policies.items() if policy.apply_to != "exchanges"} == {
        "warren:ns.default:530439c9e146:0": r"^(?:a\.b)\z",
        "warren:ns.default:eec1310dfeec:0": r"^(?:a\.b\.dlq|lost)\z",
    }
    assert set(made.bindings) == {
        Binding("warren.dlx.0", Key("queue", "a.b.dlq"), "", '{"x-last-death-queue":"a.b","x-match":"all-with-x"}'),
        Binding("warren.alternate.ns.default:lost", Key("queue", "lost")),
    }


def test_a_binding_in_a_status():
    held = {"exchange": "x", "toExchange": "y", "routingKey": "k", "arguments": {"n": 1}}
    assert Binding.from_status(held) == Binding("x", Key("exchange", "y"), "k", '{"n":1}')
    assert Binding.from_status(held).for_status() == held


def test_the_mark_on_a_user():
    assert accounts.mark("ns.default", "shop") == "warren:ns.default:shop"
    assert accounts.marked_by(["monitoring", "warren:ns.default:shop"]) == ("ns.default", "shop")
