"""A graph as Mermaid or DOT. Names appear only inside labels, escaped, so none can become syntax."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from warren.manifests.graph import EdgeKind, Graph, Node, NodeKind
from warren.wording import printable

_MERMAID_SHAPES = {
    NodeKind.EXCHANGE: ("{{", "}}"),
    NodeKind.QUEUE: ("[", "]"),
    NodeKind.DEAD_LETTER_QUEUE: ("[", "]"),
    NodeKind.WORKER: ("([", "])"),
    NodeKind.OTHER: ("[/", "/]"),
}
_MERMAID_LINES = {
    EdgeKind.BINDING: "-->",
    EdgeKind.FAILURE: "-.->",
    EdgeKind.CONSUMER: "==>",
    EdgeKind.LINK: "-->",
    EdgeKind.POLICY: "-.-",
}
_DOT_SHAPES = {
    NodeKind.EXCHANGE: "hexagon",
    NodeKind.QUEUE: "box",
    NodeKind.DEAD_LETTER_QUEUE: "box",
    NodeKind.WORKER: "ellipse",
    NodeKind.OTHER: "parallelogram",
}
_DOT_LINES = {
    EdgeKind.BINDING: "solid",
    EdgeKind.FAILURE: "dashed",
    EdgeKind.CONSUMER: "bold",
    EdgeKind.LINK: "solid",
    EdgeKind.POLICY: "dotted",
}
# Outlines only, so that the picture reads on light and dark pages.
_COLOURS = {
    NodeKind.EXCHANGE: "#d9822b",
    NodeKind.QUEUE: "#2b7bd9",
    NodeKind.DEAD_LETTER_QUEUE: "#d9342b",
    NodeKind.WORKER: "#2ba05a",
    NodeKind.OTHER: "#8a63d2",
}

# Mermaid reads a label as Markdown inside HTML, and obeys "direction TB" even there. This finds all that is not plain.
_NOT_PLAIN = re.compile(
    r"[^\w ./,=()-]|(?<![^\W_])_|_(?![^\W_])|^[ -]|(?<=www)\.|(?<=\d)[.)](?= |$)|(?<=direction) ", re.IGNORECASE
)


def mermaid(graph: Graph) -> str:
    ids = _ids(graph)

    def node(each: Node) -> str:
        before, after = _MERMAID_SHAPES[each.kind]
        return f"{ids[each]}{before}{_mermaid_label(each.label)}{after}"

    lines = list(_grouped(graph, node, lambda n, title: f"subgraph g{n} [{_mermaid_label([title])}]", "end"))
    for edge in graph.edges:
        label = f"|{_mermaid_label(edge.label)}|" if edge.label else ""
        lines.append(f"{ids[edge.start]} {_MERMAID_LINES[edge.kind]}{label} {ids[edge.end]}")
    for kind, colour in _COLOURS.items():
        if members := [ids[each] for each in graph.nodes if each.kind is kind]:
            lines += [
                f"classDef {kind} fill:none,stroke:{colour},stroke-width:2px",
                f"class {','.join(members)} {kind}",
            ]
    lines += (f"style {ids[each]} stroke-dasharray:4" for each in graph.nodes if not each.declared)
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def dot(graph: Graph) -> str:
    ids = _ids(graph)

    def node(each: Node) -> str:
        look = f'shape={_DOT_SHAPES[each.kind]}, color="{_COLOURS[each.kind]}"'
        return f"{ids[each]} [label={_dot_label(each.label)}, {look}{'' if each.declared else ', style=dashed'}];"

    lines = [
        'graph [rankdir=LR, fontname="Helvetica"];',
        'node [fontname="Helvetica", penwidth=2];',
        'edge [fontname="Helvetica", fontsize=11];',
        *_grouped(graph, node, lambda n, title: f"subgraph cluster_{n} {{ label={_dot_label([title])};", "}"),
    ]
    for edge in graph.edges:
        label = f", label={_dot_label(edge.label)}" if edge.label else ""
        lines.append(f"{ids[edge.start]} -> {ids[edge.end]} [style={_DOT_LINES[edge.kind]}{label}];")
    return "digraph topology {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _ids(graph: Graph) -> dict[Node, str]:
    return {node: f"n{number}" for number, node in enumerate(graph.nodes, 1)}


def _grouped(
    graph: Graph, node: Callable[[Node], str], opening: Callable[[int, str], str], closing: str
) -> Iterator[str]:
    """A frame for each vhost, if there are several."""
    several = len({each.group for each in graph.nodes} - {""}) > 1
    ordered = sorted(graph.nodes, key=lambda each: each.group if several else "")
    for number, (title, members) in enumerate(groupby(ordered, lambda each: each.group if several else "")):
        if title:
            yield from (opening(number, title), *(f"  {node(each)}" for each in members), closing)
        else:
            yield from map(node, members)


def _mermaid_label(lines: tuple[str, ...] | list[str]) -> str:
    escaped = (_NOT_PLAIN.sub(lambda match: f"#{ord(match[0])};", printable(line)) for line in lines)
    return '"' + "<br>".join(escaped) + '"'


def _dot_label(lines: tuple[str, ...] | list[str]) -> str:
    escaped = (printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
