"""`warren audit` says what real brokers do: to messages, and to what an older version allowed."""

import json
from pathlib import Path

import pytest
from pika.exceptions import AMQPError

from tests.support import eventually, forked, on_versions, resource, stays
from tests.support.definitions import SOUND, bind, definitions, planted, policy, queue
from warren.sandbox import HttpError
from warren.sandbox.process import clean_environment

REAL = Path(__file__).parents[4] / "shared" / "real-topologies"


def audit(*arguments, stdin="", **environment):
    env = clean_environment() | {"KUBECONFIG": "/nonexistent", **environment}
    done = forked.run(["audit", "-o", "json", *arguments], env, stdin)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def audit_as(world, tags, *arguments):
    name, password = world.new_user(tags, vhosts=[])
    world.api.put("permissions", world.vhost, name, configure="", write="", read="")
    return audit(*arguments, WARREN_MANAGEMENT_URL=world.rabbitmq.management_url.replace("//", f"//{name}:{password}@"))


def found(report, vhost):
    return {(f["reason"], each["name"]) for f in report["findings"] if f["vhost"] == vhost for each in f["objects"]}


def load(world, *entries):
    """Shovels come last, or they would declare their queues."""
    document = definitions(*entries, version=None, vhost=world.vhost)
    parameters = document.pop("parameters", [])
    world.api.post("definitions", **document)
    world.api.post("definitions", parameters=parameters)


def reject(world, name, requeue=False):
    channel = world.amqp.channel()
    method = eventually(lambda: channel.basic_get(name, timeout=60)[0])
    channel.basic_reject(method.delivery_tag, requeue=requeue)
    channel.close()


def depths(world):
    names = (each["name"] for each in world.api.get("queues", world.vhost, disable_stats="true"))
    channel = world.amqp.channel()
    counts = {name: channel.queue_declare(name, passive=True, timeout=60).method.message_count for name in names}
    channel.close()
    return {name: count for name, count in counts.items() if count}


@on_versions()
def test_planted_faults_are_found_live_and_in_an_export_and_messages_confirm_them(bare_world):
    world, faults = bare_world, planted(bare_world.vhost)
    load(world, *(entry for each in faults.values() for entry in each), *SOUND)
    for name in ("no-exchange", "wrong-key", "forgetful", "careful", "work", "boomerang", "shaded", "old-style"):
        world.amqp.publish(name)
        reject(world, name)
    for name in ("circle", "heap", "echo", "limited", "lit"):
        world.amqp.publish(name)
    for _ in range(2):
        reject(world, "limited", requeue=True)
    for name in ("front", "void", "jobs"):
        world.amqp.publish("unmatched", exchange=name, mandatory=False)
    kept = {"graveyard": 1, "wait": 1, "boomerang": 1, "witness": 1, "strayed": 1, "lit": 1}
    eventually(lambda: depths(world) == kept)
    stays(lambda: depths(world) == kept, 0.3)

    exported = audit("-", stdin=json.dumps(world.api.get("definitions")))
    assert found(exported, world.vhost) == set(faults)

    def counted():
        rows = world.api.get("queues", world.vhost)
        return {row["name"]: row["messages_ready"] for row in rows if row.get("messages_ready")} == kept

    eventually(counted)
    unread = {("DeadLettersUnread", name) for name in ("graveyard", "witness", "boomerang")}
    live = set(faults) | unread | {("QueueNotConsumed", "lit"), ("QueueNotConsumed", "strayed")}
    assert found(audit_as(world, "monitoring,policymaker"), world.vhost) == live

    report = audit_as(world, "monitoring")
    assert found(report, world.vhost) == {each for each in live if not each[0].startswith(("Shovel", "Link"))}
    assert "policymaker tag" in report["unseen"][0] and any("vhost '/' was not read" in s for s in report["unseen"])


