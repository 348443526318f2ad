"""Random topologies on a real broker, with one failing message in each. The model must tell what becomes of it."""

import asyncio
import os
import random
import time
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.support import eventually, on_versions
from tests.support.amqp import Amqp, Nacked
from tests.support.topology import SOAK
from warren.api.endpoint import Endpoint
from warren.api.risks import RiskReason
from warren.broker.depth import read_totals
from warren.broker.management import Management
from warren.broker.snapshot import read_structure, with_totals
from warren.topology.flow.findings import Findings
from warren.topology.flow.graph import Flow
from warren.topology.flow.losses import Intent
from warren.topology.model.objects import Entity, Key

FIRST_SEED = int(os.environ.get("WARREN_SEED", "1"))
SEEDS = range(FIRST_SEED, FIRST_SEED + (12 if SOAK else 1))
TOPOLOGIES = 50
KEYS = ("a", "b", "a.b")
# How a queue gets rid of a message by itself.
EXITS = {
    "ttl": {"message-ttl": 50},
    "limit": {"delivery-limit": 1},
    "no room": {"max-length": 0},
    "full": {"max-length": 1, "overflow": "reject-publish"},
}


@dataclass
class Queue:
    name: str
    type: str
    exit: str | None
    has_resource: bool
    arguments: dict = field(default_factory=dict)
    policy: dict = field(default_factory=dict)
    operator_policy: dict = field(default_factory=dict)
    discards_as_asked: bool = False


class Topology:
    """The first queue is the one in which the message fails."""

    def __init__(self, prefix, rng):
        self.prefix, self.rng = prefix, rng
        kinds = ("direct", "fanout", "topic", "headers")
        self.exchanges = {f"{prefix}.x{n}": rng.choice(kinds) for n in range(2)}
        self.alternates = {f"{prefix}.x0": f"{prefix}.x1"} if rng.random() < 0.3 else {}
        self.names = [f"{prefix}.q{n}" for n in range(rng.randint(2, 4))]
        self.queues = [self._queue(name, first=name == self.names[0]) for name in self.names]
        self.key = rng.choice(KEYS)
        self.bindings = [(f"{prefix}.in", "q", self.names[0], self.key, {})]
        for exchange, kind in self.exchanges.items():
            self.bindings += [self._binding(exchange, kind) for _ in range(rng.choice((0, 2, 2, 3, 3, 4, 4, 5)))]

    def _queue(self, name, first):
        rng = self.rng
        ways = (None, "ttl", "limit", "no room") if first else (None, None, None, "ttl", *EXITS, "auto-delete")
        way = rng.choice(ways)
        kind = {"limit": "quorum", "auto-delete": "classic"}.get(way) or rng.choice(("classic", "quorum"))
        queue = Queue(name, kind, way, has_resource=first or (way != "auto-delete" and rng.random() < 0.5))
        route = {}
        if first or (way in ("ttl", "limit", "no room") and rng.random() < 0.7):
            exchange = rng.choices(("", *self.exchanges, f"{self.prefix}.missing"), weights=(12, 6, 6, 1))[0]
            route = {"dead-letter-exchange": exchange}
            if rng.random() < (0.6 if exchange else 0.95):
                route["dead-letter-routing-key"] = rng.choice(KEYS) if exchange else self._target(name)
            if kind == "quorum" and way != "no room" and rng.random() < 0.6:
                route |= {"dead-letter-strategy": "at-least-once", "overflow": "reject-publish"}
        exit_keys = EXITS.get(way, {})
        by = rng.choice(("arguments", "policy", *(("operator_policy",) if way != "full" else ())))
        if queue.has_resource and by != "operator_policy" and not route and way in ("ttl", "limit", "no room"):
            # Only a delivery limit lets the test see the message go.
            queue.type, queue.exit, queue.discards_as_asked, exit_keys = "quorum", "limit", True, EXITS["limit"]
        for where, keys in ((by, exit_keys), (rng.choice(("arguments", "policy")), route)):
            getattr(queue, where).update({f"x-{k}" if where == "arguments" else k: v for k, v in keys.items()})
        return queue

    def _target(self, seldom):
        return self.rng.choices(self.names, weights=[1 if name == seldom else 6 for name in self.names])[0]

    def _binding(self, exchange, kind):
        rng = self.rng
        to = ("e", rng.choice(list(self.exchanges))) if rng.random() < 0.15 else ("q", self._target(self.names[0]))
        key = rng.choice((*KEYS, "#", "a.#", "*") if kind == "topic" else KEYS)
        header = rng.choice(
            [
                {},
                {"x-last-death-queue": rng.choice(self.names)},
                {"x-last-death-reason": rng.choice(("rejected", "expired"))},
            ]
        )
        return exchange, *to, key, {"x-match": "all-with-x", **header} if kind == "headers" else {}

    def __repr__(self):
        return "\n".join(map(str, (*self.queues, self.exchanges, self.alternates, *self.bindings)))


