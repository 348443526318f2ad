"""The topology as nodes and edges.

The exchanges that Warren makes for dead letters and unroutable messages are left out: an edge goes straight
to the queue that they end in, which is what the manifests say. Wait queues are one edge from a queue to itself.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from warren.api.federation import FederationUpstreamSpec
from warren.api.following import followed_queues
from warren.api.names import is_dead_letter_exchange, is_shovel_buffer
from warren.api.policy import PolicySpec
from warren.api.resource import Ref, Resource
from warren.api.shovel import ShovelEnd, ShovelSpec
from warren.api.worker import WorkerSpec
from warren.manifests.layout import Layout, Scope
from warren.topology.flow.routing import BUILT_IN, routes_as
from warren.topology.kinds.federation import served_by
from warren.topology.kinds.shovel import local_key
from warren.topology.model.desired import DesiredResource
from warren.topology.model.objects import Binding, Entity, Key, canonical
from warren.topology.policies.effective import Effects

_MOST_KEYS = 6


class NodeKind(StrEnum):
    EXCHANGE = "exchange"
    QUEUE = "queue"
    DEAD_LETTER_QUEUE = "deadLetters"
    WORKER = "worker"
    OTHER = "other"
    """A policy, or something on another broker."""


class EdgeKind(StrEnum):
    BINDING = "binding"
    FAILURE = "failure"
    CONSUMER = "consumer"
    LINK = "link"
    POLICY = "policy"


@dataclass(eq=False)
class Node:
    kind: NodeKind
    label: tuple[str, ...]
    group: str = ""
    declared: bool = True
    key: Key | None = None
    resource: Ref | None = None
    """The one that declares it. A dead-letter queue that a Queue brings has none."""


class Edge(NamedTuple):
    start: Node
    end: Node
    kind: EdgeKind
    label: tuple[str, ...] = ()
    resource: Ref | None = None
    """That of a link."""


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


class _VhostGraph:
    def __init__(self, graph: Graph, scope: Scope, title: str) -> None:
        self._graph, self._scope, self._title = graph, scope, title
        self._nodes: dict[Key, Node] = {}
        self._dead_letter_queues = {desired.fallback_queue for desired in scope.resources}

    def node(self, key: Key) -> Node:
        if key not in self._nodes:
            entity = self._entity(key)
            kind = NodeKind.DEAD_LETTER_QUEUE if key.name in self._dead_letter_queues else NodeKind.QUEUE
            detail = entity.type if entity else "not declared" if key.name else "by queue name"
            label = (key.name or "default exchange", *([] if detail == "quorum" else [detail]))
            declared = bool(entity) or not key.name
            kind = NodeKind.EXCHANGE if key.kind == "exchange" else kind
            self._nodes[key] = Node(kind, label, self._title, declared, key)
            self._graph.nodes.append(self._nodes[key])
        return self._nodes[key]

    def draw(self) -> None:
        for desired in self._scope.resources:
            if desired.main:
                node = self.node(desired.main.entity.key)
                node.resource = node.resource or desired.resource.ref
        joined: dict[tuple[Key, Key], list[Binding]] = defaultdict(list)
        for binding in (binding for desired in self._scope.resources for binding in desired.bindings):
            if not is_shovel_buffer(binding.destination.name):
                joined[binding.ends].append(binding)
        for (source, destination), bindings in joined.items():
            self._edge(source, destination, EdgeKind.BINDING, *binding_label(self._entity(source), bindings))
        for desired in self._scope.resources:
            if desired.main and desired.main.entity.key.kind == "queue":
                self._dead_letters(desired, desired.main.entity)
            elif desired.main:
                self._unroutable(desired, desired.main.entity)
        for desired in self._scope.resources:
            self._link_or_policy(desired.resource)

    def _link_or_policy(self, resource: Resource[Any]) -> None:
        spec, name, snapshot = resource.spec, resource.object_name, self._scope.flow.snapshot
        if isinstance(spec, ShovelSpec):
            start, end = map(self._shovel_end, (spec.source, spec.destination))
            self._graph.edges.append(Edge(start, end, EdgeKind.LINK, (f"shovel {name}",), resource.ref))
        elif isinstance(spec, FederationUpstreamSpec):
            upstream = self._other(name, "upstream")
            for key in served_by(snapshot, name):
                if key in self._nodes:
                    self._graph.edges.append(
                        Edge(upstream, self.node(key), EdgeKind.LINK, ("federation",), resource.ref)
                    )
        elif isinstance(spec, PolicySpec):
            policy = self._other(name, "operator policy" if spec.operator else "policy", spec.pattern)
            effects = Effects(snapshot)
            for key in list(self._nodes):
                entity = snapshot.entities.get(key)
                found = entity and (effects.operator_policy(entity) if spec.operator else effects.policy(entity))
                if found and found.name == name:
                    self._graph.edges.append(Edge(policy, self.node(key), EdgeKind.POLICY))

    def _shovel_end(self, end: ShovelEnd) -> Node:
        if end.uri_secret_ref is None:
            return self.node(local_key(end) or Key("exchange", ""))
        return self._other(*filter(None, [end.queue or end.exchange]), f"at the URI in {end.uri_secret_ref.name}")

    def _other(self, *label: str) -> Node:
        self._graph.nodes.append(Node(NodeKind.OTHER, label, self._title))
        return self._graph.nodes[-1]

    def _entity(self, key: Key) -> Entity | None:
        return self._scope.entities.get(key) or BUILT_IN.get(key)

    def _edge(self, start: Key, end: Key, kind: EdgeKind, *label: str) -> None:
        self._graph.edges.append(Edge(self.node(start), self.node(end), kind, label))

    def _dead_letters(self, desired: DesiredResource, queue: Entity) -> None:
        settings = self._scope.flow.settings(queue.key.name)
        exchange, key = settings.dead_letter_exchange, settings.dead_letter_key
        if desired.retry_bindings:
            delays = ", ".join(desired.resource.spec.retry.delays if desired.resource.spec else ())
            self._edge(queue.key, queue.key, EdgeKind.FAILURE, f"retries after {delays}")
        if desired.fallback_queue and is_dead_letter_exchange(exchange):
            self._edge(queue.key, Key("queue", desired.fallback_queue), EdgeKind.FAILURE, "dead letters")
        elif exchange == "" and key:
            self._edge(queue.key, Key("queue", key), EdgeKind.FAILURE, "dead letters")
        elif exchange is not None:
            rekeyed = [f"as {key}"] if key else []
            self._edge(queue.key, Key("exchange", exchange), EdgeKind.FAILURE, "dead letters", *rekeyed)

    def _unroutable(self, desired: DesiredResource, exchange: Entity) -> None:
        if desired.fallback_queue and "alternate-exchange" not in exchange.arguments:
            self._edge(exchange.key, Key("queue", desired.fallback_queue), EdgeKind.FAILURE, "unroutable")
        elif alternate := self._scope.flow.alternate(exchange):
            self._edge(exchange.key, Key("exchange", alternate), EdgeKind.FAILURE, "unroutable")


def binding_label(source: Entity | None, bindings: list[Binding]) -> list[str]:
    """The keys or the headers, whichever this type of exchange routes by."""
    kind = routes_as(source) if source else ""
    if kind == "headers":
        lines = [", ".join(f"{k}={_shown(v)}" for k, v in binding.arguments.items()) for binding in bindings]
    else:
        lines = [binding.routing_key for binding in bindings if kind != "fanout"]
    lines = list(dict.fromkeys(lines))
    if len(lines) > _MOST_KEYS:
        lines[_MOST_KEYS - 1 :] = [f"and {len(lines) - _MOST_KEYS + 1} more"]
    return [line or '""' for line in lines] if any(lines) else []


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)


def build(layout: Layout, vhost: str | None = None) -> Graph:
    """With `vhost`, draw only that vhost and the Workers of its queues."""
    graph = Graph()
    queues: dict[Ref, Node] = {}
    for scope in layout.scopes.values():
        if vhost in (None, scope.vhost):
            drawing = _VhostGraph(graph, scope, layout.title(scope))
            drawing.draw()
            queues.update((w.resource.ref, drawing.node(w.main.entity.key)) for w in scope.resources if w.main)
    for resource in layout.resources.values():
        if isinstance(resource.spec, WorkerSpec):
            followed = [ref for ref in followed_queues(resource, layout.resources) if ref in queues or vhost is None]
            _add_worker(graph, resource.ref, resource.spec, followed, queues)
    return graph


def _add_worker(graph: Graph, worker: Ref, spec: WorkerSpec, followed: list[Ref], queues: dict[Ref, Node]) -> None:
    node = Node(NodeKind.WORKER, (worker.name, f"{spec.min_replicas} to {spec.max_replicas} replicas"), resource=worker)
    for ref in followed:
        if ref not in queues:
            queues[ref] = Node(NodeKind.QUEUE, (ref.name, "not declared"), declared=False)
            graph.nodes.append(queues[ref])
        graph.edges.append(Edge(queues[ref], node, EdgeKind.CONSUMER))
    if followed:
        graph.nodes.append(node)
