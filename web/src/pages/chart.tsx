/** A chart over time. All charts of a page share their axis, their cursor, and the markers on it. */

import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { compact, moment } from "../format";
import { Card } from "../parts";
import type { Count, Marker, QueueDetails, SeriesName } from "../types";

const HEIGHT = 170;

export interface ChartKind {
  title: string;
  lines: { name: SeriesName; label: string; color: string }[];
  format: (value: Count) => string;
  isShare?: boolean;
  isStepped?: boolean;
}

interface Props {
  kind: ChartKind;
  history: QueueDetails["history"];
  markers: Marker[];
  range: [number, number];
}

/** A canvas cannot use the style sheet's colours, so they are worked out for it. */
function resolve(element: HTMLElement, name: string): string {
  element.style.color = `var(--${name})`;
  return getComputedStyle(element).color;
}

function drawMarkers(plot: uPlot, markers: Marker[]): void {
  const { ctx, bbox } = plot;
  ctx.save();
  for (const { at, kind } of markers) {
    const [x, unit] = [Math.round(plot.valToPos(at, "x", true)), devicePixelRatio];
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.strokeStyle = resolve(plot.root, kind === "rollout" ? "violet" : "faint");
    ctx.lineWidth = (kind === "rollout" ? 2 : 1) * unit;
    ctx.setLineDash(kind === "rollout" ? [] : [3 * unit, 3 * unit]);
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
  }
  ctx.restore();
}

export function Chart(props: Props) {
  const { kind, history } = props;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const latest = useRef(props);
  const [pointed, setPointed] = useState<number | null>(null);
  latest.current = props;

  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const color = (name: string) => () => resolve(element, name);
    const axis = {
      stroke: color("muted"),
      font: `11px ${getComputedStyle(element).fontFamily}`,
      ticks: { show: false },
    };
    const wholeSteps = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8].flatMap((each) => [each, 2 * each, 5 * each]);
    const made = new uPlot(
      {
        width: element.clientWidth,
        height: HEIGHT,
        padding: [10, 26, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag: { x: false, y: false }, sync: { key: "queue" } },
        scales: {
          x: { range: () => latest.current.range },
          y: { range: (_, __, highest) => [0, kind.isShare ? 1 : Math.max(2, (highest ?? 0) * 1.1)] },
        },
        axes: [
          { ...axis, size: 26, space: 62, grid: { show: false }, values: (_, times) => times.map(moment) },
          {
            ...axis,
            size: 48,
            incrs: kind.isShare ? [0.25] : wholeSteps,
            space: 28,
            grid: { stroke: color("line"), width: 1 },
            values: (_, values) => values.map(kind.isShare ? kind.format : compact),
          },
        ],
        series: [
          {},
          ...kind.lines.map((line, index) => ({
            stroke: color(line.color),
            fill: index ? undefined : () => resolve(element, line.color).replace(")", ", 0.1)"),
            width: index ? 1.5 : 2,
            points: { show: false },
            paths: kind.isStepped ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
          })),
        ],
        hooks: {
          draw: [(self) => drawMarkers(self, latest.current.markers)],
          setCursor: [(self) => setPointed(self.cursor.idx ?? null)],
        },
      },
      [[], ...kind.lines.map(() => [])],
      element,
    );
    plot.current = made;
    const resized = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    const [scheme, redraw] = [matchMedia("(prefers-color-scheme: dark)"), () => made.redraw()];
    resized.observe(element);
    scheme.addEventListener("change", redraw);
    addEventListener("themechange", redraw);
    return () => {
      scheme.removeEventListener("change", redraw);
      removeEventListener("themechange", redraw);
      resized.disconnect();
      made.destroy();
    };
  }, [kind]);

  const [start, end] = props.range;
  useEffect(() => {
    // Lines that never leave zero would cover the first one.
    const drawn = ({ name }: { name: SeriesName }, index: number) =>
      index && !history[name].some(Boolean) ? history[name].map(() => null) : history[name];
    plot.current?.setData([history.at, ...kind.lines.map(drawn)], false);
    plot.current?.setScale("x", { min: start, max: end });
  }, [history, kind, start, end]);

  const pointedAt = kind.isStepped && pointed !== null ? history.at[pointed] : undefined;
  const near = props.markers.filter(
    ({ at }) => pointedAt && Math.abs(at - pointedAt) < Math.max(5, (end - start) / 60),
  );
  const legend = (
    <span class="legend">
      {pointed !== null && <span>{moment(history.at[pointed] ?? null)}</span>}
      {kind.lines.map((line) => (
        <span key={line.name}>
          <i style={{ background: `var(--${line.color})` }} />
          {line.label} <b>{kind.format(history[line.name].at(pointed ?? -1) ?? null)}</b>
        </span>
      ))}
    </span>
  );
  return (
    <Card title={kind.title} aside={legend}>
      <div class="plot">
        {near.length > 0 && <p class="chart-note">{near.map((marker) => marker.text).join(" · ")}</p>}
        <div class="chart" ref={box} />
      </div>
    </Card>
  );
}
