"""Values for every field that may change. A field that is in no edit fails tests/unit/test_matrix.py."""

from dataclasses import dataclass, field

from tests.matrix.scenes import FAR, FEDERATED, KEEPS_DEAD_LETTERS, bound


@dataclass(frozen=True)
class Edit:
    """JSON merge patches for the spec of `target`, each made to the scene's own spec, to which the row then returns.

    Fields that do not depend on each other share an edit. `beside` are resources that the new values name.
    """

    name: str
    target: str
    scenes: tuple[str, ...]
    patches: tuple[dict, ...]
    beside: dict[str, dict] = field(default_factory=dict)
    discards: tuple[str, ...] = ()  # The flows whose messages these values ask to discard.
    replaces: bool = False  # It takes `warren replace`.
    may_hold: bool = False  # There may be no safe way, so `WouldLoseMessages` or a refusal is a right answer.
    unready: bool = False  # These values cannot come into effect, and must harm nothing meanwhile.


def _edit(name, target, scenes, *patches, **options):
    return Edit(name, target, tuple(scenes.split()), patches, **options)


def _sink(name):
    """An exchange, and a queue that gets all that is published to it."""
    return {f"Exchange/{name}": {"type": "fanout"}, f"Queue/{name}": {"bindings": [{"exchange": name}]}}


_LIMITS = (
    {"deliveryLimit": 5, "maxLength": 5000, "maxBytes": "10Mi", "consumerTimeout": "10m", "overridePolicies": True},
    {"deliveryLimit": -1, "maxLength": 9000, "maxBytes": "20Mi", "consumerTimeout": "20m"},
)
_LIMITED_CLASSIC = {"type": "classic", "arguments": {"x-max-length": 9000}}
_OVERFLOWS = ({"overflow": "drop-head", "deadLetter": {"enabled": True}}, {"overflow": "reject-publish"})
_STRATEGIES = ({"deadLetter": {"strategy": "at-most-once"}}, {"deadLetter": {"strategy": "at-least-once"}})
# To dead-letter at most once into a full queue is to discard.
_AT_MOST_ONCE = {"discards": ("failing",), "may_hold": True}

