"""The operator comes to the same statuses on both, so the servers in memory leave out nothing that it reads here."""

from tests.support import on_versions, resource
from tests.support.scaling import fill, worker
from tests.support.topology import put_policy, put_queue

MANIFESTS = [
    resource("Exchange", "events", type="topic", unroutableQueue="lost"),
    resource("Queue", "jobs", deliveryLimit=3, bindings=[{"exchange": "events", "routingKeys": ["a.#"]}]),
    resource("Queue", "classic"),
    resource("Queue", "outranked"),
    resource("Queue", "log", type="stream", maxBytes="1Gi"),
    resource("Binding", "waits", exchange="missing", toQueue="jobs"),
    resource("Policy", "apps", pattern="^app$", definition={"max-length": 5}),
    resource("User", "app", consume=["jobs"]),
    worker("jobs"),
]


@on_versions("4.3")
def test_statuses(agree, world):
    def script(world, same):
        def summary(kind, name):
            status = world.status(kind, name)
            conditions = sorted((c["type"], c["status"], c["reason"], c["message"]) for c in status["conditions"])
            return sorted(status), conditions, status.get("desiredReplicas"), status.get("governs")

        for name in ("classic", "app"):
            put_queue(world, name, "classic")
        put_policy(world, "theirs", "^outranked$", {"max-length": 1}, priority=200)
        world.apply(MANIFESTS[:-1])
        world.wait_ready("Queue", "jobs")
        fill(world, "jobs", 2)
        world.settle(MANIFESTS[-1])
        for manifest in MANIFESTS:
            same.soon(summary, manifest["kind"], manifest["metadata"]["name"])

    agree(script, world)
