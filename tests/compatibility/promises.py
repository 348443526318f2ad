"""What an upgrade promises, judged by messages, policies in effect, pods and passwords, and not by statuses' bytes."""

from tests.compatibility.state import BACKLOGS, DEAD_LETTERS, REPLICAS
from tests.support import eventually
from tests.support.scaling import wait_replicas
from tests.support.topology import bindings, deliveries_until_dead, texts, wait_passes
from warren.api.kinds import KINDS

_AS_GOOD_AS_UNLIMITED = 1_000_000
# The test deletes the first two. An upgrade may replace Warren's own queues.
_MAY_GO = ("leaving", "held.dlq", "warren.")


class Promises:
    """Made while no operator writes. It remembers how things are, and watches the policies from then on."""

    def __init__(self, world, proxy):
        self.world, self.proxy = world, proxy
        self.backlogs = {queue: [f"m{n}" for n in range(count)] for queue, count in BACKLOGS.items()}
        self.backlogs["invoices.dlq"] = [f"dead{n}" for n in range(DEAD_LETTERS)]
        eventually(lambda: len(self._pods()) == REPLICAS)
        self.pods, self.template = self._pods(), self._template()
        self.secret, self.access, self.routes = world.secret("mailer-rabbitmq"), self._access(), self._routes()
        eventually(lambda: all(map(self._settings().get, ("emails", "invoices", "retained", "classic", "history"))))
        self.settings = {name: keys for name, keys in self._settings().items() if not name.startswith(_MAY_GO)}
        self.lapses = []
        # Only a write can take a policy away, so the state before each one, and the last, are all that there were.
        self._watch = proxy.before(lambda _: self._look_for_lapses(), method="PUT|POST|DELETE")

    def _pods(self):
        return {pod["metadata"]["uid"] for pod in self.world.items("Pod")}

    def _template(self):
        return self.world.get("Deployment", "mailer")["spec"]["template"]

    def _access(self):
        user = f"{self.world.namespace}.mailer"
        return [self.world.api.get("users", user, part) for part in ("permissions", "topic-permissions")]

    def _routes(self):
        return {(each["destination"], each["routing_key"]) for each in bindings(self.world, "orders")}

    def _settings(self):
        """The keys of the policy that RabbitMQ itself says is in effect, for each queue."""
        rows = self.world.api.get("queues", self.world.vhost, disable_stats="true")
        for row in rows:
            if row.get("policy") and not row.get("effective_policy_definition"):  # Not every version lists it.
                policy = self.world.api.find("policies", self.world.vhost, row["policy"]) or {}
                row["effective_policy_definition"] = policy.get("definition")
        return {row["name"]: _comparable(row, self.world.rabbitmq.version) for row in rows}

    def _look_for_lapses(self):
        now = self._settings()
        for queue, before in self.settings.items():
            if not before.items() <= now.get(queue, {}).items():
                self.lapses.append((queue, before, now.get(queue)))

    def hold(self):
        """After an operator has taken over: all is Ready, and nothing that an application could notice has changed."""
        world = self.world
        wait_passes(self.proxy, 3)
        for kind in KINDS:
            for each in world.items(kind):
                if "deletionTimestamp" not in each["metadata"]:
                    world.wait_ready(kind, each["metadata"]["name"])
        self._one_more_message_adds_one_pod()
        self._look_for_lapses()
        assert self.lapses == []
        assert self._routes() == self.routes
        assert self.secret.items() <= world.secret("mailer-rabbitmq").items()
        assert self._access() == self.access
        world.connect(uri=self.secret["uri"]).publish("order.lost", "routed", exchange="orders")
        self.backlogs["unroutable"].append("routed")

    def _one_more_message_adds_one_pod(self):
        self.world.amqp.publish("order.paid", "paid", exchange="orders")
        self.backlogs["emails"].append("paid")
        wanted = len(self.backlogs["emails"])
        wait_replicas(self.world, "mailer", wanted)
        eventually(lambda: len(self._pods()) >= wanted)
        assert self._template() == self.template
        assert self.pods < self._pods() and len(self.world.items("ReplicaSet")) == 1
        self.pods = self._pods()

    def an_edit_takes_effect(self, limit):
        """One Queue leaves the policy that it shares, and the others keep their settings."""
        self.settings["invoices"].pop("delivery-limit", None)
        self.world.patch("Queue", "invoices", {"spec": {"deliveryLimit": limit}})
        self.world.wait_ready("Queue", "invoices")
        eventually(lambda: self._settings()["invoices"]["delivery-limit"] == limit)
        self._look_for_lapses()
        assert self.lapses == []

    def no_message_was_lost(self):
        for queue, bodies in self.backlogs.items():
            assert texts(self.world, queue, len(bodies)) == sorted(bodies), queue
        assert deliveries_until_dead(self.world, "retained", "retained.dlq") == 4

    def delete_resources_still_own_their_objects(self):
        world = self.world
        self._watch.lift()
        world.amqp.publish("owned", "not idle")
        kinds = [kind for kind in KINDS if world.find(kind, "owned")]
        for kind in kinds:
            world.delete(kind, "owned")
        for kind in kinds:
            world.wait_gone(kind, "owned")
        world.wait_gone("Queue", "leaving")
        assert (world.queue("owned"), world.queue("leaving")) == (None, None)
        assert world.api.find("exchanges", world.vhost, "owned") is None
        assert self.routes - self._routes() == {("invoices", "order.billed")}
        assert world.api.find("vhosts", f"{world.id}-owned") is None
        assert world.api.find("users", f"{world.namespace}.owned") is None
        for collection in (["policies"], ["parameters", "shovel"], ["parameters", "federation-upstream"]):
            assert world.api.find(*collection, world.vhost, "owned") is None
        assert world.queue("clicks-0") is None


def _comparable(row, version):
    """RabbitMQ's versions differ in how a policy says that deliveries are unlimited. On 3.13 it may say nothing."""
    definition = row.get("effective_policy_definition") or {}
    limit = definition.get("delivery-limit", -1 if version == "3.13" and row["type"] == "quorum" else 0)
    unlimited = {"delivery-limit": "unlimited"} if limit < 0 or limit >= _AS_GOOD_AS_UNLIMITED else {}
    # An upgrade may rename Warren's own exchanges. Where messages go is judged by messages.
    renamed = {key: "Warren's" for key, value in definition.items() if str(value).startswith("warren.")}
    return {**definition, **unlimited, **renamed} if row.get("policy") else {}
