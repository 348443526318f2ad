/** What the server sends. null is unknown, never zero. Times are RFC 3339 as text, and Unix seconds as numbers. */

export type Count = number | null;

export type Tone = "good" | "bad" | "warn" | "plain";

export interface Finding {
  reason: string;
  message: string;
  since: string | null;
  followsFrom: string | null;
}

export interface Cause extends Finding {
  needsSomebody: boolean;
}

export interface Named {
  namespace: string;
  name: string;
}

export interface Problem extends Finding, Named {
  kind: string;
}

export interface Place {
  broker: string;
  vhost: string | null;
}

export interface Replicas extends Named {
  replicas: Count;
  desiredReplicas: Count;
  readyReplicas: Count;
  paused: boolean;
}

export interface QueueRow extends Place {
  /** Both are null for a retained queue, which has no resource. */
  namespace: string | null;
  name: string | null;
  queue: string;
  status: string;
  role: "work" | "delay" | "holding" | "stream";
  ready: Count;
  unacknowledged: Count;
  delayed: Count;
  consumers: Count;
  deadLetterQueue: string | null;
  deadLetters: Count;
  workers: Replicas[];
  rateIn: Count;
  rateOut: Count;
  failureRatio: Count;
  trend: "growing" | "steady" | "draining" | null;
  secondsToDrain: Count;
  causes: Cause[];
  /** The depth over the last minutes. It is empty if the queue has held nothing. */
  recent?: Count[];
}

export interface WorkerRow extends Replicas {
  status: string;
  minReplicas: Count;
  maxReplicas: Count;
  backlog: Count;
  lastScale: { time: string; fromReplicas: number; toReplicas: number; reason: string } | null;
  queues: string[];
  otherQueues: QueueRow[];
}

export interface ExchangeRow extends Named, Place {
  exchange: string;
  status: string;
  unroutableQueue: string | null;
  unroutableMessages: Count;
}

export interface Diagnosis {
  problems: Problem[];
  queues: QueueRow[];
  workers: WorkerRow[];
  exchanges: ExchangeRow[];
  unread: string[];
}

export interface State {
  /** null for all namespaces. */
  namespace: string | null;
  readOnly: boolean;
  startedAt: number;
  readAt: number | null;
  /** Why the last reading failed. The diagnosis is then an earlier one. */
  failure: string | null;
  diagnosis: Diagnosis | null;
  riskReasons: string[];
  vhosts: { broker: string; vhost: string }[];
}

export type SeriesName =
  "ready" | "unacknowledged" | "delayed" | "rateIn" | "rateOut" | "failureRatio" | "replicas" | "consumers";

export interface Marker {
  at: number;
  kind: "scale" | "rollout";
  text: string;
}

export interface QueueDetails {
  history: Record<SeriesName, Count[]> & { at: number[] };
  markers: Marker[];
  settings: { name: string; value: string; source: string }[];
  conditions: {
    subject: string;
    type: string;
    status: string;
    reason: string;
    message: string;
    since: string | null;
  }[];
  events: { subject: string; time: string; warning: boolean; reason: string; message: string }[];
  unread: string[];
}

export interface GraphNode {
  id: string;
  kind: "exchange" | "queue" | "deadLetters" | "worker" | "other";
  name: string;
  detail: string;
  declared: boolean;
  resource: (Named & { kind: string }) | null;
  messages: Count;
}

export interface GraphEdge {
  start: string;
  end: string;
  kind: "binding" | "failure" | "consumer" | "link" | "policy";
  label: string[];
  /** The Shovel or FederationUpstream that it stands for. */
  resource: (Named & { kind: string }) | null;
}

export interface Graph {
  nodes: GraphNode[];
  edges: GraphEdge[];
  route: { nodes: string[]; edges: number[]; queues: string[]; notes: string[] } | null;
}

/** The Queue whose dead letters are meant, or the Exchange whose unroutable messages are. */
export interface Subject extends Named {
  kind: "queue" | "exchange";
}

export interface Selection {
  group?: { by: string; value: string | null };
  contains?: string;
  fingerprints?: string[];
}

export interface TaskRequest {
  action: "look" | "open" | "download" | "replay" | "drop";
  subject: Subject;
  selection: Selection;
  /** For a look: a header to group by, beside the usual keys. */
  header?: string;
  /** For a download of one message: only its body. */
  bodyOnly?: boolean;
  /** For a replay of one message: the body to send in place of its own. */
  body?: string;
}

export interface Entry {
  selector: string;
  fingerprint: string;
  reason: string;
  died: string | null;
  attempts: Count;
  replays: number;
  routingKey: string;
  contentType: string | null;
  bytes: number;
  preview: string;
}

export interface Group {
  value: string | null;
  count: number;
  first: string | null;
  last: string | null;
}

export interface Looked {
  count: number;
  entries: Entry[];
  groups: Record<string, { largest: Group[]; more: number }>;
}

export interface Opened extends Entry {
  exchange: string;
  properties: [string, string][];
  headers: [string, string][];
  deaths: { queue: string; reason: string; count: string; time: string }[];
  body: { text: string | null; hex: string | null; whole: boolean; whyNotMendable: string | null };
}

export interface Task<Result = unknown> {
  id: string;
  state: "waiting" | "running" | "asking" | "done" | "stopped" | "failed";
  /** What it does, asks or has done. */
  text: string;
  /** How many messages it would touch, or has touched. */
  count: number;
  progress: { done: number; total: number } | null;
  warnings: string[];
  notes: string[];
  failure: string | null;
  endedAt: number | null;
  result: Result | null;
}
