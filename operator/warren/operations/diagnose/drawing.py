"""A running vhost as nodes and edges, and the way that a message takes through them.

The resources give the drawing, as for `warren graph`. The broker gives the depths, the bindings that no resource
declares, and the routing.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from warren.api.base import Json
from warren.api.kinds import BROKER, SHOVEL, WORKER
from warren.api.names import is_plumbing, shovel_buffer_name
from warren.api.resource import Ref
from warren.diagnosis.facts import Facts, VhostReading
from warren.diagnosis.places import place_of
from warren.diagnosis.report import Diagnosis, State
from warren.manifests import graph
from warren.manifests.graph import EdgeKind, NodeKind
from warren.manifests.layout import Layout
from warren.operations.errors import Failure
from warren.scaling.observation import VhostId
from warren.topology.flow.graph import Flow
from warren.topology.kinds import IN_A_VHOST
from warren.topology.model.objects import Binding, Key
from warren.wording import counted


@dataclass(frozen=True)
class ResourceName:
    kind: str
    namespace: str
    name: str


@dataclass(frozen=True)
class Node:
    id: str
    """Such as `queue:emails`, `exchange:orders` or `worker:shop/mailer`."""
    kind: NodeKind
    name: str
    detail: str = ""
    declared: bool = True
    resource: ResourceName | None = None
    messages: int | None = None


@dataclass(frozen=True)
class Edge:
    start: str
    end: str
    kind: EdgeKind
    label: tuple[str, ...] = ()
    resource: ResourceName | None = None


@dataclass(frozen=True)
class Trace:
    nodes: list[str]
    edges: list[int]
    queues: list[str]
    notes: list[str]


def _id(key: Key) -> str:
    return f"{key.kind}:{key.name}"


def _path(ref: Ref) -> str:
    return f"{ref.namespace}/{ref.name}"


def _places(facts: Facts) -> dict[Ref, VhostId]:
    located = (each for each in facts.resources.values() if each.ref.kind in IN_A_VHOST)
    return {each.ref: place for each in located if (place := place_of(each, facts.resources))}


def vhosts_of(facts: Facts) -> list[tuple[str, str]]:
    """Those that have something to draw, each as its Broker's `namespace/name` and its own name."""
    return sorted({(_path(place.broker), place.name) for place in _places(facts).values()})


@dataclass
class Drawing:
    flow: Flow | None
    """None while the broker cannot be read."""
    edges: list[Edge] = field(default_factory=list)
    by_id: dict[str, Node] = field(default_factory=dict)

    @property
    def nodes(self) -> list[Node]:
        return list(self.by_id.values())

    def add_undeclared(self, key: Key, detail: str = "not declared") -> str:
        kind = NodeKind.QUEUE if key.kind == "queue" else NodeKind.EXCHANGE
        return self.by_id.setdefault(_id(key), Node(_id(key), kind, key.name, detail, declared=False)).id

    def trace(self, exchange: str, key: str, headers: Json) -> Trace:
        if self.flow is None:
            raise Failure("RabbitMQ's bindings could not be read, so no message can be traced. Try again later.")
        router = self.flow.router
        if exchange and not router.exchange(exchange):
            raise Failure(f"RabbitMQ has no exchange {exchange!r} in this vhost. Choose another.")
        route = router.route(exchange, key, headers)
        matched = {f"exchange:{name}": {*map(_id, router.matched(name, key, headers))} for name in route.exchanges}
        reached = {f"queue:{name}" for name in route.queues}
        shovels = {
            shovel.name for shovel in self.flow.shovels.values() if shovel_buffer_name(shovel.name) in route.queues
        }

        def is_taken(edge: Edge) -> bool:
            match edge.kind:
                case EdgeKind.BINDING:
                    return edge.end in matched.get(edge.start, ())
                case EdgeKind.FAILURE:
                    return (
                        matched.get(edge.start) == set() and edge.start.removeprefix("exchange:") not in route.unknown
                    )
                case EdgeKind.LINK if edge.resource and edge.resource.kind == SHOVEL.name:
                    return edge.start in reached or any(edge.label == (f"shovel {name}",) for name in shovels)
            return edge.kind is EdgeKind.CONSUMER and edge.start in reached

        taken = {index: edge for index, edge in enumerate(self.edges) if is_taken(edge)}
        passed = [f"exchange:{exchange}", *sorted(matched), *sorted(reached), *(edge.end for edge in taken.values())]
        queues = sorted(name for name in route.queues if f"queue:{name}" in self.by_id)
        notes = [
            f"The {edge.label[0]} moves it on to {self.by_id[edge.end].name}."
            for edge in taken.values()
            if edge.kind is EdgeKind.LINK
        ]
        if others := len(route.queues) - len(queues) - len(shovels):
            notes.append(f"It reaches {counted(others, 'queue')} that no resource here declares.")
        if route.unknown:
            notes.append("It reaches an exchange whose routing a plugin does, so the rest of its way is not known.")
        if route.nowhere:
            notes.append("No queue gets this message: RabbitMQ drops it, or returns it if it is mandatory.")
        return Trace([each for each in dict.fromkeys(passed) if each in self.by_id], list(taken), queues, notes)


