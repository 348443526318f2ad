"""Holds the tables of policy keys and arguments to what real brokers accept, and to what becomes of messages.

By default it tries a slice. With WARREN_SOAK=1 it tries every value, queue type and version.
"""

import contextlib
import itertools
import os
import secrets
from dataclasses import dataclass, field

import pytest

from tests.support import eventually, on_versions, stays
from tests.support.amqp import Amqp, Nacked
from warren.api.policy_keys import POLICY_KEYS, QUEUE_TYPES, refused_keys
from warren.api.queue_arguments import ARGUMENTS, refused_arguments
from warren.api.values import ANYTHING
from warren.sandbox import HttpError
from warren.topology.model.objects import Entity, Key, Policy, Snapshot
from warren.topology.policies.effective import Effects

SOAK = os.environ.get("WARREN_SOAK") == "1"
on_some_versions = on_versions() if SOAK else on_versions("4.3")

WORDS = ["7D", "reject-publish", "at-least-once", "lazy", "balanced", "all"]
VALUES = [10**6, 2, 16, True, *WORDS, "5000"]
if SOAK:
    VALUES += [-1, 0, 1, 256, 4 * 10**9, 4 * 10**11, "0s", "7d", "min-masters", "reject-publish-dlx", "disabled"]
# The table does not check the values of these, or not alone.
GOOD = {
    "ha-mode": {"ha-mode": "all"},
    "ha-params": {"ha-mode": "exactly", "ha-params": 1},
    "ha-sync-mode": {"ha-mode": "all", "ha-sync-mode": "automatic"},
    "ha-sync-batch-size": {"ha-mode": "all", "ha-sync-batch-size": 5},
    "ha-promote-on-shutdown": {"ha-mode": "all", "ha-promote-on-shutdown": "always"},
    "ha-promote-on-failure": {"ha-mode": "all", "ha-promote-on-failure": "always"},
    "queue-master-locator": {"queue-master-locator": "client-local"},
    "x-queue-master-locator": {"x-queue-master-locator": "client-local"},
    "x-delayed-retry-type": {"x-delayed-retry-type": "all"},
}
OF_PLUGINS = ("shards-per-node", "routing-key", "federation-upstream")
WITHOUT_PLUGINS = [key for key in POLICY_KEYS.values() if not key.name.startswith(OF_PLUGINS)]


class Vhost:
    def __init__(self, rabbitmq):
        self.api, self.name = rabbitmq.api, f"keys-{secrets.token_hex(4)}"
        self.version = tuple(
            map(int, self.api.get("overview", disable_stats="true")["rabbitmq_version"].split(".")[:3])
        )
        self.api.put("vhosts", self.name)
        self.amqp = Amqp(rabbitmq.uri(self.name))

    def accepts(self, collection, name, **body):
        try:
            self.api.put(collection, self.name, name, **body)
        except HttpError as error:
            if error.status not in (400, 500):  # A max-age that is no text crashes its check.
                raise
            return False
        return True

    def declare(self, name, queue_type, arguments):
        return self.accepts("queues", name, durable=True, arguments={"x-queue-type": queue_type, **arguments})

    def set_policy(self, name, definition, *, operator=False, pattern=None):
        collection = "operator-policies" if operator else "policies"
        body = {"pattern": pattern or f"^{name}$", "definition": definition, "apply-to": "queues"}
        return self.accepts(collection, name, **body)

    def queue(self, name):
        """From the list, as 3.13 leaves out the policy when it is asked for one queue."""
        listed = self.api.get("queues", self.name, disable_stats="true")
        return next((each for each in listed if each["name"] == name), None)


@pytest.fixture
def vhost(rabbitmq):
    made = Vhost(rabbitmq)
    yield made
    made.amqp.close()
    made.api.delete("vhosts", made.name)


def samples(name, values):
    return [GOOD.get(name, {name: 2})] if values is ANYTHING else [{name: value} for value in VALUES]


@on_some_versions
def test_a_policy_is_accepted_just_when_the_table_says_so(vhost):
    wrong = []
    for key, operator in itertools.product(WITHOUT_PLUGINS, (False, True)):
        if (key.name, operator, vhost.version[0]) == ("queue-master-locator", True, 3):
            continue  # Only 4.0 to 4.2 take it there. The table errs on the side of letting it pass.
        for definition in samples(key.name, key.values):
            expected = not any(refused_keys(definition, vhost.version, operator=operator))
            if vhost.set_policy("p", definition, operator=operator) != expected:
                wrong.append((definition, "operator" if operator else "", expected))
    assert wrong == []


