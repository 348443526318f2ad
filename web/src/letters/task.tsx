/** Work on messages runs in the command, as a task. A page starts one, and asks how it is going. */

import { useEffect, useState } from "preact/hooks";
import { explain, get, post } from "../api";
import { number } from "../format";
import type { Subject, Task, TaskRequest } from "../types";

const POLL_MS = 500;

export const isBusy = (task: Task | null) => task?.state === "waiting" || task?.state === "running";
export const stop = (task: Task) => post(`tasks/${task.id}/stop`).catch(() => null);
/** Tabs share a recent reading of a queue. After this, the next one reads it anew. */
export const forgetLooks = (subject: Subject) => post("looks/forget", subject).catch(() => null);

export interface Followed<Result> {
  task: Task<Result> | null;
  failure: string | null;
}

/** Starts the task, and another whenever the request or `round` changes. */
export function useTask<Result>(request: TaskRequest | null, round = 0): Followed<Result> {
  const key = JSON.stringify([request, round]);
  const [state, setState] = useState<Followed<Result> & { key?: string }>({ task: null, failure: null });
  useEffect(() => {
    if (!request) return;
    let ended = false;
    const follow = async () => {
      let task = await post<Task<Result>>("tasks", request);
      for (let wait = POLL_MS / 8; !ended; wait = Math.min(POLL_MS, wait * 2)) {
        setState({ task, failure: task.failure, key });
        if (task.endedAt) return;
        await new Promise((resolve) => setTimeout(resolve, wait));
        task = await get(`tasks/${task.id}`);
      }
    };
    follow().catch((error) => ended || setState({ task: null, failure: explain(error), key }));
    return () => {
      ended = true;
    };
  }, [key]);
  return state.key === key ? state : { task: null, failure: null };
}

export function TaskProgress({ task }: { task: Task }) {
  const { text, progress } = task;
  return (
    <div class="working" role="status">
      <span>{text}</span>
      {progress?.total ? <progress max={progress.total} value={progress.done} /> : <progress key="unknown" />}
      <span class="muted">{progress?.total ? `${number(progress.done)} of ${number(progress.total)}` : ""}</span>
      <button type="button" class="button" onClick={() => stop(task)}>
        Stop
      </button>
    </div>
  );
}

/** The operations word their errors for the command line, whose options these pages do not have. */
export const TaskFailure = ({ text }: { text: string }) => (
  <>
    {text} {/ --[a-z]/.test(text) && "Such options are those of the command line, where warren dlq does the same."}
  </>
);
