"""An imported topology behaves as the original does, on another broker and on top of the original.

The original is loaded as its authors would load it. What is in effect is read from the brokers, and
worked out here without the importer's help.
"""

import json
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import yaml

from tests.support import NEWEST, eventually, forked, on_versions
from warren.sandbox import HttpError
from warren.sandbox.process import clean_environment
from warren.topology.policies.streams import SEGMENT_SIZE

OWN = Path(__file__).parents[2] / "topologies"
REAL = Path(__file__).parents[4] / "shared" / "real-topologies"

UNLIMITED = (-1, 2**31 - 1)
SMALLER_WINS = ("message-ttl", "max-length", "max-length-bytes", "expires", "delivery-limit")
SECONDS = {"s": 1, "m": 60, "h": 3600, "D": 86400}


def load_definitions(world, file):
    definitions = json.loads(file.read_text())
    topology = {key: definitions.get(key, []) for key in ("policies", "queues", "exchanges", "parameters")}
    world.api.post("definitions", world.vhost, **topology)
    # One by one: the broker stops at the first binding to a missing queue, and its order is its own.
    for binding in definitions["bindings"]:
        bind(
            world,
            binding["source"],
            binding["destination_type"],
            binding["destination"],
            binding["routing_key"],
            binding,
        )


def load_as_the_topology_operator(world, file):
    specs = defaultdict(list)
    for manifest in yaml.safe_load_all(file.read_text()):
        if manifest["apiVersion"].startswith("rabbitmq.com/"):
            specs[manifest["kind"]].append(manifest["spec"])
    for spec in specs["Policy"]:
        fields = {"apply-to": spec.get("applyTo", "all"), "priority": spec.get("priority", 0)}
        world.api.put(
            "policies", world.vhost, spec["name"], pattern=spec["pattern"], definition=spec["definition"], **fields
        )
    for spec in specs["Exchange"]:
        fields = {"type": spec.get("type", "direct"), "arguments": spec.get("arguments", {})}
        world.api.put("exchanges", world.vhost, spec["name"], durable=spec["durable"], **fields)
    for spec in specs["Queue"]:
        arguments = spec.get("arguments", {}) | ({"x-queue-type": spec["type"]} if "type" in spec else {})
        world.api.put("queues", world.vhost, spec["name"], durable=spec.get("durable", True), arguments=arguments)
    for spec in specs["Binding"]:
        bind(world, spec["source"], spec["destinationType"], spec["destination"], spec.get("routingKey", ""), spec)


def bind(world, source, kind, destination, key, entry):
    try:
        path = ("bindings", world.vhost, "e", source, kind[0], destination)
        world.api.post(*path, routing_key=key, arguments=entry.get("arguments", {}))
    except HttpError as error:
        if error.status != 404:
            raise


def imported(file, version, code=0, *options):
    done = forked.run(["import", file, "--rabbitmq", version, *options], clean_environment())
    assert done.returncode == code, done.stderr
    return list(yaml.safe_load_all(done.stdout))


def apply(world, manifests):
    """Into the world's own vhost and namespace, as the broker and the control plane are shared."""
    moved = []
    for manifest in json.loads(json.dumps(manifests)):
        manifest["metadata"].pop("namespace", None)
        spec = manifest.get("spec", {})
        spec.pop("vhost", None)
        if manifest["kind"] == "Worker":
            for reference in (*spec.get("queueRefs", ()), *spec.get("queues", ())):
                reference.pop("namespace", None)
                reference.pop("vhost", None)
            world.apply(deployment(spec["scaleTargetRef"]["name"]))
        if manifest["kind"] != "Vhost":
            moved.append(manifest)
    world.settle(moved)


def deployment(name):
    template = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "a"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def in_effect(world, version):
    policies = {each["name"]: each["definition"] for each in world.api.get("policies", world.vhost)}
    state = {}
    for queue in world.api.get("queues", world.vhost, disable_stats="true"):
        arguments = {key: value for key, value in queue["arguments"].items() if key != "x-queue-type"}
        settings = queue_settings(queue["type"], policies.get(queue.get("policy"), {}), arguments, version)
        state["queue", queue["name"]] = (queue["type"], arguments, settings)
    for exchange in world.api.get("exchanges", world.vhost, disable_stats="true"):
        policy = policies.get(exchange.get("policy"), {})
        alternate = exchange["arguments"].get("alternate-exchange", policy.get("alternate-exchange"))
        state["exchange", exchange["name"]] = (exchange["type"], exchange["internal"], exchange["arguments"], alternate)
    for b in world.api.get("bindings", world.vhost):
        arguments = json.dumps(b["arguments"], sort_keys=True)
        state["binding", b["source"], b["destination_type"], b["destination"], b["routing_key"], arguments] = True
    return state