_QUEUE = (
    _edit("limits", "Queue/work", "retrying holding delaying forwarding", *_LIMITS),
    _edit("limits", "Queue/work", "federated-queue", *_LIMITS, may_hold=True),  # The upstream may drop what is refused.
    _edit(
        "below-the-backlog",
        "Queue/work",
        "retrying classic",
        {"maxLength": 5, "overflow": "reject-publish"},
        {"maxBytes": 50},
    ),
    _edit("refusing-a-link", "Queue/work", "shovelled federated", {"maxLength": 5}, {"maxLength": 8}, may_hold=True),
    _edit(
        "expiry",
        "Queue/work",
        "retrying classic holding",
        {"messageTTL": "1h", "deadLetter": {"enabled": True}, "extraPolicy": {"expires": 3_600_000}},
        {"messageTTL": "1s", "deadLetter": {"enabled": True}, "extraPolicy": {"expires": 7_200_000}},
    ),
    _edit("overflow", "Queue/work", "classic", *_OVERFLOWS),
    _edit("overflow", "Queue/work", "holding", *_OVERFLOWS, **_AT_MOST_ONCE),
    _edit(
        "delays",
        "Queue/work",
        "retrying classic holding",
        {"retry": {"delays": ["8s", "1s"]}},
        {"retry": {"delays": ["1s"]}},
        {"retry": None},
    ),
    _edit(
        "requeue-delays",
        "Queue/work",
        "retrying",
        {"retry": {"delays": None, "minDelay": "1s", "maxDelay": "2s", "when": "failed"}},
        {"retry": {"delays": None, "minDelay": "2s", "maxDelay": "4s", "when": "returned"}},
        unready=True,  # Before RabbitMQ 4.3.
    ),
    _edit(
        "dead-letter-queue",
        "Queue/work",
        "retrying classic holding",
        {"deadLetter": {"queue": "failed"}},
        {"deadLetter": {"queue": "failed-too"}},
    ),
    _edit(
        "dead-letter-exchange",
        "Queue/work",
        "retrying holding delaying",
        {"retry": None, "deadLetter": {"exchange": "failures", "routingKey": "a"}},
        {"retry": None, "deadLetter": {"exchange": "", "routingKey": "failures"}},
        beside=_sink("failures"),
    ),
    _edit("strategy", "Queue/work", "retrying", *_STRATEGIES),
    _edit("strategy", "Queue/work", "holding", *_STRATEGIES, **_AT_MOST_ONCE),
    _edit(
        "no-dead-letters",
        "Queue/work",
        "retrying holding",
        {"retry": None, "deadLetter": {"enabled": False}},
        {"retry": None, "managePolicy": False},
        discards=("failing",),
    ),
    _edit(
        "bindings",
        "Queue/work",
        "routing federated shovelled",
        {"bindings": [{"exchange": "orders", "routingKeys": ["*"], "arguments": {"a": 1}}], "deletionPolicy": "Delete"},
        {
            "bindings": [{"exchange": "relay", "routingKeys": ["#"], "arguments": {"a": 2}}, *bound("placed.#")],
            "deletionPolicy": "IfIdle",
        },
        beside={"Exchange/relay": {"type": "topic"}},
    ),
    _edit("retention", "Queue/work", "streaming", {"maxAge": "1h", "maxBytes": "2Gi"}, {"maxAge": "2h"}, unready=True),
    _edit(
        "type",
        "Queue/work",
        "retrying holding delaying routing federated",
        _LIMITED_CLASSIC,
        replaces=True,
    ),
    _edit("type", "Queue/work", "shovelled", {"type": "classic"}, replaces=True),
    _edit("type-and-limit", "Queue/work", "shovelled", _LIMITED_CLASSIC, replaces=True, may_hold=True, unready=True),
    _edit("arguments", "Queue/work", "classic", {"arguments": {"x-max-length": 8000}}, replaces=True),
    _edit(
        "declaration",
        "Queue/work",
        "classic",
        {"type": "quorum", "arguments": {"x-max-length": 8000}},
        {"arguments": {"x-max-length": 9000}},
        unready=True,
    ),
    _edit(
        "first-bindings",
        "Queue/next",
        "forwarding",
        {"bindings": bound("placed.#")},
        {"bindings": [{"exchange": "amq.fanout"}]},
    ),
    _edit("lifetime", "Queue/work", "classic", {"durable": False}, {"autoDelete": True}, unready=True),
)

_ROUTES = (
    _edit(
        "unroutable",
        "Exchange/orders",
        "routing federated shovelled",
        {"unroutableQueue": "lost-and-found", "overridePolicies": True, "deletionPolicy": "Delete"},
        {"unroutableQueue": None, "alternateExchange": "spare", "deletionPolicy": "IfIdle"},
        {"unroutableQueue": None, "alternateExchange": "spare-too"},
        beside=_sink("spare") | _sink("spare-too"),
    ),
    _edit(
        "federation",
        "Exchange/orders",
        "federated",
        {"extraPolicy": {"federation-upstream": None, "federation-upstream-set": "all"}},
        FEDERATED,
    ),
    _edit("joining", "Exchange/spare", "federated", FEDERATED, beside={"Exchange/spare": {"type": "topic"}}),
    _edit(
        "declaration",
        "Exchange/orders",
        "routing federated",
        {"type": "direct", "arguments": {"a": 1}, "durable": False},
        {"internal": True, "arguments": {"a": 2}, "autoDelete": True},
        unready=True,
    ),
    _edit(
        "ends",
        "Binding/refunds",
        "routing",
        {"toQueue": "spare", "routingKeys": ["refund.#"], "arguments": {"a": 1}, "deletionPolicy": "Retain"},
        {"toQueue": None, "toExchange": "spare", "arguments": {"a": 2}, "deletionPolicy": "Delete"},
        {"toQueue": None, "toExchange": "spare-too"},
        beside=_sink("spare") | _sink("spare-too"),
    ),
    _edit(
        "source",
        "Binding/refunds",
        "routing",
        {"exchange": "amq.fanout", "routingKeys": None},
    ),
    _edit(
        "partitions",
        "SuperStream/events",
        "streaming",
        {"partitions": 3, "maxAge": "1h", "maxBytes": "2Gi", "overridePolicies": True, "deletionPolicy": "Delete"},
        {"partitions": 4, "maxAge": "2h", "maxBytes": "3Gi", "deletionPolicy": "Retain"},
    ),
    _edit(
        "keys", "SuperStream/regions", "streaming", {"routingKeys": ["eu", "us"]}, {"routingKeys": ["eu", "us", "jp"]}
    ),
    _edit(
        "reach",
        "Policy/app",
        "governed",
        {"pattern": "^(app|other)$", "applyTo": "quorum_queues", "priority": 5, "deletionPolicy": "Delete"},
        {"pattern": "^ap+$", "applyTo": "all", "priority": 7, "deletionPolicy": "Retain"},
    ),
    _edit(
        "definition",
        "Policy/app",
        "governed",
        {"definition": KEEPS_DEAD_LETTERS | {"max-length": 5}},
        {"definition": {"dead-letter-strategy": "at-most-once"}},
        **_AT_MOST_ONCE,
    ),
)