@on_some_versions
def test_a_queue_is_declared_just_when_the_table_says_so(vhost):
    wrong, rules = (
        [],
        {rule.name: rule for rule in ARGUMENTS}
        | {rule.name: rule for rule in ARGUMENTS if rule.versions.include(vhost.version)},
    )
    for number, (rule, queue_type) in enumerate(itertools.product(rules.values(), QUEUE_TYPES)):
        checked = rule.versions.include(vhost.version) and queue_type in rule.works_on
        tried = samples(rule.name, rule.values)
        good = [each for each in tried if rule.values.hold(each[rule.name], vhost.version)]
        # Declaring takes time, and a refusal none.
        chosen = good if SOAK and checked else good[:1]
        for index, arguments in enumerate(chosen + [each for each in tried if checked and each not in good]):
            expected = not any(refused_arguments(queue_type, arguments, vhost.version))
            if vhost.declare(f"q{number}-{index}", queue_type, arguments) != expected:
                wrong.append((queue_type, arguments, expected))
    assert wrong == []


@on_some_versions
def test_a_policy_is_skipped_just_when_the_table_says_so(vhost):
    for queue_type in QUEUE_TYPES:
        vhost.declare(queue_type, queue_type, {})
    for key in WITHOUT_PLUGINS:
        good = (each for each in samples(key.name, key.values) if not any(refused_keys(each, vhost.version)))
        if definition := next(good, None):
            assert vhost.set_policy(key.name, definition, pattern=".")
            skipping = {t for t in QUEUE_TYPES for k in definition if POLICY_KEYS[k].skips_policy_on(t, vhost.version)}
            eventually(
                lambda k=key.name, s=skipping: {t for t in QUEUE_TYPES if vhost.queue(t).get("policy") != k} == s,
                explain=lambda k=key.name: f"{k}: {[vhost.queue(t) for t in QUEUE_TYPES]}",
            )
            vhost.api.delete("policies", vhost.name, key.name)


class Trial:
    """A queue, and ways to tell from messages that the stricter of two values is in effect. Each can be repeated."""

    def __init__(self, vhost, name, queue_type):
        self.vhost, self.amqp, self.name, self.type = vhost, vhost.amqp, name, queue_type
        self.sent = 0

    def publish(self):
        self.amqp.publish(self.name, b"x" * 1000)
        self.sent += 1

    def reject_one(self, *, requeue):
        """Says whether the message had been delivered before."""
        with contextlib.closing(self.amqp.channel()) as channel:
            method = channel.basic_get(self.name, timeout=60)[0]
            if method:
                channel.basic_reject(method.delivery_tag, requeue=requeue)
        return bool(method and method.redelivered)

    def drops(self):
        self.publish()
        if self.type != "stream":
            return self.amqp.ready(self.name) < self.sent - 1
        with contextlib.closing(self.amqp.channel()) as channel:
            offsets = []
            channel.basic_qos(prefetch_count=1)
            channel.basic_consume(
                self.name,
                lambda _, method, properties, body: offsets.append(properties.headers["x-stream-offset"]),
                arguments={"x-stream-offset": "first"},
            )
            return eventually(lambda: offsets, interval=0.01)[0] > 0

    def vanishes(self):
        return self.vhost.queue(self.name) is None

    def refuses(self):
        try:
            self.publish()
        except Nacked:
            return True
        return False

    def fills_with_dead_letters(self):
        full = self.refuses()
        self.reject_one(requeue=False)
        return full

    def dead_letters_arrive(self, requeue=False):
        if not (requeue and self.sent):
            self.publish()
        self.reject_one(requeue=requeue)
        return self.amqp.ready(f"{self.name}.seen") > 0

    def gives_up(self):
        return self.dead_letters_arrive(requeue=True)

    def redelivers_at_once(self):
        self.publish()
        return any(self.reject_one(requeue=True) for _ in range(2))


@dataclass
class Probe:
    shows: object
    strict: object
    lax: object
    arguments: dict = field(default_factory=dict)
    """What else the queue needs."""


LONG = 10**9
SEEN = {"x-dead-letter-exchange": "amq.direct"}
SMALL_SEGMENTS = {"x-stream-max-segment-size-bytes": 500}
PROBES = {
    "message-ttl": Probe(Trial.drops, 1, LONG),
    "max-length": Probe(Trial.drops, 1, LONG),
    "max-length-bytes": Probe(Trial.drops, 1500, LONG),
    "max-age": Probe(Trial.drops, "1s", "1D"),
    "stream-max-segment-size-bytes": Probe(Trial.drops, 500, LONG, {"x-max-length-bytes": 1500}),
    "expires": Probe(Trial.vanishes, 2000, LONG),
    "overflow": Probe(Trial.refuses, "reject-publish", "drop-head", {"x-max-length": 1}),
    "dead-letter-exchange": Probe(Trial.dead_letters_arrive, "amq.direct", "amq.fanout"),
    "dead-letter-routing-key": Probe(Trial.dead_letters_arrive, "{name}", "nowhere", SEEN),
    "dead-letter-strategy": Probe(
        Trial.fills_with_dead_letters,
        "at-least-once",
        "at-most-once",
        {"x-dead-letter-exchange": "amq.fanout", "x-overflow": "reject-publish", "x-max-length": 2},
    ),
    "delivery-limit": Probe(Trial.gives_up, 1, LONG, SEEN),
    "delayed-retry-type": Probe(Trial.redelivers_at_once, "disabled", "all", {"x-delayed-retry-min": LONG}),
    "delayed-retry-min": Probe(Trial.redelivers_at_once, 1, LONG, {"x-delayed-retry-type": "all"}),
}