class Vhost:
    def __init__(self, rabbitmq, name):
        self.rabbitmq, self.api, self.name = rabbitmq, rabbitmq.api, name
        self.api.put("vhosts", name)
        self.api.put("permissions", name, rabbitmq.username, configure=".*", write=".*", read=".*")
        login = f"//{rabbitmq.username}:{rabbitmq.password}@"
        self.amqp = Amqp(f"{rabbitmq.amqp_url.replace('//', login)}/{name}")
        self.channel = self.amqp.channel()

    def build(self, topologies):
        queues = [queue for topology in topologies for queue in topology.queues]
        for queue in queues:
            for collection, definition in (("policies", queue.policy), ("operator-policies", queue.operator_policy)):
                if definition:
                    rule = {"pattern": f"^{queue.name}$", "definition": definition, "apply-to": "queues"}
                    self.api.put(collection, self.name, queue.name, **rule)
        for queue in queues:
            arguments = {"x-queue-type": queue.type, **queue.arguments}
            self.amqp.declare(queue.name, arguments, auto_delete=queue.exit == "auto-delete")
        for topology in topologies:
            for name, kind in {**topology.exchanges, f"{topology.prefix}.in": "direct"}.items():
                alternate = {"alternate-exchange": topology.alternates[name]} if name in topology.alternates else {}
                self.api.put("exchanges", self.name, name, type=kind, durable=True, arguments=alternate)
            for source, kind, to, key, arguments in topology.bindings:
                self.api.post("bindings", self.name, "e", source, kind, to, routing_key=key, arguments=arguments)
        for queue in queues:
            if queue.exit == "full":
                self.amqp.publish(queue.name, "filler")

    def snapshot(self):
        async def read():
            rabbitmq = self.rabbitmq
            endpoint = Endpoint(rabbitmq.management_url, None, rabbitmq.username, rabbitmq.password)
            async with Management(endpoint) as management:
                structure = await read_structure(management, self.name)
                return with_totals(structure, await read_totals(management, self.name))

        return asyncio.run(read())

    def reject(self, queue, requeue):
        method, _, _ = self.channel.basic_get(queue, timeout=60)
        if method:
            self.channel.basic_reject(method.delivery_tag, requeue=requeue)
        return bool(method)

    def close(self):
        self.amqp.close()
        self.api.delete("vhosts", self.name)


def intent(topologies):
    declared = [queue for topology in topologies for queue in topology.queues if queue.has_resource]
    entities = {Key("queue", q.name): Entity(Key("queue", q.name), q.type, q.arguments) for q in declared}
    return Intent(entities, policies={queue.name for queue in declared})


def reject_where_limited(vhost, topologies):
    limited = (queue.name for topology in topologies for queue in topology.queues if queue.exit == "limit")
    return {name for name in limited if vhost.reject(name, requeue=True)}


def fail_one_message_in_each(vhost, topologies):
    """Returns the queues in which a message was seen to fail."""
    for topology in topologies:
        first = topology.queues[0]
        try:
            vhost.amqp.publish(topology.key, "job", exchange=f"{topology.prefix}.in")
        except Nacked:
            pytest.fail(f"The first queue refused the message:\n{topology}")
        if first.exit is None:
            eventually(lambda first=first: vhost.reject(first.name, requeue=False))
    seen, quiet_since = set(), time.monotonic()
    # RabbitMQ's totals, which alone show held dead letters, are up to 5 s old.
    while time.monotonic() - quiet_since < 7:
        if failed := reject_where_limited(vhost, topologies):
            seen.update(failed)
            quiet_since = time.monotonic()
        time.sleep(0.1)
    return seen


