"""The topologies that changes are made in. Between them they have messages in every place where one can be."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Flow:
    """One publisher. A `far` one publishes in the vhost at the other end of the links."""

    name: str
    exchange: str
    key: str
    far: bool = False
    fails: bool = False  # Consumers reject its messages, without requeueing.
    expiration: str | None = None


@dataclass(frozen=True)
class Scene:
    """`resources` are specs by "Kind/name". Scenes use the same names, so that one edit fits several.

    The queue `consumed` has a slow consumer, and so has ready and unacknowledged messages. `dead` is where dead
    letters arrive. With `holds`, that queue is kept full, so that their source has to hold the rest.
    """

    name: str
    resources: dict[str, dict]
    flows: tuple[Flow, ...]
    consumed: str | None = "work"
    dead: str | None = None
    holds: bool = False
    application_queues: tuple[str, ...] = field(default=())  # Quorum queues that no resource declares.

    @property
    def linked(self):
        return any(flow.far for flow in self.flows)


def bound(*keys, exchange="orders"):
    return [{"exchange": exchange, "routingKeys": list(keys)}]


BROKER = {"managementUrl": "$management", "credentialsSecretRef": {"name": "rabbitmq"}, "resyncInterval": "10s"}
FAR = {"uriSecretRef": {"name": "far"}}
LINK = {"prefetch": 10, "reconnectDelay": "1s"}
# Writing an upstream restarts the links of upstreams with that name in every vhost, so each row has its own name.
FEDERATED = {"extraPolicy": {"federation-upstream": "$vhost"}}
RETRY = {"retry": {"delays": ["3s"]}}
KEEPS_DEAD_LETTERS = {
    "dead-letter-exchange": "",
    "dead-letter-routing-key": "app.failed",
    "dead-letter-strategy": "at-least-once",
    "overflow": "reject-publish",
}

_PLACED = Flow("placed", "orders", "placed")
_FAILING = Flow("failing", "orders", "placed", fails=True)
_FROM_FAR_EXCHANGE = Flow("linked", "orders", "placed", far=True)
_FROM_FAR_QUEUE = Flow("linked", "inbox", "placed", far=True)


def _scene(name, resources, *flows, **options):
    return Scene(name, {"Broker/default": {**BROKER, "amqpUrl": "$amqp"}, **resources}, flows, **options)


def _orders(exchange=None, **queue):
    return {
        "Exchange/orders": {"type": "topic", **(exchange or {})},
        "Queue/work": {"bindings": bound("placed"), **queue},
    }


def _shovel(source, destination):
    return {"Shovel/mover": {"source": source, "destination": destination, **LINK}}


_UPSTREAM = {"FederationUpstream/far": FAR | LINK | {"name": "$vhost"}}

SCENES = {
    scene.name: scene
    for scene in (
        _scene("retrying", _orders(**RETRY), _PLACED, _FAILING, dead="work.dlq"),
        _scene("classic", _orders(type="classic", **RETRY), _PLACED, _FAILING, dead="work.dlq"),
        _scene("holding", _orders(), _PLACED, _FAILING, dead="work.dlq", holds=True),
        _scene(
            "delaying",
            {"Queue/due": {}, **_orders(deadLetter={"exchange": "", "routingKey": "due"})},
            Flow("delayed", "orders", "placed", expiration="3000"),
            consumed=None,
            dead="due",
        ),
        _scene(
            "routing",
            _orders({"unroutableQueue": "unrouted"})
            | {"Binding/refunds": {"exchange": "orders", "toQueue": "work", "routingKeys": ["refund"]}},
            _PLACED,
            Flow("refunds", "orders", "refund"),
            Flow("unroutable", "orders", "unknown"),
        ),
        _scene(
            "streaming",
            _orders(type="stream") | {"SuperStream/events": {}, "SuperStream/regions": {"routingKeys": ["eu"]}},
            _PLACED,
            Flow("events", "events", "0"),
            Flow("regions", "regions", "eu"),
            consumed=None,
        ),
        _scene(
            "governed",
            {"Policy/app": {"pattern": "^app$", "definition": KEEPS_DEAD_LETTERS}},
            Flow("placed", "", "app"),
            Flow("failing", "", "app", fails=True),
            consumed="app",
            dead="app.failed",
            holds=True,
            application_queues=("app", "app.failed"),
        ),
        _scene("federated", _UPSTREAM | _orders(FEDERATED), _FROM_FAR_EXCHANGE),
        _scene("federated-queue", _UPSTREAM | {"Queue/work": FEDERATED}, Flow("linked", "", "work", far=True)),
        _scene("shovelled", _shovel({"queue": "inbox", **FAR}, {"exchange": "orders"}) | _orders(), _FROM_FAR_QUEUE),
        _scene(
            "tapped",
            _shovel({"exchange": "orders", "routingKey": "#", **FAR}, {"queue": "work"}) | {"Queue/work": {}},
            _FROM_FAR_EXCHANGE,
        ),
        _scene(
            "tapped-here",
            {"Exchange/orders": {"type": "topic"}, "Queue/work": {}}
            | _shovel({"exchange": "orders", "routingKey": "#"}, {"queue": "work"}),
            _PLACED,
        ),
        _scene(
            "forwarding",
            _orders() | {"Queue/next": {}} | _shovel({"queue": "work"}, {"queue": "next"}),
            _PLACED,
            consumed="next",
        ),
    )
}