def trials(vhost, names):
    """For each key and type, a queue for each way in which two values can meet, and what Warren expects of it."""
    for key in map(POLICY_KEYS.get, names):
        probe = PROBES[key.name]
        meetings = [("argument", "policy"), ("policy", "argument"), ("edit", "policy")]
        meetings += [("operator", "policy"), ("policy", "operator")] if key.operator_wins and SOAK else []
        for queue_type, (strict, lax) in itertools.product(key.works_on, meetings):
            if not key.versions.include(vhost.version):
                continue
            name = f"{key.name}_{queue_type}_{strict}_{lax}"
            value = probe.strict.format(name=name) if isinstance(probe.strict, str) else probe.strict
            given = {strict: {key.name: value}, lax: {key.name: probe.lax}}
            arguments = probe.arguments | {f"x-{k}": v for k, v in given.get("argument", {}).items()}
            if queue_type == "stream" and key.name != "stream-max-segment-size-bytes":
                arguments |= SMALL_SEGMENTS
            if key.name == "delayed-retry-type":  # A policy must have both.
                given = {source: keys | {"delayed-retry-min": LONG} for source, keys in given.items()}
            assert vhost.set_policy(name, given["policy"])
            imposed = {}
            if "operator" in given:
                assert vhost.set_policy(name, given["operator"], operator=True)
                imposed = {name: Policy(name, f"^{name}$", "queues", 0, given["operator"])}
            assert vhost.declare(name, queue_type, arguments)
            if probe.shows in (Trial.dead_letters_arrive, Trial.gives_up):
                vhost.declare(f"{name}.seen", "classic", {})
                vhost.api.post("bindings", vhost.name, "e", "amq.direct", "q", f"{name}.seen", routing_key=name)
            if "edit" in given:
                assert vhost.set_policy(name, given["edit"])
                expected = key.live
            else:
                effects = Effects(Snapshot(operator_policies=imposed), vhost.version)
                entity = Entity(Key("queue", name), queue_type, arguments)
                expected = effects.value(entity, key.name, given["policy"]).value == value
            yield Trial(vhost, name, queue_type), probe.shows, expected


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("rabbitmq_version", "names"),
    [(version, list(PROBES)) for version in ("3.13", "4.2", "4.3")]
    if SOAK
    else [("3.13", ["expires"]), ("4.3", ["max-length-bytes", "overflow", "dead-letter-exchange", "delivery-limit"])],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_messages_follow_the_value_that_the_table_says_wins(vhost, names):
    made = list(trials(vhost, names))
    waiting = {trial: shows for trial, shows, expected in made if expected}
    lax = {trial: shows for trial, shows, expected in made if not expected}
    assert waiting and lax
    strict_after_all = set()

    def try_all():
        strict_after_all.update(trial.name for trial, shows in lax.items() if shows(trial))
        for trial in [trial for trial, shows in waiting.items() if shows(trial)]:
            del waiting[trial]
        return not waiting

    eventually(try_all, explain=lambda: f"Lax: {[trial.name for trial in waiting]}. Strict: {strict_after_all}")
    stays(try_all, 6 if "expires" in names else 1)  # A quorum queue looks at its expiry every 5 s.
    assert strict_after_all == set()


@on_some_versions
def test_an_exchanges_argument_beats_its_policy(vhost):
    for alternate in ("by-argument", "by-policy"):
        vhost.api.put("exchanges", vhost.name, alternate, type="fanout")
        vhost.declare(alternate, "classic", {})
        vhost.api.post("bindings", vhost.name, "e", alternate, "q", alternate)
    arguments, definition = {"alternate-exchange": "by-argument"}, {"alternate-exchange": "by-policy"}
    vhost.api.put("policies", vhost.name, "p", pattern="^x$", definition=definition)
    vhost.api.put("exchanges", vhost.name, "x", type="direct", arguments=arguments)
    vhost.amqp.publish("unbound", exchange="x")
    entity = Entity(Key("exchange", "x"), "direct", arguments)
    assert vhost.amqp.ready(Effects(Snapshot()).value(entity, "alternate-exchange", definition).value) == 1
