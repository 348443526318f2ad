"""RabbitMQ accepts these and does nothing with them, so status and `validate` have to say so."""

import pytest

from tests.support.topology import claims_of, parsed, simulated
from warren.manifests.layout import Layout
from warren.manifests.lint import Severity, check
from warren.topology import kinds
from warren.topology.kinds.federationupstream import UPSTREAMS
from warren.topology.kinds.links import Link
from warren.topology.model.objects import Key, Snapshot

NORTH = Snapshot(objects={Key(UPSTREAMS.name, "north"): Link("/", {})})
FEDERATED = {
    "Exchange": lambda keys: parsed("Exchange", "prices", type="topic", extraPolicy=keys),
    "Queue": lambda keys: parsed("Queue", "prices", extraPolicy=keys),
    "Policy": lambda keys: parsed("Policy", "prices", pattern="^prices$", definition=keys),
}


def verdict_on(resource, *others, snapshot=NORTH):
    return simulated(claims_of([resource, *others]), snapshot).outcomes[resource.ref].verdict


def validated(*resources):
    upstream = parsed("FederationUpstream", "north", uriSecretRef={"name": "north"})
    return [(each.severity, each.problem.message) for each in check(Layout([*resources, upstream]))]


@pytest.mark.parametrize("kind", FEDERATED)
def test_a_misspelt_upstream_is_waited_for_and_reported(kind):
    resource = FEDERATED[kind]({"federation-upstream": "nroth"})
    verdict, ((severity, message),) = verdict_on(resource), validated(resource)
    assert verdict.reason == "Waiting" and "upstream 'nroth' does not exist" in verdict.message
    assert severity is Severity.DANGLING and "did you mean 'north'?" in message


@pytest.mark.parametrize("kind", FEDERATED)
def test_an_upstream_that_exists_is_read_and_accepted(kind):
    resource = FEDERATED[kind]({"federation-upstream": "north"})
    assert UPSTREAMS in kinds.types_read_in_a_vhost(())
    assert (verdict_on(resource).reason, validated(resource)) == ("Ready", [])


@pytest.mark.parametrize(("name", "expected"), [("all", []), ("north", [Severity.WARNING])])
def test_validate_warns_of_an_unknown_upstream_set(name, expected):
    assert [each for each, _ in validated(FEDERATED["Exchange"]({"federation-upstream-set": name}))] == expected


@pytest.mark.parametrize(
    ("queues", "said"),
    [
        pytest.param([parsed("Queue", "a")], True, id="Warren's outranks it everywhere"),
        pytest.param([parsed("Queue", "a"), parsed("Queue", "b", managePolicy=False)], False, id="it governs one"),
        pytest.param([], False, id="its queues may come later"),
    ],
)
def test_a_policy_that_governs_nothing_says_so(queues, said):
    policy = parsed("Policy", "ttl", pattern="^[ab]$", definition={"max-length": 5})
    assert ("governs nothing" in verdict_on(policy, *queues).message) is said
    assert ["governs nothing" in message for _, message in validated(policy, *queues)] == ([True] if said else [])
