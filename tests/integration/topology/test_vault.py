"""The real Vault issues and revokes the Broker's login. The test copies it into the Secret, as a syncer would."""

import json
import os
import secrets

import pytest

from tests.support import eventually, resource
from warren.sandbox import Process, free_port, programs
from warren.sandbox.ports import LOOPBACK
from warren.sandbox.process import clean_environment
from warren.sandbox.web import Endpoint

pytestmark = pytest.mark.skipif(not os.environ.get("WARREN_VAULT"), reason="`make vault` runs it")


@pytest.fixture
def vault(tmp_path, rabbitmq):
    """Its HTTP API, with the RabbitMQ secrets engine at rabbitmq/."""
    program, address, token = programs.conda("vault-2", "vault=2") / "bin/vault", free_port(), secrets.token_hex(16)
    command = [program, "server", "-dev", "-dev-no-store-token", f"-dev-listen-address={LOOPBACK}:{address}"]
    env = clean_environment() | {"HOME": str(tmp_path), "VAULT_DEV_ROOT_TOKEN_ID": token}
    api = Endpoint(f"http://{LOOPBACK}:{address}", f"Bearer {token}")
    with Process("vault", command, log=tmp_path / "vault.log", env=env) as server:
        server.wait_until(lambda: api.answers("/v1/sys/mounts"))
        api.request("POST", "/v1/sys/mounts/rabbitmq", {"type": "rabbitmq"})
        login = {"username": rabbitmq.username, "password": rabbitmq.password}
        api.request("POST", "/v1/rabbitmq/config/connection", {"connection_uri": rabbitmq.management_url, **login})
        yield api


def test_logins_that_vault_issues_and_revokes_reach_warren_with_no_gap(make_world, vault):
    world = make_world(broker=False)
    vhosts = json.dumps({world.vhost: dict.fromkeys(("configure", "write", "read"), ".*")})
    vault.request("POST", "/v1/rabbitmq/roles/warren", {"tags": "policymaker,monitoring", "vhosts": vhosts})

    def issue():
        lease = vault.request("GET", "/v1/rabbitmq/creds/warren")
        world.put_secret("rabbitmq", **lease["data"])
        return lease

    lease = issue()
    template = {"spec": {"containers": [{"name": "app", "image": "app"}]}}
    world.settle(
        world.broker(resyncInterval="1h"),  # No resync comes to the rescue.
        resource("Queue", "jobs"),
        resource("Worker", "app", queueRefs=[{"name": "jobs"}], template=template, messagesPerReplica=1),
    )
    names = {"Broker": "default", "Queue": "jobs", "Worker": "app"}
    ready_since = {kind: world.condition(kind, name)["lastTransitionTime"] for kind, name in names.items()}
    for number in range(1, 6):
        old, lease = lease, issue()
        vault.request("PUT", "/v1/sys/leases/revoke", {"lease_id": old["lease_id"], "sync": True})
        assert world.api.find("users", old["data"]["username"]) is None
        world.amqp.publish("jobs")
        world.settle(resource("Queue", "jobs", deliveryLimit=number))
        eventually(lambda number=number: world.replicas("app") == number)
    assert {kind: world.condition(kind, name)["lastTransitionTime"] for kind, name in names.items()} == ready_since
    assert not [event["message"] for event in world.items("Event") if event["type"] == "Warning"]