def fates(vhost, topology, snapshot, seen):
    found = set()
    for queue in topology.queues:
        ready = vhost.amqp.ready(queue.name)
        if queue.exit == "full":
            found.update(["past the limit"] if ready > 1 else [])
        elif ready and queue.exit != "auto-delete":
            found.add("kept")
        if snapshot.set_aside.get(queue.name):
            found.add("held")
        if queue.discards_as_asked and queue.name in seen:
            found.add("discarded as asked")
    return found


def hold_model_to(flow, findings, topology, snapshot, fate):
    """Returns which of the model's claims this topology has put to the test."""
    first = topology.names[0]
    risks = {risk.reason: risk.message for risk in findings.of(Key("queue", first))}
    everywhere = [risk for q in topology.queues if q.has_resource for risk in findings.of(Key("queue", q.name))]
    story = f"\n{topology}\nfate: {fate}\n" + "\n".join(map(str, everywhere))
    accounted_for = fate & {"kept", "discarded as asked", "past the limit"}
    if not everywhere:
        # A second copy may go astray in a queue that has no resource to report on.
        assert accounted_for and not any(snapshot.set_aside.get(q.name) for q in topology.queues if q.has_resource), (
            story
        )
        return "no risk"

    def about_this_message(reason):
        said = risks.get(reason, "")
        return said.startswith("Its dead letters") and ("routing key" not in said or repr(topology.key) in said)

    if about_this_message(RiskReason.DEAD_LETTERS_UNROUTABLE):
        assert fate == ({"held"} if "pile up" in risks[RiskReason.DEAD_LETTERS_UNROUTABLE] else set()), story
        return "unroutable"
    if about_this_message(RiskReason.DEAD_LETTERS_DISCARDED):
        assert not fate & {"kept", "discarded as asked"}, story
        return "discarded"
    one_way = all(len(each.route.queues) <= 1 for name in topology.names for each in flow.dead_letters(name))
    known = all(not each.route.maybe for name in topology.names for each in flow.dead_letters(name))
    if about_this_message(RiskReason.DEAD_LETTER_CYCLE) and one_way and known and topology.queues[0].exit:
        default_limit = "(delivery limit)" in risks[RiskReason.DEAD_LETTER_CYCLE] and any(
            f"{q.name!r} (delivery limit)" in risks[RiskReason.DEAD_LETTER_CYCLE] and q.exit != "limit"
            for q in topology.queues
        )
        if not default_limit:
            assert fate == ({"held"} if "for ever" in risks[RiskReason.DEAD_LETTER_CYCLE] else set()), story
            return "cycle"
    if (said := risks.get(RiskReason.DEAD_LETTER_LIMIT)) and one_way and len(flow.dead_letters(first)) == 1:
        if "pile up" in said:  # A quorum queue lets a few past its limit before it refuses.
            assert fate in ({"held"}, {"past the limit"}), story
        else:
            assert fate == ({"past the limit"} if "all the same" in said else set()), story
        return "limit"
    return "another"


@(on_versions() if SOAK else lambda test: test)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_model_tells_what_becomes_of_a_failed_message(rabbitmq, rabbitmq_version, seed):
    rng = random.Random(seed)
    topologies = [Topology(f"t{number}", rng) for number in range(TOPOLOGIES)]
    vhost = Vhost(rabbitmq, f"flow-{seed}")
    try:
        vhost.build(topologies)
        flow = Flow(vhost.snapshot(), tuple(map(int, rabbitmq.version.split("."))))
        findings = Findings(flow, intent(topologies))
        seen = fail_one_message_in_each(vhost, topologies)

        def judge():
            """On a busy machine a message may still be on its way, or the totals older than they should be."""
            seen.update(reject_where_limited(vhost, topologies))
            after = vhost.snapshot()
            return Counter(
                hold_model_to(flow, findings, each, after, fates(vhost, each, after, seen)) for each in topologies
            )

        tested = eventually(judge, interval=0.5)
        for name in (queue.name for each in topologies for queue in each.queues if queue.exit == "auto-delete"):
            vhost.amqp.consume(name).close()
            eventually(lambda name=name: vhost.api.find("queues", vhost.name, name) is None)
    finally:
        vhost.close()
    print(dict(tested))
    assert tested["no risk"] and tested.total() - tested["no risk"] - tested["another"] >= TOPOLOGIES // 4
