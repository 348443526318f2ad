/** Which part of a graph is drawn, and where each thing goes. */

import dagre from "@dagrejs/dagre";
import type { Graph, GraphEdge } from "../types";

export const NODE = { width: 184, height: 52 };
export const LINE_HEIGHT = 14;
export const MOST_NODES = 40;
const MOST_EDGES = 160;
const LONGEST_LABEL = 24;
const MARGIN = 24;

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  nodes: Map<string, Point>;
  /** By index in the graph. */
  edges: Map<number, { path: string; label: Point }>;
}

export const shortened = (text: string, most: number) => {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
};
export const labelOf = (edge: GraphEdge) => edge.label.map((line) => shortened(line, LONGEST_LABEL));

/** All nodes of a small graph. Of a large one, those at `starts` and the nearest, with busy exchanges spread last. */
export function neighbourhood(graph: Graph, starts: string[]): Set<string> {
  if (graph.nodes.length <= MOST_NODES) return new Set(graph.nodes.map((node) => node.id));
  const neighbours = new Map(graph.nodes.map((node): [string, string[]] => [node.id, []]));
  for (const { start, end } of graph.edges) {
    neighbours.get(start)?.push(end);
    neighbours.get(end)?.push(start);
  }
  const shown = new Set(starts.filter((id) => neighbours.has(id)).slice(0, MOST_NODES / 2));
  for (const id of shown) {
    const around = neighbours.get(id) ?? [];
    // The hundreds of other queues of a busy exchange say nothing about the object in focus.
    const most = around.length <= 8 ? 8 : id === starts[0] && starts.length === 1 ? 12 : 0;
    for (const next of around.slice(0, most)) if (shown.size < MOST_NODES) shown.add(next);
  }
  return shown;
}

/** From left to right, so each stretch leaves and arrives level. */
function curve([first, ...rest]: Point[]): string {
  let [last, path] = [first as Point, `M${first?.x} ${first?.y}`];
  for (const point of rest) {
    const middle = (last.x + point.x) / 2;
    path += `C${middle} ${last.y} ${middle} ${point.y} ${point.x} ${point.y}`;
    last = point;
  }
  return path;
}

export function layOut(graph: Graph, shown: Set<string>): Layout {
  const placed = new dagre.graphlib.Graph({ multigraph: true });
  placed.setGraph({ rankdir: "LR", nodesep: 18, edgesep: 14, ranksep: 130, marginx: MARGIN, marginy: MARGIN });
  const lit = new Set(graph.route?.edges);
  const edges = [...graph.edges.entries()]
    .filter(([, edge]) => shown.has(edge.start) && shown.has(edge.end))
    .filter(([index], position) => position < MOST_EDGES || lit.has(index));
  const looping = new Set(edges.filter(([, edge]) => edge.start === edge.end).map(([, edge]) => edge.start));
  // A loop is drawn above its node, which gets room for it.
  for (const id of shown) placed.setNode(id, { ...NODE, height: NODE.height + (looping.has(id) ? 48 : 0) });
  for (const [index, edge] of edges.filter(([, each]) => each.start !== each.end)) {
    const lines = labelOf(edge);
    const width = 6.6 * Math.max(0, ...lines.map((line) => line.length));
    placed.setEdge(
      edge.start,
      edge.end,
      { width, height: Math.max(0, 2 * lines.length - 1) * LINE_HEIGHT, labelpos: "c" },
      `${index}`,
    );
  }
  dagre.layout(placed);

  const nodes = new Map([...shown].map((id): [string, Point] => [id, placed.node(id) as Point]));
  const routes = edges.map(([index, edge]) => {
    const [start, end] = [nodes.get(edge.start), nodes.get(edge.end)] as [Point, Point];
    if (start === end) {
      const top = start.y - NODE.height / 2;
      const path = `M${start.x + 16} ${top}c4 -22 -36 -22 -32 -1`;
      return [index, { path, label: { x: start.x, y: top - 17 } }] as const;
    }
    const { points, x, y, width } = placed.edge(edge.start, edge.end, `${index}`) as Point & {
      points: Point[];
      width: number;
    };
    const side = (Math.sign(end.x - start.x) * NODE.width) / 2;
    // The line runs level under its label.
    const half = (Math.sign(side) * width) / 2;
    const between = points.slice(1, -1).flatMap((each) =>
      each.x === x
        ? [
            { x: x - half, y },
            { x: x + half, y },
          ]
        : each,
    );
    const path = curve([{ x: start.x + side, y: start.y }, ...between, { x: end.x - side * 1.08, y: end.y }]);
    return [index, { path: `${path}H${end.x - side}`, label: { x: x ?? 0, y: y ?? 0 } }] as const;
  });
  const { width = 0, height = 0 } = placed.graph();
  return { width, height, nodes, edges: new Map(routes) };
}
