/** The small things that several pages show. */

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Cluster } from "./cluster";
import { duration, moment, now, number, secondsOf } from "./format";
import type { Count, Finding, QueueRow, Tone } from "./types";

type Children = { children?: ComponentChildren };

/** Renders again each second, for texts that tell an age. */
export function useNow(): number {
  const [time, setTime] = useState(now);
  useEffect(() => {
    const timer = setInterval(() => setTime(now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return time;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Warren`;
  }, [title]);
}

export const Pill = ({ tone, children }: { tone: Tone } & Children) => <span class={`pill ${tone}`}>{children}</span>;

/** A resource's state, or else the first thing that is wrong with it. */
export function Status({ cluster, status, problems }: { cluster: Cluster; status: string; problems: Finding[] }) {
  const [problem] = problems;
  if (problem) return <Pill tone={cluster.toneOf(problem)}>{problem.reason}</Pill>;
  return <Pill tone={status === "Ready" ? "good" : "plain"}>{status}</Pill>;
}

export function Stat(props: { label: string; value: string; hint?: string; tone?: Tone | false; href?: string }) {
  const Tag = props.href ? "a" : "div";
  return (
    <Tag class={`stat ${props.tone || ""}`} href={props.href}>
      <span class="label">{props.label}</span>
      <strong>{props.value}</strong>
      <span class="hint">{props.hint}</span>
    </Tag>
  );
}

export function Card({ title, aside, children }: { title: string; aside?: ComponentChildren } & Children) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: { title: string } & Children) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loading({ children }: Children) {
  return (
    <div class="empty" role="status">
      <span class="spinner" />
      <p>{children}</p>
    </div>
  );
}

export function Notice({ tone, children }: { tone: Tone } & Children) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export function FindingItem(props: { finding: Finding; tone: Tone; action?: ComponentChildren } & Children) {
  const { reason, message, since, followsFrom } = props.finding;
  return (
    <li class={`finding ${props.tone}`}>
      <div>
        <div class="heading">
          <Pill tone={props.tone}>{reason}</Pill>
          {props.children}
          {since && (
            <span class="muted" title={`Since ${moment(since)} or earlier`}>
              for {duration(now() - secondsOf(since))}
            </span>
          )}
          {followsFrom && <span class="muted">follows from {followsFrom}</span>}
        </div>
        <p>{message}</p>
      </div>
      {props.action}
    </li>
  );
}

/** Zero and unknown are faint, so that what counts stands out. */
export function Figure({ value, format = number }: { value: Count; format?: (value: Count) => string }) {
  return <span class={value ? "" : "faint"}>{format(value)}</span>;
}

export function Sparkline({ row }: { row: QueueRow }) {
  const [width, height, values] = [72, 20, row.recent ?? [0, 0]];
  const highest = Math.max(5, ...values.map((value) => value ?? 0));
  const steps = values.map((value, index) => {
    const [x, y] = [
      (index * width) / Math.max(1, values.length - 1),
      height - 2 - ((value ?? 0) / highest) * (height - 4),
    ];
    return value === null ? "" : `${(values[index - 1] ?? null) === null ? "M" : "L"}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  return (
    <svg class={`sparkline ${row.recent ? row.trend : "idle"}`} width={width} height={height} aria-hidden="true">
      <path d={steps.join("")} />
    </svg>
  );
}

export function Pairs({ pairs }: { pairs: [string, ComponentChildren][] }) {
  return (
    <dl class="pairs">
      {pairs.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
