import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { changed, pathOf } from "../address";
import type { Cluster } from "../cluster";
import { compact, number, replicas } from "../format";
import type { Graph, GraphEdge, GraphNode } from "../types";
import { LINE_HEIGHT, labelOf, layOut, NODE, type Point, shortened } from "./layout";

const SMALLEST_FIT = 0.7;
export const KIND_NAMES = {
  exchange: "Exchange",
  queue: "Queue",
  deadLetters: "Holding queue",
  worker: "Worker",
  other: "Outside",
};
const ICONS = {
  exchange: "M-7 0h5M-2 0l5-5h4M-2 0h9M-2 0l5 5h4",
  queue: "M-7-5h14v10h-14zM-2.5-5v10M2.5-5v10",
  deadLetters: "M-7 0l2-6h10l2 6v6h-14zM-7 0h4l1 2h4l1-2h4",
  worker: "M0-7l6 3.5v7L0 7l-6-3.5v-7zM-6-3.5L0 0l6-3.5M0 0v7",
  other: "M-1-6h-5v12h12v-5M0 0l6-6M2-6h4v4",
};

export const problemsOn = (cluster: Cluster, { resource }: GraphNode | GraphEdge) =>
  resource ? cluster.problemsOf(resource.kind, resource) : [];

function caption(cluster: Cluster, node: GraphNode): string {
  const worker = node.kind === "worker" && node.resource && cluster.workers.get(pathOf(node.resource));
  if (worker) return worker.paused ? "paused" : `${replicas(worker)} ready`;
  const count = node.messages === null ? "" : `${node.messages < 1e5 ? number(node.messages) : compact(node.messages)}`;
  return [count && `${count} message${node.messages === 1 ? "" : "s"}`, node.detail].filter(Boolean).join(" · ");
}

function Node({ cluster, node, at, classes }: { cluster: Cluster; node: GraphNode; at: Point; classes: string }) {
  const [problem] = problemsOn(cluster, node);
  const { width, height } = NODE;
  const flags = `${problem ? cluster.toneOf(problem) : ""} ${node.declared ? "" : "undeclared"} ${node.messages ? "filled" : ""}`;
  const reason = shortened(problem?.reason ?? "", 24);
  return (
    <a
      href={changed({ focus: node.id })}
      class={`node ${node.kind} ${flags} ${classes}`}
      aria-label={`${KIND_NAMES[node.kind]} ${node.name}`}
    >
      <g transform={`translate(${at.x - width / 2} ${at.y - height / 2})`}>
        <title>{node.name}</title>
        <rect class="box" width={width} height={height} rx={node.kind === "exchange" ? height / 2 : 9} />
        <path class="icon" d={ICONS[node.kind]} transform={`translate(23 ${height / 2})`} />
        <svg x="40" width={width - 46} height={height} role="presentation">
          <text class="name" y="23">
            {shortened(node.name, 18)}
          </text>
          <text class="caption" y="40">
            {shortened(caption(cluster, node), 23)}
          </text>
        </svg>
        {problem && (
          <g class="badge" transform={`translate(${width / 2} ${height + 1})`}>
            <rect x={-reason.length * 3.1 - 7} y="-8" width={reason.length * 6.2 + 14} height="16" rx="8" />
            <text y="3.5">{reason}</text>
          </g>
        )}
      </g>
    </a>
  );
}

export function Drawing({
  cluster,
  graph,
  shown,
  focus,
}: {
  cluster: Cluster;
  graph: Graph;
  shown: Set<string>;
  focus: string | null;
}) {
  // Counts change all the time, and must not move anything.
  const structure = JSON.stringify([[...shown], graph.edges]);
  const layout = useMemo(() => layOut(graph, shown), [structure]);
  const box = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState({ width: 0, height: 0 });
  const [zoom, setZoom] = useState<number | null>(null);
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const resized = new ResizeObserver(() =>
      setRoom({ width: element.offsetWidth, height: Number.parseFloat(getComputedStyle(element).maxHeight) }),
    );
    resized.observe(element);
    return () => resized.disconnect();
  }, []);
  useEffect(() => {
    if (focus && room.width)
      box.current?.querySelector(".focused")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [focus, room.width]);
  const fit = Math.min(1.1, (room.width - 2) / layout.width, (room.height - 2) / layout.height);
  const scale = zoom ?? Math.max(SMALLEST_FIT, fit);
  const [litNodes, litEdges] = [new Set(graph.route?.nodes), new Set(graph.route?.edges)];
  const drag = (event: PointerEvent) => {
    if (event.buttons === 1 && event.pointerType === "mouse") box.current?.scrollBy(-event.movementX, -event.movementY);
  };
  return (
    <div class="canvas">
      <div class="viewport" ref={box} onPointerMove={drag}>
        <svg
          class={`drawing ${graph.route ? "routing" : ""}`}
          viewBox={`0 0 ${layout.width} ${layout.height}`}
          width={layout.width * scale}
          height={layout.height * scale}
          aria-label="The topology"
        >
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="8"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
            orient="auto"
          >
            <path d="M0 0.5L8 4L0 7.5z" />
          </marker>
          {[...layout.edges].map(([index, { path, label }]) => {
            const edge = graph.edges[index] as GraphEdge;
            const [problem] = problemsOn(cluster, edge);
            const lines = [...labelOf(edge), ...(problem ? [problem.reason] : [])];
            return (
              <g
                key={index}
                class={`edge ${edge.kind} ${litEdges.has(index) ? "lit" : ""} ${problem ? cluster.toneOf(problem) : ""}`}
              >
                <title>{[...edge.label, problem?.message ?? ""].join("\n")}</title>
                <path d={path} marker-end="url(#arrow)" />
                {lines.map((line, row) => (
                  <text key={row} x={label.x} y={label.y + (row + 1 - lines.length) * LINE_HEIGHT - 5}>
                    {line}
                  </text>
                ))}
              </g>
            );
          })}
          {graph.nodes.map((node) => {
            const at = layout.nodes.get(node.id);
            const classes = `${litNodes.has(node.id) ? "lit" : ""} ${node.id === focus ? "focused" : ""}`;
            return at && <Node key={node.id} cluster={cluster} node={node} at={at} classes={classes} />;
          })}
        </svg>
      </div>
      <div class="segments zoom">
        <button type="button" aria-label="Zoom out" onClick={() => setZoom(Math.max(0.2, scale / 1.25))}>
          −
        </button>
        <button type="button" onClick={() => setZoom(fit)}>
          Fit
        </button>
        <button type="button" aria-label="Zoom in" onClick={() => setZoom(Math.min(3, scale * 1.25))}>
          +
        </button>
      </div>
    </div>
  );
}
