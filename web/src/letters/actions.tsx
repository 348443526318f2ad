/** Replaying, dropping and downloading: the count beforehand, the question, the progress and the result. */

import { useEffect, useState } from "preact/hooks";
import { explain, post, usePolled, withToken } from "../api";
import { counted } from "../format";
import { Loading, Notice } from "../parts";
import type { Task, TaskRequest } from "../types";
import { Dialog } from "./dialog";
import { isBusy, stop, TaskFailure, TaskProgress, useTask } from "./task";

const VERBS: Record<string, string> = { replay: "Replay", drop: "Drop", download: "Download" };

function consequence({ action, subject, body }: TaskRequest): string {
  if (action === "drop") return "This cannot be undone. To keep a copy, download them first.";
  if (action === "download") return "They stay in their queue.";
  if (body !== undefined)
    return "It is sent with your body and its own properties. The original goes once RabbitMQ has confirmed the copy.";
  const where = subject.kind === "queue" ? "No other queue gets a copy." : "Those that still match no binding stay.";
  return `Each leaves here once RabbitMQ has confirmed its copy. ${where}`;
}

/** `onClose` is told whether messages may have left the queue. */
export function ActionDialog({ request, onClose }: { request: TaskRequest; onClose: (changed: boolean) => void }) {
  const { task, failure } = useTask<{ name: string }>(request);
  const [agreed, setAgreed] = useState(false);
  const [refusal, setRefusal] = useState<string | null>(null);
  const verb = VERBS[request.action];
  const file = task?.result && withToken(`api/tasks/${task.id}/file`);
  useEffect(() => {
    if (file) document.querySelector<HTMLElement>("a[download]")?.click();
  }, [file]);
  const isChanging = agreed && request.action !== "download";
  const close = () => {
    if (task && !task.endedAt && !isChanging) stop(task);
    onClose(isChanging && task?.count !== 0);
  };
  const agree = () => {
    setAgreed(true);
    post(`tasks/${task?.id}/confirm`).catch((error) => setRefusal(explain(error)));
  };
  const isAsking = task?.state === "asking";
  const trouble = failure ?? refusal;
  return (
    <Dialog
      kind="question"
      title={request.body === undefined ? `${verb} messages` : "Send the mended message"}
      onClose={close}
    >
      <div class="content">
        {!task && !failure && <Loading>Starting…</Loading>}
        {task &&
          (isBusy(task) ? (
            <TaskProgress task={task} />
          ) : (
            task.text && (
              <p class="lead" role="status">
                {task.text}
              </p>
            )
          ))}
        {isAsking && <p class="muted">{consequence(request)}</p>}
        {isChanging && isBusy(task) && <p class="muted">It goes on if you close this window or the tab.</p>}
        {isAsking &&
          task.warnings.map((line) => (
            <Notice key={line} tone="warn">
              {line}
            </Notice>
          ))}
        {task?.notes.map((line) => (
          <p key={line} class="muted">
            {line}
          </p>
        ))}
        {trouble && (
          <Notice tone="bad">
            <TaskFailure text={trouble} />
          </Notice>
        )}
      </div>
      <footer>
        {file && (
          <a class="button" href={file} download>
            Save again
          </a>
        )}
        <button type="button" class="button" onClick={close}>
          {isChanging || task?.endedAt || trouble ? "Close" : "Cancel"}
        </button>
        {isAsking && (
          <button
            type="button"
            class={`button ${request.action === "drop" ? "danger" : "primary"}`}
            disabled={agreed}
            onClick={agree}
          >
            {verb} {counted(task.count, "message")}
          </button>
        )}
      </footer>
    </Dialog>
  );
}

/** Actions go on without their tab, so every page shows those that run, and those that ended badly unseen. */
export function RunningActions() {
  const { data } = usePolled<Task[]>("tasks", 1);
  return (data ?? []).map((task) => (
    <Notice key={task.id} tone={task.failure ? "bad" : "plain"}>
      {task.endedAt ? (
        <div class="working">
          <span>{`${task.text} ${task.failure ?? ""}`}</span>
          <button type="button" class="button" onClick={() => stop(task)}>
            Dismiss
          </button>
        </div>
      ) : (
        <TaskProgress task={task} />
      )}
    </Notice>
  ));
}
