"""An operator beside the CRDs, the roles or the Lease of another version."""

import pytest

from tests.support import eventually, resource, stays
from tests.support.memory import World
from warren.api import crd
from warren.api.kinds import QUEUE
from warren.kube.lease import FORMAT
from warren.runtime.leader import LEASE_SECONDS


@pytest.fixture
def world(plane, rabbitmq):
    """With a Queue to make, and no operator yet."""
    world = World(plane, rabbitmq)
    world.apply(resource("Queue", "jobs"))
    return world


def assert_waits(world, operator, saying):
    eventually(lambda: saying in operator.output(), explain=operator.output)
    stays(lambda: world.queue("jobs") is None, 4 * LEASE_SECONDS)


@pytest.mark.parametrize(
    ("status", "saying"),
    [
        pytest.param(404, "shovels.warren.dev is not installed. Apply the CRDs of this version", id="a CRD"),
        pytest.param(403, "Apply the roles of this version", id="a right"),
    ],
)
def test_an_operator_names_what_it_lacks_and_waits_for_it(memory, kube_proxy, world, status, saying):
    kube_proxy.reply(status, path="/shovels")
    assert_waits(world, memory.operator(kube_proxy.url), saying)
    kube_proxy.heal()
    world.wait_ready("Queue", "jobs")


def test_an_operator_waits_while_a_crd_would_drop_what_it_records(memory, plane, world):
    older = crd.definition(QUEUE)
    del older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["ownership"]
    plane.install_crds([older])
    assert_waits(world, memory.operator(plane.url), "they lack Queue.status.ownership")
    plane.install_crds([crd.definition(QUEUE)])
    world.wait_ready("Queue", "jobs")


def lease(holder, annotations):
    metadata = {"name": "warren", "annotations": annotations}
    spec = {"holderIdentity": holder, "leaseDurationSeconds": LEASE_SECONDS}
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}


def contender(memory, world):
    return memory.operator(world.plane.url, leader_elect=True, lease=f"{world.namespace}/warren")


@pytest.mark.parametrize("holder", ["killed", ""])
def test_an_operator_never_leads_after_a_newer_one(memory, world, holder):
    world.apply(lease(holder, {"warren.dev/format": str(FORMAT + 1)}))
    assert_waits(world, contender(memory, world), "A newer Warren has held")


def test_the_lease_never_looks_free_to_an_older_release(memory, world):
    """Those take a Lease that has no holder, or that has not changed for as long as it says it lasts."""

    def is_closed():
        spec = world.get("Lease", "warren")["spec"]
        return spec["holderIdentity"] and spec["leaseDurationSeconds"] > 50 * 365 * 86400

    world.apply(lease("an older operator that was killed", {}))
    for turn, end in enumerate(("kill", "stop", "stop")):
        operator = contender(memory, world)
        world.settle(resource("Queue", f"turn{turn}"))
        assert is_closed()
        getattr(operator, end)()
        assert is_closed()