@on_versions("4.2", "4.3")
def test_a_version_refuses_just_what_the_audit_says_it_will(bare_world):
    """Transient queues are left out: the sandbox's 4.3 is Debian's build, which still permits them."""
    cases = {
        "PolicyRefused": [policy("ha", ".", ha_mode="all")],
        "ArgumentRefused": [queue("placed", queue_master_locator="min-masters")],
        "BindingRefused": [queue("bound"), bind("amq.topic", "bound", "#.a.#.b.#")],
    }

    def is_refused(entries):
        try:
            for section, entry in entries:
                if section == "queues":
                    bare_world.connect().declare(entry["name"], entry["arguments"])
                else:
                    load(bare_world, (section, entry))
        except (HttpError, AMQPError):
            return True
        return False

    old = definitions(
        *(entry for each in cases.values() for entry in each), queue("lazy", queue_mode="lazy"), version="3.13.7"
    )
    said = found(audit("-", "--rabbitmq", bare_world.rabbitmq.version, stdin=json.dumps(old)), "/")
    assert {reason for reason, _ in said if reason in cases} == {r for r, each in cases.items() if is_refused(each)}
    assert (("ArgumentRefused", "lazy") in said) == is_refused([queue("lazy", queue_mode="lazy")])


def test_what_warren_makes_has_no_finding_through_its_broker_or_in_an_export(world):
    world.settle(
        resource("Exchange", "orders", type="topic", unroutableQueue="strays"),
        resource(
            "Queue", "jobs", retry={"delays": ["1s", "1m"]}, bindings=[{"exchange": "orders", "routingKeys": ["a"]}]
        ),
        resource("Queue", "copies", messageTTL="1h", deadLetter={"enabled": False}),
        resource("Shovel", "copy", source={"exchange": "orders", "routingKey": "b"}, destination={"queue": "copies"}),
    )
    report = audit("-n", world.namespace, KUBECONFIG=str(world.plane.kubeconfig))
    assert report["queues"] >= 7 and found(report, world.vhost) == set()
    assert found(audit("-", stdin=json.dumps(world.api.get("definitions"))), world.vhost) == set()


@on_versions("3.13")
@pytest.mark.parametrize("name", ["czertainly", "govuk-publishing", "ons-census"])
def test_a_public_export_loses_just_the_messages_that_the_audit_says(bare_world, name):
    file, world = REAL / f"{name}.definitions.json", bare_world
    if not file.exists():
        pytest.skip(f"{file.name} is not here")
    given = json.loads(file.read_text())
    findings = audit(str(file))["findings"]
    said = {(f["reason"], each["name"]) for f in findings for each in f["objects"]}
    entries = [
        (key, each | {"vhost": world.vhost})
        for key in ("exchanges", "policies", "queues")
        for each in given.get(key, [])
    ]
    # Retries come back at once, so that a message is followed to its end.
    for _, entry in entries:
        for table, key in ((entry.get("arguments", {}), "x-message-ttl"), (entry.get("definition", {}), "message-ttl")):
            table.update({key: 1} if key in table else {})
    load(world, *entries)
    refused = set()
    for binding in given["bindings"]:
        try:
            load(world, ("bindings", binding | {"vhost": world.vhost}))
        except HttpError:
            refused.add(("DanglingBinding", binding["destination"]))
    assert refused == {each for each in said if each[0] == "DanglingBinding"}

    for exchange in (name for reason, name in said if reason == "ExchangeUnbound"):
        world.amqp.publish("any", exchange=exchange, mandatory=False)
    assert depths(world) == {}
    assert [f for f in findings if f["severity"] == "loss"] == []
    keys = {}
    for row in world.api.get("queues", world.vhost, disable_stats="true"):
        by_policy = world.api.get("policies", world.vhost, row["policy"])["definition"] if row.get("policy") else {}
        keys[row["name"]] = {*by_policy, *(key.removeprefix("x-") for key in row["arguments"])}
    lasting = [each for each in keys if "message-ttl" not in keys[each]]  # A message only passes through the others.
    for source in (each for each in lasting if "dead-letter-exchange" in keys[each]):
        world.amqp.publish(source)
        reject(world, source)
        ends = eventually(lambda: {end: count for end, count in depths(world).items() if end in lasting})
        assert ("DeadLettersReturn", source) not in said or ends == {source: 1}
        for end in ends:
            assert world.amqp.drain(end)