_OTHER_SECRET = {"uriSecretRef": {"name": "far-too", "key": "address"}}
_THIRD_SECRET = {"uriSecretRef": {"name": "far-too", "key": "uri"}}
_TUNING = (
    {"prefetch": 5, "reconnectDelay": "2s", "deletionPolicy": "Delete"},
    {"prefetch": None, "reconnectDelay": None, "deletionPolicy": "Retain"},
)
_ACKNOWLEDGING = ({"ackMode": "on-publish"}, {"ackMode": "no-ack"})

_LINKS = (
    _edit(
        "tuning",
        "FederationUpstream/far",
        "federated federated-queue",
        _TUNING[0] | {"maxHops": 2, "expires": "1h", "messageTTL": "1h", "extra": {"trust-user-id": True}},
        _TUNING[1] | {"maxHops": 3, "expires": "2h", "messageTTL": "2h", "extra": {"trust-user-id": False}},
        may_hold=True,  # The buffer's arguments change.
    ),
    _edit("pace", "FederationUpstream/far", "federated", *_TUNING),
    _edit("uri", "FederationUpstream/far", "federated federated-queue", _OTHER_SECRET, _THIRD_SECRET),
    _edit(
        "exchange", "FederationUpstream/far", "federated", {"exchange": "orders"}, {"exchange": "relay"}, may_hold=True
    ),
    _edit("queue", "FederationUpstream/far", "federated-queue", {"queue": "work"}, {"queue": "inbox"}),
    _edit("acknowledging", "FederationUpstream/far", "federated", *_ACKNOWLEDGING, discards=("linked",), may_hold=True),
    _edit(
        "tuning",
        "Shovel/mover",
        "shovelled forwarding",
        _TUNING[0] | {"extra": {"dest-add-forward-headers": True}},
        _TUNING[1] | {"extra": {"dest-add-forward-headers": False}},
    ),
    _edit("pace", "Shovel/mover", "tapped", *_TUNING, may_hold=True),
    _edit("pace", "Shovel/mover", "tapped-here", *_TUNING),
    _edit("key", "Shovel/mover", "tapped-here", {"source": {"routingKey": "placed"}}, {"source": {"routingKey": "*"}}),
    _edit("acknowledging", "Shovel/mover", "shovelled", *_ACKNOWLEDGING, discards=("linked",), may_hold=True),
    _edit(
        "source", "Shovel/mover", "shovelled", {"source": _OTHER_SECRET}, {"source": {"queue": "work", **_THIRD_SECRET}}
    ),
    _edit(
        "kind-of-source",
        "Shovel/mover",
        "forwarding",
        {"source": {"queue": None, "exchange": "orders", "routingKey": "#", **FAR}},
        may_hold=True,
    ),
    _edit(
        "source",
        "Shovel/mover",
        "tapped",
        {"source": {"routingKey": "placed"}},
        {"source": {"exchange": "relay"}},
        may_hold=True,
    ),
    _edit(
        "destination",
        "Shovel/mover",
        "shovelled forwarding",
        {"destination": {"queue": None, "exchange": "spare", "routingKey": "a"}},
        {"destination": {"queue": None, "exchange": "spare", "routingKey": "b"}},
        {"destination": {"exchange": None, "queue": "spare"}},
        {"destination": {"exchange": None, "queue": "archive", **_THIRD_SECRET}},
        {"destination": {"queue": None, "exchange": "", "routingKey": "archive", **_OTHER_SECRET}},
        {"destination": {"exchange": None, "queue": "archive", **FAR}},
        beside=_sink("spare"),
        may_hold=True,  # Warren cannot see what the other end does with a message.
    ),
)


