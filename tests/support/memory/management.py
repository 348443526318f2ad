"""RabbitMQ's management API in memory, as of version 4.3. It checks rights, but no argument or policy key."""

import base64
import hashlib
import json
from urllib.parse import quote_plus, unquote_plus

from tests.support.memory import fields
from tests.support.memory.http import HttpServer, NotInMemory, Reply
from tests.support.memory.vhosts import Queue, Vhost, exchange_row, matches
from warren.topology.kinds import accounts

RELEASE = "4.3.0"
NODE = "rabbit@localhost"
EVERYTHING = dict.fromkeys(("configure", "write", "read"), ".*")
_KINDS = {"q": "queue", "e": "exchange"}
_REFUSALS = {
    "management": "Not management user",
    "policymaker": "User not authorised to access object",
    "monitoring": "Not monitor user",
    "administrator": "Not administrator user",
}
_CONSUMER_TIMEOUT = 1_800_000


class Refusal(Exception):
    def __init__(self, status, error, reason):
        self.reply = Reply(status, {"error": error, "reason": reason})


def _not_found():
    return Refusal(404, "Object Not Found", "Not Found")


def _unauthorized(reason):
    return Refusal(401, "not_authorised", reason)


def _found(mapping, key):
    if key not in mapping:
        raise _not_found()
    return mapping[key]


def _tags(tags):
    return [tag for tag in (tags.split(",") if isinstance(tags, str) else tags) if tag]


def _columns(row, columns):
    picked = {}
    for path in (column.split(".") for column in columns.split(",")):
        if (value := fields.at(row, path)) is not None:
            picked = fields.merge_patch(picked, fields.nested(path, value))
    return picked


class ManagementApi(HttpServer):
    def __init__(self, rabbitmq):
        self._rabbitmq = rabbitmq

    def handle(self, request):
        try:
            found = _Call(self._rabbitmq, request).run()
        except Refusal as refusal:
            return refusal.reply
        if request.method != "GET":
            return Reply(204)
        if columns := request.query.get("columns"):
            found = [_columns(row, columns) for row in found] if isinstance(found, list) else _columns(found, columns)
        return Reply(200, found)


