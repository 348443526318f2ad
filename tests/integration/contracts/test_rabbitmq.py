"""The RabbitMQ in memory answers as RabbitMQ 4.3 does."""

from tests.support import on_versions

pytestmark = on_versions("4.3")

QUORUM = {"durable": True, "arguments": {"x-queue-type": "quorum"}}
PLAIN = {"disable_stats": "true"}


def listed(api, *path, **query):
    """RabbitMQ promises no order."""
    keys = ("name", "source", "destination", "routing_key", "user", "vhost")
    return sorted(api.get(*path, **query), key=lambda row: [str(row.get(key)) for key in keys])


def test_queues_exchanges_and_bindings(agree, bare_world):
    def script(world, same):
        api, vhost = world.api, world.vhost
        route = "bindings", vhost, "e", "x", "q", "a/b"
        same.now(api.put, "queues", vhost, "a/b", **QUORUM)
        same.now(api.put, "queues", vhost, "a/b", **QUORUM)
        same.now(api.put, "queues", vhost, "a/b", durable=True)
        same.now(api.put, "queues", vhost, "plain", durable=True, arguments={"x-max-length": 5})
        same.now(api.put, "queues", f"{vhost}-missing", "a", durable=True)
        same.now(api.post, *route)
        same.now(api.put, "exchanges", vhost, "x", type="direct", durable=True)
        same.now(api.put, "exchanges", vhost, "x", type="fanout", durable=True)
        same.now(api.post, "bindings", vhost, "e", "x", "q", "missing")
        for key in ("", "k", "k", "a b~c/d"):
            same.now(api.post, *route, routing_key=key)
        same.now(api.post, "bindings", vhost, "e", "amq.fanout", "e", "x")
        same.now(listed, api, *route)
        same.now(api.delete, *route, "k")
        same.now(api.endpoint.request, "DELETE", f"/api/exchanges/{vhost}/x", query={"if-unused": "true"})
        for collection in ("queues", "exchanges", "bindings"):
            same.now(listed, api, collection, vhost, **PLAIN)
        same.now(listed, api, "queues", vhost, columns="name,type,nothing", **PLAIN)
        same.now(api.get, "queues", vhost, "missing")

        same.now(api.delete, "queues", vhost, "a/b")
        same.now(listed, api, "bindings", vhost)
        same.now(api.delete, "exchanges", vhost, "x")
        same.now(listed, api, "bindings", vhost)

    agree(script, bare_world)


def test_the_policy_in_effect(agree, bare_world):
    def script(world, same):
        api, vhost = world.api, world.vhost

        def put(name, pattern, priority, apply_to, definition, collection="policies"):
            body = {"pattern": pattern, "priority": priority, "apply-to": apply_to, "definition": definition}
            same.now(api.put, collection, vhost, name, **body)

        def in_effect(collection):
            rows = listed(api, collection, vhost, **PLAIN)
            return [[row.get(key) for key in ("name", "policy", "operator_policy")] for row in rows]

        api.put("queues", vhost, "jobs", **QUORUM)
        for name in ("jobs.classic", "other"):
            api.put("queues", vhost, name, durable=True)
        api.put("exchanges", vhost, "jobs", type="topic", durable=True)
        put("all", "obs", 0, "all", {"max-length": 9})
        put("quorum", "^jobs", 5, "quorum_queues", {"max-length": 7, "delivery-limit": 3})
        put("cap", r"^jobs\z", 0, "queues", {"max-length": 2, "delivery-limit": 5}, "operator-policies")
        for collection in ("policies", "operator-policies"):
            same.now(listed, api, collection, vhost)
        for collection in ("queues", "exchanges"):
            same.now(in_effect, collection)
        same.soon(api.get, "queues", vhost, "jobs", columns="effective_policy_definition")
        same.now(api.delete, "policies", vhost, "quorum")
        same.now(in_effect, "queues")

    agree(script, bare_world)


