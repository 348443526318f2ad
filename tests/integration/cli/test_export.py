"""A RabbitMQ that boots from `warren export` of the examples works as they say, and leaves the operator no work."""

import json
import re

import pytest
import yaml

from tests.support import HttpProxy, eventually, forked, on_versions, resource, start_rabbitmq
from tests.support.amqp import Amqp
from tests.support.topology import SOAK
from warren.sandbox.kubeapi import documents
from warren.sandbox.process import clean_environment
from warren.sandbox.rabbitmq import LINK_PLUGINS
from warren.sandbox.workers import example

EXAMPLES = ("application", "direct", "fanout", "federation", "headers", "policy", "shovel", "super-stream", "topic")
MORE = [
    resource("Queue", "patient", retry={"delays": ["100ms"]}),
    resource("Queue", "copies"),
    resource("Shovel", "copy", source={"exchange": "amq.topic", "routingKey": "copy"}, destination={"queue": "copies"}),
    resource("Policy", "cap", operator=True, pattern="^capped$", definition={"max-length": 5}),
    resource("Vhost", "spare", defaultQueueType="quorum", tags=["a"], description="Spare", limits={"maxQueues": 3}),
    resource("User", "careful", limits={"maxChannels": 5}, topicPermissions=[{"exchange": "amq.topic", "write": "a"}]),
]


def printed(*args, input=""):
    done = forked.run(args, clean_environment(), input)
    assert done.returncode == 0, done.stderr
    return done.stdout


def topology(rabbitmq):
    queues = rabbitmq.api.get("queues", "/", disable_stats="true")
    policies = {each["name"]: each["definition"] for each in rabbitmq.api.get("policies", "/")}
    return {q["name"]: (q["type"], q.get("policy")) for q in queues}, policies, len(rabbitmq.api.get("bindings", "/"))


@pytest.mark.slow
@on_versions("3.13", "4.3", *(["4.2"] if SOAK else []))
def test_a_broker_boots_from_the_export_of_the_examples(make_world, plane, rabbitmq_version, tmp_path):
    names = [*EXAMPLES, *(["work-queue"] if rabbitmq_version == "4.3" else [])]
    texts = [example(f"{name}.yaml").read_text() for name in names]
    manifests = [each for text in texts for each in documents(text) if each["kind"] != "Worker"] + MORE
    namespace = f"export-{rabbitmq_version.replace('.', '-')}"
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    options = ["-n", namespace, "--rabbitmq", rabbitmq_version, "--admin", "admin:sesame"]
    file = tmp_path / "definitions.json"
    file.write_text(printed("export", tmp_path / "all.yaml", *options))

    config = ["definitions.import_backend = local_filesystem", f"definitions.local.path = {file}"]
    with (
        start_rabbitmq(rabbitmq_version, plugins=LINK_PLUGINS, config=config, password="sesame") as rabbitmq,
        HttpProxy(rabbitmq.management_url) as proxy,
    ):
        amqp, promised = Amqp(rabbitmq.uri()), {"invoices-v2": 1, "copies": 1, "patient.dlq": 1}
        for text in texts:
            for flags, destinations in re.findall(r"^# +(--.*?) +-> (.*)$", text, re.MULTILINE):
                key, headers = re.findall(r"--key (\S+)", flags), dict(re.findall(r"--header (\S+)=(\S+)", flags))
                exchange = re.search(r"producer\.py --exchange (\S+)", text)[1]
                amqp.publish(key[0] if key else "", exchange=exchange, headers=headers, mandatory=False)
                for name in destinations.split(", ") if destinations != "returned to the producer" else ():
                    promised[name] = promised.get(name, 0) + 1
        amqp.publish("legacy-invoices")
        amqp.publish("copy", exchange="amq.topic")
        amqp.publish("patient")
        consumer = amqp.consume("patient")
        for _ in range(2):
            consumer.next().reject(requeue=False)
        queues = [each["name"] for each in rabbitmq.api.get("queues", "/") if each["type"] != "stream"]
        eventually(lambda: {name: count for name in queues if (count := amqp.ready(name))} == promised)
        amqp.close()
        booted = topology(rabbitmq)

        world = make_world(rabbitmq, broker=False)
        world.new_namespace(namespace)
        world.put_secret("rabbitmq", namespace, username="admin", password="sesame")
        world.put_secret("europe-broker", namespace, uri=rabbitmq.uri("spare"))
        world.apply(*manifests, namespace=namespace)
        world.apply(world.broker(managementUrl=proxy.url, id=None, defaultVhost=None), namespace=namespace)
        for each in manifests:
            world.wait_ready(each["kind"], each["metadata"]["name"], namespace)
        # A pass that writes first declares a binding that exists. On 3.13 it applies policies afresh to unbound queues.
        allowed = ["users/", "parameters/federation-upstream/", "global-parameters/", "bindings/"]
        allowed += ["parameters/shovel/", "policies/"] if rabbitmq_version == "3.13" else []
        written = {request.path.removeprefix("/api/") for request in proxy.writes}
        assert [path for path in written if not path.startswith(tuple(allowed))] == []
        assert sum(path.startswith("global-parameters/") for path in written) == 1
        assert topology(rabbitmq) == booted

        # The broker now federates from a vhost of its own, so its export has what a link keeps on an upstream.
        eventually(lambda: rabbitmq.api.get("queues", "spare"))
        imported = printed("import", "-", input=json.dumps(rabbitmq.api.get("definitions")))
        assert not re.search(r"federation: |warren[.:](dlx|retry|return|alternate|wait|shovel|exchanges)", imported)