def _allow(number):
    expression = {"key": f"team{number}", "operator": ("In", "NotIn")[number % 2], "values": [f"a{number}"]}
    selector = {"matchLabels": {"tenant": f"t{number}"}, "matchExpressions": [expression]}
    limits = {"maxConnections": 100 * number, "maxQueues": 100 * number}
    return [
        {"namespaces": [f"tenant{number}"], "vhosts": [f"v{number}"], "links": number == 1},
        {"namespaceSelector": selector, "ownVhost": True, "limits": limits},
    ]


def _absent_secrets(name):
    return {
        "credentialsSecretRef": {"usernameKey": name, "passwordKey": name},
        "tls": {"caSecretRef": {"name": name, "key": name}, "clientCertSecretRef": {"name": name}},
    }


def _absent_client(name):
    oauth2 = {"tokenUrl": f"$management/{name}", "clientSecretRef": {"name": name}, "scopes": [name]}
    return {"credentialsSecretRef": None, "oauth2": oauth2 | {"parameters": {"audience": name}}}


def _absent_cluster(name):
    return {"managementUrl": None, "amqpUrl": None, "credentialsSecretRef": None, "rabbitmqClusterRef": {"name": name}}


def _rights(number):
    pattern = f"^a{number}$"
    return {
        "consume": ["work", f"q{number}"],
        "publish": ["orders", f"x{number}"],
        "subscribe": [f"x{number}"],
        "declare": number == 1,
        "permissions": {"configure": pattern, "write": pattern, "read": pattern},
        # RabbitMQ 4.3 refuses an exchange that does not exist, and these two are in every vhost.
        "topicPermissions": [
            {"exchange": ("amq.rabbitmq.trace", "amq.topic")[number % 2], "write": pattern, "read": pattern}
        ],
    }


def _user(number):
    return _rights(number) | {
        "otherVhosts": [{"vhost": ("/", "$far")[number % 2], **_rights(number)}],
        "secretName": f"login{number}",
        "passwordSecretRef": {
            "name": ("rabbitmq", "rabbitmq-too")[number % 2],
            "key": ("password", "pass")[number % 2],
        },
        "limits": {"maxConnections": 10 * number, "maxChannels": 10 * number},
        "tags": [("monitoring", "management")[number % 2]],
        "adopt": number == 1,
        "deletionPolicy": ("Delete", "Retain")[number % 2],
    }


def _rotation(number):
    return {
        "rotation": {"every": f"{number}h", "overlap": f"{number}m"},
        "secretMetadata": {"labels": {"take": str(number)}, "annotations": {"take": str(number)}},
    }


def _vhost(number):
    return {
        "description": f"Take {number}",
        "defaultQueueType": ("classic", "quorum")[number % 2],
        "tags": [f"t{number}"],
        "tracing": number == 1,
        "limits": {"maxConnections": 100 * number, "maxQueues": 100 * number},
        "deletionPolicy": ("IfIdle", "Delete")[number % 2],
    }


def pod(image, **spec):
    return {"spec": {"containers": [{"name": "main", "image": image}], **spec}}


def _scaling(number):
    followed = {"vhost": "$vhost", "brokerRef": {"name": "default", "namespace": "$namespace"}}
    schedule = {"start": f"0 {number} * * *", "end": f"0 1{number} * * *", "minReplicas": number}
    schedule["maxReplicas"] = number + 1
    return {
        "queueRefs": [
            {"name": ("other", "work")[number % 2], "namespace": "$namespace", "messagesPerReplica": 50 * number}
        ],
        "queues": [{"name": "work.dlq", "messagesPerReplica": 50 * number, **followed}, {"pattern": f"^a{number}"}],
        "combine": ("sum", "max")[number % 2],
        "template": pod(f"worker:{number}"),
        "minReplicas": number - 1,
        "maxReplicas": number + 1,
        "messagesPerReplica": 50 * number,
        "activationThreshold": number,
        "schedules": [schedule | {"timeZone": ("UTC", "Europe/Oslo")[number % 2]}],
        "scaleUpLimit": number,
        "scaleDownLimit": number,
        "scaleDownDelay": f"{number}m",
        "fallbackReplicas": number,
        "pauseOnFailures": {"ratio": 1 - number / 10, "retryAfter": f"{number}m"},
    }


