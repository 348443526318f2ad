"""Reaching a broker: TLS, prefixes, rights, and what the Broker says when it cannot."""

import json

import pytest

from tests.support import NEWEST, eventually, on_versions, resource, start_rabbitmq
from tests.support.topology import fill, wait_event
from warren.sandbox import free_port
from warren.sandbox.certificates import Authority


def put_pair(world, pair):
    world.put_secret("client", **{"tls.crt": pair.certificate.read_text(), "tls.key": pair.key.read_text()})


def test_mutual_tls_with_a_private_ca_behind_a_path_prefix(make_world, tmp_path):
    ours, theirs, port = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs", "other"), free_port()
    server = ours.issue("server", ["127.0.0.1"])
    settings = {
        "ip": "127.0.0.1",
        "port": port,
        "cacertfile": ours.certificate,
        "certfile": server.certificate,
        "keyfile": server.key,
        "verify": "verify_peer",
        "fail_if_no_peer_cert": "true",
    }
    config = [f"management.ssl.{key} = {value}" for key, value in settings.items()]
    with start_rabbitmq(config=config, path_prefix="/mq") as rabbitmq:
        world = make_world(rabbitmq, broker={"managementUrl": (url := f"https://127.0.0.1:{port}/mq")})
        world.wait_reason("Broker", "default", "TLSFailed", saying="certificate")

        world.put_secret("ca", **{"ca.crt": ours.certificate.read_text()})
        tls = {"caSecretRef": {"name": "ca"}}
        world.apply(world.broker(managementUrl=url, tls=tls))
        eventually(lambda: "clientCertSecretRef" in (world.condition("Broker", "default") or {})["message"])

        tls["clientCertSecretRef"] = {"name": "client"}
        put_pair(world, ours.issue("first"))
        world.settle(world.broker(managementUrl=url, tls=tls), resource("Queue", "jobs"))

        world.put_secret("ca", **{"ca.crt": theirs.certificate.read_text()})
        world.wait_reason("Broker", "default", "TLSFailed", saying="caSecretRef")
        world.wait_reason("Queue", "jobs", "BrokerUnavailable", saying="TLSFailed")
        world.put_secret("ca", **{"ca.crt": "not a certificate"})
        world.wait_reason("Broker", "default", "TLSFailed", saying="no PEM certificate")

        put_pair(world, ours.issue("second"))
        world.put_secret("ca", **{"ca.crt": ours.certificate.read_text()})
        world.wait_ready("Queue", "jobs")

        for wrong, reason, words in (
            (url.replace("127.0.0.1", "localhost"), "TLSFailed", "mismatch"),
            (url.removesuffix("/mq"), "NotRabbitMQ", "path prefix"),
        ):
            world.apply(world.broker(managementUrl=wrong, tls=tls))
            world.wait_reason("Broker", "default", reason, saying=words)
        assert "PRIVATE KEY" not in world.operator_log()


def test_the_broker_says_why_it_is_not_ready(make_world):
    world = make_world(broker={"credentialsSecretRef": {"name": "login", "passwordKey": "pw"}})
    world.wait_reason("Broker", "default", "SecretMissing", saying="does not exist")
    world.put_secret("login", username=world.rabbitmq.username)
    world.wait_reason("Broker", "default", "SecretMissing", saying="'pw'")
    world.put_secret("login", username=world.rabbitmq.username, pw="a-wrong-secret")
    assert "white space" not in world.wait_reason("Broker", "default", "Unauthorized")["message"]
    world.put_secret("login", username=world.rabbitmq.username, pw=f"{world.rabbitmq.password}\n")
    world.wait_reason("Broker", "default", "Unauthorized", saying="password has a line break")
    world.put_secret("login", username=f"{world.rabbitmq.username} ", pw=world.rabbitmq.password)
    world.wait_reason("Broker", "default", "Unauthorized", saying="user name has stray white space")
    for url, reason in (
        (f"http://127.0.0.1:{free_port()}", "Unreachable"),
        (f"{world.rabbitmq.management_url}/wrong", "NotRabbitMQ"),
        (world.rabbitmq.amqp_url.replace("amqp", "http"), "NotRabbitMQ"),
        ("http://127.0.0.1:99999", "Unreachable"),
    ):
        world.apply(world.broker(managementUrl=url))
        world.wait_reason("Broker", "default", reason)
    world.settle(world.broker())
    assert world.status("Broker", "default")["version"].startswith(f"{world.rabbitmq.version}.")
    told = world.operator_log() + json.dumps(world.items("Event")) + world.operator.metrics()
    assert "a-wrong-secret" not in told and world.rabbitmq.password not in told


@on_versions()
def test_missing_permissions_fail_only_what_needs_them(make_world):
    world = make_world(broker=False)
    username, password = world.new_user()
    world.api.put("permissions", world.vhost, username, configure="^(?!secret)", write=".*", read=".*")
    world.put_secret("rabbitmq", username=username, password=password)
    closed = world.new_vhost()
    world.apply(resource("Queue", "secret"), resource("Queue", "closed", vhost=closed), resource("User", "app"))
    world.settle(world.broker(), resource("Queue", "open"))
    world.wait_reason("Queue", "secret", "Rejected", saying="refused")
    world.wait_reason("Queue", "closed", "Waiting", saying="no permissions")
    world.wait_reason("User", "app", "Rejected", saying="administrator")
    assert world.condition("Broker", "default")["status"] == "True"


@pytest.mark.parametrize("version", ["3.13", NEWEST])
def test_statistics_may_be_disabled(make_world, version):
    config = ["management.disable_stats = true", "management_agent.disable_metrics_collector = true"]
    with start_rabbitmq(version, config=config) as rabbitmq:
        world = make_world(rabbitmq)
        world.settle(resource("Vhost", world.vhost), resource("User", "app"), resource("Queue", "jobs"))
        world.settle(resource("Queue", "idle", deletionPolicy="IfIdle"))
        world.delete("Queue", "idle")
        fill(world, "jobs.dlq", 2)
        eventually(lambda: world.status("Queue", "jobs")["deadLetters"] == 2)
        wait_event(world, "idle", "Deleted")
