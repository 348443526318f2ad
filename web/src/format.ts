import type { Count, QueueRow, Replicas } from "./types";

export const UNKNOWN = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export const number = (count: Count) => (count === null ? UNKNOWN : whole.format(count));
export const compact = (count: Count) => (count === null ? UNKNOWN : short.format(count));
export const rate = (perSecond: Count) =>
  (perSecond === null || perSecond >= 10 ? number : fine.format)(perSecond as number);
export const percent = (ratio: Count) => (ratio === null ? UNKNOWN : `${rate(ratio * 100)}%`);
export const counted = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const now = () => Date.now() / 1000;
export const sum = (counts: Count[]): Count =>
  counts.length && counts.every((each) => each === null) ? null : counts.reduce<number>((a, b) => a + (b ?? 0), 0);

export function duration(seconds: number): string {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${number(seconds / 86_400)} days`;
}

export const secondsOf = (time: string | number) => (typeof time === "string" ? Date.parse(time) / 1000 : time);
export const ago = (time: string | number) => `${duration(now() - secondsOf(time))} ago`;

/** In the browser's time zone, and with the day unless it is today. */
export function moment(time: string | number | null): string {
  const date = new Date(secondsOf(time ?? Number.NaN) * 1000);
  if (Number.isNaN(date.getTime())) return UNKNOWN;
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

export function size(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${fine.format(bytes / 1000)} kB` : `${fine.format(bytes / 1e6)} MB`;
}

export function trend(row: QueueRow): string {
  if (row.secondsToDrain !== null) return `empty in ${duration(row.secondsToDrain)}`;
  return row.trend === "growing" || row.ready ? (row.trend ?? "") : "";
}

export function replicas(worker: Replicas): string {
  const wanted = worker.desiredReplicas ?? worker.replicas;
  return worker.paused ? "paused" : `${number(worker.readyReplicas ?? worker.replicas)} of ${number(wanted)}`;
}
