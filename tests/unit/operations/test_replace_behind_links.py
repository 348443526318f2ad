"""`warren replace` foresees when the operator would not let a link feed the new queue."""

import asyncio

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.api.risks import ACCEPT_RISK
from warren.operations.replace import checks
from warren.topology.kinds import expand
from warren.topology.model.objects import Snapshot

BINDINGS = [{"exchange": "orders", "routingKeys": ["#"]}]


def obstacle(**new):
    source = {"queue": "inbox", "uriSecretRef": {"name": "far"}}
    resources = [
        parsed("Exchange", "orders", type="topic"),
        parsed("Queue", "jobs", type="classic", bindings=BINDINGS),
        parsed("Shovel", "mover", source=source, destination={"exchange": "orders"}),
    ]
    claims = claims_of(resources, version=(4, 2, 5))
    queue = parsed("Queue", "jobs", bindings=BINDINGS, **new)
    entity = expand(queue, claims.broker).main.entity
    return asyncio.run(checks.forecast(queue, claims.broker, simulated(claims, Snapshot()).after, entity)).obstacle


@pytest.mark.parametrize("limit", [{"maxLength": 9000}, {"arguments": {"x-max-length": 9000}}])
def test_a_new_queue_that_would_refuse_a_shovels_messages_is_refused_beforehand(limit):
    assert f"{ACCEPT_RISK}: ShovelDiscards" in obstacle(**limit)


def test_the_queue_may_accept_that_risk():
    assert obstacle(maxLength=9000, metadata={"annotations": {ACCEPT_RISK: "ShovelDiscards"}}) is None


def test_a_new_queue_with_no_limit_gets_the_shovels_messages():
    assert obstacle() is None
