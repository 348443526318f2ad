/** One message: its body, headers and deaths, and the editor that mends its body. */

import { useMemo, useState } from "preact/hooks";
import { go } from "../address";
import { moment, number, size } from "../format";
import { Loading, Notice, Pairs } from "../parts";
import type { Opened, Subject, TaskRequest } from "../types";
import { Dialog } from "./dialog";
import { isJson, laidOut } from "./json";
import { isBusy, TaskFailure, TaskProgress, useTask } from "./task";

type Act = (action: TaskRequest["action"], more?: Partial<TaskRequest>) => void;

function Body({ message: { body, bytes }, act }: { message: Opened; act: Act }) {
  const [raw, setRaw] = useState(false);
  const json = useMemo(() => (body.text !== null && body.whole ? laidOut(body.text) : null), [body]);
  const form = body.text === null ? "binary" : json ? "JSON" : "text";
  return (
    <>
      <div class="title">
        <h3>
          Body <span class="muted">{`${form}, ${size(bytes)}`}</span>
        </h3>
        <div class="controls">
          {json && (
            <button type="button" class="button small" onClick={() => setRaw(!raw)}>
              {raw ? "Lay it out" : "Show as sent"}
            </button>
          )}
          <button type="button" class="button small" onClick={() => act("download", { bodyOnly: true })}>
            Download the body
          </button>
        </div>
      </div>
      <pre class={`body ${form}`}>{body.hex ?? (json && !raw ? json : body.text)}</pre>
      {!body.whole && <p class="muted">Only its beginning is shown. A replay or a download has all of it.</p>}
    </>
  );
}

/** It starts from the body as it was sent, never from the one that is laid out. */
function Editor({ original, act, onCancel }: { original: string; act: Act; onCancel: () => void }) {
  // A text area knows only \n. The server offers no body for mending that mixes line endings.
  const lineEnd = original.includes("\r\n") ? "\r\n" : "\n";
  const [text, setText] = useState(original.replaceAll("\r\n", "\n"));
  const body = text.replaceAll("\n", lineEnd);
  return (
    <>
      <h3>Mend the body</h3>
      <textarea
        aria-label="Body"
        class="body"
        rows={12}
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      {isJson(original) && !isJson(text) && <Notice tone="warn">The original is JSON, and this is not.</Notice>}
      <div class="controls">
        <button
          type="button"
          class="button primary"
          disabled={body === original}
          onClick={() => act("replay", { body })}
        >
          Send it back…
        </button>
        <button type="button" class="button" onClick={onCancel}>
          Discard changes
        </button>
      </div>
    </>
  );
}

function Details({ message, readOnly, act }: { message: Opened; readOnly: boolean; act: Act }) {
  const [mending, setMending] = useState(false);
  const { body, deaths } = message;
  const code = (pairs: [string, string][]) =>
    pairs.map(([name, value]): [string, preact.ComponentChild] => [name, <code key={name}>{value}</code>]);
  const facts: [string, string | false][] = [
    ["Reason", deaths.length > 0 && message.reason],
    [deaths.length ? "Died" : "Timestamp", message.died !== null && moment(message.died)],
    ["Attempts", message.attempts !== null && number(message.attempts)],
    ["Replays", message.replays > 0 && number(message.replays)],
    ["Exchange", message.exchange || "the default exchange"],
    ["Routing key", message.routingKey || '""'],
  ];
  return (
    <>
      <div class="content">
        <Pairs pairs={facts.filter(([, value]) => value)} />
        {mending && body.text !== null ? (
          <Editor original={body.text} act={act} onCancel={() => setMending(false)} />
        ) : (
          <Body message={message} act={act} />
        )}
        {!readOnly && body.whyNotMendable && <p class="muted">{body.whyNotMendable}</p>}
        {message.headers.length > 0 && <h3>Headers</h3>}
        <Pairs pairs={code(message.headers)} />
        {message.properties.length > 0 && <h3>Properties</h3>}
        <Pairs pairs={code(message.properties)} />
        {deaths.length > 0 && (
          <>
            <h3>
              Deaths <span class="muted">the latest first</span>
            </h3>
            <table class="wraps boxed">
              <thead>
                <tr>
                  <th>Queue</th>
                  <th>Reason</th>
                  <th class="numeric">Times</th>
                  <th>When</th>
                </tr>
              </thead>
              <tbody>
                {deaths.map((death, index) => (
                  <tr key={index}>
                    <td>{death.queue}</td>
                    <td>{death.reason}</td>
                    <td class="numeric">{death.count}</td>
                    <td>{moment(death.time)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </>
        )}
      </div>
      {!mending && (
        <footer>
          <button type="button" class="button" onClick={() => act("download")}>
            Download…
          </button>
          {!readOnly && (
            <>
              <button type="button" class="button risky" onClick={() => act("drop")}>
                Drop…
              </button>
              <button
                type="button"
                class="button"
                disabled={body.whyNotMendable !== null}
                onClick={() => setMending(true)}
              >
                Mend
              </button>
              <button type="button" class="button primary" onClick={() => act("replay")}>
                Replay…
              </button>
            </>
          )}
        </footer>
      )}
    </>
  );
}

interface Props {
  subject: Subject;
  fingerprint: string;
  readOnly: boolean;
  start: (request: TaskRequest) => void;
}

export function MessageDrawer({ subject, fingerprint, readOnly, start }: Props) {
  const selection = { fingerprints: [fingerprint] };
  const { task, failure } = useTask<Opened>({ action: "open", subject, selection });
  const act: Act = (action, more) => start({ action, subject, selection, ...more });
  return (
    <Dialog
      kind="drawer"
      title={task?.result ? `Message ${task.result.selector}` : "Message"}
      onClose={() => go({ message: null })}
    >
      {task?.result ? (
        <Details message={task.result} readOnly={readOnly} act={act} />
      ) : (
        <div class="content">
          {failure && (
            <Notice tone="bad">
              <TaskFailure text={failure} />
            </Notice>
          )}
          {task && isBusy(task) && <TaskProgress task={task} />}
          {task?.state === "stopped" && <p>The search was stopped. Open the message again to go on.</p>}
          {!task && !failure && <Loading>Finding the message…</Loading>}
        </div>
      )}
    </Dialog>
  );
}