def _jobs(number):
    return {
        "template": None,
        "jobTemplate": {"spec": {"template": pod(f"job:{number}", restartPolicy="Never")}},
        "jobHistory": {"succeeded": number, "failed": number},
    }


def _absent_targets(name, api_version, kind):
    return {
        "template": None,
        "scaleTargetRef": {"apiVersion": api_version, "kind": kind, "name": name},
        "queueRefs": [{"name": name, "namespace": name}],
        "queues": [{"name": name, "vhost": name, "brokerRef": {"name": name, "namespace": name}}],
        "streams": [
            {"name": name, "consumer": name, "vhost": name, "brokerRef": {"name": name, "namespace": name}},
            {"superStream": name, "consumer": name},
        ],
    }


WORKER = {"queueRefs": [{"name": "work"}], "template": pod("worker:0")}
_WITH_WORKER = {"beside": {"Queue/other": {}, "Worker/app": WORKER}}

_AROUND = (
    _edit(
        "policies",
        "Broker/default",
        "retrying holding federated federated-queue",
        {"policyPriority": 50, "compactPatterns": True},
        {"policyPriority": 150, "compactPatterns": False},
    ),
    _edit(
        "connection",
        "Broker/default",
        "holding federated tapped",
        {"managementUrl": "$management/", "amqpUrl": "$amqp/", "resyncInterval": "5s", "allow": _allow(1)},
        {
            "amqpUrl": None,
            "resyncInterval": None,
            "credentialsSecretRef": {"name": "rabbitmq-too", "usernameKey": "user", "passwordKey": "pass"},
            "allow": _allow(2),
        },
    ),
    _edit(
        "unreachable",
        "Broker/default",
        "holding",
        _absent_secrets("absent"),
        _absent_secrets("absent-too"),
        _absent_cluster("absent"),
        _absent_cluster("absent-too"),
        unready=True,
    ),
    _edit("oauth2", "Broker/default", "holding", _absent_client("absent"), _absent_client("absent-too"), unready=True),
    _edit("settings", "Vhost/own", "holding", _vhost(1), _vhost(2), beside={"Vhost/own": {"name": "$vhost"}}),
    _edit("rights", "User/app", "routing", _user(1), _user(2), beside={"User/app": {"publish": ["orders"]}}),
    _edit("rotation", "User/app", "routing", _rotation(1), _rotation(2), beside={"User/app": {"publish": ["orders"]}}),
    _edit("passwordless", "User/app", "routing", {"passwordless": True}, beside={"User/app": {"publish": ["orders"]}}),
    _edit(
        "hash",
        "User/app",
        "routing",
        *({"passwordHashSecretRef": {"name": f"absent{number}", "key": f"hash{number}"}} for number in (1, 2)),
        beside={"User/app": {"publish": ["orders"]}},
        unready=True,
    ),
    _edit("consuming", "User/app", "routing", {"publish": ["orders"]}, beside={"User/app": {"consume": ["work"]}}),
    _edit("scaling", "Worker/app", "routing", _scaling(1), _scaling(2), **_WITH_WORKER),
    _edit(
        "waiting",
        "Worker/app",
        "routing",
        {"targetWait": "10s", "ratePerReplica": 1},
        {"targetWait": "20s", "ratePerReplica": 2},
        **_WITH_WORKER,
    ),
    _edit("jobs", "Worker/app", "routing", _jobs(1), _jobs(2), **_WITH_WORKER),
    _edit(
        "target",
        "Worker/app",
        "routing",
        _absent_targets("absent", "apps/v1", "Deployment"),
        _absent_targets("absent-too", "v1", "ReplicationController"),
        {"queueRefs": None, "queues": [{"name": "work"}]},
        unready=True,
        **_WITH_WORKER,
    ),
)

EDITS = _QUEUE + _ROUTES + _LINKS + _AROUND