def _declared(facts: Facts, here: list[Ref], vhost: str) -> Drawing:
    others = (each for each in facts.resources.values() if each.ref.kind in (BROKER.name, WORKER.name))
    drawn, drawing = graph.build(Layout([*map(facts.resources.__getitem__, here), *others]), vhost), Drawing(None)
    ids = {}
    for number, node in enumerate(drawn.nodes):
        keyless = f"worker:{_path(node.resource)}" if node.resource else f"other:{number}"
        ids[node], named = _id(node.key) if node.key else keyless, node.resource and ResourceName(*node.resource)
        drawing.by_id[ids[node]] = Node(
            ids[node], node.kind, node.label[0], ", ".join(node.label[1:]), node.declared, named
        )
    for edge in drawn.edges:
        named = edge.resource and ResourceName(*edge.resource)
        drawing.edges.append(Edge(ids[edge.start], ids[edge.end], edge.kind, edge.label, named))
    return drawing


def _add_other_bindings(drawing: Drawing, flow: Flow) -> None:
    """Each edge gets the keys that RabbitMQ has for it, and the bindings that nobody declares get an edge."""
    joined: defaultdict[tuple[Key, Key], list[Binding]] = defaultdict(list)
    for binding in flow.snapshot.bindings:
        if not any(is_plumbing(end.name) for end in binding.ends):
            joined[binding.ends].append(binding)
    known = {(edge.start, edge.end): index for index, edge in enumerate(drawing.edges) if edge.kind is EdgeKind.BINDING}
    for (source, destination), bindings in sorted(joined.items()):
        label = tuple(graph.binding_label(flow.router.exchange(source.name), bindings))
        edge = Edge(drawing.add_undeclared(source), drawing.add_undeclared(destination), EdgeKind.BINDING, label)
        if (edge.start, edge.end) in known:
            drawing.edges[known[edge.start, edge.end]] = edge
        else:
            drawing.edges.append(edge)


def _add_queues_without_resource(drawing: Drawing, diagnosis: Diagnosis, place: tuple[str, str]) -> None:
    for row in diagnosis.queues:
        if row.status == State.RETAINED and (row.broker, row.vhost) == place:
            drawing.add_undeclared(Key("queue", row.queue), "retained")
    for worker in diagnosis.workers:
        for row in (each for each in worker.other_queues if (each.broker, each.vhost) == place):
            named = ResourceName(WORKER.name, worker.namespace, worker.name)
            node = Node(f"worker:{worker.namespace}/{worker.name}", NodeKind.WORKER, worker.name, resource=named)
            drawing.by_id.setdefault(node.id, node)
            drawing.edges.append(Edge(drawing.add_undeclared(Key("queue", row.queue)), node.id, EdgeKind.CONSUMER))


def _with_depth(node: Node, reading: VhostReading) -> Node:
    if not node.id.startswith("queue:"):
        return node
    depth = reading.depth(node.name)
    return replace(node, messages=depth.stored if depth.held is None else depth.held)


class Drawings:
    """`with_undeclared` is for a user who sees every namespace. To any other, those may be another tenant's."""

    def __init__(self, *, with_undeclared: bool) -> None:
        self._with_undeclared = with_undeclared
        self._declared: dict[VhostId, tuple[object, Drawing]] = {}

    def of(self, facts: Facts, diagnosis: Diagnosis, broker: str, vhost: str) -> Drawing:
        namespace, _, name = broker.partition("/")
        where = VhostId(Ref(BROKER.name, namespace, name), vhost)
        here = [ref for ref, place in _places(facts).items() if place == where]
        if not here:
            raise Failure(f"No resource is in vhost {vhost!r} of {where.broker}. Choose another.")
        # Expanding the resources is most of the work, and they seldom change.
        specs = here, [(each.uid, each.generation) for each in facts.resources.values()]
        if where not in self._declared or self._declared[where][0] != specs:
            self._declared[where] = specs, _declared(facts, here, vhost)
        declared, reading = self._declared[where][1], facts.vhosts.get(where)
        drawing = Drawing(reading.layout.flow if reading else None, list(declared.edges), dict(declared.by_id))
        _add_queues_without_resource(drawing, diagnosis, (broker, vhost))
        if reading:
            if self._with_undeclared:
                _add_other_bindings(drawing, reading.layout.flow)
            drawing.by_id = {node.id: _with_depth(node, reading) for node in drawing.nodes}
        return drawing
