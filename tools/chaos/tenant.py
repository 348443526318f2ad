"""One team's namespace and vhost: its resources, the edits that it keeps making, and what must be true."""

import re
import secrets

from tests.support import World, resource
from tests.support.scaling import job_worker
from warren.api.kinds import KINDS
from warren.api.names import DeadLetterExchange, is_last_dead_letter_exchange
from warren.sandbox.management import Management

RESYNC_SECONDS = 15
QUEUES = ("q0", "q1", "q2")
DEAD_LETTER_QUEUES = (*(f"{name}.dlq" for name in QUEUES), "shared.dlq")
LONG_JOBS = "long"
AT_RISK = "at-risk"
BAD = "bad"
BATCH = "batch"
FLAKY = "flaky"
RELAY = "relay"
REPLACED = "replaced"
HELD = "WouldLoseMessages"
_NOWHERE = {"exchange": "amq.fanout"}
_FINDINGS = {("Queue", AT_RISK): ("DeadLettersUnroutable",), ("Shovel", RELAY): ("ShovelUnroutable",)}
_TEMPLATE = {"spec": {"containers": [{"name": "worker", "image": "warren-example-worker:dev"}]}}


class Tenant:
    """Messages go to the exchange `jobs`, with a queue's name as their key, or with `roaming`.

    Until `use_new_features`, it declares only what the released operator knows. Nothing is bound to `amq.fanout`.
    """

    def __init__(self, name, run, plane, cluster, broker):
        self.name, self._run, self._cluster = name, run, cluster
        self._random = run.random(f"edits of {name}")
        self._scratch, self._made = [], 0
        self.world = world = World(plane, cluster.nodes[0], broker=False)
        self._login, password = world.new_user(tags="policymaker,monitoring")
        self.passwords = [password]
        self.upstream = world.new_vhost()
        world.put_secret("upstream", uri=world.uri(self.upstream))
        self.publish_password()
        world.apply(world.broker(**broker))

    def declare(self):
        slow = {"queueRefs": [{"name": LONG_JOBS}], "scaleDownDelay": "15s", "template": _TEMPLATE}
        self.world.settle(
            resource("Exchange", "jobs", type="direct"),
            *map(self._queue, QUEUES),
            self._roaming_binding(),
            resource("Queue", LONG_JOBS, deliveryLimit=-1),
            resource("Worker", "slow", **slow),
            self._busy_worker(),
            resource("Queue", AT_RISK, deadLetter=_NOWHERE),
            resource("Queue", BATCH, deliveryLimit=-1),
            resource("Queue", RELAY, deliveryLimit=-1, bindings=_bound(RELAY)),
            self.replaced_queue(0),
            resource("Queue", FLAKY),
            self._shovel(),
            job_worker(BATCH, maxReplicas=3),
            resource("Policy", "others", pattern="^other-", definition={"max-length": 5}),
            resource("SuperStream", "events", partitions=2),
            resource("FederationUpstream", "far", uriSecretRef={"name": "upstream"}, exchange="amq.direct"),
            resource("Exchange", "federated", type="direct", extraPolicy={"federation-upstream": "far"}),
            resource("Binding", "federated", exchange="federated", toQueue=QUEUES[1], routingKeys=["federated"]),
            timeout=180,
        )

    def use_new_features(self):
        scaling = {"minReplicas": 1, "maxReplicas": 1, "pauseOnFailures": {"retryAfter": "5s"}}
        self.world.apply(resource("Worker", FLAKY, queueRefs=[{"name": FLAKY}], template=_TEMPLATE, **scaling))

    def replaced_queue(self, number):
        """Each number asks for an argument that RabbitMQ cannot change."""
        arguments = {"x-quorum-initial-group-size": 3 + number}
        return resource("Queue", REPLACED, arguments=arguments, bindings=_bound(REPLACED))

    def edit(self):
        edits = {
            "edits of a Queue": (10, lambda: self.world.apply(self._queue(self._random.choice(QUEUES)))),
            "moves of a Binding": (3, lambda: self.world.apply(self._roaming_binding())),
            "edits of a Worker": (1, lambda: self.world.apply(self._busy_worker())),
            "Queues deleted and applied again": (1, self._reapply),
            "other Queues made or deleted": (3, self._churn),
            "edits of a Shovel": (1, lambda: self.world.apply(self._shovel())),
            "changes of compactPatterns": (0.3, self._choose_patterns),
        }
        if self._run.upgraded.is_set():
            edits |= {
                "resources with bad input": (1, self._send_bad_input),
                "edits that must be held": (1, lambda: self.world.apply(self._shovel(_NOWHERE))),
            }
        (kind,) = self._random.choices(list(edits), [weight for weight, _ in edits.values()])
        edits[kind][1]()
        self._run.count(kind)

    def calm_down(self):
        """A fault may have come between the deletion of a Queue and its return. The Shovel ends with a held edit."""
        self.world.apply(self._shovel(_NOWHERE))
        self.world.apply([self._queue(name) for name in QUEUES if not self.world.find("Queue", name)])

    def change_password(self, node):
        self.passwords.append(secrets.token_hex(8))
        node.api.put("users", self._login, password=self.passwords[-1], tags="policymaker,monitoring")
        # While a node rejoins, RabbitMQ can accept the new password and not keep it. This raises, for another try.
        Management(node.management_url, self._login, self.passwords[-1]).get("whoami")

    def publish_password(self):
        self.world.put_secret("rabbitmq", username=self._login, password=self.passwords[-1])

    def faults_in_status(self, but):
        """Resources that are not Ready, or that are wrong about being at risk."""
        for kind, name, conditions in statuses(self.world):
            if name == but:
                continue
            ready, risk = conditions.get("Ready", {}), conditions.get("AtRisk", {}).get("reason")
            if kind == "Shovel":
                is_right = ready.get("reason") == HELD
            else:
                is_right = ready.get("status") == ("False" if name == BAD else "True")
            if not is_right:
                yield f"{self.name}: {kind} {name} says: {ready}"
            # After a fault, RabbitMQ may really hold dead letters for minutes.
            if risk not in _FINDINGS.get((kind, name), (None, "DeadLettersHeld")):
                yield f"{self.name}: {kind} {name} has the finding {risk}"

    def faults_on_broker(self, but):
        """Where any node differs from the specs. Worked out here afresh, with none of Warren's code."""
        specs = {
            each["metadata"]["name"]: each["spec"]
            for each in self.world.items("Queue")
            if not each["metadata"].get("deletionTimestamp") and each["metadata"]["name"] not in (AT_RISK, BAD, but)
        }
        roaming = self.world.get("Binding", "roaming")["spec"]["toQueue"]
        for node in self._cluster.nodes:
            queues = {each["name"]: each for each in node.api.get("queues", self.world.vhost, disable_stats="true")}
            bindings = node.api.get("bindings", self.world.vhost)
            where = f"{self.name} on {node.node}"
            for name, spec in specs.items():
                yield from (f"{where}: {name} {fault}" for fault in _differences(name, spec, queues, bindings))
            reached = [each["destination"] for each in bindings if each["routing_key"] == "roaming"]
            if reached != [roaming]:
                yield f"{where}: roaming reaches {reached}, not {roaming}"

    def _queue(self, name):
        choose = self._random.choice
        spec = {
            "deliveryLimit": choose([1, 2, 3, 5]),
            "maxLength": choose([1_000_000, 2_000_000]),
            "deadLetter": {"queue": choose([f"{name}.dlq", "shared.dlq"])},
            "bindings": [{"exchange": "jobs", "routingKeys": [name, f"{name}.{choose('abc')}"]}],
        }
        delays = [{"delays": ["1s"]}, {"delays": ["1s", "2s"]}]
        if retry := choose([None, {"minDelay": "100ms"}, {"minDelay": "300ms"}, *delays]):
            spec["retry"] = retry
        return resource("Queue", name, **spec)

    def _roaming_binding(self):
        return resource(
            "Binding", "roaming", exchange="jobs", toQueue=self._random.choice(QUEUES), routingKeys=["roaming"]
        )

    def _busy_worker(self):
        return resource(
            "Worker",
            "busy",
            queueRefs=[{"name": name} for name in QUEUES],
            maxReplicas=self._random.randint(1, 4),
            scaleDownDelay="15s",
            template=_TEMPLATE,
            targetWait="10s",
        )

    def _shovel(self, destination=None):
        ends = {"source": {"queue": RELAY}, "destination": destination or {"queue": QUEUES[0]}}
        return resource("Shovel", RELAY, prefetch=self._random.choice([10, 100]), **ends)

    def _choose_patterns(self):
        self.world.patch("Broker", "default", {"spec": {"compactPatterns": self._random.random() < 0.5}})

    def _send_bad_input(self):
        nested = {}
        for _ in range(self._random.choice([40, 400])):
            nested = {"x": nested}
        spec = self._random.choice(
            [
                {"arguments": {"x-deep": nested}},
                {"extraPolicy": {"no-such-key": 1}},
                {"arguments": {"x-expires": "soon"}},
            ]
        )
        self.world.apply(resource("Queue", BAD, deadLetter={"enabled": False}, **spec))

    def left_behind(self, logs):
        """Queues whose `Delete` resource is gone, unless an operator gave up on them because their Broker was down."""
        declared = {each["metadata"]["name"] for each in self.world.items("Queue")}
        for each in self.world.api.get("queues", self.world.vhost, disable_stats="true"):
            name = each["name"].removesuffix(".dlq")
            given_up = rf"Queue {self.world.namespace}/{name}: Retained: .* may be left .*: Broker \S+ is Un"
            if name.startswith("scratch-") and name not in declared and not re.search(given_up, logs):
                yield f"{self.name}: {each['name']}"

    def _reapply(self):
        name = self._random.choice(QUEUES)
        self.world.delete("Queue", name)
        self._run.faults_over.wait(self._random.uniform(0, 2))
        self.world.apply(self._queue(name))

    def _churn(self):
        if len(self._scratch) >= 3:
            self.world.delete("Queue", self._scratch[0])
            self._scratch.pop(0)
            return
        self._made += 1
        self._scratch.append(f"scratch-{self._made}")
        kind = self._random.choice(["classic", "quorum"])
        self.world.apply(resource("Queue", self._scratch[-1], type=kind, maxLength=10, deletionPolicy="Delete"))