def test_vhosts_users_and_parameters(agree, bare_world):
    def script(world, same):
        api, vhost, user = world.api, world.new_vhost(create=False), f"{world.id}-app"
        same.now(api.put, "vhosts", vhost, description="shop", tags="a,b")
        same.now(api.get, "vhosts", vhost)
        same.now(api.put, "vhost-limits", vhost, "max-queues", value=5)
        same.now(api.get, "vhost-limits", vhost)
        same.now(api.put, "users", user, password="secret", tags="monitoring")
        same.now(api.put, "user-limits", user, "max-channels", value=5)
        same.now(api.get, "users", user)
        same.now(api.put, "permissions", vhost, user, configure="", write="^a", read=".*")
        same.now(api.put, "topic-permissions", vhost, user, exchange="amq.topic", write="^a", read="")
        same.now(listed, api, "vhosts", vhost, "permissions")
        same.now(api.get, "users", user, "topic-permissions")
        same.now(api.put, "parameters", "federation-upstream", vhost, "up", value={"uri": "amqp://127.0.0.1:1"})
        same.now(api.get, "parameters", "federation-upstream", vhost)
        same.now(api.put, "global-parameters", world.id, value={"a": 1})
        same.now(api.get, "global-parameters", world.id)
        same.now(api.delete, "global-parameters", world.id)
        same.now(api.delete, "users", user)
        same.now(listed, api, "vhosts", vhost, "permissions")
        same.now(api.delete, "vhosts", vhost)
        same.now(api.get, "queues", vhost)

    agree(script, bare_world)


def test_rights(agree, bare_world):
    def script(world, same):
        vhost, closed = world.vhost, world.new_vhost()
        for tags in ("", "management", "policymaker", "monitoring", "administrator"):
            user, password = world.new_user(tags)
            world.api.put("permissions", vhost, user, configure="^open", write=".*", read=".*")
            api = world.api_as(user, password)
            same.now(api.get, "whoami")
            same.now(api.get, "queues", closed)
            same.now(api.get, "users", user)
            same.now(api.get, "policies", vhost)
            same.now(api.get, "nodes", columns="name,running")
            same.now(api.get, "operator-policies", vhost)
            same.now(api.put, "queues", vhost, "open", durable=True)
            same.now(api.put, "queues", vhost, "secret", durable=True)
            same.now(api.put, "queues", closed, "open", durable=True)
            same.now(api.put, "policies", vhost, "p", pattern="x", definition={"max-length": 1})
            same.now(api.put, "operator-policies", vhost, "p", pattern="x", definition={"max-length": 1})
            if tags == "policymaker":
                same.soon(api.get, "overview", columns="object_totals.queues,object_totals.exchanges", **PLAIN)
        same.now(world.api_as(user, "wrong").get, "whoami")

    agree(script, bare_world)


def test_counts_consumers_and_the_raft_log(agree, bare_world):
    def script(world, same):
        api, amqp, vhost = world.api, world.amqp, world.vhost
        names = ("classic", "quorum")

        def raft_log():
            return api.get("queues", "quorum", vhost, "quorum", "status")[0]["Last Log Index"]

        for name in names:
            amqp.declare(name, {"x-queue-type": name})
            amqp.publish_many(name, "abcd")
        before, consumers = raft_log(), [amqp.consume(name, prefetch=2) for name in names]
        for consumer in consumers:
            consumer.next().ack()
        same.soon(lambda: [(amqp.ready(name), amqp.consumers(name)) for name in names])
        same.now(lambda: raft_log() > before)
        same.now(api.get, "queues", "quorum", vhost, "quorum", "status")
        same.soon(listed, api, "queues", vhost, enable_queue_totals="true", **PLAIN)
        for name in names:
            same.soon(api.get, "queues", vhost, name)
        same.soon(lambda: [row for row in api.get("vhosts", vhost, "channels") if row["messages_unacknowledged"]])
        same.soon(lambda: sorted(row["queue"]["name"] for row in api.get("consumers", vhost)))
        for consumer in consumers:
            consumer.close()
        same.soon(lambda: [(amqp.ready(name), amqp.consumers(name)) for name in names])

    agree(script, bare_world)
