/** The server's state, with what the pages look up in it. */

import { pathOf } from "./address";
import type { Diagnosis, Finding, Problem, QueueRow, State, Tone, WorkerRow } from "./types";

export class Cluster {
  readonly queues: Map<string, QueueRow>;
  readonly workers: Map<string, WorkerRow>;
  readonly hasManyNamespaces: boolean;
  private readonly problems: Map<string, Problem[]>;

  constructor(
    readonly state: State,
    readonly diagnosis: Diagnosis,
  ) {
    const declared = diagnosis.queues.filter((row) => row.name);
    this.queues = new Map(declared.map((row) => [pathOf(row), row]));
    this.workers = new Map(diagnosis.workers.map((row) => [pathOf(row), row]));
    this.problems = Map.groupBy(diagnosis.problems, (problem) => `${problem.kind} ${pathOf(problem)}`);
    this.hasManyNamespaces = new Set([...declared, ...diagnosis.workers].map((row) => row.namespace)).size > 1;
  }

  problemsOf(kind: string, resource: { namespace: string | null; name: string | null }): Problem[] {
    return this.problems.get(`${kind} ${pathOf(resource)}`) ?? [];
  }

  /** A risk may lose messages one day. Any other problem is happening now. */
  toneOf({ reason, followsFrom }: Finding): Tone {
    return followsFrom ? "plain" : this.state.riskReasons.includes(reason) ? "warn" : "bad";
  }

  /** The rows of the queues that a Worker follows. */
  queuesOf(worker: WorkerRow): QueueRow[] {
    return [...worker.queues.flatMap((path) => this.queues.get(path) ?? []), ...worker.otherQueues];
  }
}