def queue_settings(kind, policy, arguments, version):
    # Warren gives a new stream with limits a segment size, so that they act sooner.
    settings = {key: value for key, value in policy.items() if key not in ("alternate-exchange", SEGMENT_SIZE)}
    for key, value in ((key.removeprefix("x-"), value) for key, value in arguments.items()):
        settings[key] = min(value, settings.get(key, value)) if key in SMALLER_WINS else value
    if kind == "quorum":
        limit = settings.get("delivery-limit", -1 if version == "3.13" else 20)
        settings["delivery-limit"] = None if limit in UNLIMITED else limit
    if settings.get("dead-letter-strategy") == "at-most-once" or settings.get("overflow") != "reject-publish":
        settings.pop("dead-letter-strategy", None)
    overflow = settings.pop("overflow", "drop-head")
    if settings.keys() & {"max-length", "max-length-bytes"}:
        settings["overflow"] = overflow
    if "max-age" in settings:
        settings["max-age"] = int(settings["max-age"][:-1]) * SECONDS[settings["max-age"][-1]]
    return settings


def probes(state):
    """A message for each binding, and one that matches none for each exchange."""
    public = [key[1] for key, value in state.items() if key[0] == "exchange" and not value[1]]
    found = [(exchange, "matches.nothing.at.all.here", {}) for exchange in public]
    for _, source, _, _, key, arguments in (key for key in state if key[0] == "binding"):
        headers = {name: value for name, value in json.loads(arguments).items() if name != "x-match"}
        if source in public:
            found.append((source, key.replace("*", "word").replace("#", "any.words"), headers))
    return sorted(found, key=str)


def queues_of(state):
    return sorted(key[1] for key, value in state.items() if key[0] == "queue" and value[0] != "stream")


def take(channel, name):
    while (got := channel.basic_get(name, timeout=60))[0] is not None:
        yield got


def journeys(world, state):
    """Where each probe arrives, and where it is after being rejected there once."""
    for number, (exchange, key, headers) in enumerate(probes(state)):
        world.amqp.publish(key, str(number), exchange=exchange, headers=headers, mandatory=False)
    channel = world.amqp.channel()
    arrived = [(name, method, body) for name in queues_of(state) for method, _, body in take(channel, name)]
    for _, method, _ in arrived:
        channel.basic_reject(method.delivery_tag, requeue=False)
    # Dead letters may wait in a queue with a TTL of seconds, so they are taken at once. A queue answers the first
    # round only after it has dealt with the rejections.
    dead = Counter()
    for _ in range(2):
        collect_dead(channel, state, dead)
    return channel, Counter((name, body) for name, _, body in arrived), dead


def collect_dead(channel, state, dead):
    """Adds what has come since the last call, and says whether anything had."""
    before = dead.total()
    for name in queues_of(state):
        for method, properties, body in take(channel, name):
            dead[name, body, method.routing_key, properties.headers["x-first-death-queue"]] += 1
            channel.basic_ack(method.delivery_tag)
    return dead.total() > before


def assert_same_journeys(first, second, state, dead_letters):
    (one, arrived, dead), (two, arrived_too, dead_too) = journeys(first, state), journeys(second, state)
    assert arrived and arrived == arrived_too

    def settled():
        moved = [collect_dead(one, state, dead), collect_dead(two, state, dead_too)]
        return not any(moved) and dead == dead_too and bool(dead) == dead_letters

    eventually(
        settled, explain=lambda: f"Only in the original: {dead - dead_too}\nOnly in the import: {dead_too - dead}"
    )


def case(file, version, dead_letters=True):
    absent = pytest.mark.skipif(not file.exists(), reason=f"{file.name} is not beside the repository")
    return pytest.param(file, version, dead_letters, id=f"{file.name}-{version}", marks=absent)


