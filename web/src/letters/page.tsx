/** The dead letters of a Queue, or the unroutable messages of an Exchange. */

import { useEffect, useState } from "preact/hooks";
import { amend, go, pathOf, queueHref } from "../address";
import type { Cluster } from "../cluster";
import { counted, moment, number } from "../format";
import { Card, Empty, Loading, Notice, useTitle } from "../parts";
import type { Looked, Selection, Subject, TaskRequest } from "../types";
import { ActionDialog } from "./actions";
import { chosenGroup, Groups, groupName, HEADER } from "./groups";
import { fingerprintsOf, MessageList } from "./list";
import { MessageDrawer } from "./message";
import { forgetLooks, isBusy, TaskFailure, TaskProgress, useTask } from "./task";

function holderOf(cluster: Cluster, subject: Subject): { holder?: string | null; held?: number | null } {
  if (subject.kind === "queue") {
    const row = cluster.queues.get(pathOf(subject));
    return { holder: row?.deadLetterQueue, held: row?.deadLetters };
  }
  const row = cluster.diagnosis.exchanges.find((each) => pathOf(each) === pathOf(subject));
  return { holder: row?.unroutableQueue, held: row?.unroutableMessages };
}

export function LettersPage({
  cluster,
  query,
  subject,
}: {
  cluster: Cluster;
  query: URLSearchParams;
  subject: Subject;
}) {
  const areDead = subject.kind === "queue";
  const heading = areDead ? "Dead letters" : "Unroutable messages";
  useTitle(`${heading} of ${subject.name}`);
  const { readOnly } = cluster.state;
  const [round, setRound] = useState(0);
  const [action, setAction] = useState<TaskRequest | null>(null);
  const [ticked, setTicked] = useState(new Set<string>());

  const { by, group } = chosenGroup(query);
  const contains = query.get("contains") || undefined;
  const header = by.startsWith(HEADER) ? by.slice(HEADER.length) : undefined;
  const whole = useTask<Looked>({ action: "look", subject, selection: { contains }, header }, round);
  const part = useTask<Looked>(group ? { action: "look", subject, selection: { contains, group } } : null, round);
  const listed = group ? part : whole;
  const listing = listed.task?.id;
  useEffect(() => {
    if (listing) setTicked(new Set());
  }, [listing]);

  const entries = listed.task?.result?.entries ?? [];
  const looked = whole.task?.result ?? null;
  const matching = group
    ? looked?.groups[by]?.largest.find((each) => each.value === group.value)?.count
    : looked?.count;
  const selection: Selection = ticked.size ? { fingerprints: fingerprintsOf(ticked) } : { contains, group };
  const which = ticked.size ? `${number(ticked.size)} selected` : group ? "group" : contains ? "matching" : "all";
  const act = (kind: TaskRequest["action"]) => () => setAction({ action: kind, subject, selection });
  const readAgain = () => forgetLooks(subject).then(() => setRound(round + 1));
  const finish = (changed: boolean) => {
    setAction(null);
    if (changed) {
      amend({ message: null });
      setRound(round + 1);
    }
  };

  const { holder, held } = holderOf(cluster, subject);
  const busy = [whole.task, part.task].find(isBusy);
  const failure = whole.failure ?? part.failure;
  const message = query.get("message");
  const buttons = (
    <div class="controls">
      <button type="button" class="button" disabled={!entries.length} onClick={act("download")}>
        Download {which}…
      </button>
      {!readOnly && (
        <>
          <button type="button" class="button risky" disabled={!entries.length} onClick={act("drop")}>
            Drop {which}…
          </button>
          <button type="button" class="button primary" disabled={!entries.length} onClick={act("replay")}>
            Replay {which}…
          </button>
        </>
      )}
    </div>
  );
  return (
    <>
      <div class="title">
        <div>
          <h1>
            {heading} of {areDead ? <a href={queueHref(subject)}>{subject.name}</a> : subject.name}
          </h1>
          <p class="muted">
            {holder && typeof held === "number" && (
              <>
                <code>{holder}</code> holds {counted(held, "message")} now.{" "}
              </>
            )}
            {whole.task?.endedAt && !whole.failure && `This page shows what was read at ${moment(whole.task.endedAt)}.`}
          </p>
        </div>
        <div class="controls">
          <input
            key={contains}
            type="search"
            aria-label="Text in the body"
            placeholder="Text in the body, then Enter"
            defaultValue={contains ?? ""}
            onChange={(event) => go({ contains: event.currentTarget.value || null })}
          />
          <button type="button" class="button" disabled={Boolean(busy)} onClick={readAgain}>
            Read again
          </button>
        </div>
      </div>
      {failure && (
        <Notice tone="bad">
          <strong>The messages could not be read.</strong> <TaskFailure text={failure} />
        </Notice>
      )}
      {busy && (
        <Notice tone="plain">
          <TaskProgress task={busy} />
        </Notice>
      )}
      {whole.task?.state === "stopped" && (
        <Notice tone="warn">
          Reading was stopped, so the groups count only some of the messages. An action counts them anew.
        </Notice>
      )}
      {whole.task?.notes.map((line) => (
        <Notice key={line} tone="plain">
          {line}
        </Notice>
      ))}
      {!whole.failure && (
        <div class="triage">
          <Groups looked={looked} query={query} />
          <Card title={group ? groupName(by, group.value) : "All messages"} aside={buttons}>
            {entries.length ? (
              <MessageList entries={entries} areDead={areDead} ticked={ticked} onTick={setTicked} />
            ) : !listed.task?.endedAt && !failure ? (
              <Loading>Reading messages. They stay in their queue.</Loading>
            ) : (
              <Empty title={group || contains ? "No message matches" : `There are no ${heading.toLowerCase()}`}>
                {group || contains
                  ? "Choose another group, or search for other text."
                  : "Read again to see any that have come since."}
              </Empty>
            )}
            {entries.length > 0 && (matching ?? 0) > entries.length && (
              <footer>
                {number(entries.length)} of {number(matching ?? null)} are listed. Choose a group or search to see
                others. With none selected, an action takes them all.
              </footer>
            )}
          </Card>
        </div>
      )}
      {message && (
        <MessageDrawer key={message} subject={subject} fingerprint={message} readOnly={readOnly} start={setAction} />
      )}
      {action && <ActionDialog request={action} onClose={finish} />}
    </>
  );
}
