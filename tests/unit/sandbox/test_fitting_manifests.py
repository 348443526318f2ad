"""What the sandbox makes of a user's manifests, containers and plugins."""

import base64
from types import SimpleNamespace

import pytest
import yaml

from tests.support import resource
from warren.manifests.loading import load_valid
from warren.sandbox import SandboxError
from warren.sandbox.applying import Setup
from warren.sandbox.containers import command_of, environment_of
from warren.sandbox.plugins import Plugins

RABBITMQ = SimpleNamespace(
    username="u", password="p", management_url="http://127.0.0.1:1", amqp_url="amqp://127.0.0.1:2"
)
STORED = {
    ("Secret", "login"): {"data": {"uri": base64.b64encode(b"amqp://x").decode()}},
    ("ConfigMap", "settings"): {"data": {"LEVEL": "debug"}},
}
API = SimpleNamespace(find=lambda kind, name, _: STORED.get((kind, name)))


def setup_of(tmp_path, *manifests):
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    setup = Setup.of(load_valid([tmp_path]), RABBITMQ)
    brokers = (each for each in setup.prerequisites if each["kind"] == "Broker")
    return setup, {f"{each['metadata']['namespace']}/{each['metadata']['name']}": each["spec"] for each in brokers}


def test_a_broker_in_the_files_leads_to_the_sandbox_and_keeps_its_vhost(tmp_path):
    broker = resource("Broker", "default", rabbitmqClusterRef={"name": "live"}, tls={}, defaultVhost="shop")
    setup, brokers = setup_of(tmp_path, broker, resource("Queue", "a"), resource("Queue", "b", vhost="other"))
    spec = brokers["default/default"]
    assert (spec["managementUrl"], spec["defaultVhost"]) == (RABBITMQ.management_url, "shop")
    assert not spec.keys() & {"rabbitmqClusterRef", "tls"}
    assert (setup.default_vhost, setup.vhosts) == ("shop", {"shop", "other"})


def test_a_broker_that_is_only_named_is_made_and_allows_those_who_name_it(tmp_path):
    shared = {"brokerRef": {"name": "shared", "namespace": "platform"}, "metadata": {"namespace": "shop"}}
    setup, brokers = setup_of(tmp_path, resource("Queue", "a", vhost="v", **shared), resource("Vhost", "v"))
    assert brokers["platform/shared"]["allow"][0]["namespaces"] == ["shop"] and not setup.vhosts
    namespaces = [each["metadata"]["name"] for each in setup.prerequisites if each["kind"] == "Namespace"]
    assert namespaces == ["default", "platform", "shop"]


def test_a_container_gets_its_variables_and_command_as_from_a_kubelet():
    container = {
        "envFrom": [{"configMapRef": {"name": "settings"}, "prefix": "LOG_"}],
        "env": [
            {"name": "URL", "valueFrom": {"secretKeyRef": {"name": "login", "key": "uri"}}},
            {"name": "ABSENT", "valueFrom": {"secretKeyRef": {"name": "none", "key": "k", "optional": True}}},
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "BOTH", "value": "$(POD) at $(URL)"},
        ],
        "command": ["work", "$(LOG_LEVEL)"],
        "args": ["$$(POD)", "$(UNKNOWN)"],
    }
    variables = environment_of(API, container, "default", "pod-1")
    assert variables == {"LOG_LEVEL": "debug", "URL": "amqp://x", "POD": "pod-1", "BOTH": "pod-1 at amqp://x"}
    assert command_of(container, variables) == ["work", "debug", "$(POD)", "$(UNKNOWN)"]


def test_what_a_container_lacks_is_named():
    missing = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "url"}}}]}
    with pytest.raises(SandboxError, match="no Secret 'login' with the key 'url'"):
        environment_of(API, missing, "default", "pod-1")
    with pytest.raises(SandboxError, match="has no command"):
        command_of({"args": ["only"]}, {})


def test_a_plugin_s_listeners_are_on_loopback_and_a_misspelt_one_is_named(tmp_path, monkeypatch):
    for name in ("rabbitmq_web_mqtt-4.3.6", "rabbitmq_stream-4.3.6"):
        (tmp_path / "plugins" / name).mkdir(parents=True)
    monkeypatch.setattr("warren.sandbox.programs.rabbitmq", lambda _: SimpleNamespace(scripts=tmp_path / "sbin"))
    plugins = Plugins.of(["web_mqtt"], "4.3")
    assert plugins.names == ["rabbitmq_web_mqtt"] and "web_mqtt.tcp.ip = 127.0.0.1" in plugins.config
    assert f"mqtt.listeners.tcp.1 = 127.0.0.1:{plugins.ports['mqtt']}" in plugins.config
    with pytest.raises(SandboxError, match="Did you mean rabbitmq_stream"):
        Plugins.of(["rabbitmq_streams"], "4.3")