class _Call:
    def __init__(self, rabbitmq, request):
        self.rabbitmq, self.request, self.method = rabbitmq, request, request.method
        self.query, self.body = request.query, request.json if request.body else {}
        self.user, _, password = base64.b64decode(request.headers["authorization"][6:]).decode().partition(":")
        if not rabbitmq.logs_in(self.user, password):
            raise _unauthorized("Not_Authorized")
        self.tags = set(rabbitmq.users[self.user]["tags"])
        self.require("management", "policymaker", "monitoring")

    def run(self):
        api, collection, *rest = [*self.request.segments, *[None] * (2 - len(self.request.segments))]
        if api != "api":
            raise _not_found()
        try:
            handler = getattr(self, f"on_{collection.replace('-', '_')}")
        except AttributeError:
            raise NotInMemory(self.request) from None
        return handler(*rest)

    # Rights

    def has(self, *tags):
        return not self.tags.isdisjoint({"administrator", *tags})

    def require(self, *tags):
        if not self.has(*tags):
            raise _unauthorized(_REFUSALS[tags[0] if tags else "administrator"])

    def vhosts(self, name=None, *tags):
        """The one that is named, or all that the user may see. Users with one of `tags` see all."""
        if name is not None:
            return [self.vhost(name)]
        return [each for each in self.rabbitmq.vhosts.values() if self.user in each.permissions or self.has(*tags)]

    def vhost(self, name):
        vhost = _found(self.rabbitmq.vhosts, name)
        if self.user not in vhost.permissions and not self.has():
            raise _not_found()
        return vhost

    def permit(self, vhost, right, name):
        if not matches(vhost.permissions.get(self.user, {}).get(right) or "^$", name):
            raise _unauthorized("Access refused.")

    def on_one(self, rows, key, row):
        """Get, put or delete one entry of a mapping."""
        if self.method == "PUT":
            rows[key] = row()
        found = _found(rows, key)
        if self.method == "DELETE":
            del rows[key]
        return found

    # The server

    def on_overview(self):
        vhosts = self.vhosts(None, "monitoring")
        totals = {kind: sum(len(getattr(vhost, kind)) for vhost in vhosts) for kind in ("queues", "exchanges")}
        return {"rabbitmq_version": RELEASE, "object_totals": totals}

    def on_whoami(self):
        return {"name": self.user, "tags": self.rabbitmq.users[self.user]["tags"]}

    def on_nodes(self):
        self.require("monitoring")
        return [{"name": NODE, "running": True}]

    def on_health(self, *_):
        return {"status": "ok"}

    def on_global_parameters(self, name=None):
        self.require("policymaker")
        rows = self.rabbitmq.global_parameters
        if name is None:
            return list(rows.values())
        return self.on_one(rows, name, lambda: {"name": name, "value": self.body["value"]})

    def on_users(self, name=None, part=None):
        self.require()
        users = self.rabbitmq.users
        if name is None:
            return list(users.values())
        if part:
            return [row for row in getattr(self, f"on_{part.replace('-', '_')}")() if row["user"] == name]
        if self.method == "DELETE":
            for vhost in self.rabbitmq.vhosts.values():
                vhost.permissions.pop(name, None)
                vhost.topic_permissions = {key: row for key, row in vhost.topic_permissions.items() if key[0] != name}

        def user():
            body = self.body
            hashed = body["password_hash"] if "password_hash" in body else accounts.hashed(body["password"], b"salt")
            limits = users.get(name, {}).get("limits", {})
            login = {"password_hash": hashed, "hashing_algorithm": body.get("hashing_algorithm", accounts.HASHING)}
            return {"name": name, "tags": _tags(self.body["tags"]), "limits": limits, **login}

        return self.on_one(users, name, user)

    def on_vhosts(self, name=None, part=None):
        vhosts = self.rabbitmq.vhosts
        if part:
            return getattr(self, f"on_{part}")(name)
        if name is None:
            return [{"name": each.name, **each.settings} for each in self.vhosts(None, "monitoring")]
        self.require()

        def vhost():
            defaults = {"description": "", "tags": [], "tracing": False, "default_queue_type": "classic"}
            found = vhosts.get(name) or Vhost(name, defaults, permissions={self.user: EVERYTHING})
            found.settings |= self.body | ({"tags": _tags(self.body["tags"])} if "tags" in self.body else {})
            return found

        return {"name": name, **self.on_one(vhosts, name, vhost).settings}

    def on_permissions(self, vhost=None, user=None):
        self.require()
        if user is None:
            return [{"vhost": v.name, "user": u, **row} for v in self.vhosts(vhost) for u, row in v.permissions.items()]
        return self.on_one(self.vhost(vhost).permissions, user, lambda: self.body)

    def on_topic_permissions(self, vhost=None, user=None, exchange=None):
        self.require()
        if user is None:
            return [row for each in self.vhosts(vhost) for row in each.topic_permissions.values()]
        key = user, exchange or self.body["exchange"]
        return self.on_one(
            self.vhost(vhost).topic_permissions, key, lambda: {"vhost": vhost, "user": user, **self.body}
        )

    def on_vhost_limits(self, vhost=None, limit=None):
        if limit is None:
            return [{"vhost": each.name, "value": each.limits} for each in self.vhosts(vhost) if each.limits]
        self.require()
        return self.on_one(self.vhost(vhost).limits, limit, lambda: self.body["value"])

    def on_user_limits(self, user=None, limit=None):
        self.require()
        if limit is None:
            return [
                {"user": name, "value": row["limits"]} for name, row in self.rabbitmq.users.items() if row["limits"]
            ]
        return self.on_one(_found(self.rabbitmq.users, user)["limits"], limit, lambda: self.body["value"])

    # A vhost

    def on_policies(self, vhost=None, name=None, attribute="policies"):
        if self.method != "GET":
            self.require("policymaker")
        if name is None:
            return [row for each in self.vhosts(vhost) for row in getattr(each, attribute).values()]
        row = {"apply-to": "all", "priority": 0, **self.body, "vhost": vhost, "name": name}
        return self.on_one(getattr(self.vhost(vhost), attribute), name, lambda: row)

    def on_operator_policies(self, vhost=None, name=None):
        if self.method != "GET":
            self.require()
        return self.on_policies(vhost, name, "operator_policies")

    def on_parameters(self, component, vhost=None, name=None):
        """Shovels and upstreams are stored, and never run."""
        self.require("policymaker")
        if name is None:
            return [row for each in self.vhosts(vhost) for key, row in each.parameters.items() if key[0] == component]
        row = {"component": component, "vhost": vhost, "name": name, "value": self.body.get("value")}
        return self.on_one(self.vhost(vhost).parameters, (component, name), lambda: row)

    def on_exchanges(self, vhost, name=None, *rest):
        vhost = self.vhost(vhost)
        if rest == ("bindings", "source"):
            return [row for row in vhost.bindings.values() if row["source"] == name]
        if name is None:
            return [self.exchange_row(vhost, row) for _, row in sorted(vhost.exchanges.items())]
        if self.method == "GET":
            return self.exchange_row(vhost, _found(vhost.exchanges, name))
        self.permit(vhost, "configure", name)
        if self.method == "PUT":
            wanted = exchange_row(name, **self.body)
            if vhost.exchanges.setdefault(name, wanted)["type"] != wanted["type"]:
                raise Refusal(400, "bad_request", f"inequivalent arg 'type' for exchange '{name}'")
            return None
        _found(vhost.exchanges, name)
        if self.query.get("if-unused") == "true" and any(key[0] == name for key in vhost.bindings):
            raise Refusal(400, "bad_request", f"exchange '{name}' in vhost '{vhost.name}' in use")
        return vhost.remove("exchange", name)

    def exchange_row(self, vhost, row):
        policy, _ = vhost.policies_of(row["name"]) if row["name"] else (None, None)
        return {**row, "vhost": vhost.name, **({"policy": policy["name"]} if policy else {})}

    def on_queues(self, vhost, name=None, *rest):
        if vhost == "quorum" and rest[1:] == ("status",):
            queue = _found(self.vhost(name).queues, rest[0])
            return [{"Node Name": NODE, "Raft State": "leader", "Term": 1, "Last Log Index": queue.log_index}]
        if rest:
            raise NotInMemory(self.request)
        if self.method == "PUT" and vhost not in self.rabbitmq.vhosts:
            raise Refusal(404, "not_found", "vhost_not_found")
        vhost = self.vhost(vhost)
        if name is None:
            return [self.queue_row(vhost, queue, queue.statistics()) for _, queue in sorted(vhost.queues.items())]
        if self.method == "GET":
            queue = _found(vhost.queues, name)
            is_live = queue.type == "classic" and self.query.get("disable_stats") == "true"
            return self.queue_row(vhost, queue, queue.now() if is_live else queue.statistics())
        self.permit(vhost, "configure", name)
        if self.method == "DELETE":
            _found(vhost.queues, name)
            return vhost.remove("queue", name)
        arguments = self.body.get("arguments", {})
        type = arguments.get("x-queue-type", vhost.settings["default_queue_type"])
        wanted = Queue(name, type, arguments, self.body.get("durable", True), self.body.get("auto_delete", False))
        if vhost.queues.setdefault(name, wanted).type != type:
            raise Refusal(400, "bad_request", f"inequivalent arg 'x-queue-type' for queue '{name}'")
        return None

    def queue_row(self, vhost, queue, statistics):
        policy, operator_policy = vhost.policies_of(queue.name, queue.type)
        own, limits = ((each or {}).get("definition", {}) for each in (policy, operator_policy))
        lower = {key: min(own[key], value) for key, value in limits.items() if key in own and type(value) is int}
        row = {key: getattr(queue, key) for key in ("name", "type", "arguments", "durable", "auto_delete")}
        row |= {"vhost": vhost.name, "state": "running"}
        row |= {"exclusive": False} if queue.type == "classic" else {"members": [NODE]}
        row |= {"policy": policy["name"]} if policy else {}
        row |= {"operator_policy": operator_policy["name"]} if operator_policy else {}
        with_statistics = self.query.get("disable_stats") != "true"
        if with_statistics or queue.type != "classic":
            row |= {"effective_policy_definition": own | limits | lower}
        if with_statistics or self.query.get("enable_queue_totals") == "true":
            row |= {"messages_ready": statistics.ready, "messages_unacknowledged": statistics.unacknowledged}
            row |= {"messages": statistics.ready + statistics.unacknowledged}
        if with_statistics:
            timeout = queue.arguments.get("x-consumer-timeout") or (own | limits | lower).get("consumer-timeout")
            row |= {"consumers": len(statistics.consumers)}
            row |= {"consumer_details": [_consumer_row(each, timeout) for each, _ in statistics.consumers]}
            row |= {"message_stats": statistics.counters} if statistics.counters else {}
        return row

    def on_bindings(self, vhost, e=None, source=None, letter=None, destination=None, properties_key=None):
        vhost = self.vhost(vhost)
        if source is None:
            implied = (_binding_row(vhost, "", "queue", name, name, {}) for name in sorted(vhost.queues))
            return [*implied, *vhost.bindings.values()]
        ends = source, _KINDS[letter], destination
        if self.method == "GET":
            return [row for key, row in vhost.bindings.items() if key[:3] == ends]
        self.permit(vhost, "write", destination)
        self.permit(vhost, "read", source)
        if self.method == "DELETE":
            key, tilde, digest = properties_key.partition("~")
            return self.on_one(vhost.bindings, (*ends, _quoted(unquote_plus(key)) + tilde + digest), None)
        for kind, name in (("exchange", source), ends[1:]):
            if name not in getattr(vhost, f"{kind}s"):
                raise Refusal(404, "not_found", f"no {kind} '{name}' in vhost '{vhost.name}'")
        row = _binding_row(vhost, *ends, self.body.get("routing_key", ""), self.body.get("arguments", {}))
        vhost.bindings[*ends, row["properties_key"]] = row
        return None

    def consumers(self, vhost):
        """Those that the user is shown, each with the number of messages that it holds."""
        queues = self.vhost(vhost).queues.values()
        consumers = (each for queue in queues for each in queue.statistics().consumers)
        return [
            (consumer, held) for consumer, held in consumers if consumer.user == self.user or self.has("monitoring")
        ]

    def on_consumers(self, vhost):
        return [_consumer_row(consumer, None) for consumer, _ in self.consumers(vhost)]

    def on_channels(self, vhost):
        return [
            {"user": each.user, "connection_details": {"peer_host": each.address}, "messages_unacknowledged": held}
            for each, held in self.consumers(vhost)
        ]

    def on_connections(self, vhost, user=None):
        if user is not None:
            clients = (*self.rabbitmq.connections, *self.rabbitmq.clients)
            return [{"name": "127.0.0.1:1 -> 127.0.0.1:2", "user": user} for each in clients if each.user == user]
        return [{"user": each.user} for each in self.rabbitmq.connections if each.vhost is self.vhost(vhost)]


def _quoted(routing_key):
    return quote_plus(routing_key).replace("~", "%7E")


def _binding_row(vhost, source, destination_type, destination, routing_key, arguments):
    digest = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()[:6]
    return {
        "vhost": vhost.name,
        "source": source,
        "destination_type": destination_type,
        "destination": destination,
        "routing_key": routing_key,
        "arguments": arguments,
        "properties_key": f"{_quoted(routing_key)}~{digest}" if arguments else _quoted(routing_key) or "~",
    }


def _consumer_row(consumer, timeout):
    return {
        "queue": {"name": consumer.queue.name},
        "consumer_tag": f"ctag{id(consumer)}",
        "channel_details": {"peer_host": consumer.address, "user": consumer.user},
        "prefetch_count": consumer.prefetch,
        "ack_required": not consumer.auto_ack,
        "consumer_timeout": timeout or _CONSUMER_TIMEOUT,
    }