@pytest.mark.parametrize(
    ("file", "rabbitmq_version", "dead_letters"),
    [
        case(OWN / "shop.definitions.json", "3.13"),
        case(OWN / "shop.definitions.json", NEWEST),
        case(OWN / "shop.topology-operator.yaml", NEWEST),
        case(REAL / "czertainly.definitions.json", NEWEST, dead_letters=False),
        case(REAL / "dissco-mto-keda.yaml", NEWEST),
        case(REAL / "govuk-publishing.definitions.json", "3.13"),
        case(REAL / "ons-census.definitions.json", NEWEST),
    ],
)
def test_an_import_behaves_as_the_original(make_world, file, rabbitmq_version, dead_letters):
    original, copy = make_world(), make_world()
    rabbitmq_version = original.rabbitmq.version
    (load_definitions if file.suffix == ".json" else load_as_the_topology_operator)(original, file)
    state = in_effect(original, rabbitmq_version)
    manifests = imported(file, rabbitmq_version)

    apply(copy, manifests)
    assert in_effect(copy, rabbitmq_version) == state
    assert_same_journeys(original, copy, state, dead_letters)

    # An application's own declaration still passes.
    for name in queues_of(state):
        kind, arguments, _ = state["queue", name]
        copy.amqp.declare(name, arguments | ({} if kind == "classic" else {"x-queue-type": kind}))

    lasting = [name for name in queues_of(state) if "message-ttl" not in state["queue", name][2]]
    for name in lasting:
        original.amqp.publish(name, f"waiting in {name}")
    apply(original, manifests)
    assert in_effect(original, rabbitmq_version) == state
    for name in lasting:
        assert f"waiting in {name}" in [message.text for message in original.amqp.drain(name)]


@on_versions("3.13", NEWEST)
def test_a_brokers_own_export_is_read(bare_world, tmp_path):
    rabbitmq_version = bare_world.rabbitmq.version
    load_definitions(bare_world, OWN / "shop.definitions.json")
    whole, single = tmp_path / "whole.json", tmp_path / "single.json"
    bare_world.rabbitmq.ctl("export_definitions", str(whole))
    single.write_text(json.dumps(bare_world.api.get("definitions", bare_world.vhost)))

    def specs(file, vhosts, code):
        manifests = [m for m in imported(file, rabbitmq_version, code) if m["kind"] != "Vhost"]
        kept = [m for m in manifests if m["spec"].pop("vhost", None) in vhosts]
        return {(m["kind"], m["spec"].pop("name", m["metadata"]["name"])): m["spec"] for m in kept}

    expected = specs(OWN / "shop.definitions.json", ["shop"], 0)
    partial = {key: spec for key, spec in expected.items() if key != ("Exchange", "by/region")}
    # Most exports have the bindings of an internal exchange but not the exchange, and then the import must fail.
    assert specs(whole, [bare_world.vhost], 1) == partial
    complete = rabbitmq_version == "3.13"
    assert specs(single, [bare_world.vhost, None], 0 if complete else 1) == (expected if complete else partial)


def test_a_stream_keeps_its_retention_and_a_shovel_its_work(make_world, tmp_path):
    original, copy = make_world(), make_world()
    api, vhost = original.api, original.vhost
    api.put("policies", vhost, "keep", pattern="^log", definition={"max-length-bytes": 10**9})
    small = {"x-queue-type": "stream", "x-max-length-bytes": 2000, "x-stream-max-segment-size-bytes": 1000}
    for name, arguments in (("log", small), ("inbox", {})):
        api.put("queues", vhost, name, durable=True, arguments=arguments)
    shovel = {"src-uri": f"amqp:///{vhost}", "src-queue": "inbox", "dest-uri": f"amqp:///{vhost}", "dest-queue": "log"}
    api.put("parameters", "shovel", vhost, "archive", value=shovel)
    file = tmp_path / "export.json"
    file.write_text(json.dumps(api.get("definitions", vhost)))

    apply(copy, imported(file, original.rabbitmq.version, 0, "--vhost", vhost))
    for number in range(30):
        copy.amqp.publish("log", f"{number:<1000}")
    copy.amqp.publish("inbox", "shovelled")
    channel, bodies = copy.amqp.channel(), []
    channel.basic_qos(prefetch_count=100)
    channel.basic_consume("log", lambda *got: bodies.append(got[-1].strip()), arguments={"x-stream-offset": "first"})
    eventually(lambda: b"shovelled" in bodies)
    assert len(bodies) == 31
    # What an application declares later still comes under the policy.
    copy.amqp.declare("log.later")
    assert copy.queue("log.later")["policy"] == "keep"