def statuses(world):
    """The kind, name and conditions by type of each resource that stays. A status of an earlier spec has none."""
    for kind in KINDS:
        for each in world.items(kind):
            metadata, status = each["metadata"], each.get("status", {})
            conditions = (
                status.get("conditions", ()) if status.get("observedGeneration") == metadata["generation"] else ()
            )
            if not metadata.get("deletionTimestamp"):
                yield kind, metadata["name"], {condition["type"]: condition for condition in conditions}


def _bound(key):
    return [{"exchange": "jobs", "routingKeys": [key]}]


def _differences(name, spec, queues, bindings):
    if name not in queues:
        yield "does not exist"
        return
    policy = queues[name].get("effective_policy_definition") or {}
    delays = spec.get("retry", {}).get("delays", ())
    named = DeadLetterExchange.named(policy.get("dead-letter-exchange"))
    exchange = DeadLetterExchange((named and named.group) or 0, "-".join(delays)).name
    wanted = {"dead-letter-exchange": exchange, "max-length": spec.get("maxLength")}
    for position, delay in enumerate(delays, 1):
        if f"warren.wait.{name}.{position}.{delay}" not in queues:
            yield f"has no wait queue for {delay}"
    if name in QUEUES:
        delay = spec.get("retry", {}).get("minDelay")
        wanted |= {
            "delivery-limit": spec["deliveryLimit"],
            "dead-letter-strategy": "at-least-once",
            "delayed-retry-min": delay and int(delay.removesuffix("ms")),
        }
    for key, value in wanted.items():
        if policy.get(key) != value:
            yield f"has {key} {policy.get(key)}, not {value}"
    keys = {each["routing_key"] for each in bindings if (each["source"], each["destination"]) == ("jobs", name)}
    for binding in spec.get("bindings", ()):
        if missing := set(binding["routingKeys"]) - keys:
            yield f"is not bound with {missing}"
    from_warren = (each for each in bindings if is_last_dead_letter_exchange(each["source"]))
    routes = [each["destination"] for each in from_warren if each["arguments"].get("x-last-death-queue") == name]
    if routes != [spec.get("deadLetter", {}).get("queue", f"{name}.dlq")]:
        yield f"sends dead letters to {routes}"
